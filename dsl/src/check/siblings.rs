//! Which nodes run in parallel, and the two ways in which a fork and a cycle can clash.

use std::collections::{HashMap, HashSet, VecDeque};

use crate::diagnostic::Diagnostic;
use crate::flow::Flow;
use crate::plan::Graph;
use crate::source::Span;

/// How many pairs of siblings a graph with both a fork and a cycle may have.
const MAX_PAIRS: usize = 4_000_000;

pub(super) enum Parallel<'a> {
    /// The graph has no fork.
    Never,
    /// It has no cycle, so nothing can clash, and each question is answered as it is asked.
    OnDemand(&'a Flow),
    /// The lower position first.
    Pairs(HashSet<(usize, usize)>),
}

impl<'a> Parallel<'a> {
    pub(super) fn find(graph: &'a Graph, diagnostics: &mut Vec<Diagnostic>) -> Parallel<'a> {
        match (graph.flow.has_fork, graph.flow.has_cycle) {
            (false, _) => Parallel::Never,
            (true, false) => Parallel::OnDemand(&graph.flow),
            (true, true) => {
                let mut search =
                    Search { graph, holders: HashMap::new(), seen: HashSet::new(), queue: VecDeque::new() };
                search.parallel_pairs().map_or_else(
                    |fault| {
                        diagnostics.push(*fault);
                        Parallel::Never
                    },
                    Parallel::Pairs,
                )
            }
        }
    }

    /// Whether the two can be running at once.
    pub(super) fn may_overlap(&self, one: usize, other: usize) -> bool {
        match self {
            Parallel::Never => false,
            Parallel::Pairs(pairs) => pairs.contains(&ordered(one, other)),
            Parallel::OnDemand(flow) => {
                one != other && !flow.reaches(one, other) && !flow.reaches(other, one) && forked_apart(flow, one, other)
            }
        }
    }
}

fn ordered(one: usize, other: usize) -> (usize, usize) {
    (one.min(other), one.max(other))
}

/// Whether separate paths lead to the two from one route. Walks back from both, always with the later one.
fn forked_apart(flow: &Flow, one: usize, other: usize) -> bool {
    let (mut seen, mut unvisited) = (HashSet::new(), vec![(one, other)]);
    while let Some((one, other)) = unvisited.pop() {
        let (later, earlier) = if flow.rank(one) > flow.rank(other) { (one, other) } else { (other, one) };
        for way in flow.ways_into(later).map(|way| &flow.ways[way]).filter(|way| flow.is_reachable(way.from)) {
            if way.targets.len() > 1 && lead_to(flow, &way.targets, earlier) {
                return true;
            }
            if way.from != earlier && seen.insert(ordered(way.from, earlier)) {
                unvisited.push((way.from, earlier));
            }
        }
    }
    false
}

/// Whether one of `targets` is `node` or reaches it.
fn lead_to(flow: &Flow, targets: &[usize], node: usize) -> bool {
    targets.contains(&node) || {
        let ancestors = flow.ancestors(node, targets.iter().map(|target| flow.rank(*target)).min().unwrap_or(0));
        targets.iter().any(|target| ancestors.contains(target))
    }
}

/// Follows every pair of siblings, as the join rule defines them.
struct Search<'a> {
    graph: &'a Graph,
    holders: HashMap<usize, HashSet<usize>>,
    seen: HashSet<(usize, usize)>,
    /// Each with the position of the way that made the pair.
    queue: VecDeque<(usize, usize, usize)>,
}

impl Search<'_> {
    fn parallel_pairs(&mut self) -> Result<HashSet<(usize, usize)>, Box<Diagnostic>> {
        let flow = &self.graph.flow;
        for (at, way) in flow.ways.iter().enumerate().filter(|(_, way)| flow.is_reachable(way.from)) {
            for (first, one) in way.targets.iter().enumerate() {
                way.targets[first + 1..].iter().try_for_each(|other| self.pair(*one, *other, at))?;
            }
        }
        let mut parallel = HashSet::new();
        while let Some((one, other, way)) = self.queue.pop_front() {
            let span = flow.ways[way].span;
            let (one_waits, other_waits) = (self.holds(other, one), self.holds(one, other));
            if one_waits && other_waits {
                return Err(self.hold_each_other(one, other, span).into());
            }
            if !one_waits && !other_waits {
                parallel.insert(ordered(one, other));
            }
            for (runs, sibling, waits) in [(one, other, one_waits), (other, one, other_waits)] {
                if waits {
                    continue;
                }
                if flow.dominates(runs, sibling) {
                    return Err(self.overtakes(runs, sibling, span).into());
                }
                for way in flow.ways_out(runs) {
                    flow.ways[way].targets.iter().try_for_each(|target| self.pair(*target, sibling, way))?;
                }
            }
        }
        Ok(parallel)
    }

    fn pair(&mut self, one: usize, other: usize, way: usize) -> Result<(), Box<Diagnostic>> {
        let flow = &self.graph.flow;
        if one != other && one != flow.end() && self.seen.insert(ordered(one, other)) {
            self.queue.push_back((one, other, way));
        }
        if self.seen.len() > MAX_PAIRS {
            let message =
                format!("this graph has a cycle and more than {MAX_PAIRS} pairs of parallel nodes, too many to check");
            return Err(Diagnostic::error(
                flow.ways[way].span,
                message,
                "use `batch` for work that is alike, or move the fork into a workflow of its own",
            )
            .into());
        }
        Ok(())
    }

    fn holds(&mut self, holder: usize, node: usize) -> bool {
        self.holders.entry(node).or_insert_with(|| self.graph.flow.holders(node)).contains(&holder)
    }

    fn hold_each_other(&self, one: usize, other: usize, span: Span) -> Diagnostic {
        let [one, other] = [one, other].map(|node| self.graph.nodes[node].label());
        let message = format!(
            "`{one}` and `{other}` would wait for each other, as a cycle enters a parallel branch from outside"
        );
        Diagnostic::error(
            span,
            message,
            "go back to the fork instead, and put guards there to pick the branches that run again",
        )
    }

    fn overtakes(&self, runs: usize, sibling: usize, span: Span) -> Diagnostic {
        let [runs, sibling] = [runs, sibling].map(|node| self.graph.nodes[node].label());
        let message =
            format!("this route starts a new pass at `{runs}` while `{sibling}` of the last pass may still be running");
        Diagnostic::error(
            span,
            message,
            format!("let the branches meet in one node first, and go back to `{runs}` from there"),
        )
    }
}
