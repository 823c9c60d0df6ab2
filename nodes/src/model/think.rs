//! Tells reasoning from the answer, where a server leaves both in the text.

use wf_engine::Progress;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

/// A reply's text as it arrives.
#[derive(Default)]
pub(super) struct Content {
    whole: String,
    /// How many bytes have been shown or skipped.
    passed: usize,
    place: Place,
}

#[derive(Default, Clone, Copy)]
enum Place {
    /// All so far is blank, or could be the start of the opening tag.
    #[default]
    Undecided,
    Thinking,
    /// In the blank space after the closing tag.
    Between,
    Answer,
}

impl Content {
    pub(super) fn is_empty(&self) -> bool {
        self.whole.is_empty()
    }

    pub(super) fn push(&mut self, piece: &str, show: &impl Fn(Progress)) {
        self.whole += piece;
        // Blank space decides nothing, and looking through it again at each piece would take quadratic time.
        if !matches!(self.place, Place::Undecided) || !piece.trim_start().is_empty() {
            while self.advance(show) {}
        }
    }

    /// Shows what is decided. True if it came to another place, from which there may be more to show.
    fn advance(&mut self, show: &impl Fn(Progress)) -> bool {
        let unread = self.whole.get(self.passed..).unwrap_or_default();
        let (shown, rest, next) = match self.place {
            Place::Undecided => match unread.trim_start().strip_prefix(OPEN) {
                Some(thought) => ("", thought, Some(Place::Thinking)),
                None => ("", unread, (!OPEN.starts_with(unread.trim_start())).then_some(Place::Answer)),
            },
            Place::Thinking => match unread.split_once(CLOSE) {
                Some((thought, rest)) => (thought, rest, Some(Place::Between)),
                None => {
                    let tag = unread.rfind('<').map(|at| unread.split_at(at)).filter(|(_, end)| CLOSE.starts_with(end));
                    let (thought, held) = tag.unwrap_or((unread, ""));
                    (thought, held, None)
                }
            },
            Place::Between => ("", unread.trim_start(), (!unread.trim_start().is_empty()).then_some(Place::Answer)),
            Place::Answer => (unread, "", None),
        };
        self.show(shown, show);
        self.passed = self.whole.len() - rest.len();
        self.place = next.unwrap_or(self.place);
        next.is_some()
    }

    fn show(&self, piece: &str, show: &impl Fn(Progress)) {
        match self.place {
            _ if piece.is_empty() => {}
            Place::Thinking => show(Progress::Reasoning(piece.to_owned())),
            Place::Undecided | Place::Between | Place::Answer => show(Progress::Text(piece.to_owned())),
        }
    }

    /// Shows what was held back, and gives the reasoning and the answer.
    pub(super) fn finish(&self, show: &impl Fn(Progress)) -> (&str, &str) {
        self.show(self.whole.get(self.passed..).unwrap_or_default(), show);
        let parts = match self.whole.trim_start().strip_prefix(OPEN) {
            Some(thought) => Some(thought.split_once(CLOSE).unwrap_or((thought, ""))),
            None => around_lone_close(&self.whole),
        };
        parts.map_or(("", &self.whole), |(thought, answer)| (thought.trim(), answer.trim_start()))
    }
}

/// Where the chat template wrote the opening tag, only the closing one arrives, on a line of its own.
fn around_lone_close(text: &str) -> Option<(&str, &str)> {
    let mut length = 0;
    for line in text.split_inclusive('\n').take_while(|line| !line.contains(OPEN)) {
        if line.trim() == CLOSE {
            return text.get(..length).zip(text.get(length + line.len()..));
        }
        length += line.len();
    }
    None
}
