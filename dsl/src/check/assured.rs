//! Quick proofs that a node has run by some point: a guard on the way there has tested it, or all ways there cross it.

use std::collections::{HashMap, HashSet};

use crate::expr::{Comparison, Expr, Kind, Place, Root};
use crate::flow::Flow;
use crate::plan::Graph;
use crate::source::Span;

/// How many nodes the guards of one node are followed for, and how wide a layer is. It keeps the proofs linear.
const WIDEST: usize = 64;

/// What the guards of a graph prove.
#[derive(Default)]
pub(super) struct Guards {
    /// By node, those that are entered only when it has run.
    entered_after: HashMap<usize, Vec<usize>>,
    /// A route, and a node that has run if the route's guard is asked at all.
    asked_after: HashSet<(Span, usize)>,
}

impl Guards {
    pub(super) fn of(graph: &Graph) -> Guards {
        let mut guards = Guards::default();
        let mut on_entry: HashMap<usize, Vec<usize>> = HashMap::from([(graph.start, Vec::new())]);
        for (node, routes) in
            graph.nodes.iter().flat_map(|node| [(node, &node.routes[..]), (node, node.error_routes())])
        {
            let mut by_failing = Vec::new();
            for route in routes {
                guards.asked_after.extend(by_failing.iter().map(|proven| (route.span, *proven)));
                let by_guard = |holds| route.guard.as_ref().map(|guard| proven(&guard.expr, holds)).unwrap_or_default();
                let known = [by_guard(true), by_failing.clone()].concat();
                for target in &route.targets {
                    on_entry.entry(*target).or_insert_with(|| known.clone()).retain(|node| known.contains(node));
                }
                if !node.chooses {
                    by_failing.extend(by_guard(false));
                    by_failing.truncate(WIDEST);
                }
            }
        }
        for (entered, proven) in on_entry {
            proven.into_iter().for_each(|node| guards.entered_after.entry(node).or_default().push(entered));
        }
        guards
    }

    /// Whether `node` has run when the scalar at `span`, in `reader`, is evaluated.
    pub(super) fn prove(&self, flow: &Flow, node: usize, reader: usize, span: Span) -> bool {
        self.asked_after.contains(&(span, node))
            || self.entered_after.get(&node).is_some_and(|all| all.iter().any(|at| flow.dominates(*at, reader)))
    }
}

/// The nodes that must have run for `expr` to come out as `holds`.
fn proven(expr: &Expr, holds: bool) -> Vec<usize> {
    match &expr.kind {
        Kind::Not(denied) => proven(denied, !holds),
        Kind::And(left, right) | Kind::Or(left, right) => {
            let (mut left, right) = (proven(left, holds), proven(right, holds));
            if holds == matches!(expr.kind, Kind::And(..)) {
                left.extend(right);
            } else {
                left.retain(|node| right.contains(node));
            }
            left
        }
        Kind::Apply(applied) if applied.asks_defined() == Some(holds) => {
            applied.arguments.first().and_then(output_under).into_iter().collect()
        }
        Kind::Root(Root::Visits(Place { up: 0, at })) if holds => vec![*at],
        Kind::Compare(first, rest) => match (&first.kind, rest.as_slice()) {
            (
                Kind::Root(Root::Visits(Place { up: 0, at })),
                [(comparison, Expr { kind: Kind::Literal(count), .. })],
            ) => {
                let holds_of_zero = count.as_i64().and_then(|count| holds_of_zero(*comparison, count));
                if holds_of_zero == Some(!holds) { vec![*at] } else { Vec::new() }
            }
            _ => Vec::new(),
        },
        _ => output_under(expr).filter(|_| holds).into_iter().collect(),
    }
}

fn holds_of_zero(comparison: Comparison, count: i64) -> Option<bool> {
    match comparison {
        Comparison::Equal => Some(count == 0),
        Comparison::Unequal => Some(count != 0),
        Comparison::Less => Some(count > 0),
        Comparison::AtMost => Some(count >= 0),
        Comparison::Greater => Some(count < 0),
        Comparison::AtLeast => Some(count <= 0),
        Comparison::In | Comparison::NotIn => None,
    }
}

/// The node of this graph at which a path starts.
fn output_under(path: &Expr) -> Option<usize> {
    match &path.kind {
        Kind::Root(Root::Node(Place { up: 0, at })) => Some(*at),
        Kind::Field { of, .. } | Kind::Index(of, _) => output_under(of),
        _ => None,
    }
}

/// In a graph with no cycle, nodes up to `highest_rank` that never start before `node` has run, as every way into them
/// comes from it, from another of them, or from a node that is only ever started together with it.
pub(super) fn always_after(flow: &Flow, node: usize, highest_rank: usize) -> HashSet<usize> {
    let all_ways_into = |at: usize, fits: &dyn Fn(usize) -> bool| {
        flow.gate(at).is_some() && flow.ways_into(at).enumerate().all(|(count, way)| count < WIDEST && fits(way))
    };
    let starts_node = |way: usize| flow.ways[way].targets.iter().take(WIDEST).any(|target| *target == node);
    let (mut after, mut unvisited) = (HashSet::new(), vec![node]);
    while let Some(from) = unvisited.pop() {
        for target in flow.targets(from).filter(|target| flow.rank(*target) <= highest_rank) {
            let is_safe = |way: usize| {
                let source = flow.ways[way].from;
                source == node || after.contains(&source) || all_ways_into(source, &starts_node)
            };
            if !after.contains(&target) && all_ways_into(target, &is_safe) {
                after.insert(target);
                unvisited.push(target);
            }
        }
    }
    after
}
