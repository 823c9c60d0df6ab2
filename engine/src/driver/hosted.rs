//! The driver with no clock, journal or effects of its own, for a cluster to step. It decides as the tokio loop does, and
//! the same calls in the same order always give the same orders.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::{Arc, Weak};

use futures_util::future::AbortHandle;
use serde::{Deserialize, Serialize};
use wf_dsl::{Limits, Text, duration};

use super::ending::{Ending, GRACE};
use super::flights::{Cleared, Landed};
use super::{Clock, Driver, Host, is_wanted};
use crate::batch::Pool;
use crate::effect::Progress;
use crate::event::What;
use crate::failure::Failure;
use crate::ledger::{Ledger, Lessons};
use crate::registry::Registry;
use crate::remote::{Dossier, Errand, Landing, Letter, Note, Site};
use crate::replay::{ReplayError, Replayed, compile_stored};
use crate::report::Status;
use crate::run::Workflow;
use crate::scheduler::RequestId;
use crate::secrets::Secrets;
use crate::store::{Bequest, Entry, Mail, Record, Standing, with_documents};
use crate::usage::Usage;

/// How many slices of pure nodes one step runs, before the cluster gets its turn. A step holds up its worker's other
/// runs, hears no cancel, and is begun again if it takes too long.
const SLICES_AT_A_TIME: usize = 8;
/// A cluster bounds how much a run may have under way, and how large its history may grow meanwhile.
const MOST_UNDER_WAY: usize = 200;

/// What a row may use of its batch's limits: what is left of `limits` after `taken`.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Allowance {
    pub(crate) limits: Limits,
    pub(crate) taken: Usage,
    pub(crate) lessons: Lessons,
    /// Other rows run beside it, so each call must fit at its worst.
    pub(crate) has_company: bool,
}

/// What a driver knows beyond its journal, and hands to one that takes its place.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Baton {
    pub redo: bool,
    pub allowance: Option<Allowance>,
}

pub enum Order {
    Perform(RequestId, Box<Errand>),
    Cancel(RequestId),
    /// The visit that made this request has ended, so a worker can drop what it keeps for it.
    Release(Text),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    /// Step again when something lands or is heard, and at this time at the latest.
    Until(Option<u64>),
    /// Nothing is under way, so another driver can take over from the journal.
    Drained,
    /// The dossier says how. A run that waits should be woken at this time.
    Stopped(Option<u64>),
}

/// A run's workflow, compiled from its journal.
pub struct Stage {
    workflow: Workflow,
    of_batch: Vec<Record>,
    pub site: Site,
}

impl Stage {
    /// For the run as it will be after `opening`. A row's Documents are in the journal `of_batch`.
    pub fn new(
        dossier: &Dossier,
        opening: &[Record],
        of_batch: &[Record],
        registry: Arc<Registry>,
    ) -> Result<Stage, ReplayError> {
        let records = Stage::whole(dossier.records.iter().chain(opening).cloned().collect(), of_batch);
        let start = records.iter().rposition(|record| matches!(record.entry, Entry::Started(_)));
        let Some([documents, Record { entry: Entry::Started(beginning), .. }, ..]) =
            start.and_then(|start| records.get(start.checked_sub(1)?..))
        else {
            return Err(ReplayError { run: dossier.summary.id.clone(), why: "it has no start".to_owned() });
        };
        let workflow = compile_stored(&documents.value, registry);
        Ok(Stage { site: Site::new(&workflow, beginning), workflow, of_batch: of_batch.to_vec() })
    }

    fn whole(records: Vec<Record>, of_batch: &[Record]) -> Vec<Record> {
        if of_batch.is_empty() { records } else { with_documents(records, of_batch) }
    }
}

pub struct Hosted {
    driver: Driver,
    site: Site,
    allowance: Option<Allowance>,
    is_catching_up: bool,
    mail: Vec<Mail>,
    /// Each with its address and its node.
    under_way: BTreeMap<RequestId, (AbortHandle, Text, Text)>,
    /// Requests whose worker keeps something for their visit, each with a token that lasts as long as that visit.
    kept: Vec<(Text, Weak<()>)>,
    /// With the time until which its writes may end.
    ending: Option<(Ending, u64)>,
    orders: Vec<Order>,
    notes: Vec<Note>,
}

