//! The scheduler: a pure state machine. A result goes in and commands come out, with no clock, I/O or randomness.
//!
//! A *scope* is one pass of one graph: a workflow's, or an item's. A *slot* is a node's place in a scope.
//! A *job* is a small piece of work that is ready. A *pending* request has been made and has no result yet.

// The lists in `clippy.toml` hold the line on purity.
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

mod address;
mod alarm;
mod bodies;
mod failures;
mod holders;
mod inherited;
mod messages;
mod nodes;
mod requests;
mod routing;
mod scopes;
mod state;
mod view;

use serde::{Deserialize, Serialize};
use wf_dsl::plan::{Graph, Node};
use wf_dsl::{Limits, Plan, Text, Value};

use crate::event::{Event, Visit, What};
use crate::failure::Failure;
use crate::registry::{Program, Registry};
use crate::report::RunError;
pub use address::without_attempts;
pub use inherited::Inherited;
pub use messages::UNHEARD;
use state::{At, Job, Scope, Slot};
pub use state::{Pending, Purpose, RequestId, State};

/// What a run starts from, besides its plan.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Given {
    pub run: String,
    /// When it was started, in milliseconds since 1970.
    pub started_ms: u64,
    /// What `run.started` is, if the run has begun again on a mended workflow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_started_ms: Option<u64>,
    /// With the defaults filled in. The journal keeps it apart, as it may be large.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub input: Value,
    /// The random part of the handles of its secrets.
    pub secret_tag: String,
    /// There if its plan has `state`, and it has a store to read that from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<Box<Inherited>>,
    /// See [`Launch::always_asks`](crate::Launch).
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub always_asks: bool,
    #[serde(flatten)]
    pub surroundings: Surroundings,
}

/// What a run is told as it starts, and may be told more of as it resumes.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Surroundings {
    /// The values of the `env` variables that the plan reads, where set.
    pub env: Vec<(Text, Text)>,
    /// The names of the plan's secrets that are set.
    pub secrets: Vec<Text>,
    /// These beat the limits in the files.
    pub limits: Limits,
}

impl Surroundings {
    /// Takes the variables of `more` that are not set here.
    pub(crate) fn add_env(&mut self, more: &Surroundings) {
        let is_new = |(name, _): &&(Text, Text)| self.env.iter().all(|(known, _)| known != name);
        self.env.extend(more.env.iter().filter(is_new).cloned().collect::<Vec<_>>());
    }

