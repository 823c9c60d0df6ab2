//! Reads YAML 1.2 (and so JSON) into a [`Tree`], with anchors and `<<`.
//!
//! It takes the parser's events, not serde's view of them: a duplicate key or an unquoted template
//! is then one fault among others, and checking goes on.

use std::collections::{HashMap, HashSet};

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput, Tag};

use crate::diagnostic::Diagnostic;
use crate::document::{Entry, Shape, Tree};
use crate::source::Span;
use crate::value::{Number, Text, Value};

const MAX_DEPTH: usize = 64;
/// How many values all aliases of a file may stand for, together.
const MAX_ALIASED: usize = 1_000_000;
/// A small value takes a hundred times its length in memory, once it is compiled.
const MAX_VALUES: usize = 2_000_000;
/// In characters. YAML's own limit is 1,024, and JSON has none, but the parser holds this much while it looks for a `:`.
const LONGEST_JSON_KEY: usize = 65_536;
const ODD_SPACE: &str = "a space here or just above is not a plain one, as happens in pasted text: type it again";

/// Reads `text`, which stands at `file`. It gives nothing if the text is not YAML.
pub fn parse(text: &str, file: Span, diagnostics: &mut Vec<Diagnostic>) -> Option<Tree> {
    let mut options = granit_parser::options! { emit_comments: false };
    let is_json = serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
    if is_json {
        options.simple_key_max_lookahead = LONGEST_JSON_KEY;
    }
    let masked = if is_json { masked(text) } else { None };
    let parser = Parser::new_from_str_with_options(masked.as_deref().unwrap_or(text), options);
    let is_masked = masked.is_some();
    let faults_before = diagnostics.len();
    let mut reader =
        Reader { parser, text, is_masked, file, anchors: HashMap::new(), aliased: 0, values: 0, diagnostics };
    let fault = match reader.document() {
        Ok(tree) => return Some(tree),
        Err(fault) => *fault,
    };
    // What was made of the start of a line that then proves to be no YAML would only mislead.
    let line_start = text.get(..fault.span.range().start).and_then(|before| before.rfind('\n')).unwrap_or(0);
    diagnostics.extract_if(faults_before.., |earlier| earlier.span.range().start > line_start).for_each(drop);
    diagnostics.push(fault);
    None
}

/// JSON with `_`, byte for byte, for each character that its strings may hold and YAML's may not; none if it has none.
fn masked(json: &str) -> Option<String> {
    let is_barred = |letter| matches!(letter, '\u{7f}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}');
    let mask = |letter: char| match is_barred(letter) {
        true => std::iter::repeat_n('_', letter.len_utf8()),
        false => std::iter::repeat_n(letter, 1),
    };
    json.contains(is_barred).then(|| json.chars().flat_map(mask).collect())
}

type Read<T> = Result<T, Box<Diagnostic>>;

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    text: &'a str,
    /// Whether the parser reads a [`masked`] copy of `text`.
    is_masked: bool,
    file: Span,
    anchors: HashMap<usize, Tree>,
    /// How many values have been copied for anchors and aliases.
    aliased: usize,
    values: usize,
    diagnostics: &'a mut Vec<Diagnostic>,
}

impl<'a> Reader<'a> {
    fn document(&mut self) -> Read<Tree> {
        let mut document: Option<Tree> = None;
        loop {
            match self.next()? {
                (Event::StreamEnd { .. }, _) => return Ok(document.unwrap_or_else(|| Tree::of(self.file, Value::Null))),
                (event, span) if event.is_node() => match self.tree(event, span, 0)? {
                    empty if empty.is_null() => {}
                    second if document.is_some() => {
                        let help = "a file holds one document: remove the `---` above, or move this to its own file";
                        return Err(Diagnostic::error(second.span, "a second YAML document starts here", help).into());
                    }
                    first => document = Some(first),
                },
                _ => {}
            }
        }
    }

    fn next(&mut self) -> Read<(Event<'a>, Span)> {
        match self.parser.next() {
            Some(Ok((event, span))) => Ok((event, self.file.at(span.byte_range().unwrap_or_default()))),
            Some(Err(error)) => Err(self.syntax_fault(&error).into()),
            None => Err(Diagnostic::error(self.file, "the YAML ends too soon", "close what is open").into()),
        }
    }

