//! Appends to one run's journal, and reads one back.

use std::ops::RangeInclusive;
use std::sync::PoisonError;

use rusqlite::{Connection, OptionalExtension as _, Row, params};
use tokio::sync::oneshot;
use wf_dsl::Value;

use super::error::{StoreError, Trouble};
use super::{Record, RunRow, Standing, Store, blocking};

/// A value of this many bytes or more is stored by its hash.
const LARGE: usize = 1024;

/// The right to append to a run's journal, which one process has at a time.
pub(crate) struct Journal {
    store: Store,
    pub(super) run: i64,
    length: i64,
    batch: Batch,
}

/// What is to go into one commit.
#[derive(Default)]
pub(super) struct Batch {
    pub(super) records: Vec<Record>,
    /// With the time.
    standing: Option<(Standing, u64)>,
    releases: bool,
    read_mail: Vec<i64>,
}

pub(super) struct Queued {
    run: i64,
    first_key: i64,
    batch: Batch,
    done: oneshot::Sender<Result<(), StoreError>>,
}

pub(super) fn keys_of(run: i64) -> RangeInclusive<i64> {
    run << 32..=(run << 32 | 0xffff_ffff)
}

impl Journal {
    pub(super) fn new(store: &Store, run: i64, length: i64) -> Journal {
        store.0.driving.insert(run);
        Journal { store: store.clone(), run, length, batch: Batch::default() }
    }

    pub(crate) fn store(&self) -> &Store {
        &self.store
    }

    /// Nothing is written until the next commit.
    pub(crate) fn append(&mut self, record: Record) {
        self.batch.records.push(record);
    }

    pub(crate) fn set_standing(&mut self, standing: Standing, at: u64) {
        self.batch.standing = Some((standing, at));
    }

    pub(crate) fn drop_mail(&mut self, number: i64) {
        self.batch.read_mail.push(number);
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
    pub(crate) async fn commit(&mut self) -> Result<(), StoreError> {
        let batch = std::mem::take(&mut self.batch);
        if batch.records.is_empty() && batch.standing.is_none() && batch.read_mail.is_empty() && !batch.releases {
            return Ok(());
        }
        let shared = &self.store.0;
        let queue = || shared.queue.lock().unwrap_or_else(PoisonError::into_inner);
        let (done, mut outcome) = oneshot::channel();
        let first_key = keys_of(self.run).start() + self.length;
        self.length += batch.records.len() as i64;
        queue().push(Queued { run: self.run, first_key, batch, done });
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
        self.store.0.driving.remove(&self.run);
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
        for Queued { run, first_key, batch, .. } in group {
            insert(connection, *first_key, &batch.records)?;
            if let Some((standing, at)) = &batch.standing {
                let mut update =
                    connection.prepare_cached("UPDATE runs SET standing = ?2, updated = ?3 WHERE number = ?1")?;
                update.execute(params![run, serde_json::to_string(standing)?, at.cast_signed()])?;
            }
            if batch.releases {
                connection.prepare_cached("UPDATE runs SET owner = NULL WHERE number = ?1")?.execute([run])?;
            }
            for number in &batch.read_mail {
                connection.prepare_cached("DELETE FROM mail WHERE number = ?1")?.execute([number])?;
            }
        }
        Ok(())
    })
}

pub(super) fn insert(connection: &Connection, first_key: i64, records: &[Record]) -> Result<(), Trouble> {
    let mut insert = connection.prepare_cached("INSERT INTO entries VALUES (?1, ?2, ?3, ?4, ?5, ?6)")?;
    for (key, record) in (first_key..).zip(records) {
        let entry = serde_json::to_string(&record.entry)?;
        let value = (!record.value.is_null()).then(|| record.value.to_json());
        let checksum = checksum(key, record.at, &entry, value.as_deref());
        let (value, blob) = match value {
            Some(large) if large.len() >= LARGE => (None, Some(blob(connection, &large)?)),
            small => (small, None),
        };
        insert.execute(params![key, record.at.cast_signed(), entry, value, blob, checksum])?;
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
        self.with(|connection| {
            let keys = keys_of(run.number);
            let mut select = connection.prepare_cached(
                "SELECT at, entry, coalesce(entries.value, blobs.value), checksum FROM entries LEFT JOIN blobs ON blob = number
                 WHERE key BETWEEN ?1 AND ?2 ORDER BY key",
            )?;
            let mut rows = select.query([keys.start(), keys.end()])?;
            let mut records = Vec::new();
            while let Some(row) = rows.next()? {
                let damaged = || StoreError::DamagedRun { run: run.id.clone(), why: format!("entry {} is missing or changed", records.len()) };
                records.push(read(row, records.len() as i64).ok_or_else(damaged)?);
            }
            Ok(records)
        })
        .await
    }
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
