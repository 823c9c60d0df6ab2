//! `write_file`, `create_directory` and `delete_file_or_dir`.

use std::io::Read;
use std::path::Path;

use cap_fs_ext::DirExt;
use wf_dsl::suggest::counted;
use wf_dsl::{Type, object};
use wf_engine::MASK;

use super::error::{Error, Fault, at};
use super::walk::Walk;
use super::workspace::{Purpose, Workspace, shown, split};
use super::{FileTool, Job, disk, skill};
use crate::tools::{Arguments, ToolOutput, signature};

const MAX_FILE_MB: usize = 64;

pub(super) const WRITE: FileTool = FileTool {
    signature: || {
        signature(
            "write_file",
            "Write a text file in the workspace, replacing it if it exists. Missing folders are made.",
            &[
                ("path", Type::String, "The file, as a path from the workspace."),
                ("content", Type::String, "The whole text of the file."),
            ],
        )
    },
    run: write,
    still_shows: Some(is_written),
};

pub(super) const CREATE: FileTool = FileTool {
    signature: || {
        signature(
            "create_directory",
            "Make a folder in the workspace, and any missing folders above it.",
            &[("path", Type::String, "The folder, as a path from the workspace.")],
        )
    },
    run: create,
    still_shows: Some(is_created),
};

pub(super) const DELETE: FileTool = FileTool {
    signature: || {
        signature(
            "delete_file_or_dir",
            "Delete a file in the workspace, or a folder with all that is in it. This cannot be undone.",
            &[("path", Type::String, "The file or folder, as a path from the workspace.")],
        )
    },
    run: delete,
    still_shows: Some(is_deleted),
};

pub(super) fn check_size(bytes: usize) -> Result<(), Fault> {
    if bytes > MAX_FILE_MB << 20 { Err(Fault::TooLarge(MAX_FILE_MB)) } else { Ok(()) }
}

pub(crate) fn load(workspace: &Workspace, place: &Path) -> Result<Vec<u8>, Fault> {
    let (file, mut bytes) = (workspace.file(place)?, Vec::new());
    check_size(file.metadata()?.len().try_into().unwrap_or(usize::MAX))?;
    file.take((MAX_FILE_MB << 20) as u64 + 1).read_to_end(&mut bytes)?;
    check_size(bytes.len()).map(|()| bytes)
}

/// The caller holds the file's lock.
pub(super) fn store(workspace: &Workspace, place: &Path, content: &[u8]) -> Result<(), Fault> {
    check_size(content.len())?;
    skill::check_hooks(workspace, place, content)?;
    let old = match workspace.file(place) {
        Err(Fault::Missing) => None,
        file => Some(file?.metadata()?),
    };
    // Replacing a file needs only the right to its folder, so its own would go unheeded.
    if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
        return Err(Fault::ReadOnly);
    }
    let (folder, name) = split(place)?;
    Ok(disk::replace(&workspace.make_folder(folder)?, name, content, old.as_ref())?)
}

/// Replaces the file at a path that has yet to be located.
pub(crate) fn save(workspace: &Workspace, path: &str, content: &[u8]) -> Result<(), Fault> {
    let place = workspace.locate(path, Purpose::Write)?;
    let _held = disk::lock(&place);
    store(workspace, &place, content)
}

fn write(job: &Job) -> Result<ToolOutput, Error> {
    let (path, content) = (job.arguments.path()?, job.arguments.content("content")?);
    at(&path, || {
        let place = job.workspace.locate(&*path, Purpose::Write)?;
        if path.ends_with('/') {
            return Err(Fault::Folder);
        }
        let _held = disk::lock(&place);
        if content.contains(MASK) && loses_secret(job, &place, &content) {
            return Err(Fault::MaskedSecret);
        }
        store(&job.workspace, &place, content.as_bytes())?;
        let text = format!("wrote {} to `{}`", counted(content.len(), "byte"), shown(&place));
        Ok(ToolOutput { text, data: object! {"path": shown(&place), "bytes": content.len()} })
    })
}

/// Whether the file holds a secret and `content` has none, as when it was made from what `read_file` showed.
fn loses_secret(job: &Job, place: &Path, content: &str) -> bool {
    let holds_secret = |text: &str| job.secrets.mask_text(text) != text;
    !holds_secret(content) && load(&job.workspace, place).is_ok_and(|old| holds_secret(&String::from_utf8_lossy(&old)))
}

fn is_written(workspace: &Workspace, arguments: Arguments) -> Result<bool, Error> {
    let (path, content) = (arguments.path()?, arguments.content("content")?);
    at(&path, || Ok(load(workspace, &workspace.locate(&*path, Purpose::Read)?)? == content.as_bytes()))
}

fn create(job: &Job) -> Result<ToolOutput, Error> {
    let path = job.arguments.path()?;
    at(&path, || {
        let place = job.workspace.locate(&*path, Purpose::Write)?;
        job.workspace.make_folder(&place)?;
        Ok(ToolOutput {
            text: format!("the folder `{}` is ready", shown(&place)),
            data: object! {"path": shown(&place)},
        })
    })
}

fn is_created(workspace: &Workspace, arguments: Arguments) -> Result<bool, Error> {
    let path = arguments.path()?;
    at(&path, || Ok(workspace.metadata(&workspace.locate(&*path, Purpose::Read)?)?.is_dir()))
}

fn delete(job: &Job) -> Result<ToolOutput, Error> {
    let path = job.arguments.path()?;
    at(&path, || {
        let place = job.workspace.locate(&*path, Purpose::Delete)?;
        let (folder, name) = split(&place).map_err(|_| Fault::WholeWorkspace)?;
        let _held = disk::lock(&place);
        let folder = job.workspace.folder(folder)?;
        if folder.symlink_metadata(name)?.is_dir() {
            check_contents(job, &place)?;
            folder.remove_dir_all(name)?;
        } else if holds_credentials(&job.workspace, &place) {
            return Err(Fault::Credentials);
        } else {
            folder.remove_file_or_symlink(name)?;
        }
        disk::sync(&folder)?;
        Ok(ToolOutput { text: format!("deleted `{}`", shown(&place)), data: object! {"path": shown(&place)} })
    })
}

fn holds_credentials(workspace: &Workspace, place: &Path) -> bool {
    matches!(workspace.file(place), Err(Fault::Credentials))
}

/// A folder goes whole or stays whole.
fn check_contents(job: &Job, folder: &Path) -> Result<(), Fault> {
    let workspace = &job.workspace;
    let is_protected =
        |place: &Path| workspace.allows(place, Purpose::Delete).is_err() || holds_credentials(workspace, place);
    let mut walk = Walk::new(job, folder, |_, _| true)?;
    if walk.any(|entry| is_protected(&entry.place)) {
        return Err(Fault::HoldsProtected);
    }
    if walk.has_gaps { Err(Fault::Unchecked) } else { Ok(()) }
}

fn is_deleted(workspace: &Workspace, arguments: Arguments) -> Result<bool, Error> {
    let path = arguments.path()?;
    at(&path, || Ok(matches!(workspace.metadata(&workspace.locate(&*path, Purpose::Delete)?), Err(Fault::Missing))))
}
