//! The conductor of a batch whose rows run on a cluster. It gets each row ready as always, hands them all over at once,
//! and copies them back as they stop.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{CHECKPOINT_EVERY, Conductor};
use crate::batch::{Pool, Tally, row_id};
use crate::driver::{Control, Controls, Host};
use crate::event::{Event, What};
use crate::ledger::Ledger;
use crate::remote::{Cluster, ClusterError, Cursor, Dossier, Letter, Narrator, News, Patience, RowOrder, mail_of};
use crate::report::Status;
use crate::run::Run;
use crate::store::{Journal, Mail, Standing, StoreError, with_documents};

/// With no news for this long, the rows that run are asked what holds them up.
const LONG_QUIET: Duration = Duration::from_secs(10);
const MOST_ROWS_ASKED: usize = 8;

pub(super) struct Away {
    outbox: Letter,
    /// Of the rows whose mail has been passed on. It stays in the mailbox until the cluster has it.
    mailed: Vec<Journal>,
    /// A row here takes no controls.
    nobody: Controls,
    has_stopped: bool,
    leaves: bool,
}

impl Away {
    pub(super) fn stop(&mut self, status: Status, leaves_running: bool) {
        match status {
            Status::Cancelled => self.outbox.mail.push(Mail::Cancel),
            _ if leaves_running || self.has_stopped => self.leaves = true,
            _ => (self.outbox.stops, self.has_stopped) = (true, true),
        }
    }
}

