//! What an editor draws of a workflow: its nodes, its routes, what each node reads, and where each fault is.

use indexmap::IndexSet;
use serde::Serialize;

use crate::compile::Compiled;
use crate::diagnostic::{Diagnostic, Located};
use crate::lower::NODE_KEYS;
use crate::plan::{Action, Node, Plan};
use crate::source::Span;
use crate::types::Type;
use crate::value::{Text, Value};

/// How many levels of an output's fields are listed.
const FIELD_DEPTH: usize = 3;

/// A node's path is its name after those of the bodies around it, joined by `/`.
#[derive(Debug, Serialize)]
pub struct Outline {
    name: Text,
    description: Text,
    inputs: Value,
    start: Option<String>,
    vars: Vec<Text>,
    nodes: Vec<Outlined>,
    edges: Vec<Edge>,
    reads: IndexSet<Read>,
}

#[derive(Debug, Serialize)]
struct Outlined {
    path: String,
    name: Text,
    label: Text,
    parent: Option<String>,
    kind: Text,
    each: bool,
    description: Text,
    position: Value,
    line: Option<usize>,
    start: Option<String>,
    vars: Vec<Text>,
    outputs: Vec<Field>,
    #[serde(skip)]
    spans: [Span; 2],
}

#[derive(Debug, Serialize)]
struct Field {
    name: String,
    r#type: String,
}

#[derive(Debug, Serialize)]
struct Edge {
    from: String,
    to: Option<String>,
    ends: Option<&'static str>,
    route: usize,
    on_error: bool,
    guard: Option<String>,
    back: bool,
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize)]
struct Read {
    from: String,
    to: Option<String>,
    field: Option<Text>,
}

/// A diagnostic with its end, and the innermost node that it is in.
#[derive(Debug, Serialize)]
pub struct Pinned<'a> {
    #[serde(flatten)]
    pub located: Located<'a>,
    end_line: Option<usize>,
    end_column: Option<usize>,
    node_path: Option<String>,
}

impl Compiled {
    /// None if no Document could be read.
    pub fn outline(&self) -> Option<Outline> {
        let (main, (_, document)) = self.plan.workflows.first().zip(self.bundle.documents.first())?;
        let mut outline = Outline {
            name: main.name.clone(),
            description: main.description.clone(),
            inputs: main.inputs.json_schema(),
            start: start_of(&self.plan, main.graph, None),
            vars: vars_of(&self.plan, main.graph),
            nodes: Vec::new(),
            edges: Vec::new(),
            reads: IndexSet::new(),
        };
        outline.add(self, main.graph, None, document);
        for reading in &self.plan.readings {
            let from = reading.read.as_ref().map_or(Some("input".to_owned()), |read| path_at(&self.plan, read));
            let to = path_at(&self.plan, &reading.reader);
            if let Some(from) = from.filter(|from| Some(from) != to.as_ref()) {
                outline.reads.insert(Read { from, to, field: reading.field.clone() });
            }
        }
        Some(outline)
    }

    pub fn pinned<'a>(&'a self, diagnostic: &'a Diagnostic, outline: Option<&Outline>) -> Pinned<'a> {
        let span = diagnostic.span;
        let (end_line, end_column) = self.sources.get(span).map(|source| source.position(span.range().end)).unzip();
        let holds = |around: &Span| around.same_file(span) && around.range().contains(&span.range().start);
        let node = outline.and_then(|outline| outline.nodes.iter().rfind(|node| node.spans.iter().any(holds)));
        let node_path = node.map(|node| node.path.clone());
        Pinned { located: diagnostic.locate(&self.sources), end_line, end_column, node_path }
    }
}

