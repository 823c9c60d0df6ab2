//! `grep`.

use std::io::Read;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use regex::Regex;
use wf_dsl::suggest::listed;
use wf_dsl::{Type, Value, object};

use super::error::{Error, Fault, at};
use super::list::{Selected, Selection};
use super::page::{GAPS, Page, offset_parameter};
use super::workspace::Purpose;
use super::{FileTool, Job};
use crate::tools::documents::decoded;
use crate::tools::{ToolOutput, signature};

const SHOWN_MATCHES: usize = 200;
const LINE_BYTES: usize = 500;
const MAX_FILE_MB: u64 = 64;
const FILES_AT_ONCE: usize = 256;

pub(super) const GREP: FileTool = FileTool {
    signature: || {
        signature(
            "grep",
            "Search the text files of the workspace for lines that match a regular expression. \
             Gives `path:line:text` for each.",
            &[
                ("pattern", Type::String, "A regular expression. Start it with `(?i)` to ignore letter case."),
                ("path", Type::String.optional(), "The file or folder to search. Default: the whole workspace."),
                ("glob", Type::String.optional(), "Search only files that match this, such as `*.py`."),
                offset_parameter(),
            ],
        )
    },
    run: |job| grep(job, pattern("pattern", &job.arguments.required("pattern")?)?),
    still_shows: None,
};

struct Match {
    path: String,
    line: usize,
    text: String,
    is_cut: bool,
}

struct Search<'a> {
    job: &'a Job<'a>,
    pattern: Regex,
    /// Text files that were too large, or could not be read.
    skipped: Mutex<Vec<String>>,
}

/// `text` is from the argument `name`.
pub(super) fn pattern(name: &str, text: &str) -> Result<Regex, Error> {
    Regex::new(text).map_err(|error| {
        if let regex::Error::CompiledTooBig(_) = error {
            return Error::Argument(format!("`{name}` is too large; shorten it, or lower the counts in its `{{…}}`"));
        }
        let error = error.to_string();
        let why = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Error::Argument(format!("`{name}` is not a valid regular expression: {why}; put `\\` before a plain symbol"))
    })
}

pub(super) fn grep(job: &Job, pattern: Regex) -> Result<ToolOutput, Error> {
    let search = Search { job, pattern, skipped: Mutex::default() };
    search.refuse_named_file()?;
    let mut files = Selection::new(job, job.arguments.optional("glob")?.as_deref())?;
    // Files are sifted in parallel, and the few that match are read again in order, so only one is held at a time.
    let sift = || {
        let some: Vec<Selected> = files.by_ref().take(FILES_AT_ONCE).collect();
        let goes_on = !some.is_empty() && job.caller.waits();
        goes_on.then(|| some.into_par_iter().filter(|file| search.has_match(file)).collect::<Vec<_>>())
    };
    let matches = std::iter::from_fn(sift).flatten().flat_map(|file| search.matches(file));
    let mut page = Page::of(matches, job.arguments)?;

    page.notes.extend(files.has_gaps().then(|| GAPS.to_owned()));
    let mut skipped = search.skipped.into_inner().unwrap_or_else(PoisonError::into_inner);
    skipped.sort();
    if !skipped.is_empty() {
        page.notes.push(format!("not searched, as unreadable or over {MAX_FILE_MB} MB: {}", listed(skipped, "and")));
    }
    let line = |Match { path, line, text, is_cut }: &Match| {
        format!("{path}:{line}:{text}{}", if *is_cut { " [cut: read this line of the file for the rest]" } else { "" })
    };
    let lines = page.results.iter().take(SHOWN_MATCHES).map(line).collect();
    let data = |found: &Match| {
        object! {"path": found.path.as_str(), "line": found.line, "text": found.text.as_str(), "cut": found.is_cut}
    };
    Ok(page.output(lines, "no matches", object! {"matches": page.results.iter().map(data).collect::<Value>()}))
}

impl Search<'_> {
    /// In a folder, what cannot be searched is passed over. Asked for by name, it must not seem to have no matches.
    fn refuse_named_file(&self) -> Result<(), Error> {
        let Some(path) = self.job.arguments.optional("path")? else { return Ok(()) };
        at(&path, || match self.start(&self.job.workspace.locate(&*path, Purpose::Read)?) {
            Ok(_) | Err(Fault::Folder) => Ok(()),
            Err(fault) => Err(fault),
        })
    }

    /// The first bytes of a text file, and the rest if it is small enough to search.
    fn start(&self, place: &Path) -> Result<(Vec<u8>, Option<impl Read + use<>>), Fault> {
        let file = self.job.workspace.file(place)?;
        let is_small = file.metadata()?.len() <= MAX_FILE_MB << 20;
        let (mut reader, mut start) = (decoded(file).take((2 * MAX_FILE_MB) << 20), Vec::new());
        reader.by_ref().take(8192).read_to_end(&mut start)?;
        if start.contains(&0) { Err(Fault::Binary) } else { Ok((start, is_small.then_some(reader))) }
    }

    /// Empty for a file that is passed over.
    fn text(&self, file: &Selected) -> String {
        let bytes = match self.start(&file.place) {
            Ok((mut bytes, Some(mut rest))) => rest.read_to_end(&mut bytes).ok().map(|_| bytes),
            Ok((_, None)) | Err(Fault::Io(_)) => None,
            Err(_) => Some(Vec::new()),
        };
        if bytes.is_none() {
            self.skipped.lock().unwrap_or_else(PoisonError::into_inner).push(file.path.clone());
        }
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
    }

    fn has_match(&self, file: &Selected) -> bool {
        self.text(file).lines().any(|line| self.pattern.is_match(line))
    }

    fn matches(&self, file: Selected) -> impl Iterator<Item = Match> {
        let (text, mut read, mut number) = (self.text(&file), 0, 0);
        std::iter::from_fn(move || {
            text.get(read..)?.split_inclusive('\n').find_map(|whole| {
                read += whole.len();
                number += 1;
                let line = whole.lines().next().filter(|line| self.pattern.is_match(line))?;
                let (text, is_cut) = self.around_match(&self.job.secrets.mask_text(line));
                Some(Match { path: file.path.clone(), line: number, text, is_cut })
            })
        })
    }

    fn around_match(&self, line: &str) -> (String, bool) {
        if line.len() <= LINE_BYTES {
            return (line.to_owned(), false);
        }
        let found = self.pattern.find(line).map_or(0, |found| found.start());
        let start = line.floor_char_boundary(found.saturating_sub(LINE_BYTES / 4));
        (line[start..line.floor_char_boundary(start + LINE_BYTES)].to_owned(), true)
    }
}
