//! Runs, questions, times and costs in words.

use std::fmt::Write as _;
use std::time::Duration;

use console::style;
use wf::dsl::{Type, duration, shorten};
use wf::engine::{RunError, Usage, Waiting, now_ms};

/// Text from a model or a server, less what a terminal would obey or what would reorder it.
pub(crate) fn harmless(text: &str) -> String {
    let is_obeyed = |letter: char| {
        letter.is_control() && !matches!(letter, '\n' | '\t')
            || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.replace("\r\n", "\n").replace(is_obeyed, "\u{fffd}")
}

/// The start of a text, on one line.
pub(crate) fn one_line(text: &str, length: usize) -> String {
    harmless(&shorten(&shorten(text, length * 4).split_whitespace().collect::<Vec<_>>().join(" "), length))
}

pub(crate) fn time(millis: u64) -> String {
    duration::show(Duration::from_millis(millis))
}

/// "3m ago" or "in 2h".
pub(crate) fn from_now(at: u64) -> String {
    let rough = |millis: u64| time(millis / 1000 * 1000).split(' ').next().unwrap_or_default().to_owned();
    match now_ms() {
        now if at.abs_diff(now) < 1000 => "just now".to_owned(),
        now if at < now => format!("{} ago", rough(now - at)),
        now => format!("in {}", rough(at - now)),
    }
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

pub(crate) fn run_error(RunError { node, message, .. }: &RunError) -> String {
    node.as_ref().map_or_else(|| message.clone(), |node| format!("in `{node}`: {message}"))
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
