//! What the command and the server both do with a run that is in the store.

mod telling;

use std::time::{Duration, Instant};

use serde::Serialize;
use wf_dsl::suggest::suggest;
use wf_engine::batch::{Batch, Which};
use wf_engine::remote::ClusterError;
use wf_engine::store::{Mail, Record, RunRow, StoreError};
use wf_engine::{Event, Overrides, ReplayError, Replayed, Run, StartError, Waiting, now_ms};

use crate::{Engine, Error, Status, Store, Workflow, words};
pub use telling::{Told, interrupt};

/// How often to look at what another process is doing.
pub const POLL_EVERY: Duration = Duration::from_millis(50);
/// Longer than a run gives its writes to end.
const PATIENCE: Duration = Duration::from_secs(15);

/// Replays a run with the built-in kinds, and tells `observer` its events.
pub fn replay_records(
    run: &str,
    records: &[Record],
    observer: Option<&mut dyn FnMut(Event)>,
) -> Result<Replayed, ReplayError> {
    Replayed::new(run, records, Engine::plain().registry().clone(), observer)
}

impl Engine {
    /// Nothing is recorded until the run is driven, so a refusal leaves it as it was.
    pub async fn take_up(
        &self,
        store: &Store,
        row: &RunRow,
        fixed: Option<Workflow>,
        overrides: Overrides,
    ) -> Result<Run, Error> {
        let run = Run::resume(store, row, self.registry().clone(), fixed, overrides, self.settings()).await?;
        if let Err(refusal) = self.check_prices(run.program(), &run.overrides()) {
            run.abandon().await;
            return Err(refusal.into());
        }
        Ok(run)
    }

    /// As [`Engine::take_up`].
    pub async fn take_up_batch(
        &self,
        store: &Store,
        row: &RunRow,
        which: Which,
        fixed: Option<Workflow>,
        overrides: Overrides,
    ) -> Result<Batch, Error> {
        let batch =
            Batch::resume(store, row, which, self.registry().clone(), fixed, overrides, self.settings()).await?;
        if let Err(refusal) = self.check_prices(batch.program(), &batch.overrides()) {
            batch.abandon().await;
            return Err(refusal.into());
        }
        Ok(batch)
    }

    /// The workflow and the overrides of a fork: those given, and otherwise the parent's.
    pub async fn to_fork(
        &self,
        store: &Store,
        parent: &RunRow,
        edited: Option<Workflow>,
        overrides: Overrides,
    ) -> Result<(Workflow, Overrides), Error> {
        let records = store.records(parent).await?;
        let replayed = Replayed::new(&parent.id, &records, self.registry().clone(), None)?;
        let overrides = overrides.over(&replayed);
        let workflow = edited.unwrap_or_else(|| replayed.into_workflow());
        self.check_prices(&workflow.program, &overrides)?;
        Ok((workflow, overrides))
    }
}

/// Stops a run for good, whichever process drives it. False if that has been asked, and has not answered yet.
pub async fn cancel(store: &Store, mut row: RunRow) -> Result<bool, Error> {
    row.refuse_row()?;
    let (asked, mut is_posted) = (Instant::now(), false);
    let mut is_away = false;
    while row.standing.status.can_go_on() {
        match store.cancel_on_cluster(&row).await {
            // It has stopped since it was read.
            Err(StoreError::Cluster(ClusterError::Changed(_))) if asked.elapsed() < PATIENCE => {
                tokio::time::sleep(POLL_EVERY).await;
                row = store.find(&row.id).await?;
            }
            found => {
                is_away = found?;
                break;
            }
        }
    }
    while row.standing.status != Status::Cancelled {
        if is_away && row.standing.status.can_go_on() {
            if asked.elapsed() > PATIENCE {
                return Ok(false);
            }
            tokio::time::sleep(POLL_EVERY).await;
            row = store.find(&row.id).await?;
            continue;
        }
        match Run::cancel(store, &row).await {
            Err(StartError::Store(StoreError::Owned(_))) if asked.elapsed() > PATIENCE => return Ok(false),
            Err(StartError::Store(StoreError::Owned(_))) => {
                if !std::mem::replace(&mut is_posted, true) {
                    store.post(&row, &Mail::Cancel).await?;
                }
                tokio::time::sleep(POLL_EVERY).await;
            }
            Err(StartError::Finished(run)) => {
                return Err(Error::Untimely(format!("the run `{run}` has succeeded, so there is nothing to cancel")));
            }
            cancelled => cancelled?,
        }
        row = store.find(&row.id).await?;
    }
    Ok(true)
}

