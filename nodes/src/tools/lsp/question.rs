//! What a call asks, with all that the server must know of the workspace as it is now.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use async_lsp::lsp_types::Position;
use cap_std::time::SystemTime;
use wf_dsl::shorten;

use super::choice;
use crate::tools::files::error::{Error, at};
use crate::tools::files::workspace::Purpose;
use crate::tools::files::{self, Job};

/// With more changed files than this, a server starts afresh.
const MAX_CHANGES: usize = 50;
const MAX_LOOSE_FILES: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ask {
    Definition,
    References,
    Symbols,
}

/// The size and time of each file in the server's languages.
pub(super) type Stamps = HashMap<PathBuf, (u64, Option<SystemTime>)>;

pub(super) struct Source {
    pub(super) place: PathBuf,
    pub(super) text: String,
}

pub(super) struct Question {
    pub(super) ask: Ask,
    pub(super) command: Vec<String>,
    pub(super) root: PathBuf,
    pub(super) source: Source,
    /// The other files to search, where the server would not find them by itself.
    pub(super) loose: Vec<Source>,
    pub(super) position: Position,
    pub(super) stamps: Stamps,
}

impl Question {
    pub(super) fn of(ask: Ask, job: &Job) -> Result<Question, Error> {
        let (path, servers) = (job.arguments.path()?, job.options.field("servers"));
        let place = at(&path, || job.workspace.locate(&*path, Purpose::Read))?;
        let text = at(&path, || files::source(job, &place))?;
        let command = choice::command(&place, servers).ok_or_else(|| {
            let help = "the workflow can name one with the tool's option `servers`";
            Error::Argument(format!("no language server is known for `{}`; {help}", shorten(&path, 200)))
        })?;
        let position = if ask == Ask::Symbols { Position::default() } else { position(job, &text)? };
        let stamp = |place: PathBuf| {
            let file = job.workspace.metadata(&place).ok().filter(|file| file.is_file())?;
            Some((place, (file.len(), file.modified().ok())))
        };
        let places = at(".", || files::sources(job, Path::new("")))?.map(|entry| entry.place);
        let served = places.filter(|place| choice::command(place, servers).as_ref() == Some(&command));
        let served: Vec<PathBuf> = served.collect();
        let is_loose = ask == Ask::References && is_in_no_project(job, &place);
        if is_loose && served.len() > MAX_LOOSE_FILES {
            return Err(Error::Argument(format!(
                "over {MAX_LOOSE_FILES} files cannot be searched with no `tsconfig.json` or `jsconfig.json`; add one"
            )));
        }
        let loose = if is_loose { read(job, served.clone()) } else { Vec::new() };
        let stamps = served.into_iter().filter_map(stamp).collect();
        let root = job.workspace.real().to_owned();
        Ok(Question { ask, command, root, source: Source { place, text }, loose, position, stamps })
    }

    /// The files that are new or changed. None if a server had better start afresh.
    pub(super) fn changed_since(&self, before: &Stamps) -> Option<Vec<PathBuf>> {
        let changed = self.stamps.iter().filter(|(place, stamp)| before.get(*place) != Some(*stamp));
        let changed: Vec<PathBuf> = changed.map(|(place, _)| place.clone()).collect();
        (changed.len() <= MAX_CHANGES && before.keys().all(|place| self.stamps.contains_key(place))).then_some(changed)
    }
}

/// With no project file, TypeScript's server knows only the open files and what they import.
fn is_in_no_project(job: &Job, place: &Path) -> bool {
    let has_project = |folder: &Path| {
        ["tsconfig.json", "jsconfig.json"].iter().any(|name| job.workspace.metadata(&folder.join(name)).is_ok())
    };
    choice::SCRIPTS.contains(&choice::ending(place).as_str()) && !place.ancestors().skip(1).any(has_project)
}

pub(super) fn read(job: &Job, places: Vec<PathBuf>) -> Vec<Source> {
    places.into_iter().filter_map(|place| Some(Source { text: files::source(job, &place).ok()?, place })).collect()
}

/// In the protocol, a `\r` alone ends a line too.
pub(super) fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split('\r'))
}

/// The protocol counts units of UTF-16, and a call counts characters.
fn position(job: &Job, text: &str) -> Result<Position, Error> {
    let (line, character) = (job.arguments.index("line")?, job.arguments.index("character")?);
    let past_end = || format!("`line` counts from 0, so it must be under {}", lines(text).count());
    let written = lines(text).nth(line).ok_or_else(|| Error::Argument(past_end()))?;
    let units: usize = written.chars().take(character).map(char::len_utf16).sum();
    Ok(Position::new(line as u32, units as u32))
}
