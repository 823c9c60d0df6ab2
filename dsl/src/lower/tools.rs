//! An agent's `tools`, a `tool` node's call, and the top level's `tools`.

use std::collections::HashSet;
use std::path::Path;

use super::Lowering;
use super::plugins::Broken;
use crate::catalogue::{Form, Keys, ToolSignature};
use crate::document::{Entry, Shape, Tree};
use crate::expr::{Binding, Bound, Callee, Conversion};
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

/// The keys that any of an agent's tools may have.
fn common_key(key: &str) -> Option<Form> {
    match key {
        "as" => Some(Form::Literal(Type::String)),
        "arguments_as" => Some(Form::Mapping(Form::Literal(Type::String).into())),
        "optional" => Some(Form::Literal(Type::Bool)),
        _ => None,
    }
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
        let tool = |written: &Tree| {
            let named = name_of(written);
            let Some(name) = named.as_str() else {
                let help = "write `read_file`, or `{name: read_file, …}` to set its options";
                self.error(named.span, format!("expected a tool, found {}", named.describe()), help);
                return None;
            };
            let offered = written.get("as").and_then(Tree::as_str).unwrap_or(name);
            if !seen.insert(Text::from(offered)) {
                self.error(named.span, format!("`{offered}` is listed twice"), "remove one");
            }
            if name.ends_with("__*") && offered != name {
                self.error(named.span, format!("`{name}` is several tools, and `as` names one"), "list that one apart");
            }
            let mut own = written.clone();
            let mut fields = vec![("name".into(), Binding::constant(named.span, name))];
            if let Shape::Map(entries) = &mut own.shape {
                for Entry { key, value, .. } in entries.extract_if(.., |entry| common_key(&entry.key).is_some()) {
                    fields.extend(common_key(&key).map(|form| (key.clone(), self.form(&value, &key, &form))));
                }
            }
            let is_optional = written.get("optional").and_then(Tree::as_scalar).is_some_and(Value::is_true);
            fields.extend(self.supplier(&own, name, is_optional)?);
            Some(Binding::object(written.span, fields))
        };
        Binding::list(tree.span, tree.one_or_many().iter().filter_map(tool).collect())
    }

    /// The fields that say what answers the tool `name`, and with which `options`.
    fn supplier(&mut self, tool: &Tree, name: &str, is_optional: bool) -> Option<Vec<(Text, Binding)>> {
        let (span, catalogue) = (name_of(tool).span, self.reader.catalogue);
        let fixed = |key: &str, value: Value| (key.into(), Binding::constant(tool.span, value));
        if let Some(plugin) = self.plugin(name, span).ok()? {
            self.need(&plugin, is_optional);
            let options = self.keys(tool, name, &plugin.options(hiding_keys(), name));
            return Some(vec![plugin.field, ("options".into(), options)]);
        }
        if let Some(signature) = catalogue.tool(name) {
            return Some(vec![("options".into(), self.tool_options(signature, tool))]);
        }
        if let Some(workflow) = self.bundled_workflow(name, span) {
            let options = ("options".into(), self.keys(tool, name, &hiding_keys()));
            return Some(vec![fixed("workflow", workflow.into()), fixed("bundled", true.into()), options]);
        }
        if let Some(called) = name.strip_prefix(WORKFLOW_PREFIX) {
            let (workflow, options) = self.workflow_tool(tool, name, called)?;
            return Some(vec![fixed("workflow", workflow.into()), ("options".into(), options)]);
        }
        if is_optional {
            return Some(vec![fixed("missing", true.into())]);
        }
        self.missing_tool(name, span, None);
        None
    }

    /// The position and the options of the tool `name`, which is the workflow `called` unless it has a `file`.
    fn workflow_tool(&mut self, tool: &Tree, name: &str, called: &str) -> Option<(usize, Binding)> {
        let keys = hiding_keys()
            .optional("file", Form::Literal(Type::String))
            .optional("folder", Form::Literal(Type::String))
            .optional("description", Form::Literal(Type::String))
            .at_most_one(&["file", "folder"])
            .optional("result", Form::Literal(Type::one_of(["text", "json", "answer"])));
        let options = self.keys(tool, name, &keys);
        let roots: Vec<&Path> =
            tool.get("folder").and_then(Tree::as_str).into_iter().chain([""]).map(Path::new).collect();
        let workflow = match tool.get("file") {
            Some(file) => self.workflow_at(&beside(self.path(), file.to_value().to_string()), file.span)?,
            None => self.workflow_named_under(called, &roots, name_of(tool).span)?,
        };
        Some((workflow, options))
    }

    pub(super) fn tool_call(&mut self, tree: &Tree) -> Binding {
        let invalid = Binding { span: tree.span, bound: Bound::Invalid };
        self.reject_unknown_keys(tree, "`tool`", ["name", "with"].into_iter());
        let named = name_of(tree);
        let Some(name) = named.as_str() else {
            self.error(tree.span, "`tool` needs `name`", "write `tool: {name: read_file, with: {path: notes.md}}`");
            return invalid;
        };
        if [TRANSITION_TOOL, EXIT_TOOL].contains(&name) || name.ends_with("__*") {
            self.error(named.span, format!("only an agent can call `{name}`"), "route with `next`");
        }
        let mut with = tree.get("with").cloned().unwrap_or_else(|| Tree::map(tree.span, []));
        let supplied = match self.plugin(name, named.span) {
            Ok(Some(plugin)) => {
                self.need(&plugin, false);
                Some((plugin.field, plugin.takes))
            }
            Ok(None) if self.reader.catalogue.workflow(name).is_some() => {
                let workflow = self.bundled_workflow(name, named.span);
                Some((("bundled".into(), Binding::constant(named.span, workflow)), Type::mapping()))
            }
            Ok(None) => self.built_in(name, named.span, Some(&with)).map(|signature| {
                respell(&mut with, signature);
                let options = self.tool_options(signature, &Tree::default());
                (("options".into(), options), schema::to_type(&signature.parameters))
            }),
            Err(Broken) => None,
        };
        let with = self.fields(&with);
        let Some((supplier, takes)) = supplied else { return invalid };
        let checked = Conversion::Arguments(Callee::Tool(name.into()), self.checked_arguments(name, takes));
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
