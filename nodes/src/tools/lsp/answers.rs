//! A server's answers, as a tool's output.

use std::collections::HashMap;
use std::path::PathBuf;

use async_lsp::lsp_types::{
    DocumentSymbol, DocumentSymbolResponse, GotoDefinitionResponse, Location, Position, SymbolKind,
};
use wf_dsl::{Value, object, shorten};

use super::question::{self, Source};
use crate::tools::ToolOutput;
use crate::tools::files::error::Fault;
use crate::tools::files::workspace::{Purpose, shown};
use crate::tools::files::{self, Job};

const MAX_LINES: usize = 500;
const LINE_LENGTH: usize = 200;

pub(super) enum Answer {
    Places(Vec<Location>),
    Symbols(Vec<Symbol>),
}

pub(super) struct Symbol {
    name: String,
    kind: SymbolKind,
    line: usize,
    character: usize,
    depth: usize,
}

/// A line and a character, from a position in units of UTF-16.
fn in_characters(position: Position, lines: &[impl AsRef<str>]) -> (usize, usize) {
    let (line, units) = (position.line as usize, position.character as usize);
    let before = |text: &str| char::decode_utf16(text.encode_utf16().take(units)).count();
    (line, lines.get(line).map_or(units, |text| before(text.as_ref())))
}

impl Answer {
    pub(super) fn of_definition(response: Option<GotoDefinitionResponse>) -> Answer {
        Answer::Places(match response {
            None => Vec::new(),
            Some(GotoDefinitionResponse::Scalar(place)) => vec![place],
            Some(GotoDefinitionResponse::Array(places)) => places,
            Some(GotoDefinitionResponse::Link(links)) => {
                links.into_iter().map(|link| Location::new(link.target_uri, link.target_selection_range)).collect()
            }
        })
    }

    pub(super) fn of_symbols(response: Option<DocumentSymbolResponse>, source: &Source) -> Answer {
        let lines: Vec<&str> = question::lines(&source.text).collect();
        let mut symbols = Vec::new();
        let mut add = |name, kind, position, depth| {
            let (line, character) = in_characters(position, &lines);
            symbols.push(Symbol { name, kind, line, character, depth });
        };
        let mut left: Vec<(DocumentSymbol, usize)> = Vec::new();
        match response {
            None => {}
            Some(DocumentSymbolResponse::Flat(all)) => {
                all.into_iter().for_each(|symbol| add(symbol.name, symbol.kind, symbol.location.range.start, 0));
            }
            Some(DocumentSymbolResponse::Nested(top)) => left.extend(top.into_iter().map(|symbol| (symbol, 0))),
        }
        while let Some((symbol, depth)) = left.pop() {
            add(symbol.name, symbol.kind, symbol.selection_range.start, depth);
            left.extend(symbol.children.into_iter().flatten().map(|child| (child, depth + 1)));
        }
        symbols.sort_by_key(|symbol| (symbol.line, symbol.character));
        Answer::Symbols(symbols)
    }

    pub(super) fn output(self, job: &Job) -> ToolOutput {
        let (key, none, (mut lines, data)): (_, _, (Vec<String>, Vec<Value>)) = match self {
            Answer::Symbols(symbols) => ("symbols", "no symbols", symbols.into_iter().map(Symbol::shown).unzip()),
            Answer::Places(mut places) => {
                places.sort_by(|one, other| (&one.uri, one.range.start).cmp(&(&other.uri, other.range.start)));
                let mut texts = HashMap::new();
                let found = places.iter().filter_map(|place| shown_place(job, place, &mut texts)).unzip();
                ("locations", "nothing found; `line` and `character` count from 0, and must be on a name", found)
            }
        };
        if lines.len() > MAX_LINES {
            let more = lines.drain(MAX_LINES..).count();
            lines.push(format!("[cut: {more} more]"));
        }
        let text = if lines.is_empty() { none.to_owned() } else { lines.join("\n") };
        ToolOutput { text, data: Value::object([(key, data.into())]) }
    }
}

impl Symbol {
    fn shown(self) -> (String, Value) {
        let Symbol { name, kind, line, character, depth } = self;
        let kind = format!("{kind:?}").to_lowercase();
        let text = format!("{line}:{character}: {}{kind} {name}", "  ".repeat(depth));
        (text, object! {"name": name, "kind": kind, "line": line, "character": character})
    }
}

/// Of a place outside the workspace only the path is given, and of one that is off limits nothing.
fn shown_place(job: &Job, location: &Location, texts: &mut HashMap<PathBuf, Vec<String>>) -> Option<(String, Value)> {
    let located = location.uri.to_file_path().map_err(|()| Fault::Outside);
    let (path, lines) = match located.and_then(|path| job.workspace.locate(path, Purpose::Read)) {
        Ok(place) => {
            let read = |place: &PathBuf| {
                question::lines(&files::source(job, place).unwrap_or_default()).map(str::to_owned).collect()
            };
            (shown(&place), &texts.entry(place).or_insert_with_key(read)[..])
        }
        Err(Fault::Outside) => (location.uri.to_string(), &[][..]),
        Err(_) => return None,
    };
    let (line, character) = in_characters(location.range.start, lines);
    let text =
        lines.get(line).map(|text| shorten(&job.secrets.mask_text(text.trim()), LINE_LENGTH)).unwrap_or_default();
    let data = object! {"path": path.as_str(), "line": line, "character": character, "text": text.as_str()};
    Some((format!("{path}:{line}:{character}: {text}").trim_end().to_owned(), data))
}
