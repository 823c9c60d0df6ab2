//! The nodes of one graph that can run, in an order in which they can, and the faults of its edges.

use std::collections::{HashMap, HashSet};

use petgraph::graph::{DiGraph, NodeIndex};

use super::model::{Dialect, Graph, Kind, Node, OnError};
use crate::reader::Reader;
use crate::suggest::listed;
use crate::value::Text;

#[derive(Default)]
pub(super) struct Layout<'c> {
    pub(super) steps: Vec<Step<'c>>,
    /// The steps that run first.
    pub(super) entries: Vec<usize>,
    pub(super) has_cycle: bool,
    positions: HashMap<Text, usize>,
}

pub(super) struct Step<'c> {
    pub(super) node: &'c Node,
    /// Each edge's port and target. One that ends the round has no target.
    edges: Vec<(Text, Option<usize>)>,
    sources: Vec<usize>,
    /// The last step that every path to this one crosses.
    gate: Option<usize>,
    /// The earliest step that never runs without this one running; none if this one always runs.
    cause: Option<usize>,
}

impl Step<'_> {
    fn leaving(&self, by: impl Fn(&str) -> bool) -> Option<Vec<usize>> {
        let edges: Vec<Option<usize>> = self.edges.iter().filter(|(port, _)| by(port)).map(|(_, to)| *to).collect();
        let mut seen = HashSet::new();
        (!edges.is_empty()).then(|| edges.into_iter().flatten().filter(|to| seen.insert(*to)).collect())
    }

    /// The targets of a port; none if it has no edge. With no port, those of all but the error port.
    pub(super) fn targets(&self, port: Option<&str>) -> Option<Vec<usize>> {
        self.leaving(|by| port.map_or(!self.node.is_error_port(by), |port| port == by))
    }

    pub(super) fn error_targets(&self, dialect: Dialect) -> Option<Vec<usize>> {
        let branches = dialect == Dialect::Agt || self.node.on_error() == OnError::Branches;
        self.leaving(|by| branches && self.node.is_error_port(by))
    }

    /// Whether some path stops here for want of an edge.
    pub(super) fn is_open(&self) -> bool {
        self.targets(None).is_none() || self.node.ports().iter().any(|port| self.targets(Some(port)).is_none())
    }

    fn always_goes_on(&self) -> bool {
        self.node.ports().is_empty() && self.edges.iter().all(|(port, _)| !self.node.is_error_port(port))
    }
}

impl<'c> Layout<'c> {
    /// `owner` is the loop or batch whose body this is.
    pub(super) fn of(graph: &'c Graph, owner: Option<&Node>, dialect: Dialect, reader: &mut Reader<'_>) -> Layout<'c> {
        let (edges, first) = edges_of(graph, owner, dialect, reader);
        let mut net = DiGraph::<(), ()>::new();
        for _ in 0..=graph.nodes.len() {
            net.add_node(());
        }
        let root = NodeIndex::new(graph.nodes.len());
        let pairs = edges
            .iter()
            .enumerate()
            .flat_map(|(from, edges)| edges.iter().filter_map(move |(_, to)| Some((from, (*to)?))));
        for (from, to) in pairs.chain(first.iter().map(|to| (root.index(), *to))).rev() {
            net.add_edge(NodeIndex::new(from), NodeIndex::new(to), ());
        }
        let mut walk = petgraph::visit::DfsPostOrder::new(&net, root);
        let mut order: Vec<usize> = std::iter::from_fn(|| walk.next(&net)).map(NodeIndex::index).collect();
        order.pop();
        order.reverse();
        let rank: HashMap<usize, usize> = order.iter().enumerate().map(|(rank, node)| (*node, rank)).collect();
        let ranked = |node: &usize| rank.get(node).copied();
        let step = |at: &usize| Step {
            node: &graph.nodes[*at],
            edges: edges[*at].iter().map(|(port, to)| (port.clone(), to.as_ref().and_then(ranked))).collect(),
            sources: Vec::new(),
            gate: None,
            cause: None,
        };
        let mut layout = Layout {
            steps: order.iter().map(step).collect(),
            entries: first.iter().filter_map(ranked).collect(),
            positions: order.iter().enumerate().map(|(rank, at)| (graph.nodes[*at].id.clone(), rank)).collect(),
            has_cycle: false,
        };
        for mut circle in petgraph::algo::kosaraju_scc(&net) {
            if circle.iter().all(|node| rank.contains_key(&node.index()))
                && (circle.len() > 1 || net.contains_edge(circle[0], circle[0]))
            {
                circle.sort_by_key(|node| ranked(&node.index()));
                let labels: Vec<String> = circle.iter().map(|node| graph.nodes[node.index()].label()).collect();
                let message = format!("the edges of {} form a cycle", crate::shorten(&labels.join(", "), 1000));
                reader.error(
                    graph.nodes[circle[0].index()].span,
                    message,
                    "remove the edge that leads back; to repeat steps, put them in a loop node",
                );
                layout.has_cycle = true;
            }
        }
        layout.trace();
        if dialect == Dialect::Coze {
            layout.steps.iter().for_each(|step| report_loose_ends(step, reader));
        }
        layout
    }

    /// Works out each step's sources, gate and cause from those of the steps before it.
    fn trace(&mut self) {
        let entries: HashSet<usize> = self.entries.iter().copied().collect();
        for at in 0..self.steps.len() {
            if !entries.contains(&at) {
                let sources = &self.steps[at].sources;
                let gate = sources.iter().map(|source| Some(*source)).reduce(|one, other| self.meet(one, other));
                let certain =
                    sources.iter().map(|source| &self.steps[*source]).filter(|source| source.always_goes_on());
                let cause = certain.map(|source| source.cause).min().unwrap_or(Some(at));
                (self.steps[at].gate, self.steps[at].cause) = (gate.flatten(), cause);
            }
            for target in self.steps[at].leaving(|_| true).into_iter().flatten().filter(|target| *target > at) {
                self.steps[target].sources.push(at);
            }
        }
    }

    fn meet(&self, mut one: Option<usize>, mut other: Option<usize>) -> Option<usize> {
        while one != other {
            let later = if one > other { &mut one } else { &mut other };
            *later = later.and_then(|at| self.steps[at].gate);
        }
        one
    }

    pub(super) fn has_fork(&self) -> bool {
        let forks = |step: &Step<'_>| step.edges.len() > step.node.ports().len().max(1);
        self.entries.len() > 1 || self.steps.iter().any(|step| forks(step) || step.is_open() && step.edges.len() > 1)
    }

    pub(super) fn position(&self, id: &str) -> Option<usize> {
        self.positions.get(id).copied()
    }

    /// Whether `node` has run when `reader` starts; none if it cannot have. No reader means the end of the round.
    pub(super) fn has_run(&self, node: usize, reader: Option<usize>) -> Option<bool> {
        let cause = self.steps[node].cause;
        let Some(reader) = reader else { return Some(cause.is_none()) };
        let guards = |gate: usize| self.meet(Some(gate), self.steps[reader].gate) == Some(gate);
        if self.steps[node].node.kind == Kind::Start && cause.is_none() && node != reader || guards(node) {
            return Some(true);
        }
        let (mut seen, mut unvisited) = (HashSet::new(), vec![reader]);
        while let Some(at) = unvisited.pop() {
            unvisited.extend(self.steps[at].sources.iter().filter(|source| **source >= node && seen.insert(**source)));
        }
        seen.contains(&node).then(|| cause.is_none_or(guards))
    }
}

