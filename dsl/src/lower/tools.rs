//! An agent's `tools`, a `tool` node's call, and the top level's `tools`.

use std::collections::HashSet;

use super::Lowering;
use super::plugins::Broken;
use crate::catalogue::{Form, Keys, ToolSignature};
use crate::document::{Entry, Shape, Tree};
use crate::expr::{Binding, Bound, Conversion};
use crate::files::beside;
use crate::schema;
use crate::source::Span;
use crate::suggest::suggest;
use crate::types::Type;
use crate::value::{Text, Value};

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

/// The options of a plugin or a workflow among an agent's tools.
fn hiding_keys() -> Keys {
    Keys::default()
        .optional("name", Form::Literal(Type::String))
        .optional("with", Form::Value(Type::mapping()))
        .optional("hide", Form::Literal(Type::list(Type::String)))
        .shorthand("name")
}

fn respell(with: &mut Tree, signature: &ToolSignature) {
    let Shape::Map(entries) = &mut with.shape else { return };
    for entry in entries {
        if let Some((_, ours)) = signature.spellings.iter().find(|(other, _)| **other == *entry.key) {
            entry.key = (*ours).into();
        }
    }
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
            if let Some(plugin) = self.plugin(name, named.span).ok()? {
                let options = ("options".into(), self.keys(tool, name, &hiding_keys()));
                let name = ("name".into(), Binding::constant(named.span, name));
                return Some(Binding::object(tool.span, vec![name, plugin.field, options]));
            }
            if let Some(workflow) =
                name.strip_prefix(WORKFLOW_PREFIX).filter(|_| self.reader.catalogue.tool(name).is_none())
            {
                return self.workflow_tool(tool, name, workflow);
            }
            let signature = self.built_in(name, named.span, None)?;
            let options = self.tool_options(signature, tool);
            Some(Binding::object(
                tool.span,
                vec![("name".into(), Binding::constant(named.span, name)), ("options".into(), options)],
            ))
        };
        Binding::list(tree.span, tree.one_or_many().iter().filter_map(tool).collect())
    }

    /// `{name, workflow, options}` for the tool `name`, which is the workflow `called` unless it has a `file`.
    fn workflow_tool(&mut self, tool: &Tree, name: &str, called: &str) -> Option<Binding> {
        let keys = hiding_keys()
            .optional("file", Form::Literal(Type::String))
            .optional("result", Form::Literal(Type::one_of(["text", "json", "answer"])));
        let options = self.keys(tool, name, &keys);
        let workflow = match tool.get("file") {
            Some(file) => self.workflow_at(&beside(self.path(), file.to_value().to_string()), file.span)?,
            None => self.workflow_named(called, name_of(tool).span)?,
        };
        let fixed = |key: &str, value: Value| (key.into(), Binding::constant(tool.span, value));
        let fields = vec![fixed("name", name.into()), fixed("workflow", workflow.into()), ("options".into(), options)];
        Some(Binding::object(tool.span, fields))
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
        let mut with = tree.get("with").cloned().unwrap_or_else(|| Tree::map(tree.span, []));
        let supplied = match self.plugin(name, named.span) {
            Ok(Some(plugin)) => Some((plugin.field, plugin.takes)),
            Ok(None) => self.built_in(name, named.span, Some(&with)).map(|signature| {
                respell(&mut with, signature);
                let options = self.tool_options(signature, &Tree::default());
                (("options".into(), options), schema::to_type(&signature.parameters))
            }),
            Err(Broken) => None,
        };
        let with = self.fields(&with);
        let Some((supplier, takes)) = supplied else { return invalid };
        let checked = Conversion::Arguments(format!("the tool `{name}`").into(), self.checked_arguments(name, takes));
        Binding::object(
            tree.span,
            vec![
                ("name".into(), Binding::constant(named.span, name)),
                supplier,
                ("with".into(), with.converted(checked)),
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

    fn built_in(&mut self, name: &str, span: Span, with: Option<&Tree>) -> Option<&'a ToolSignature> {
        let found = self.reader.catalogue.tool(name);
        if found.is_none() {
            self.missing_tool(name, span, with);
        }
        found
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
