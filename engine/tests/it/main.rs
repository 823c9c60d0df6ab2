//! The engine, tested through its public API with small kinds and effects of its own.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod bodies;
mod crashes;
mod driving;
mod failures;
mod forks;
mod graphs;
mod joins;
mod kit;
mod limits;
mod resuming;
mod scale;
mod sim;
mod world;
