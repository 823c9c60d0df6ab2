//! Runs one case on the scheduler alone. Given results take no time, and the clock jumps to each timer.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use crate::{Status, Workflow};
use wf_dsl::{Text, Value, duration, shorten};
use wf_engine::scheduler::{Command, Pending, RequestId, Scheduler, Surroundings};
use wf_engine::{Failure, FailureKind, Handles, Limit, Request, Secrets, Setting, WORTH_STAYING_MS, What};

use super::case::{Case, SECRET_TAG};
use super::coverage::Taken;
use super::expect::{Asked, Ending};
use super::given::Given;
use super::key::Key;
use super::script::Script;
use crate::words;

pub struct Verdict {
    /// Empty if the case passed.
    pub faults: Vec<String>,
    pub routes: HashSet<Taken>,
    /// The positions of the results that nothing took.
    pub(super) unused: BTreeSet<usize>,
}

/// How a run stops.
enum Stop {
    Succeeded(Value),
    Failed(String),
    Waiting,
    /// The test cannot carry it further.
    Stuck(Vec<String>),
}

struct Trial<'a> {
    scheduler: Scheduler,
    script: Script<'a>,
    setting: Setting,
    handles: Handles,
    now_ms: u64,
    /// What counts against the limit on time, as a person's time does not.
    worked_ms: u64,
    resumes: usize,
    emitted: Vec<Text>,
    routes: HashSet<Taken>,
    asked: Vec<Asked<'a>>,
}

pub(super) fn run(workflow: &Workflow, case: &Case) -> Verdict {
    let handles = Handles::new(SECRET_TAG);
    let mut trial = Trial {
        scheduler: Scheduler::new(workflow.program.clone(), case.start.clone()),
        script: Script::new(&case.given),
        setting: Setting { folder: Default::default(), model: None, secrets: Secrets::new(handles.clone(), []) },
        handles,
        now_ms: case.start.started_ms,
        worked_ms: 0,
        resumes: case.resumes,
        emitted: Vec::new(),
        routes: HashSet::new(),
        asked: case.expected.asked.iter().map(|(key, wanted)| Asked::new(key, wanted)).collect(),
    };
    trial.scheduler.watch(true);
    let stop = loop {
        trial.advance();
        if let Some(stop) = trial.step() {
            break stop;
        }
    };
    let unused = trial.script.unused();
    let (status, output, why) = match stop {
        Stop::Succeeded(output) => (Status::Succeeded, trial.handles.hide(&output), String::new()),
        Stop::Failed(error) => (Status::Failed, Value::Null, trial.handles.hide_text(&error)),
        Stop::Waiting => (Status::Waiting, Value::Null, trial.unmet(is_question).join("\n")),
        Stop::Stuck(faults) => return Verdict { faults, routes: trial.routes, unused },
    };
    let kept = trial.scheduler.state_to_keep().into_iter().find(|(workflow, _)| *workflow == 0);
    let state = kept.map(|(_, state)| state).unwrap_or_default();
    let mut faults = case.expected.faults(&Ending {
        status,
        output,
        state,
        why,
        path: trial.scheduler.path(),
        emitted: trial.emitted,
    });
    faults.extend(trial.asked.iter().filter_map(Asked::fault));
    faults.extend(unused.iter().map(|position| {
        let given = &case.given[*position];
        format!("`{}` never asked for the result on line {}: {}", given.key, given.line, given.preview())
    }));
    if trial.resumes > 0 {
        faults.push(format!(
            "`resumes` is {}, but it was resumed {}",
            case.resumes,
            times(case.resumes - trial.resumes)
        ));
    }
    Verdict { faults, routes: trial.routes, unused }
}

fn times(count: usize) -> String {
    wf_dsl::suggest::counted(count, "time")
}

fn is_effect(pending: &Pending) -> bool {
    matches!(pending.request, Request::Effect(_))
}

fn is_question(pending: &Pending) -> bool {
    matches!(pending.request, Request::Question(_))
}

