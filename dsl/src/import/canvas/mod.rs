//! Translates Coze's canvases, and Agt's dialect of them.
//!
//! `envelope` finds the canvas in a file and `model` reads it. `layout` orders each graph, and `steps` translates its
//! nodes. A node keeps the output that its kind has here, and `outputs` tells each reference where to look in that.

mod archive;
mod bodies;
mod callees;
mod code;
mod conditions;
mod element;
mod envelope;
mod http;
mod keys;
mod layout;
mod model;
mod models;
mod outputs;
mod questions;
mod references;
mod steps;
mod templates;
mod written;
mod xml;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use indexmap::{IndexMap, IndexSet};

use super::mapping::Mapping;
use super::names::node_names;
use crate::document::{Entry, Tree};
use crate::object;
use crate::reader::Reader;
use crate::source::Span;
use crate::types::Type;
use crate::value::{Text, Value};
use code::{Code, Presence};
pub(crate) use envelope::MANIFEST;
pub(super) use envelope::{Opened, main_draft, open};
use layout::Layout;
use model::{Canvas, Dialect, Kind, Node};
use written::{Loose as _, Written};

struct Translator<'c, 'r, 'a> {
    reader: &'r mut Reader<'a>,
    path: &'c Path,
    canvas: &'c Canvas,
    /// The graph being translated, after those around it.
    frames: Vec<Frame<'c>>,
    /// The node being translated.
    node: Option<&'c Node>,
    inputs: HashMap<Text, Code>,
    /// Each node's id with each of its outputs that something reads.
    read: HashSet<(Text, Text)>,
    /// What a filter's condition is about.
    tested: Option<Code>,
    /// The id of a node that has been tested for, and so has run.
    known_to_have_run: Option<Text>,
    /// The outputs of loops that no round adds a null to.
    whole: HashSet<Span>,
    /// The outputs of loops that some rounds add nothing to.
    sparse: HashSet<Span>,
    /// The nodes whose callee may wait for a person.
    may_wait: HashSet<Span>,
    names: HashSet<Text>,
    helpers: HashMap<(Span, &'static str), Text>,
    neighbours: Option<Vec<callees::Callee>>,
    /// Whether every path leads to one End, which then is `exit`.
    has_one_end: bool,
    /// Otherwise, the node at which a path that meets no End stops.
    no_end: Option<Text>,
    has_cycle: bool,
    outputs: Option<Tree>,
    shared: IndexSet<Text>,
    /// The keys that are written in each node, by its id.
    keys: HashMap<Text, Vec<keys::Key>>,
    /// Those that are keys in any node, by their text, each with the id of the first node that has it.
    shared_keys: IndexMap<String, (Text, keys::Key)>,
    /// The conditions of the selector being translated that hold a key, each as `{left, is, right}`.
    compared: Vec<Code>,
    /// The inputs whose default holds a key, each with the value that Start gives for it.
    keyed_inputs: Vec<(Text, Code)>,
    /// The place of each key, as a node's id and a label, with the name of its secret.
    secrets: IndexMap<(Text, Text), String>,
    plugins: IndexMap<Text, callees::Plugin>,
    allowed: BTreeSet<&'static str>,
}

struct Frame<'c> {
    layout: Layout<'c>,
    owner: Option<Owner<'c>>,
    /// The step being translated; none for what is read as the round ends.
    reader: Option<usize>,
    /// Whether an inner body reads this one's item or index.
    keeps_round: bool,
}

/// What a loop or batch offers its body.
struct Owner<'c> {
    node: &'c Node,
    lists: Vec<(Text, Code)>,
    variables: Vec<(Text, Code)>,
}

impl<'c> Frame<'c> {
    fn new(layout: Layout<'c>, owner: Option<Owner<'c>>) -> Frame<'c> {
        Frame { layout, owner, reader: None, keeps_round: false }
    }
}

