//! Finds the files of keys in the folders that a program may read.

use std::collections::HashSet;
use std::fs::{self, DirEntry, File};
use std::io::Read;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::Error;
use super::layout::Layout;
use super::toolchains::{SYSTEM, existing};
use crate::tools::files::rules;

const MAX_FILES: usize = 1_000_000;
/// Installed packages and build output are large, and need their certificates.
const PACKAGE_FOLDERS: [&str; 3] = ["__pycache__", "node_modules", "site-packages"];
const PACKAGE_MARKS: [&str; 3] = ["CACHEDIR.TAG", "conda-meta", "pyvenv.cfg"];

/// What to hide in the workspace and under `read`, with links worked out. None of it is inside another.
pub(super) fn find(layout: &Layout) -> Result<Vec<PathBuf>, Error> {
    let is_granted = |path: &PathBuf| layout.granted().any(|root| path.starts_with(root));
    let elsewhere = layout.store.iter().filter(|store| is_granted(store));
    let mut hidden: Vec<PathBuf> = elsewhere.cloned().collect();
    hidden.extend(existing(search(layout, |entry, path| is_private(layout, entry, path))?));
    let linked =
        hidden.iter().filter_map(|path| path.metadata().ok()).filter(|file| file.is_file() && file.nlink() > 1);
    let linked: HashSet<u64> = linked.map(|file| file.ino()).collect();
    if !linked.is_empty() {
        hidden.extend(search(layout, |entry, _| linked.contains(&entry.ino()))?);
    }
    hidden.retain(|path| is_granted(path) && !layout.granted().any(|root| root.starts_with(path)));
    hidden.sort();
    hidden.dedup_by(|inner, outer| inner.starts_with(outer));
    Ok(hidden)
}

fn search(layout: &Layout, wanted: impl Fn(&DirEntry, &Path) -> bool) -> Result<Vec<PathBuf>, Error> {
    let mut found = Vec::new();
    for root in layout.granted() {
        let (mut folders, mut seen) = (vec![root.clone()], 0);
        while let Some(folder) = folders.pop() {
            let holds_packages = folder != *root && PACKAGE_MARKS.iter().any(|mark| folder.join(mark).exists());
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                seen += 1;
                if seen > MAX_FILES {
                    return Err(Error::TooManyFiles { path: root.clone(), most: MAX_FILES });
                }
                let (path, is_folder) = (entry.path(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
                // What `read` names is meant, whatever its name.
                let leads_on = layout.granted().chain(&layout.toolchains).any(|root| root.starts_with(&path));
                let is_environment = || is_folder && entry.file_name() == ".env" && path.join("pyvenv.cfg").exists();
                if !leads_on && wanted(&entry, &path) && !is_environment() {
                    found.push(path);
                } else if is_folder && !holds_packages && !is_software(layout, &path) {
                    folders.push(path);
                }
            }
        }
    }
    Ok(found)
}

fn is_software(layout: &Layout, folder: &Path) -> bool {
    PACKAGE_FOLDERS.iter().any(|name| folder.ends_with(name))
        || folder.ends_with(".git/objects")
        || SYSTEM.iter().any(|system| folder == Path::new(system))
        || layout.toolchains.iter().any(|toolchain| toolchain == folder)
}

/// Programs keep their logins and histories under the home folder's dotted names.
fn is_home_setting(layout: &Layout, path: &Path) -> bool {
    let inside = layout.home.as_ref().and_then(|home| Some((home, path.strip_prefix(home).ok()?.iter().next()?)));
    inside.is_some_and(|(home, first)| {
        let is_chosen = |root: &PathBuf| root.starts_with(home.join(first)) && path.starts_with(root);
        (first.as_encoded_bytes().starts_with(b".") || first == "Library") && !layout.granted().any(is_chosen)
    })
}

fn is_private(layout: &Layout, entry: &DirEntry, path: &Path) -> bool {
    let start = |bytes: u64| {
        let mut start = Vec::new();
        if entry.file_type().is_ok_and(|kind| kind.is_file()) {
            // What cannot be read here cannot be read in the sandbox either.
            let _ = File::open(path).and_then(|file| file.take(bytes).read_to_end(&mut start));
        }
        start
    };
    // Git does not work without this file, so it is hidden only if it holds a login.
    if path.ends_with(".git/config") {
        return String::from_utf8_lossy(&start(1 << 20)).lines().any(holds_login);
    }
    rules::names_credentials(path)
        || is_home_setting(layout, path)
        || path.extension().is_none() && rules::starts_private_key(&start(128))
}

fn holds_login(line: &str) -> bool {
    let has_login = |(_, rest): (&str, &str)| rest.split('/').next().is_some_and(|host| host.contains('@'));
    let line = line.to_lowercase();
    ["http://", "https://"].iter().filter_map(|scheme| line.split_once(scheme)).any(has_login)
        || ["extraheader", "password"].iter().any(|word| line.contains(word))
}
