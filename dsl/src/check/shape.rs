//! Faults in a graph's shape: nodes that nothing leads to, and cycles that nothing leads out of.

use std::collections::{HashMap, HashSet};

use super::siblings::Parallel;
use super::{ENDS_APART, NO_WAY_OUT, UNREACHABLE};
use crate::diagnostic::Diagnostic;
use crate::flow::Flow;
use crate::plan::Graph;

pub(super) fn unreachable(graph: &Graph, diagnostics: &mut Vec<Diagnostic>) {
    let flow = &graph.flow;
    // Only the first of each lost stretch is reported: a route to it mends the rest.
    let mut lost: Vec<usize> = (0..graph.nodes.len()).filter(|node| !flow.is_reachable(*node)).collect();
    lost.sort_by_key(|node| flow.rank(*node));
    let mut explained = HashSet::new();
    for at in lost {
        let node = &graph.nodes[at];
        if explained.insert(at) && &*node.name != "exit" {
            let start = graph.nodes[graph.start].label();
            let message = format!("`{}` can never run: no route from `{start}` leads to it", node.label());
            let help = format!("add `next: {}` to the node before it, or remove it", node.name);
            diagnostics.push(Diagnostic::error(node.span, message, help).named(UNREACHABLE));
        }
        let mut unvisited = vec![at];
        while let Some(from) = unvisited.pop() {
            unvisited.extend(flow.targets(from).filter(|target| explained.insert(*target)));
        }
    }
}

/// For each node, whether some choice of routes from it ends every path, without running a node that is `blocked`.
pub(super) fn can_end(flow: &Flow, blocked: impl Fn(usize) -> bool) -> Vec<bool> {
    let mut ends = vec![false; flow.end() + 1];
    let mut open_targets: Vec<usize> = flow.ways.iter().map(|way| way.targets.len()).collect();
    let mut found = vec![flow.end()];
    ends[flow.end()] = true;
    while let Some(node) = found.pop() {
        for way in flow.ways_into(node) {
            open_targets[way] -= 1;
            let from = flow.ways[way].from;
            if open_targets[way] == 0 && !ends[from] && !blocked(from) {
                ends[from] = true;
                found.push(from);
            }
        }
    }
    ends
}

pub(super) fn endless(graph: &Graph, diagnostics: &mut Vec<Diagnostic>) {
    let flow = &graph.flow;
    if !flow.has_cycle {
        return;
    }
    let ends = can_end(flow, |_| false);
    // Each node that cannot end leads to another. Following the furthest comes round to a cycle that is to blame.
    let mut walked: HashMap<usize, (usize, usize)> = HashMap::new();
    for &first in flow.order.iter().filter(|node| !ends[**node]) {
        let mut walk = Vec::new();
        let mut at = Some(first);
        while let Some(node) = at.filter(|node| !walked.contains_key(node)) {
            walked.insert(node, (first, walk.len()));
            walk.push(node);
            at = flow.targets(node).filter(|target| !ends[*target]).max_by_key(|target| flow.rank(*target));
        }
        if let Some((_, from)) =
            at.and_then(|node| walked.get(&node)).filter(|(of, _)| *of == first && !walk.is_empty())
        {
            let circle = &walk[*from..];
            let names: Vec<String> =
                circle.iter().chain(&circle[..1]).map(|node| format!("`{}`", graph.nodes[*node].label())).collect();
            let message = format!("the cycle {} has no way out", crate::shorten(&names.join(" → "), 400));
            let help =
                "give one of its nodes a route that leaves it, such as `exit if …` before the route that goes round";
            diagnostics.push(Diagnostic::error(graph.nodes[circle[0]].span, message, help).named(NO_WAY_OUT));
        }
    }
}

pub(super) fn ends_apart(graph: &Graph, parallel: &Parallel<'_>, is_body: bool, diagnostics: &mut Vec<Diagnostic>) {
    /// Enough to find the fault in any file that a person wrote, and few enough to keep the check quick.
    const COMPARED: usize = 64;
    let flow = &graph.flow;
    let ends_a_path = |node: &usize| flow.is_reachable(*node) && &*graph.nodes[*node].name != "exit";
    let declared_exit =
        graph.nodes.iter().position(|node| &*node.name == "exit").into_iter().flat_map(|exit| flow.sources(exit));
    let last: Vec<usize> = flow.sources(flow.end()).chain(declared_exit).filter(ends_a_path).take(COMPARED).collect();
    let mut pairs =
        last.iter().enumerate().flat_map(|(at, one)| last[at + 1..].iter().map(move |other| (*one, *other)));
    if let Some((one, other)) = pairs.find(|(one, other)| parallel.may_overlap(*one, *other)) {
        let (counted, dropped) = (&graph.nodes[one.max(other)], &graph.nodes[one.min(other)]);
        let key = if is_body { "collect" } else { "outputs" };
        let message = format!("parallel paths end apart, and only the output of `{}` counts", counted.label());
        let warning = Diagnostic::warning(counted.span, message, format!("add `{key}` to say what the result is"));
        diagnostics.push(warning.also(dropped.span, "this one's output is dropped").named(ENDS_APART));
    }
}
