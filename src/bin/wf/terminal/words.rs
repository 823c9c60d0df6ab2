//! Runs, questions, times and costs in words, lines and tables.

use std::fmt::Write as _;

use console::{Alignment, measure_text_width, pad_str, style};
use wf::dsl::{Type, shorten};
use wf::engine::{Usage, Waiting};
pub(crate) use wf::words::{from_now, harmless, run_error, time};

/// The start of a text, on one line.
pub(crate) fn one_line(text: &str, length: usize) -> String {
    harmless(&shorten(&shorten(text, length * 4).split_whitespace().collect::<Vec<_>>().join(" "), length))
}

/// Those that there are, on one line.
pub(crate) fn joined(facts: impl IntoIterator<Item = Option<String>>) -> String {
    facts.into_iter().flatten().filter(|fact| !fact.is_empty()).collect::<Vec<_>>().join(" · ")
}

pub(crate) fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    columns([header.map(str::to_owned)].into_iter().chain(rows))
}

pub(crate) fn columns<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows = Vec::from_iter(rows);
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells: Vec<_> =
            row.iter().zip(widths).map(|(cell, width)| pad_str(cell, width, Alignment::Left, None)).collect();
        cells.join("  ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

pub(crate) fn cost(usage: &Usage) -> Option<String> {
    let at_least = if usage.unpriced_tokens > 0 { "≥ " } else { "" };
    usage.cost.map(|cost| format!("{at_least}{cost:.*}", if cost < 0.001 && cost > 0.0 { 6 } else { 4 }))
}

/// None if no model was called.
pub(crate) fn usage(usage: &Usage) -> Option<String> {
    let cost = cost(usage).map_or_else(|| "cost unknown".to_owned(), |cost| format!("cost {cost}"));
    (usage.tokens() > 0).then(|| format!("{} tokens in, {} out · {cost}", usage.input_tokens, usage.output_tokens))
}

/// The prompt, and what may be answered.
pub(crate) fn question(waiting: &Waiting) -> String {
    let Waiting { id, node, question, deadline, in_doubt, .. } = waiting;
    let mut lines = String::new();
    match question.answer_type() {
        _ if *in_doubt => {}
        Type::OneOf(options) => drop(write!(lines, "\n  options: {}", options.join(", "))),
        Type::String => {}
        wanted => drop(write!(lines, "\n  answer: {wanted}")),
    }
    if let Some(default) = &question.default {
        let in_part = if default.as_object().is_some() { " (give only the fields to change)" } else { "" };
        let _ = write!(lines, "\n  default: {}{in_part}", default.to_json());
    }
    if let Some(deadline) = deadline {
        let _ = write!(lines, "\n  times out {}", from_now(*deadline));
    }
    let title = style(format!("? {} ({id})", harmless(node))).for_stderr().yellow().bold();
    format!("{title} {}{}", harmless(question.prompt.trim()), harmless(&lines))
}
