//! `read_file`. It reads no more of a file than it gives, so the top of a huge table costs little.

use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;

use wf_dsl::catalogue::{Form, Keys, ToolSignature};
use wf_dsl::{Text, Type, Value, object};

use super::error::{Error, Fault, at};
use super::workspace::{Purpose, Workspace, shown};
use super::{FileTool, Job};
use crate::tools::documents::decoded;
use crate::tools::{ToolOutput, signature};

/// The most that one call gives, of all its files together.
pub(super) const MAX_CHARACTERS: usize = 8_000_000;
const MAX_PATHS: usize = 200;
const MAX_SKIPPED_MB: u64 = 1024;
/// For `cut_endings` with no `cut_at`.
const DEFAULT_CUT: usize = 1000;
/// Read past a cut, so that a secret which lies across it is seen whole.
pub(super) const MARGIN_BYTES: usize = 8192;

pub(super) const READ: FileTool = FileTool {
    signature: || ToolSignature {
        options: Keys::default()
            .optional("cut_endings", Form::Literal(Type::list(Type::String)))
            .optional("cut_at", Form::Literal(Type::Int)),
        ..signature(
            "read_file",
            "Read a text file in the workspace, or several. Give `path` or `paths`.",
            &[
                ("path", Type::String.optional(), "The file, as a path from the workspace."),
                ("paths", Type::list(Type::String).optional(), "Several files to read at once."),
                ("offset", Type::Int.optional(), "The first line to read, counted from 1."),
                ("limit", Type::Int.optional(), "How many lines to read. Default: all."),
                ("column", Type::Int.optional(), "The character of the first line to start at, to go on after a cut."),
            ],
        )
    },
    run: read,
    still_shows: None,
};

/// The first `most` bytes of a file in the workspace `folder`, or a sentence about why it cannot be read. Blocks.
pub(crate) fn first_bytes(folder: PathBuf, path: &str, most: usize) -> Result<Vec<u8>, String> {
    let read = |workspace: Workspace| {
        at(path, || {
            let mut bytes = Vec::new();
            workspace.file(&workspace.locate(path, Purpose::Read)?)?.take(most as u64).read_to_end(&mut bytes)?;
            Ok(bytes)
        })
    };
    Workspace::new(&folder, &Value::Null).and_then(read).map_err(|error| error.to_string())
}

/// The part of a file that was asked for.
#[derive(Clone, Copy)]
struct Part {
    line: usize,
    column: usize,
    lines: Option<usize>,
}

struct Excerpt {
    path: String,
    text: String,
    /// The line and column at which the text was cut, if it was.
    cut: Option<(usize, usize)>,
}

impl Excerpt {
    fn with_note(&self) -> String {
        let Some((line, column)) = self.cut else { return self.text.clone() };
        let (gap, column) = if column > 1 { ("\n", format!(" and `column` {column}")) } else { ("", String::new()) };
        format!("{}{gap}[cut: for the rest, read this file again with `offset` {line}{column}]", self.text)
    }

    fn data(&self) -> Value {
        object! {"path": self.path.as_str(), "cut": self.cut.is_some()}
    }
}

fn read(job: &Job) -> Result<ToolOutput, Error> {
    let arguments = job.arguments;
    let (line, column) = (arguments.count("offset")?.unwrap_or(1), arguments.count("column")?.unwrap_or(1));
    let part = Part { line, column, lines: arguments.count("limit")? };
    let mut paths = arguments.texts("paths")?;
    match arguments.optional("path")? {
        Some(path) if paths.is_empty() => {
            let excerpt = at(&path, || excerpt(job, &path, part, MAX_CHARACTERS))?;
            return Ok(ToolOutput { text: excerpt.with_note(), data: excerpt.data() });
        }
        Some(path) if !paths.contains(&path) => paths.insert(0, path),
        None if paths.is_empty() && arguments.0.field("paths").as_list().is_none() => {
            return Err(Error::Argument("`path` is missing; give the file to read, or several as `paths`".to_owned()));
        }
        _ => {}
    }
    read_several(job, &paths, part)
}

fn read_several(job: &Job, paths: &[Text], part: Part) -> Result<ToolOutput, Error> {
    if paths.len() > MAX_PATHS {
        return Err(Error::Argument(format!("`paths` has more than {MAX_PATHS} files; ask for fewer at a time")));
    }
    let (mut sections, mut files, mut room) = (Vec::new(), Vec::new(), MAX_CHARACTERS);
    for path in paths {
        let (body, file) = match at(path, || excerpt(job, path, part, room)) {
            Ok(excerpt) => {
                room = room.saturating_sub(excerpt.text.chars().count());
                (excerpt.with_note(), excerpt.data().with("text", excerpt.text).with("error", Value::Null))
            }
            Err(error) => (
                format!("error: {error}"),
                object! {"path": path.clone(), "cut": false, "text": Value::Null, "error": error.to_string()},
            ),
        };
        sections.push(format!("==> {path} <==\n{body}{}", if body.ends_with('\n') { "" } else { "\n" }));
        files.push(file);
    }
    let text = if paths.is_empty() { "`paths` is empty, so nothing was read".to_owned() } else { sections.join("\n") };
    Ok(ToolOutput { text, data: object! {"files": files} })
}

