//! A run's effects, as activities.

use std::collections::{BTreeMap, VecDeque};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::FutureExt as _;
use temporalio_common::RetryPolicy;
use temporalio_common::data_converters::RawValue;
use temporalio_sdk::{ActivityExecutionError, ActivityOptions, TimeoutType, WorkflowContext};
use wf_engine::remote::{Dossier, Errand, Home, Hosted, Order};
use wf_engine::scheduler::RequestId;
use wf_engine::{Failure, FailureKind};

use super::HasDesk;
use super::watch::{Cancellable, Watch, detached};
use crate::activities::Activities;
use crate::wire::{pack, unpack};

/// How many workers may be lost over one effect before it fails. A write is repeated only as a resume would repeat it.
const MOST_ATTEMPTS: u32 = 3;
/// An effect's own time-outs and its heartbeats bound it, but the server wants a figure.
const LONGEST_EFFECT: Duration = Duration::from_secs(30 * 24 * 3600);

type Activity<'a, T> = Cancellable<'a, Result<T, ActivityExecutionError>>;

pub(super) struct Flights<'a, W> {
    context: &'a WorkflowContext<W>,
    heartbeat: Duration,
    /// They wait for a home, or for room in a task.
    held: VecDeque<Flight>,
    /// Polled in this order, so that no order of waking decides anything.
    sent: BTreeMap<RequestId, (Flight, Activity<'a, RawValue>)>,
    landed: Vec<(Flight, Result<RawValue, ActivityExecutionError>)>,
    losses: BTreeMap<RequestId, u32>,
    settling: Option<Activity<'a, String>>,
    settled: Option<String>,
    releases: Vec<Activity<'a, ()>>,
}

struct Flight {
    id: RequestId,
    errand: Box<Errand>,
    /// The queue that it was sent to, if that is one worker's.
    home: Option<String>,
    /// It has waited long for that worker once, and now waits for as long as it takes.
    is_patient: bool,
}

pub(super) fn why(error: &ActivityExecutionError) -> String {
    let root = std::iter::successors(error.failure(), |failure| failure.cause.as_deref()).last();
    root.map_or_else(|| error.to_string(), |root| root.message.clone())
}

fn queue_of(dossier: &Dossier) -> Option<String> {
    dossier.home.as_ref().map(|home| home.queue.clone())
}

