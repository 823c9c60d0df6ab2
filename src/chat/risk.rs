//! Tells the workflows and tools that may change the world, whose calls wait for approval.

use wf_dsl::Value;
use wf_dsl::catalogue::Catalogue;

use super::partner::{name_of, several};
use crate::shelf::Shelved;

/// The kinds whose effects change nothing, whatever their arguments.
const HARMLESS_KINDS: [&str; 4] = ["llm", "intent", "ask", "wait"];

/// It looks at the callees too, and in doubt says yes.
pub(super) fn may_write(Shelved { workflow, engine, .. }: &Shelved) -> bool {
    let (bundle, catalogue) = (&workflow.bundle, engine.registry().catalogue());
    let in_file = |(path, document): (&String, &Value)| {
        Declared { catalogue, plugins: bundle.plugins.get(path).unwrap_or(&Value::Null) }.graph_writes(document)
    };
    bundle.kinds.values().any(Value::is_true) || bundle.documents.iter().any(in_file)
}

/// What the names in one file stand for.
pub(super) struct Declared<'a> {
    pub(super) catalogue: &'a Catalogue,
    pub(super) plugins: &'a Value,
}

impl Declared<'_> {
    fn graph_writes(&self, graph: &Value) -> bool {
        let mut keys = graph.field("nodes").fields().iter().flat_map(|(_, node)| node.fields());
        keys.any(|(kind, arguments)| self.kind_writes(kind, arguments))
    }

    fn kind_writes(&self, kind: &str, arguments: &Value) -> bool {
        match kind {
            "loop" | "batch" => self.graph_writes(arguments),
            "code" => arguments.field("writes").is_true(),
            "tool" => self.tool_writes(arguments),
            "http" => wf_nodes::http::writes(arguments),
            "agent" => {
                let approved = several(arguments.field("approve"));
                let is_unasked = |tool: &Value| self.tool_writes(tool) && !approved.contains(&name_of(tool).into());
                ["skills", "hooks", "backend"].iter().any(|key| arguments.get(key).is_some())
                    || arguments.field("calls").as_str() == Some("code")
                    || several(arguments.field("tools")).iter().any(is_unasked)
            }
            _ if HARMLESS_KINDS.contains(&kind) => false,
            _ => self.catalogue.kinds.iter().any(|known| known.name == kind && known.has_effects),
        }
    }

    /// A plugin takes the place of a built-in tool of its name. A tool that is a workflow is judged by its own file.
    pub(super) fn tool_writes(&self, tool: &Value) -> bool {
        let name = name_of(tool);
        match (self.plugins.get(&name), self.catalogue.tool(&name)) {
            (Some(plugin), _) => plugin.get("workflow").is_none() && plugin.field("writes").as_bool() != Some(false),
            (None, Some(built_in)) => built_in.writes,
            (None, None) => !name.starts_with("wf_") && self.catalogue.workflow(&name).is_none(),
        }
    }
}
