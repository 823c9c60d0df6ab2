//! The effects that are under way.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures_util::StreamExt as _;
use futures_util::future::{AbortHandle, AbortRegistration, Abortable, BoxFuture};
use futures_util::stream::FuturesUnordered;
use tokio::time::Instant;
use tracing::Instrument as _;
use wf_dsl::{Text, Value, duration};

use super::dispatch::hash;
use super::{Arrival, Driver};
use crate::effect::{Call, Effect, Progress};
use crate::event::{Event, What};
use crate::failure::{Failure, FailureKind};
use crate::kept::Kept;
use crate::ledger::Reservation;
use crate::now_ms;
use crate::request::{EffectRequest, Nature, Request};
use crate::scheduler::{RequestId, without_attempts};
use crate::secrets::IN_THE_INPUT;
use crate::usage::Usage;

/// An effect that may start once the journal is committed.
pub(super) struct Cleared {
    pub(super) id: RequestId,
    pub(super) effect: Arc<dyn Effect>,
    pub(super) digest: Option<Text>,
    pub(super) reservation: Option<Reservation>,
}

#[derive(Default)]
pub(super) struct Flights {
    /// They run in the driver's own task, so a result wakes no other thread.
    pub(super) futures: FuturesUnordered<BoxFuture<'static, Landed>>,
    /// Boxed, as the map makes room for four at once and most runs have one.
    by_id: HashMap<RequestId, Box<Flight>>,
    /// By a node's time-out: the milliseconds that its calls have excused.
    excused: HashMap<RequestId, Arc<AtomicU64>>,
    pub(super) kept: Kept,
}

struct Flight {
    abort: AbortHandle,
    digest: Option<Text>,
    reservation: Option<Reservation>,
    began: Instant,
    writes: bool,
    is_interruptible: bool,
    /// What to deliver in place of its result, when it has been aborted.
    verdict: Option<Failure>,
}

pub(super) struct Landed {
    pub(super) id: RequestId,
    /// None if it was aborted.
    pub(super) result: Option<Result<Value, Failure>>,
    pub(super) usage: Usage,
}

impl Flights {
    /// Awaits the store while the effects go on. One of them may be in line for it too, and tokio keeps a lock for the
    /// first in line even if nothing polls that.
    pub(super) async fn beside<T>(&mut self, mut work: Pin<&mut impl Future<Output = T>>) -> T {
        let mut landed: Vec<BoxFuture<'static, Landed>> = Vec::new();
        let done = loop {
            tokio::select! {
                biased;
                done = &mut work => break done,
                Some(one) = self.futures.next() => landed.push(Box::pin(std::future::ready(one))),
            }
        };
        self.futures.extend(landed);
        done
    }

    pub(super) fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    /// How much later than planned a timer that is due should fire.
    pub(super) fn postponement(&mut self, timer: RequestId, is_pending: bool) -> u64 {
        let excused = self.excused.get(&timer).filter(|_| is_pending).map_or(0, |ms| ms.swap(0, Ordering::Relaxed));
        if excused == 0 {
            self.excused.remove(&timer);
        }
        excused
    }

    pub(super) fn abort(&self, id: RequestId) {
        self.by_id.get(&id).iter().for_each(|flight| flight.abort.abort());
    }

    pub(super) fn abort_all_but_writes(&self) {
        self.by_id.values().filter(|flight| !flight.writes).for_each(|flight| flight.abort.abort());
    }

    /// Stops the calls that a person may interrupt, and says whether there were any.
    pub(super) fn interrupt(&mut self) -> bool {
        let interrupt = |flight: &mut Box<Flight>| {
            flight.verdict = Some(super::people::interrupted());
            flight.abort.abort();
        };
        self.by_id.values_mut().filter(|flight| flight.is_interruptible).map(interrupt).count() > 0
    }
}

impl Driver {
    pub(super) fn launch(&mut self, cleared: Cleared) {
        let (id, effect) = (cleared.id, cleared.effect.clone());
        let Some((request, call, registration)) = self.board(cleared) else { return };
        let span = self.spans.of_effect(&call.kept.1);
        let flight = async move {
            let result = Abortable::new(perform(&*effect, &request, &call), registration).await.ok();
            Landed { id, result, usage: call.usage() }
        };
        self.flights.futures.push(Box::pin(flight.instrument(span)));
    }

