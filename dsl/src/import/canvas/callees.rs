//! What a canvas calls and does not hold: sub-workflows and plugins, as nodes or as a model's tools.

use std::collections::HashSet;
use std::path::Path;

use indexmap::IndexMap;

use super::Translator;
use super::code::Code;
use super::envelope::{self, Opened};
use super::model::{Kind, Node};
use super::steps::object_type;
use super::written::{self, Loose as _};
use crate::diagnostic::Diagnostic;
use crate::document::Tree;
use crate::files::{beside, is_named_as_workflow};
use crate::import::mapping::Mapping;
use crate::object;
use crate::reader::Reader;
use crate::source::Span;
use crate::types::Type;
use crate::value::{Text, Value};

/// What a caller needs to know of a workflow beside it.
#[derive(Clone)]
pub(super) struct Callee {
    file: Text,
    name: Text,
    id: Text,
    /// None if it is absent.
    inputs: Option<Vec<Text>>,
    /// Those that it would refuse if they were null.
    required: Vec<Text>,
    /// None if it is no canvas.
    answers_in_text: Option<bool>,
    may_wait: bool,
}

pub(super) struct Plugin {
    span: Span,
    /// The nodes that use it.
    users: Vec<String>,
    takes: IndexMap<Text, Type>,
    gives: Option<Type>,
}

impl Plugin {
    pub(super) fn declaration(self) -> Tree {
        let mut declaration = Mapping::new(self.span);
        declaration.set("description", format!("Used by {}.", self.users.join(", ")));
        let takes = (!self.takes.is_empty()).then(|| Type::object(self.takes));
        for (key, written) in [("takes", takes), ("gives", self.gives)] {
            declaration.put(key, written.map(|written| Tree::of(self.span, written::spelled(&written, true))));
        }
        declaration.tree()
    }
}

impl Callee {
    /// Stands for one that has yet to be exported, so that its caller can be shown.
    fn absent(id: &Text) -> Callee {
        let (file, name) = (format!("{id}.json").into(), id.clone());
        Callee {
            file,
            name,
            id: id.clone(),
            inputs: None,
            required: Vec::new(),
            answers_in_text: None,
            may_wait: false,
        }
    }

    fn takes(&self, input: &Text) -> bool {
        self.inputs.as_ref().is_none_or(|inputs| inputs.contains(input))
    }

    /// Its faults go to a reader of their own: they are reported if and when it is compiled.
    fn at(path: &Path, of: &Reader<'_>) -> Option<Callee> {
        let mut reader = Reader::new(of.files, of.catalogue);
        let (file, stem): (Text, Text) =
            (path.file_name()?.to_string_lossy().into(), path.file_stem()?.to_string_lossy().into());
        let or_stem = |name: Text| if name.is_empty() { stem.clone() } else { name };
        let Opened::Canvas(canvas) = envelope::open(&mut reader, path, Span::default())? else {
            let document = crate::import::document(&mut reader, path, Span::default())?;
            let inputs = document.at("inputs").named().into_iter().map(|(name, _)| name).collect();
            let name = or_stem(document.at("name").text());
            return Some(Callee {
                file,
                name,
                id: stem,
                inputs: Some(inputs),
                required: Vec::new(),
                answers_in_text: None,
                may_wait: false,
            });
        };
        let is_required = |input: &Tree| {
            input.at("required").flag() && input.either("defaultValue", "default_value").text().is_empty()
        };
        let inputs = super::declared_inputs(&canvas);
        Some(Callee {
            file,
            required: inputs.iter().filter(|(_, input)| is_required(input)).map(|(name, _)| name.clone()).collect(),
            name: or_stem(canvas.name.clone()),
            id: canvas.id.clone(),
            inputs: Some(inputs.keys().cloned().collect()),
            answers_in_text: Some(
                canvas.graph.nodes.iter().any(|node| node.kind == Kind::End && node.answers_in_text()),
            ),
            may_wait: canvas
                .graph
                .all()
                .iter()
                .any(|node| matches!(node.kind, Kind::Input | Kind::Question | Kind::Call)),
        })
    }
}

