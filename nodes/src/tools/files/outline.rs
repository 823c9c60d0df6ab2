//! `outline` and `repo_map`: what source files define.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use wf_dsl::suggest::counted;
use wf_dsl::{Type, Value, object, shorten};

use super::error::{Error, Fault, at};
use super::list::sources;
use super::page::GAPS;
use super::read::MARGIN_BYTES;
use super::symbols::{Language, Symbol};
use super::workspace::{Purpose, shown};
use super::{FileTool, Job};
use crate::tools::documents::decoded;
use crate::tools::{ToolOutput, signature};

const FIRST_LINES: usize = 40;
const LINE_LENGTH: usize = 300;
const MAX_COUNTED_MB: u64 = 1024;
const MAX_SOURCE_MB: u64 = 2;
const DEFAULT_FILES: usize = 200;
const OUTLINED_SYMBOLS: usize = 1000;
const MAPPED_SYMBOLS: usize = 100;

pub(super) const OUTLINE: FileTool = FileTool {
    signature: || {
        signature(
            "outline",
            "See a text file at a glance: its number of lines, what it defines, and its first 40 lines.",
            &[("path", Type::String, "The file, as a path from the workspace.")],
        )
    },
    run: outline,
    still_shows: None,
};

pub(super) const REPO_MAP: FileTool = FileTool {
    signature: || {
        signature(
            "repo_map",
            "List the functions, classes and types of each source file, with their lines. \
             It knows Python, JavaScript, TypeScript, Rust, Go, Java and C.",
            &[
                ("path", Type::String.optional(), "The folder. Default: the whole workspace."),
                ("max_files", Type::Int.optional(), "How many files to show at most. Default: 200."),
            ],
        )
    },
    run: repo_map,
    still_shows: None,
};

/// The whole of a source file.
pub(crate) fn source(job: &Job, place: &Path) -> Result<String, Fault> {
    let file = job.workspace.file(place)?;
    if file.metadata()?.len() > MAX_SOURCE_MB << 20 {
        return Err(Fault::LargeSource(MAX_SOURCE_MB));
    }
    let mut bytes = Vec::new();
    decoded(file).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// As lines of text, of which there are at most `most`, and as data.
fn symbols(job: &Job, place: &Path, language: &Language, most: usize) -> (String, Value) {
    let found = source(job, place).and_then(|source| language.symbols(&job.secrets.mask_text(&source)));
    let found = match found {
        Ok(found) => found,
        Err(fault) => return (format!("  [no symbols: it {fault}]\n"), Value::from(Vec::<Value>::new())),
    };
    let mut text: String = found.iter().take(most).map(Symbol::line_of_text).collect();
    if found.len() > most {
        text += &format!("  [cut: {} more]\n", found.len() - most);
    }
    (text, found.iter().map(Symbol::data).collect())
}

fn outline(job: &Job) -> Result<ToolOutput, Error> {
    let path = job.arguments.path()?;
    at(&path, || {
        let place = job.workspace.locate(&*path, Purpose::Read)?;
        let mut reader = BufReader::new(decoded(job.workspace.file(&place)?)).take(MAX_COUNTED_MB << 20);
        let (mut top, mut lines) = (String::new(), 0_usize);
        while lines < FIRST_LINES && !reader.fill_buf()?.is_empty() {
            let mut line = Vec::new();
            (&mut reader).take(MARGIN_BYTES as u64).read_until(b'\n', &mut line)?;
            if line.contains(&0) {
                return Err(Fault::Binary);
            }
            if !line.ends_with(b"\n") {
                reader.skip_until(b'\n')?;
            }
            lines += 1;
            let line = job.secrets.mask_text(String::from_utf8_lossy(&line).trim_end());
            top += &format!("  {lines}: {}\n", shorten(&line, LINE_LENGTH));
        }
        while reader.skip_until(b'\n')? > 0 {
            lines += 1;
        }
        let over = if reader.limit() == 0 { "over " } else { "" };
        let mut text = format!("{}: {over}{}\n", shown(&place), counted(lines, "line"));
        let found = Language::of(&place).map(|language| symbols(job, &place, language, OUTLINED_SYMBOLS));
        let (listed, data) = found.unwrap_or_else(|| (String::new(), Vec::<Value>::new().into()));
        for (heading, part) in [("symbols", listed), ("first lines", top)].iter().filter(|(_, part)| !part.is_empty()) {
            text += &format!("{heading}:\n{part}");
        }
        Ok(ToolOutput { text, data: object! {"path": shown(&place), "lines": lines, "symbols": data} })
    })
}

fn repo_map(job: &Job) -> Result<ToolOutput, Error> {
    let path = job.arguments.optional("path")?.unwrap_or_else(|| ".".into());
    let most = job.arguments.count("max_files")?.unwrap_or(DEFAULT_FILES);
    let mut walk = at(&path, || sources(job, &job.workspace.locate(&*path, Purpose::Read)?))?;
    let mut known =
        walk.by_ref().filter_map(|entry| Some((Language::of(&entry.place)?, entry.file(&job.workspace)?, entry.place)));
    let (mut text, mut files) = (String::new(), Vec::new());
    for (language, file, place) in known.by_ref().take(most).take_while(|_| job.caller.waits()) {
        let (listed, data) = symbols(job, &file, language, MAPPED_SYMBOLS);
        text += &format!("{}\n{listed}", shown(&place));
        files.push(object! {"path": shown(&place), "symbols": data});
    }
    let left = known.count();
    if left > 0 {
        text += &format!("[cut: {left} more; raise `max_files`, or narrow `path`]\n");
    } else if files.is_empty() {
        text += "no source files in a language that this tool knows\n";
    }
    text.extend(walk.has_gaps.then(|| format!("[{GAPS}]\n")));
    Ok(ToolOutput { text, data: object! {"files": files, "complete": left == 0 && !walk.has_gaps} })
}