/// Where the workflow wants a file cut, given the names that it goes by.
fn cut_at(options: &Value, names: [&str; 2]) -> Option<usize> {
    let length = options.field("cut_at").as_usize().map(|length| length.max(1));
    let Some(endings) = options.field("cut_endings").as_list() else { return length };
    let fits = |ending: &str| names.iter().any(|name| name.to_lowercase().ends_with(&ending.to_lowercase()));
    endings.iter().filter_map(Value::as_str).any(fits).then(|| length.unwrap_or(DEFAULT_CUT))
}

fn excerpt(job: &Job, given: &str, part: Part, room: usize) -> Result<Excerpt, Fault> {
    let place = job.workspace.locate(given, Purpose::Read)?;
    let mut reader = BufReader::new(decoded(job.workspace.file(&place)?));
    let path = shown(&place);
    let wanted_cut = cut_at(job.options, [given, &path]);
    let length = wanted_cut.unwrap_or(MAX_CHARACTERS).min(MAX_CHARACTERS);

    skip_to(&mut reader, part)?;
    let mut text = take_lines(reader, part.lines, length.min(room) * char::MAX_LEN_UTF8 + MARGIN_BYTES)?;
    let Some((end, _)) = text.char_indices().nth(length.min(room)) else {
        return Ok(Excerpt { path, text, cut: None });
    };
    if room < length {
        return Err(Fault::NoRoom);
    }
    // A workflow that asked for the whole file must not go on with a part of it.
    if wanted_cut.is_none() && part.lines.is_none() && (part.line, part.column) == (1, 1) {
        return Err(Fault::TooLong);
    }
    let end = text[..end].rfind('\n').map_or(end, |line_end| line_end + 1);
    text.truncate(past_secret(job, &text, end));
    let (whole_lines, last) = (text.matches('\n').count(), text.rsplit('\n').next().unwrap_or_default());
    let column = if whole_lines == 0 { part.column } else { 1 };
    let cut = (part.line.saturating_add(whole_lines), column.saturating_add(last.chars().count()));
    Ok(Excerpt { path, text, cut: Some(cut) })
}

/// The first place from `end` on at which a cut splits no secret.
fn past_secret(job: &Job, text: &str, end: usize) -> usize {
    let mask = |text| job.secrets.mask_text(text);
    let start = text.floor_char_boundary(end.saturating_sub(MARGIN_BYTES));
    let stop = text.floor_char_boundary(end + MARGIN_BYTES);
    let whole = mask(&text[start..stop]);
    let is_clean =
        |at: &usize| text.is_char_boundary(*at) && mask(&text[start..*at]) + &mask(&text[*at..stop]) == whole;
    (end..stop).find(is_clean).unwrap_or(stop)
}

fn skip_to(reader: &mut impl BufRead, part: Part) -> Result<(), Fault> {
    let mut reader = reader.take(MAX_SKIPPED_MB << 20);
    let mut line = 1;
    while line < part.line && reader.skip_until(b'\n')? > 0 && !reader.fill_buf()?.is_empty() {
        line += 1;
    }
    let mut column = 0;
    while let Some(&byte) = reader.fill_buf()?.first() {
        let starts_character = byte & 0xc0 != 0x80;
        column += usize::from(starts_character);
        if column == part.column || part.column == 1 || byte == b'\n' {
            break;
        }
        reader.consume(1);
    }
    match reader.limit() {
        0 => Err(Fault::TooFar(MAX_SKIPPED_MB)),
        _ if line < part.line => Err(Fault::PastEnd(line)),
        _ => Ok(()),
    }
}

fn take_lines(reader: impl BufRead, lines: Option<usize>, most_bytes: usize) -> Result<String, Fault> {
    let (mut reader, mut bytes) = (reader.take(most_bytes as u64), Vec::new());
    for _ in 0..lines.unwrap_or(usize::MAX) {
        let before = bytes.len();
        if reader.read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
        if bytes[before..].contains(&0) {
            return Err(Fault::Binary);
        }
    }
    match std::str::from_utf8(&bytes) {
        Ok(text) => Ok(text.to_owned()),
        // The limit fell inside a character.
        Err(error) if error.error_len().is_none() && reader.limit() == 0 => {
            Ok(String::from_utf8_lossy(&bytes[..error.valid_up_to()]).into_owned())
        }
        Err(_) => Err(Fault::Encoding),
    }
}