impl Translator<'_, '_, '_> {
    /// The workflow beside this one that has `id` as its stem, or else as its name or id.
    fn callee(&mut self, node: &Node, id: &Tree) -> Option<Callee> {
        let (wanted, reader) = (id.text(), &*self.reader);
        let mut paths = reader.files.list(self.path.parent().unwrap_or(self.path));
        paths.retain(|path| is_named_as_workflow(path));
        let by_stem: Vec<_> =
            paths.iter().filter(|path| path.file_stem().is_some_and(|stem| *stem == *wanted)).collect();
        let found = by_stem.iter().find_map(|path| Callee::at(path, reader)).or_else(|| {
            let all = self
                .neighbours
                .get_or_insert_with(|| paths.iter().filter_map(|path| Callee::at(path, reader)).collect());
            all.iter().find(|callee| !wanted.is_empty() && (callee.name == wanted || callee.id == wanted)).cloned()
        });
        let span = if id.is_null() { node.span } else { id.span };
        match (&found, by_stem.first()) {
            (Some(callee), _) => self.may_wait.extend(callee.may_wait.then_some(node.span)),
            // Reading it here reports what is wrong with it.
            (None, Some(broken)) => drop(crate::import::document(self.reader, broken, span)),
            (None, None) => {
                let help = format!("export it, and save it beside this file as `{wanted}.json` or `{wanted}.zip`");
                let (span, message) = self.placed(span, format!("the workflow `{wanted}` is not beside this file"));
                let only_stops_runs = !wanted.is_empty();
                self.reader.diagnostics.push(Diagnostic { only_stops_runs, ..Diagnostic::error(span, message, help) });
                let callee = Callee::absent(&wanted);
                self.reader.absent.insert(beside(self.path, &*callee.file));
                return only_stops_runs.then_some(callee);
            }
        }
        found
    }

    pub(super) fn call(&mut self, node: &Node, out: &mut Mapping) {
        let given: Vec<(Text, Code)> =
            node.parameters().into_iter().map(|(name, value)| (name, self.converted(value))).collect();
        let Some(callee) = self.callee(node, node.inputs.at("workflowId")) else { return };
        let (mut with, unknown): (Vec<_>, Vec<_>) = given.into_iter().partition(|(name, _)| callee.takes(name));
        // A parameter that is null is still given, and the callee's nodes read it as its zero.
        for (_, value) in with.iter_mut().filter(|(name, _)| callee.required.contains(name)) {
            *value = value.filled(&Type::Any);
        }
        for (name, _) in unknown {
            self.warn(
                node.span,
                format!("`{}` has no input `{name}`, so that is left out", callee.name),
                "remove the parameter, or declare it there",
            );
        }
        let expects_text = node.inputs.at("type").number().as_u64().map(|plan| plan == 1);
        if expects_text.zip(callee.answers_in_text).is_some_and(|(expected, actual)| expected != actual) {
            self.warn(
                node.span,
                format!("`{}` does not end in the way that this node expects", callee.name),
                "add the node again, so that it has the workflow's present outputs",
            );
        }
        let arguments = object! {"file": callee.file};
        out.set(
            "workflow",
            if with.is_empty() { arguments } else { arguments.with("with", Code::object(&with).argument()) },
        );
        self.convert(out, &object_type(&node.results()));
    }

    pub(super) fn plugin(&mut self, node: &Node, parameters: &[(Text, Code)], out: &mut Mapping) {
        let name = if node.tool_name.is_empty() {
            node.inputs.at("apiParam").setting("apiName").text()
        } else {
            node.tool_name.clone()
        };
        if name.is_empty() {
            return self.error(node.span, "it names no tool", "give it an `apiName` or a `toolName`");
        }
        let (is_agt, gives) = (self.is_agt(), object_type(&node.results()));
        let takes = parameters
            .iter()
            .map(|(name, value)| (name.clone(), if is_agt { Type::Any } else { value.is.clone() }.optional()));
        let plugin = self.declare_plugin(node, &name);
        plugin.takes.extend(takes);
        plugin.gives = (!is_agt).then(|| gives.clone());
        let arguments = object! {"name": name};
        out.set(
            "tool",
            if parameters.is_empty() { arguments } else { arguments.with("with", Code::object(parameters).argument()) },
        );
        self.convert(out, &Type::object([("data", gives.optional())]));
    }

    fn declare_plugin(&mut self, node: &Node, name: &Text) -> &mut Plugin {
        let new = || Plugin { span: node.span, users: Vec::new(), takes: IndexMap::new(), gives: None };
        let plugin = self.plugins.entry(name.clone()).or_insert_with(new);
        plugin.users.push(node.label());
        plugin
    }

    /// The `tools` of an LLM node.
    pub(super) fn tools(&mut self, node: &Node) -> Vec<Value> {
        let (offered, mut tools) = (node.inputs.at("fcParam"), Vec::new());
        if let Some(first) = offered.at("knowledgeFCParam.knowledgeList").items().first() {
            self.error(
                first.span,
                "it searches a knowledge base, which is only on Coze's servers",
                "remove the knowledge, or offer a plugin that searches it",
            );
        }
        for entry in offered.at("workflowFCParam.workflowList").items() {
            let Some(callee) = self.callee(node, entry.at("workflow_id")) else { continue };
            let legal = callee.name.replace(|letter: char| !letter.is_alphanumeric(), "_");
            let result = if callee.answers_in_text == Some(true) { "answer" } else { "json" };
            let tool = object! {"name": format!("wf_{legal}"), "file": callee.file.clone(), "result": result};
            tools.push(self.with_hidden(tool, entry, |name| callee.takes(name)));
        }
        let mut seen = HashSet::new();
        for entry in offered.at("pluginFCParam.pluginList").items() {
            let name = entry.at("api_name").text();
            if seen.insert(name.clone()) {
                self.declare_plugin(node, &name);
                let tool = self.with_hidden(object! {"name": name.clone()}, entry, |_| true);
                tools.push(if tool.fields().len() > 1 { tool } else { name.into() });
            }
        }
        tools
    }

    /// A tool with the options that keep from the model what its `entry` disables.
    fn with_hidden(&mut self, tool: Value, entry: &Tree, takes: impl Fn(&Text) -> bool) -> Value {
        let hidden = |key| {
            let mut all = entry.at("fc_setting").at(key).named();
            all.retain(|(_, parameter)| parameter.at("local_disable").flag());
            all
        };
        let mut fixed = Vec::new();
        for (name, parameter) in hidden("request_params").into_iter().filter(|(name, _)| takes(name)) {
            let default = parameter.at("local_default");
            let value = self.without_keys(&default.to_value(), default.span);
            fixed.push((name, value.converted(&parameter_type(parameter)).argument()));
        }
        let unshown: Value = hidden("response_params").into_iter().map(|(name, _)| name).collect();
        let options = [("with", Value::object(fixed)), ("hide", unshown)].into_iter();
        options.filter(|(_, value)| value.is_true()).fold(tool, |tool, (key, value)| tool.with(key, value))
    }
}

/// A tool's settings give types by number, and every default as text.
pub(super) fn parameter_type(parameter: &Tree) -> Type {
    match parameter.at("type").number().as_u64() {
        Some(2) => Type::Int,
        Some(3) => Type::Number,
        Some(4) => Type::object::<Text>([]),
        Some(5) => Type::list(Type::Any),
        Some(6) => Type::Bool,
        _ => Type::Any,
    }
}
