//! `list_files` and `glob`, and the choice of files that `grep` shares.

use std::path::{Path, PathBuf};

use regex::Regex;
use wf_dsl::catalogue::{Form, Keys, ToolSignature};
use wf_dsl::{Type, Value, object, shorten};

use super::error::{Error, Fault, at};
use super::page::{GAPS, Page, offset_parameter};
use super::walk::{Entry, Walk};
use super::workspace::{Purpose, Workspace, shown};
use super::{FileTool, Job, globs};
use crate::tools::{ToolOutput, signature};

const LISTED_CHARACTERS: usize = 20_000;
const GLOBBED_PATHS: usize = 300;

pub(super) const LIST: FileTool = FileTool {
    signature: || ToolSignature {
        options: Keys::default()
            .optional("cut_at", Form::Literal(Type::Int))
            .optional("depth", Form::Literal(Type::Int)),
        ..signature(
            "list_files",
            "List a folder of the workspace and all below it. Folders end in `/`. \
             Names that start with a dot, `node_modules` and `dist` are left out.",
            &[("path", Type::String.optional(), "The folder. Default: the whole workspace."), offset_parameter()],
        )
    },
    run: list,
    still_shows: None,
};

pub(super) const GLOB: FileTool = FileTool {
    signature: || {
        signature(
            "glob",
            "Find files in the workspace whose paths match a pattern.",
            &[
                ("pattern", Type::String, "Such as `src/**/*.{js,ts}`. One with no `/` matches names at any depth."),
                ("path", Type::String.optional(), "The folder to look in. Default: the whole workspace."),
                offset_parameter(),
            ],
        )
    },
    run: glob,
    still_shows: None,
};

fn is_listed(workspace: &Workspace, place: &Path) -> bool {
    let name = place.file_name().unwrap_or_default();
    !name.as_encoded_bytes().starts_with(b".") && name != "dist" && is_searched(workspace, place)
}

fn is_searched(workspace: &Workspace, place: &Path) -> bool {
    !place.ends_with(".git") && !place.ends_with("node_modules") && workspace.allows(place, Purpose::Read).is_ok()
}

/// A project's own files: those that are listed, less installed packages and build output.
pub(crate) fn sources<'a>(job: &'a Job, start: &Path) -> Result<Walk<'a>, Fault> {
    const FOREIGN: [&str; 5] = ["__pycache__", "site-packages", "target", "vendor", "venv"];
    Walk::new(job, start, |workspace, place| {
        is_listed(workspace, place) && !FOREIGN.iter().any(|name| place.ends_with(name))
    })
}

fn list(job: &Job) -> Result<ToolOutput, Error> {
    let path = job.arguments.optional("path")?.unwrap_or_else(|| ".".into());
    let start = at(&path, || job.workspace.locate(&*path, Purpose::Read))?;
    let mut walk = at(&path, || Walk::new(job, &start, is_listed))?;
    walk.last_level = start.iter().count().saturating_add(job.options.field("depth").as_usize().unwrap_or(usize::MAX));
    let entries = walk.by_ref().filter(|entry| entry.kind.is_dir() || entry.file(&job.workspace).is_some());
    let mut page = Page::of(entries, job.arguments)?;
    page.notes.extend(walk.has_gaps.then(|| GAPS.to_owned()));

    let (cut_at, mut used) = (job.options.field("cut_at").as_usize().unwrap_or(LISTED_CHARACTERS), 0);
    let line = |entry: &Entry| shown(&entry.place) + if entry.kind.is_dir() { "/" } else { "" };
    // The first line is always given, so that going on with `offset` gets somewhere.
    let fits = |line: &String| {
        let before = used;
        used += line.chars().count() + 1;
        before == 0 || used <= cut_at
    };
    let lines = page.results.iter().map(line).take_while(fits).collect();
    let paths = |are_folders| {
        let entries = page.results.iter().filter(|entry| entry.kind.is_dir() == are_folders);
        entries.map(|entry| shown(&entry.place)).collect::<Value>()
    };
    Ok(page.output(lines, "no files", object! {"paths": paths(false), "folders": paths(true)}))
}

