//! End-to-end tests: each runs the real binary in a folder of its own. They are one program, which links once.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, unreachable_pub)]

mod agents;
mod diagnostics;
mod docs;
mod expressions;
mod graph;
mod reading;
mod real_model;
mod state_graphs;
mod support;
mod testing;
#[cfg(unix)]
mod crash;
mod fork;
mod limits;
#[cfg(unix)]
mod people;
#[cfg(unix)]
mod resume;
mod running;
mod runs;
mod secrets;
#[cfg(unix)]
mod store;
mod support;
#[cfg(unix)]
mod terminal;
