//! Stderr while a batch runs: a bar with the rate, the cost and the time left, and how the batch ended.

use std::sync::Arc;
use std::time::Instant;

use indicatif::{ProgressBar, ProgressStyle};
use wf::Status;
use wf::engine::batch::{Progress, RowResult, Tally};
use wf::engine::store::{RunRow, Standing};
use wf::engine::{Event, Limit, Observer, What};

use super::{fault, last_line, note, warning, words};

pub(crate) struct Bar {
    /// It draws only on a terminal.
    bar: ProgressBar,
    began: Instant,
}

impl Bar {
    pub(crate) fn new(is_quiet: bool) -> Bar {
        let bar = if is_quiet { ProgressBar::hidden() } else { ProgressBar::no_length() };
        let look = ProgressStyle::with_template("{bar:12.cyan} {wide_msg}");
        Bar { bar: bar.with_style(look.unwrap_or_else(|_| ProgressStyle::default_bar())), began: Instant::now() }
    }

    pub(crate) fn say(&self, text: String) {
        self.bar.set_message(text);
    }

    pub(crate) fn show(&self, progress: &Progress) {
        if self.bar.is_finished() {
            return;
        }
        let Tally { total, .. } = progress.rows;
        self.bar.set_length(total.into());
        self.bar.set_position(total.saturating_sub(progress.left).into());
        self.say(status_line(progress, self.began.elapsed().as_secs_f64()));
    }

    /// Takes the bar away, or brings it back.
    pub(crate) fn set_hidden(&self, is_hidden: bool) {
        if is_hidden { self.bar.finish_and_clear() } else { self.bar.reset() }
    }

    /// Takes the bar away while `write` prints.
    pub(crate) fn around<T>(&self, write: impl FnOnce() -> T) -> T {
        self.bar.suspend(write)
    }

    /// Shows what a row emits or warns of. Its replies are not streamed.
    pub(crate) fn observer(&self, index: u32) -> Observer {
        let bar = self.bar.clone();
        Arc::new(move |event: Event| match event.what {
            What::Emitted { text, .. } => bar.suspend(|| note(&format!("row {index}: {}", words::harmless(&text)))),
            What::Warning { node, text } => {
                let place = if node.is_empty() { String::new() } else { format!(", in `{node}`") };
                bar.suspend(|| warning(&format!("row {index}{place}: {text}")));
            }
            _ => {}
        })
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

fn status_line(&Progress { rows, usage, done, left }: &Progress, seconds: f64) -> String {
    let rate = (done > 0 && seconds > 0.0).then(|| f64::from(done) / seconds);
    let shown_rate = |rate: f64| match rate {
        ..1.0 => format!("{:.1}/min", rate * 60.0),
        ..100.0 => format!("{rate:.1}/s"),
        _ => format!("{rate:.0}/s"),
    };
    let time_left = |rate: f64| format!("{} left", words::time(((f64::from(left) / rate).ceil() * 1000.0) as u64));
    let tokens = || (usage.tokens() > 0).then(|| format!("{} tokens", usage.tokens()));
    let facts = [
        Some(format!("{}/{}", rows.total.saturating_sub(left), rows.total)),
        rate.map(shown_rate),
        words::cost(&usage).map(|cost| format!("cost {cost}")).or_else(tokens),
        rate.map(time_left),
        (rows.failed > 0).then(|| format!("{} failed", rows.failed)),
        (rows.waiting > 0).then(|| format!("{} waiting", rows.waiting)),
    ];
    words::joined(facts)
}

/// "5 rows: 4 succeeded, 1 failed".
pub(crate) fn tally(rows: &Tally, status: Status) -> String {
    let open = if status == Status::Cancelled {
        [(rows.waiting + rows.pending(), "unfinished"), (0, "")]
    } else {
        [(rows.waiting, "waiting"), (rows.pending(), "pending")]
    };
    let counts = [(rows.succeeded, "succeeded"), (rows.failed, "failed")].into_iter().chain(open);
    let counts: Vec<String> =
        counts.filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect();
    let total = wf::dsl::suggest::counted(rows.total as usize, "row");
    if counts.is_empty() { total } else { format!("{total}: {}", counts.join(", ")) }
}

/// Of the rows that have not succeeded, those that a plain `resume` will not help.
#[derive(Default)]
pub(crate) struct Causes {
    unreadable: u32,
    limited: u32,
    limit: Option<Limit>,
    has_doubt: bool,
}

impl Causes {
    pub(crate) fn add(&mut self, row: &RowResult) {
        let Some(standing) = &row.standing else { return };
        let limit = limit_of(standing);
        self.unreadable += u32::from(row.is_unreadable);
        self.limited += u32::from(limit.is_some());
        self.limit = self.limit.or(limit);
        self.has_doubt |= standing.waiting.iter().any(|waiting| waiting.in_doubt);
    }
}

fn limit_of(standing: &Standing) -> Option<Limit> {
    Some(standing.error.as_ref()?.limit()?.0)
}

/// How the batch ended, what it took, and what to do next.
pub(crate) fn closing(RunRow { id, standing, .. }: &RunRow, rows: &Tally, causes: &Causes, is_quiet: bool) {
    if is_quiet && standing.status == Status::Succeeded {
        return;
    }
    standing.error.iter().for_each(|error| fault(&error.message));
    let facts = [
        Some(tally(rows, standing.status)),
        Some(words::time(standing.time_ms)),
        words::usage(&standing.usage),
        Some(format!("run {id}")),
    ];
    last_line(standing.status, facts);
    if !standing.status.can_go_on() {
        return;
    }
    let shared = limit_of(standing);
    if let Some(name) = shared.or(causes.limit) {
        let whose = if name == Limit::Visits { "" } else { ", for all rows together" };
        note(&format!("  go on with a higher limit{whose}: wf resume {id} --limit {name}=…"));
    }
    let may_go_on = rows.failed + rows.pending() > causes.unreadable.saturating_add(causes.limited);
    if shared.is_none() && standing.status != Status::Running && may_go_on {
        note(&format!("  run the rows that have not succeeded: wf resume {id}"));
    }
    if causes.unreadable > 0 {
        let unreadable = wf::dsl::suggest::counted(causes.unreadable as usize, "row");
        note(&format!("  {unreadable} could not be read; put what you mend into a table of its own, for a new batch"));
    }
    if causes.has_doubt {
        note(&format!("  some writes are in doubt; to repeat them all: wf resume {id} --redo"));
    }
    if rows.waiting > 0 {
        note(&format!("  `wf inbox` lists the questions; answer the first with: wf answer {id} TEXT"));
    }
}
