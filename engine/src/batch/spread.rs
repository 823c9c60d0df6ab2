//! A batch on a cluster: which row runs next, and on what share of the limits. It has no clock and no I/O.
//!
//! Rows on different machines have no ledger in common, so each is lent a part of what is left. One that needs more
//! stops, and goes on later, alone and with all that is left.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};
use wf_dsl::Limits;

use super::{Tally, out_of_time, row_id};
use crate::failure::{Failure, FailureKind};
use crate::ledger::{Ledger, Spender};
use crate::remote::{Allowance, Dossier, Letter, Mark, Outcome, Pause, RowOrder, Summary};
use crate::report::{RunError, Status};
use crate::store::{Entry, Mail, Standing};
use crate::usage::Usage;

/// A cluster bounds how many children a workflow may have at once.
const MOST_AT_ONCE: usize = 1000;

#[derive(Default, Serialize, Deserialize)]
pub struct Spread {
    queue: VecDeque<RowOrder>,
    /// Those that have stopped as they need more than their share.
    alone: VecDeque<Mark>,
    /// Mail for rows that were busy when it came. It is looked at when they stop.
    #[serde(default)]
    late: Vec<(u32, Mail)>,
    /// When the time of the batch was last brought up to date.
    since: u64,
    stop: Option<(Status, Option<RunError>)>,
    reached: Option<Failure>,
    /// How many rows may run at once, since shares have proved too small for more.
    width: Option<usize>,
    #[serde(skip)]
    live: BTreeMap<u32, Loan>,
    /// For each row, the position of its last mark.
    #[serde(skip)]
    latest: BTreeMap<u32, usize>,
    /// The rows that are queued or run.
    #[serde(skip)]
    busy: BTreeSet<u32>,
    /// The rows that wait, by when they are to be woken.
    #[serde(skip)]
    sleepers: BTreeSet<(u64, u32)>,
}

struct Loan {
    lent: Usage,
    is_alone: bool,
    /// How many rows the limits were shared between.
    width: usize,
    /// The length of the row's journal as it started.
    base: usize,
}

/// A row to start.
pub struct Turn {
    pub index: u32,
    pub dossier: Dossier,
    pub letter: Letter,
    pub allowance: Option<Allowance>,
}

impl Spread {
    /// Call it first, on a new one or on one that was handed on.
    pub fn take_up(&mut self, batch: &mut Dossier, now: u64) {
        self.latest = batch.marks.iter().enumerate().map(|(at, mark)| (mark.index, at)).collect();
        self.busy =
            self.queue.iter().map(|order| order.index).chain(self.alone.iter().map(|mark| mark.index)).collect();
        let mut rows = Tally { total: batch.table.len() as u32, ..Tally::default() };
        let marks = self.latest.values().filter_map(|at| batch.marks.get(*at));
        for mark in marks.filter(|mark| !self.busy.contains(&mark.index)) {
            rows.count_of(mark.standing.status).into_iter().for_each(|count| *count += 1);
            self.sleepers.extend(mark.due.map(|due| (due, mark.index)));
        }
        batch.summary.batch.get_or_insert_default().rows = rows;
        let standing = &mut batch.summary.standing;
        (standing.status, standing.error, self.since) = (Status::Running, None, now);
    }

    pub fn hear(&mut self, batch: &mut Dossier, letter: Letter, now: u64) {
        if letter.base == batch.records.len() {
            batch.record(letter.opening, now);
        }
        if letter.mail.contains(&Mail::Cancel) {
            self.stop = Some((Status::Cancelled, None));
        } else if letter.stops {
            self.stop.get_or_insert((Status::Interrupted, None));
        }
        let facts = batch.summary.batch.get_or_insert_default();
        if let Some(given) = letter.facts {
            (facts.out, facts.concurrency) = (given.out, given.concurrency);
        }
        letter.rows.into_iter().for_each(|order| self.enqueue(batch, order));
    }

    fn enqueue(&mut self, batch: &mut Dossier, order: RowOrder) {
        let mark = self.last_mark(&batch.marks, order.index);
        // Another process has had the row go on since the sender read it.
        let is_stale = mark.and_then(|mark| mark.length).is_some_and(|length| length != order.letter.base);
        if is_stale || self.busy.contains(&order.index) {
            self.late.extend(order.letter.mail.into_iter().map(|mail| (order.index, mail)));
            self.answer_late(batch, order.index);
        } else {
            self.admit(batch, order);
        }
    }

