//! Appends to one run's journal, and reads one back.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::PoisonError;
use std::time::Instant;

use rusqlite::{Connection, OptionalExtension as _, Row, params};
use tokio::sync::oneshot;
use wf_dsl::Value;

use super::error::{StoreError, Trouble};
use super::rows::{self, RowFacts};
use super::{Bequest, Entry, Record, RunRow, Standing, Store, blocking, deadlines};
use crate::batch::Facts;

/// A value of this many bytes or more is stored by its hash.
const LARGE: usize = 1024;

/// The right to append to a run's journal, which one process has at a time.
pub(crate) struct Journal {
    store: Store,
    pub(super) run: i64,
    /// When this process took the run, or last asked to look afresh. Mail from before that is there at its next look.
    pub(super) taken: Instant,
    length: i64,
    batch: Batch,
    /// There if the run is a row of a batch.
    row: Option<RowFacts>,
}

/// Where a journal's entries are: under a run's number, or a row's key.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Run(i64),
    Row(i64),
}

/// What is to go into one commit.
#[derive(Default)]
pub(super) struct Batch {
    pub(super) records: Vec<Record>,
    /// With the time.
    standing: Option<(Standing, u64)>,
    facts: Option<Facts>,
    /// There if this changes: when a server is to look at it again, if ever.
    due: Option<Option<u64>>,
    bequests: Vec<Bequest>,
    releases: bool,
    read_mail: BTreeSet<i64>,
}

pub(super) struct Queued {
    run: i64,
    row: Option<RowFacts>,
    position: i64,
    batch: Batch,
    done: oneshot::Sender<Result<(), StoreError>>,
}

pub(super) fn keys_of(run: i64) -> RangeInclusive<i64> {
    run << 32..=(run << 32 | 0xffff_ffff)
}

impl Journal {
    pub(super) fn new(store: &Store, run: i64, length: i64) -> Journal {
        *store.0.driving.entry(run).or_default() += 1;
        Journal { store: store.clone(), run, taken: Instant::now(), length, batch: Batch::default(), row: None }
    }

    /// Whoever owns a batch owns its rows.
    pub(crate) fn of_row(store: &Store, key: i64, length: i64, facts: RowFacts) -> Journal {
        Journal {
            store: store.clone(),
            run: key,
            taken: Instant::now(),
            length,
            batch: Batch::default(),
            row: Some(facts),
        }
    }

    pub(crate) fn number(&self) -> i64 {
        self.run
    }

    pub(crate) fn store(&self) -> &Store {
        &self.store
    }

    /// Nothing is written until the next commit.
    pub(crate) fn append(&mut self, mut record: Record) {
        if let (Entry::Documents, Some(row)) = (&record.entry, &self.row) {
            record.value = row.life.into();
        }
        self.batch.records.push(record);
    }

    /// Takes back all that was to be recorded, for a cluster to record it. Mail that was read stays read.
    pub(crate) fn take_appended(&mut self) -> Vec<Record> {
        self.batch.standing = None;
        std::mem::take(&mut self.batch.records)
    }

    pub(crate) fn set_standing(&mut self, standing: Standing, at: u64) {
        self.batch.standing = Some((standing, at));
    }

    pub(crate) fn set_facts(&mut self, facts: Facts) {
        // When its rows are due is for a server to work out.
        self.batch.due = (facts.rows.waiting > 0).then_some(Some(0));
        self.batch.facts = Some(facts);
    }

    pub(crate) fn set_due(&mut self, due: Option<u64>) {
        self.batch.due = self.row.is_none().then_some(due);
    }

    /// The rows of a batch all start from the same `state`, and none leaves its own.
    pub(crate) fn bequeath(&mut self, bequests: Vec<Bequest>) {
        if self.row.is_none() {
            self.batch.bequests = bequests;
        }
    }

    /// A row's output is kept beside its standing, so that a batch can be printed with no replay.
    pub(crate) fn set_output(&mut self, output: &Value) {
        self.row.iter_mut().for_each(|row| row.output = output.clone());
    }

    /// False if it has been read already, and only waits for the commit.
    pub(crate) fn drop_mail(&mut self, number: i64) -> bool {
        self.batch.read_mail.insert(number)
    }

    /// The next commit also gives the run up.
    pub(crate) fn release(&mut self) {
        self.batch.releases = true;
    }

    /// Gives the run up as it was. If the store refuses, the run is free when this process ends.
    pub(crate) async fn abandon(mut self) {
        self.batch = Batch { releases: true, ..Batch::default() };
        let _ = self.commit().await;
    }

