//! The rows of batches. A row is a run whose owner and Documents are its batch's, and it is in no list of runs.
//!
//! Its key, which is also its run's number, is its batch's number times 2^32 plus its index.

use rusqlite::{Connection, Row, params};
use wf_dsl::Value;

use super::error::{StoreError, Trouble};
use super::journal::{Place, keys_of, select_records, transaction};
use super::{Entry, Record, RunRow, Standing, Store};
use crate::batch::{RowInput, RowResult, Tally, beginning_of_row, row_id};
use crate::ledger::Ledger;
use crate::report::Status;

/// Rows are read a page at a time, which ends at either of these.
const PAGE_ROWS: usize = 1024;
pub(crate) const PAGE_BYTES: usize = 2 << 20;

/// What is kept beside a row's standing. With it, a row that had no effect needs no journal.
#[derive(Debug, Clone, Default)]
pub(crate) struct RowFacts {
    /// The position, in its batch's journal, of the Documents that it runs; none if it could not start.
    pub(crate) life: Option<u32>,
    pub(crate) started: u64,
    /// Its input, where defaults have changed it.
    pub(crate) filled: Option<Value>,
    pub(crate) output: Value,
}

/// A row that is to be run.
pub(crate) struct Due {
    pub(crate) index: u32,
    pub(crate) row: RowInput,
    /// None if it has never started.
    pub(crate) standing: Option<Standing>,
}

impl RunRow {
    /// Its index, if it is a row of a batch.
    pub fn index(&self) -> Option<u32> {
        (self.number >> 32 != 0).then_some(self.number as u32)
    }

    /// The id of its batch; or its own, if it is no row.
    pub fn batch_id(&self) -> &str {
        self.id.split(':').next().unwrap_or_default()
    }

    /// For what is done to a batch as a whole.
    pub fn refuse_row(&self) -> Result<(), StoreError> {
        let refusal = |_| Err(StoreError::IsRow { row: self.id.clone(), batch: self.batch_id().to_owned() });
        self.index().map_or(Ok(()), refusal)
    }

    pub(crate) fn key_of(&self, index: u32) -> i64 {
        self.number << 32 | i64::from(index)
    }

    /// A row cannot be more alive than its batch.
    fn standing_of_row(&self, stored: &str) -> Standing {
        let standing = serde_json::from_str(stored).unwrap_or_else(|_| Standing::of(Status::Interrupted));
        match standing.status {
            Status::Succeeded | Status::Failed => standing,
            _ if self.standing.status == Status::Cancelled => {
                Standing { status: Status::Cancelled, waiting: Vec::new(), ..standing }
            }
            Status::Running if !self.is_driven => Standing { status: Status::Interrupted, ..standing },
            _ => standing,
        }
    }

    /// From `key, started, updated, standing`.
    fn child(&self, row: &Row<'_>) -> Result<RunRow, Trouble> {
        let (number, standing): (i64, _) = (row.get(0)?, self.standing_of_row(&row.get::<_, String>(3)?));
        Ok(RunRow {
            number,
            id: row_id(&self.id, number as u32),
            workflow: self.workflow.clone(),
            folder: self.folder.clone(),
            file: self.file.clone(),
            started: row.get::<_, i64>(1)?.cast_unsigned(),
            updated: row.get::<_, i64>(2)?.cast_unsigned(),
            is_driven: standing.status == Status::Running,
            standing,
            batch: None,
        })
    }
}

pub(super) fn value(row: &Row<'_>, column: usize) -> Result<Value, Trouble> {
    let json = row.get_ref(column)?.as_str_or_null().map_err(rusqlite::Error::from)?;
    Ok(json.map_or(Ok(Value::Null), serde_json::from_str)?)
}