/// One thing that waits, as the inbox lists it.
#[derive(Serialize)]
pub struct Asked<'a> {
    run: &'a str,
    /// Of the row, if the run is a batch.
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<u32>,
    workflow: &'a str,
    #[serde(flatten)]
    waiting: &'a Waiting,
}

impl Asked<'_> {
    pub fn of(run: &RunRow) -> impl Iterator<Item = Asked<'_>> {
        let asked = |waiting| Asked { run: run.batch_id(), index: run.index(), workflow: &run.workflow, waiting };
        run.standing.waiting.iter().map(asked)
    }
}

/// The run, if something waits in it; or of a batch, up to `most` such rows.
pub async fn waiting_in(store: &Store, run: RunRow, most: usize) -> Result<Vec<RunRow>, Error> {
    match run.batch {
        Some(_) => waiting_rows(store, &run, "", most).await,
        None => Ok(Vec::from_iter((!run.standing.waiting.is_empty()).then_some(run))),
    }
}

/// In order, those whose stored standing has `text` in it.
pub(crate) async fn waiting_rows(store: &Store, batch: &RunRow, text: &str, most: usize) -> Result<Vec<RunRow>, Error> {
    let mut rows: Vec<RunRow> = Vec::new();
    while rows.len() < most {
        let from = rows.last().and_then(RunRow::index).map_or(0, |last| last + 1);
        match store.waiting_rows(batch, from, text).await? {
            page if page.is_empty() => break,
            page => rows.extend(page),
        }
    }
    rows.truncate(most);
    Ok(rows)
}

/// The run that an answer is for. Of a batch, that is the first row that has such a question; or else the first that
/// has any, or the batch, for [`pick`] to refuse.
pub async fn asking(store: &Store, batch: RunRow, to: Option<&str>) -> Result<RunRow, Error> {
    if batch.batch.is_none() {
        return Ok(batch);
    }
    let mut from = 0;
    while let Some(to) = to {
        let page = store.waiting_rows(&batch, from, to).await?;
        let Some(last) = page.last().and_then(RunRow::index) else { break };
        if let Some(row) = page.into_iter().find(|row| row.standing.waiting.iter().any(|open| is_called(open, to))) {
            return Ok(row);
        }
        from = last + 1;
    }
    Ok(store.waiting_rows(&batch, 0, "").await?.into_iter().next().unwrap_or(batch))
}

pub(crate) fn is_called(waiting: &Waiting, name: &str) -> bool {
    waiting.id == name || *waiting.address == *name || *waiting.node == *name
}

/// What an answer `to` is for, if it can still be answered.
pub fn pick<'a>(row: &'a RunRow, to: Option<&str>) -> Result<&'a Waiting, Error> {
    let (RunRow { id: run, standing, .. }, whole) = (row, row.batch_id());
    let all = &standing.waiting;
    let Some(first) = all.first() else {
        let next = if matches!(standing.status, Status::Failed | Status::Interrupted) {
            format!("; go on with: wf resume {whole}")
        } else {
            String::new()
        };
        return Err(Error::Untimely(format!(
            "the run `{run}` waits for nothing: its status is {}{next}",
            standing.status
        )));
    };
    let waiting = match to {
        None => first,
        Some(to) => all.iter().find(|waiting| is_called(waiting, to)).ok_or_else(|| {
            Error::Untimely(format!(
                "nothing called `{to}` waits in the run `{run}`; {}",
                suggest(to, "ids", all.iter().map(|waiting| &waiting.id))
            ))
        })?,
    };
    match waiting.deadline.filter(|deadline| *deadline <= now_ms()) {
        Some(deadline) => {
            let (node, when) = (&waiting.node, words::from_now(deadline));
            Err(Error::Untimely(format!(
                "`{node}` timed out {when}, so the answer comes too late; go on with: wf resume {whole}"
            )))
        }
        None => Ok(waiting),
    }
}
