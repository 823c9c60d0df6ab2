//! A batch: one parent run, and a child run for each row of a table.
//!
//! The parent's journal holds the Documents and the settings. The rows are copied into the store before any runs, and
//! each is then an ordinary [`Run`](crate::Run) for the ordinary driver.

mod conductor;
mod pool;
mod rows;
pub(crate) mod spread;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wf_dsl::{Limits, Value, duration};

use crate::driver::{Host, Observer};
use crate::failure::{Failure, FailureKind};
use crate::registry::{Program, Registry};
use crate::replay::compile_stored;
use crate::report::{RunError, Status, Waiting};
use crate::run::{
    Environment, Launch, Overrides, StartError, Workflow, checked_folder, checked_id, new_row, survey_files,
};
use crate::scheduler::{Given, Surroundings};
use crate::secrets::{Handles, Secrets};
use crate::store::{Beginning, Entry, Journal, PAGE_BYTES, Record, RunRow, Standing, Store, StoreError};
use crate::usage::Usage;
use crate::{VERSION, now_ms, random_hex};
pub(crate) use pool::{Pool, Share};

/// A row as it was read from its table.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RowInput {
    pub input: Value,
    /// The columns that fill no input, which are kept for the results; null if there are none.
    pub other: Value,
    /// Why it cannot run, if it cannot.
    pub fault: Option<String>,
}

impl RowInput {
    /// About how many bytes it takes.
    pub fn weight(&self) -> usize {
        size_of::<RowInput>() + self.input.weight() + self.other.weight() + self.fault.as_ref().map_or(0, String::len)
    }
}

#[derive(Debug, Clone)]
pub struct RowResult {
    pub index: u32,
    pub input: Value,
    pub other: Value,
    /// It could not be read from its table, so no resume mends it.
    pub is_unreadable: bool,
    /// Null unless it succeeded.
    pub output: Value,
    /// None if it has not started.
    pub standing: Option<Standing>,
}

/// What a batch keeps beside its standing.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    /// The table that the rows were read from.
    pub items: String,
    /// The file that gets the results whenever the batch stops.
    pub out: Option<String>,
    /// How many rows run at once.
    pub concurrency: usize,
    pub rows: Tally,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    pub total: u32,
    pub succeeded: u32,
    pub failed: u32,
    pub waiting: u32,
}

impl Tally {
    /// The rows that have not started, are running or were interrupted.
    pub fn pending(&self) -> u32 {
        self.total.saturating_sub(self.succeeded).saturating_sub(self.failed).saturating_sub(self.waiting)
    }

    /// How a batch with these rows ends, if it was told to `stop` or has `reached` a shared limit.
    fn ending(
        &self,
        stop: Option<(Status, Option<RunError>)>,
        reached: Option<&Failure>,
    ) -> (Status, Option<RunError>) {
        match (stop, reached.map(|limit| error_of(limit.kind, limit.message.clone()))) {
            _ if self.succeeded == self.total => (Status::Succeeded, None),
            (Some(stop), _) => stop,
            (None, reached) if reached.is_some() || self.failed > 0 => (Status::Failed, reached),
            _ if self.pending() > 0 => (Status::Interrupted, None),
            _ => (Status::Waiting, None),
        }
    }

