//! The shape of a graph: its edges, each node's gate, and who holds whom.

use std::collections::HashSet;

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::algo::{dominators, kosaraju_scc};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::DfsPostOrder;

use crate::plan::Node;
use crate::source::Span;

/// A vertex for each node, and one more, the end, where every path ends.
#[derive(Debug, Default)]
pub struct Flow {
    /// Each edge holds the position of its way.
    edges: DiGraph<(), usize>,
    /// Sorted by `from`.
    pub(crate) ways: Vec<Way>,
    facts: Vec<Facts>,
    /// The nodes that can be reached, each after its gate and, outside cycles, after all that lead to it.
    pub(crate) order: Vec<usize>,
    pub has_fork: bool,
    pub(crate) has_cycle: bool,
}

/// One way out of a node: a route, an error route, or having none.
#[derive(Debug)]
pub(crate) struct Way {
    pub(crate) from: usize,
    pub(crate) targets: Vec<usize>,
    pub(crate) span: Span,
}

#[derive(Debug, Clone, Default)]
struct Facts {
    gate: Option<usize>,
    /// The same for the nodes of one cycle, and otherwise rising along every edge.
    rank: usize,
    on_cycle: bool,
    /// The numbers of this node and those that it dominates. Empty if it cannot be reached.
    dominated: std::ops::Range<usize>,
}

impl Flow {
    pub(crate) fn new(nodes: &[Node], start: usize) -> Flow {
        let end = nodes.len();
        let mut flow = Flow { facts: vec![Facts::default(); end + 1], ..Flow::default() };
        for (from, node) in nodes.iter().enumerate() {
            for route in node.routes.iter().chain(node.error_routes()) {
                let targets = if route.targets.is_empty() { vec![end] } else { route.targets.clone() };
                flow.ways.push(Way { from, targets, span: route.span });
            }
            if node.routes.is_empty() || node.may_end {
                flow.ways.push(Way { from, targets: vec![end], span: node.span });
            }
        }
        flow.has_fork = flow.ways.iter().any(|way| way.targets.len() > 1);
        for _ in 0..=end {
            flow.edges.add_node(());
        }
        for (at, way) in flow.ways.iter().enumerate() {
            for target in &way.targets {
                flow.edges.add_edge(NodeIndex::new(way.from), NodeIndex::new(*target), at);
            }
        }
        flow.find_cycles();
        flow.find_gates(NodeIndex::new(start));
        flow
    }

    fn find_cycles(&mut self) {
        for (rank, component) in kosaraju_scc(&self.edges).into_iter().rev().enumerate() {
            for node in &component {
                let facts = &mut self.facts[node.index()];
                facts.rank = rank;
                facts.on_cycle = component.len() > 1 || self.edges.contains_edge(*node, *node);
                self.has_cycle |= facts.on_cycle;
            }
        }
    }

    fn find_gates(&mut self, start: NodeIndex) {
        let gates = dominators::simple_fast(&self.edges, start);
        let mut search = DfsPostOrder::new(&self.edges, start);
        let mut dominated = vec![1; self.facts.len()];
        while let Some(node) = search.next(&self.edges) {
            let gate = gates.immediate_dominator(node).map(NodeIndex::index);
            if let Some(gate) = gate {
                dominated[gate] += dominated[node.index()];
            }
            self.facts[node.index()].gate = gate;
            self.order.push(node.index());
        }
        self.order.reverse();
        let mut next_number = vec![0; self.facts.len()];
        for &node in &self.order {
            let number = self.facts[node].gate.map_or(0, |gate| {
                next_number[gate] += dominated[node];
                next_number[gate] - dominated[node]
            });
            next_number[node] = number + 1;
            self.facts[node].dominated = number..number + dominated[node];
        }
        let end = self.end();
        self.order.retain(|node| *node != end);
        self.order.sort_by_key(|node| self.facts[*node].rank);
    }

    pub(crate) fn end(&self) -> usize {
        self.facts.len().saturating_sub(1)
    }

    /// The node's immediate dominator.
    pub fn gate(&self, node: usize) -> Option<usize> {
        self.facts[node].gate
    }