impl Trial<'_> {
    fn advance(&mut self) {
        let mut is_done = false;
        while !is_done {
            is_done = self.scheduler.advance(4096);
            for event in self.scheduler.take_events() {
                match event.what {
                    What::Routed { visit, route, on_error, .. } => {
                        self.routes.insert((visit.place, on_error, route));
                    }
                    What::Emitted { text, .. } => self.emitted.push(self.handles.hide_text(&text).into()),
                    _ => {}
                }
            }
        }
        for command in self.scheduler.take_commands() {
            if let Command::Start(id) = command
                && let Some(pending) = self.scheduler.pending(id)
            {
                let place = Key::of_address(&pending.address);
                self.asked.iter_mut().for_each(|asked| asked.see(&place, &pending.request, &self.handles));
            }
        }
    }

    /// Does what a driver would do next.
    fn step(&mut self) -> Option<Stop> {
        match self.scheduler.ending() {
            Some(Ok(output)) => Some(Stop::Succeeded(output.clone())),
            Some(Err(error)) if self.resumes == 0 => Some(Stop::Failed(words::run_error(error))),
            Some(Err(_)) => {
                self.resumes -= 1;
                self.scheduler.resume(&Surroundings::default(), self.now_ms);
                None
            }
            None => match self.script.take(&self.scheduler) {
                Some((id, given)) => self.give(id, given),
                None => self.let_time_pass(),
            },
        }
    }

    fn give(&mut self, id: RequestId, given: &Given) -> Option<Stop> {
        let pending = self.scheduler.pending(id)?;
        let unfit = |why| {
            Some(Stop::Stuck(vec![format!("`{}` cannot take the result on line {}: {why}", given.key, given.line)]))
        };
        let result = match &pending.request {
            Request::Effect(effect) if given.is_timeout() && effect.timeout_ms.is_some() => {
                let allowed = duration::show(Duration::from_millis(effect.timeout_ms.unwrap_or(0)));
                Err(Failure::new(FailureKind::Timeout, format!("it timed out after {allowed}")))
            }
            _ if given.is_timeout() && !pending.purpose.is_deadline() => {
                let due = self.scheduler.deadline_of(pending);
                let deadline = self.timers().find(|(until, _, is_deadline)| *is_deadline && Some(*until) == due);
                return match (deadline, self.scheduler.limits().time_ms) {
                    (Some((until, id, _)), _) => self.fire(id, until),
                    (None, Some(limit)) => Some(out_of_time(limit)),
                    (None, None) => unfit("it has no `timeout`".to_owned()),
                };
            }
            Request::Timer { until_ms } => return self.fire(id, *until_ms),
            request => match given.result(request, &self.summary(pending)) {
                Ok(result) => result,
                Err(why) => return unfit(why),
            },
        };
        self.scheduler.deliver(id, result, self.now_ms);
        None
    }

    /// When each is due, and whether it is a deadline.
    fn timers(&self) -> impl Iterator<Item = (u64, RequestId, bool)> {
        self.scheduler.all_pending().filter_map(|(id, pending)| match pending.request {
            Request::Timer { until_ms } => Some((until_ms, id, pending.purpose.is_deadline())),
            _ => None,
        })
    }

    fn any(&self, is: fn(&Pending) -> bool) -> bool {
        self.scheduler.all_pending().any(|(_, pending)| is(pending))
    }

    /// Whether the run is at work, and does not only wait for a person.
    fn is_working(&self) -> bool {
        let horizon = if self.any(is_question) { self.now_ms.saturating_add(WORTH_STAYING_MS) } else { u64::MAX };
        self.any(is_effect) || self.timers().any(|(until, _, is_deadline)| !is_deadline && until <= horizon)
    }

    fn let_time_pass(&mut self) -> Option<Stop> {
        if !self.is_working() && self.any(is_question) {
            return Some(Stop::Waiting);
        }
        // A result that was forgotten must not pass for a time-out. A `wait` beside it may yet end the run.
        let lacks_result = self.any(is_effect);
        match self.timers().filter(|(.., is_deadline)| !(lacks_result && *is_deadline)).min() {
            Some((until, id, _)) => self.fire(id, until),
            None if lacks_result => Some(Stop::Stuck(self.unmet(is_effect))),
            None => Some(Stop::Stuck(vec![Failure::bug("the run has nothing to wait for, and has not ended").message])),
        }
    }

    fn fire(&mut self, timer: RequestId, until_ms: u64) -> Option<Stop> {
        if self.is_working() {
            self.worked_ms = self.worked_ms.saturating_add(until_ms.saturating_sub(self.now_ms));
        }
        if let Some(limit) = self.scheduler.limits().time_ms.filter(|limit| self.worked_ms >= *limit) {
            return Some(out_of_time(limit));
        }
        self.now_ms = self.now_ms.max(until_ms);
        self.scheduler.deliver(timer, Ok(Value::Null), self.now_ms);
        None
    }

    fn summary(&self, pending: &Pending) -> String {
        self.handles.hide_text(&match &pending.request {
            Request::Effect(effect) => {
                let known = self.scheduler.program().registry.effect(&effect.name);
                known.map(|known| known.summary(&effect.arguments, &self.setting)).unwrap_or_default()
            }
            Request::Question(question) => shorten(&question.prompt, 100),
            Request::Timer { .. } | Request::Workflow { .. } => String::new(),
        })
    }

    /// A line for each such request that has no result.
    fn unmet(&self, is: fn(&Pending) -> bool) -> Vec<String> {
        let line = |pending: &Pending| {
            let place = Key::of_address(&pending.address);
            let request = format!("{} {}", pending.request.name(), self.summary(pending));
            let next = self.script.offers(&place).next();
            let (node, request) = (place.without_call(), request.trim_end());
            match next {
                Some((_, next)) => format!(
                    "`{node}` ({request}) cannot take its next result, on line {}: {}",
                    next.line,
                    next.preview()
                ),
                None => format!("`{node}` ({request}) has no result left under `given`"),
            }
        };
        self.scheduler.all_pending().map(|(_, pending)| pending).filter(|pending| is(pending)).map(line).collect()
    }
}

fn out_of_time(limit_ms: u64) -> Stop {
    let limit = duration::show(Duration::from_millis(limit_ms));
    Stop::Failed(Limit::Time.reached(format!("the run has taken {limit}")))
}
