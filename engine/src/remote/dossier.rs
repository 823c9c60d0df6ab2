//! What a cluster keeps of a run, and what it is told. These cross between versions of `wf`: add only what has a default.

use std::collections::HashMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use wf_dsl::{Text, Value};

use crate::VERSION;
use crate::batch::{Facts, RowInput};
use crate::effect::Progress;
use crate::failure::{Failure, FailureKind};
use crate::ledger::Lessons;
use crate::report::{RunError, Status};
use crate::scheduler::Surroundings;
use crate::store::{Bequest, Entry, Mail, Record, Standing};

/// A run as lists show it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Summary {
    pub id: String,
    pub workflow: String,
    pub folder: PathBuf,
    pub file: PathBuf,
    pub started: u64,
    pub updated: u64,
    pub standing: Standing,
    pub batch: Option<Facts>,
    /// How many records its journal has.
    pub length: usize,
    /// Its questions are too large to be listed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) lacks_questions: bool,
}

impl Summary {
    /// Without what may be large. The run itself has the whole.
    #[must_use]
    pub fn shortened(mut self) -> Summary {
        self.lacks_questions |= !std::mem::take(&mut self.standing.waiting).is_empty();
        if let Some(error) = &mut self.standing.error {
            error.message.truncate(error.message.floor_char_boundary(1000));
        }
        self
    }

    /// Whether something waits in it that only the run itself can show.
    pub(crate) fn hides_questions(&self) -> bool {
        self.lacks_questions || self.batch.as_ref().is_some_and(|facts| facts.rows.waiting > 0)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Dossier {
    /// First, so that two copies of a journal that has grown begin with the same bytes.
    pub records: Vec<Record>,
    pub table: Vec<RowInput>,
    pub summary: Summary,
    pub output: Value,
    /// The `state` that it has left.
    pub bequests: Vec<Bequest>,
    pub notes: Vec<Note>,
    pub home: Option<Home>,
    /// Of a batch: how its rows have stopped, in that order; and the rows that are running.
    pub marks: Vec<Mark>,
    pub live: Vec<u32>,
    /// Tells these `marks` from those of a former opening of the batch.
    pub session: u64,
    pub(crate) lessons: Lessons,
}

/// What a run ends with on the cluster, however it has stopped.
#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub dossier: Dossier,
    /// Of a row: the limit of its batch that stopped it, and when to wake it.
    pub reached: Option<Failure>,
    pub due: Option<u64>,
}

/// The worker that has a run's workspace.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Home {
    pub queue: String,
    /// Until then, any other worker will do as well.
    pub is_written: bool,
    /// It seems to be gone, and the run cannot go on without it.
    pub is_awaited: bool,
}

/// What a run has told that its journal does not hold.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Note {
    /// The position of the record that follows it.
    pub(crate) before: usize,
    pub(crate) address: Text,
    pub(crate) node: Text,
    pub(crate) progress: Progress,
}

/// How a row has stopped. The server forgets a row's workflow before its batch's, so this holds all that is still needed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Mark {
    pub(crate) index: u32,
    /// That of its journal. None if the row was cut off from outside, so that only it can tell.
    pub(crate) length: Option<usize>,
    pub(crate) standing: Standing,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) home: Option<Home>,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub(crate) output: Value,
    /// Its journal, while it can go on from there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) records: Vec<Record>,
    /// When to wake it, if it waits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) due: Option<u64>,
}

impl Mark {
    pub(crate) fn new(index: u32, length: Option<usize>, standing: Standing) -> Mark {
        Mark { index, length, standing, home: None, output: Value::Null, records: Vec::new(), due: None }
    }

    pub(crate) fn cut_off(index: u32) -> Mark {
        Mark::new(index, None, Standing::of(Status::Interrupted))
    }