    fn count_of(&mut self, status: Status) -> Option<&mut u32> {
        match status {
            Status::Succeeded => Some(&mut self.succeeded),
            Status::Failed => Some(&mut self.failed),
            Status::Waiting => Some(&mut self.waiting),
            Status::Running | Status::Interrupted | Status::Cancelled => None,
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Progress {
    pub rows: Tally,
    /// Over the batch's whole life.
    pub usage: Usage,
    /// How many rows this process has run, and how many it has yet to.
    pub done: u32,
    pub left: u32,
}

/// The program around a batch.
pub trait Watcher: Send {
    /// Who is told the events of a row that starts.
    fn observer(&self, index: u32) -> Option<Observer>;

    /// Called a few times a second.
    fn progress(&mut self, progress: &Progress);

    /// The next rows in order, once they are stored and this process will not change them.
    fn results(&mut self, rows: &[RowResult]);

    /// Asks a row's question in place, or with none stops asking. Called only if the host is attended.
    fn ask(&mut self, _question: Option<(u32, &Waiting)>) {}
}

/// Which rows a batch that is taken up runs, besides those that have been answered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Which {
    /// Those that have not started, or were interrupted.
    Unfinished,
    /// Those that failed or wait, too.
    NotSucceeded,
}

/// The results of a batch, as they are stored.
pub struct Results {
    pub store: Store,
    pub batch: RunRow,
}

impl Results {
    /// Gives every row in order, holding only a few at a time.
    pub async fn each<E: From<StoreError>>(&self, mut take: impl FnMut(&RowResult) -> Result<(), E>) -> Result<(), E> {
        self.pages(|page| page.iter().try_for_each(&mut take)).await
    }

    pub async fn pages<E: From<StoreError>>(
        &self,
        mut take: impl FnMut(&[RowResult]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut from = 0;
        loop {
            let page = self.store.results(&self.batch, from, u32::MAX).await?;
            let Some(last) = page.last() else { return Ok(()) };
            from = last.index + 1;
            take(&page)?;
        }
    }
}

/// A batch that this process owns.
pub struct Batch {
    journal: Journal,
    row: RunRow,
    facts: Facts,
    which: Which,
    starter: rows::Starter,
    is_resumed: bool,
}

pub(crate) fn row_id(batch: &str, index: u32) -> String {
    format!("{batch}:{index}")
}

/// Of a batch's limits, `visits` is each row's, and the others are shared.
fn of_each_row(limits: Limits) -> Limits {
    Limits { visits: limits.visits, ..Limits::default() }
}

pub(crate) fn beginning_of_row(batch: &Beginning, run: String, started_ms: u64) -> Beginning {
    let mut beginning = batch.clone();
    let given = &mut beginning.given;
    (given.run, given.started_ms, given.surroundings.limits) =
        (run, started_ms, of_each_row(given.surroundings.limits));
    beginning
}

fn opening(workflow: &Workflow, beginning: &Beginning) -> [Record; 2] {
    let at = now_ms();
    [
        Record { at, entry: Entry::Documents, value: workflow.bundle.to_value() },
        Record { at, entry: Entry::Started(beginning.clone().into()), value: Value::Null },
    ]
}

impl Batch {
    /// Stores all of `rows`, and runs none. If they cannot be read to the end, nothing is left of the batch.
    pub async fn start<E: From<StartError>>(
        workflow: Workflow,
        launch: Launch,
        mut facts: Facts,
        rows: impl Iterator<Item = Result<RowInput, E>>,
        environment: &dyn Environment,
        store: &Store,
    ) -> Result<Batch, E> {
        let stored = |error: StoreError| E::from(error.into());
        let (run, secret_tag) = (checked_id(launch.id.unwrap_or_else(|| random_hex(5)))?, random_hex(12));
        let Overrides { limits, model } = launch.overrides;
        let (surroundings, secrets) =
            survey_files(&workflow.program.plan, Handles::new(&secret_tag), limits, environment);
        let state = store.inherited(&workflow, &launch.folder).await.map_err(stored)?;
        let given = Given { run, started_ms: now_ms(), secret_tag, surroundings, state, ..Given::default() };
        let folder = checked_folder(launch.folder)?;
        let beginning = Beginning { version: VERSION.into(), given, folder, model, forked_from: None };
        let mut row = RunRow { batch: Some(facts.clone()), ..new_row(&workflow, &beginning) };
        // Its journal stays empty until the last row is stored, so a part of a table never passes for the whole.
        let mut journal = store.create(&row, &[]).await.map_err(stored)?;
        row.number = journal.number();
        facts.rows.total = match copy(store, &row, rows, &secrets).await {
            Ok(total) => total,
            Err(error) => {
                journal.abandon().await;
                // The table's fault is the one to tell. What stays is refused by `resume`, and removed by `clean`.
                let _ = store.remove(std::slice::from_ref(&row)).await;
                return Err(error);
            }
        };
        let records = opening(&workflow, &beginning);
        records.iter().for_each(|record| journal.append(record.clone()));
        journal.set_facts(facts.clone());
        journal.commit().await.map_err(stored)?;
        row.batch = Some(facts.clone());
        let starter = rows::Starter::new(workflow, beginning, secrets, records.into(), 0);
        Ok(Batch { journal, row, facts, which: Which::Unfinished, starter, is_resumed: false })
    }

    /// Takes up a batch that has stopped. With `fixed`, its rows begin again on that, and reuse what they have recorded.
    pub async fn resume(
        store: &Store,
        row: &RunRow,
        which: Which,
        registry: Arc<Registry>,
        fixed: Option<Workflow>,
        overrides: Overrides,
        environment: &dyn Environment,
    ) -> Result<Batch, StartError> {
        let (mut journal, mut row) = store.claim(row).await?;
        let taken_up = async {
            match row.standing.status {
                Status::Cancelled => Err(StartError::BatchCancelled(row.id.clone())),
                Status::Succeeded => Err(StartError::BatchFinished(row.id.clone())),
                _ => take_up(&row.id, store.stored_records(&row, None).await?, registry, fixed, overrides, environment),
            }
        };
        match taken_up.await {
            Ok((starter, records)) => {
                records.into_iter().for_each(|record| journal.append(record));
                row.is_driven = true;
                Ok(Batch {
                    journal,
                    facts: row.batch.clone().unwrap_or_default(),
                    row,
                    which,
                    starter,
                    is_resumed: true,
                })
            }
            Err(error) => {
                journal.abandon().await;
                Err(error)
            }
        }
    }

    pub fn id(&self) -> &str {
        &self.row.id
    }

    pub fn program(&self) -> &Program {
        &self.starter.workflow.program
    }

    /// Those in force: the ones just given, and else those from before.
    pub fn overrides(&self) -> Overrides {
        let Beginning { given, model, .. } = &self.starter.beginning;
        Overrides { limits: given.surroundings.limits, model: model.clone() }
    }

    /// To change `out` or `concurrency` from now on.
    pub fn facts_mut(&mut self) -> &mut Facts {
        &mut self.facts
    }

    /// As [`Run::abandon`](crate::Run::abandon).
    pub async fn abandon(self) {
        self.journal.abandon().await;
    }

    /// Runs rows until none is left, a limit is reached or it is stopped.
    ///
    /// Of `host`, the controls, `redo`, `wants_detail` and `is_attended` count.
    pub async fn drive(
        self,
        host: Host,
        environment: &dyn Environment,
        watcher: &mut dyn Watcher,
    ) -> Result<Results, StoreError> {
        conductor::drive(self, host, environment, watcher).await
    }
}

/// Stores the rows in many commits, so that other processes get their turns, and gives their number.
async fn copy<E: From<StartError>>(
    store: &Store,
    batch: &RunRow,
    rows: impl Iterator<Item = Result<RowInput, E>>,
    secrets: &Secrets,
) -> Result<u32, E> {
    let (mut rows, mut total) = (rows.fuse(), 0_u32);
    loop {
        let (mut page, mut bytes) = (Vec::new(), 0);
        while bytes < PAGE_BYTES
            && let Some(RowInput { input, other, fault }) = rows.next().transpose()?
        {
            let fault = fault.map(|fault| secrets.mask_text(&fault));
            let row = RowInput { input: secrets.conceal(&input), other: secrets.mask(&other), fault };
            bytes += row.weight();
            page.push(row);
        }
        if page.is_empty() {
            return Ok(total);
        }
        let first = total;
        total = total.checked_add(page.len() as u32).ok_or(StartError::TooManyRows)?;
        store.add_rows(batch, first, &page).await.map_err(StartError::Store)?;
    }
}

/// How rows start from now on, and the records that say so if that has changed.
fn take_up(
    id: &str,
    mut records: Vec<Record>,
    registry: Arc<Registry>,
    fixed: Option<Workflow>,
    overrides: Overrides,
    environment: &dyn Environment,
) -> Result<(rows::Starter, Vec<Record>), StartError> {
    let life = records.iter().rposition(|record| matches!(record.entry, Entry::Documents)).unwrap_or(0);
    let Some(last @ [documents, Record { entry: Entry::Started(earlier), .. }]) = records.get(life..life + 2) else {
        return Err(StartError::Unread(id.to_owned()));
    };
    let is_fixed = fixed.is_some();
    let workflow = fixed.unwrap_or_else(|| compile_stored(&documents.value, registry));
    let Given { secret_tag, surroundings: before, .. } = &earlier.given;
    let (limits, handles) = (overrides.limits.or(before.limits), Handles::new(secret_tag));
    let (now, secrets) = survey_files(&workflow.program.plan, handles, limits, environment);
    // As in any run, a value of `env` stays as it was first read, unless the workflow is new.
    let (first, second) = if is_fixed { (&now.env, &before.env) } else { (&before.env, &now.env) };
    let env = first.iter().chain(second.iter().filter(|(name, _)| first.iter().all(|(set, _)| set != name)));
    let given = Given { surroundings: Surroundings { env: env.cloned().collect(), ..now }, ..earlier.given.clone() };
    let model = overrides.model.or_else(|| earlier.model.clone());
    let beginning = Beginning { version: VERSION.into(), given, model, ..(**earlier).clone() };
    let new = opening(&workflow, &beginning);
    let spelled = |record: &Record| serde_json::to_string(&(&record.entry, &record.value)).ok();
    let (life, added) = if new.iter().map(spelled).eq(last.iter().map(spelled)) {
        (life, Vec::new())
    } else {
        (records.len(), new.into())
    };
    records.extend(added.clone());
    Ok((rows::Starter::new(workflow, beginning, secrets, records, life).raising(overrides.limits), added))
}

fn out_of_time(limit_ms: u64) -> RunError {
    let taken = duration::show(Duration::from_millis(limit_ms));
    error_of(FailureKind::Limit, crate::Limit::Time.reached(format!("the batch has taken {taken}")))
}

fn error_of(kind: FailureKind, message: String) -> RunError {
    RunError { node: None, kind, message, help: None }
}
