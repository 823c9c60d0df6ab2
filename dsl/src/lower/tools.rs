//! An agent's `tools`, a `tool` node's call, and the top level's `tools`.

use std::collections::HashSet;

use super::Lowering;
use crate::catalogue::ToolSignature;
use crate::document::{Entry, Shape, Tree};
use crate::expr::{Binding, Bound, Conversion};
use crate::object;
use crate::schema;
use crate::source::Span;
use crate::suggest::suggest;
use crate::value::Text;

/// An agent with this tool chooses its route.
pub const TRANSITION_TOOL: &str = "state_transition";
/// An agent with this tool can end its path.
pub const EXIT_TOOL: &str = "exit_task";
const WORKFLOW_PREFIX: &str = "wf_";

fn name_of(tool: &Tree) -> &Tree {
    tool.get("name").unwrap_or(tool)
}

/// Whether a node's arguments list this tool.
pub(super) fn lists(arguments: &Tree, name: &str) -> bool {
    arguments
        .get("tools")
        .is_some_and(|tools| tools.one_or_many().iter().any(|tool| name_of(tool).as_str() == Some(name)))
}

impl<'a> Lowering<'_, 'a> {
    pub(super) fn check_tool_options(&mut self, tools: &Tree) {
        for entry in self.mapping(tools, "tools", "tools: {read_file: {ignore: [notes.md]}}") {
            if let Some(tool) = self.signature(&entry.key, entry.key_span) {
                self.keys(&entry.value, &entry.key, &tool.options);
            }
        }
    }

    pub(super) fn tools(&mut self, tree: &Tree) -> Binding {
        let mut seen = HashSet::new();
        let tool = |tool: &Tree| {
            let named = name_of(tool);
            let Some(name) = named.as_str() else {
                let help = "write `read_file`, or `{name: read_file, …}` to set its options";
                self.error(named.span, format!("expected a tool, found {}", named.describe()), help);
                return None;
            };
            if !seen.insert(Text::from(name)) {
                self.error(named.span, format!("`{name}` is listed twice"), "remove one");
            }
            if let Some(workflow) =
                name.strip_prefix(WORKFLOW_PREFIX).filter(|_| self.reader.catalogue.tool(name).is_none())
            {
                self.reject_unknown_keys(tool, &format!("`{name}`"), ["name"].into_iter());
                let workflow = self.workflow_named(workflow, named.span)?;
                return Some(Binding::constant(tool.span, object! {"name": name, "workflow": workflow}));
            }
            let signature = self.signature(name, named.span)?;
            let options = self.tool_options(signature, tool);
            Some(Binding::object(
                tool.span,
                vec![("name".into(), Binding::constant(named.span, name)), ("options".into(), options)],
            ))
        };
        Binding::list(tree.span, tree.one_or_many().iter().filter_map(tool).collect())
    }

    pub(super) fn tool_call(&mut self, tree: &Tree) -> Binding {
        let invalid = Binding { span: tree.span, bound: Bound::Invalid };
        self.reject_unknown_keys(tree, "`tool`", ["name", "with"].into_iter());
        let named = name_of(tree);
        let Some(name) = named.as_str() else {
            self.error(tree.span, "`tool` needs `name`", "write `tool: {name: read_file, with: {path: notes.md}}`");
            return invalid;
        };
        if [TRANSITION_TOOL, EXIT_TOOL].contains(&name) {
            self.error(named.span, format!("only an agent can call `{name}`"), "route with `next`");
        }
        let Some(signature) = self.signature(name, named.span) else { return invalid };
        let mut with = tree.get("with").cloned().unwrap_or_else(|| Tree::map(tree.span, []));
        if let Shape::Map(entries) = &mut with.shape {
            for entry in entries {
                if let Some((_, ours)) = signature.spellings.iter().find(|(other, _)| **other == *entry.key) {
                    entry.key = (*ours).into();
                }
            }
        }
        let with =
            self.fields(&with).converted(Conversion::Arguments(name.into(), schema::to_type(&signature.parameters)));
        let options = self.tool_options(signature, &Tree::default());
        Binding::object(
            tree.span,
            vec![
                ("name".into(), Binding::constant(named.span, name)),
                ("options".into(), options),
                ("with".into(), with),
            ],
        )
    }

    /// The options written beside the tool's name, over those of the top level.
    fn tool_options(&mut self, signature: &ToolSignature, tool: &Tree) -> Binding {
        let shared = self.current.tools.get(&signature.name).map(Tree::entries).unwrap_or_default();
        let inherited = shared.iter().filter(|entry| tool.entry(&entry.key).is_none());
        let entries: Vec<Entry> =
            tool.entries().iter().filter(|entry| &*entry.key != "name").chain(inherited).cloned().collect();
        self.keys(&Tree::map(tool.span, entries), &signature.name, &signature.options)
    }

    fn signature(&mut self, name: &str, span: Span) -> Option<&'a ToolSignature> {
        let catalogue = self.reader.catalogue;
        let found = catalogue.tool(name);
        if found.is_none() {
            self.error(
                span,
                format!("unknown tool `{name}`"),
                suggest(name, "tools", catalogue.tools.iter().map(|tool| &tool.name)),
            );
        }
        found
    }
}
