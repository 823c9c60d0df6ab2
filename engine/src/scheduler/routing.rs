//! The join rule and routes: when a live node starts, and which nodes become live when it has finished.

use wf_dsl::Value;
use wf_dsl::plan::Route;

use super::Stepper;
use super::state::{At, Job, Remedy};
use crate::event::What;
use crate::failure::{Failure, FailureKind};
use crate::kind::{Choice, Next};

const VISITS_WITH_EFFECTS: u64 = 100;
const VISITS_WITHOUT: u64 = 1_000_000;

impl Stepper<'_> {
    /// A route has led to the node. `from` is the node that took it, with its output.
    #[inline(always)]
    pub(super) fn make_live(&mut self, at: At, from: Option<(usize, Value)>) {
        let flow = &self.graph(at.scope).flow;
        let scope = self.scope(at.scope);
        let slot = &mut scope.slots[at.node];
        let position = |from: &Option<(usize, Value)>| from.as_ref().map(|(node, _)| *node);
        if !slot.is_live || position(&from) >= position(&slot.previous) {
            slot.previous = from;
        }
        if !slot.is_live {
            slot.is_live = true;
            scope.live += 1;
            if flow.has_fork {
                scope.live_ranks.insert((flow.rank(at.node), at.node));
            }
            self.queue(Job::Start(at));
        }
    }

    /// A live node starts as soon as no live node holds it.
    pub(super) fn start(&mut self, at: At) {
        let graph = self.graph(at.scope);
        let scope = &mut self.state.scopes[at.scope];
        if graph.flow.has_fork
            && let Some(holder) = scope.live_holder(graph, at.node)
        {
            return scope.slots[holder].parked.push(at.node);
        }
        let node = &graph.nodes[at.node];
        let set_limit =
            self.state.given.surroundings.limits.visits.or(self.plan.workflows[graph.workflow].limits.visits);
        let limit = set_limit.unwrap_or(if node.has_effects { VISITS_WITH_EFFECTS } else { VISITS_WITHOUT });
        let slot = &mut scope.slots[at.node];
        if slot.starts >= limit {
            let message = crate::Limit::Visits.reached(format!("`{}` has started {} times", node.label(), slot.starts));
            return self.fail(at, Failure::new(FailureKind::Limit, message), Remedy::Job(Job::Start(at)));
        }
        slot.starts += 1;
        if scope.owner.is_none() && !node.hidden && self.state.alarm.is_none() {
            self.state.path.push(at.node);
        }
        self.attempt(at);
    }

    /// The node has its output, from its work or from `on_error`.
    #[inline(always)]
    pub(super) fn finish(&mut self, at: At, output: Value, next: Next, on_error: bool) {
        self.tell_of(at, |visit| What::NodeFinished { visit, output: output.clone() });
        if self.slot(at).running.is_some() {
            self.cancel_work(at);
        }
        let serial = self.state.next_serial();
        let slot = self.slot(at);
        (slot.output, slot.finished_at, slot.is_routing) = (Some(output), serial, true);
        slot.visits += 1;
        self.route(at, next, on_error);
    }

    pub(super) fn route(&mut self, at: At, next: Next, on_error: bool) {
        let (graph, node) = (self.graph(at.scope), self.node(at));
        let on_error = on_error && !node.error_routes().is_empty();
        let routes = if on_error { node.error_routes() } else { &node.routes };
        let taken = match next {
            Next::Route(route) => Some(route),
            Next::ByGuards if !routes.is_empty() => match self.first_open_route(at, routes) {
                Ok(route) => Some(route),
                Err(failure) => return self.fail(at, failure, Remedy::Job(Job::Route { at, next, on_error })),
            },
            Next::ByGuards | Next::End => None,
        };
        let taken = taken.and_then(|position| Some((position, routes.get(position)?)));
        if let Some((route, taken)) = taken {
            self.tell_of(at, |visit| What::Routed { visit, route, on_error, to: taken.destination(graph) });
        }

        if node.ends {
            self.stop_others(at);
        }
        let scope = self.scope(at.scope);
        let slot = &mut scope.slots[at.node];
        let (output, parked) = (slot.output.clone().unwrap_or_default(), std::mem::take(&mut slot.parked));
        (slot.is_live, slot.is_routing, slot.previous, slot.running) = (false, false, None, None);
        scope.live -= 1;
        if graph.flow.has_fork {
            scope.live_ranks.remove(&(graph.flow.rank(at.node), at.node));
        }
        scope.breaks |= taken.is_some_and(|(_, route)| route.breaks);
        match taken.map_or(&[][..], |(_, route)| &route.targets) {
            [] if scope.last.as_ref().is_none_or(|(last, _)| at.node >= *last) => scope.last = Some((at.node, output)),
            [] => {}
            [others @ .., last] => {
                others
                    .iter()
                    .for_each(|target| self.make_live(At { node: *target, ..at }, Some((at.node, output.clone()))));
                self.make_live(At { node: *last, ..at }, Some((at.node, output)));
            }
        }
        parked.iter().for_each(|&node| self.queue(Job::Start(At { node, ..at })));
        if self.scope(at.scope).live == 0 {
            self.queue(Job::End(at.scope));
        }
    }

    /// Leaves the node as the only one of its scope that is live, and so as the one that gives the result.
    #[inline(never)]
    fn stop_others(&mut self, at: At) {
        self.state.jobs.retain(|(_, job)| job.scope() != at.scope);
        for node in 0..self.scope(at.scope).slots.len() {
            let other = At { node, ..at };
            if other != at && self.slot(other).running.is_some() {
                self.cancel_work(other);
            }
            let slot = self.slot(other);
            (slot.is_live, slot.running, slot.parked) = (other == at, None, Vec::new());
        }
        let scope = self.scope(at.scope);
        (scope.live, scope.last) = (1, None);
        scope.live_ranks.retain(|(_, node)| *node == at.node);
    }

    #[inline]
    fn is_open(&self, at: At, route: &Route) -> Result<bool, Failure> {
        let Some(guard) = &route.guard else { return Ok(true) };
        let holds = guard.holds(&self.state.view(at));
        holds.map_err(|error| Failure::new(FailureKind::Route, format!("a guard failed: {error}")))
    }

    fn first_open_route(&self, at: At, routes: &[Route]) -> Result<usize, Failure> {
        for (position, route) in routes.iter().enumerate() {
            if self.is_open(at, route)? {
                return Ok(position);
            }
        }
        Err(self.no_route(at, routes))
    }

    #[cold]
    fn no_route(&self, at: At, routes: &[Route]) -> Failure {
        let guards =
            wf_dsl::suggest::listed(routes.iter().filter_map(|route| Some(route.guard.as_ref()?.text())), "and");
        let message = format!(
            "no route of `{}` holds (tried {guards}); end its `next` with a route that has no guard",
            self.node(at).label()
        );
        Failure::new(FailureKind::Route, message)
    }

    /// What a node that chooses is offered.
    pub(super) fn choices(&self, at: At) -> Result<Vec<Choice>, Failure> {
        let (graph, routes) = (self.graph(at.scope), &self.node(at).routes);
        let mut choices: Vec<Choice> = Vec::new();
        for (route, written) in routes.iter().enumerate() {
            if !self.is_open(at, written)? {
                continue;
            }
            let name = written.destination(graph);
            let descriptions = written.targets.iter().map(|target| graph.nodes[*target].description.trim());
            let description = descriptions.filter(|text| !text.is_empty()).collect::<Vec<_>>().join(" ");
            if choices.iter().all(|choice| choice.name != name) {
                choices.push(Choice { route, name, description });
            }
        }
        if choices.is_empty() { Err(self.no_route(at, routes)) } else { Ok(choices) }
    }
}
