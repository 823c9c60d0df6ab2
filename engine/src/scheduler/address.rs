//! Where in a run something happens: as an address for the journal, and in words for people.

use std::fmt::Write as _;

use wf_dsl::plan::Node;
use wf_dsl::{Limits, Plan};

use super::Scheduler;
use super::state::{At, Pending, Purpose, Role, State};
use crate::event::Visit;
use crate::ledger::Spender;
use crate::request::Request;

impl State {
    /// `at`, then the node whose body or callee it is in, and so on outwards.
    pub(super) fn outwards(&self, at: At) -> impl Iterator<Item = At> {
        std::iter::successors(Some(at), |at| self.scopes[at.scope].owner)
    }

    fn inwards(&self, at: At) -> Vec<At> {
        let mut chain: Vec<At> = self.outwards(at).collect();
        chain.reverse();
        chain
    }

    pub(super) fn node<'p>(&self, plan: &'p Plan, at: At) -> &'p Node {
        &plan.graphs[self.scopes[at.scope].graph].nodes[at.node]
    }

    /// `node#visit`, with `~attempt` after the first; below a body `[item]/`, and below a call `/`.
    pub(super) fn address(&self, plan: &Plan, at: At) -> String {
        let mut address = String::new();
        for at in self.inwards(at) {
            let scope = &self.scopes[at.scope];
            let _ = match &scope.role {
                Role::Main => Ok(()),
                Role::Item { index, .. } => write!(address, "[{index}]/"),
                Role::Called { tag: Some(tag), .. } => write!(address, "({}.{})/", tag.step, tag.call),
                Role::Called { tag: None, .. } => write!(address, "/"),
            };
            let slot = &scope.slots[at.node];
            let _ = write!(address, "{}#{}", self.node(plan, at).name, slot.visits + u64::from(!slot.is_routing));
            if let Some(running) = slot.running.as_ref().filter(|running| running.attempt > 0) {
                let _ = write!(address, "~{}", running.attempt);
            }
        }
        address
    }

    pub(super) fn visit(&self, plan: &Plan, at: At) -> Visit {
        Visit {
            address: self.address(plan, at).into(),
            node: self.node(plan, at).label().clone(),
            depth: self.outwards(at).count() - 1,
            place: (self.scopes[at.scope].graph, at.node),
        }
    }

    /// The way from `outer` in to `at`, such as "item 2" and "`save`". Empty if they are the same.
    pub(super) fn trail(&self, plan: &Plan, at: At, outer: At) -> Vec<String> {
        let mut steps: Vec<String> = Vec::new();
        for at in self.outwards(at).take_while(|at| *at != outer) {
            let (scope, label) = (&self.scopes[at.scope], self.node(plan, at).label());
            if scope.owner.is_none_or(|owner| self.node(plan, owner).label() != label) {
                steps.push(format!("`{label}`"));
            }
            if let Role::Item { index, .. } = scope.role {
                steps.push(format!("item {index}"));
            }
        }
        steps.reverse();
        steps
    }
}

/// What a driver needs to know of a pending request's place.
impl Scheduler {
    pub fn node_of(&self, pending: &Pending) -> &Node {
        self.state.node(&self.program.plan, pending.at)
    }

    /// The timer of its node's `timeout`, if that has one.
    pub(crate) fn timeout_of(&self, pending: &Pending) -> Option<super::RequestId> {
        self.state.scopes[pending.at.scope].slots[pending.at.node].running.as_ref()?.timeout
    }

    /// The position of the top-level node that it is in.
    pub fn top_node_of(&self, pending: &Pending) -> usize {
        self.state.outwards(pending.at).last().unwrap_or(pending.at).node
    }

    /// Sorts requests by the file's order of nodes, then by item, then by call.
    pub fn order_of(&self, pending: &Pending) -> Vec<usize> {
        let mut order = Vec::new();
        for at in self.state.inwards(pending.at) {
            match self.state.scopes[at.scope].role {
                Role::Item { index, .. } => order.push(index),
                Role::Called { tag: Some(tag), .. } => order.push(tag.call),
                Role::Main | Role::Called { tag: None, .. } => {}
            }
            order.push(at.node);
        }
        if let Purpose::Node(tag) = pending.purpose {
            order.push(tag.call);
        }
        order
    }

    /// The earliest time-out of its node and those around that.
    pub fn deadline_of(&self, pending: &Pending) -> Option<u64> {
        let deadline =
            |at: At| match self.pending(self.state.scopes[at.scope].slots[at.node].running.as_ref()?.timeout?)?.request
            {
                Request::Timer { until_ms } => Some(until_ms),
                _ => None,
            };
        self.state.outwards(pending.at).filter_map(deadline).min()
    }

    /// The limits on spending that it counts against: the run's, and those of each callee around it.
    pub fn budgets_of(&self, pending: &Pending) -> Vec<(Spender, Limits)> {
        let plan = &self.program.plan;
        let of_callee = |at: At| {
            let scope = &self.state.scopes[at.scope];
            let own = plan.workflows[plan.graphs[scope.graph].workflow].limits;
            let has_budget = matches!(scope.role, Role::Called { .. }) && (own.tokens.is_some() || own.cost.is_some());
            has_budget.then(|| (Spender::Callee(scope.serial), self.state.given.surroundings.limits.or(own)))
        };
        let of_child = |at: At| {
            let scope = &self.state.scopes[at.scope];
            Some((Spender::Child(scope.serial), **scope.budget.as_ref()?))
        };
        [(Spender::Run, self.limits())]
            .into_iter()
            .chain(self.state.outwards(pending.at).filter_map(of_callee))
            .chain(self.state.outwards(pending.at).filter_map(of_child))
            .collect()
    }
}

/// An address with its attempts left out: what stays the same when a node is retried.
pub fn without_attempts(address: &str) -> String {
    let mut parts = address.split('~');
    let first = parts.next().unwrap_or_default();
    [first]
        .into_iter()
        .chain(parts.map(|part| part.trim_start_matches(|letter: char| letter.is_ascii_digit())))
        .collect()
}
