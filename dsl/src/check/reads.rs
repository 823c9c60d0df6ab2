//! Whether each node that an expression reads can have, and must have, run before it.

use std::cell::LazyCell;
use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use super::assured::{Guards, always_after};
use super::siblings::Parallel;
use super::{MAY_NOT_HAVE_RUN, Position, READ_ORDER, Read};
use crate::diagnostic::Diagnostic;
use crate::flow::Flow;
use crate::plan::Graph;
use crate::source::Sources;

pub(super) fn check(
    graph: &Graph,
    parallel: &Parallel<'_>,
    reads: &[Read],
    sources: &Sources,
    diagnostics: &mut Vec<Diagnostic>,
) {
    let flow = &graph.flow;
    let guards = Guards::of(graph);
    let mut history = History::new(flow, reads);
    for reads in reads.chunk_by(|one, other| one.from == other.from) {
        let reader = match reads[0].from {
            Position::Before => {
                diagnostics.extend(reads.iter().map(|read| {
                    let message =
                        format!("`{}` has not run here, as each item starts afresh", graph.nodes[read.node].label());
                    let help = "assign what the condition needs to one of the loop's `vars`, or route to `break`";
                    Diagnostic::error(read.spot.place(sources), message, help).named(READ_ORDER)
                }));
                continue;
            }
            Position::Node(node) | Position::After(node) => node,
            Position::End => flow.end(),
        };
        let is_sure = |read: &Read| match read.node == reader {
            true => read.from == Position::After(reader),
            false => flow.dominates(read.node, reader),
        };
        let doubtful: Vec<&Read> = reads
            .iter()
            .filter(|read| {
                flow.is_reachable(read.node) && !is_sure(read) && !history.always_precedes(read.node, reader)
            })
            .collect();
        let Some(lowest) = doubtful.iter().map(|read| flow.rank(read.node)).min().filter(|_| flow.is_reachable(reader))
        else {
            continue;
        };
        // One search serves all that this node reads, and only nodes outside its own cycle need it.
        let ancestors = LazyCell::new(|| flow.ancestors(reader, lowest));
        let mut reported = HashSet::new();
        for read in doubtful {
            let precedes = match flow.rank(read.node).cmp(&flow.rank(reader)) {
                Ordering::Less => history.above(read.node, reader).is_some() || ancestors.contains(&read.node),
                Ordering::Equal => flow.on_cycle(reader),
                Ordering::Greater => false,
            };
            let may_race = reader != flow.end() && (flow.has_cycle || !precedes);
            let name = graph.nodes[read.node].label();
            let (severity, message, help): (fn(_, String, String) -> _, _, _) = if may_race
                && parallel.may_overlap(read.node, reader)
            {
                let reader = graph.nodes[reader].label();
                let help =
                    format!("read it in a node where both branches have met, or route from `{name}` to `{reader}`");
                (Diagnostic::error, format!("`{name}` runs in parallel with `{reader}`, so this read would race"), help)
            } else if read.is_count || reported.contains(&read.node) {
                continue;
            } else if !precedes && reader != flow.end() {
                let (message, help) = never_before(graph, read.node, reader);
                (Diagnostic::error, message, help)
            } else if read.tested_beside.iter().any(|tested| flow.dominates(read.node, *tested)) {
                continue;
            } else if history.is_in_doubt(read, reader) && !guards.prove(flow, read.node, reader, read.spot.span) {
                let help =
                    format!("add `| default(…)`, or test it first with `{} is defined`", graph.nodes[read.node].name);
                (Diagnostic::warning, format!("`{name}` may not have run by this point"), help)
            } else {
                continue;
            };
            let diagnostic: Diagnostic = severity(read.spot.place(sources), message, help);
            let check = if diagnostic.is_error() { READ_ORDER } else { MAY_NOT_HAVE_RUN };
            diagnostics.push(diagnostic.named(check));
            reported.insert(read.node);
        }
    }
}

/// Saves a search for each reader where many nodes read the same one.
struct History<'a> {
    flow: &'a Flow,
    /// By node, the highest rank among its readers.
    last_read: HashMap<usize, usize>,
    always_after: HashMap<usize, HashSet<usize>>,
    /// By node, a reader that it can precede, and whether it surely does.
    settled: HashMap<usize, (usize, bool)>,
}

