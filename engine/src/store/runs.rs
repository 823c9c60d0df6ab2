//! The list of runs: making, finding and claiming them.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, Row, params};
use serde::{Deserialize, Serialize};
use wf_dsl::suggest::{listed, nearest};

use super::error::{StoreError, Trouble};
use super::journal::{Journal, Place, insert, keys_of, transaction};
use super::mirror::CLUSTER;
use super::{Cause, Entry, Record, Store};
use crate::batch::Facts;
use crate::report::{Report, RunError, Status, Waiting};
use crate::usage::Usage;

pub(super) const COLUMNS: &str = "number, id, workflow, folder, file, started, updated, owner, standing, batch";
pub(super) const LENGTH: &str = "SELECT coalesce(max(key) + 1 - ?1, 0) FROM entries WHERE key BETWEEN ?1 AND ?2";

/// Some of the runs that were started in a folder or under it.
#[derive(Debug, Clone, Copy)]
pub struct Selection<'a> {
    pub folder: &'a Path,
    /// The status as it was last written, which is `running` for a run whose process has crashed.
    pub stored_status: Option<Status>,
    pub only_batches: bool,
    pub before: Option<&'a RunRow>,
    pub limit: Option<u32>,
}

impl<'a> Selection<'a> {
    pub fn under(folder: &'a Path) -> Selection<'a> {
        Selection { folder, stored_status: None, only_batches: false, before: None, limit: None }
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct RunRow {
    #[serde(skip)]
    pub(crate) number: i64,
    #[serde(rename = "run")]
    pub id: String,
    pub workflow: String,
    /// The folder that it was started in, and its file as seen from there.
    pub folder: PathBuf,
    pub file: PathBuf,
    /// In milliseconds since 1970.
    pub started: u64,
    pub updated: u64,
    /// Whether a live process drives it now.
    #[serde(skip)]
    pub is_driven: bool,
    #[serde(flatten)]
    pub standing: Standing,
    /// There if it is a batch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<Facts>,
}

/// What listings need of a run. It is kept beside the journal so that they need not replay that, and follows from it
/// but for the `usage` of calls that were cut off.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Standing {
    pub status: Status,
    pub usage: Usage,
    pub time_ms: u64,
    pub error: Option<RunError>,
    pub waiting: Vec<Waiting>,
}

impl Standing {
    pub(crate) fn of(status: Status) -> Standing {
        Standing { status, usage: Usage::default(), time_ms: 0, error: None, waiting: Vec::new() }
    }

    pub(crate) fn of_report(Report { status, usage, time_ms, error, waiting, .. }: &Report) -> Standing {
        Standing { status: *status, usage: *usage, time_ms: *time_ms, error: error.clone(), waiting: waiting.clone() }
    }

    /// What ends for good a run that nothing drives, and how it then stands.
    pub(crate) fn cancelled(&self, at: u64) -> (Record, Standing) {
        let (status, usage, time_ms) = (Status::Cancelled, self.usage, self.time_ms);
        let entry = Entry::Stopped { status, time_ms, error: None, cut_short: true };
        (Record { at, entry, value: wf_dsl::Value::Null }, Standing { usage, time_ms, ..Standing::of(status) })
    }
}

impl Store {
    /// Makes a run with these first records, and takes it.
    pub(crate) async fn create(&self, run: &RunRow, records: &[Record]) -> Result<Journal, StoreError> {
        self.create_for(None, run, records).await
    }

    pub(crate) async fn create_for(
        &self,
        cause: Option<&Cause>,
        run: &RunRow,
        records: &[Record],
    ) -> Result<Journal, StoreError> {
        if let Some(cluster) = &self.0.cluster
            && cluster.summary(&run.id).await?.is_some()
        {
            return Err(StoreError::IdTaken(run.id.clone()));
        }
        self.with(|connection| {
            let number = transaction(connection, || {
                if connection.prepare_cached("SELECT 1 FROM runs WHERE id = ?1")?.exists([&run.id])? {
                    return Err(StoreError::IdTaken(run.id.clone()).into());
                }
                cause.map_or(Ok(()), |cause| cause.record(connection, &run.id))?;
                let (folder, file) = (run.folder.to_string_lossy(), run.file.to_string_lossy());
                let (owner, standing) = (self.0.owners.own_name()?, serde_json::to_string(&run.standing)?);
                let mut create = connection.prepare_cached(&format!(
                    "INSERT INTO runs ({COLUMNS}) VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?5, ?6, ?7, ?8)"
                ))?;
                let number = create.insert(params![
                    run.id,
                    run.workflow,
                    folder,
                    file,
                    run.started.cast_signed(),
                    owner,
                    standing,
                    run.batch.as_ref().map(serde_json::to_string).transpose()?
                ])?;
                insert(connection, Place::Run(number), 0, records).map(|()| number)
            })?;
            Ok(Journal::new(self, number, records.len() as i64))
        })
        .await
    }

    /// Takes the run, unless a live process drives it. Gives its row as it is now.
    pub(crate) async fn claim(&self, run: &RunRow) -> Result<(Journal, RunRow), StoreError> {
        self.with(|connection| {
            let (run, length) = transaction(connection, || {
                let run = self.undriven(connection, run)?;
                connection.execute(
                    "UPDATE runs SET owner = ?2 WHERE number = ?1",
                    params![run.number, self.0.owners.own_name()?],
                )?;
                let keys = keys_of(run.number);
                Ok((run, connection.query_row(LENGTH, [keys.start(), keys.end()], |row| row.get(0))?))
            })?;
            Ok((Journal::new(self, run.number, length), run))
        })
        .await
    }

    pub(super) fn undriven(&self, connection: &Connection, run: &RunRow) -> Result<RunRow, Trouble> {
        run.refuse_row()?;
        match self.select(connection, "WHERE number = ?1", [run.number])?.pop() {
            None => {
                Err(StoreError::NoSuchRun { id: run.id.clone(), help: "it has just been removed".to_owned() }.into())
            }
            Some(now) if now.is_driven => Err(StoreError::Owned(now.id).into()),
            Some(now) => Ok(now),
        }
    }

    /// The run with this id, or the only one whose id starts so. `BATCH:INDEX` is a row of a batch.
    pub async fn find(&self, id: &str) -> Result<RunRow, StoreError> {
        if self.0.cluster.is_some() {
            Box::pin(self.refresh(id.split(':').next().unwrap_or_default())).await?;
        }
        match id.split_once(':') {
            Some((batch, index)) => self.find_row(&self.find_listed(batch).await?, index).await,
            None => self.find_listed(id).await,
        }
    }

    pub(crate) async fn find_listed(&self, id: &str) -> Result<RunRow, StoreError> {
        self.with(|connection| {
            let mut found =
                self.select(connection, "WHERE id >= ?1 AND id < ?1 || char(1114111) ORDER BY id LIMIT 6", [id])?;
            if found.first().is_some_and(|first| first.id == id || found.len() == 1 && !id.is_empty()) {
                let run = found.swap_remove(0);
                if run.standing.status != Status::Interrupted {
                    return Ok(run);
                }
                // Its process may have ended it, and gone, between the reading of the row and the look at the lock.
                return Ok(self.select(connection, "WHERE number = ?1", [run.number])?.pop().unwrap_or(run));
            }
            let help = if found.is_empty() {
                let recent = self.select(connection, "ORDER BY number DESC LIMIT 1000", [])?;
                nearest(id, recent.iter().map(|run| &run.id))
                    .map_or_else(|| "`wf runs` lists them".to_owned(), |near| format!("did you mean `{near}`?"))
            } else {
                format!("it could be {}", listed(found.iter().map(|run| &run.id), "or"))
            };
            Err(StoreError::NoSuchRun { id: id.to_owned(), help }.into())
        })
        .await
    }

    /// The latest first.
    pub async fn runs(&self) -> Result<Vec<RunRow>, StoreError> {
        self.with(|connection| self.select(connection, "ORDER BY number DESC", [])).await
    }

    /// Those of `selection`, the latest first.
    pub async fn selected(&self, selection: Selection<'_>) -> Result<Vec<RunRow>, StoreError> {
        let Selection { folder, stored_status, only_batches, before, limit } = selection;
        let clause = "WHERE number < ?1 AND (folder = ?2 OR instr(folder, ?3) = 1) AND instr(standing, ?4) = 1
                      AND (batch IS NOT NULL OR NOT ?5) ORDER BY number DESC LIMIT ?6";
        let status = stored_status.map_or_else(String::new, |status| format!("{{\"status\":\"{status}\""));
        let (before, inside) = (before.map_or(i64::MAX, |run| run.number), folder.join(""));
        let (folder, inside, limit) = (folder.to_string_lossy(), inside.to_string_lossy(), limit.map_or(-1, i64::from));
        self.with(|connection| {
            self.select(connection, clause, params![before, folder, inside, status, only_batches, limit])
        })
        .await
    }

    /// How many records the journal of a run has, which tells cheaply whether there is news of it.
    pub async fn length(&self, run: &RunRow) -> Result<u64, StoreError> {
        let (sql, keys) = match run.index() {
            Some(_) => ("SELECT count(*) FROM row_entries WHERE row BETWEEN ?1 AND ?2", run.number..=run.number),
            None => (LENGTH, keys_of(run.number)),
        };
        let read = |row: &Row<'_>| row.get(0).map(i64::cast_unsigned);
        self.with(|connection| Ok(connection.prepare_cached(sql)?.query_row([keys.start(), keys.end()], read)?)).await
    }

    pub(super) fn select(
        &self,
        connection: &Connection,
        clause: &str,
        parameters: impl rusqlite::Params,
    ) -> Result<Vec<RunRow>, Trouble> {
        let mut select = connection.prepare_cached(&format!("SELECT {COLUMNS} FROM runs {clause}"))?;
        Ok(select.query_map(parameters, |row| self.row(row))?.collect::<Result<_, _>>()?)
    }

    pub(super) fn is_driven(&self, owner: &str, run: i64) -> bool {
        if self.0.owners.is_own(owner) { self.0.driving.contains_key(&run) } else { self.0.owners.is_alive(owner) }
    }

    fn row(&self, row: &Row<'_>) -> rusqlite::Result<RunRow> {
        let number = row.get(0)?;
        let text = |column| {
            Ok::<_, rusqlite::Error>(
                String::from_utf8_lossy(row.get_ref(column)?.as_bytes().unwrap_or_default()).into_owned(),
            )
        };
        let mut owner = row.get::<_, Option<String>>(7)?;
        let is_on_cluster = owner.take_if(|owner| owner == CLUSTER).is_some();
        let is_driven = owner.is_some_and(|owner| self.is_driven(&owner, number));
        // Resuming works a damaged standing out again.
        let mut standing = serde_json::from_str(&text(8)?).unwrap_or_else(|_| Standing::of(Status::Interrupted));
        if standing.status == Status::Running && !is_driven && !is_on_cluster {
            standing.status = Status::Interrupted;
        }
        let (started, updated) = (row.get::<_, i64>(5)?.cast_unsigned(), row.get::<_, i64>(6)?.cast_unsigned());
        Ok(RunRow {
            number,
            id: text(1)?,
            workflow: text(2)?,
            folder: text(3)?.into(),
            file: text(4)?.into(),
            started,
            updated,
            is_driven,
            standing,
            batch: Some(text(9)?)
                .filter(|facts| !facts.is_empty())
                .map(|facts| serde_json::from_str(&facts).unwrap_or_default()),
        })
    }
}