impl Conductor<'_> {
    pub(super) async fn follow(&mut self, cluster: Arc<dyn Cluster>) -> Result<(), StoreError> {
        let (mut cursor, mut patience) = (self.store.cursor(&self.batch.row).await?, Patience::default());
        let may_be_behind = self.batch.is_resumed && !self.host.redo;
        let outbox = Letter { opening: self.batch.journal.take_appended(), may_be_behind, ..Letter::default() };
        let nobody = Host::default().controls();
        self.away = Some(Away { outbox, mailed: Vec::new(), nobody, has_stopped: false, leaves: false });
        let (mut is_handed_over, mut last_stopped, mut quiet_since) = (false, None, Instant::now());
        let mut is_held_up = false;
        loop {
            while let Some(due) = self.next_row().await? {
                self.start(due, None).await?;
            }
            self.checkpoint().await?;
            if !self.mailed.is_empty() && !self.is_stopping() {
                continue;
            }
            let news = async {
                self.send(&*cluster, &mut is_handed_over).await?;
                if self.away.as_ref().is_some_and(|away| away.leaves) {
                    return Ok(None);
                }
                let lost = || ClusterError::Other(format!("the server has lost the batch `{}`", self.batch.row.id));
                let mut news = cluster.news(&self.batch.row.id, cursor).await?.ok_or_else(lost)?;
                let rows = self.store.absorb_rows(&self.batch.row, &news.part.marks).await?;
                // The checkpoints say how it stands, until it is given up.
                let has_more = std::mem::replace(&mut news.has_more, true);
                if !news.part.records.is_empty() {
                    self.store.absorb(cursor, &news, true).await?;
                }
                Ok(Some((News { has_more, ..news }, rows)))
            };
            match news.await {
                Ok(None) => break,
                Ok(Some((News { part, next, has_more }, rows))) => {
                    if next != cursor {
                        quiet_since = Instant::now();
                    } else if quiet_since.elapsed() > LONG_QUIET {
                        // The next look at the batch tells of any trouble with the cluster.
                        if let Ok(hold_up) = hold_up_of(&*cluster, &self.batch.row.id, &part.live).await
                            && !std::mem::replace(&mut is_held_up, hold_up.is_some())
                        {
                            hold_up.into_iter().for_each(|text| self.warn(text));
                        }
                        quiet_since = Instant::now();
                    }
                    (cursor, patience) = (next, Patience::default());
                    for (index, known, row) in rows {
                        last_stopped = last_stopped.max(Some(index));
                        self.row_stopped(index, known, row);
                    }
                    if has_more {
                        continue;
                    }
                    if self.take_standing(part) && !self.goes_on().await? {
                        break;
                    }
                }
                Err(StoreError::Cluster(_)) if self.away.as_ref().is_some_and(|away| away.leaves) => break,
                Err(StoreError::Cluster(error)) => patience.bear(error)?.into_iter().for_each(|text| self.warn(text)),
                Err(error) => return Err(error),
            }
            tokio::select! {
                () = sleep(CHECKPOINT_EVERY) => {}
                Some(control) = self.host.receiver.recv() => self.control(control),
            }
        }
        // A batch that was stopped prints no further than it came.
        self.unread_from = Some(last_stopped.map_or(0, |index| index + 1));
        Ok(())
    }

    pub(super) async fn post_row(
        &mut self,
        index: u32,
        standing: Option<Standing>,
        run: Run,
        answer: Option<Control>,
    ) -> Result<(), StoreError> {
        let (Some(mut journal), Some(away)) = (run.journal, &mut self.away) else { return Ok(()) };
        let (mut records, mut mail) = (Vec::new(), Vec::new());
        if standing.is_some() {
            records = self.store.stored_records(&self.batch.row, Some(index)).await?;
            mail = journal.take_mail(|_| true).await?;
        }
        let opening = journal.take_appended();
        if let Some(standing) = standing.clone().filter(|_| !mail.is_empty()) {
            // From then on it waits no more, so that the next answer goes to the next row.
            journal
                .set_standing(Standing { status: Status::Running, waiting: Vec::new(), ..standing }, crate::now_ms());
            away.mailed.push(journal);
        }
        mail.extend(answer.and_then(|answer| mail_of(answer, &self.batch.starter.secrets)));
        let letter = Letter { base: records.len(), opening, redo: self.host.redo, mail, ..Letter::default() };
        away.outbox.rows.push(RowOrder { index, records, standing, letter });
        self.live.insert(index, away.nobody.clone());
        Ok(())
    }

    async fn send(&mut self, cluster: &dyn Cluster, is_handed_over: &mut bool) -> Result<(), StoreError> {
        let Some(Away { outbox, mailed, .. }) = &mut self.away else { return Ok(()) };
        if *is_handed_over && outbox.is_empty() {
            return Ok(());
        } else if *is_handed_over && outbox.rows.is_empty() {
            cluster.post(&self.batch.row.id, outbox).await?;
        } else {
            let mut known = self.store.dossier(&self.batch.row).await?;
            (known.summary.standing.usage, known.lessons) = (self.pool.total(), self.pool.lessons());
            (outbox.base, outbox.facts) = (known.records.len(), Some(self.batch.facts.clone()));
            cluster.hand_over(&known, outbox).await?;
        }
        (*outbox, *is_handed_over) = (Letter::default(), true);
        for mut journal in std::mem::take(mailed) {
            journal.commit().await?;
        }
        Ok(())
    }

    /// Tells the events that follow the first `known` records of the row.
    fn row_stopped(&mut self, index: u32, known: usize, Dossier { records, notes, summary, .. }: Dossier) {
        if self.live.remove(&index).is_some() {
            self.count(summary.standing.status);
        }
        let mut told = with_documents(records, &self.batch.starter.records);
        let news = told.split_off(known.min(told.len()));
        let (id, workflow) = (row_id(&self.batch.row.id, index), self.batch.starter.workflow.clone());
        let mut narrator = Narrator::new(id, workflow, told, self.watcher.observer(index), self.host.wants_detail);
        // Its result is stored, whether or not this version can replay it.
        if narrator.read(news, &notes).is_ok()
            && let Ok(Some((replayed, _))) = narrator.replay()
        {
            let Standing { status, error, waiting, .. } = summary.standing;
            let report = replayed.report(status, error, waiting);
            narrator.tell(What::RunStopped { report: report.into() });
        }
    }

    /// Takes the cluster's count as this one's, and says whether the batch has stopped there.
    fn take_standing(&mut self, Dossier { summary, .. }: Dossier) -> bool {
        let Standing { status, usage, time_ms, error, .. } = summary.standing;
        self.pool = Pool::new(self.batch.overrides().limits, Ledger::after(usage, self.pool.lessons()));
        (self.batch.row.standing.time_ms, self.since) = (time_ms, Instant::now());
        self.batch.facts.rows = summary.batch.map_or_else(Tally::default, |facts| facts.rows);
        if matches!(status, Status::Interrupted | Status::Cancelled) || error.is_some() {
            self.stop = Some((status, error));
        }
        status != Status::Running
    }

    /// Once the batch has stopped there: whether an answer has come, or comes when a person is asked.
    async fn goes_on(&mut self) -> Result<bool, StoreError> {
        self.checkpoint().await?;
        self.live.clear();
        Ok(!self.is_stopping() && (!self.mailed.is_empty() || self.ask().await?))
    }

    fn warn(&self, text: String) {
        let what = What::Warning { node: Default::default(), text: text.into() };
        self.watcher
            .observer(0)
            .into_iter()
            .for_each(|observer| observer(Event { at: crate::now_ms(), what: what.clone() }));
    }
}

/// What holds up the first of these rows that is held up.
async fn hold_up_of(cluster: &dyn Cluster, batch: &str, live: &[u32]) -> Result<Option<String>, ClusterError> {
    let past_its_end = Cursor { records: u32::MAX as usize, ..Cursor::default() };
    for index in live.iter().take(MOST_ROWS_ASKED) {
        let news = cluster.news(&row_id(batch, *index), past_its_end).await?;
        if let Some(hold_up) = news.and_then(|news| news.part.hold_up()) {
            return Ok(Some(hold_up));
        }
    }
    Ok(None)
}
