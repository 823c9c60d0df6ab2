//! The scheduler alone, with the test as its driver and its clock.

use std::collections::BTreeMap;

use wf_dsl::{Limits, Value, object};
use wf_engine::scheduler::{Command, Given, RequestId, Scheduler, Surroundings};
use wf_engine::{Event, Failure, FailureKind, Program, Request, RunError};

use crate::kit;

pub(crate) struct Sim {
    pub(crate) scheduler: Scheduler,
    pub(crate) now_ms: u64,
    /// Each command so far, as `+address` or `-address`.
    pub(crate) commands: Vec<String>,
    pub(crate) events: Vec<Event>,
    /// Asked after each job: whether to take the state through JSON.
    restores: Box<dyn FnMut() -> bool>,
    ids: BTreeMap<String, RequestId>,
    addresses: BTreeMap<RequestId, String>,
}

impl Sim {
    /// Its state goes through JSON after every job.
    pub(crate) fn new(text: &str) -> Sim {
        Sim::of(kit::workflow(text, kit::registry()).program, object! {}, || true)
    }

    pub(crate) fn large(text: &str, input: Value) -> Sim {
        Sim::of(kit::workflow(text, kit::registry()).program, input, || false)
    }

    pub(crate) fn of(program: Program, input: Value, restores: impl FnMut() -> bool + 'static) -> Sim {
        let mut sim = Sim::unstarted(program, input, restores);
        sim.advance();
        sim
    }

    pub(crate) fn unstarted(program: Program, input: Value, restores: impl FnMut() -> bool + 'static) -> Sim {
        Sim {
            scheduler: Scheduler::new(program, Given { input, ..Given::default() }),
            now_ms: 0,
            commands: Vec::new(),
            events: Vec::new(),
            restores: Box::new(restores),
            ids: BTreeMap::new(),
            addresses: BTreeMap::new(),
        }
    }

    pub(crate) fn advance(&mut self) {
        while !self.scheduler.advance(1) {
            if (self.restores)() {
                let saved = serde_json::to_string(self.scheduler.state()).unwrap();
                self.events.extend(self.scheduler.take_events());
                self.scheduler =
                    Scheduler::restore(self.scheduler.program().clone(), serde_json::from_str(&saved).unwrap());
                self.scheduler.watch(true);
            }
        }
        self.events.extend(self.scheduler.take_events());
        for command in self.scheduler.take_commands() {
            match command {
                Command::Start(id) => {
                    let Some(address) = self.scheduler.pending(id).map(|pending| &pending.address) else { continue };
                    let address = address.trim_end_matches(":0.0:world").trim_end_matches(":0.0:question").to_owned();
                    let replaced = self.ids.insert(address.clone(), id);
                    assert!(replaced.and_then(|id| self.scheduler.pending(id)).is_none(), "two are at `{address}`");
                    self.commands.push(format!("+{address}"));
                    self.addresses.insert(id, address);
                }
                Command::Cancel(id) => {
                    self.commands.extend(self.addresses.get(&id).map(|address| format!("-{address}")))
                }
            }
        }
    }

    /// The addresses of what is pending, less the part that every simple request has.
    pub(crate) fn open(&self) -> Vec<String> {
        self.scheduler.all_pending().filter_map(|(id, _)| self.addresses.get(&id).cloned()).collect()
    }

    pub(crate) fn id(&self, address: &str) -> RequestId {
        *self.ids.get(address).unwrap_or_else(|| panic!("`{address}` is not among {:?}", self.open()))
    }

    pub(crate) fn request(&self, address: &str) -> &Request {
        &self.scheduler.pending(self.id(address)).unwrap_or_else(|| panic!("`{address}` has ended")).request
    }

    pub(crate) fn deliver(&mut self, address: &str, result: Result<Value, Failure>) {
        self.scheduler.deliver(self.id(address), result, self.now_ms);
        self.advance();
    }

    pub(crate) fn give(&mut self, address: &str, value: impl Into<Value>) {
        self.deliver(address, Ok(value.into()));
    }

    pub(crate) fn refuse(&mut self, address: &str) {
        self.deliver(address, Err(Failure::new(FailureKind::Tool, "no")));
    }

    pub(crate) fn due(&self, timer: &str) -> u64 {
        let Request::Timer { until_ms } = self.request(timer) else { panic!("`{timer}` is no timer") };
        *until_ms
    }

    /// Moves the clock on to the timer.
    pub(crate) fn fire(&mut self, timer: &str) {
        self.now_ms = self.now_ms.max(self.due(timer));
        self.give(timer, Value::Null);
    }

    /// Gives each effect its own arguments until the run stops, and counts them.
    pub(crate) fn echo(&mut self) -> usize {
        let mut count = 0;
        while self.scheduler.ending().is_none() {
            let effect = self.scheduler.all_pending().find_map(|(id, pending)| match &pending.request {
                Request::Effect(effect) => Some((id, effect.arguments.clone())),
                _ => None,
            });
            let (id, arguments) = effect.expect("the run hangs");
            self.scheduler.deliver(id, Ok(arguments), self.now_ms);
            self.advance();
            count += 1;
        }
        count
    }

    pub(crate) fn resume(&mut self) {
        self.resume_with(Surroundings::default());
    }

    pub(crate) fn resume_with_visits(&mut self, visits: u64) {
        self.resume_with(Surroundings {
            limits: Limits { visits: Some(visits), ..Limits::default() },
            ..Default::default()
        });
    }

    pub(crate) fn resume_with(&mut self, more: Surroundings) {
        self.scheduler.resume(&more, self.now_ms);
        self.advance();
    }

    pub(crate) fn output(&self) -> Value {
        let output = self.scheduler.ending().unwrap_or_else(|| panic!("it waits for {:?}", self.open())).unwrap();
        assert_eq!(self.scheduler.all_pending().count(), 0, "it has ended, and still waits for {:?}", self.open());
        output.clone()
    }

    pub(crate) fn error(&self) -> RunError {
        self.scheduler.ending().unwrap_or_else(|| panic!("it waits for {:?}", self.open())).unwrap_err().clone()
    }
}