impl<'a, W: HasDesk> Flights<'a, W> {
    pub(super) fn new(context: &'a WorkflowContext<W>, heartbeat: Duration) -> Flights<'a, W> {
        let (held, sent, landed, losses, settling, settled, releases) = Default::default();
        Flights { context, heartbeat, held, sent, landed, losses, settling, settled, releases }
    }

    pub(super) fn obey(&mut self, orders: Vec<Order>, hosted: &Hosted, dossier: &Dossier) {
        for order in orders {
            match order {
                Order::Perform(id, errand) => self.held.push_back(Flight { id, errand, home: None, is_patient: false }),
                Order::Cancel(id) => {
                    self.held.retain(|flight| flight.id != id);
                    self.sent.remove(&id).iter().for_each(|(_, activity)| activity.cancel());
                }
                Order::Release(request) => {
                    let options = ActivityOptions::with_schedule_to_close_timeout(self.heartbeat)
                        .maybe_task_queue(queue_of(dossier))
                        .cancellation_token(detached());
                    let visit = pack(&(&hosted.site().run, request));
                    self.releases.push(Box::pin(self.context.execute_activity(
                        Activities::release,
                        visit,
                        options.build(),
                    )));
                }
            }
        }
    }

    /// Says whether any must wait for the next task.
    pub(super) fn send(&mut self, watch: &mut Watch<'_, W>, dossier: &Dossier) -> bool {
        let mut is_held_up = false;
        for mut flight in std::mem::take(&mut self.held) {
            flight.home = queue_of(dossier).filter(|_| !flight.errand.runs_anywhere);
            if !flight.errand.runs_anywhere && flight.home.is_none() {
                self.settle();
            } else if watch.has_room() {
                let errand = pack(&flight.errand);
                watch.count(&errand);
                let activity = self.context.execute_activity(Activities::perform, errand, self.options(&flight));
                self.sent.insert(flight.id, (flight, Box::pin(activity)));
                continue;
            } else {
                is_held_up = true;
            }
            self.held.push_back(flight);
        }
        is_held_up
    }

    /// The first worker with a free slot becomes the run's home.
    fn settle(&mut self) {
        let (context, options) = (self.context, ActivityOptions::with_start_to_close_timeout(self.heartbeat));
        let options = options.cancellation_token(detached()).do_not_eagerly_execute(true).build();
        self.settling.get_or_insert_with(|| Box::pin(context.execute_activity(Activities::settle, (), options)));
    }

    fn options(&self, Flight { errand, home, is_patient, .. }: &Flight) -> ActivityOptions {
        let attempts = if errand.writes() { 1 } else { MOST_ATTEMPTS };
        ActivityOptions::with_start_to_close_timeout(LONGEST_EFFECT)
            .heartbeat_timeout(self.heartbeat)
            .retry_policy(RetryPolicy::builder().maximum_attempts(attempts).build())
            .maybe_task_queue(home.clone())
            .maybe_schedule_to_start_timeout((home.is_some() && !is_patient).then_some(self.heartbeat * 2))
            .cancellation_token(detached())
            .summary(errand.address.chars().take(80).collect::<String>())
            .build()
    }

    /// Says whether anything has happened that the run must hear of.
    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> bool {
        let mut results = Vec::new();
        let has_landed = |_: &RequestId, (_, activity): &mut (Flight, Activity<'a, RawValue>)| {
            activity.poll_unpin(cx).map(|result| results.push(result)).is_ready()
        };
        let flights: Vec<Flight> = self.sent.extract_if(.., has_landed).map(|(_, (flight, _))| flight).collect();
        self.landed.extend(flights.into_iter().zip(results));
        self.releases.retain_mut(|release| release.poll_unpin(cx).is_pending());
        let settled = self.settling.as_mut().map_or(Poll::Pending, |settling| settling.poll_unpin(cx));
        let has_settled = settled.map(|home| (self.settling, self.settled) = (None, home.ok())).is_ready();
        has_settled || !self.landed.is_empty()
    }

    pub(super) fn land(&mut self, hosted: &mut Hosted, dossier: &mut Dossier) {
        dossier.home = self
            .settled
            .take()
            .map(|queue| Home { queue, is_written: false, is_awaited: false })
            .or(dossier.home.take());
        for (flight, result) in std::mem::take(&mut self.landed) {
            let timeout = result.as_ref().err().and_then(|error| Some(error.as_timeout()?.timeout_type()));
            if timeout == Some(TimeoutType::ScheduleToStart) {
                self.wait_longer(flight, dossier);
                continue;
            }
            if let Some(home) = dossier.home.as_mut().filter(|_| flight.home.is_some()) {
                (home.is_written, home.is_awaited) = (home.is_written || flight.errand.writes(), false);
            }
            let why = match result {
                Ok(landing) => match unpack(&landing) {
                    Ok(landing) => {
                        hosted.land(flight.id, landing);
                        continue;
                    }
                    Err(why) => why,
                },
                Err(_) if timeout.is_some() => "its worker stopped answering".to_owned(),
                Err(error) => why(&error),
            };
            let (writes, losses) = (flight.errand.writes(), self.losses.entry(flight.id).or_default());
            *losses += 1;
            if writes && *losses < MOST_ATTEMPTS {
                hosted.warn(format!("it is not known how the write `{}` ended: {why}", flight.errand.address));
                hosted.lose(flight.id);
            } else {
                let failure = Failure::new(FailureKind::Settings, format!("no worker could finish this call: {why}"));
                hosted.land(flight.id, Failure { uncertain: writes, ..failure }.into());
            }
        }
    }

    /// Its home has not taken it up. A run that has written nothing there can move.
    fn wait_longer(&mut self, mut flight: Flight, dossier: &mut Dossier) {
        if queue_of(dossier) == flight.home {
            let may_write = self.sent.values().any(|(other, _)| other.home.is_some() && other.errand.writes());
            flight.is_patient = may_write || dossier.home.as_ref().is_some_and(|home| home.is_written);
            dossier.home =
                dossier.home.take().filter(|_| flight.is_patient).map(|home| Home { is_awaited: true, ..home });
        }
        self.held.push_back(flight);
    }

    pub(super) async fn finish(self) {
        self.settling.iter().for_each(|settling| settling.cancel());
        for release in self.releases {
            // A worker that is gone keeps nothing.
            let _ = release.await;
        }
    }
}