    /// Has a row that has stopped go on with the answers that it still waits for.
    fn answer_late(&mut self, batch: &mut Dossier, index: u32) {
        let Some(mark) = self.last_mark(&batch.marks, index).filter(|_| !self.busy.contains(&index)) else { return };
        // A write may have been repeated since, and be in doubt anew under the same id.
        let is_open = |to: &str| mark.standing.waiting.iter().any(|waiting| waiting.id == to && !waiting.in_doubt);
        let late = self.late.extract_if(.., |(row, _)| *row == index).map(|(_, mail)| mail);
        let mail: Vec<_> = late.filter(|mail| matches!(mail, Mail::Answer { to, .. } if is_open(to))).collect();
        if !mail.is_empty() && mark.standing.status == Status::Waiting && !mark.records.is_empty() {
            let order = mark.order(Letter { mail, ..Letter::default() });
            self.admit(batch, order);
        }
    }

    fn admit(&mut self, batch: &mut Dossier, order: RowOrder) {
        self.busy.insert(order.index);
        if let Some(mark) = self.last_mark(&batch.marks, order.index) {
            let count = batch.summary.batch.get_or_insert_default().rows.count_of(mark.standing.status);
            count.into_iter().for_each(|count| *count = count.saturating_sub(1));
            self.sleepers.remove(&(mark.due.unwrap_or_default(), mark.index));
        }
        if order.letter.mail.is_empty() { self.queue.push_back(order) } else { self.queue.push_front(order) }
    }

