//! End-to-end tests: each runs the real binary in a folder of its own. They are one program, which links once.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, unreachable_pub)]

mod agents;
mod always_ask;
mod batch;
mod canvases;
mod chat;
mod code;
mod connections;
mod conversations;
mod convert;
#[cfg(unix)]
mod crash;
mod diagnostics;
mod docs;
#[cfg(unix)]
mod doctor;
mod editors;
mod embedding;
mod expressions;
mod fork;
mod formats;
#[cfg(unix)]
mod goals;
mod graph;
mod limits;
#[cfg(unix)]
mod mcp;
mod memory;
#[cfg(unix)]
mod messages;
mod models;
#[cfg(unix)]
mod outside;
#[cfg(target_os = "linux")]
mod oversize;
#[cfg(unix)]
mod people;
mod plugins;
mod reading;
mod real_model;
#[cfg(unix)]
mod resume;
mod retrieval;
mod running;
mod runs;
mod sandbox;
mod schedules;
mod secrets;
#[cfg(unix)]
mod serve;
mod shelf;
#[cfg(target_os = "linux")]
mod soak;
mod state_graphs;
#[cfg(unix)]
mod store;
mod support;
#[cfg(unix)]
mod terminal;
mod testing;
#[cfg(unix)]
mod tools;
mod traces;
mod web;