type Edges = Vec<Vec<(Text, Option<usize>)>>;

/// The edges that leave each node, and the nodes that run first, by their positions in the file.
fn edges_of(graph: &Graph, owner: Option<&Node>, dialect: Dialect, reader: &mut Reader<'_>) -> (Edges, Vec<usize>) {
    let mut ids: HashMap<&str, usize> = HashMap::new();
    for (at, node) in graph.nodes.iter().enumerate() {
        let earlier = &graph.nodes[*ids.entry(&node.id).or_insert(at)];
        if !std::ptr::eq(earlier, node) {
            reader.error(
                node.span,
                format!("{} has the id of {}", node.label(), earlier.label()),
                "give each node an id of its own",
            );
        }
    }
    let (mut edges, mut first): (Edges, _) = (vec![Vec::new(); graph.nodes.len()], Vec::new());
    for edge in &graph.edges {
        let mut find = |id: &Text| match ids.get(&**id) {
            None if owner.is_none_or(|owner| owner.id != *id) => {
                let message =
                    format!("the edge from `{}` to `{}` names `{id}`, which is no node here", edge.from, edge.to);
                reader.error(edge.span, message, "remove the edge, or correct the id");
                None
            }
            found => Some(found.copied()),
        };
        let (Some(from), Some(to)) = (find(&edge.from), find(&edge.to)) else { continue };
        match from {
            Some(from) if is_dead(&graph.nodes[from], &edge.port, dialect) => continue,
            Some(from) => edges[from].push((edge.port.clone(), to)),
            None => first.extend(to.filter(|to| !first.contains(to))),
        }
    }
    let entered: HashSet<&str> = graph.edges.iter().map(|edge| &*edge.to).collect();
    let start = graph.nodes.iter().position(|node| node.kind == Kind::Start).filter(|_| owner.is_none());
    first.extend(start);
    if dialect == Dialect::Agt {
        let runs_unasked =
            |at: &usize| !matches!(graph.nodes[*at].kind, Kind::End | Kind::Comment | Kind::Break | Kind::Continue);
        let unasked = (0..graph.nodes.len())
            .filter(|at| Some(*at) != start && !entered.contains(&*graph.nodes[*at].id))
            .filter(runs_unasked);
        match start {
            Some(start) => edges[start].extend(unasked.map(|to| (Text::default(), Some(to)))),
            None => first.extend(unasked),
        }
    }
    (edges, first)
}

/// Whether an edge leaves by a port that the node never takes.
fn is_dead(node: &Node, port: &str, dialect: Dialect) -> bool {
    match node.ports() {
        _ if matches!(node.kind, Kind::End | Kind::Break | Kind::Continue) => true,
        _ if node.is_error_port(port) => dialect == Dialect::Coze && node.on_error() != OnError::Branches,
        ports => !ports.is_empty() && ports.iter().all(|known| known != port),
    }
}

fn report_loose_ends(step: &Step<'_>, reader: &mut Reader<'_>) {
    let node = step.node;
    let mut open = node.ports();
    open.retain(|port| step.targets(Some(port)).is_none());
    if node.on_error() == OnError::Branches && step.error_targets(Dialect::Coze).is_none() {
        open.push("branch_error".to_owned());
    }
    let message = match open.is_empty() {
        _ if matches!(node.kind, Kind::End | Kind::Break | Kind::Continue) => return,
        true if step.targets(None).is_some() => return,
        true => format!("{} has no outgoing edge", node.label()),
        false => format!("{} has no edge from {}", node.label(), listed(&open, "or")),
    };
    reader.error(node.span, message, "connect it to the next node, or to the end");
}
