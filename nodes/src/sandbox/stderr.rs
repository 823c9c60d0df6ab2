//! The end of what a long-lived program has printed to stderr, for the message when it breaks.

use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::process::ChildStderr;
use tokio::sync::watch;

const STDERR_BYTES: usize = 8192;
const STDERR_LINES: usize = 10;

#[derive(Default)]
pub(crate) struct Tail {
    kept: Vec<u8>,
    is_cut: bool,
}

impl Tail {
    pub(crate) fn push(&mut self, piece: &[u8]) {
        self.kept.extend_from_slice(piece);
        let excess = self.kept.len().saturating_sub(STDERR_BYTES);
        self.kept.drain(..excess);
        self.is_cut |= excess > 0;
    }

    /// To follow a message. A line that was cut is left out, since a part of a key would not be masked.
    pub(crate) fn last_words(&self) -> String {
        let printed = String::from_utf8_lossy(&self.kept);
        let whole = if self.is_cut { printed.split_once('\n').map_or("", |(_, rest)| rest) } else { &printed };
        let mut lines: Vec<&str> = whole.trim().lines().rev().take(STDERR_LINES).collect();
        lines.reverse();
        if lines.is_empty() { String::new() } else { format!("; it last printed:\n{}", lines.join("\n")) }
    }
}

/// Reads all of it, since a program stalls when nobody does.
pub(crate) fn keep_end_of(mut stderr: ChildStderr) -> watch::Receiver<Tail> {
    let (sender, receiver) = watch::channel(Tail::default());
    tokio::spawn(async move {
        let mut piece = Vec::with_capacity(STDERR_BYTES);
        while stderr.read_buf(&mut piece).await.is_ok_and(|length| length > 0) {
            sender.send_modify(|tail| tail.push(&piece));
            piece.clear();
        }
    });
    receiver
}

pub(crate) async fn last_words(mut stderr: watch::Receiver<Tail>) -> String {
    let ended = async { while stderr.changed().await.is_ok() {} };
    // One that still runs has printed all that matters by then.
    let _ = tokio::time::timeout(Duration::from_millis(500), ended).await;
    stderr.borrow().last_words()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_part_of_a_cut_line_is_shown() {
        let mut tail = Tail::default();
        tail.push(format!("{}sk-one", "x".repeat(STDERR_BYTES)).as_bytes());
        assert_eq!(tail.last_words(), "");
        tail.push(b"-two\nout of luck\n");
        assert_eq!(tail.last_words(), "; it last printed:\nout of luck");
    }
}
