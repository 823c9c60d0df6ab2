//! `edit_file`. All that is not replaced stays byte for byte as it was.

use std::ops::Range;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use wf_dsl::suggest::counted;
use wf_dsl::{Type, object};

use super::error::{Error, Fault, at};
use super::workspace::{Purpose, Workspace, shown};
use super::write::{check_size, load, store};
use super::{FileTool, Job, disk};
use crate::tools::{Arguments, ToolOutput, signature};

pub(super) const EDIT: FileTool = FileTool {
    signature: || {
        signature(
            "edit_file",
            "Replace a piece of text in a file of the workspace. \
             If it is not found, or is found more than once without `replace_all`, nothing is changed.",
            &[
                ("path", Type::String, "The file, as a path from the workspace."),
                ("old_string", Type::String, "The exact text to replace, white space included."),
                ("new_string", Type::String, "The text to put in its place. It may be empty."),
                ("replace_all", Type::Bool.optional(), "Replace every occurrence. Default: false."),
            ],
        )
    },
    run: edit,
    still_shows: Some(is_edited),
};

fn edit(job: &Job) -> Result<ToolOutput, Error> {
    let arguments = job.arguments;
    let (path, all) = (arguments.path()?, arguments.flag("replace_all")?);
    let (old, new) = (arguments.required("old_string")?, arguments.content("new_string")?);
    at(&path, || {
        let place = job.workspace.locate(&*path, Purpose::Write)?;
        let _held = disk::lock(&place);
        let (text, mark) = decode(&load(&job.workspace, &place)?)?;
        let (edited, count) = replace(&text, &old, &new, all)?;
        store(&job.workspace, &place, &encode(edited, mark))?;
        let text = format!("replaced {} in `{}`", counted(count, "occurrence"), shown(&place));
        Ok(ToolOutput { text, data: object! {"path": shown(&place), "replaced": count} })
    })
}

fn is_edited(workspace: &Workspace, arguments: Arguments) -> Result<bool, Error> {
    let path = arguments.path()?;
    let (old, new) = (with_lf(&arguments.content("old_string")?), with_lf(&arguments.content("new_string")?));
    let (text, _) = at(&path, || decode(&load(workspace, &workspace.locate(&*path, Purpose::Read)?)?))?;
    let text = with_lf(&text);
    Ok(text.contains(&new) && (new.contains(&old) || !text.contains(&old)))
}

/// The text, and the encoding that its byte order mark names.
fn decode(bytes: &[u8]) -> Result<(String, Option<&'static Encoding>), Fault> {
    match UTF_8.decode(bytes) {
        (text, ..) if text.contains('\0') => Err(Fault::Binary),
        (_, _, true) => Err(Fault::Encoding),
        (text, ..) => Ok((text.into_owned(), Encoding::for_bom(bytes).map(|(encoding, _)| encoding))),
    }
}

fn encode(mut text: String, mark: Option<&'static Encoding>) -> Vec<u8> {
    if mark.is_some() {
        text.insert(0, '\u{feff}');
    }
    if mark == Some(UTF_16LE) {
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    } else if mark == Some(UTF_16BE) {
        text.encode_utf16().flat_map(u16::to_be_bytes).collect()
    } else {
        text.into_bytes()
    }
}

fn with_lf(text: &str) -> String {
    text.replace("\r\n", "\n")
}

/// The edited text and the number of replacements. A line break in `old` matches either kind, and one in `new`
/// becomes the kind that most of the file has.
fn replace(text: &str, old: &str, new: &str, all: bool) -> Result<(String, usize), Fault> {
    let (plain, old) = (with_lf(text), with_lf(old));
    let is_mostly_crlf = (text.len() - plain.len()) * 2 > plain.matches('\n').count();
    let new = if is_mostly_crlf { with_lf(new).replace('\n', "\r\n") } else { with_lf(new) };
    let count = plain.matches(&old).count();
    if count == 0 {
        return Err(Fault::NoMatch);
    }
    // Two occurrences that overlap are counted as one, yet leave a choice.
    if !all && plain.find(&old) != plain.rfind(&old) {
        return Err(Fault::SeveralMatches(count.max(2)));
    }
    check_size(count.saturating_mul(new.len()))?;

    let (mut edited, mut kept_from) = (String::with_capacity(text.len()), 0);
    for found in in_original(text, plain.match_indices(&old).map(|(start, _)| start..start + old.len())) {
        edited += &text[kept_from..found.start];
        edited += &new;
        kept_from = found.end;
    }
    Ok((edited + &text[kept_from..], count))
}

/// Turns rising ranges of `with_lf(text)` into ranges of `text`.
fn in_original(text: &str, ranges: impl Iterator<Item = Range<usize>>) -> impl Iterator<Item = Range<usize>> {
    let (mut returns, mut dropped) = (text.match_indices("\r\n").peekable(), 0);
    let mut position = move |plain: usize| {
        while returns.next_if(|(at, _)| *at < plain + dropped).is_some() {
            dropped += 1;
        }
        plain + dropped
    };
    ranges.map(move |range| position(range.start)..position(range.end))
}