impl Hosted {
    /// Goes on from the end of the dossier's journal.
    pub fn new(stage: Stage, dossier: &Dossier, baton: Baton, now_ms: u64) -> Result<Hosted, ReplayError> {
        let Stage { workflow, of_batch, mut site } = stage;
        let records = Stage::whole(dossier.records.clone(), &of_batch);
        let mut run = Replayed::with(&dossier.summary.id, &records, |_| workflow, None)?;
        run.time_ms = dossier.summary.standing.time_ms;
        site.model.clone_from(&run.beginning.model);
        let setting = Arc::new(run.setting(Secrets::new(run.handles(), [])));
        let mut host = Host { redo: baton.redo, ..Host::default() };
        host.pool = baton.allowance.map(|Allowance { limits, taken, lessons, has_company }| {
            Pool::new(limits, Ledger::after(taken, lessons).in_company(has_company))
        });
        Ok(Hosted {
            driver: Driver { held: Some(Vec::new()), ..Driver::new(run, setting, host, Clock::given(now_ms)) },
            site,
            allowance: baton.allowance,
            is_catching_up: true,
            mail: Vec::new(),
            under_way: BTreeMap::new(),
            kept: Vec::new(),
            ending: None,
            orders: Vec::new(),
            notes: Vec::new(),
        })
    }

    pub fn site(&self) -> &Site {
        &self.site
    }

    pub fn set_time(&mut self, now_ms: u64) {
        self.driver.clock.set(now_ms);
    }

    pub fn hear(&mut self, Letter { mail, stops, .. }: Letter) {
        self.mail.extend(mail);
        if stops {
            self.driver.stop.get_or_insert((Status::Interrupted, None));
        }
    }

    /// The mail that came too late for this driver, as while a run that stops lets its writes end.
    pub fn unheard(&mut self) -> Option<Letter> {
        Some(Letter { mail: std::mem::take(&mut self.mail), ..Letter::default() }).filter(|letter| !letter.is_empty())
    }

    pub fn land(&mut self, id: RequestId, Landing { result, usage, said, keeps }: Landing) {
        let Some((_, address, node)) = self.under_way.remove(&id) else { return };
        if keeps {
            let token = Arc::downgrade(&self.driver.flights.kept.get::<()>(&address));
            if !self.kept.iter().any(|(_, known)| known.ptr_eq(&token)) {
                self.kept.push((address.clone(), token));
            }
        }
        let note = |progress| Note { before: 0, address: address.clone(), node: node.clone(), progress };
        self.notes.extend(said.into_iter().map(note));
        self.driver.land(Landed { id, result: Some(result), usage });
    }

    /// Its worker has gone, and it is not known how it ended. That is what a crash leaves, so it is taken up as a resume
    /// would take it up, but that no earlier leave to redo covers it.
    pub fn lose(&mut self, id: RequestId) {
        let driver = &mut self.driver;
        if self.under_way.remove(&id).is_some() {
            driver.land(Landed { id, result: None, usage: Usage::default() });
            driver.host.redo = false;
            driver.approved.remove(&id);
            driver.dispatch(id);
        }
    }

    pub fn warn(&mut self, text: String) {
        self.driver.tell(What::Warning { node: Text::default(), text: text.into() });
    }

    /// The batch's limit, if this row has come to the end of its allowance.
    pub fn reached(&self) -> Option<Failure> {
        self.driver.host.pool.as_ref()?.reached().cloned()
    }

    /// Does all that can be done now, and adds that to the dossier. While it `drains`, no effect starts.
    pub fn step(&mut self, dossier: &mut Dossier, drains: bool) -> (Vec<Order>, Pause) {
        let now = self.driver.clock.now_ms();
        let mut pause = Pause::Until(Some(now));
        let mut slices = 0;
        while slices < SLICES_AT_A_TIME {
            match self.turn(dossier, drains) {
                ControlFlow::Break(found) => {
                    pause = found;
                    break;
                }
                ControlFlow::Continue(is_idle) => slices += usize::from(!is_idle),
            }
        }
        let driver = &mut self.driver;
        if let Pause::Stopped(_) = pause {
            self.orders.extend(std::mem::take(&mut self.under_way).into_keys().map(Order::Cancel));
            driver.flights.kept.keep_for(std::iter::empty);
        } else {
            dossier.summary.standing = driver.standing();
            driver.flights.kept.keep_for(|| driver.run.scheduler.all_pending().map(|(_, pending)| &*pending.address));
        }
        let ended = self.kept.extract_if(.., |(_, token)| token.strong_count() == 0);
        self.orders.extend(ended.map(|(request, _)| Order::Release(request)));
        for event in std::mem::take(&mut driver.events) {
            if let What::Warning { node, text } = event.what {
                let progress = Progress::Warning(text.to_string());
                self.notes.push(Note { before: 0, address: Text::default(), node, progress });
            }
        }
        let before = dossier.records.len();
        dossier.notes.extend(self.notes.drain(..).map(|note| Note { before, ..note }));
        dossier.record(driver.held.replace(Vec::new()).unwrap_or_default(), now);
        (std::mem::take(&mut self.orders), pause)
    }

    /// For the driver that takes over once this one is drained.
    pub fn baton(&self) -> Baton {
        let pool = self.allowance.zip(self.driver.host.pool.as_ref());
        let allowance =
            pool.map(|(allowance, pool)| Allowance { taken: pool.total(), lessons: pool.lessons(), ..allowance });
        Baton { redo: self.driver.host.redo, allowance }
    }

