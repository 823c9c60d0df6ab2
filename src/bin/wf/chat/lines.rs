//! What the user types: edited lines at a terminal, plain ones from a pipe, and signals.

use std::borrow::Cow;
use std::io::{self, BufRead as _, IsTerminal as _, Write as _};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use reedline::{FileBackedHistory, HistoryItem, PromptEditMode, PromptHistorySearch, Reedline, Signal};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::task::JoinHandle;

use crate::error::Error;
use crate::terminal;

pub(super) enum Heard {
    Line(String),
    End,
    Signal,
}

pub(super) struct Lines {
    is_terminal: bool,
    editor: Option<Reedline>,
    /// A plain read that was begun, and is not lost when its caller stops waiting.
    reading: Option<JoinHandle<io::Result<Option<String>>>>,
    signals: UnboundedReceiver<()>,
    is_terminated: Arc<AtomicBool>,
}

impl Lines {
    pub(super) fn new() -> Result<Lines, Error> {
        let (sender, signals) = unbounded_channel();
        let (is_terminated, is_broken_off) = (Arc::<AtomicBool>::default(), Arc::<AtomicBool>::default());
        let flags = [is_terminated.clone(), is_broken_off.clone()];
        crate::signals::on_signals(move |terminates| {
            flags.iter().filter(|_| terminates).for_each(|flag| flag.store(true, Ordering::SeqCst));
            let _ = sender.send(());
        })?;
        // The lines may hold secrets, so they go to no file. A resumed chat brings its own, masked.
        // The editor asks for the cursor's place through stdout.
        let is_terminal = terminal::is_attended();
        let editor = (is_terminal && io::stdout().is_terminal()).then(|| {
            let editor = Reedline::create().with_history(Box::new(FileBackedHistory::default()));
            let editor = editor.with_highlighter(Box::new(Plain)).with_ansi_colors(console::colors_enabled_stderr());
            editor.use_bracketed_paste(true).with_break_signal(is_broken_off)
        });
        Ok(Lines { is_terminal, editor, reading: None, signals, is_terminated })
    }

    pub(super) fn is_terminal(&self) -> bool {
        self.is_terminal
    }

    pub(super) fn is_terminated(&self) -> bool {
        self.is_terminated.load(Ordering::SeqCst)
    }

    pub(super) fn remember<'a>(&mut self, lines: impl Iterator<Item = &'a str>) {
        let Some(editor) = &mut self.editor else { return };
        lines.for_each(|line| drop(editor.history_mut().save(HistoryItem::from_command_line(line))));
    }

    /// Starts the next line with what was typed during a turn.
    pub(super) fn begin_with(&mut self, typed: String) {
        if let Some(editor) = self.editor.as_mut().filter(|_| !typed.is_empty()) {
            editor.run_edit_commands(&[reedline::EditCommand::InsertString(typed)]);
        }
    }

    pub(super) async fn signal(&mut self) {
        self.signals.recv().await;
    }

    pub(super) async fn message(&mut self) -> Result<Heard, Error> {
        let Some(editor) = &mut self.editor else {
            if self.is_terminal {
                let _ = write!(io::stderr(), "> ");
            }
            return self.plain().await;
        };
        let heard = loop {
            match tokio::task::block_in_place(|| editor.read_line(&Prompt)).map_err(Error::io("read the terminal"))? {
                Signal::Success(line) => break Heard::Line(line),
                Signal::CtrlC(typed) if typed.is_empty() => terminal::note("Ctrl-D or /exit leaves"),
                Signal::CtrlD => break Heard::End,
                _ if self.is_terminated.load(Ordering::SeqCst) => break Heard::Signal,
                _ => {}
            }
        };
        // One that came while no turn ran is not meant for the next.
        while self.signals.try_recv().is_ok() {}
        Ok(heard)
    }

    /// The next line of stdin as it comes, unless a signal comes first.
    pub(super) async fn plain(&mut self) -> Result<Heard, Error> {
        let read = || {
            let mut line = Vec::new();
            let length = io::stdin().lock().read_until(b'\n', &mut line)?;
            let line = String::from_utf8_lossy(&line);
            Ok((length > 0).then(|| line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned()))
        };
        let read = tokio::select! {
            read = self.reading.get_or_insert_with(|| tokio::task::spawn_blocking(read)) => read,
            _ = self.signals.recv() => return Ok(Heard::Signal),
        };
        self.reading = None;
        Ok(read.map_err(io::Error::from).flatten().map_err(Error::io("read stdin"))?.map_or(Heard::End, Heard::Line))
    }
}

struct Plain;

impl reedline::Highlighter for Plain {
    fn highlight(&self, line: &str, _: usize) -> reedline::StyledText {
        reedline::StyledText { buffer: vec![(Default::default(), line.to_owned())] }
    }
}

struct Prompt;

impl reedline::Prompt for Prompt {
    fn render_prompt_left(&self) -> Cow<'_, str> {
        "".into()
    }

    fn render_prompt_right(&self) -> Cow<'_, str> {
        "".into()
    }

    fn render_prompt_indicator(&self, _: PromptEditMode) -> Cow<'_, str> {
        "> ".into()
    }

    fn render_prompt_multiline_indicator(&self) -> Cow<'_, str> {
        "  ".into()
    }

    fn render_prompt_history_search_indicator(&self, search: PromptHistorySearch) -> Cow<'_, str> {
        format!("(search: {}) ", search.term).into()
    }
}
