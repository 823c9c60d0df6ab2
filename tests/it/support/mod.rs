//! A folder in which to run `wf`, and a server on loopback for it to talk to.

mod live;
mod project;
#[cfg(unix)]
mod pty;
mod server;

pub use live::{Gate, PATIENCE};
pub use project::{Done, Project};
#[cfg(unix)]
pub use pty::Terminal;
pub use server::{Received, Response, Server};