    /// Has the row go on from here.
    pub(crate) fn order(&self, letter: Letter) -> RowOrder {
        RowOrder { index: self.index, records: self.records.clone(), standing: Some(self.standing.clone()), letter }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Letter {
    /// How many records the sender knew of.
    pub base: usize,
    /// The records that start or resume the run. They count only if they follow the last that it has.
    pub opening: Vec<Record>,
    pub redo: bool,
    pub mail: Vec<Mail>,
    pub stops: bool,
    /// To a batch: the rows to run, and its settings.
    pub rows: Vec<RowOrder>,
    pub facts: Option<Facts>,
    /// Another machine may have taken the run further than the sender's copy, so that cannot stand in for the cluster's.
    #[serde(skip)]
    pub may_be_behind: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RowOrder {
    pub(crate) index: u32,
    pub(crate) records: Vec<Record>,
    pub(crate) standing: Option<Standing>,
    pub(crate) letter: Letter,
}

/// How much of a dossier its reader has.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    pub records: usize,
    pub table: usize,
    pub marks: usize,
    pub session: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct News {
    /// Its lists hold only what follows the cursor.
    pub part: Dossier,
    pub next: Cursor,
    pub has_more: bool,
}

impl Letter {
    pub fn cancel() -> Letter {
        Letter { mail: vec![Mail::Cancel], ..Letter::default() }
    }

    pub fn wake() -> Letter {
        Letter { mail: vec![Mail::Wake], ..Letter::default() }
    }

    pub(crate) fn resume(base: usize) -> Letter {
        let entry = Entry::Resumed { version: VERSION.into(), surroundings: Surroundings::default(), model: None };
        Letter { base, opening: vec![Record { at: 0, entry, value: Value::Null }], ..Letter::default() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.opening.is_empty() && self.mail.is_empty() && !self.stops && self.rows.is_empty()
    }

    /// Whether it asks for what a run that is running cannot do.
    pub fn needs_a_stop(&self) -> bool {
        self.redo || self.opening.iter().any(|record| matches!(record.entry, Entry::Started(_)))
    }
}

impl Dossier {
    pub fn new(summary: Summary, records: Vec<Record>) -> Dossier {
        let (table, output, bequests, notes, marks, live, lessons) = Default::default();
        Dossier { records, table, summary, output, bequests, notes, home: None, marks, live, session: 0, lessons }
    }

    pub fn status(&self) -> Status {
        self.summary.standing.status
    }

    /// What to tell whoever follows it, if it stands still for want of one worker.
    pub(crate) fn hold_up(&self) -> Option<String> {
        let Home { queue, .. } = self.home.as_ref().filter(|home| home.is_awaited)?;
        let name = queue.rsplit_once('@').map_or(&**queue, |(_, name)| name);
        Some(format!(
            "`{}` waits for the worker that has its workspace; start that again, or one with its files and `--name {name}`",
            self.summary.id
        ))
    }

    pub(crate) fn record(&mut self, records: Vec<Record>, at: u64) {
        self.records.extend(records);
        (self.summary.length, self.summary.updated) = (self.records.len(), at);
    }

    /// For a run that nothing drives: the letter with which it goes on, if it does.
    pub fn receive(&mut self, letter: Letter, now: u64) -> Option<Letter> {
        let letter = match self.status() {
            Status::Succeeded | Status::Cancelled => return None,
            _ if !letter.opening.is_empty() && letter.base == self.records.len() => letter,
            _ if letter.mail.contains(&Mail::Cancel) => {
                let (record, standing) = self.summary.standing.cancelled(now);
                self.summary.standing = standing;
                self.record(vec![record], now);
                return None;
            }
            Status::Waiting => Letter { mail: letter.mail, stops: letter.stops, ..Letter::resume(self.records.len()) },
            _ => return None,
        };
        let standing = &mut self.summary.standing;
        (standing.status, standing.error, standing.waiting) = (Status::Running, None, Vec::new());
        self.summary.updated = now;
        Some(letter)
    }

    /// Records a start or a resume as of now, as time in a queue is not the run's, and with what a worker has `found` set.
    pub fn open(&mut self, mut opening: Vec<Record>, found: &Surroundings, now: u64) {
        if let Some(Record { at, entry, .. }) = opening.last_mut() {
            *at = now;
            match entry {
                Entry::Started(beginning) => {
                    beginning.given.started_ms = now;
                    beginning.given.surroundings.add(found);
                }
                Entry::Resumed { surroundings, .. } => surroundings.add(found),
                _ => {}
            }
        }
        self.record(opening, now);
    }

    /// A run succeeds only with its `state`. A resume has nothing left to do but to keep that.
    pub fn fail_to_bequeath(&mut self, why: &str) {
        let message = format!("the run's `state` cannot be kept: {why}");
        let standing = &mut self.summary.standing;
        standing.error = Some(RunError { node: None, kind: FailureKind::Settings, message, help: None });
        (standing.status, self.output, self.bequests) = (Status::Failed, Value::Null, Vec::new());
    }

    /// What drove it is gone, and did not record a stop.
    pub fn cut_off(&mut self) {
        self.marks.extend(std::mem::take(&mut self.live).into_iter().map(Mark::cut_off));
        if self.status() == Status::Running {
            self.summary.standing.status = Status::Interrupted;
        }
    }

    /// Whether it holds all that the cluster's last copy does.
    pub fn is_up_to(&self, former: &Dossier) -> bool {
        let here = self.last_marks();
        let is_here = |mark: &Mark| match here.get(&mark.index) {
            Some(here) => here.standing.status == Status::Succeeded || mark.length <= here.length,
            None => mark.length.is_none(),
        };
        former.records.len() <= self.records.len() && former.marks.iter().all(is_here)
    }

    fn last_marks(&self) -> HashMap<u32, &Mark> {
        self.marks.iter().map(|mark| (mark.index, mark)).collect()
    }

    /// Takes from the cluster's last copy what a store lacks: where the workspaces are, and what is kept of each row.
    pub fn complete_from(&mut self, former: &Dossier) {
        self.home.clone_from(&former.home);
        let theirs = former.last_marks();
        let homes: HashMap<u32, &Home> =
            former.marks.iter().filter_map(|mark| Some((mark.index, mark.home.as_ref()?))).collect();
        for mark in &mut self.marks {
            if let Some(whole) = theirs.get(&mark.index).filter(|theirs| theirs.length >= mark.length) {
                mark.clone_from(whole);
            }
            mark.home = homes.get(&mark.index).map(|home| (*home).clone());
        }
        let usage = &mut self.summary.standing.usage;
        if usage.tokens() < former.summary.standing.usage.tokens() {
            (*usage, self.lessons) = (former.summary.standing.usage, former.lessons);
        }
    }

    /// What follows `after`, up to about `bytes`.
    pub fn news(&self, after: Cursor, bytes: usize) -> News {
        /// About what a record or a mark takes besides its value.
        const FRAME: usize = 256;
        fn page<T: Clone>(all: &[T], from: usize, room: &mut usize, weight: impl Fn(&T) -> usize) -> Vec<T> {
            let fits = |item: &&T| std::mem::replace(room, room.saturating_sub(weight(item))) > 0;
            all.iter().skip(from).take_while(fits).cloned().collect()
        }
        let (mut room, first_mark) = (bytes, if after.session == self.session { after.marks } else { 0 });
        let of_record = |record: &Record| FRAME + record.value.weight();
        let of_mark = |mark: &Mark| FRAME + mark.output.weight() + mark.records.iter().map(of_record).sum::<usize>();
        let records = page(&self.records, after.records, &mut room, of_record);
        let table = page(&self.table, after.table, &mut room, RowInput::weight);
        let marks = page(&self.marks, first_mark, &mut room, of_mark);
        let next = Cursor {
            records: after.records + records.len(),
            table: after.table + table.len(),
            marks: first_mark + marks.len(),
            session: self.session,
        };
        let notes = self.notes.iter().filter(|note| (after.records..next.records).contains(&note.before));
        let has_more =
            next.records < self.records.len() || next.table < self.table.len() || next.marks < self.marks.len();
        let part = Dossier {
            table,
            marks,
            notes: notes.cloned().collect(),
            output: if has_more { Value::Null } else { self.output.clone() },
            bequests: if has_more { Vec::new() } else { self.bequests.clone() },
            home: self.home.clone(),
            live: self.live.clone(),
            session: self.session,
            ..Dossier::new(self.summary.clone(), records)
        };
        News { part, next, has_more }
    }
}
