//! The tokio driver: it performs what the scheduler asks for, journals each result, and hands it back.
//!
//! One rule orders its loop: what has been recorded is committed before anything that depends on it leaves the process,
//! be that a request, an event or the report.

mod clock;
mod dispatch;
mod ending;
pub(crate) mod flights;
mod host;
pub(crate) mod hosted;
mod people;
mod probe;
mod resting;
mod spans;
pub(crate) mod tracer;

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::ops::ControlFlow;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use tracing::Instrument as _;
use wf_dsl::{Text, Value, duration};

use crate::effect::Setting;
use crate::event::{Event, What};
use crate::failure::{Failure, FailureKind};
use crate::replay::Replayed;
use crate::report::{Report, RunError, Status};
use crate::run::Run;
use crate::scheduler::{Command, RequestId};
use crate::store::{Entry, Journal, Mail, Record, Standing, StoreError};
use crate::usage::Usage;
use clock::Clock;
pub use host::{Control, Controls, Host, Observer};
pub use people::Settlement;
pub use tracer::{Traced, Tracer};

/// How many jobs the scheduler does before a cancel gets its turn: about a millisecond's worth.
const JOBS_AT_A_TIME: usize = 8192;
const MAIL_EVERY: Duration = Duration::from_millis(200);
/// With a question open and nobody to answer it, the process stays for a timer only if it is due this soon.
pub const WORTH_STAYING_MS: u64 = 60_000;

/// Not an `async fn`, whose future would hold each argument beside the driver for as long as the run waits.
pub(crate) fn drive(
    Run { mut replayed, journal, secrets, opening }: Run,
    mut host: Host,
) -> impl Future<Output = Result<Report, StoreError>> {
    let setting = Arc::new(replayed.setting(secrets));
    tracer::attach(&mut host, &replayed, &setting);
    let span = tracing::info_span!("run", id = replayed.beginning.given.run);
    replayed.scheduler.watch(host.observer.is_some() && host.wants_detail || !span.is_disabled());
    let probe = probe::Probe::of(&replayed, &setting);
    let mut driver = Driver { probe, journal, ..Driver::new(replayed, setting, host, Clock::System) };
    driver.tell(opening);
    async move { driver.drive().await }.instrument(span)
}

fn is_wanted(mail: &Mail, is_idle: bool) -> bool {
    is_idle || *mail == Mail::Cancel
}

struct Driver {
    run: Replayed,
    journal: Option<Journal>,
    /// In place of a journal, the records that a cluster has yet to take.
    held: Option<Vec<Record>>,
    clock: Clock,
    host: Host,
    setting: Arc<Setting>,
    flights: flights::Flights,
    probe: probe::Probe,
    /// Effects that may start as soon as the limits allow, with their digests.
    queued: VecDeque<(RequestId, Option<Text>)>,
    timers: BTreeSet<(u64, RequestId)>,
    waiting: BTreeMap<RequestId, people::Open>,
    waiting_changed: bool,
    /// Since the last commit.
    has_spent: bool,
    /// Those that have yet to be read, each after the id of what it answers.
    answers: Vec<(String, String)>,
    messages: Vec<String>,
    /// Results that have yet to be recorded and delivered.
    arrived: VecDeque<Arrival>,
    /// Writes that a person has said to do again.
    approved: HashSet<RequestId>,
    /// To hold against the world before anything is built on them.
    reused_writes: Vec<(Text, crate::request::EffectRequest)>,
    /// The models that have been warned of for having no price.
    unpriced: std::collections::HashSet<String>,
    wants_interrupt: bool,
    stop: Option<(Status, Option<RunError>)>,
    /// To publish after the next commit.
    events: Vec<Event>,
    spans: spans::Spans,
    /// Since when the time has not been added to the run's.
    since: Instant,
    next_mail: Instant,
}

struct Arrival {
    id: RequestId,
    result: Result<Value, Failure>,
    digest: Option<Text>,
    usage: Usage,
    estimate: Option<u64>,
    took_ms: u64,
    reused: bool,
}

impl Arrival {
    fn of(id: RequestId, digest: Option<Text>, result: Result<Value, Failure>) -> Arrival {
        Arrival { id, result, digest, usage: Usage::default(), estimate: None, took_ms: 0, reused: false }
    }
}

impl Driver {
    fn new(run: Replayed, setting: Arc<Setting>, host: Host, clock: Clock) -> Driver {
        Driver {
            probe: probe::Probe::default(),
            setting,
            run,
            journal: None,
            held: None,
            host,
            flights: flights::Flights::default(),
            queued: VecDeque::new(),
            timers: BTreeSet::new(),
            waiting: BTreeMap::new(),
            waiting_changed: false,
            has_spent: false,
            answers: Vec::new(),
            messages: Vec::new(),
            arrived: VecDeque::new(),
            approved: HashSet::new(),
            reused_writes: Vec::new(),
            unpriced: Default::default(),
            wants_interrupt: false,
            stop: None,
            events: Vec::new(),
            spans: spans::Spans::default(),
            since: clock.instant(),
            next_mail: clock.instant() + MAIL_EVERY,
            clock,
        }
    }

