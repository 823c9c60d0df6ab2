//! Ctrl-C and SIGTERM. Once a process listens for them, they never again end it by themselves.

use std::time::Duration;

use tokio::sync::watch;
use wf::engine::{Control, Controls};

use crate::error::{Error, Exit};

/// How long a process that is told to stop waits for the reader of its stdout.
const PATIENCE_WITH_READER: Duration = Duration::from_secs(2);

/// How many signals have come.
pub(crate) struct Signals(watch::Sender<usize>);

impl Signals {
    pub(crate) fn listen() -> Result<Signals, Error> {
        let count = watch::Sender::new(0);
        let heard = count.clone();
        on_signals(move |_| heard.send_modify(|count| *count += 1)).map(|()| Signals(count))
    }

    /// Waits until there have been so many.
    pub(crate) async fn heard(&self, count: usize) {
        let _ = self.0.subscribe().wait_for(|heard| *heard >= count).await;
    }
}

pub(crate) fn stop_on_signals(controls: &Controls) -> Result<(), Error> {
    let controls = controls.clone();
    on_signals(move |_| {
        controls.send(Control::Stop);
        tokio::spawn(exit_if_unread());
    })
}

/// A write to a full pipe holds the lock of stdout for as long as nobody reads, and hears no signal.
async fn exit_if_unread() {
    let locked = tokio::task::spawn_blocking(|| drop(std::io::stdout().lock()));
    if tokio::time::timeout(PATIENCE_WITH_READER, locked).await.is_err() {
        std::process::exit(Exit::Interrupted as i32);
    }
}

/// `hear` is told whether the signal asks the process to end, as Ctrl-C need not.
#[cfg(unix)]
pub(crate) fn on_signals(hear: impl Fn(bool) + Clone + Send + 'static) -> Result<(), Error> {
    use tokio::signal::unix::{SignalKind, signal};
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let (mut signals, hear) = (signal(kind).map_err(Error::io("listen for signals"))?, hear.clone());
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                hear(kind == SignalKind::terminate());
            }
        });
    }
    Ok(())
}

#[cfg(not(unix))]
pub(crate) fn on_signals(hear: impl Fn(bool) + Clone + Send + 'static) -> Result<(), Error> {
    tokio::spawn(async move {
        while tokio::signal::ctrl_c().await.is_ok() {
            hear(false);
        }
    });
    Ok(())
}
