//! Stderr while a run goes on: lines that scroll and, on a terminal, a status line below them.

use std::io::{self, IsTerminal as _, Write as _};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::note;

pub(super) struct Screen {
    has_status: bool,
    bar: Option<ProgressBar>,
    /// While a question is being asked, the lines that wait for the answer.
    held: Option<Vec<String>>,
}

impl Screen {
    pub(super) fn new(is_quiet: bool) -> Screen {
        Screen { has_status: !is_quiet && io::stderr().is_terminal(), bar: None, held: None }
    }

    /// Where to break streamed text; none if that is up to the reader.
    pub(super) fn width(&self) -> Option<usize> {
        self.has_status.then(|| usize::from(console::Term::stderr().size().1).max(20) - 1)
    }

    pub(super) fn line(&mut self, line: String) {
        match (&mut self.held, &self.bar) {
            (Some(held), _) => held.push(line),
            (None, Some(bar)) => bar.suspend(|| note(&line)),
            (None, None) => note(&line),
        }
    }

    /// `unfinished` is the line of a reply that is still being written.
    pub(super) fn status(&mut self, unfinished: &str, status: String) {
        if !self.has_status || self.held.is_some() {
            return;
        }
        let bar = self.bar.get_or_insert_with(|| {
            let look = ProgressStyle::with_template("{prefix}{spinner:.cyan} {wide_msg}")
                .unwrap_or_else(|_| ProgressStyle::default_spinner());
            let bar = ProgressBar::new_spinner().with_style(look);
            bar.enable_steady_tick(Duration::from_millis(100));
            bar
        });
        bar.set_prefix(if unfinished.is_empty() { String::new() } else { format!("{unfinished}\n") });
        bar.set_message(status);
    }

    /// Shows a question, and keeps all else back until `release`.
    pub(super) fn ask(&mut self, question: &str) {
        self.clear_status();
        self.held.get_or_insert_default();
        let _ = write!(io::stderr(), "{question}\n> ");
    }

    pub(super) fn release(&mut self) {
        self.held.take().into_iter().flatten().for_each(|line| note(&line));
    }

    pub(super) fn clear_status(&mut self) {
        self.bar.take().iter().for_each(ProgressBar::finish_and_clear);
    }
}
