//! A folder in which to run `wf`, and a server on loopback for it to talk to.

mod project;
mod server;

pub use project::{Done, Project};
pub use server::{Received, Response, Server};