    /// Counts the effect as under way, and gives what it takes to perform it.
    pub(super) fn board(&mut self, cleared: Cleared) -> Option<(EffectRequest, Call, AbortRegistration)> {
        let Cleared { id, digest, reservation, .. } = cleared;
        let pending = self.run.scheduler.pending(id)?;
        let Request::Effect(request) = pending.request.clone() else { return None };
        let writes = request.nature == Nature::Writes;
        // The tag keeps two runs that were given the same id from sharing keys.
        let given = self.run.scheduler.given();
        let key = digest
            .as_ref()
            .filter(|_| writes)
            .map(|digest| hash(&[&given.run, &given.secret_tag, &without_attempts(&pending.address), digest], 32));
        let mut call = Call::new(self.setting.clone(), key.unwrap_or_default());
        if let Some(timer) = self.run.scheduler.timeout_of(pending) {
            call.excused = self.flights.excused.entry(timer).or_default().clone();
        }
        call.room = reservation.as_ref().map(|reservation| reservation.room).unwrap_or_default();
        call.kept = (self.flights.kept.clone(), pending.address.clone());
        if let Some(observer) = self.host.observer.clone() {
            let (address, node) = (pending.address.clone(), self.run.scheduler.node_of(pending).label().clone());
            call = call.heard_by(move |progress| {
                observer(Event { at: now_ms(), what: progress_event(address.clone(), node.clone(), progress) })
            });
        }
        let (abort, registration) = AbortHandle::new_pair();
        let is_interruptible = pending.on_failure.is_interruptible();
        let began = self.clock.instant();
        let flight = Flight { abort, digest, reservation, began, writes, is_interruptible, verdict: None };
        self.flights.by_id.insert(id, flight.into());
        Some((request, call, registration))
    }

    pub(super) fn land(&mut self, Landed { id, result, usage }: Landed) {
        let Some(flight) = self.flights.by_id.remove(&id) else { return };
        let Flight { digest, reservation, began, verdict, is_interruptible, .. } = *flight;
        // This may be an agent's last answer, so a message that was posted before it must be read before it.
        if let Some(journal) = self.journal.as_mut().filter(|_| is_interruptible) {
            journal.look_afresh();
            self.next_mail = Instant::now();
        }
        let estimate = reservation.as_ref().map(|reservation| reservation.estimate);
        self.host.pool.iter().for_each(|pool| pool.spend(usage, estimate));
        reservation.into_iter().for_each(|reservation| self.run.ledger.release(reservation));
        let digest = digest.filter(|_| verdict.is_none());
        let Some(result) = verdict.map(Err).or(result) else { return self.spend(id, usage, estimate) };
        let took_ms = duration::millis(self.clock.instant() - began);
        self.arrived.push_back(Arrival { usage, estimate, took_ms, ..Arrival::of(id, digest, result) });
    }
}

/// Secrets get their values here, as the request leaves, and are masked before anything else sees the result.
pub(crate) async fn perform(effect: &dyn Effect, request: &EffectRequest, call: &Call) -> Result<Value, Failure> {
    let secrets = &call.setting.secrets;
    let arguments = secrets.reveal(&request.arguments).map_err(|name| {
        let lack = match name.starts_with(IN_THE_INPUT) {
            true => "the input holds a secret that is not set where this call is made".to_owned(),
            false => format!("the secret `{name}` is not set"),
        };
        Failure::new(FailureKind::Settings, format!("{lack}; set it in the environment or in `.env`"))
    })?;
    let performing = effect.perform(&arguments, call);
    let result = match request.timeout_ms.map(Duration::from_millis) {
        None => performing.await,
        Some(allowed) => tokio::time::timeout(allowed, performing).await.unwrap_or_else(|_| {
            Err(Failure {
                uncertain: true,
                ..Failure::new(FailureKind::Timeout, format!("it timed out after {}", duration::show(allowed)))
            })
        }),
    };
    let taken_back =
        |value| if effect.hands_keys_on(&arguments) { secrets.take_back(value, &arguments) } else { value };
    match result.map(taken_back) {
        Ok(value) => secrets.mask(&value).within_limits().map_err(|error| Failure { uncertain: true, ..error.into() }),
        Err(failure) => Err(Failure { message: secrets.mask_text(&failure.message), ..failure }),
    }
}

pub(crate) fn progress_event(address: Text, node: Text, progress: Progress) -> What {
    match progress {
        Progress::Text(text) => What::Text { address, node, text },
        Progress::Reasoning(text) => What::Reasoning { address, node, text },
        Progress::Retrying(why) => What::Retrying { address, node, why },
        Progress::Warning(text) => What::Warning { node, text: text.into() },
    }
}