/// Reads rows until there is a page of them. `read` gives each with its weight.
fn page<T>(
    connection: &Connection,
    sql: &str,
    parameters: impl rusqlite::Params,
    read: impl Fn(&Row<'_>) -> Result<(T, usize), Trouble>,
) -> Result<Vec<T>, Trouble> {
    let mut select = connection.prepare_cached(sql)?;
    let (mut rows, mut page, mut bytes) = (select.query(parameters)?, Vec::new(), 0);
    while page.len() < PAGE_ROWS
        && bytes < PAGE_BYTES
        && let Some(row) = rows.next()?
    {
        let (item, weight) = read(row)?;
        bytes += weight;
        page.push(item);
    }
    Ok(page)
}

pub(super) fn add(connection: &Connection, key: i64, row: &RowInput) -> Result<(), Trouble> {
    let other = (!row.other.is_null()).then(|| row.other.to_json());
    let mut insert = connection.prepare_cached("INSERT OR IGNORE INTO row_inputs VALUES (?1, ?2, ?3, ?4)")?;
    Ok(insert.execute(params![key, row.input.to_json(), row.fault, other]).map(drop)?)
}

pub(super) fn set_standing(
    connection: &Connection,
    key: i64,
    RowFacts { life, started, filled, output }: &RowFacts,
    (standing, at): &(Standing, u64),
) -> Result<(), Trouble> {
    let sql = "INSERT OR REPLACE INTO row_standings VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)";
    connection.prepare_cached(sql)?.execute(params![
        key,
        standing.status.to_string(),
        !standing.waiting.is_empty(),
        life,
        started.cast_signed(),
        at.cast_signed(),
        serde_json::to_string(standing)?,
        filled.as_ref().map(Value::to_json),
        (!output.is_null()).then(|| output.to_json()),
    ])?;
    Ok(())
}

pub(super) fn remove(connection: &Connection, batch: i64) -> Result<(), Trouble> {
    let keys = keys_of(batch);
    for (table, key) in [("row_inputs", "key"), ("row_standings", "key"), ("row_entries", "row"), ("mail", "run")] {
        let sql = format!("DELETE FROM {table} WHERE {key} BETWEEN ?1 AND ?2");
        connection.execute(&sql, [keys.start(), keys.end()])?;
    }
    Ok(())
}

/// Puts the batch's Documents where a row's journal has their position.
pub(crate) fn with_documents(mut records: Vec<Record>, of_batch: &[Record]) -> Vec<Record> {
    for record in records.iter_mut().filter(|record| matches!(record.entry, Entry::Documents)) {
        let documents = record.value.as_usize().and_then(|life| of_batch.get(life));
        record.value = documents.map(|documents| documents.value.clone()).unwrap_or_default();
    }
    records
}

/// A row's whole journal, as if it were any other run's.
pub(super) fn records(connection: &Connection, run: &RunRow) -> Result<Vec<Record>, Trouble> {
    let of_batch = select_records(connection, Place::Run(run.number >> 32), run.batch_id())?;
    let own = select_records(connection, Place::Row(run.number), &run.id)?;
    if !own.is_empty() {
        return Ok(with_documents(own, &of_batch));
    }
    let sql = "SELECT life, coalesce(filled, input) FROM row_standings JOIN row_inputs USING (key) WHERE key = ?1";
    let (life, input): (Option<u32>, _) =
        connection.query_row_and_then(sql, [run.number], |row| Ok::<_, Trouble>((row.get(0)?, value(row, 1)?)))?;
    let Standing { status, time_ms, error, .. } = run.standing.clone();
    let Some([documents, Record { entry: Entry::Started(beginning), .. }, ..]) =
        life.and_then(|life| of_batch.get(life as usize..))
    else {
        let help = error.map_or_else(
            || "the cluster has forgotten that row's journal; its batch has its output".to_owned(),
            |error| format!("that row could not start: {}", error.message),
        );
        return Err(StoreError::NoSuchRun { id: run.id.clone(), help }.into());
    };
    let beginning = beginning_of_row(beginning, run.id.clone(), run.started);
    let cut_short = matches!(status, Status::Interrupted | Status::Cancelled)
        || error.as_ref().is_some_and(|error| error.kind == crate::FailureKind::Limit);
    let stopped = Entry::Stopped { status, time_ms, error: error.map(Box::new), cut_short };
    Ok(vec![
        documents.clone(),
        Record { at: run.started, entry: Entry::Started(beginning.into()), value: input },
        Record { at: run.updated, entry: stopped, value: Value::Null },
    ])
}

impl Store {
    /// Adds rows from the index `first` on.
    pub(crate) async fn add_rows(&self, batch: &RunRow, first: u32, rows: &[RowInput]) -> Result<(), StoreError> {
        self.with(|connection| {
            transaction(connection, || {
                (batch.key_of(first)..).zip(rows).try_for_each(|(key, row)| add(connection, key, row))
            })
        })
        .await
    }

    /// The row of `batch` whose index is written `index`.
    pub(super) async fn find_row(&self, batch: &RunRow, index: &str) -> Result<RunRow, StoreError> {
        let missing = |help: String| StoreError::NoSuchRun { id: format!("{}:{index}", batch.id), help };
        let total = batch.batch.as_ref().ok_or_else(|| missing(format!("`{}` is no batch", batch.id)))?.rows.total;
        let index = index.parse().ok().filter(|index| *index < total);
        let index = index.ok_or_else(|| missing(format!("the batch has {total} rows, which count from 0")))?;
        let sql = "SELECT key, started, updated, standing FROM row_standings WHERE key = ?1";
        let read = |row: &Row<'_>| Ok((batch.child(row)?, 0));
        let mut found = self.with(|connection| page(connection, sql, [batch.key_of(index)], read)).await?;
        found.pop().ok_or_else(|| missing("that row has not started yet".to_owned()))
    }

    /// A page of the rows from `from` on that have a question open, and `text` somewhere in it.
    pub async fn waiting_rows(&self, batch: &RunRow, from: u32, text: &str) -> Result<Vec<RunRow>, StoreError> {
        if !batch.standing.status.can_go_on() {
            return Ok(Vec::new());
        }
        let sql = "SELECT key, started, updated, standing FROM row_standings INDEXED BY waiting_rows
                   WHERE waits AND key BETWEEN ?1 AND ?2 AND instr(standing, ?3) ORDER BY key";
        let read = |row: &Row<'_>| Ok((batch.child(row)?, row.get_ref(3)?.as_bytes().map_or(0, <[u8]>::len)));
        let parameters = (batch.key_of(from), batch.key_of(u32::MAX), text);
        self.with(|connection| page(connection, sql, parameters, read)).await
    }

    /// A page of the rows from `from` up to `until`, which is left out.
    pub async fn results(&self, batch: &RunRow, from: u32, until: u32) -> Result<Vec<RowResult>, StoreError> {
        let sql = "SELECT key, input, output, standing, other, fault IS NOT NULL
                   FROM row_inputs LEFT JOIN row_standings USING (key) WHERE key >= ?1 AND key < ?2 ORDER BY key";
        let read = |row: &Row<'_>| {
            let (input, output, other) =
                (crate::secrets::Handles::hide_any(&value(row, 1)?), value(row, 2)?, value(row, 4)?);
            let stored: Option<String> = row.get(3)?;
            let weight = input.weight() + output.weight() + other.weight() + stored.as_ref().map_or(0, String::len);
            let standing = stored.map(|stored| batch.standing_of_row(&stored));
            let (index, is_unreadable) = (row.get::<_, i64>(0)? as u32, row.get(5)?);
            Ok((RowResult { index, input, other, is_unreadable, output, standing }, weight))
        };
        self.with(|connection| page(connection, sql, [batch.key_of(from), batch.key_of(until)], read)).await
    }

    /// A page of the rows from `from` on that have not ended; with `again`, of all that have not succeeded.
    pub(crate) async fn due_rows(&self, batch: &RunRow, from: u32, again: bool) -> Result<Vec<Due>, StoreError> {
        let which = "(status IS NULL OR status IN ('running', 'interrupted') OR ?3 AND status != 'succeeded')";
        self.with(|connection| due(connection, batch, which, (batch.key_of(from), batch.key_of(u32::MAX), again))).await
    }

    /// A page of the rows that have mail. Mail for a row that has ended is dropped.
    pub(crate) async fn mailed_rows(&self, batch: &RunRow) -> Result<Vec<Due>, StoreError> {
        let which = "key IN (SELECT run FROM mail)";
        self.with(|connection| {
            let mut mailed = due(connection, batch, which, [batch.key_of(0), batch.key_of(u32::MAX)])?;
            let has_ended = |due: &mut Due| {
                due.standing
                    .as_ref()
                    .is_none_or(|standing| matches!(standing.status, Status::Succeeded | Status::Failed))
            };
            for ended in mailed.extract_if(.., has_ended) {
                connection.execute("DELETE FROM mail WHERE run = ?1", [batch.key_of(ended.index)])?;
            }
            Ok(mailed)
        })
        .await
    }

    /// A batch's own journal, or with `index` a row's as it is stored.
    pub(crate) async fn stored_records(&self, batch: &RunRow, index: Option<u32>) -> Result<Vec<Record>, StoreError> {
        let (place, id) = match index {
            Some(index) => (Place::Row(batch.key_of(index)), row_id(&batch.id, index)),
            None => (Place::Run(batch.number), batch.id.clone()),
        };
        self.with(|connection| select_records(connection, place, &id)).await
    }

    /// The Documents that a run or a batch now has.
    pub async fn documents(&self, run: &RunRow) -> Result<Value, StoreError> {
        let records = if run.batch.is_some() { self.stored_records(run, None).await } else { self.records(run).await }?;
        let last = records.into_iter().rfind(|record| matches!(record.entry, Entry::Documents));
        Ok(last.map(|record| record.value).unwrap_or_default())
    }

    /// Counts the rows themselves, as the batch's own count lags a moment behind.
    pub async fn tally(&self, batch: &RunRow) -> Result<Tally, StoreError> {
        let sql = "SELECT count(*) FILTER (WHERE status = 'succeeded'), count(*) FILTER (WHERE status = 'failed'),
                   count(*) FILTER (WHERE status = 'waiting') FROM row_standings WHERE key BETWEEN ?1 AND ?2";
        let total = batch.batch.as_ref().map_or(0, |facts| facts.rows.total);
        let read =
            |row: &Row<'_>| Ok(Tally { total, succeeded: row.get(0)?, failed: row.get(1)?, waiting: row.get(2)? });
        self.with(|connection| Ok(connection.query_row(sql, [batch.key_of(0), batch.key_of(u32::MAX)], read)?)).await
    }

    /// All that the rows' journals say was spent.
    pub(crate) async fn ledger_of_rows(&self, batch: &RunRow) -> Result<Ledger, StoreError> {
        self.with(|connection| {
            let sql = "SELECT entry FROM row_entries WHERE row BETWEEN ?1 AND ?2 AND instr(entry, '\"usage\"')";
            let (mut select, mut ledger) = (connection.prepare(sql)?, Ledger::default());
            for entry in select.query_map([batch.key_of(0), batch.key_of(u32::MAX)], |row| row.get::<_, String>(0))? {
                // A damaged entry fails its own row, and no other.
                if let Ok(Entry::Result { usage, estimate, .. }) = serde_json::from_str(&entry?) {
                    ledger.spend([Default::default()], usage, estimate);
                }
            }
            Ok(ledger)
        })
        .await
    }
}

fn due(
    connection: &Connection,
    batch: &RunRow,
    which: &str,
    parameters: impl rusqlite::Params,
) -> Result<Vec<Due>, Trouble> {
    let sql = format!(
        "SELECT key, input, fault, standing FROM row_inputs LEFT JOIN row_standings USING (key)
         WHERE key BETWEEN ?1 AND ?2 AND {which} ORDER BY key"
    );
    page(connection, &sql, parameters, |row| {
        let input = RowInput { input: value(row, 1)?, other: Value::Null, fault: row.get(2)? };
        let standing = row.get::<_, Option<String>>(3)?.map(|stored| batch.standing_of_row(&stored));
        let weight = input.weight();
        Ok((Due { index: row.get::<_, i64>(0)? as u32, row: input, standing }, weight))
    })
}
