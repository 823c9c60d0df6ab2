//! Where the compiler gets files from. Nothing else in this crate touches the disk.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use crate::bundle::Bundle;
use crate::value::Value;

/// The largest file that is read as a workflow or a prompt.
pub const MAX_FILE_BYTES: u64 = 32 << 20;

/// Those of workflows in any format, in order of preference.
pub const EXTENSIONS: [&str; 6] = ["yaml", "yml", "json", "xml", "zip", "flow"];

/// The folders under a project's that are kept for workflows.
pub const WORKFLOW_FOLDERS: [&str; 2] = ["workflows", ".agent/workflows"];

const KEY_FILES: [&str; 2] = [".env", "wf.toml"];

pub trait Files: Sync {
    fn read(&self, path: &Path) -> io::Result<String>;

    fn bytes(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.read(path).map(String::into_bytes)
    }

    /// The paths directly inside a folder, sorted; nothing if it is no folder.
    fn list(&self, folder: &Path) -> Vec<PathBuf>;

    /// `path` from the root, so that it means the same in any current folder.
    fn absolute(&self, path: &Path) -> PathBuf;

    /// Whether a workflow may name `path`, be it for the compiler or for its run to read.
    fn allows(&self, _path: &Path) -> bool {
        true
    }

    /// These files as a run keeps them, if that is what they are. Nothing is searched for then.
    fn stored(&self) -> Option<&Bundle> {
        None
    }

    /// The Document at `path`, if it has been imported already.
    fn document(&self, _path: &Path) -> Option<Value> {
        None
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Disk;

impl Files for Disk {
    fn read(&self, path: &Path) -> io::Result<String> {
        decode(&self.bytes(path)?)
    }

    fn bytes(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        std::fs::File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(io::Error::other(format!("it is larger than the limit of {} MB", MAX_FILE_BYTES >> 20)));
        }
        Ok(bytes)
    }

    fn list(&self, folder: &Path) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(Path::new(".").join(folder)).into_iter().flatten().flatten();
        let mut paths: Vec<PathBuf> = entries.map(|entry| folder.join(entry.file_name())).collect();
        paths.sort();
        paths
    }

    fn absolute(&self, path: &Path) -> PathBuf {
        std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
    }
}

pub fn decode(bytes: &[u8]) -> io::Result<String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (text, _, true) => {
            let line = text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count() + 1;
            Err(io::Error::new(io::ErrorKind::InvalidData, format!("line {line} is not UTF-8; save it as UTF-8")))
        }
    }
}

/// Files held in memory, by path.
#[derive(Debug, Clone, Default)]
pub struct Memory(BTreeMap<PathBuf, String>);

impl<P: Into<PathBuf>, T: Into<String>> FromIterator<(P, T)> for Memory {
    fn from_iter<I: IntoIterator<Item = (P, T)>>(files: I) -> Memory {
        Memory(files.into_iter().map(|(path, text)| (path.into(), text.into())).collect())
    }
}

impl Files for Memory {
    fn read(&self, path: &Path) -> io::Result<String> {
        self.0.get(path).cloned().ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    fn list(&self, folder: &Path) -> Vec<PathBuf> {
        self.0.keys().filter(|path| path.parent() == Some(folder)).cloned().collect()
    }

    fn absolute(&self, path: &Path) -> PathBuf {
        path.to_owned()
    }
}

/// The disk, with this text in place of the file at this path.
#[derive(Debug, Clone, Copy)]
pub struct Unsaved<'a>(pub &'a Path, pub &'a str);

impl Files for Unsaved<'_> {
    fn read(&self, path: &Path) -> io::Result<String> {
        decode(&self.bytes(path)?)
    }

    fn bytes(&self, path: &Path) -> io::Result<Vec<u8>> {
        if path == self.0 { Ok(self.1.into()) } else { Disk.bytes(path) }
    }

    fn list(&self, folder: &Path) -> Vec<PathBuf> {
        let mut paths = Disk.list(folder);
        if let (Err(at), true) = (paths.binary_search_by(|path| (**path).cmp(self.0)), self.0.parent() == Some(folder))
        {
            paths.insert(at, self.0.to_owned());
        }
        paths
    }

    fn absolute(&self, path: &Path) -> PathBuf {
        Disk.absolute(path)
    }
}

/// The same files, less all that is outside a folder or holds its keys. The folder's path has no links in it.
#[derive(Clone, Copy)]
pub struct Confined<'a>(pub &'a dyn Files, pub &'a Path);

impl Files for Confined<'_> {
    fn read(&self, path: &Path) -> io::Result<String> {
        if self.allows(path) { self.0.read(path) } else { Err(io::ErrorKind::PermissionDenied.into()) }
    }

    fn bytes(&self, path: &Path) -> io::Result<Vec<u8>> {
        if self.allows(path) { self.0.bytes(path) } else { Err(io::ErrorKind::PermissionDenied.into()) }
    }

    fn list(&self, folder: &Path) -> Vec<PathBuf> {
        if self.allows(folder) { self.0.list(folder) } else { Vec::new() }
    }

    fn absolute(&self, path: &Path) -> PathBuf {
        self.0.absolute(path)
    }

    fn allows(&self, path: &Path) -> bool {
        let holds_keys = |real: &Path| path.is_file() && KEY_FILES.iter().any(|name| real.ends_with(name));
        real_place(self.1, &self.absolute(path)).is_some_and(|real| !holds_keys(&real))
    }

    fn document(&self, path: &Path) -> Option<Value> {
        self.0.document(path)
    }
}

/// Where `path` leads, or else the nearest folder above it that is there. None unless that is a file or a folder
/// within `root`, so the answer tells nothing of what is outside.
pub fn real_place(root: &Path, path: &Path) -> Option<PathBuf> {
    let real = path.ancestors().find(|there| there.symlink_metadata().is_ok())?.canonicalize().ok()?;
    (real.starts_with(root) && (real.is_file() || real.is_dir())).then_some(real)
}

/// Whether a search for workflows should look at a file of this name.
pub fn is_named_as_workflow(path: &Path) -> bool {
    path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)))
        && !stem(path).ends_with(".test")
}

/// What stands in `folder`, and then in its [`WORKFLOW_FOLDERS`]: all that a search for workflows goes through.
pub fn searched(files: &dyn Files, folder: &Path) -> Vec<PathBuf> {
    [""].iter().chain(&WORKFLOW_FOLDERS).flat_map(|kept| files.list(&under(folder, kept))).collect()
}

/// A file's name without its extension.
pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// `relative` as seen from the folder of `file`, with `.` and `..` worked out, so that one file has one path.
pub fn beside(file: &Path, relative: impl AsRef<Path>) -> PathBuf {
    under(file.parent().unwrap_or(file), relative)
}

/// As [`beside`], from a folder.
pub fn under(folder: &Path, relative: impl AsRef<Path>) -> PathBuf {
    let mut path = PathBuf::new();
    for part in folder.join(relative).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if path.file_name().is_some() => drop(path.pop()),
            other => path.push(other),
        }
    }
    path
}
