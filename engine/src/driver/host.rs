//! The program around a run: what it is told, and what it can tell the run.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use tokio::sync::Notify;
use tokio::sync::mpsc::error::TryRecvError;

use crate::batch::Pool;
use crate::event::Event;

pub type Observer = Arc<dyn Fn(Event) + Send + Sync>;

#[derive(Default)]
pub struct Host {
    pub observer: Option<Observer>,
    /// Whether the observer is told of every node, and not only of effects and what is emitted.
    pub wants_detail: bool,
    /// Whether somebody can answer in place. If not, a run that has only questions left stops.
    pub is_attended: bool,
    /// Repeat the writes that are in doubt, and those that a fork would make again.
    pub redo: bool,
    /// Where the store mirrors a cluster, the run goes on there, and this process only follows it.
    pub uses_cluster: bool,
    /// [`Control::Stop`] then ends the following, and not the run.
    pub leaves_running: bool,
    /// The limits of the batch that the run is a row of.
    pub(crate) pool: Option<Pool>,
    pub(crate) receiver: Arc<Inbox>,
}

impl Host {
    pub fn controls(&self) -> Controls {
        Controls(Arc::downgrade(&self.receiver))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Control {
    /// `to` is the id of something that waits.
    Answer { to: String, text: String },
    /// For the agent at work, at its next step.
    Message { text: String },
    /// Stop the reply that an agent is getting, so that it asks for an instruction.
    Interrupt,
    /// Nobody can answer in place any more.
    Leave,
    /// Stop, to be resumed. A second one does not wait for writes to end.
    Stop,
}

#[derive(Debug, Clone)]
pub struct Controls(Weak<Inbox>);

impl Controls {
    /// Does nothing once the run has stopped.
    pub fn send(&self, control: Control) {
        if let Some(inbox) = self.0.upgrade() {
            inbox.queue().push_back(control);
            inbox.filled.notify_one();
        }
    }
}

/// In place of tokio's channel, which takes 2 KB while it is empty, as that of nearly every run stays.
#[derive(Debug, Default)]
pub(crate) struct Inbox {
    queue: Mutex<VecDeque<Control>>,
    filled: Notify,
}

impl Inbox {
    fn queue(&self) -> MutexGuard<'_, VecDeque<Control>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn try_recv(&self) -> Result<Control, TryRecvError> {
        self.queue().pop_front().ok_or(TryRecvError::Empty)
    }

    /// Dropping the future loses no control.
    pub(crate) async fn recv(&self) -> Option<Control> {
        while self.queue().is_empty() {
            self.filled.notified().await;
        }
        self.try_recv().ok()
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt as _;

    use super::*;

    #[tokio::test]
    async fn controls_come_in_order_though_a_wait_for_them_is_given_up() {
        let host = Host::default();
        let (controls, mut given_up) = (host.controls(), Box::pin(host.receiver.recv()));
        assert_eq!((&mut given_up).now_or_never(), None);
        controls.send(Control::Leave);
        drop(given_up);
        assert_eq!(host.receiver.recv().await, Some(Control::Leave));
        std::thread::spawn(move || [Control::Interrupt, Control::Stop].map(|control| controls.send(control)));
        assert_eq!(host.receiver.recv().await, Some(Control::Interrupt));
        assert_eq!(host.receiver.recv().await, Some(Control::Stop));
        assert!(host.receiver.try_recv().is_err());
    }
}
