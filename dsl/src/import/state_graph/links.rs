//! Where the `next` of the states lead.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::states::{Link, State};

/// For each state, those whose `next` names it, in the order of the file.
pub(super) fn parents(states: &[State]) -> Vec<Vec<usize>> {
    let mut parents = vec![Vec::new(); states.len()];
    for (from, state) in states.iter().enumerate() {
        state.next.iter().for_each(|link| parents[link.to].push(from));
    }
    parents
}

/// For each of `count` states, whether taking steps from `first` comes to it.
pub(super) fn reached<I: Iterator<Item = usize>>(count: usize, first: usize, step: impl Fn(usize) -> I) -> Vec<bool> {
    let mut seen = vec![false; count];
    let mut unvisited = vec![first];
    while let Some(at) = unvisited.pop() {
        if !std::mem::replace(&mut seen[at], true) {
            unvisited.extend(step(at));
        }
    }
    seen
}

/// The last link in the file that lies on a cycle, and the state that has it.
pub(super) fn closing_link(states: &[State]) -> Option<(&State, &Link)> {
    let links = || states.iter().enumerate().flat_map(|(from, state)| state.next.iter().map(move |link| (from, link)));
    let graph: DiGraph<(), (), usize> =
        DiGraph::from_edges(links().map(|(from, link)| (NodeIndex::new(from), NodeIndex::new(link.to))));
    let mut component = vec![0; states.len()];
    for (number, members) in kosaraju_scc(&graph).into_iter().enumerate() {
        members.into_iter().for_each(|member| component[member.index()] = number);
    }
    links().rfind(|(from, link)| component[*from] == component[link.to]).map(|(from, link)| (&states[from], link))
}
