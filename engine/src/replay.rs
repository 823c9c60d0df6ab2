//! Rebuilds a run from its journal, by giving the scheduler the same results in the same order. It performs nothing.

use std::collections::HashMap;
use std::sync::Arc;

use wf_dsl::{Bundle, Limits, Text, Value};

use crate::effect::Setting;
use crate::event::{EffectAt, Event, What};
use crate::failure::Failure;
use crate::ledger::{Ledger, Spender};
use crate::past::Past;
use crate::registry::{Program, Registry};
use crate::report::{Report, RunError, Status, Waiting};
use crate::request::Request;
use crate::run::{Environment, Workflow, survey_files};
use crate::scheduler::{Command, Given, Pending, Purpose, RequestId, Scheduler};
use crate::secrets::{Handles, Secrets};
use crate::store::{Beginning, Entry, Record, RunRow, Standing};
use crate::usage::Usage;

/// How far a replay goes past a record into pure nodes, which may never end, unless a later record shows that they did.
/// A resume starts from that point, so this number is part of the stored format.
const SLICES_AHEAD: usize = 2;

#[derive(Debug, Clone, thiserror::Error)]
#[error("the journal of the run `{run}` does not fit its workflow: {why}")]
pub struct ReplayError {
    pub run: String,
    pub why: String,
}

/// They passed the checks of their day. A check that is newer must not keep their run from going on.
pub(crate) fn compile_stored(documents: &Value, registry: Arc<Registry>) -> Workflow {
    let bundle = Bundle::from_value(documents);
    let plan = wf_dsl::compile(bundle.entry(), &bundle, registry.catalogue()).plan;
    Workflow { program: Program { plan: plan.into(), registry }, bundle }
}

/// A run as its journal leaves it.
pub struct Replayed {
    pub scheduler: Scheduler,
    pub bundle: Bundle,
    pub beginning: Beginning,
    pub(crate) ledger: Ledger,
    pub(crate) past: Past,
    pub(crate) time_ms: u64,
    /// The position of the `Started` record of its present life.
    pub(crate) start: usize,
}

impl Replayed {
    pub(crate) fn begin(
        program: Program,
        bundle: Bundle,
        beginning: Beginning,
        input: Value,
        former: &[Record],
    ) -> Replayed {
        let mut ledger = Ledger::default();
        let mut time_ms = 0;
        for record in former {
            match &record.entry {
                Entry::Result { usage, estimate, .. } => ledger.spend([Spender::Run], *usage, *estimate),
                Entry::Stopped { time_ms: so_far, .. } => time_ms = *so_far,
                _ => {}
            }
        }
        let past = Past::new(former, &program.plan);
        let scheduler = Scheduler::new(program, Given { input, ..beginning.given.clone() });
        Replayed { scheduler, bundle, beginning, ledger, past, time_ms, start: former.len() + 1 }
    }

    /// Replays the present life of a run. `observer` is told all that a watcher of the run was, less the streamed pieces.
    pub fn new(
        run: &str,
        records: &[Record],
        registry: Arc<Registry>,
        observer: Option<&mut dyn FnMut(Event)>,
    ) -> Result<Replayed, ReplayError> {
        Replayed::with(run, records, |documents| compile_stored(documents, registry), observer)
    }

    /// `compile` gives the workflow of the Documents that it is given.
    pub(crate) fn with(
        run: &str,
        records: &[Record],
        compile: impl FnOnce(&Value) -> Workflow,
        observer: Option<&mut dyn FnMut(Event)>,
    ) -> Result<Replayed, ReplayError> {
        let (mut replayed, bookmark) = Replayed::open(run, records, compile, observer)?;
        replayed.time_ms += bookmark.session_ms();
        Ok(replayed)
    }