    /// Returns when all that was appended is on the disk. Runs that commit at once share one sync.
    ///
    /// A row that ends with nothing done is the exception. Its end goes with the next commit of any run, and its
    /// records are left out, as they follow from its batch's.
    pub(crate) async fn commit(&mut self) -> Result<(), StoreError> {
        let mut batch = std::mem::take(&mut self.batch);
        if batch.records.is_empty() && batch.standing.is_none() && batch.read_mail.is_empty() && !batch.releases {
            return Ok(());
        }
        let shared = &self.store.0;
        let queue = || shared.queue.lock().unwrap_or_else(PoisonError::into_inner);
        let (done, mut outcome) = oneshot::channel();
        let is_implied =
            |record: &Record| matches!(record.entry, Entry::Documents | Entry::Started(_) | Entry::Stopped { .. });
        let did_nothing =
            self.row.is_some() && batch.releases && self.length == 0 && batch.records.iter().all(is_implied);
        if did_nothing {
            batch.records = Vec::new();
        }
        let position = self.length;
        self.length += batch.records.len() as i64;
        queue().push(Queued { run: self.run, row: self.row.clone(), position, batch, done });
        if did_nothing {
            return Ok(());
        }
        let mut connection = shared.connection.lock().await;
        if let Ok(outcome) = outcome.try_recv() {
            return outcome;
        }
        let group = std::mem::take(&mut *queue());
        blocking(|| {
            let mut commit =
                |group: &[Queued]| commit(&mut connection, group).map_err(|trouble| trouble.at(&shared.path));
            let together = commit(&group);
            // One run's trouble, such as a value too large for the disk, must not be the others'.
            let tries_each = group.len() > 1 && !matches!(together, Ok(()) | Err(StoreError::Locked(_)));
            for queued in group {
                let own = if tries_each { commit(std::slice::from_ref(&queued)) } else { together.clone() };
                let _ = queued.done.send(own);
            }
        });
        outcome.try_recv().unwrap_or_else(|_| {
            Err(StoreError::Unusable { path: shared.path.clone(), why: "a commit was lost".to_owned() })
        })
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        self.store.0.driving.remove_if_mut(&self.run, |_, journals| {
            *journals -= 1;
            *journals == 0
        });
    }
}

/// Runs `work` in a transaction that has the right to write from its start.
pub(super) fn transaction<T>(connection: &Connection, work: impl FnOnce() -> Result<T, Trouble>) -> Result<T, Trouble> {
    connection.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
    let done = work().and_then(|done| Ok(connection.prepare_cached("COMMIT")?.execute([]).map(|_| done)?));
    if done.is_err() && !connection.is_autocommit() {
        let _ = connection.execute_batch("ROLLBACK");
    }
    done
}

fn commit(connection: &mut Connection, group: &[Queued]) -> Result<(), Trouble> {
    transaction(connection, || {
        for Queued { run, row, position, batch, .. } in group {
            let place = if row.is_some() { Place::Row(*run) } else { Place::Run(*run) };
            insert(connection, place, *position, &batch.records)?;
            if let Some(facts) = &batch.facts {
                let mut update = connection.prepare_cached("UPDATE runs SET batch = ?2 WHERE number = ?1")?;
                update.execute(params![run, serde_json::to_string(facts)?])?;
            }
            if let (Some(row), Some(standing)) = (row, &batch.standing) {
                rows::set_standing(connection, *run, row, standing)?;
            } else if let Some((standing, at)) = &batch.standing {
                let mut update =
                    connection.prepare_cached("UPDATE runs SET standing = ?2, updated = ?3 WHERE number = ?1")?;
                update.execute(params![run, serde_json::to_string(standing)?, at.cast_signed()])?;
            }
            batch.due.map_or(Ok(()), |due| deadlines::set(connection, *run, due))?;
            batch.bequests.iter().try_for_each(|bequest| bequest.write(connection))?;
            if batch.releases && row.is_none() {
                connection.prepare_cached("UPDATE runs SET owner = NULL WHERE number = ?1")?.execute([run])?;
            }
            for number in &batch.read_mail {
                connection.prepare_cached("DELETE FROM mail WHERE number = ?1")?.execute([number])?;
            }
        }
        Ok(())
    })
}

