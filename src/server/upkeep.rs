//! What the server does unasked: it takes up the runs that a crash or its own stop cut off, and fires deadlines.
//!
//! A run records its next deadline as it stops, so at rest this only asks whether the store has changed.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use wf_engine::store::{Mail, RunRow, Selection, Version};
use wf_engine::{Request, now_ms};

use super::driving::Resuming;
use super::faults::Faults;
use super::refusal::{Code, Refusal};
use super::{App, Shared};
use crate::{Status, chat};

const SWEEP_EVERY: Duration = Duration::from_millis(250);
/// Sweeps that have much to look at take no more than this share of the time.
const REST_FOR_EACH_SWEEP: u32 = 20;
const AT_A_TIME: usize = 200;
const ADOPT_EVERY: Duration = Duration::from_secs(2);
/// When a run that could not be taken up is tried again.
const AGAIN_AFTER_MS: u64 = 60_000;

impl Shared {
    /// Its journal does not tell a run that the server stopped from one that a person did, so a file says so.
    fn mark_of(&self, run: &str) -> PathBuf {
        self.options.home.join("to-resume").join(format!("{run}.run"))
    }

    pub(super) fn leave_for_later(&self, run: &str) {
        let mark = self.mark_of(run);
        let marked = || mark.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(&mark, ""));
        if self.options.resumes
            && let Err(error) = marked()
        {
            (self.options.warn)(&format!("the next server will not resume `{run}` ({error}); use `wf resume {run}`"));
        }
    }

    async fn with_status(&self, status: Status) -> Result<Vec<RunRow>, Refusal> {
        Ok(self
            .store
            .selected(Selection { stored_status: Some(status), ..Selection::under(&self.folder.root) })
            .await?)
    }
}

pub(super) async fn keep_up(app: App) {
    let mut upkeep =
        Upkeep { app: app.clone(), cut_off: Vec::new(), next: None, adopted: Instant::now(), refused: HashMap::new() };
    let mut faults = Faults::new(app.options.warn);
    if app.options.resumes {
        upkeep.find_cut_off().await.unwrap_or_else(|refusal| (app.options.warn)(&refusal.message));
    }
    loop {
        let began = Instant::now();
        faults.note(upkeep.sweep().await.err().map(|refusal| refusal.message));
        let rest = (began.elapsed() * REST_FOR_EACH_SWEEP).clamp(SWEEP_EVERY, SWEEP_EVERY * REST_FOR_EACH_SWEEP);
        if tokio::time::timeout(rest, app.stopped()).await.is_ok() {
            return;
        }
    }
}

struct Upkeep {
    app: App,
    /// Those that wait for a slot, the oldest last.
    cut_off: Vec<String>,
    /// The earliest deadline, if there was any, when the store was at this version.
    next: Option<(Version, Option<u64>)>,
    /// When it last looked for the runs that another server has left.
    adopted: Instant,
    /// The runs that could not be taken up lately, and when.
    refused: HashMap<String, u64>,
}

impl Upkeep {
    async fn find_cut_off(&mut self) -> Result<(), Refusal> {
        let mut rows = self.app.with_status(Status::Running).await?;
        let interrupted = self.app.with_status(Status::Interrupted).await?;
        rows.extend(interrupted.into_iter().filter(|row| self.app.mark_of(&row.id).exists()));
        // A chat goes on with its next turn.
        rows.retain(|row| !row.is_driven && chat::chat_of(row).is_none());
        self.cut_off = rows.into_iter().map(|row| row.id).collect();
        Ok(())
    }

    /// Nobody is there to resume a tick or a delivery whose server has gone, so another server of the folder does.
    async fn adopt(&mut self) -> Result<(), Refusal> {
        let (app, root) = (&self.app, &self.app.folder.root);
        let stopped = app.store.unattended(root, Status::Interrupted).await?;
        let mut rows = app.store.unattended(root, Status::Running).await?;
        rows.extend(stopped.into_iter().filter(|row| app.mark_of(&row.id).exists()));
        self.refused.retain(|_, at| now_ms().abs_diff(*at) < AGAIN_AFTER_MS);
        self.cut_off = rows.into_iter().map(|row| row.id).filter(|run| !self.refused.contains_key(run)).collect();
        self.adopted = Instant::now();
        Ok(())
    }