    fn tree(&mut self, event: Event<'a>, span: Span, depth: usize) -> Read<Tree> {
        if depth > MAX_DEPTH {
            return Err(too_deep(span));
        }
        self.values += 1;
        if self.values > MAX_VALUES {
            let message = format!("this file has more than the limit of {MAX_VALUES} keys and values");
            return Err(Diagnostic::error(span, message, "keep data in a table, for `wf batch`").into());
        }
        if let Some(tag) = event.tag().filter(|tag| tag.handle() == "!") {
            let message = format!("YAML reads `!{}` as a tag, and wf has none", tag.suffix());
            let start = self.text.get(..span.range().start).and_then(|before| before.rfind('!')).unwrap_or(0);
            let help = "put quotes around text that starts with `!`";
            self.diagnostics.push(Diagnostic::error(span.at(start..span.range().end), message, help));
        }
        let (tree, anchor) = match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let written = self.text.get(span.range()).filter(|_| self.is_masked);
                let value =
                    written.and_then(|json| serde_json::from_str::<String>(json).ok()).map_or(value, Into::into);
                let is_plain = matches!(style, ScalarStyle::Plain { .. });
                if is_plain && !value.is_empty() {
                    self.check_comment_after(span, 1, value.contains(' '));
                }
                let is_text = match tag.as_deref().and_then(Tag::core_suffix) {
                    Some(named) => named == "str",
                    None => !is_plain,
                };
                (Tree::of(span, if is_text { Value::from(&*value) } else { plain(&value) }), anchor_id)
            }
            Event::SequenceStart { anchor_id, .. } => (self.list(span, depth)?, anchor_id),
            Event::MappingStart { anchor_id, .. } => (self.map(span, depth)?, anchor_id),
            Event::Alias { anchor_id, .. } => {
                let help = "an alias cannot stand inside the value that it names";
                let fault = || Diagnostic::error(span, "this alias contains itself", help);
                let tree = self.anchors.get(&anchor_id).ok_or_else(fault)?;
                return copy(tree, span, depth, &mut self.aliased);
            }
            _ => (Tree::of(span, Value::Null), 0),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, copy(&tree, span, depth, &mut self.aliased)?);
        }
        Ok(tree)
    }

    fn list(&mut self, start: Span, depth: usize) -> Read<Tree> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd { .. }, end) => return Ok(Tree::list(between(start, end), items)),
                (event, span) => items.push(self.tree(event, span, depth + 1)?),
            }
        }
    }

    fn map(&mut self, start: Span, depth: usize) -> Read<Tree> {
        let (mut entries, mut merged, mut odd_key) = (Vec::<Entry>::new(), Vec::new(), None);
        let span = loop {
            let key = match self.next()? {
                (Event::MappingEnd { .. }, end) => break between(start, end),
                (event, span) => self.tree(event, span, depth + 1)?,
            };
            let (event, span) = self.next()?;
            let mut value = self.tree(event, span, depth + 1)?;
            if value.is_null() {
                value.span = key.span;
                let after_key = self.text.get(key.span.range().end..).unwrap_or_default().trim_start();
                if after_key.starts_with(": #") {
                    self.check_comment_after(key.span, 2, true);
                } else if after_key.starts_with([',', '}'])
                    && entries.last().is_some_and(|last| self.is_plain_text(last))
                {
                    let help = "put quotes around text that holds a comma";
                    self.diagnostics.push(Diagnostic::error(
                        key.span,
                        "inside `{ }`, a comma ends the value before this",
                        help,
                    ));
                    continue;
                }
            }
            let written = self.text.get(key.span.range()).unwrap_or_default();
            match key.shape {
                Shape::Scalar(_) if written.starts_with(is_odd_space) => {
                    return Err(Diagnostic::error(key.span, "this line is not indented as it seems", ODD_SPACE).into());
                }
                Shape::Scalar(_) if written == "<<" => merged.push(value),
                Shape::Scalar(Value::Text(name)) => entries.push(Entry { key: name, key_span: key.span, value }),
                Shape::Scalar(_) => entries.push(Entry { key: written.into(), key_span: key.span, value }),
                Shape::List(_) | Shape::Map(_) => odd_key = Some(key.span),
            }
        };
        let written = self.text.get(span.range()).unwrap_or_default();
        match odd_key {
            Some(_) if written.starts_with("{{") => {
                let help = format!("put quotes around it: {}", Value::from(written).to_json());
                self.diagnostics.push(Diagnostic::error(span, "YAML reads a bare `{{ … }}` as a mapping", help));
                return Ok(Tree::of(span, written));
            }
            Some(key) => self.diagnostics.push(Diagnostic::error(key, "a key must be text", "put quotes around it")),
            None => {}
        }
        self.drop_duplicates(&mut entries);
        self.merge(&merged, &mut entries);
        // Most mappings have a key or two, and a list that has grown has room for four.
        entries.shrink_to_fit();
        Ok(Tree::map(span, entries))
    }

    fn is_plain_text(&self, entry: &Entry) -> bool {
        entry.value.as_str().is_some_and(|text| self.text.get(entry.value.span.range()) == Some(text))
    }

    /// Reports a comment, `gap` bytes after `span`, that looks like the rest of a text: `issue #12`, `post to #general`.
    fn check_comment_after(&mut self, span: Span, gap: usize, may_be_prose: bool) {
        let at = span.range().end + gap;
        let Some(comment) = self.text.get(at..).and_then(|rest| rest.strip_prefix('#')) else { return };
        let fault = match comment.chars().next() {
            Some(first) if first.is_ascii_digit() && may_be_prose => Diagnostic::error,
            Some(first) if first.is_alphabetic() && may_be_prose => Diagnostic::warning,
            _ => return,
        };
        self.diagnostics.push(fault(
            span.at(at..at + 1 + comment.find('\n').unwrap_or(comment.len())),
            "this `#` starts a comment, so the value ends before it",
            "put quotes around the whole value; or, if this is a comment, put a space after the `#`",
        ));
    }

    fn drop_duplicates(&mut self, entries: &mut Vec<Entry>) {
        let is_new = |(at, entry): (usize, &Entry)| entries[..at].iter().all(|earlier| earlier.key != entry.key);
        if entries.len() <= 8 && entries.iter().enumerate().all(is_new) {
            return;
        }
        let mut seen: HashMap<Text, Span> = HashMap::with_capacity(entries.len());
        entries.retain(|entry| {
            let Some(&first) = seen.get(&entry.key) else {
                seen.insert(entry.key.clone(), entry.key_span);
                return true;
            };
            let message = format!("duplicate key `{}`", entry.key);
            let fault = Diagnostic::error(entry.key_span, message, "rename or remove one of them");
            self.diagnostics.push(fault.also(first, "first written here"));
            false
        });
    }

    /// Adds what `<<` brings, where the mapping does not have that key itself.
    fn merge(&mut self, merged: &[Tree], entries: &mut Vec<Entry>) {
        if merged.is_empty() {
            return;
        }
        let mut keys: HashSet<Text> = entries.iter().map(|entry| entry.key.clone()).collect();
        for source in merged.iter().flat_map(Tree::one_or_many) {
            if !source.is_map() {
                let message = format!("`<<` merges mappings, but this is {}", source.describe());
                self.diagnostics.push(Diagnostic::error(source.span, message, "write `<<: *name`"));
            }
            entries.extend(source.entries().iter().filter(|entry| keys.insert(entry.key.clone())).cloned());
        }
    }

    fn syntax_fault(&self, error: &ScanError) -> Diagnostic {
        let at = self.text.floor_char_boundary(error.marker().byte_offset().unwrap_or(0));
        if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
            return *too_deep(self.file.at(at..at + 1));
        }
        let line_start = self.text[..at].rfind('\n').map_or(0, |end| end + 1);
        let line = self.text[line_start..].lines().next().unwrap_or_default();
        let value = line.split_once(": ").map_or(line.trim_start_matches([' ', '-']), |(_, value)| value.trim_start());
        let indentation = &line[..line.len() - line.trim_start().len()];
        let line_above = self.text[..line_start].lines().next_back().unwrap_or_default();
        let has_odd_space_after_key =
            |line: &str| line.split_once(':').is_some_and(|(_, rest)| rest.starts_with(is_odd_space));
        let help = if indentation.contains('\t') {
            "indent with spaces: YAML does not allow tabs"
        } else if indentation.contains(is_odd_space) || [line, line_above].into_iter().any(has_odd_space_after_key) {
            ODD_SPACE
        } else if matches!(error.kind(), ErrorKind::UnexpectedCharacter { character } if character.is_control()) {
            "remove this character, which does not show; or write it inside double quotes as an escape, such as `\\u007f`"
        } else if line.starts_with("```") {
            "remove the lines of ``` that Markdown puts around code"
        } else if matches!(error.kind(), ErrorKind::UnknownAnchor | ErrorKind::MissingAnchorOrAliasName) {
            "`*name` stands for a value marked `&name` above it; put quotes around text that starts with `*` or `&`"
        } else if value.starts_with(['@', '`', '%']) {
            "put quotes around text that starts with this sign"
        } else if value.contains("{{") && !value.contains(['"', '\''])
            || value.starts_with("{{")
            || value.starts_with("{%")
        {
            "put quotes around text that holds a template: `key: \"{{ … }}\"`"
        } else if value.contains(": ") && !value.starts_with(['{', '[']) {
            "put quotes around text that holds `: `, or write it under `key: |`"
        } else {
            "check the indentation, and that each quote and bracket here and above is closed"
        };
        Diagnostic::error(self.file.at(at..at + 1), format!("this is not valid YAML: {}", error.info()), help)
    }
}