    fn last_mark<'a>(&self, marks: &'a [Mark], index: u32) -> Option<&'a Mark> {
        marks.get(*self.latest.get(&index)?)
    }

    fn next_waking(&self) -> Option<u64> {
        self.sleepers.first().map(|(due, _)| *due)
    }

    /// Wakes the rows whose time has come, and says when to call this again.
    pub fn tick(&mut self, batch: &mut Dossier, now: u64) -> Option<u64> {
        let later = self.sleepers.split_off(&(now.saturating_add(1), 0));
        for (_, index) in std::mem::replace(&mut self.sleepers, later) {
            let wake = |mark: &Mark| mark.order(Letter { base: mark.records.len(), ..Letter::wake() });
            self.last_mark(&batch.marks, index).map(wake).into_iter().for_each(|order| self.enqueue(batch, order));
        }
        self.spend_time(batch, now).into_iter().chain(self.next_waking()).min()
    }

    /// Adds the time since the last call, and says when the limit on time will be reached.
    fn spend_time(&mut self, batch: &mut Dossier, now: u64) -> Option<u64> {
        let limit = limits_of(batch).time_ms;
        let time_ms = &mut batch.summary.standing.time_ms;
        *time_ms += now.saturating_sub(std::mem::replace(&mut self.since, now));
        batch.summary.updated = now;
        let limit = limit.filter(|_| self.stop.is_none())?;
        if *time_ms >= limit && !self.is_over() {
            self.stop = Some((Status::Failed, Some(out_of_time(limit))));
        }
        Some(now.saturating_add(limit.saturating_sub(*time_ms)))
    }

    /// Whether the rows that run must be told to stop.
    pub fn is_stopping(&self) -> bool {
        self.stop.is_some()
    }

    pub fn is_over(&self) -> bool {
        let has_more = !self.queue.is_empty() || !self.alone.is_empty();
        self.live.is_empty() && (!has_more || self.stop.is_some() || self.reached.is_some())
    }

    pub fn next(&mut self, batch: &mut Dossier) -> Option<Turn> {
        let slots = batch.summary.batch.as_ref().map_or(1, |facts| facts.concurrency).clamp(1, MOST_AT_ONCE);
        let slots = slots.min(self.width.unwrap_or(slots));
        let is_held = self.live.values().any(|loan| loan.is_alone) || !self.alone.is_empty() && !self.live.is_empty();
        if self.stop.is_some() || self.reached.is_some() || is_held || self.live.len() >= slots {
            return None;
        }
        let (sharers, order, home) = match self.alone.pop_front() {
            Some(mark) => (1, mark.order(Letter::resume(mark.records.len())), mark.home),
            None => {
                let (sharers, order) = (self.queue.len().min(slots - self.live.len()), self.queue.pop_front()?);
                let home = self.last_mark(&batch.marks, order.index).and_then(|mark| mark.home.clone());
                (sharers, order, home)
            }
        };
        let RowOrder { index, records, standing, letter } = order;
        let (allowance, lent) = self.lend(batch, sharers);
        let is_alone = allowance.is_some_and(|allowance| !allowance.has_company);
        self.live.insert(index, Loan { lent, is_alone, width: sharers + self.live.len(), base: records.len() });
        batch.live = self.live.keys().copied().collect();
        let summary = Summary {
            id: row_id(&batch.summary.id, index),
            standing: standing.unwrap_or(Standing::of(Status::Running)),
            batch: None,
            length: records.len(),
            ..batch.summary.clone()
        };
        Some(Turn { index, dossier: Dossier { home, ..Dossier::new(summary, records) }, letter, allowance })
    }

    /// An even part of what is neither spent nor lent, if tokens or cost are limited.
    fn lend(&self, batch: &Dossier, sharers: usize) -> (Option<Allowance>, Usage) {
        let (limits, mut taken) = (limits_of(batch), batch.summary.standing.usage);
        if limits.tokens.is_none() && limits.cost.is_none() {
            return (None, Usage::default());
        }
        self.live.values().for_each(|loan| taken += loan.lent);
        let free_tokens = limits.tokens.map_or(0, |limit| limit.saturating_sub(taken.tokens()));
        let free_cost = limits.cost.map(|limit| (limit - taken.cost.unwrap_or(0.0)).max(0.0));
        let (tokens, cost) = (free_tokens / sharers as u64, free_cost.map(|free| free / sharers as f64));
        let has_company = sharers > 1 || !self.live.is_empty();
        let rest = free_cost.zip(cost).map(|(free, lent)| free - lent);
        taken += Usage { input_tokens: free_tokens - tokens, cost: rest, ..Usage::default() };
        (
            Some(Allowance { limits, taken, lessons: batch.lessons, has_company }),
            Usage { input_tokens: tokens, cost, ..Usage::default() },
        )
    }

    /// The row has stopped. It has no outcome if it was cut off from outside.
    pub fn ended(&mut self, batch: &mut Dossier, index: u32, outcome: Option<Outcome>) {
        let Some(loan) = self.live.remove(&index) else { return };
        batch.live = self.live.keys().copied().collect();
        let Some(Outcome { dossier, reached, due }) = outcome else {
            return self.mark(batch, Mark::cut_off(index));
        };
        let Dossier { mut records, summary: Summary { standing, .. }, home, output, .. } = dossier;
        let mut ledger = Ledger::after(batch.summary.standing.usage, batch.lessons);
        for record in records.iter().skip(loan.base) {
            if let Entry::Result { usage, estimate, .. } = &record.entry {
                ledger.spend([Spender::Run], *usage, *estimate);
            }
        }
        (batch.summary.standing.usage, batch.lessons) = (ledger.total(), ledger.lessons());
        let (limits, length) = (limits_of(batch), Some(records.len()));
        let is_limited = standing.error.as_ref().is_some_and(|error| error.kind == FailureKind::Limit);
        if standing.status == Status::Succeeded {
            records = Vec::new();
        }
        let due = due.filter(|_| standing.status == Status::Waiting);
        let mark = Mark { index, length, standing, home, output, records, due };
        if is_limited && !loan.is_alone && (limits.tokens.is_some() || limits.cost.is_some()) {
            if reached.is_some() {
                self.width = Some((loan.width / 2).clamp(1, self.width.unwrap_or(usize::MAX)));
            }
            return self.alone.push_back(mark);
        }
        self.reached = self.reached.take().or(reached);
        self.mark(batch, mark);
        self.answer_late(batch, index);
    }

    fn mark(&mut self, batch: &mut Dossier, mark: Mark) {
        let rows = &mut batch.summary.batch.get_or_insert_default().rows;
        rows.count_of(mark.standing.status).into_iter().for_each(|count| *count += 1);
        if let Some(former) = self.latest.insert(mark.index, batch.marks.len()).and_then(|at| batch.marks.get_mut(at)) {
            former.records = Vec::new();
        }
        self.busy.remove(&mark.index);
        self.sleepers.extend(mark.due.map(|due| (due, mark.index)));
        batch.marks.push(mark);
    }

    /// Says whether the batch stays open, for rows that wait, and until when.
    pub fn finish(mut self, batch: &mut Dossier) -> Pause {
        batch.marks.extend(std::mem::take(&mut self.alone));
        // The rows that never had their turn stand as they did.
        self.queue.clear();
        self.take_up(batch, self.since);
        let rows = batch.summary.batch.get_or_insert_default().rows;
        let stays_open = rows.waiting > 0 && self.stop.is_none() && self.reached.is_none();
        let pause = if stays_open { Pause::Until(self.next_waking()) } else { Pause::Stopped(None) };
        let standing = &mut batch.summary.standing;
        (standing.status, standing.error) = rows.ending(self.stop, self.reached.as_ref());
        pause
    }
}

fn limits_of(batch: &Dossier) -> Limits {
    let limits = batch.records.iter().rev().find_map(|record| match &record.entry {
        Entry::Started(beginning) => Some(beginning.given.surroundings.limits),
        _ => None,
    });
    limits.unwrap_or_default()
}
