//! Hands a run to a cluster, and follows it there as if it were driven here.

use std::sync::Arc;

use tokio::time::{Instant, sleep};

use super::{Cluster, ClusterError, Cursor, Dossier, Letter, Narrator, News, Patience, rest_after};
use crate::driver::{Control, Host, tracer};
use crate::effect::Setting;
use crate::event::What;
use crate::replay::ReplayError;
use crate::report::{Report, Status, Waiting};
use crate::run::{Run, Workflow};
use crate::secrets::Secrets;
use crate::store::{Journal, Mail, Standing, Store, StoreError};

struct Follower {
    cluster: Arc<dyn Cluster>,
    store: Store,
    journal: Journal,
    host: Host,
    setting: Arc<Setting>,
    /// What the store had of the run when it was taken up, until the cluster has heard of it.
    known: Option<Dossier>,
    id: String,
    cursor: Cursor,
    narrator: Narrator,
    outbox: Letter,
    /// Mail has been passed on. It stays in the mailbox until what came of it is in the store.
    has_passed_mail: bool,
    has_stopped: bool,
    leaves: bool,
    waiting: Vec<Waiting>,
    is_held_up: bool,
}

pub(crate) async fn follow(cluster: Arc<dyn Cluster>, run: Run, mut host: Host) -> Result<Report, StoreError> {
    let Run { replayed, journal, secrets, opening } = run;
    let id = replayed.beginning.given.run.clone();
    let mut journal = journal.ok_or_else(|| ClusterError::Other("a run on a cluster needs a journal".to_owned()))?;
    let (store, setting) = (journal.store().clone(), Arc::new(replayed.setting(secrets)));
    tracer::attach(&mut host, &replayed, &setting);
    let row = store.find_listed(&id).await?;
    let (mut known, mut cursor) = (store.dossier(&row).await?, store.cursor(&row).await?);
    let mut outbox = Letter { opening: journal.take_appended(), redo: host.redo, ..Letter::default() };
    if matches!(opening, What::RunStarted { .. }) && outbox.opening.is_empty() {
        outbox.opening = std::mem::take(&mut known.records);
    }
    outbox.base = known.records.len();
    outbox.may_be_behind = !host.redo && !known.records.is_empty();
    cursor.records = cursor.records.min(outbox.base);
    let workflow = Workflow { program: replayed.scheduler.program().clone(), bundle: replayed.bundle.clone() };
    let told = known.records.iter().take(cursor.records).cloned().collect();
    let narrator = Narrator::new(id.clone(), workflow, told, host.observer.clone(), host.wants_detail);
    let mut follower = Follower {
        cluster,
        store,
        journal,
        host,
        setting,
        known: Some(known),
        id,
        cursor,
        narrator,
        outbox,
        has_passed_mail: false,
        has_stopped: false,
        leaves: false,
        waiting: Vec::new(),
        is_held_up: false,
    };
    let followed = follower.follow().await;
    let Follower { mut journal, mut narrator, .. } = follower;
    if followed.is_err() {
        journal.abandon().await;
    } else {
        journal.release();
        journal.commit().await?;
    }
    let Standing { status, error, waiting, .. } = followed?;
    let replayed = narrator.replay().map_err(unfit)?.map_or(&replayed, |(replayed, _)| &*replayed);
    let report = replayed.report(status, error, waiting);
    narrator.tell(What::RunStopped { report: report.clone().into() });
    Ok(report)
}

fn unfit(error: ReplayError) -> ClusterError {
    ClusterError::Other(format!("{error}; use the same version of `wf` as the workers"))
}

/// What the run is to be told of a control, if that is mail.
pub(crate) fn mail_of(control: Control, secrets: &Secrets) -> Option<Mail> {
    match control {
        Control::Answer { to, text } => Some(Mail::Answer { to, text: secrets.mask_text(&text) }),
        Control::Message { text } => Some(Mail::Message { text: secrets.mask_text(&text) }),
        Control::Interrupt => Some(Mail::Interrupt),
        Control::Leave | Control::Stop => None,
    }
}

impl Follower {
    async fn follow(&mut self) -> Result<Standing, StoreError> {
        let (mut patience, mut last_news) = (Patience::default(), Instant::now());
        loop {
            while let Ok(control) = self.host.receiver.try_recv() {
                self.control(control);
            }
            if !self.has_passed_mail {
                let mail = self.journal.take_mail(|_| true).await?;
                self.has_passed_mail = !mail.is_empty();
                self.outbox.mail.extend(mail);
            }
            let sent = self.send().await;
            if self.leaves {
                return Ok(Standing::of(Status::Interrupted));
            }
            let news = tokio::select! {
                news = async { sent?; self.cluster.news(&self.id, self.cursor).await } => news,
                Some(control) = self.host.receiver.recv() => {
                    self.control(control);
                    continue;
                }
            };
            match news {
                Ok(Some(news)) => {
                    patience = Patience::default();
                    if news.next != self.cursor {
                        last_news = Instant::now();
                    }
                    let has_more = news.has_more;
                    match self.take(news).await? {
                        _ if has_more => continue,
                        Standing { status: Status::Running, .. } => {}
                        Standing { status: Status::Waiting, .. } if self.host.is_attended => {}
                        standing => return Ok(standing),
                    }
                }
                Ok(None) => {
                    return Err(ClusterError::Other(format!("the server has lost the run `{}`", self.id)).into());
                }
                Err(error) => patience.bear(error)?.into_iter().for_each(|text| self.warn(text)),
            }
            tokio::select! {
                () = sleep(rest_after(last_news.elapsed())) => {}
                Some(control) = self.host.receiver.recv() => self.control(control),
            }
        }
    }

    fn control(&mut self, control: Control) {
        match control {
            Control::Leave => self.host.is_attended = false,
            Control::Stop if self.host.leaves_running || self.has_stopped => self.leaves = true,
            Control::Stop => (self.outbox.stops, self.has_stopped) = (true, true),
            other => self.outbox.mail.extend(mail_of(other, &self.setting.secrets)),
        }
    }

    fn warn(&self, text: String) {
        self.narrator.tell(What::Warning { node: Default::default(), text: text.into() });
    }

    async fn send(&mut self) -> Result<(), ClusterError> {
        if self.outbox.is_empty() {
            return Ok(());
        }
        match &self.known {
            Some(known) => self.cluster.hand_over(known, &self.outbox).await?,
            None => self.cluster.post(&self.id, &self.outbox).await?,
        }
        (self.known, self.outbox) = (None, Letter::default());
        Ok(())
    }

    async fn take(&mut self, news: News) -> Result<Standing, StoreError> {
        self.store.absorb(self.cursor, &news, true).await?;
        let hold_up = news.part.hold_up();
        if !std::mem::replace(&mut self.is_held_up, hold_up.is_some()) {
            hold_up.into_iter().for_each(|text| self.warn(text));
        }
        let News { part: Dossier { records, notes, summary, .. }, next, has_more } = news;
        self.cursor = next;
        self.narrator.read(records, &notes).map_err(unfit)?;
        if !has_more && std::mem::take(&mut self.has_passed_mail) {
            self.journal.commit().await?;
        }
        if !has_more && summary.standing.waiting != self.waiting {
            self.waiting.clone_from(&summary.standing.waiting);
            self.narrator.tell(What::Waiting { waiting: self.waiting.clone() });
        }
        Ok(summary.standing)
    }
}
