//! Why a command did not do its job, and the exit status for that.

use std::io;

use wf::Status;
use wf::engine::remote::ClusterError;
use wf::engine::store::StoreError;
use wf::engine::{AnswerError, Failure, ReplayError, StartError};
use wf::nodes::settings::SettingsError;
use wf::nodes::tools::memory::MemoryError;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    Succeeded = 0,
    Failed = 1,
    /// The file, the input or the usage is wrong, and nothing ran.
    Invalid = 2,
    Waiting = 3,
    Interrupted = 130,
}

impl From<Status> for Exit {
    fn from(status: Status) -> Exit {
        match status {
            Status::Succeeded => Exit::Succeeded,
            Status::Failed => Exit::Failed,
            Status::Waiting | Status::Running => Exit::Waiting,
            Status::Interrupted | Status::Cancelled => Exit::Interrupted,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// Its diagnostics have been shown.
    #[error("`{file}` has {}", wf::dsl::suggest::counted(*errors, "error"))]
    InvalidFile { file: String, errors: usize },
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Memory(#[from] MemoryError),
    #[error("{0}; the run still waits")]
    Answer(#[from] AnswerError),
    #[error(transparent)]
    Chat(wf::chat::Error),
    #[error("{error}\nthe run has stopped; when that is mended, go on with: wf resume {run}")]
    Stopped { run: String, error: StoreError },
    #[error("{error}\nnothing is lost; when that is mended, follow the run again with: wf resume {run}")]
    Unfollowed { run: String, error: StoreError },
    #[error(transparent)]
    Library(#[from] wf::Error),
}

macro_rules! from_library {
    ($($source:ty),*) => {
        $(impl From<$source> for Error {
            fn from(error: $source) -> Error {
                Error::Library(error.into())
            }
        })*
    };
}

from_library!(Failure, ReplayError, SettingsError, StartError, StoreError);

impl From<wf::chat::Error> for Error {
    fn from(error: wf::chat::Error) -> Error {
        match error {
            wf::chat::Error::Library(error) => Error::Library(error),
            other => Error::Chat(other),
        }
    }
}

impl From<wf::goals::Error> for Error {
    fn from(error: wf::goals::Error) -> Error {
        match error {
            wf::goals::Error::Store(error) => error.into(),
            wf::goals::Error::Library(error) => error.into(),
            wf::goals::Error::Unwritten { .. } => Error::io("go on")(io::Error::other(error)),
            other => Error::Usage(other.to_string()),
        }
    }
}

impl Error {
    pub(crate) fn io(doing: &'static str) -> impl FnOnce(io::Error) -> Error {
        move |reason| Error::Library(wf::Error::Io { doing, reason })
    }

    /// Whether another process drives the run.
    pub(crate) fn is_owned(&self) -> bool {
        matches!(self, Error::Library(wf::Error::Store(StoreError::Owned(_))))
    }

    pub(crate) fn stopped(run: String, error: StoreError) -> Error {
        match error {
            StoreError::Cluster(ClusterError::Forgotten(_)) => error.into(),
            StoreError::Cluster(_) => Error::Unfollowed { run, error },
            _ => Error::Stopped { run, error },
        }
    }

    pub(crate) fn exit(&self) -> Exit {
        match self {
            Error::Library(wf::Error::Store(
                StoreError::NoSuchRun { .. }
                | StoreError::IdTaken(_)
                | StoreError::Owned(_)
                | StoreError::Newer { .. }
                | StoreError::IsBatch(_)
                | StoreError::IsRow { .. },
            )) => Exit::Invalid,
            Error::Library(
                wf::Error::Store(_) | wf::Error::Replay(_) | wf::Error::Results { .. } | wf::Error::Io { .. },
            )
            | Error::Stopped { .. }
            | Error::Unfollowed { .. }
            | Error::Memory(MemoryError::Io { .. }) => Exit::Failed,
            Error::InvalidFile { .. }
            | Error::Memory(_)
            | Error::Usage(_)
            | Error::Library(_)
            | Error::Answer(_)
            | Error::Chat(_) => Exit::Invalid,
        }
    }
}