    async fn drive(&mut self) -> Result<Report, StoreError> {
        // What was pending when the run last stopped is asked for again, once the scheduler has caught up.
        let mut is_catching_up = matches!(self.events[..], [Event { what: What::RunResumed { .. }, .. }]);
        let (status, error) = loop {
            let is_idle = match self.work(&mut is_catching_up) {
                ControlFlow::Break(ending) => break ending,
                ControlFlow::Continue(is_idle) => is_idle,
            };
            self.listen(is_idle).await?;
            if self.stop.is_some() {
                match self.take_stop(is_idle) {
                    Some(stop) => break stop,
                    None => continue,
                }
            }
            if is_idle && !self.arrived.is_empty() {
                continue;
            }
            let cleared = self.clear_for_start(usize::MAX);
            self.commit().await?;
            cleared.into_iter().for_each(|cleared| self.launch(cleared));
            self.publish();
            if !is_idle {
                // Nothing is delivered between slices, but what is in flight goes on.
                tokio::task::yield_now().await;
                self.collect_landed();
            } else if self.arrived.is_empty() && self.stop.is_none() {
                self.flights.kept.keep_for(|| self.run.scheduler.all_pending().map(|(_, pending)| &*pending.address));
                self.wait().await;
            }
        };
        // Boxed, so that a run that waits keeps no room for it.
        Box::pin(self.finish(status, error)).await
    }

    /// Delivers what has arrived, until the run ends, needs a result or its mail (true), or has used up a slice (false).
    fn work(&mut self, is_catching_up: &mut bool) -> ControlFlow<(Status, Option<RunError>), bool> {
        while self.advance(*is_catching_up) {
            if std::mem::take(is_catching_up) {
                let pending: Vec<RequestId> = self.run.scheduler.all_pending().map(|(id, _)| id).collect();
                pending.into_iter().for_each(|id| self.dispatch(id));
                self.next_mail = self.clock.instant();
            }
            match self.run.scheduler.ending() {
                Some(Ok(_)) => return ControlFlow::Break((Status::Succeeded, None)),
                Some(Err(error)) => return ControlFlow::Break((Status::Failed, Some(error.clone()))),
                None => {}
            }
            let is_mail_due = self.journal.is_some() && self.next_mail <= self.clock.instant();
            let Some(arrival) = self.arrived.pop_front_if(|_| !is_mail_due) else { return ControlFlow::Continue(true) };
            self.deliver(arrival);
        }
        ControlFlow::Continue(false)
    }

    /// Why the run stops, unless that is a failure that its `on_failure` is told of first.
    fn take_stop(&mut self, is_idle: bool) -> Option<(Status, Option<RunError>)> {
        match self.stop.take()? {
            (Status::Failed, Some(error)) if self.run.scheduler.program().plan.on_failure.is_some() => {
                self.hand_to_handler(error, is_idle);
                None
            }
            stop => Some(stop),
        }
    }

    /// Lets the scheduler work for a moment, and says whether it now needs a result.
    fn advance(&mut self, ignores_commands: bool) -> bool {
        let is_idle = self.run.scheduler.advance(JOBS_AT_A_TIME);
        if self.run.scheduler.is_handling_failure() {
            // The model that cannot be reached may be what there is to tell.
            self.probe = probe::Probe::default();
        }
        let events = self.run.scheduler.take_events();
        if !events.is_empty() {
            let handles = self.run.handles();
            for event in events {
                // An agent that has taken a message has the instruction that it would be stopped for.
                self.wants_interrupt &= !matches!(event.what, What::Heard { .. });
                self.spans.observe(&event);
                self.events.push(event.hidden(&handles));
            }
        }
        for command in self.run.scheduler.take_commands() {
            match command {
                _ if ignores_commands => {}
                Command::Start(id) if self.run.scheduler.ending().is_none() => self.dispatch(id),
                Command::Start(_) => {}
                Command::Cancel(id) => {
                    self.flights.abort(id);
                    self.waiting_changed |= self.waiting.remove(&id).is_some();
                }
            }
        }
        is_idle
    }

    fn spend(&mut self, id: RequestId, usage: Usage, estimate: Option<u64>) {
        self.run.spend(id, usage, estimate);
        self.has_spent |= !usage.is_nothing();
    }

    fn deliver(&mut self, Arrival { id, result, digest, usage, estimate, took_ms, reused }: Arrival) {
        self.spend(id, usage, estimate);
        let Some(pending) = self.run.scheduler.pending(id) else { return };
        let at = self.clock.now_ms();
        self.run.past.ended(&pending.address, result.as_ref().err());
        if let Some(effect) = self.host.observer.as_ref().and_then(|_| self.run.effect_at(pending, &self.setting)) {
            self.events.push(Event {
                at,
                what: What::EffectFinished { effect, outcome: result.clone().into(), usage, took_ms, reused },
            });
        }
        if self.is_recorded() {
            let (value, error) =
                result.clone().map_or_else(|error| (Value::Null, Some(error.into())), |value| (value, None));
            self.record(Record {
                at,
                entry: Entry::Result {
                    address: pending.address.clone(),
                    digest,
                    error,
                    usage,
                    estimate,
                    took_ms,
                    reused,
                },
                value,
            });
        }
        self.run.deliver(id, result, at, reused);
    }