impl<'a> History<'a> {
    fn new(flow: &'a Flow, reads: &[Read]) -> History<'a> {
        let mut last_read: HashMap<usize, usize> = HashMap::new();
        for read in reads {
            if let Position::Node(reader) | Position::After(reader) = read.from {
                let highest = last_read.entry(read.node).or_default();
                *highest = flow.rank(reader).max(*highest);
            }
        }
        History { flow, last_read, always_after: HashMap::new(), settled: HashMap::new() }
    }

    fn always_precedes(&mut self, node: usize, reader: usize) -> bool {
        let (flow, highest) = (self.flow, self.last_read.get(&node).copied().unwrap_or(0));
        !flow.has_cycle
            && flow.has_fork
            && self.always_after.entry(node).or_insert_with(|| always_after(flow, node, highest)).contains(&reader)
    }

    /// What is settled of `node` for a reader that dominates this one.
    fn above(&self, node: usize, reader: usize) -> Option<bool> {
        self.settled
            .get(&node)
            .filter(|(earlier, _)| self.flow.dominates(*earlier, reader))
            .map(|(_, is_sure)| *is_sure)
    }

    /// Whether a read of a node that can precede `reader` needs it to have run, and it may not have.
    fn is_in_doubt(&mut self, read: &Read, reader: usize) -> bool {
        let is_sure = self.above(read.node, reader) == Some(true)
            || !read.is_tested && surely_precedes(self.flow, read.node, reader);
        self.settled.insert(read.node, (reader, is_sure));
        !read.is_tested && !is_sure
    }
}

fn never_before(graph: &Graph, read: usize, reader: usize) -> (String, String) {
    let [name, reader_name] = [read, reader].map(|node| graph.nodes[node].label());
    let reorder = format!("a node reads only those before it: route from `{name}` to `{reader_name}`");
    if read == reader {
        (
            format!("`{name}` reads its own output, which it does not have yet"),
            "read it in a guard, or in a later node".to_owned(),
        )
    } else if graph.flow.reaches(reader, read) {
        (format!("`{name}` runs after `{reader_name}`, so it cannot be read here"), reorder)
    } else {
        (format!("`{name}` is on another branch, and never runs before `{reader_name}`"), reorder)
    }
}

/// Whether `node` has run whenever `reader` starts, though it does not dominate it: as a branch of a fork has by its join.
fn surely_precedes(flow: &Flow, node: usize, reader: usize) -> bool {
    if !flow.has_fork {
        return false;
    }
    let Some(top) =
        std::iter::successors(flow.gate(node), |gate| flow.gate(*gate)).find(|gate| flow.dominates(*gate, reader))
    else {
        return false;
    };
    if top == reader || flow.dominates(reader, node) {
        return false;
    }
    // Round a cycle, a branch can lead to the reader and yet not be waited for. It is waited for if it is taken
    // before `entry`, where the reader's part of the graph begins, and holds that.
    let entry = std::iter::successors(Some(reader), |below| flow.gate(*below)).find(|at| flow.gate(*at) == Some(top));
    let entry = entry.filter(|_| flow.has_cycle && reader != flow.end()).map(|entry| (entry, flow.holders(entry)));
    let is_awaited = |way: usize, target: usize| {
        entry
            .as_ref()
            .is_none_or(|(entry, holders)| holders.contains(&target) && !flow.dominates(*entry, flow.ways[way].from))
    };
    // The ways that cannot be taken without `node` running. One that goes round a cycle only puts the choice off.
    let goes_round = |way: usize| {
        flow.on_cycle(flow.ways[way].from)
            && flow.ways[way].targets.iter().any(|target| flow.dominates(*target, flow.ways[way].from))
    };
    let mut binding_ways = HashSet::new();
    let mut open_ways: HashMap<usize, usize> = HashMap::new();
    let mut bound = vec![node];
    while let Some(target) = bound.pop() {
        for way in flow.ways_into(target).filter(|way| !goes_round(*way) && is_awaited(*way, target)) {
            let from = flow.ways[way].from;
            if binding_ways.insert(way) && from != top && from != reader && from != node {
                let open = open_ways
                    .entry(from)
                    .or_insert_with(|| flow.ways_out(from).filter(|way| !goes_round(*way)).count());
                *open -= 1;
                if *open == 0 {
                    bound.push(from);
                }
            }
        }
    }
    let (mut seen, mut unvisited) = (HashSet::from([top]), vec![top]);
    while let Some(from) = unvisited.pop() {
        for way in flow.ways_out(from).filter(|way| !binding_ways.contains(way)) {
            let leads_on = |target: &&usize| flow.rank(**target) <= flow.rank(reader) && flow.dominates(top, **target);
            unvisited.extend(flow.ways[way].targets.iter().filter(leads_on).filter(|target| seen.insert(**target)));
        }
    }
    !seen.contains(&reader)
}
