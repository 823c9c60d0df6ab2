//! What the compiler gives and the scheduler runs. Every name in it is resolved, and every template compiled.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::expr::{Binding, Condition, Place};
use crate::flow::Flow;
use crate::inputs::Inputs;
use crate::limits::Limits;
use crate::lower::MissingPlugin;
use crate::source::Span;
use crate::triggers::{Handler, Schedule, Webhook};
use crate::types::Type;
use crate::value::{Text, Value};

#[derive(Debug, Default)]
pub struct Plan {
    /// The one that was asked for, and then those that it calls.
    pub workflows: Vec<Workflow>,
    /// Their graphs, and the bodies of loops and batches.
    pub graphs: Vec<Graph>,
    /// The names read under `env` and under `secret`.
    pub env: BTreeSet<Text>,
    pub secrets: BTreeSet<Text>,
    /// The secrets whose values stand in files: each name, file, and place in that file.
    pub written_keys: Vec<(Text, PathBuf, Vec<Text>)>,
    /// Each file and place in it that the Documents refer to for a key, a model's or a secret's.
    pub key_places: Vec<(PathBuf, Vec<Text>)>,
    /// The models that are known before the run: names, settings, and null for the default.
    pub models: Vec<Value>,
    /// The MCP servers that a run cannot do without, each as `{mcp, from}`.
    pub servers: Vec<Value>,
    /// Each is an error.
    pub missing_plugins: Vec<MissingPlugin>,
    /// These three are the first workflow's. A stored run has no need of its schedule, and does not read it.
    pub schedule: Option<Box<Schedule>>,
    pub webhook: Option<Box<Webhook>>,
    pub on_failure: Option<Handler>,
    /// Those of the first workflow.
    pub(crate) readings: Vec<Reading>,
}

/// A read of a node's output or of the input. A node is given by its position, after those of the nodes around it.
#[derive(Debug)]
pub(crate) struct Reading {
    pub(crate) reader: Vec<usize>,
    /// None for the input.
    pub(crate) read: Option<Vec<usize>>,
    pub(crate) field: Option<Text>,
}

impl Plan {
    pub fn main(&self) -> &Workflow {
        &self.workflows[0]
    }

    pub fn main_graph(&self) -> &Graph {
        &self.graphs[self.main().graph]
    }
}

#[derive(Debug, Default)]
pub struct Workflow {
    pub name: Text,
    pub description: Text,
    pub path: PathBuf,
    pub inputs: Inputs,
    /// The type of its output, as far as the checker can tell.
    pub gives: Type,
    pub graph: usize,
    /// The names under `state`, which are the last variables of its graph.
    pub state: Vec<Text>,
    pub limits: Limits,
    pub workspace: Option<Binding>,
    pub sandbox: Option<Binding>,
    /// The checks that are turned off.
    pub(crate) allowed: Vec<Text>,
}

#[derive(Debug, Default)]
pub struct Graph {
    pub workflow: usize,
    pub nodes: Vec<Node>,
    pub start: usize,
    /// With their first values. A loop's are evaluated outside its body.
    pub vars: Vec<(Text, Binding)>,
    /// `outputs` or `collect`.
    pub result: Option<Binding>,
    pub flow: Flow,
}

#[derive(Debug, Default)]
pub struct Node {
    pub name: Text,
    /// An imported node's own id.
    pub id: Option<Text>,
    pub description: Text,
    /// Advice to show when it fails.
    pub help: Option<Text>,
    /// Of its name, and of all that is written under that.
    pub(crate) span: Span,
    pub(crate) extent: Span,
    pub action: Action,
    /// The type of its output, as far as the checker can tell.
    pub(crate) gives: Type,
    pub routes: Vec<Route>,
    pub recovery: Option<Box<Recovery>>,
    pub retry: Retry,
    /// For each attempt.
    pub timeout_ms: Option<u64>,
    pub idempotent: bool,
    pub sandbox: Option<Box<Binding>>,
    /// Left out of `path`.
    pub hidden: bool,
    /// When it finishes, its graph ends, and what else runs there is cancelled.
    pub ends: bool,
    /// The type that its output is converted to.
    pub convert: Option<Type>,
    /// Whether the node picks its route, and not the first guard that holds.
    pub chooses: bool,
    /// Whether it may pick no route at all, and so end its path.
    pub(crate) may_end: bool,
    /// Whether it, its body or its callee asks for effects.
    pub has_effects: bool,
}

