//! Why a file tool did not do as asked, worded for a model to act on.

use std::io;

use wf_dsl::shorten;
use wf_engine::{Failure, FailureKind};

use crate::tools::arguments::BadArgument;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("`{}` {fault}", shorten(path, 200))]
    At { path: String, fault: Fault },
    #[error("{0}")]
    Argument(String),
    #[error("the workspace cannot be opened: {0}")]
    Workspace(io::Error),
}

/// What is wrong with a path. Each message goes on from the path's name.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("is outside the workspace; give a path inside it, such as `notes/today.md`")]
    Outside,
    #[error("is a kind of file that holds credentials, so it is off limits; go on without it")]
    Credentials,
    #[error("is set to be ignored by this workflow, so it is off limits; go on without it")]
    Ignored,
    #[error("is part of `.git`, which cannot be changed; change the working files instead")]
    Git,
    #[error(
        "would change what a skill's `hooks` run, which only a person may do; write it with no new hooks, or ask them"
    )]
    Hooks,
    #[error("holds credentials, ignored files or a `.git`, so nothing was deleted; delete its other files one by one")]
    HoldsProtected,
    #[error("could not be checked to the end for protected files, so nothing was deleted; delete it in parts")]
    Unchecked,
    #[error("is the workspace itself, which cannot be deleted; name what to delete inside it")]
    WholeWorkspace,
    #[error("does not exist; check the path, which starts from the workspace")]
    Missing,
    #[error("is a folder; give the path of a file")]
    Folder,
    #[error("is a file, or lies under one, where a folder is needed; choose another path")]
    NoFolder,
    #[error("is a pipe, a socket or a device; give the path of an ordinary file")]
    Special,
    #[error("goes through a loop of links; give the path of the file itself")]
    LinkLoop,
    #[error("is too long for a path; choose a shorter one")]
    LongPath,
    #[error("is a binary file; only text files can be read or edited")]
    Binary,
    #[error("is not UTF-8 text; it must be saved as UTF-8 first")]
    Encoding,
    #[error("is read-only, so it was left as it is; write to another path")]
    ReadOnly,
    #[error(
        "holds a secret that is shown as `***`, and this would put the stars in its place; change it with `edit_file`, or write no `***`"
    )]
    MaskedSecret,
    #[error("is over the limit of {0} MB for a file that is written or edited; split it into smaller files")]
    TooLarge(usize),
    #[error("is too long to read at once; read it in parts, with `offset` and `limit`")]
    TooLong,
    #[error("was not read, as this call has returned all that it can; ask for it again by itself")]
    NoRoom,
    #[error("ends at line {0}; give a lower `offset`")]
    PastEnd(usize),
    #[error("can be read only in its first {0} MB; give a lower `offset` or `column`")]
    TooFar(u64),
    #[error("does not contain `old_string`, so nothing was changed; copy the text exactly, with its white space")]
    NoMatch,
    #[error(
        "contains `old_string` {0} times, so nothing was changed; \
         add the lines around it to pick one, or set `replace_all` to true"
    )]
    SeveralMatches(usize),
    #[error("is over the limit of {0} MB for source code")]
    LargeSource(u64),
    #[error("takes too long to parse")]
    SlowToParse,
    #[error(transparent)]
    Document(#[from] crate::tools::documents::Error),
    #[error("cannot be used: {0}")]
    Io(io::Error),
}

impl From<BadArgument> for Error {
    fn from(error: BadArgument) -> Error {
        Error::Argument(error.to_string())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::new(FailureKind::Tool, error.to_string())
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Fault {
        match error.kind() {
            io::ErrorKind::NotFound => Fault::Missing,
            io::ErrorKind::NotADirectory => Fault::NoFolder,
            _ => Fault::Io(error),
        }
    }
}

/// Does `work`, and names `path` in its fault.
pub(crate) fn at<T>(path: &str, work: impl FnOnce() -> Result<T, Fault>) -> Result<T, Error> {
    work().map_err(|fault| Error::At { path: path.to_owned(), fault })
}