    /// Takes in what has happened besides results: timers that are due, controls, mail, and the limit on time.
    /// Answers wait until the scheduler is idle: their question may not be open before, nor can they be recorded.
    async fn listen(&mut self, is_idle: bool) -> Result<(), StoreError> {
        let mut mail = Vec::new();
        if let Some(journal) = self.journal.as_mut().filter(|_| self.next_mail <= Instant::now()) {
            self.next_mail = Instant::now() + MAIL_EVERY;
            mail = self.flights.beside(pin!(journal.take_mail(|mail| is_wanted(mail, is_idle)))).await?;
        }
        self.hear(mail, is_idle);
        Ok(())
    }

    fn hear(&mut self, mail: Vec<Mail>, is_idle: bool) {
        while let Some(&(due, id)) = self.timers.first() {
            let is_pending = self.run.scheduler.pending(id).is_some();
            if is_pending && due > self.clock.now_ms() {
                break;
            }
            self.timers.pop_first();
            let later_by = self.flights.postponement(id, is_pending);
            if later_by > 0 {
                self.timers.insert((due.saturating_add(later_by), id));
            } else if is_pending {
                let digest = self.digest(id);
                self.arrived.push_back(Arrival::of(id, digest, Ok(Value::Null)));
            }
        }
        while let Ok(control) = self.host.receiver.try_recv() {
            self.control(control);
        }
        for mail in mail {
            match mail {
                Mail::Answer { to, text } => self.control(Control::Answer { to, text }),
                Mail::Message { text } => self.control(Control::Message { text }),
                Mail::Interrupt => self.control(Control::Interrupt),
                Mail::Cancel => self.stop = Some((Status::Cancelled, None)),
                Mail::Wake => {}
            }
        }
        if is_idle {
            self.take_messages();
            self.take_answers();
        }
        if let Some(limit) = self.run.scheduler.limits().time_ms.filter(|_| self.time_left() == Some(Duration::ZERO)) {
            let message = crate::Limit::Time
                .reached(format!("the run has taken {}", duration::show(Duration::from_millis(limit))));
            self.halt(None, Failure::new(FailureKind::Limit, message));
        }
    }

    fn time_left(&self) -> Option<Duration> {
        let limit = self.run.scheduler.limits().time_ms?;
        Some(Duration::from_millis(limit.saturating_sub(self.run.time_ms)).saturating_sub(self.driven_for()))
    }

    /// Stops the run for a reason of the driver's own. The request stays pending, for a resume to take up.
    fn halt(&mut self, at: Option<RequestId>, Failure { kind, message, .. }: Failure) {
        let scheduler = &self.run.scheduler;
        let pending = at
            .and_then(|id| scheduler.pending(id))
            .or_else(|| scheduler.all_pending().map(|(_, pending)| pending).next());
        let node = pending
            .map(|pending| scheduler.program().plan.main_graph().nodes[scheduler.top_node_of(pending)].label().clone());
        self.stop.get_or_insert((Status::Failed, Some(RunError { node, kind, message, help: None })));
    }

    async fn commit(&mut self) -> Result<(), StoreError> {
        let waiting_changed = std::mem::take(&mut self.waiting_changed);
        if std::mem::take(&mut self.has_spent) && self.journal.is_some() || waiting_changed {
            let standing = self.standing();
            if waiting_changed {
                self.tell(What::Waiting { waiting: standing.waiting.clone() });
            }
            if let Some(journal) = &mut self.journal {
                journal.set_standing(standing, self.clock.now_ms());
            }
        }
        match &mut self.journal {
            Some(journal) => self.flights.beside(pin!(journal.commit())).await,
            None => Ok(()),
        }
    }

    /// How it stands while it runs.
    fn standing(&self) -> Standing {
        let (usage, time_ms) = (self.run.ledger.total(), self.run.time_ms + duration::millis(self.driven_for()));
        Standing { usage, time_ms, waiting: self.waiting_list(), ..Standing::of(Status::Running) }
    }

    fn driven_for(&self) -> Duration {
        self.clock.instant() - self.since
    }

    fn is_recorded(&self) -> bool {
        self.journal.is_some() || self.held.is_some()
    }

    fn record(&mut self, record: Record) {
        match &mut self.journal {
            Some(journal) => journal.append(record),
            None => self.held.iter_mut().for_each(|held| held.push(record.clone())),
        }
    }

    fn tell(&mut self, what: What) {
        self.events.push(Event { at: self.clock.now_ms(), what });
    }

    fn publish(&mut self) {
        let events = std::mem::take(&mut self.events);
        if let Some(observer) = &self.host.observer {
            events.into_iter().for_each(|event| observer(event));
        }
    }
}