    /// As [`Replayed::with`], for a journal that may grow.
    pub(crate) fn open(
        run: &str,
        records: &[Record],
        compile: impl FnOnce(&Value) -> Workflow,
        observer: Option<&mut dyn FnMut(Event)>,
    ) -> Result<(Replayed, Bookmark), ReplayError> {
        let unfit = |why: String| ReplayError { run: run.to_owned(), why };
        let start =
            records.iter().rposition(|record| matches!(record.entry, Entry::Started(_))).unwrap_or(0).saturating_sub(1);
        let (former, [documents, Record { entry: Entry::Started(beginning), value: input, at }, present @ ..]) =
            records.split_at(start)
        else {
            return Err(unfit("it has no start".to_owned()));
        };
        let Workflow { program, bundle } = compile(&documents.value);
        let workflow =
            program.plan.workflows.first().ok_or_else(|| unfit("it has no workflow".to_owned()))?.name.clone();
        let mut replayed = Replayed::begin(program, bundle, (**beginning).clone(), input.clone(), former);
        replayed.scheduler.watch(observer.is_some());
        let setting = replayed.setting(Secrets::new(replayed.handles(), []));
        let mut bookmark = Bookmark { setting, by_address: HashMap::new(), driven: (*at, *at) };
        let mut replay = Replay { run: &mut replayed, observer, at: &mut bookmark };
        replay.tell(*at, |it| What::RunStarted { run: run.to_owned(), workflow, input: it.handles().hide(input) });
        replay.advance(SLICES_AHEAD);
        present.iter().try_for_each(|record| replay.record(record)).map_err(unfit)?;
        Ok((replayed, bookmark))
    }

    /// Replays the record that follows those before `bookmark`.
    pub(crate) fn read_on(
        &mut self,
        bookmark: &mut Bookmark,
        record: &Record,
        observer: &mut dyn FnMut(Event),
    ) -> Result<(), ReplayError> {
        self.scheduler.watch(true);
        let read = Replay { run: self, observer: Some(observer), at: bookmark }.record(record);
        read.map_err(|why| ReplayError { run: self.beginning.given.run.clone(), why })
    }

    /// The workflow as the run has it.
    pub fn into_workflow(self) -> Workflow {
        Workflow { program: self.scheduler.program().clone(), bundle: self.bundle }
    }

    /// The run's secrets, with the values that they have now.
    pub fn secrets(&self, environment: &dyn Environment) -> Secrets {
        survey_files(&self.scheduler.program().plan, self.handles(), Limits::default(), environment).1
    }

    pub fn handles(&self) -> Handles {
        Handles::new(&self.beginning.given.secret_tag)
    }

    pub(crate) fn setting(&self, secrets: Secrets) -> Setting {
        Setting { folder: self.beginning.folder.clone().into(), model: self.beginning.model.clone(), secrets }
    }

    /// What `--json` printed when the run last stopped; or how it stands, if it has not.
    pub fn report_of(&self, row: &RunRow) -> Report {
        let Standing { status, usage, error, waiting, .. } = row.standing.clone();
        Report { usage: self.ledger.total_with(usage), ..self.report(status, error, waiting) }
    }

    pub(crate) fn report(&self, status: Status, error: Option<RunError>, waiting: Vec<Waiting>) -> Report {
        let output = self.scheduler.ending().and_then(Result::ok).filter(|_| status == Status::Succeeded);
        Report {
            run: self.beginning.given.run.clone(),
            status,
            output: output.map(|output| self.handles().hide(output)).unwrap_or_default(),
            path: self.scheduler.path(),
            usage: self.ledger.total(),
            time_ms: self.time_ms,
            error,
            waiting,
        }
    }

    /// Hands over a result, and before it the messages that a former life had been sent by then.
    pub(crate) fn deliver(&mut self, id: RequestId, result: Result<Value, Failure>, at: u64, is_reused: bool) {
        while let Some(text) = self.scheduler.pending(id).and_then(|pending| self.past.message(pending, is_reused)) {
            self.scheduler.tell(text);
        }
        self.scheduler.deliver(id, result, at);
    }

    /// Books what a request used, against the run and each callee around it that has limits.
    pub(crate) fn spend(&mut self, id: RequestId, usage: Usage, estimate: Option<u64>) {
        if !usage.is_nothing() {
            let budgets = self.scheduler.pending(id).map(|pending| self.scheduler.budgets_of(pending));
            let accounts =
                budgets.map_or_else(|| vec![Spender::Run], |budgets| budgets.into_iter().map(|(key, _)| key).collect());
            self.ledger.spend(accounts, usage, estimate);
        }
    }

    /// A request as events show it; none for the scheduler's own timers.
    pub(crate) fn effect_at(&self, pending: &Pending, setting: &Setting) -> Option<EffectAt> {
        let summary = match (&pending.request, pending.purpose) {
            (_, Purpose::Timeout | Purpose::Backoff | Purpose::TimeLimit(_)) => return None,
            (Request::Effect(effect), _) => self
                .scheduler
                .program()
                .registry
                .effect(&effect.name)
                .map(|known| known.summary(&effect.arguments, setting))
                .unwrap_or_default(),
            (Request::Question(question), _) => question.prompt.to_string(),
            (Request::Timer { until_ms }, _) => {
                let until =
                    i64::try_from(*until_ms).ok().and_then(|until| jiff::Timestamp::from_millisecond(until).ok());
                until.map(|until| format!("until {until:.0}")).unwrap_or_default()
            }
            (Request::Workflow { .. }, _) => String::new(),
        };
        Some(EffectAt {
            address: pending.address.clone(),
            node: self.scheduler.node_of(pending).label().clone(),
            effect: pending.request.name().into(),
            summary: self.handles().hide_text(&summary),
            request: pending.request.clone(),
        })
    }
}

