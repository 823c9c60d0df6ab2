//! A variable that one branch assigns may not be used in a parallel one.

use super::siblings::Parallel;
use super::{PARALLEL_ASSIGN, Position, VarUse};
use crate::diagnostic::Diagnostic;
use crate::plan::Graph;
use crate::source::Sources;

pub(super) fn check(
    graph: &Graph,
    parallel: &Parallel<'_>,
    uses: &mut [VarUse],
    sources: &Sources,
    diagnostics: &mut Vec<Diagnostic>,
) {
    if matches!(parallel, Parallel::Never) {
        return;
    }
    let flow = &graph.flow;
    uses.sort_by_key(|used| (used.var, !used.assigns));
    for uses in uses.chunk_by(|one, other| one.var == other.var) {
        let by_node = |used| match used {
            &VarUse { from: Position::Node(node) | Position::After(node), .. } if flow.is_reachable(node) => {
                Some((node, used))
            }
            _ => None,
        };
        let mut uses: Vec<(usize, &VarUse)> = uses.iter().filter_map(by_node).collect();
        uses.sort_by_key(|(node, _)| (flow.rank(*node), *node));
        uses.dedup_by_key(|(node, _)| *node);
        let clash =
            uses.iter().enumerate().filter(|(_, (_, used))| used.assigns).find_map(|(at, (assigner, assignment))| {
                // Outside cycles, what lies beyond an assignment that dominates this one, or that it dominates, is that one's concern.
                let shields = |(node, used): &&(usize, &VarUse)| {
                    !flow.has_cycle
                        && used.assigns
                        && (flow.dominates(*node, *assigner) || flow.dominates(*assigner, *node))
                };
                let earlier = uses[..at].iter().rev().take_while(|other| !shields(other));
                let later = uses[at + 1..].iter().take_while(|other| !shields(other));
                earlier
                    .chain(later)
                    .find(|(node, _)| parallel.may_overlap(*assigner, *node))
                    .map(|other| (*assigner, *assignment, *other))
            });
        if let Some((assigner, assignment, (user, used))) = clash {
            let [assigner, user] = [assigner, user].map(|node| graph.nodes[node].label());
            let verb = if used.assigns { "assigned" } else { "read" };
            let message =
                format!("`{}` is assigned in `{assigner}` and {verb} in `{user}`, which run in parallel", used.name);
            let help = "let each branch give its own output, and assign the variable where they meet";
            let fault = Diagnostic::error(assignment.spot.place(sources), message, help);
            diagnostics.push(fault.also(used.spot.place(sources), format!("{verb} here")).named(PARALLEL_ASSIGN));
        }
    }
}