    /// The same, and its secrets.
    pub(crate) fn add(&mut self, more: &Surroundings) {
        self.add_env(more);
        self.secrets
            .extend(more.secrets.iter().filter(|name| !self.secrets.contains(name)).cloned().collect::<Vec<_>>());
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Command {
    /// Perform this request, if it is still pending, and deliver its result.
    Start(RequestId),
    /// Its result is no longer wanted.
    Cancel(RequestId),
}

pub struct Scheduler {
    program: Program,
    state: State,
    events: Vec<Event>,
    is_watched: bool,
}

impl Scheduler {
    pub fn new(program: Program, given: Given) -> Scheduler {
        let mut scheduler = Scheduler::restore(program, State::new(given));
        scheduler.stepper().open_main();
        scheduler
    }

    /// Goes on from a state that was serialised.
    pub fn restore(program: Program, state: State) -> Scheduler {
        Scheduler { program, state, events: Vec::new(), is_watched: false }
    }

    /// From now on it tells of each node, and not only of what is emitted. That costs more than running a pure node.
    pub fn watch(&mut self, is_watched: bool) {
        self.is_watched = is_watched;
    }

    /// Does at most `jobs` jobs, and says whether it has done all that it can without a result.
    pub fn advance(&mut self, jobs: usize) -> bool {
        let mut stepper = self.stepper();
        for _ in 0..jobs {
            match stepper.state.halt.is_none().then(|| stepper.state.jobs.pop_front()).flatten() {
                Some((scope_serial, job)) => stepper.work(scope_serial, job),
                None if stepper.follow_halt() => {}
                None => {
                    stepper.warn_of_unheard();
                    return true;
                }
            }
        }
        stepper.follow_halt();
        false
    }

    /// Hands over a request's result. Call it only when [`Scheduler::advance`] has done all that it can:
    /// the order of deliveries then decides everything, and a replay needs no more than that.
    pub fn deliver(&mut self, id: RequestId, result: Result<Value, Failure>, now_ms: u64) {
        (self.state.now_ms, self.state.heard_at) = (now_ms, self.state.serial);
        let mut stepper = self.stepper();
        if let Some(result) = stepper.unless_set_aside(id, result) {
            stepper.deliver(id, result);
            stepper.follow_halt();
        }
    }

    /// Goes on after a stop. What failed is tried again, and time-outs that ran while nothing could work start anew.
    pub fn resume(&mut self, more: &Surroundings, now_ms: u64) {
        (self.state.now_ms, self.state.heard_at) = (now_ms, 0);
        let known = &mut self.state.given.surroundings;
        known.limits = more.limits.or(known.limits);
        known.add(more);
        self.stepper().resume();
    }

    pub fn take_commands(&mut self) -> Vec<Command> {
        std::mem::take(&mut self.state.commands)
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    pub fn pending(&self, id: RequestId) -> Option<&Pending> {
        self.state.pending.get(&id).map(Box::as_ref)
    }

    /// In the order in which they were made.
    pub fn all_pending(&self) -> impl Iterator<Item = (RequestId, &Pending)> {
        self.state.pending.iter().map(|(id, pending)| (*id, &**pending))
    }

    /// The run's output, or why it has stopped; none while it goes on.
    pub fn ending(&self) -> Option<Result<&Value, &RunError>> {
        self.state.halt.as_ref().map(|halt| Err(&halt.error)).or(self.state.output.as_ref().map(Ok))
    }

    /// The top-level nodes in the order in which they started.
    pub fn path(&self) -> Vec<Text> {
        let nodes = &self.program.plan.main_graph().nodes;
        self.state.path.iter().map(|node| nodes[*node].label().clone()).collect()
    }

    /// The run's limits: those that it was given, and else its file's. They do not keep `on_failure` from running.
    pub fn limits(&self) -> Limits {
        if self.is_handling_failure() {
            return Limits::default();
        }
        self.state.given.surroundings.limits.or(self.program.plan.main().limits)
    }

    pub fn given(&self) -> &Given {
        &self.state.given
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    fn stepper(&mut self) -> Stepper<'_> {
        let Scheduler { program, state, events, is_watched } = self;
        Stepper { plan: &program.plan, registry: &program.registry, state, events, is_watched: *is_watched }
    }
}

/// The scheduler's parts, borrowed apart so that the plan can be read while the state changes.
struct Stepper<'a> {
    plan: &'a Plan,
    registry: &'a Registry,
    state: &'a mut State,
    events: &'a mut Vec<Event>,
    is_watched: bool,
}

impl<'a> Stepper<'a> {
    fn work(&mut self, scope_serial: u64, job: Job) {
        // The scope may have been cancelled since, and its place taken by another.
        if self.state.scopes.get(job.scope()).is_none_or(|scope| scope.serial != scope_serial) {
            return;
        }
        match job {
            Job::Start(at) => self.start(at),
            Job::Attempt(at) => {
                // The start that failed may have made some of its requests.
                self.cancel_work(at);
                self.attempt(at);
            }
            Job::Again(at) => self.again(at),
            Job::Route { at, next, on_error } => self.route(at, next, on_error),
            Job::Deliver { id, result, .. } => self.deliver(id, *result),
            Job::Enter(scope) => self.enter(scope),
            Job::End(scope) => self.end(scope),
        }
        if self.state.misfits.get_mut().is_ok_and(|misfits| !misfits.is_empty()) {
            self.warn_of_misfits();
        }
    }

    fn warn_of_misfits(&mut self) {
        let mut misfits = self.state.misfits.get_mut().map(std::mem::take).unwrap_or_default();
        misfits.dedup();
        for (graph, node, sentence) in misfits {
            let node = node.map(|node| self.plan.graphs[graph].nodes[node].label().clone()).unwrap_or_default();
            self.tell(What::Warning { node, text: format!("{sentence}, so it is left empty").into() });
        }
    }

    #[inline(always)]
    fn queue(&mut self, job: Job) {
        self.state.jobs.push_back((self.state.scopes[job.scope()].serial, job));
    }

    fn scope(&mut self, scope: usize) -> &mut Scope {
        &mut self.state.scopes[scope]
    }

    fn slot(&mut self, at: At) -> &mut Slot {
        &mut self.state.scopes[at.scope].slots[at.node]
    }

    fn graph(&self, scope: usize) -> &'a Graph {
        &self.plan.graphs[self.state.scopes[scope].graph]
    }

    fn node(&self, at: At) -> &'a Node {
        &self.graph(at.scope).nodes[at.node]
    }

    fn tell(&mut self, what: What) {
        self.events.push(Event { at: self.state.now_ms, what });
    }

    #[inline]
    fn tell_of(&mut self, at: At, what: impl FnOnce(Visit) -> What) {
        if self.is_watched {
            self.tell_watcher(at, what);
        }
    }

    /// Apart, so that a run with no watcher pays for no more than the test.
    #[inline(never)]
    fn tell_watcher(&mut self, at: At, what: impl FnOnce(Visit) -> What) {
        if !self.node(at).hidden {
            self.tell(what(self.state.visit(self.plan, at)));
        }
    }
}
