//! The store: one SQLite file that holds the journals of all runs, shared by any number of processes.

mod deadlines;
mod error;
mod goals;
mod journal;
mod mailbox;
mod mirror;
mod owner;
mod record;
mod removal;
mod rows;
mod runs;
mod schema;
mod states;
mod triggers;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use dashmap::DashMap;
use rusqlite::Connection;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::Mutex;

use crate::remote::Cluster;
pub use deadlines::Version;
pub use error::StoreError;
use error::Trouble;
pub use goals::{Book, Charge};
pub(crate) use journal::Journal;
pub use mailbox::Mail;
pub use record::{Beginning, Entry, Record};
pub(crate) use rows::{Due, PAGE_BYTES, RowFacts, with_documents};
pub use runs::{RunRow, Selection, Standing};
pub use schema::{FORMAT_VERSION, make_private_folder};
pub use states::Bequest;
pub(crate) use states::real_path;
pub use states::{KeptState, digest_of};
pub use triggers::{Cause, Enrolment, Trigger};

const FILE_NAME: &str = "runs.db";

/// On a runtime with many threads, do not use it inside a `LocalSet`, where tokio allows no wait for the disk.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    path: PathBuf,
    connection: Mutex<Connection>,
    /// What runs have asked to commit. Whoever gets the connection next commits all of it.
    queue: std::sync::Mutex<Vec<journal::Queued>>,
    glance: Mutex<mailbox::Glance>,
    owners: owner::Owners,
    /// The runs that this process drives, each with how many journals it has. One that has given its run up may not be
    /// dropped before the next has taken it.
    driving: DashMap<i64, usize>,
    cluster: Option<Arc<dyn Cluster>>,
}

impl Store {
    /// Opens the store in the folder `home`, and makes both if need be, for their owner alone.
    pub fn open(home: &Path) -> Result<Store, StoreError> {
        Store::open_for(home, None)
    }

    fn open_for(home: &Path, cluster: Option<Arc<dyn Cluster>>) -> Result<Store, StoreError> {
        let path = home.join(FILE_NAME);
        // In this order, so that nothing is added to a store that is refused.
        let opened = || Ok::<_, Trouble>((schema::open(&path)?, owner::Owners::new(home)?));
        let (connection, owners) = opened().map_err(|trouble| trouble.at(&path))?;
        Ok(Store(Arc::new(Shared {
            path,
            connection: Mutex::new(connection),
            queue: Default::default(),
            glance: Mutex::default(),
            owners,
            driving: DashMap::new(),
            cluster,
        })))
    }

    async fn with<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T, Trouble>) -> Result<T, StoreError> {
        let mut connection = self.0.connection.lock().await;
        blocking(|| work(&mut connection)).map_err(|trouble| trouble.at(&self.0.path))
    }
}

/// Waits for the disk on this thread. Handing a commit to another would add a fifth to its cost.
fn blocking<T>(work: impl FnOnce() -> T) -> T {
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(work),
        _ => work(),
    }
}
