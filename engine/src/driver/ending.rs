//! Stops a run: lets its writes end, records what has arrived, and gives the run up.

use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt as _;
use tokio::time::{Instant, sleep_until};
use wf_dsl::{Value, duration};

use super::{Control, Driver};
use crate::event::What;
use crate::report::{Report, RunError, Status};
use crate::store::{Bequest, Entry, Record, Standing, StoreError};

/// How long a stopping run gives its writes to end, so that they are not left in doubt.
pub(super) const GRACE: Duration = Duration::from_secs(5);

pub(super) struct Ending {
    status: Status,
    error: Option<RunError>,
    cut_short: bool,
}

impl Driver {
    /// A failure of the driver's own goes through the journal and the scheduler, so that `on_failure` runs.
    pub(super) fn hand_to_handler(&mut self, error: RunError, is_idle: bool) {
        let (at, message) = (self.clock.now_ms(), self.run.handles().hide_text(&error.message));
        let error = RunError { message, ..error };
        let entry = Entry::Halted { error: error.clone().into(), cut_short: !is_idle };
        self.record(Record { at, entry, value: Value::Null });
        self.queued.clear();
        self.run.scheduler.fail(error, is_idle, at);
    }

    pub(super) async fn finish(&mut self, status: Status, error: Option<RunError>) -> Result<Report, StoreError> {
        let ending = self.begin_to_end(status, error);
        let deadline = Instant::now() + GRACE;
        while !self.wind_down() {
            self.commit().await?;
            tokio::select! {
                biased;
                Some(landed) = self.flights.futures.next() => self.land(landed),
                Some(control) = self.host.receiver.recv() => if control == Control::Stop { break },
                () = sleep_until(deadline) => break,
                // A result can be recorded only once the scheduler has come to the end of its pure nodes.
                () = tokio::task::yield_now(), if !self.arrived.is_empty() => {}
            }
        }
        let report = self.end(ending);
        let due = self.timers_ahead().0.filter(|_| status == Status::Waiting);
        if let Some(journal) = &mut self.journal {
            journal.set_standing(Standing::of_report(&report), self.clock.now_ms());
            journal.set_output(&report.output);
            if due.is_some() {
                journal.set_due(due);
            }
            if status == Status::Succeeded {
                journal.bequeath(Bequest::all_of(&self.run));
            }
            journal.release();
            self.flights.beside(pin!(journal.commit())).await?;
        }
        if self.host.observer.is_some() {
            self.tell(What::RunStopped { report: report.clone().into() });
        }
        self.publish();
        Ok(report)
    }

    pub(super) fn begin_to_end(&mut self, status: Status, error: Option<RunError>) -> Ending {
        let cut_short = matches!(status, Status::Interrupted | Status::Cancelled)
            || status == Status::Failed && self.run.scheduler.ending().is_none();
        self.flights.abort_all_but_writes();
        Ending { status, error, cut_short }
    }

    /// Records what has been paid for or done, though the run goes no further with it now. True when nothing is left.
    pub(super) fn wind_down(&mut self) -> bool {
        while !self.arrived.is_empty() && self.advance(true) {
            self.arrived.pop_front().into_iter().for_each(|arrival| self.deliver(arrival));
        }
        self.flights.is_empty() && self.arrived.is_empty()
    }

    pub(super) fn end(&mut self, Ending { status, error, cut_short }: Ending) -> Report {
        self.warn_of_stale_writes();
        self.run.time_ms += duration::millis(self.driven_for());
        let handles = self.run.handles();
        let error = error.map(|error| RunError { message: handles.hide_text(&error.message), ..error });
        let waiting =
            if matches!(status, Status::Waiting | Status::Interrupted) { self.waiting_list() } else { Vec::new() };
        let report = self.run.report(status, error, waiting);
        let (time_ms, error) = (report.time_ms, report.error.clone().map(Box::new));
        let entry = Entry::Stopped { status, time_ms, error, cut_short };
        self.record(Record { at: self.clock.now_ms(), entry, value: Value::Null });
        report
    }
}
