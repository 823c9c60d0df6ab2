//! The person at the terminal.

use std::io::{self, IsTerminal as _};

/// Whether a question can be asked in place.
pub(crate) fn is_attended() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal() && is_in_foreground()
}

/// A background job that reads the terminal is stopped by the system.
#[cfg(unix)]
fn is_in_foreground() -> bool {
    // A terminal that is not the process's own has no jobs to stop.
    rustix::termios::tcgetpgrp(io::stdin()).map_or(true, |group| group == rustix::process::getpgrp())
}

#[cfg(not(unix))]
fn is_in_foreground() -> bool {
    true
}

/// Calls `hear` with each line that is typed, and with none at the end of input.
pub(super) fn listen(hear: impl Fn(Option<String>) + Send + 'static) {
    std::thread::spawn(move || {
        io::stdin().lines().map_while(Result::ok).for_each(|line| hear(Some(line)));
        hear(None);
    });
}
