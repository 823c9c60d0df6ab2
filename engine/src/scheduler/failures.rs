//! What becomes of a failure: a retry, an error route, a failed item, a caller being told, or the run's halt.

use wf_dsl::plan::Action;
use wf_dsl::{Value, object, shorten};

use super::Stepper;
use super::state::{At, Halt, Job, Purpose, Remedy, Role};
use crate::event::What;
use crate::failure::{Failure, FailureKind};
use crate::kind::Next;
use crate::report::RunError;
use crate::request::OnFailure;

/// The wait between attempts doubles until it is this long, unless the file asks for more from the start.
const LONGEST_BACKOFF_MS: u64 = 60_000;

/// Where a failure has got to on its way out.
#[derive(Clone, Copy)]
enum Failing {
    Node(At),
    Scope(usize),
}

impl Stepper<'_> {
    /// `remedy` is what resuming does, should nothing handle the failure.
    #[cold]
    pub(super) fn fail(&mut self, at: At, failure: Failure, remedy: Remedy) {
        self.raise(Failing::Node(at), failure, remedy);
    }

    /// A failure in `vars`, `while`, `collect`, `where` or `outputs`, which are no node's.
    pub(super) fn fail_scope(&mut self, scope: usize, failure: Failure, remedy: Remedy) {
        self.raise(Failing::Scope(scope), failure, remedy);
    }

    /// Nothing is torn down until a handler is found, so that a run which halts can go on from exactly here.
    fn raise(&mut self, from: Failing, failure: Failure, remedy: Remedy) {
        let (origin, item) = match from {
            Failing::Node(at) => (Some(at), String::new()),
            Failing::Scope(scope) => match self.state.scopes[scope].role {
                Role::Item { index, .. } => (self.scope(scope).owner, format!("item {index}: ")),
                _ => (self.scope(scope).owner, String::new()),
            },
        };
        let trail_from = |stepper: &Self, outer: At| {
            origin.map(|origin| stepper.state.trail(stepper.plan, origin, outer)).unwrap_or_default()
        };
        let placed = |trail: &[String]| match trail {
            [] => format!("{item}{}", failure.message),
            _ => format!("{}: {item}{}", shorten(&trail.join(", "), 300), failure.message),
        };
        let seen_from =
            |stepper: &Self, outer: At| Failure { message: placed(&trail_from(stepper, outer)), ..failure.clone() };
        // Nothing inside a child handles the end of its budget.
        let is_over_budget = failure.kind == FailureKind::Budget;
        let is_limit = is_over_budget || failure.kind == FailureKind::Limit;
        let mut failing = from;
        loop {
            failing = match failing {
                Failing::Node(at) => {
                    let is_own = matches!(from, Failing::Node(origin) if origin == at);
                    let failure = seen_from(self, at);
                    if !(is_own && matches!(remedy, Remedy::Job(Job::Start(_)))) {
                        self.tell_of(at, |visit| What::NodeFailed { visit, error: failure.clone() });
                    }
                    let is_guards = is_own && (failure.kind == FailureKind::Route || self.slot(at).is_routing);
                    // What could not even start would fail the same way again.
                    let is_hopeless = failure.kind == FailureKind::Settings
                        || is_own && matches!(remedy, Remedy::Job(Job::Attempt(_)));
                    if !is_limit
                        && !is_guards
                        && (!is_hopeless && self.retry(at, &failure) || self.recover(at, &failure))
                    {
                        return;
                    }
                    Failing::Scope(at.scope)
                }
                Failing::Scope(scope) => {
                    let Some(owner) = self.scope(scope).owner else { break };
                    let keeps_going = matches!(&self.node(owner).action, Action::Batch(batch) if batch.keep_going);
                    let is_told = !is_limit || is_over_budget && self.scope(scope).budget.is_some();
                    match self.state.scopes[scope].role {
                        Role::Item { index, .. } if keeps_going && !is_limit => {
                            // The first step is the item, which `errors` gives as `index`.
                            let message =
                                trail_from(self, owner).get(1..).map_or_else(|| failure.message.clone(), placed);
                            return self.settle_item(scope, owner, |batching| batching.errors.push((index, message)));
                        }
                        Role::Called { tag: Some(tag), on_failure: OnFailure::Tell } if is_told => {
                            let failure = seen_from(self, owner);
                            self.close(scope);
                            return self.step(owner, tag, Err(failure));
                        }
                        _ => Failing::Node(owner),
                    }
                }
            };
        }
        let top = origin.and_then(|origin| self.state.outwards(origin).last());
        let error = RunError {
            node: top.map(|top| self.node(top).label().clone()),
            kind: failure.kind,
            message: top.map_or_else(|| failure.message.clone(), |top| seen_from(self, top).message),
            help: origin.and_then(|origin| self.node(origin).help.clone()),
        };
        self.state.halt = Some(Halt { error, remedy, set_aside: None });
    }

    fn retry(&mut self, at: At, failure: &Failure) -> bool {
        let retry = self.node(at).retry;
        let retries = self.slot(at).running.as_ref().map_or(0, |running| running.retries);
        if retries >= retry.times {
            return false;
        }
        self.cancel_work(at);
        self.take_messages_back(at);
        let doubled =
            retry.backoff_ms.saturating_mul(1 << retries.min(20)).min(LONGEST_BACKOFF_MS.max(retry.backoff_ms));
        let running = self.running(at);
        running.retries += 1;
        running.attempt += 1;
        let timer = self.timer(at, Purpose::Backoff, doubled.max(failure.retry_after_ms.unwrap_or(0)));
        self.running(at).requests.insert(timer);
        true
    }

    fn recover(&mut self, at: At, failure: &Failure) -> bool {
        let Some(recovery) = &self.node(at).recovery else { return false };
        let error = object! {"error": failure.to_value()};
        // `output` can read the error under the node's own name.
        let before = self.slot(at).output.replace(error.clone());
        let output: Result<Value, _> =
            recovery.output.as_ref().map_or(Ok(error), |output| output.evaluate(&self.state.view(at)));
        self.slot(at).output = before;
        match output {
            Ok(output) => self.finish(at, output, Next::ByGuards, true),
            Err(why) => {
                let text = format!("its `on_error` cannot be used: {why}").into();
                self.tell(What::Warning { node: self.node(at).label().clone(), text });
                return false;
            }
        }
        true
    }
}
