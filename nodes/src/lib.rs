//! The node kinds of `wf`, and the effects that they ask for: model calls, tools and HTTP.

pub mod model;
pub mod settings;
pub mod http;
pub mod tools;
mod web;
