//! Runs on a cluster. The cluster keeps a run's [`Dossier`], steps the ordinary driver as [`Hosted`], and has its workers
//! perform each [`Errand`]. A process that starts or answers the run sends a [`Letter`], and copies the journal into a
//! store of its own as it grows, where every reader of journals finds it.

mod dossier;
mod errand;
mod follow;
mod narrator;

use std::path::Path;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::Instant;

pub use crate::batch::spread::{Spread, Turn};
pub use crate::driver::hosted::{Allowance, Baton, Hosted, Order, Pause, Stage};
pub use crate::store::Bequest;
pub use dossier::{Cursor, Dossier, Home, Letter, Mark, News, Note, Outcome, RowOrder, Summary};
pub use errand::{Bench, Errand, Landing, Site};
pub(crate) use follow::{follow, mail_of};
pub(crate) use narrator::Narrator;

pub type Reply<'a, T> = BoxFuture<'a, Result<T, ClusterError>>;

/// Each method gives none for a run that the cluster does not have.
pub trait Cluster: Send + Sync {
    /// Gives the letter to the run. If that is not open, it is opened from `known`.
    fn hand_over<'a>(&'a self, known: &'a Dossier, letter: &'a Letter) -> Reply<'a, ()>;

    /// Gives the letter to the run, if that is open.
    fn post<'a>(&'a self, run: &'a str, letter: &'a Letter) -> Reply<'a, ()>;

    /// As the run last stopped or started. This needs no worker.
    fn summary<'a>(&'a self, run: &'a str) -> Reply<'a, Option<Summary>>;

    fn news<'a>(&'a self, run: &'a str, after: Cursor) -> Reply<'a, Option<News>>;

    /// The runs and batches that are open, and the latest others; but no rows.
    fn list(&self) -> Reply<'_, Vec<Summary>>;

    /// The `state` of the workflow in this file.
    fn bequest<'a>(&'a self, file: &'a Path) -> Reply<'a, Option<Bequest>>;

    /// Keeps it, unless the cluster has a later one.
    fn bequeath<'a>(&'a self, bequest: &'a Bequest) -> Reply<'a, ()>;
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum ClusterError {
    #[error("cannot reach the Temporal server at `{address}`: {why}; check the address, and that the server is up")]
    Unreachable { address: String, why: String },
    #[error("no worker of the queue `{queue}` answers; start one with: wf worker --temporal {address} --queue {queue}")]
    NoWorker { address: String, queue: String },
    #[error("a worker refuses the run `{run}`: {why}")]
    Refused { run: String, why: String },
    #[error("the run `{0}` has gone on since it was read here; try again")]
    Changed(String),
    #[error(
        "the server does not have the run `{0}`, which may have gone further than the copy here; to go on from the \
         copy, and repeat any write made since: wf resume {0} --redo"
    )]
    Forgotten(String),
    #[error("{0}")]
    Other(String),
}

/// Bears with a cluster's troubles for as long as they may pass.
#[derive(Default)]
pub(crate) struct Patience(Option<(Instant, ClusterError)>);

impl Patience {
    /// Gives a warning the first time, and the error back when it is time to give up.
    pub(crate) fn bear(&mut self, error: ClusterError) -> Result<Option<String>, ClusterError> {
        let lasts = match error {
            ClusterError::NoWorker { .. } => Duration::MAX,
            ClusterError::Unreachable { .. } => Duration::from_secs(600),
            // Another worker may take it.
            ClusterError::Refused { .. } => Duration::from_secs(10),
            ClusterError::Changed(_) | ClusterError::Forgotten(_) | ClusterError::Other(_) => return Err(error),
        };
        match &self.0 {
            Some((since, known)) if std::mem::discriminant(known) == std::mem::discriminant(&error) => {
                if since.elapsed() > lasts { Err(error) } else { Ok(None) }
            }
            _ => Ok(Some(format!("still waiting, as {}", self.0.insert((Instant::now(), error)).1))),
        }
    }
}

/// How long to rest between two looks at a run: less while there is news, and more the longer there is none.
pub(crate) fn rest_after(quiet: Duration) -> Duration {
    (quiet / 4).clamp(Duration::from_millis(100), Duration::from_secs(1))
}
