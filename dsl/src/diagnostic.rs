//! One shape for every fault found in a file, and how it is shown.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use serde::Serialize;

use crate::source::{Source, Sources, Span};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    pub span: Span,
    pub severity: Severity,
    /// Lower case, with names in backticks: what was found.
    pub message: String,
    /// How to mend it.
    pub help: String,
    /// Other places that explain it.
    pub related: Vec<(Span, String)>,
    /// The name by which `allow` turns this check off, if it can.
    pub check: Option<&'static str>,
}

/// A diagnostic as `wf validate --json` prints it.
#[derive(Debug, Serialize)]
pub struct Located<'a> {
    pub file: Option<String>,
    pub line: Option<usize>,
    pub column: Option<usize>,
    pub severity: Severity,
    pub message: &'a str,
    pub help: &'a str,
}

impl Diagnostic {
    pub fn error(span: Span, message: impl Into<String>, help: impl Into<String>) -> Diagnostic {
        let (message, help) = (message.into(), help.into());
        Diagnostic { span, severity: Severity::Error, message, help, related: Vec::new(), check: None }
    }

    pub fn warning(span: Span, message: impl Into<String>, help: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: Severity::Warning, ..Diagnostic::error(span, message, help) }
    }

    #[must_use]
    pub fn also(mut self, span: Span, label: impl Into<String>) -> Diagnostic {
        self.related.push((span, label.into()));
        self
    }

    #[must_use]
    pub(crate) fn named(self, check: &'static str) -> Diagnostic {
        Diagnostic { check: Some(check), ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    pub fn locate(&self, sources: &Sources) -> Located<'_> {
        let source = sources.get(self.span);
        let (line, column) = source.map(|source| source.position(self.span.range().start)).unzip();
        let file = source.map(|source| source.path.display().to_string());
        Located { file, line, column, severity: self.severity, message: &self.message, help: &self.help }
    }

    pub fn render(&self, sources: &Sources, colour: bool) -> String {
        let level = if self.is_error() { Level::ERROR } else { Level::WARNING };
        let mut title = level.primary_title(&self.message);
        if let Some(check) = self.check {
            title = title.id(check);
        }
        let mut group = Group::with_title(title);
        let related = self.related.iter().map(|(span, label)| (*span, Some(label.as_str())));
        let marks: Vec<(Span, Option<&str>)> = [(self.span, None)].into_iter().chain(related).collect();
        for marks in marks.chunk_by(|(one, _), (other, _)| one.same_file(*other)) {
            let Some(source) = marks.first().and_then(|(span, _)| sources.get(*span)) else { continue };
            let ranges: Vec<Range<usize>> = marks.iter().map(|(span, _)| first_line_of(source, *span)).collect();
            let (line, first) = source.line_at(ranges.iter().map(|range| range.start).min().unwrap_or(0));
            let (_, last) = source.line_at(ranges.iter().map(|range| range.start).max().unwrap_or(0));
            let annotations = marks.iter().zip(ranges).map(|((_, label), range)| {
                let kind = if label.is_none() { AnnotationKind::Primary } else { AnnotationKind::Context };
                kind.span(range.start - first.start..range.end - first.start).label(*label)
            });
            let snippet = Snippet::source(without_keys(&source.text[first.start..last.end])).line_start(line);
            group = group.element(snippet.path(source.path.to_string_lossy()).annotations(annotations));
        }
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[group.element(Level::HELP.message(&self.help))]).to_string()
    }
}

/// A whole mapping underlined says less than its first line does.
fn first_line_of(source: &Source, span: Span) -> Range<usize> {
    let start = source.text.floor_char_boundary(span.range().start);
    let (_, line) = source.line_at(start);
    let line_end = line.start + source.text[line].trim_end().len();
    start..source.text.floor_char_boundary(span.range().end.min(line_end)).max(start)
}

/// Stars out the value after each `api_key`, byte for byte, so that a quoted line shows no key.
fn without_keys(lines: &str) -> String {
    const KEY: &str = "api_key";
    let mut shown = lines.to_owned();
    for (at, _) in lines.to_ascii_lowercase().match_indices(KEY) {
        let after_name = lines[at + KEY.len()..].trim_start_matches(['"', '\'', ' ', '\t']);
        let value = after_name.trim_start_matches([':', '=']).trim_start().trim_start_matches(['"', '\'']);
        let length =
            value.find(|letter: char| letter.is_whitespace() || "\"',}".contains(letter)).unwrap_or(value.len());
        let is_next_key = value[..length].ends_with(':');
        if after_name.starts_with([':', '=']) && !value.starts_with(['{', '<', '#']) && !is_next_key {
            let start = lines.len() - value.len();
            shown.replace_range(start..start + length, &"*".repeat(length));
        }
    }
    shown
}
