//! Drives a run for the person at the terminal, or for the program on the other end of the pipes.

use std::sync::Arc;

use wf::engine::store::RunRow;
use wf::engine::{Control, Event, Host, Run};
use wf::{Report, Status, Store};

use crate::args::OutputFlags;
use crate::error::{Error, Exit};
use crate::signals::stop_on_signals;
use crate::terminal::{self, Display};

#[derive(Default)]
pub(crate) struct Session {
    pub(crate) redo: bool,
    /// What to tell the run as soon as it has caught up.
    pub(crate) first: Option<Control>,
    /// It has no journal, so there is no point in saying how to go on.
    pub(crate) is_fleeting: bool,
}

impl Session {
    pub(crate) async fn drive(self, run: Run, output: OutputFlags) -> Result<Exit, Error> {
        let mut host = Host::default();
        let controls = host.controls();
        (host.redo, host.wants_detail, host.is_attended) = (self.redo, output.events, terminal::is_attended());
        host.uses_cluster = true;
        let display = Display::new(&run.program().plan, output.quiet, host.is_attended.then(|| controls.clone()));
        let shown = display.clone();
        host.observer = Some(Arc::new(move |event| observe(&shown, output, &event)));
        self.first.into_iter().for_each(|control| controls.send(control));
        stop_on_signals(&controls)?;
        let id = run.id().to_owned();
        let report = run.drive(host).await;
        display.close();
        conclude(&report.map_err(|error| Error::stopped(id, error))?, output, self.is_fleeting)
    }
}

pub(crate) fn observe(display: &Display, output: OutputFlags, event: &Event) {
    if output.events {
        // A reader that has gone is no reason to give up a run that is being paid for.
        let _ = terminal::print_json(event);
    }
    display.show(event);
}

/// As [`conclude`], for a run that this process does not drive.
pub(crate) async fn conclude_stored(store: &Store, row: &RunRow, output: OutputFlags) -> Result<Exit, Error> {
    conclude(&crate::place::replay(store, row, None).await?.report_of(row), output, false)
}

/// Prints the result, and the closing lines.
pub(crate) fn conclude(report: &Report, output: OutputFlags, is_fleeting: bool) -> Result<Exit, Error> {
    if output.json {
        terminal::print_json(report)?;
    } else if report.status == Status::Succeeded && !output.events {
        if !output.quiet {
            terminal::set_result_apart();
        }
        terminal::print_result(&report.output)?;
    }
    terminal::closing(report, output.quiet, is_fleeting);
    crate::cluster::remind_of_flags(report.status);
    Ok(report.status.into())
}
