//! All that the command prints. Results go to stdout, and everything else to stderr.

mod display;
mod keyboard;
pub(crate) mod progress;
mod screen;
mod streams;
pub(crate) mod words;

use std::io::{self, IsTerminal as _, Write as _};

use console::style;
use serde::Serialize;
use wf::dsl::Compiled;
use wf::engine::{FailureKind, RunError};
use wf::{Report, Status, Value};

use crate::error::Error;
pub(crate) use display::Display;
pub(crate) use keyboard::{is_attended, typed_keys};

/// `WF_LOG=debug` shows the spans of runs, nodes and effects as they close.
pub(crate) fn start_log() {
    if let Some(level) = std::env::var("WF_LOG").ok().and_then(|level| level.parse::<tracing::Level>().ok()) {
        use tracing_subscriber::prelude::*;
        // The HTTP libraries log headers, which hold keys.
        let ours = tracing_subscriber::filter::Targets::new().with_target("wf", level);
        let layer = tracing_subscriber::fmt::layer()
            .with_writer(io::stderr)
            .with_span_events(tracing_subscriber::fmt::format::FmtSpan::CLOSE);
        tracing_subscriber::registry().with(layer.with_filter(ours)).init();
    }
}

/// Writes a line to stdout. A reader that has closed the pipe, as `head` does, is no error.
pub(crate) fn print(text: &str) -> Result<(), Error> {
    let mut out = io::stdout().lock();
    let end = if text.ends_with('\n') { "" } else { "\n" };
    match out.write_all(text.as_bytes()).and_then(|()| out.write_all(end.as_bytes())) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::io("write the result")(error)),
        _ => Ok(()),
    }
}

pub(crate) fn print_json(value: &impl Serialize) -> Result<(), Error> {
    print(&serde_json::to_string(value).map_err(|error| Error::io("write the result")(error.into()))?)
}

/// Text alone, or an object whose one field is text, is printed as that text. All else is JSON.
pub(crate) fn print_result(output: &Value) -> Result<(), Error> {
    let text = match (output, output.fields()) {
        (Value::Text(text), _) | (_, [(_, Value::Text(text))]) => text.to_string(),
        _ => serde_json::to_string_pretty(output).unwrap_or_default(),
    };
    print(&if io::stdout().is_terminal() { words::harmless(&text) } else { text })
}

/// On one terminal, the result would otherwise run on from the last reply.
pub(crate) fn set_result_apart() {
    if io::stdout().is_terminal() && io::stderr().is_terminal() {
        note("");
    }
}

/// Writes a line to stderr. If that fails there is nowhere left to say so.
pub(crate) fn note(text: &str) {
    let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
}

pub(crate) fn warning(text: &str) {
    note(&format!("{} {}", style("warning:").for_stderr().yellow().bold(), words::harmless(text)));
}

pub(crate) fn fault(text: &str) {
    note(&format!("{} {}", style("error:").for_stderr().red().bold(), words::harmless(text)));
}

pub(crate) fn error(error: &Error) {
    match error {
        Error::Library(wf::Error::Start(wf::engine::StartError::Input(faults))) => {
            faults.0.iter().for_each(|text| fault(text));
            note("give inputs with `--query TEXT`, `-i NAME=VALUE` or `--input-json JSON`");
        }
        _ => fault(&error.to_string()),
    }
}

pub(crate) fn diagnostics(compiled: &Compiled) {
    let _ = io::stderr().write_all(compiled.render_diagnostics(console::colors_enabled_stderr()).as_bytes());
}

fn last_line(status: Status, facts: impl IntoIterator<Item = Option<String>>) {
    let mark = match status {
        Status::Succeeded => style("✓").green(),
        Status::Failed => style("✗").red(),
        _ => style("■").yellow(),
    };
    note(&format!("{} {status} · {}", mark.for_stderr(), words::joined(facts)));
}

/// How the run ended, what it took, and what to do next.
pub(crate) fn closing(report: &Report, is_quiet: bool, is_fleeting: bool) {
    let Report { run, status, error, waiting, .. } = report;
    if let Some(error) = error {
        fault(&words::run_error(error));
        error.help.iter().for_each(|help| note(&format!("help: {}", words::harmless(help.trim()))));
    }
    if *status == Status::Waiting {
        waiting.iter().for_each(|waiting| note(&words::question(waiting)));
    }
    if is_quiet && *status == Status::Succeeded {
        return;
    }
    let named = (!is_fleeting).then(|| format!("run {run}"));
    last_line(*status, [Some(words::time(report.time_ms)), words::usage(&report.usage), named]);
    // A row is resumed with its batch.
    let (row, run) = (run, run.split(':').next().unwrap_or(run));
    let next = match (status, error.as_ref().map(|error| error.kind)) {
        (Status::Waiting, _) if is_fleeting => {
            "it kept no journal, so it cannot be answered; run it without `--no-journal`".to_owned()
        }
        _ if is_fleeting => return,
        (Status::Waiting, _) if waiting.iter().any(|waiting| waiting.in_doubt) => {
            format!("answer with: wf answer {row} TEXT, or repeat all that is in doubt: wf resume {run} --redo")
        }
        (Status::Waiting, _) => format!("answer with: wf answer {row} TEXT"),
        (Status::Failed, Some(FailureKind::Limit)) => {
            let Some((name, _)) = error.as_ref().and_then(RunError::limit) else { return };
            format!("go on with a higher limit: wf resume {run} --limit {name}=…")
        }
        (Status::Failed, Some(FailureKind::Value | FailureKind::Route | FailureKind::Fail)) => {
            format!("to go on with a mended workflow: wf resume {run} --file FILE")
        }
        (Status::Failed | Status::Interrupted, _) => format!("go on with: wf resume {run}"),
        _ => return,
    };
    note(&format!("  {next}"));
}
