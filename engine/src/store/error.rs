//! What can go wrong with the store, and what to do about it.

use std::io;
use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

use super::schema::{BUSY_TIMEOUT, FORMAT_VERSION};
use crate::remote::ClusterError;

#[derive(Debug, Clone, thiserror::Error)]
pub enum StoreError {
    #[error("there is no run `{id}`; {help}")]
    NoSuchRun { id: String, help: String },
    #[error("there is a run `{0}` already; choose another id, or go on with it: wf resume {0}")]
    IdTaken(String),
    #[error("another process is driving the run `{0}`; wait for it, or stop it: wf cancel {0}")]
    Owned(String),
    #[error("`{0}` is a batch, and this is for one run; name a row by its index, such as `{0}:0`")]
    IsBatch(String),
    #[error("`{row}` is a row of a batch, and this is for the whole; name `{batch}`")]
    IsRow { row: String, batch: String },
    #[error("the store {} has format {found}, and this wf reads up to {FORMAT_VERSION}; upgrade wf, or set WF_HOME to another folder", path.display())]
    Newer { path: PathBuf, found: i64 },
    #[error("cannot write to the store {}: {why}; free some space on its disk, and `wf clean` can then free more. All that was recorded is safe", path.display())]
    Full { path: PathBuf, why: String },
    #[error("the store {} has been locked by another program for {} s; close that program. All that was recorded is safe", .0.display(), BUSY_TIMEOUT.as_secs())]
    Locked(PathBuf),
    #[error("there is not enough memory to use the store {}; free some, and try again. All that was recorded is safe", .0.display())]
    OutOfMemory(PathBuf),
    #[error("the store {} takes no value of over 1 GB; keep such data in a file, and pass its path. All that was recorded is safe", .0.display())]
    TooLarge(PathBuf),
    #[error("the store {} is damaged ({why}); restore it from a backup, or move it away to start a new one", path.display())]
    Damaged { path: PathBuf, why: String },
    #[error(
        "the journal of the run `{run}` is damaged ({why}); other runs are not affected, and `wf clean {run}` removes this one"
    )]
    DamagedRun { run: String, why: String },
    #[error("cannot use the store {}: {why}; set WF_HOME to a folder that you can write to", path.display())]
    Unusable { path: PathBuf, why: String },
    #[error(transparent)]
    Cluster(#[from] ClusterError),
}

/// A fault that has yet to be told which store it is about.
#[derive(Debug, thiserror::Error)]
pub(super) enum Trouble {
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Known(#[from] StoreError),
}

impl Trouble {
    pub(super) fn at(self, path: &Path) -> StoreError {
        let (path, why) = (path.to_owned(), self.to_string());
        match self {
            Trouble::Known(error) => error,
            Trouble::Json(_) => StoreError::Damaged { path, why },
            Trouble::Io(error) if matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) => {
                StoreError::Full { path, why }
            }
            Trouble::Io(_) => StoreError::Unusable { path, why },
            Trouble::Sqlite(error) => match error.sqlite_error_code() {
                // A quota, a limit on file size and a full disk under the shared memory file all show as I/O errors.
                Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => StoreError::Full { path, why },
                // The last is a race for the log's locks that was lost for 10 s.
                Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked | ErrorCode::FileLockingProtocolFailed) => {
                    StoreError::Locked(path)
                }
                Some(ErrorCode::OutOfMemory) => StoreError::OutOfMemory(path),
                Some(ErrorCode::TooBig) => StoreError::TooLarge(path),
                Some(
                    ErrorCode::CannotOpen
                    | ErrorCode::ReadOnly
                    | ErrorCode::PermissionDenied
                    | ErrorCode::NoLargeFileSupport,
                ) => StoreError::Unusable { path, why },
                _ => StoreError::Damaged { path, why },
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use rusqlite::{Connection, ffi};

    use super::*;

    #[test]
    fn a_sound_store_is_not_called_damaged() {
        let placed = |error| Trouble::Sqlite(error).at(Path::new("runs.db"));
        let of = |code| placed(rusqlite::Error::SqliteFailure(ffi::Error::new(code), None));
        let too_large = Connection::open_in_memory().unwrap().execute_batch("SELECT zeroblob(1000000001)");
        assert!(matches!(placed(too_large.unwrap_err()), StoreError::TooLarge(_)));
        assert!(matches!(of(ffi::SQLITE_NOMEM), StoreError::OutOfMemory(_)));
        assert!(matches!(of(ffi::SQLITE_PROTOCOL), StoreError::Locked(_)));
        assert!(matches!(of(ffi::SQLITE_NOLFS), StoreError::Unusable { .. }));
        assert!(matches!(of(ffi::SQLITE_CORRUPT), StoreError::Damaged { .. }));
    }
}
