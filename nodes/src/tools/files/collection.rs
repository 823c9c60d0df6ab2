//! A folder of documents, read under the rules of the file tools.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Weak;

use cap_std::fs::Metadata;
use wf_dsl::Value;
use wf_engine::{Failure, Secrets};

use super::Job;
use super::error::{Fault, at};
use super::walk::{Caller, Walk};
use super::workspace::{Purpose, Workspace};
use crate::tools::Arguments;

const PACKAGE_FOLDERS: [&str; 2] = ["node_modules", "__pycache__"];
/// The files by which build output and Python environments are known.
const PACKAGE_MARKS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

pub(crate) struct Collection {
    workspace: Workspace,
    /// Its ordinary files, from the folder.
    pub(crate) files: Vec<(PathBuf, Metadata)>,
    /// Whether some folder was left out: unreadable, too deep, or past the limit on entries.
    pub(crate) has_gaps: bool,
}

impl Collection {
    /// Lists `folder`, less what the `options` ignore, for as long as `caller` lives. Blocks.
    pub(crate) fn of(
        folder: &Path,
        options: &Value,
        secrets: &Secrets,
        caller: Weak<()>,
    ) -> Result<Collection, Failure> {
        let (workspace, arguments) = (Workspace::new(folder, options)?, Arguments(&Value::Null));
        let job = Job { workspace, arguments, options, secrets, caller: Caller(caller) };
        let mut walk = at(".", || Walk::new(&job, Path::new(""), is_collected))?;
        let files = walk.by_ref().filter(|entry| entry.kind.is_file());
        let files = files.filter_map(|file| Some((job.workspace.metadata(&file.place).ok()?, file.place)));
        let (files, has_gaps) = (files.map(|(metadata, place)| (place, metadata)).collect(), walk.has_gaps);
        Ok(Collection { workspace: job.workspace, files, has_gaps })
    }

    /// None for a file that turns out to hold credentials, or has gone.
    pub(crate) fn open(&self, place: &Path) -> Result<Option<impl Read + use<>>, String> {
        match self.workspace.file(place) {
            Ok(file) => Ok(Some(file)),
            Err(Fault::Credentials | Fault::Missing) => Ok(None),
            Err(fault) => Err(fault.to_string()),
        }
    }
}

fn is_collected(workspace: &Workspace, place: &Path) -> bool {
    let name = place.file_name().unwrap_or_default().to_string_lossy();
    let is_marked = || PACKAGE_MARKS.iter().any(|mark| workspace.metadata(&place.join(mark)).is_ok());
    let holds_packages = PACKAGE_FOLDERS.contains(&&*name) || place.extension().is_none() && is_marked();
    !name.starts_with('.') && !holds_packages && workspace.allows(place, Purpose::Read).is_ok()
}
