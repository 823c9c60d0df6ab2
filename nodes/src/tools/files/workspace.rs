//! The one way from a path that a model gave to the disk.
//!
//! A path is first *located*: its links are worked out and the rules are held against each step. What that gives has
//! no link in it, and is then opened part by part, following none. So a link swapped in meanwhile fails the call.

use std::ffi::OsStr;
use std::io::{self, Read, Seek};
use std::path::{Component, Path, PathBuf};

use cap_fs_ext::{DirExt, FollowSymlinks, MetadataExt, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::ambient_authority;
use cap_std::fs::{Dir, File, Metadata, OpenOptions};
use regex::RegexSet;
use wf_dsl::Value;

use super::error::{Error, Fault};
use super::{disk, rules};

/// What prompts written for a container call the workspace.
pub(crate) const ALIAS: &str = "/workspace";
const MAX_PATH_BYTES: usize = 4096;
const MAX_LINKS: usize = 40;

pub(crate) struct Workspace {
    /// None until something is written, if the folder is not there.
    root: Option<Dir>,
    /// Where it is, as the workflow put it and with links worked out.
    named: PathBuf,
    real: PathBuf,
    ignored: Option<RegexSet>,
    /// The device and inode of `.env` and `wf.toml`, which links may give other names.
    settings: Vec<(u64, u64)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Read,
    Write,
    /// As `Write`, but a link at the end is meant itself.
    Delete,
}

impl Workspace {
    /// Of a tool's `options`, it heeds `ignore`.
    pub(super) fn new(folder: &Path, options: &Value) -> Result<Workspace, Error> {
        let named = std::path::absolute(Path::new(".").join(folder)).map_err(Error::Workspace)?;
        let root = match Dir::open_ambient_dir(&named, ambient_authority()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            opened => Some(opened.map_err(Error::Workspace)?),
        };
        let real = named.canonicalize().unwrap_or_else(|_| named.clone());
        let identity = |name| root.as_ref()?.metadata(name).ok().map(|file| (file.dev(), file.ino()));
        let settings = [".env", "wf.toml"].into_iter().filter_map(identity).collect();
        let workspace = Workspace { root, named, real, ignored: None, settings };
        let entries = options.field("ignore").items().iter().map(|entry| {
            let entry = entry.to_string();
            workspace.strip_root(Path::new(&entry)).map(|inside| format!("/{}", inside.display())).unwrap_or(entry)
        });
        Ok(Workspace { ignored: rules::ignored(entries)?, ..workspace })
    }

    /// A folder in this one, as a workspace of its own. For a write, it is made.
    pub(super) fn narrowed(&self, folder: &str, purpose: Purpose) -> Result<Workspace, Fault> {
        let place = self.locate(folder, if purpose == Purpose::Read { purpose } else { Purpose::Write })?;
        let root = match if purpose == Purpose::Write { self.make_folder(&place) } else { self.folder(&place) } {
            Err(Fault::Missing) => None,
            root => Some(root?),
        };
        let (named, real) = (self.named.join(&place), self.real.join(&place));
        Ok(Workspace { root, named, real, ignored: self.ignored.clone(), settings: self.settings.clone() })
    }

    fn strip_real_root<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        path.strip_prefix(&self.named).or_else(|_| path.strip_prefix(&self.real)).ok()
    }

    fn strip_root<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        self.strip_real_root(path).or_else(|| path.strip_prefix(ALIAS).ok())
    }

    /// The path from the workspace, with no link, `.` or `..` in it. It need not exist.
    pub(crate) fn locate(&self, given: impl AsRef<Path>, purpose: Purpose) -> Result<PathBuf, Fault> {
        let given = given.as_ref();
        if given.starts_with("~") {
            return Err(Fault::Outside);
        }
        let mut rest = self.strip_root(given).unwrap_or(given).to_owned();
        let (mut place, mut links) = (PathBuf::new(), 0);
        loop {
            if place.as_os_str().len() + rest.as_os_str().len() > MAX_PATH_BYTES {
                return Err(Fault::LongPath);
            }
            let mut parts = rest.components();
            let Some(part) = parts.next() else { return Ok(place) };
            let mut after = parts.as_path().to_owned();
            match part {
                Component::CurDir => {}
                Component::ParentDir if place.pop() => {}
                Component::ParentDir | Component::RootDir | Component::Prefix(_) => return Err(Fault::Outside),
                Component::Normal(name) => {
                    place.push(name);
                    self.allows(&place, purpose)?;
                    let is_meant_itself = purpose == Purpose::Delete && after.as_os_str().is_empty();
                    if let Some(target) = self.link_target(&place).filter(|_| !is_meant_itself) {
                        links += 1;
                        if links > MAX_LINKS {
                            return Err(Fault::LinkLoop);
                        }
                        place.pop();
                        let from_root = self.strip_real_root(&target).inspect(|_| place.clear());
                        after = from_root.unwrap_or(&target).join(after);
                    }
                }
            }
            rest = after;
        }
    }

    fn link_target(&self, place: &Path) -> Option<PathBuf> {
        self.root.as_ref()?.read_link_contents(place).ok()
    }

    /// Holds the rules against `place`, whose folders have passed them already.
    pub(crate) fn allows(&self, place: &Path, purpose: Purpose) -> Result<(), Fault> {
        if purpose != Purpose::Read && rules::is_in_git(place) {
            Err(Fault::Git)
        } else if rules::names_credentials(&self.real.join(place)) {
            Err(Fault::Credentials)
        } else if self.ignored.as_ref().is_some_and(|ignored| ignored.is_match(&place.to_string_lossy())) {
            Err(Fault::Ignored)
        } else {
            Ok(())
        }
    }

    /// Where it is, with links worked out.
    pub(crate) fn real(&self) -> &Path {
        &self.real
    }

    pub(crate) fn exists(&self) -> bool {
        self.root.is_some()
    }

    pub(crate) fn folder(&self, place: &Path) -> Result<Dir, Fault> {
        let root = self.root.as_ref().ok_or(Fault::Missing)?.try_clone()?;
        Ok(place.iter().try_fold(root, |folder, name| folder.open_dir_nofollow(name))?)
    }

    /// Opens a folder, making all that is missing on the way, the workspace included.
    pub(crate) fn make_folder(&self, place: &Path) -> Result<Dir, Fault> {
        let root = match &self.root {
            Some(root) => root.try_clone()?,
            None => disk::make_root(&self.named)?,
        };
        Ok(place.iter().try_fold(root, |folder, name| disk::make_folder(&folder, name))?)
    }

    /// What is at `place`, which may be a link.
    pub(crate) fn metadata(&self, place: &Path) -> Result<Metadata, Fault> {
        match split(place) {
            Ok((folder, name)) => Ok(self.folder(folder)?.symlink_metadata(name)?),
            Err(_) => Ok(self.folder(place)?.dir_metadata()?),
        }
    }

    /// Opens an ordinary file to read, unless it turns out to hold credentials.
    pub(crate) fn file(&self, place: &Path) -> Result<File, Fault> {
        let (folder, name) = split(place)?;
        let folder = self.folder(folder)?;
        // Merely opening a device can act on it. The second look, and `nonblock`, are for one swapped in meanwhile.
        ordinary(folder.symlink_metadata(name)?)?;
        let mut file =
            folder.open_with(name, OpenOptions::new().read(true).follow(FollowSymlinks::No).nonblock(true))?;
        let metadata = ordinary(file.metadata()?)?;
        let mut start = Vec::with_capacity(128);
        (&file).take(128).read_to_end(&mut start)?;
        if self.settings.contains(&(metadata.dev(), metadata.ino())) || rules::starts_private_key(&start) {
            return Err(Fault::Credentials);
        }
        file.rewind()?;
        Ok(file)
    }
}

fn ordinary(metadata: Metadata) -> Result<Metadata, Fault> {
    match metadata {
        file if file.is_file() => Ok(file),
        folder if folder.is_dir() => Err(Fault::Folder),
        _ => Err(Fault::Special),
    }
}

/// The folder and name of a located path. The workspace itself has neither.
pub(crate) fn split(place: &Path) -> Result<(&Path, &OsStr), Fault> {
    place.parent().zip(place.file_name()).ok_or(Fault::Folder)
}

/// A located path as results give it.
pub(crate) fn shown(place: &Path) -> String {
    let parts: Vec<_> = place.iter().map(OsStr::to_string_lossy).collect();
    if parts.is_empty() { ".".to_owned() } else { parts.join("/") }
}