struct Replay<'a, 'o> {
    run: &'a mut Replayed,
    observer: Option<&'o mut dyn FnMut(Event)>,
    at: &'a mut Bookmark,
}

/// How far a replay has come.
pub(crate) struct Bookmark {
    setting: Setting,
    by_address: HashMap<Text, RequestId>,
    /// When a process last took the run up, and the time of its last record.
    driven: (u64, u64),
}

impl Bookmark {
    /// A process that crashed left no total, so its time is that between its records.
    fn session_ms(&self) -> u64 {
        self.driven.1.saturating_sub(self.driven.0)
    }
}

impl Replay<'_, '_> {
    fn record(&mut self, Record { at, entry, value }: &Record) -> Result<(), String> {
        if entry.follows_all_pure_nodes() {
            self.advance(usize::MAX);
        }
        match entry {
            Entry::Documents | Entry::Started(_) => {}
            Entry::Resumed { surroundings, model, .. } => {
                self.run.time_ms += self.at.session_ms();
                self.at.driven.0 = *at;
                self.run.beginning.model = model.clone().or(self.run.beginning.model.take());
                self.at.setting.model.clone_from(&self.run.beginning.model);
                self.tell(*at, |run| What::RunResumed { run: run.beginning.given.run.clone() });
                self.run.scheduler.resume(surroundings, *at);
            }
            Entry::Began { address, .. } => self.run.past.began(address),
            Entry::Result { address, digest, error, usage, estimate, took_ms, reused } => {
                let id = self.at.by_address.remove(address);
                let found = id.and_then(|id| Some((id, self.run.scheduler.pending(id)?)));
                let (id, pending) =
                    found.ok_or_else(|| format!("it has a result for `{address}`, which nothing asks for"))?;
                if let (true, Some(digest)) = (*reused, digest) {
                    self.run.past.reuse(pending, digest);
                }
                self.run.past.ended(address, error.as_deref());
                let result = error.as_ref().map_or_else(|| Ok(value.clone()), |error| Err((**error).clone()));
                if let Some(effect) = self.observer.as_ref().and_then(|_| self.run.effect_at(pending, &self.at.setting))
                {
                    self.tell(*at, |_| What::EffectFinished {
                        effect,
                        outcome: result.clone().into(),
                        usage: *usage,
                        took_ms: *took_ms,
                        reused: *reused,
                    });
                }
                self.run.spend(id, *usage, *estimate);
                self.run.deliver(id, result, *at, *reused);
            }
            Entry::Halted { error, cut_short } => self.run.scheduler.fail((**error).clone(), !cut_short, *at),
            Entry::Message => self.run.scheduler.tell(value.to_text()),
            Entry::Stopped { time_ms, .. } => (self.run.time_ms, self.at.driven.0) = (*time_ms, *at),
        }
        self.at.driven.1 = *at;
        self.advance(SLICES_AHEAD);
        Ok(())
    }

    fn advance(&mut self, mut slices: usize) {
        // In slices, so that the events of a long stretch of pure nodes are not all held at once.
        let mut is_done = false;
        while !is_done && slices > 0 {
            slices -= 1;
            is_done = self.run.scheduler.advance(4096);
            for event in self.run.scheduler.take_events() {
                self.tell(event.at, |run| event.hidden(&run.handles()).what);
            }
        }
        for command in self.run.scheduler.take_commands() {
            let Command::Start(id) = command else { continue };
            let Some(pending) = self.run.scheduler.pending(id) else { continue };
            self.at.by_address.insert(pending.address.clone(), id);
            if let Some(effect) = self.observer.as_ref().and_then(|_| self.run.effect_at(pending, &self.at.setting)) {
                self.tell(self.at.driven.1, |_| What::EffectStarted { effect });
            }
        }
    }

    fn tell(&mut self, at: u64, what: impl FnOnce(&Replayed) -> What) {
        if let Some(observer) = &mut self.observer {
            observer(Event { at, what: what(self.run) });
        }
    }
}