impl Node {
    /// What reports call it.
    pub fn label(&self) -> &Text {
        self.id.as_ref().unwrap_or(&self.name)
    }

    /// Each route, after whether it is of `on_error` and its position in its list.
    pub fn all_routes(&self) -> impl Iterator<Item = (bool, usize, &Route)> {
        let lists = [(false, &self.routes[..]), (true, self.error_routes())].into_iter();
        lists.flat_map(|(on_error, routes)| routes.iter().enumerate().map(move |(at, route)| (on_error, at, route)))
    }

    pub fn error_routes(&self) -> &[Route] {
        self.recovery.as_ref().map_or(&[], |recovery| &recovery.routes)
    }
}

#[derive(Debug, Default)]
pub enum Action {
    /// Only routes, and hands on what it received.
    #[default]
    Route,
    /// A kind of the catalogue, by its position there.
    Kind {
        kind: usize,
        name: &'static str,
        arguments: Binding,
    },
    Assign(Vec<Assignment>),
    Merge(Box<Merge>),
    Loop(Box<Loop>),
    Batch(Box<Batch>),
    Call {
        workflow: usize,
        with: Binding,
    },
    /// A call of a workflow that was not found. Only a stored run, which goes on despite errors, can come to one.
    LostCall,
}

impl Action {
    /// The key that a file writes for it; empty for a node that only routes.
    pub fn name(&self) -> &'static str {
        match self {
            Action::Route => "",
            Action::Kind { name, .. } => name,
            Action::Assign(_) => "assign",
            Action::Merge(_) => "merge",
            Action::Loop(_) => "loop",
            Action::Batch(batch) if batch.is_each => "each",
            Action::Batch(_) => "batch",
            Action::Call { .. } | Action::LostCall => "workflow",
        }
    }

    pub fn is_each(&self) -> bool {
        matches!(self, Action::Batch(batch) if batch.is_each)
    }

    pub fn body(&self) -> Option<usize> {
        match self {
            Action::Loop(repeat) => Some(repeat.body),
            Action::Batch(batch) => Some(batch.body),
            _ => None,
        }
    }
}

#[derive(Debug)]
pub struct Assignment {
    pub name: Text,
    /// None for one of `shared`.
    pub place: Option<Place>,
    pub value: Binding,
}

#[derive(Debug)]
pub struct Merge {
    pub fields: Vec<(Text, Vec<Binding>)>,
    /// The nodes that it reads and that hold it, sorted. Only what they gave in this pass counts.
    pub of_this_pass: Vec<usize>,
}

#[derive(Debug)]
pub struct Loop {
    pub repeat: Repeat,
    pub body: usize,
}

#[derive(Debug)]
pub enum Repeat {
    Over(Binding),
    Times(Binding),
    /// Tested inside the body, before each item.
    While(Condition),
}

#[derive(Debug)]
pub struct Batch {
    pub over: Binding,
    pub body: usize,
    pub concurrency: Binding,
    pub keep_going: bool,
    /// `where`, tested inside the body as each item ends.
    pub filter: Option<Condition>,
    pub nth: Option<Binding>,
    /// Whether the body is the one node on which `each` was written.
    pub is_each: bool,
}

#[derive(Debug, Default)]
pub struct Route {
    pub(crate) span: Span,
    /// Empty if it only ends the path.
    pub targets: Vec<usize>,
    /// Whether it also ends the loop around it.
    pub breaks: bool,
    pub guard: Option<Condition>,
}

impl Route {
    /// Where it leads, as a file would write it.
    pub fn destination(&self, graph: &Graph) -> String {
        let targets = self.targets.iter().map(|target| &**graph.nodes[*target].label());
        let names: Vec<&str> = targets.chain(self.breaks.then_some("break")).collect();
        if names.is_empty() { "exit".to_owned() } else { names.join(" & ") }
    }
}

/// `on_error`.
#[derive(Debug)]
pub struct Recovery {
    pub output: Option<Binding>,
    /// Taken in place of the node's own, if there are any.
    pub routes: Vec<Route>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Retry {
    /// Further attempts.
    pub times: u32,
    /// The wait before the first of them. It doubles each time.
    pub backoff_ms: u64,
}