pub(super) fn insert(connection: &Connection, place: Place, position: i64, records: &[Record]) -> Result<(), Trouble> {
    if records.is_empty() {
        return Ok(());
    }
    let (sql, first_key) = match place {
        Place::Run(run) => ("INSERT INTO entries VALUES (?1, ?2, ?3, ?4, ?5, ?6)", keys_of(run).start() + position),
        Place::Row(_) => ("INSERT INTO row_entries VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)", position),
    };
    let mut insert = connection.prepare_cached(sql)?;
    for (key, record) in (first_key..).zip(records) {
        let entry = serde_json::to_string(&record.entry)?;
        let value = (!record.value.is_null()).then(|| record.value.to_json());
        let checksum = checksum(key, record.at, &entry, value.as_deref());
        let (value, blob) = match value {
            Some(large) if large.len() >= LARGE => (None, Some(blob(connection, &large)?)),
            small => (small, None),
        };
        let at = record.at.cast_signed();
        match place {
            Place::Run(_) => insert.execute(params![key, at, entry, value, blob, checksum])?,
            Place::Row(row) => insert.execute(params![key, at, entry, value, blob, checksum, row])?,
        };
    }
    Ok(())
}

fn blob(connection: &Connection, value: &str) -> Result<i64, Trouble> {
    let hash = blake3::hash(value.as_bytes());
    // Comparing the text keeps a damaged copy from spreading to a new run.
    let mut find = connection.prepare_cached("SELECT number, value = ?2 FROM blobs WHERE hash = ?1")?;
    match find.query_row(params![hash.as_bytes(), value], |row| Ok((row.get(0)?, row.get(1)?))).optional()? {
        Some((number, true)) => Ok(number),
        Some((number, false)) => Ok(connection
            .execute("UPDATE blobs SET value = ?2 WHERE number = ?1", params![number, value])
            .map(|_| number)?),
        None => Ok(connection
            .prepare_cached("INSERT INTO blobs (hash, value) VALUES (?1, ?2)")?
            .insert(params![hash.as_bytes(), value])?),
    }
}

/// SQLite does not notice a changed byte inside a row. It covers the position, so it shows a gap too.
fn checksum(key: i64, at: u64, entry: &str, value: Option<&str>) -> i64 {
    let mut hasher = blake3::Hasher::new();
    hasher.update(&(key as u32).to_le_bytes()).update(&at.to_le_bytes()).update(entry.as_bytes());
    hasher
        .update(value.unwrap_or_default().as_bytes())
        .finalize()
        .as_bytes()
        .first_chunk()
        .map_or(0, |first| i64::from_le_bytes(*first))
}

impl Store {
    /// A run's whole journal.
    pub async fn records(&self, run: &RunRow) -> Result<Vec<Record>, StoreError> {
        self.with(|connection| match run.index() {
            Some(_) => rows::records(connection, run),
            None if run.batch.is_some() => Err(StoreError::IsBatch(run.id.clone()).into()),
            None => select_records(connection, Place::Run(run.number), &run.id),
        })
        .await
    }
}

pub(super) fn select_records(connection: &Connection, place: Place, id: &str) -> Result<Vec<Record>, Trouble> {
    let (table, column, keys) = match place {
        Place::Run(run) => ("entries", "key", keys_of(run)),
        Place::Row(row) => ("row_entries", "row", row..=row),
    };
    let mut select = connection.prepare_cached(&format!(
        "SELECT at, entry, coalesce({table}.value, blobs.value), checksum FROM {table} LEFT JOIN blobs ON blob = number
         WHERE {column} BETWEEN ?1 AND ?2 ORDER BY key"
    ))?;
    let mut rows = select.query([keys.start(), keys.end()])?;
    let mut records = Vec::new();
    while let Some(row) = rows.next()? {
        let why = || format!("entry {} is missing or changed", records.len());
        let damaged = || StoreError::DamagedRun { run: id.to_owned(), why: why() };
        records.push(read(row, records.len() as i64).ok_or_else(damaged)?);
    }
    Ok(records)
}

fn read(row: &Row<'_>, position: i64) -> Option<Record> {
    let at = row.get::<_, i64>(0).ok()?.cast_unsigned();
    let (entry, value) = (row.get_ref(1).ok()?.as_str().ok()?, row.get_ref(2).ok()?.as_str_or_null().ok()?);
    if checksum(position, at, entry, value) != row.get::<_, i64>(3).ok()? {
        return None;
    }
    Some(Record {
        at,
        entry: serde_json::from_str(entry).ok()?,
        value: value.map_or(Ok(Value::Null), serde_json::from_str).ok()?,
    })
}