    /// One turn of the loop. To go on, it says whether the scheduler has done all that it can.
    fn turn(&mut self, dossier: &mut Dossier, drains: bool) -> ControlFlow<Pause, bool> {
        self.cancel_aborted();
        if self.ending.is_some() {
            return self.wind_down(dossier);
        }
        let driver = &mut self.driver;
        let now = driver.clock.now_ms();
        let flow = driver.work(&mut self.is_catching_up);
        if let ControlFlow::Continue(is_idle) = flow {
            driver.hear(self.mail.extract_if(.., |mail| is_wanted(mail, is_idle)).collect(), is_idle);
        }
        let is_idle = flow == ControlFlow::Continue(true);
        if flow.is_break() || driver.stop.is_some() {
            // A row that has only outgrown its share will go on, so its `on_failure` is not told.
            let has_outgrown = self.allowance.is_some_and(|allowance| allowance.has_company)
                && driver.host.pool.as_ref().is_some_and(|pool| pool.reached().is_some());
            let stop = flow
                .break_value()
                .or_else(|| if has_outgrown { driver.stop.take() } else { driver.take_stop(is_idle) });
            self.ending =
                stop.map(|(status, error)| (driver.begin_to_end(status, error), now + duration::millis(GRACE)));
            return ControlFlow::Continue(true);
        }
        if self.cancel_aborted() || is_idle && !self.driver.arrived.is_empty() {
            return ControlFlow::Continue(is_idle);
        }
        // Leave to redo a write is in no journal, so that write starts before the driver hands over.
        let drains = drains && !self.driver.queued.iter().any(|(id, _)| self.driver.approved.contains(id));
        let room = if drains { 0 } else { MOST_UNDER_WAY.saturating_sub(self.under_way.len()) };
        self.driver.clear_for_start(room).into_iter().for_each(|cleared| self.launch(cleared));
        let driver = &mut self.driver;
        if !is_idle || !driver.arrived.is_empty() || driver.stop.is_some() {
            return ControlFlow::Continue(is_idle);
        }
        if drains && self.under_way.is_empty() {
            return ControlFlow::Break(Pause::Drained);
        }
        if !driver.is_working() {
            return ControlFlow::Continue(true);
        }
        let out_of_time = driver.time_left().map(|left| now.saturating_add(duration::millis(left)));
        ControlFlow::Break(Pause::Until(driver.timers_ahead().0.into_iter().chain(out_of_time).min()))
    }

    fn wind_down(&mut self, dossier: &mut Dossier) -> ControlFlow<Pause, bool> {
        let driver = &mut self.driver;
        let (is_done, now) = (driver.wind_down(), driver.clock.now_ms());
        let Some((ending, _)) = self.ending.take_if(|(_, deadline)| is_done || *deadline <= now) else {
            return match driver.arrived.is_empty() {
                true => ControlFlow::Break(Pause::Until(self.ending.as_ref().map(|(_, deadline)| *deadline))),
                false => ControlFlow::Continue(false),
            };
        };
        let report = driver.end(ending);
        let is_work = |id| driver.run.scheduler.pending(id).is_some_and(|timer| !timer.purpose.is_deadline());
        let timers = driver.timers.iter().filter(|(_, id)| is_work(*id)).map(|(due, _)| *due);
        let due = timers.chain(report.waiting.iter().filter_map(|waiting| waiting.deadline)).min();
        if report.status == Status::Succeeded {
            dossier.bequests = Bequest::all_of(&driver.run);
        }
        (dossier.summary.standing, dossier.output) = (Standing::of_report(&report), report.output);
        ControlFlow::Break(Pause::Stopped(due))
    }

    fn launch(&mut self, cleared: Cleared) {
        let (id, effect) = (cleared.id, cleared.effect.clone());
        let Some((request, call, registration)) = self.driver.board(cleared) else { return };
        let scheduler = &self.driver.run.scheduler;
        let node = scheduler.pending(id).map(|pending| scheduler.node_of(pending).label().clone()).unwrap_or_default();
        let (address, key, room) = (call.kept.1.clone(), call.idempotency_key.clone(), call.room);
        self.under_way.insert(id, (registration.handle(), address.clone(), node));
        let runs_anywhere = effect.runs_anywhere(&request.arguments);
        let errand = Errand { site: self.site.clone(), address, request, key, room, runs_anywhere };
        self.orders.push(Order::Perform(id, errand.into()));
    }

    /// Says whether there were any.
    fn cancel_aborted(&mut self) -> bool {
        let aborted: Vec<_> = self.under_way.extract_if(.., |_, (abort, ..)| abort.is_aborted()).collect();
        for (id, _) in &aborted {
            self.driver.land(Landed { id: *id, result: None, usage: Usage::default() });
            self.orders.push(Order::Cancel(*id));
        }
        !aborted.is_empty()
    }
}