pub(super) fn import(reader: &mut Reader<'_>, path: &Path, mut canvas: Canvas) -> Option<Tree> {
    let title = |node: &&Node| {
        if node.title.trim().is_empty() {
            node.kind.word().to_owned()
        } else {
            keys::starred(&node.title).to_lowercase()
        }
    };
    let titles: Vec<String> = canvas.graph.all().iter().map(title).collect();
    let names = node_names(titles.iter().map(String::as_str));
    canvas.graph.name_nodes(&mut names.iter().cloned());
    let (mut read, mut keys, mut shared_keys) = (HashSet::new(), HashMap::new(), IndexMap::new());
    for node in canvas.graph.all() {
        let written = keys::written_in(&canvas, node);
        written.iter().for_each(|key| reader.sources.hide(key.span, &key.written));
        keys::share(&node.id, &written, &mut shared_keys);
        keys.entry(node.id.clone()).or_insert_with(Vec::new).extend(written);
        note_reads(&node.inputs, &mut read);
        node.outputs().iter().for_each(|(_, output)| note_reads(output, &mut read));
    }
    let has = |kind| canvas.graph.nodes.iter().any(|node| node.kind == kind);
    let lacking = [(Kind::Start, "Start"), (Kind::End, "End")].into_iter();
    let lacking: Vec<_> =
        lacking.filter(|(kind, _)| !has(*kind) && (*kind == Kind::Start || canvas.dialect == Dialect::Coze)).collect();
    for (_, word) in &lacking {
        reader.error(
            canvas.span,
            format!("the canvas has no {word} node"),
            "copy or export the whole workflow, not a selection of its nodes",
        );
    }
    if !lacking.is_empty() {
        return None;
    }
    let layout = Layout::of(&canvas.graph, None, canvas.dialect, reader);
    let ends = layout.steps.iter().filter(|step| step.node.kind == Kind::End).count();
    let is_open = layout.steps.iter().any(|step| step.node.kind != Kind::End && step.is_open());
    let translator = Translator {
        reader,
        path,
        canvas: &canvas,
        frames: vec![Frame::new(layout, None)],
        node: None,
        inputs: HashMap::new(),
        read,
        tested: None,
        known_to_have_run: None,
        whole: HashSet::new(),
        sparse: HashSet::new(),
        may_wait: HashSet::new(),
        names: names.into_iter().collect(),
        helpers: HashMap::new(),
        neighbours: None,
        has_one_end: ends == 1 && !is_open,
        no_end: None,
        has_cycle: false,
        outputs: None,
        shared: IndexSet::new(),
        keys,
        shared_keys,
        compared: Vec::new(),
        keyed_inputs: Vec::new(),
        secrets: IndexMap::new(),
        plugins: IndexMap::new(),
        // A canvas does not compare the types of a source and its reader.
        allowed: BTreeSet::from(["types"]),
    };
    translator.document(is_open)
}

/// The key that [`import`] has referred to as being `at` a node's id and a label.
pub(super) fn written_key(canvas: &Canvas, at: &[Text]) -> Option<String> {
    let [id, label] = at else { return None };
    let nodes = canvas.graph.all().into_iter().filter(|node| node.id == *id);
    nodes.flat_map(|node| keys::written_in(canvas, node)).find(|key| key.label == **label).map(|key| key.value())
}

fn note_reads(tree: &Tree, read: &mut HashSet<(Text, Text)>) {
    if let Written::Output(id, path) = tree.written() {
        read.insert((id, path));
    }
    tree.entries().iter().map(|entry| &entry.value).chain(tree.items()).for_each(|part| note_reads(part, read));
}

/// Start's declarations, under those of the sidecar.
fn declared_inputs(canvas: &Canvas) -> IndexMap<Text, &Tree> {
    let start = canvas.graph.nodes.iter().find(|node| node.kind == Kind::Start);
    start.map(Node::outputs).unwrap_or_default().into_iter().chain(canvas.inputs.named()).collect()
}

fn named(span: Span, entries: impl IntoIterator<Item = (Text, Tree)>) -> Tree {
    Tree::map(span, entries.into_iter().map(|(name, value)| Entry::new(name, value)))
}