    pub fn rank(&self, node: usize) -> usize {
        self.facts[node].rank
    }

    pub(crate) fn is_reachable(&self, node: usize) -> bool {
        !self.facts[node].dominated.is_empty()
    }

    pub(crate) fn on_cycle(&self, node: usize) -> bool {
        self.facts[node].on_cycle
    }

    /// Whether every path from the start to `node` crosses `by`. A node dominates itself.
    pub(crate) fn dominates(&self, by: usize, node: usize) -> bool {
        self.is_reachable(node) && self.facts[by].dominated.contains(&self.facts[node].dominated.start)
    }

    /// The nodes with a route to `node`, the latest in the file first.
    pub(crate) fn sources(&self, node: usize) -> impl Iterator<Item = usize> {
        self.edges.neighbors_directed(NodeIndex::new(node), Incoming).map(NodeIndex::index)
    }

    pub(crate) fn targets(&self, node: usize) -> impl Iterator<Item = usize> {
        self.edges.neighbors_directed(NodeIndex::new(node), Outgoing).map(NodeIndex::index)
    }

    /// The positions of the ways that lead to `node`.
    pub(crate) fn ways_into(&self, node: usize) -> impl Iterator<Item = usize> {
        self.edges.edges_directed(NodeIndex::new(node), Incoming).map(|edge| *edge.weight())
    }

    pub(crate) fn ways_out(&self, node: usize) -> std::ops::Range<usize> {
        self.ways.partition_point(|way| way.from < node)..self.ways.partition_point(|way| way.from <= node)
    }

    /// A node that holds `node` and is `wanted`, the nearest first. None below `lowest_rank` is looked at,
    /// so a scheduler that passes its lowest live rank never searches what has already run.
    pub fn find_holder(&self, node: usize, lowest_rank: usize, wanted: impl FnMut(usize) -> bool) -> Option<usize> {
        self.find_holder_after(node, lowest_rank, |_| false, wanted)
    }

    /// As [`Flow::find_holder`], but it does not look at or behind a node that `has_finished` and cannot run again.
    pub fn find_holder_after(
        &self,
        node: usize,
        lowest_rank: usize,
        has_finished: impl Fn(usize) -> bool,
        mut wanted: impl FnMut(usize) -> bool,
    ) -> Option<usize> {
        let gate = self.gate(node);
        let (mut seen, mut found) = (HashSet::new(), Vec::new());
        let mut from = node;
        for searched in 0.. {
            for source in self.sources(from) {
                let may_hold = source != node && Some(source) != gate && self.rank(source) >= lowest_rank;
                let is_over = || !self.on_cycle(source) && has_finished(source);
                if may_hold && self.is_reachable(source) && !is_over() && seen.insert(source) {
                    if wanted(source) {
                        return Some(source);
                    }
                    found.push(source);
                }
            }
            from = *found.get(searched)?;
        }
        None
    }

    /// Every other node, except its gate, that can reach `node` without crossing that gate.
    pub(crate) fn holders(&self, node: usize) -> HashSet<usize> {
        let mut holders = HashSet::new();
        self.find_holder(node, 0, |holder| !holders.insert(holder));
        holders
    }

    /// The nodes, down to `lowest_rank`, from which one route or more lead to `node`.
    pub(crate) fn ancestors(&self, node: usize, lowest_rank: usize) -> HashSet<usize> {
        let (mut ancestors, mut unvisited) = (HashSet::new(), vec![node]);
        while let Some(node) = unvisited.pop() {
            unvisited.extend(
                self.sources(node).filter(|source| self.rank(*source) >= lowest_rank && ancestors.insert(*source)),
            );
        }
        ancestors
    }

    /// Whether one route or more lead from `from` to `to`.
    pub fn reaches(&self, from: usize, to: usize) -> bool {
        match self.rank(from).cmp(&self.rank(to)) {
            std::cmp::Ordering::Greater => false,
            std::cmp::Ordering::Equal => self.on_cycle(from),
            std::cmp::Ordering::Less => self.dominates(from, to) || self.ancestors(to, self.rank(from)).contains(&from),
        }
    }
}
