//! The node kinds of `wf`, and the effects that they ask for: model calls, tools and HTTP.

mod code;
pub mod doctor;
pub mod http;
mod kinds;
mod mcp;
pub mod model;
pub mod outside;
mod plugins;
mod sandbox;
pub mod settings;
pub mod tools;
pub mod web;

use std::sync::Arc;

use wf_engine::Registry;

pub use crate::kinds::{MOMENTS, NOTE, WINDOW, note_of};
pub use crate::mcp::end_mcp_sessions;
use crate::settings::Settings;
use crate::tools::{Tool, Toolbox};

// The names of the effects. They are part of each address in a journal, and so never change.
pub const MODEL_EFFECT: &str = "model";
pub const TOOL_EFFECT: &str = "tool";
/// Asks MCP servers what their tools take. A call of one is a `tool`.
pub const MCP_EFFECT: &str = "mcp";
pub const HTTP_EFFECT: &str = "http";
pub const CODE_EFFECT: &str = "code";
pub const SHELL_EFFECT: &str = "shell";
pub const RULES_EFFECT: &str = "rules";
pub const SKILLS_EFFECT: &str = "skills";
pub const HOOKS_EFFECT: &str = "hooks";
/// A stretch of the conversation with an outside agent, and one during which a tool of its own runs.
pub const OUTSIDE_EFFECT: &str = "outside";
pub const OUTSIDE_TOOL_EFFECT: &str = "outside_tool";

/// Whether a tool can be called with no agent around it.
pub fn stands_alone(tool: &str) -> bool {
    !kinds::agent::OWN_TOOLS.contains(&tool)
}

/// Every built-in kind, tool and effect, and `more_tools`, which replace built-in ones of the same name.
pub fn registry(settings: Arc<Settings>, more_tools: Vec<Arc<dyn Tool>>) -> Registry {
    let servers = mcp::Servers::new(settings.clone());
    let all_tools = tools::for_programs(&settings)
        .chain(tools::files::tools())
        .chain(tools::files::note_tools())
        .chain(tools::basic::tools())
        .chain(tools::memory::tools())
        .chain(tools::web::tools(&settings))
        .chain([tools::retrieval::tool(&settings)])
        .chain(more_tools);
    let toolbox = Toolbox::new(all_tools, plugins::Plugins::new(settings.clone(), servers.clone()));
    let mut registry = Registry::default();
    registry.declare_plugins(settings.plugins());
    registry.add_effect(MCP_EFFECT, servers);
    kinds::register(&mut registry, &toolbox, sandbox::Shell(settings.clone()), outside::known(&settings));
    tools::workflows::ALL.iter().for_each(|(name, text)| registry.declare_workflow(name, text));
    toolbox.signatures().for_each(|signature| registry.declare_tool(signature.clone()));
    registry.add_effect(CODE_EFFECT, code::Code::new(settings.clone()));
    registry.add_effect(SHELL_EFFECT, sandbox::Shell(settings.clone()));
    for name in [OUTSIDE_EFFECT, OUTSIDE_TOOL_EFFECT] {
        registry.add_effect(name, outside::Outside { settings: settings.clone(), toolbox: toolbox.clone() });
    }
    registry.add_effect(MODEL_EFFECT, kinds::Windowed::new(settings));
    registry.add_effect(TOOL_EFFECT, toolbox);
    registry.add_effect(HTTP_EFFECT, http::Http::default());
    registry
}