fn glob(job: &Job) -> Result<ToolOutput, Error> {
    let mut files = Selection::new(job, Some(&job.arguments.required("pattern")?))?;
    let mut page = Page::of(files.by_ref().map(|file| file.path), job.arguments)?;
    page.notes.extend(files.has_gaps().then(|| GAPS.to_owned()));
    let lines = page.results.iter().take(GLOBBED_PATHS).cloned().collect();
    Ok(page.output(lines, "no files match", object! {"paths": page.results.iter().cloned().collect::<Value>()}))
}

/// The files under the argument `path` that match a glob.
pub(super) struct Selection<'a> {
    workspace: &'a Workspace,
    /// None if the glob starts with a folder that is not there.
    walk: Option<Walk<'a>>,
    /// The glob is tried on a file's path from each of these.
    bases: Vec<PathBuf>,
    glob: Option<Regex>,
}

pub(super) struct Selected {
    pub(super) path: String,
    /// Differs from `path` for a link.
    pub(super) place: PathBuf,
}

impl<'a> Selection<'a> {
    pub(super) fn new(job: &'a Job, pattern: Option<&str>) -> Result<Selection<'a>, Error> {
        let workspace = &job.workspace;
        let path = job.arguments.optional("path")?.unwrap_or_else(|| ".".into());
        let start = at(&path, || workspace.locate(&*path, Purpose::Read))?;
        let stands_alone = |pattern: &&str| start == Path::new("") || pattern.starts_with('/');
        let Some((folder, below)) = pattern.filter(stands_alone).and_then(split_at_wildcard) else {
            let walk = Some(at(&path, || Walk::new(job, &start, is_searched))?);
            let glob = pattern.map(|pattern| matcher(pattern, !pattern.contains('/'))).transpose()?;
            return Ok(Selection { workspace, walk, bases: vec![start, PathBuf::new()], glob });
        };
        let glob = Some(matcher(below, false)?);
        let start = at(folder, || workspace.locate(folder, Purpose::Read))?;
        let walk = match Walk::new(job, &start, is_searched) {
            Err(Fault::Missing) => None,
            walk => Some(at(folder, || walk)?),
        };
        Ok(Selection { workspace, walk, bases: vec![start], glob })
    }

    pub(super) fn has_gaps(&self) -> bool {
        self.walk.as_ref().is_some_and(|walk| walk.has_gaps)
    }
}

impl Iterator for Selection<'_> {
    type Item = Selected;

    fn next(&mut self) -> Option<Selected> {
        let matches = |entry: &Entry| {
            let mut paths = self.bases.iter().filter_map(|base| entry.place.strip_prefix(base).ok());
            self.glob.as_ref().is_none_or(|glob| paths.any(|path| glob.is_match(&path.to_string_lossy())))
        };
        let selected = |entry: Entry| Some(Selected { place: entry.file(self.workspace)?, path: shown(&entry.place) });
        self.walk.as_mut()?.filter(matches).find_map(selected)
    }
}

/// `src/ui/**/*.ts` is `**/*.ts` in `src/ui/`. That folder is then located as any path is.
fn split_at_wildcard(pattern: &str) -> Option<(&str, &str)> {
    let plain = pattern.split(['*', '?', '[', '{', '\\']).next()?;
    pattern.split_at_checked(plain.rfind('/')? + 1)
}

fn matcher(pattern: &str, at_any_depth: bool) -> Result<Regex, Error> {
    /// globset recurses for each `{`.
    const MAX_BYTES: usize = 1000;
    let fault = |why: String| Error::Argument(format!("`{}` is not a valid glob: {why}", shorten(pattern, 200)));
    let too_long = || fault("it is too long; give a simpler one".to_owned());
    if pattern.len() > MAX_BYTES {
        return Err(too_long());
    }
    let whole = format!("{}{}", if at_any_depth { "**/" } else { "" }, pattern.trim_start_matches("./"));
    Regex::new(&globs::expression(&whole).map_err(|error| fault(error.kind().to_string()))?).map_err(|_| too_long())
}