pub(crate) fn is_odd_space(letter: char) -> bool {
    letter.is_whitespace() && !letter.is_ascii()
}

fn between(start: Span, end: Span) -> Span {
    start.at(start.range().start..end.range().end.max(start.range().start))
}

fn too_deep(span: Span) -> Box<Diagnostic> {
    Diagnostic::error(span, format!("this nests more than {MAX_DEPTH} levels deep"), "flatten it").into()
}

/// Copies an anchored tree for use at `span`, within the limits that stop an alias bomb.
fn copy(tree: &Tree, span: Span, depth: usize, copied: &mut usize) -> Read<Tree> {
    let mut unvisited = vec![(tree, depth)];
    while let Some((part, depth)) = unvisited.pop() {
        *copied += 1 + part.as_str().map_or(0, |text| text.len() / 64);
        if *copied > MAX_ALIASED {
            let message = format!("the aliases of this file stand for more than {MAX_ALIASED} values");
            return Err(Diagnostic::error(span, message, "use fewer aliases inside anchored values").into());
        }
        match &part.shape {
            _ if depth > MAX_DEPTH => return Err(too_deep(span)),
            Shape::Scalar(_) => {}
            Shape::List(items) => unvisited.extend(items.iter().map(|item| (item, depth + 1))),
            Shape::Map(entries) => unvisited.extend(entries.iter().map(|entry| (&entry.value, depth + 1))),
        }
    }
    Ok(tree.clone())
}

/// YAML 1.2's core schema, except that digits which a number would lose (`007`, 30 of them) stay text.
pub(crate) fn plain(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => Value::Bool(true),
        "false" | "False" | "FALSE" => Value::Bool(false),
        _ => number(text).map_or_else(|| text.into(), Value::Number),
    }
}

fn number(text: &str) -> Option<Number> {
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    match digits.as_bytes() {
        [b'0', b'x', ..] => u64::from_str_radix(text.strip_prefix("0x")?, 16).ok().map(Number::from),
        [b'0', b'o', ..] => u64::from_str_radix(text.strip_prefix("0o")?, 8).ok().map(Number::from),
        [b'0', b'0'..=b'9', ..] => None,
        [_, ..] if digits.bytes().all(|byte| byte.is_ascii_digit()) => Number::from_i128(text.parse().ok()?),
        [b'0'..=b'9' | b'.', ..] => Number::from_f64(text.parse().ok()?),
        _ => None,
    }
}
