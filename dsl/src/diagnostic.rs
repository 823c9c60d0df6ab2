//! One shape for every fault found in a file, and how it is shown.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde::Serialize;

use crate::redact::without_keys;
use crate::source::{Source, Sources, Span};

/// Of a longer line only a part is quoted, and places further apart are quoted one by one.
const MAX_QUOTED_BYTES: usize = 2000;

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
    /// Whether the workflow is whole in spite of it, and can be shown.
    pub only_stops_runs: bool,
    /// Whether it says that the file is well formed, but of some other kind than a workflow.
    pub is_foreign: bool,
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
        Diagnostic {
            span,
            severity: Severity::Error,
            message,
            help,
            related: Vec::new(),
            check: None,
            only_stops_runs: false,
            is_foreign: false,
        }
    }

    pub fn warning(span: Span, message: impl Into<String>, help: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: Severity::Warning, ..Diagnostic::error(span, message, help) }
    }

    pub(crate) fn foreign(span: Span, file: &str, help: &str) -> Diagnostic {
        Diagnostic { is_foreign: true, ..Diagnostic::error(span, format!("{file} is not a workflow"), help) }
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
        let is_near = |one: Span, other: Span| one.range().start.abs_diff(other.range().start) < MAX_QUOTED_BYTES;
        for marks in marks.chunk_by(|(one, _), (other, _)| one.same_file(*other) && is_near(*one, *other)) {
            let Some(source) = marks.first().and_then(|(span, _)| sources.get(*span)) else { continue };
            let ranges: Vec<Range<usize>> = marks.iter().map(|(span, _)| first_line_of(source, *span)).collect();
            let starts = ranges.iter().map(|range| range.start);
            let (low, high) = (starts.clone().min().unwrap_or(0), starts.max().unwrap_or(0));
            let ((line, first), (_, last)) = (source.line_at(low), source.line_at(high));
            let boundary = |at: usize| source.text.floor_char_boundary(at);
            let start = boundary(first.start.max(low.saturating_sub(MAX_QUOTED_BYTES)));
            let end = boundary(last.end.min(high + MAX_QUOTED_BYTES));
            // The name of a key may stand before what is quoted.
            let context = boundary(start.saturating_sub(MAX_QUOTED_BYTES));
            let quoted = without_keys(&source.text[context..end]).split_off(start - context);
            let annotations = marks.iter().zip(ranges).map(|((_, label), range)| {
                let kind = if label.is_none() { AnnotationKind::Primary } else { AnnotationKind::Context };
                kind.span(range.start - start..range.end.min(end) - start).label(*label)
            });
            let snippet = Snippet::source(quoted).line_start(line).annotations(annotations);
            let path = source.path.to_string_lossy();
            group = match start == first.start {
                true => group.element(snippet.path(path)),
                false => {
                    group.element(Origin::path(path).line(line).char_column(source.position(low).1)).element(snippet)
                }
            };
        }
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        // Unlike a title or a label, a message is printed as it is, and this one quotes names from the file.
        let help = annotate_snippets::normalize_untrusted_str(&self.help);
        renderer.render(&[group.element(Level::HELP.message(help))]).to_string()
    }
}

/// A whole mapping underlined says less than its first line does.
fn first_line_of(source: &Source, span: Span) -> Range<usize> {
    let start = source.text.floor_char_boundary(span.range().start);
    let (_, line) = source.line_at(start);
    let line_end = line.start + source.text[line].trim_end().len();
    start..source.text.floor_char_boundary(span.range().end.min(line_end)).max(start)
}