impl Outline {
    /// `owner` is the mapping that holds the graph's `nodes`.
    fn add(&mut self, compiled: &Compiled, position: usize, parent: Option<&str>, owner: &Value) {
        let (plan, graph) = (&compiled.plan, &compiled.plan.graphs[position]);
        // A graph with no nodes has one stand-in, with no name.
        for (at, node) in graph.nodes.iter().enumerate().filter(|(_, node)| !node.name.is_empty()) {
            let (path, written) = (path_of(parent, node), owner.field("nodes").field(&node.name));
            let (kind, body) = (kind_of(plan, node, written), body_of(plan, node));
            let mut outputs = Vec::new();
            list_fields(&node.gives, "", FIELD_DEPTH, &mut outputs);
            self.nodes.push(Outlined {
                path: path.clone(),
                name: node.name.clone(),
                label: node.label().clone(),
                parent: parent.map(str::to_owned),
                kind: kind.clone(),
                each: node.action.is_each(),
                description: node.description.clone(),
                position: written.field("position").clone(),
                line: compiled.sources.get(node.span).map(|source| source.position(node.span.range().start).0),
                start: body.and_then(|body| start_of(plan, body, Some(&path))),
                vars: body.map(|body| vars_of(plan, body)).unwrap_or_default(),
                outputs,
                spans: [node.span, node.extent],
            });
            for (on_error, number, route) in node.all_routes() {
                let guard = route.guard.as_ref().map(|guard| guard.text().to_owned());
                let edge = |to, ends, back| Edge {
                    from: path.clone(),
                    to,
                    ends,
                    route: number,
                    on_error,
                    guard: guard.clone(),
                    back,
                };
                self.edges.extend(route.targets.iter().map(|&target| {
                    edge(Some(path_of(parent, &graph.nodes[target])), None, graph.flow.dominates(target, at))
                }));
                if route.breaks || route.targets.is_empty() {
                    self.edges.push(edge(None, Some(if route.breaks { "break" } else { "exit" }), false));
                }
            }
            if let Some(body) = body {
                self.add(compiled, body, Some(&path), written.field(&kind));
            }
        }
    }
}

fn path_of(parent: Option<&str>, node: &Node) -> String {
    parent.map_or_else(|| node.name.to_string(), |parent| format!("{parent}/{}", node.name))
}

fn start_of(plan: &Plan, graph: usize, parent: Option<&str>) -> Option<String> {
    let graph = &plan.graphs[graph];
    graph.nodes.get(graph.start).filter(|node| !node.name.is_empty()).map(|node| path_of(parent, node))
}

fn vars_of(plan: &Plan, graph: usize) -> Vec<Text> {
    plan.graphs[graph]
        .vars
        .iter()
        .map(|(name, _)| name.clone())
        .filter(|name| !name.starts_with(crate::lower::STATE))
        .collect()
}

/// The node itself; or with `each`, the one that does its work.
fn worker<'p>(plan: &'p Plan, node: &'p Node) -> &'p Node {
    match &node.action {
        Action::Batch(batch) if batch.is_each => plan.graphs[batch.body].nodes.first().unwrap_or(node),
        _ => node,
    }
}

fn body_of(plan: &Plan, node: &Node) -> Option<usize> {
    worker(plan, node).action.body()
}

/// A script kind is lowered to `code`, and a call of a missing workflow to a mere route.
fn kind_of(plan: &Plan, node: &Node, written: &Value) -> Text {
    match worker(plan, node).action.name() {
        "" if written.get("workflow").is_some() => "workflow".into(),
        "code" if written.get("code").is_none() => {
            let mut keys = written.fields().iter().map(|(key, _)| key);
            keys.find(|key| !NODE_KEYS.contains(&&***key)).cloned().unwrap_or_default()
        }
        name => name.into(),
    }
}

/// The path of the node at these positions, each in the body of the one before.
fn path_at(plan: &Plan, positions: &[usize]) -> Option<String> {
    let (mut graph, mut path, mut is_in_each) = (Some(plan.main().graph), None, false);
    for &at in positions {
        let Some(node) = graph.and_then(|graph| plan.graphs[graph].nodes.get(at)) else { break };
        if !is_in_each {
            path = Some(path_of(path.as_deref(), node));
        }
        (graph, is_in_each) = (node.action.body(), node.action.is_each());
    }
    path
}

fn list_fields(of: &Type, prefix: &str, depth: usize, fields: &mut Vec<Field>) {
    for (name, field) in of.fields().filter(|_| depth > 0).into_iter().flat_map(|fields| &fields.known) {
        fields.push(Field { name: format!("{prefix}{name}"), r#type: field.to_string() });
        list_fields(field, &format!("{prefix}{name}."), depth - 1, fields);
    }
}