impl Translator<'_, '_, '_> {
    fn document(mut self, is_open: bool) -> Option<Tree> {
        let (canvas, span) = (self.canvas, self.canvas.span);
        self.node = canvas.graph.nodes.iter().find(|node| node.kind == Kind::Start);
        let inputs: Vec<_> = declared_inputs(canvas)
            .into_iter()
            .map(|(name, input)| (name.clone(), self.declare_input(name, input)))
            .collect();
        for question in canvas.graph.all().into_iter().filter(|node| node.has_options()) {
            self.helper(question, questions::OPTIONS);
        }
        self.no_end = is_open.then(|| self.fresh_name("no_end"));
        let mut nodes = self.steps();
        if let Some(name) = self.no_end.clone() {
            // Of the nodes that end paths, the one latest in the file gives the output.
            nodes.insert(nodes.len().min(1), (name, Tree::of(span, object! {"hidden": true, "set": object! {}})));
        }
        if !self.has_one_end {
            self.allowed.insert("ends_apart");
        }
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy();
        let mut document = Mapping::new(span);
        document.set("name", if canvas.name.is_empty() { &stem } else { &*canvas.name });
        let file = self.reader.files.absolute(self.path);
        let place = |((id, label), name): ((Text, Text), String)| {
            (name.into(), super::keys::key_reference(span, &file, [id, label]))
        };
        let parts = [
            ("description", Tree::of(span, canvas.description.clone())),
            ("lenient", Tree::of(span, !inputs.is_empty())),
            ("inputs", named(span, inputs)),
            ("shared", Tree::of(span, self.shared.into_iter().collect::<Value>())),
            ("secrets", named(span, self.secrets.into_iter().map(place))),
            ("plugins", named(span, self.plugins.into_iter().map(|(name, plugin)| (name, plugin.declaration())))),
            ("limits", Tree::of(span, bodies::limits(canvas))),
            ("allow", Tree::of(span, self.allowed.into_iter().collect::<Value>())),
        ];
        parts.into_iter().filter(|(_, part)| part.to_value().is_true()).for_each(|(key, part)| document.put(key, part));
        document.put("nodes", named(span, nodes));
        document.put("outputs", self.outputs);
        let place = |(written, (id, key)): (String, (Text, keys::Key))| {
            (written, super::keys::key_reference(span, &file, [id, key.label.into()]))
        };
        let places = self.shared_keys.into_iter().map(place).collect();
        (!self.has_cycle).then(|| super::sweep::swept(self.reader, document.tree(), &places))
    }

    fn declare_input(&mut self, name: Text, declaration: &Tree) -> Tree {
        let is = match written::type_of(declaration) {
            Type::List(_) if self.is_agt() => Type::list(Type::Any),
            Type::Object(_) if self.is_agt() => Type::object::<Text>([]),
            declared => declared,
        };
        let written = written::default_of(declaration);
        let default = Some(written.to_value()).filter(|default| default.as_str() != Some(""));
        let default = default.map(|default| match is {
            Type::Bool if self.is_agt() => written.flag().into(),
            _ => crate::lenient::Lenient::filling().convert(&default, &is, ""),
        });
        let default = default.filter(|default| !default.is_null() && is.check(default).is_ok());
        // A run's inputs are stored, so a default that holds a key is Start's to put in.
        let keyed = default.as_ref().map(|default| self.without_keys(default, written.span));
        let keyed = keyed.filter(|default| default.constant.is_none());
        let default = default.filter(|_| keyed.is_none());
        let is_sure = keyed.is_none() && (default.is_some() || declaration.at("required").flag());
        let presence = if is_sure || keyed.is_some() { Presence::Sure } else { Presence::MayBeNull };
        // Agt's values pass untouched, whatever it declares.
        let is_as_given = self.is_agt() && !is.is_any();
        let read = if is_as_given { Type::Any } else { is.clone() };
        let from = |holder: &str| Code::path(holder, Type::Any, Presence::Sure).field(&name, read.clone(), presence);
        self.inputs.insert(name.clone(), from("input"));
        if let Some((default, start)) = keyed.zip(self.node) {
            let either = format!("{} or {}", from("input").source(), default.operand());
            self.keyed_inputs.push((name.clone(), Code::loose(either, Type::Any, Presence::Sure)));
            self.inputs.insert(name.clone(), from(&start.name));
        }
        let spelled = written::spelled(&if is_sure { is } else { is.optional() }, true);
        let description = Some(declaration.at("description").text()).filter(|text| !text.is_empty()).map(Value::from);
        let more = [("default", default), ("description", description), ("as_given", is_as_given.then(|| true.into()))]
            .into_iter()
            .filter_map(|(key, value)| Some((key, value?)));
        let described = Value::object([("type", spelled.as_str().into())].into_iter().chain(more));
        Tree::of(declaration.span, if described.fields().len() > 1 { described } else { spelled.into() })
    }

    fn is_agt(&self) -> bool {
        self.canvas.dialect == Dialect::Agt
    }

    fn placed(&self, span: Span, message: String) -> (Span, String) {
        let Some(node) = self.node else { return (span, message) };
        (if span == Span::default() { node.span } else { span }, format!("in {}: {message}", node.label()))
    }

    fn error(&mut self, span: Span, message: impl Into<String>, help: impl Into<String>) {
        let (span, message) = self.placed(span, message.into());
        self.reader.error(span, message, help);
    }

    fn warn(&mut self, span: Span, message: String, help: &str) {
        let (span, message) = self.placed(span, message);
        self.reader.warn(span, message, help);
    }

    fn fresh_name(&mut self, stem: &str) -> Text {
        let mut name = stem.to_owned();
        while !self.names.insert(name.as_str().into()) {
            name.push('_');
        }
        name.into()
    }

    /// The name of a node that does a part of this one's work.
    fn helper(&mut self, node: &Node, role: &'static str) -> Text {
        if let Some(name) = self.helpers.get(&(node.span, role)) {
            return name.clone();
        }
        let name = self.fresh_name(&format!("{}_{role}", node.name));
        self.helpers.insert((node.span, role), name.clone());
        name
    }
}
