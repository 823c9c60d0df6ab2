//! Finds test files, and the workflows that they belong to.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use wf_dsl::files::{Disk, Files as _};

use super::case::Reader;
use crate::Error;

/// `NAME` of `NAME.test.yaml`.
pub(crate) fn test_name(path: &Path) -> Option<&str> {
    let name = path.file_name()?.to_str()?;
    name.strip_suffix(".test.yaml").or(name.strip_suffix(".test.yml"))
}

fn neighbours(file: &Path) -> Vec<PathBuf> {
    Disk.list(file.parent().unwrap_or(file))
}

/// `NAME.*` beside `NAME.test.yaml`. A prompt may share the name, so YAML and JSON come first.
pub(super) fn namesake(test: &Path) -> Option<PathBuf> {
    let name = test_name(test)?;
    let rank = |path: &PathBuf| {
        ["yaml", "yml", "json"].iter().position(|known| path.extension() == Some(known.as_ref())).unwrap_or(usize::MAX)
    };
    neighbours(test).into_iter().filter(|path| path.file_stem() == Some(name.as_ref())).min_by_key(rank)
}

/// One path for one file, however it was reached.
pub fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| Disk.absolute(path))
}

/// Each test file once, in the order of `paths` and then of names.
pub fn tests(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
    let mut all = Vec::new();
    for path in paths {
        let found = under(path)?;
        if found.is_empty() {
            return Err(Error::Usage(format!(
                "there is no test for `{}`; write NAME.test.yaml beside a workflow, or use `wf test --record RUN`",
                path.display()
            )));
        }
        all.extend(found);
    }
    let mut seen = HashSet::new();
    all.retain(|path| seen.insert(real(path)));
    Ok(all)
}

fn under(path: &Path) -> Result<Vec<PathBuf>, Error> {
    if !path.exists() {
        return Err(Error::Usage(format!("there is no file or folder `{}`", path.display())));
    }
    if path.is_dir() {
        let mut found = Vec::new();
        for entry in ignore::WalkBuilder::new(path).sort_by_file_name(Ord::cmp).build() {
            let entry = match entry {
                Ok(entry) => entry,
                // A line of a parent's `.gitignore` that Git takes may be no glob here. Its other lines hold.
                Err(error) if !error.is_io() => continue,
                Err(error) => return Err(Error::Usage(format!("cannot look for tests: {error}"))),
            };
            if test_name(entry.path()).is_some() {
                found.push(entry.path().strip_prefix(".").unwrap_or(entry.path()).to_owned());
            }
        }
        return Ok(found);
    }
    if test_name(path).is_some() {
        return Ok(vec![path.to_owned()]);
    }
    let tests_it = |test: &PathBuf| {
        let tested = Reader::open(test).map_or_else(|_| namesake(test), |reader| reader.workflow_path());
        tested.is_some_and(|tested| real(&tested) == real(path))
    };
    Ok(neighbours(path).into_iter().filter(|test| test_name(test).is_some()).filter(tests_it).collect())
}
