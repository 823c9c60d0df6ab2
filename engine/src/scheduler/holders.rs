//! Finds a live node that holds another. A held node remembers its search, so that waiting for a wide fork
//! or a long branch costs no more than the edges that are taken meanwhile.

use wf_dsl::plan::Graph;

use super::state::{Held, Scope};

impl Scope {
    pub(super) fn live_holder(&mut self, graph: &Graph, node: usize) -> Option<usize> {
        let known = self.slots[node].held.take();
        let &(lowest_rank, _) = self.live_ranks.first().filter(|_| self.live > 1)?;
        let mut enough = 0;
        if let Some(mut held) = known {
            if let Some(holder) = self.known_holder(graph, &mut held) {
                held.by = holder;
                self.slots[node].held = Some(held);
                return Some(holder);
            }
            enough = 2 * held.holders.len();
        }
        let (mut holders, mut nearest) = (Vec::new(), None);
        let has_finished = |other: usize| self.slots[other].visits > 0 && !self.slots[other].is_live;
        graph.flow.find_holder_after(node, lowest_rank, has_finished, |holder| {
            holders.push(holder);
            nearest = nearest.or(self.slots[holder].is_live.then_some(holder));
            nearest.is_some() && holders.len() >= enough
        });
        let by = nearest?;
        holders.sort_unstable();
        self.slots[node].held = Some(Held { by, holders, passed: 0 }.into());
        Some(by)
    }

    /// Follows the path that it last waited for, or else takes the next live one of those that it has seen.
    fn known_holder(&self, graph: &Graph, held: &mut Held) -> Option<usize> {
        let last = &graph.nodes[held.by];
        let mut targets = last.routes.iter().chain(last.error_routes()).flat_map(|route| &route.targets).copied();
        targets.find(|target| self.slots[*target].is_live && held.holders.binary_search(target).is_ok()).or_else(|| {
            held.passed += held.holders[held.passed..].iter().position(|holder| self.slots[*holder].is_live)?;
            Some(held.holders[held.passed])
        })
    }
}
