//! `show`: a run's timeline.

use std::fmt::Write as _;

use console::style;
use serde::Serialize;
use wf::dsl::Text;
use wf::engine::Outcome;
use wf::timeline::{EffectEntry, Entry, Timeline};
use wf::{Report, Value};

use crate::error::{Error, Exit};
use crate::place;
use crate::terminal::words::joined;
use crate::terminal::{self, words};

/// Of a line, where there is no terminal to measure.
const COLUMNS: usize = 130;
/// A cycle of pure nodes can have a million visits.
const MOST_SHOWN: usize = 500;

pub(super) async fn show(run: &str, is_full: bool, json: bool) -> Result<Exit, Error> {
    #[derive(Serialize)]
    struct Shown<'a> {
        #[serde(flatten)]
        report: &'a Report,
        workflow: &'a str,
        input: &'a Value,
        timeline: Vec<&'a Entry>,
    }

    let store = place::store()?;
    let row = store.find(run).await?;
    if row.batch.is_some() {
        return super::batch::show(store, row, is_full, json).await;
    }
    let mut timeline = Timeline::default();
    let replayed = place::replay(&store, &row, Some(&mut |event| timeline.observe(event))).await?;
    let (report, given) = (replayed.report_of(&row), replayed.scheduler.given());
    let input = replayed.handles().hide(&given.input);
    if json {
        terminal::print_json(&Shown {
            report: &report,
            workflow: &row.workflow,
            input: &input,
            timeline: timeline.in_order().collect(),
        })?;
        return Ok(Exit::Succeeded);
    }
    let columns = console::Term::stdout().size_checked().map_or(COLUMNS, |(_, columns)| columns.into());
    let mut page = Page { text: String::new(), is_full, columns, started: given.started_ms };
    let forked = replayed.beginning.forked_from.as_ref().map(|parent| format!("forked from {parent}"));
    let facts = [
        Some(report.status.to_string()),
        Some(format!("started {}", words::from_now(row.started))),
        Some(words::time(report.time_ms)),
        words::usage(&report.usage),
        forked,
    ];
    let _ = writeln!(
        page.text,
        "run {} · {} · {}",
        style(&row.id).bold(),
        words::one_line(&row.workflow, 60),
        joined(facts)
    );
    page.value("", "input", &input);
    page.text.push('\n');
    let shown = if is_full { usize::MAX } else { MOST_SHOWN };
    let left_out = timeline.entries.len().saturating_sub(shown);
    for (at, entry) in timeline.in_order().enumerate() {
        match at.checked_sub(shown / 2).filter(|past_half| *past_half < left_out) {
            Some(0) => drop(writeln!(page.text, "… {left_out} more; `--full` shows all")),
            Some(_) => {}
            None => page.entry(entry),
        }
    }
    page.text.push('\n');
    page.value("", "output", &report.output);
    report.error.iter().for_each(|error| page.line("", "error", &words::run_error(error)));
    report
        .waiting
        .iter()
        .for_each(|waiting| page.text += &(console::strip_ansi_codes(&words::question(waiting)) + "\n"));
    terminal::print(page.text.trim_end())?;
    Ok(Exit::Succeeded)
}

struct Page {
    text: String,
    is_full: bool,
    columns: usize,
    started: u64,
}

impl Page {
    fn entry(&mut self, entry: &Entry) {
        let Entry { visit, kind, started, time_ms, usage, next, .. } = entry;
        let indent = " ".repeat(9 + 2 * visit.depth);
        let mark = match (&entry.output, &entry.error) {
            (Some(_), _) => style("✓").green(),
            (None, Some(_)) => style("✗").red(),
            (None, None) => style("…").yellow(),
        };
        let item = visit
            .address
            .rsplit('/')
            .nth(1)
            .and_then(|outer| outer.strip_suffix(']')?.rsplit_once('['))
            .map(|(_, item)| format!("item {item}"));
        let facts = [
            Some((*kind).to_owned()),
            item,
            time_ms.map(words::time),
            words::usage(usage),
            next.as_ref().map(|next| format!("→ {next}")),
        ];
        let offset = format!("+{}", words::time(started.saturating_sub(self.started)));
        let (name, facts) = (style(words::harmless(&visit.node)).bold(), style(words::harmless(&joined(facts))).dim());
        let _ = writeln!(self.text, "{offset:<width$}{mark} {name} {facts}", width = indent.len());
        let indent = indent + "  ";
        self.value(&indent, "in", &entry.input);
        for EffectEntry { effect, summary, outcome, time_ms, usage, reused, .. } in &entry.effects {
            let facts = [
                Some(words::one_line(summary, 60)),
                Some(words::time(*time_ms)),
                words::usage(usage),
                reused.then(|| "reused".to_owned()),
            ];
            self.line(&indent, effect, &joined(facts));
            match outcome {
                Outcome::Error(error) if entry.error.as_ref() != Some(error) => {
                    self.line(&indent, "", &format!("✗ {error}"))
                }
                Outcome::Result(result) if self.is_full => self.value(&indent, "", result),
                _ => {}
            }
        }
        entry.error.iter().for_each(|error| self.line(&indent, "error", &error.message));
        // An agent's messages are its effects over again.
        let is_shown = |(key, _): &&(Text, Value)| self.is_full || *kind != "agent" || &**key != "messages";
        let output = entry.output.as_ref().map(|output| {
            output
                .as_object()
                .map_or_else(|| output.clone(), |_| Value::object(output.fields().iter().filter(is_shown).cloned()))
        });
        output.iter().filter(|_| !kind.is_empty()).for_each(|output| self.value(&indent, "out", output));
    }

    fn value(&mut self, indent: &str, label: &str, value: &Value) {
        if !value.is_null() && value.as_object().is_none_or(|object| !object.entries().is_empty()) {
            self.line(indent, label, &value.to_json());
        }
    }

    fn line(&mut self, indent: &str, label: &str, text: &str) {
        let text = if self.is_full || label == "error" {
            words::harmless(text)
        } else {
            let room = self.columns.saturating_sub(indent.len() + label.len().max(6) + 1).max(20);
            console::truncate_str(&words::one_line(text, room), room, "…").into_owned()
        };
        let _ = writeln!(self.text, "{indent}{} {text}", style(format!("{label:<6}")).dim());
    }
}