    async fn sweep(&mut self) -> Result<(), Refusal> {
        if self.app.options.resumes && self.cut_off.is_empty() && self.adopted.elapsed() >= ADOPT_EVERY {
            self.adopt().await?;
        }
        while let Some(run) = self.cut_off.pop() {
            let row = self.app.row(&run).await.ok().filter(|row| row.standing.status == Status::Interrupted);
            if let Some(row) = row
                && !self.wake(&row).await
            {
                self.cut_off.push(run);
                break;
            }
            let _ = std::fs::remove_file(self.app.mark_of(&run));
        }
        let app = self.app.clone();
        let (store, root) = (&app.store, &app.folder.root);
        let version = store.version().await?;
        let next = match self.next {
            Some((known, next)) if known == version => next,
            _ => store.next_deadline(root).await?,
        };
        self.next = Some((version, next));
        let mut has_more = next.is_some_and(|next| next <= now_ms());
        while has_more {
            let (rows, mut settled) = (store.due(root, now_ms(), AT_A_TIME).await?, Vec::new());
            has_more = rows.len() == AT_A_TIME;
            for row in rows {
                match self.look_at(&row).await? {
                    Some(due) => settled.push((row, due)),
                    None => has_more = false,
                }
            }
            store.put_off(&settled).await?;
        }
        Ok(())
    }

    /// Fires it if it is due, and gives when to look at it again, if ever. None if that is at the next sweep.
    async fn look_at(&mut self, row: &RunRow) -> Result<Option<Option<u64>>, Refusal> {
        let waits = match &row.batch {
            Some(facts) => {
                facts.rows.waiting > 0
                    && row.standing.error.is_none()
                    && !matches!(row.standing.status, Status::Interrupted | Status::Cancelled)
            }
            None => row.standing.status == Status::Waiting,
        };
        if !waits {
            return Ok(Some(None));
        }
        if row.batch.is_none() && row.is_driven || self.app.slot().is_err() {
            return Ok(None);
        }
        // A run that cannot be replayed could not go on either.
        match self.next_due(row).await.unwrap_or_default() {
            // Its deadline stays until it has been seen to go on, in case this server ends before that.
            Some(due) if due <= now_ms() => Ok(self.fire(row).await?.then(|| Some(now_ms() + AGAIN_AFTER_MS))),
            due => Ok(Some(due)),
        }
    }

    /// The earliest deadline of its questions, or end of a `wait` beside them.
    async fn next_due(&self, row: &RunRow) -> Result<Option<u64>, Refusal> {
        if row.batch.is_some() {
            return Ok(self.timed_rows(row).await?.iter().filter_map(deadline_of).min());
        }
        let replayed = self.app.replayed(row).await?;
        let timers = replayed.scheduler.all_pending().filter_map(|(_, pending)| match pending.request {
            Request::Timer { until_ms } if !pending.purpose.is_deadline() => Some(until_ms),
            _ => None,
        });
        Ok(timers.chain(deadline_of(row)).min())
    }

    async fn timed_rows(&self, batch: &RunRow) -> Result<Vec<RunRow>, Refusal> {
        let mut rows = crate::stored::waiting_rows(&self.app.store, batch, "\"deadline\"", usize::MAX).await?;
        rows.retain(|row| row.standing.status == Status::Waiting);
        Ok(rows)
    }

    /// False if it must be tried again.
    async fn fire(&mut self, row: &RunRow) -> Result<bool, Refusal> {
        if row.batch.is_some() {
            let rows = self.timed_rows(row).await?;
            for late in rows.iter().filter(|row| deadline_of(row).is_some_and(|deadline| deadline <= now_ms())) {
                self.app.store.post(late, &Mail::Wake).await?;
            }
        }
        // It may have been answered, and have failed, since the sweep began.
        let now = self.app.row(&row.id).await.ok().filter(|now| !now.is_driven && now.updated == row.updated);
        Ok(now.is_none() || self.wake(row).await)
    }

    /// False if there is no slot for it.
    async fn wake(&mut self, row: &RunRow) -> bool {
        let Ok(slot) = self.app.slot() else { return false };
        match self.app.go_on(row, slot, Resuming::default()).await {
            Ok(()) | Err(Refusal { code: Code::Conflict, .. }) => {}
            Err(refusal) => {
                self.refused.insert(row.id.clone(), now_ms());
                (self.app.options.warn)(&format!("cannot resume `{}`: {}", row.id, refusal.message));
            }
        }
        true
    }
}

fn deadline_of(row: &RunRow) -> Option<u64> {
    row.standing.waiting.iter().filter_map(|waiting| waiting.deadline).min()
}
