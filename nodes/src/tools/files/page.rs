//! Results of a listing or a search. A model reads the first few; a workflow gets many more, as `data`.

use wf_dsl::{Type, Value};

use super::error::Error;
use crate::tools::{Arguments, ToolOutput};

const MAX_RESULTS: usize = 10_000;

pub(super) const GAPS: &str = "some folders were left out, as unreadable, too deep or too many; give one as `path`";

pub(super) fn offset_parameter() -> (&'static str, Type, &'static str) {
    ("offset", Type::Int.optional(), "The first result to give, counted from 1, to go on after a cut.")
}

pub(super) struct Page<T> {
    pub(super) results: Vec<T>,
    offset: usize,
    has_more: bool,
    /// What else the reader should know is missing.
    pub(super) notes: Vec<String>,
}

impl<T> Page<T> {
    pub(super) fn of(results: impl Iterator<Item = T>, arguments: Arguments) -> Result<Page<T>, Error> {
        let offset = arguments.count("offset")?.unwrap_or(1);
        let mut rest = results.skip(offset - 1);
        let results = rest.by_ref().take(MAX_RESULTS).collect();
        Ok(Page { results, offset, has_more: rest.next().is_some(), notes: Vec::new() })
    }

    /// `lines` are those of the first results, and `none` is what to say when there are no results.
    pub(super) fn output(&self, mut lines: Vec<String>, none: &str, data: Value) -> ToolOutput {
        let left = self.results.len().saturating_sub(lines.len());
        if left > 0 {
            let (over, next) = (if self.has_more { "over " } else { "" }, self.offset.saturating_add(lines.len()));
            lines.push(format!("[cut: {over}{left} more; call again with `offset` {next}, or narrow `path`]"));
        } else if self.has_more {
            lines.push(format!("[cut: call again with `offset` {}]", self.offset.saturating_add(lines.len())));
        } else if lines.is_empty() {
            lines.push(if self.offset > 1 { format!("{none} from `offset` {}", self.offset) } else { none.to_owned() });
        }
        lines.extend(self.notes.iter().map(|note| format!("[{note}]")));
        ToolOutput { text: lines.join("\n"), data: data.with("complete", !self.has_more && self.notes.is_empty()) }
    }
}
