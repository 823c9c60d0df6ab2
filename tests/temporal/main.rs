//! The real binary against a real Temporal server, which each test starts for itself. `.ci/temporal` runs these.

#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, unreachable_pub)]

mod batches;
mod cluster;
mod faults;
mod large;
mod long;
mod runs;
mod serve;
#[allow(dead_code, unused_imports)]
#[path = "../it/support/mod.rs"]
mod support;
