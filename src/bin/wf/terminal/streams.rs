//! Turns the pieces of replies into lines. One reply is shown at a time, and others that run beside it wait their turn.

use console::{measure_text_width, style};
use wf::dsl::Text;

use super::words::harmless;

#[derive(Default)]
pub(super) struct Streams {
    /// The first is the one being shown.
    open: Vec<Stream>,
}

struct Stream {
    address: Text,
    node: Text,
    /// What has yet to be shown, each with whether it is reasoning.
    unshown: Vec<(bool, String)>,
    is_whole: bool,
}

/// A line to show, and the node that it is from.
pub(super) type Line = (Text, String);

const INDENT: &str = "  ";

impl Streams {
    pub(super) fn add(&mut self, address: &Text, node: &Text, is_reasoning: bool, piece: &str) {
        let at =
            self.open.iter().position(|stream| stream.address == *address && !stream.is_whole).unwrap_or_else(|| {
                self.open.push(Stream {
                    address: address.clone(),
                    node: node.clone(),
                    unshown: Vec::new(),
                    is_whole: false,
                });
                self.open.len() - 1
            });
        let piece = harmless(&piece.replace('\r', "").replace('\t', "    "));
        match self.open[at].unshown.last_mut() {
            Some((kind, text)) if *kind == is_reasoning => *text += &piece,
            _ => self.open[at].unshown.push((is_reasoning, piece)),
        }
    }

    /// Ends the streams whose address passes the test.
    pub(super) fn end(&mut self, is_ended: impl Fn(&str) -> bool) {
        self.open.iter_mut().filter(|stream| is_ended(&stream.address)).for_each(|stream| stream.is_whole = true);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub(super) fn put_whole_first(&mut self) {
        self.open.sort_by_key(|stream| !stream.is_whole);
    }

    /// The lines that are whole, broken at `width`.
    pub(super) fn take_lines(&mut self, width: Option<usize>) -> Vec<Line> {
        let mut lines = Vec::new();
        while let Some(stream) = self.open.first_mut() {
            let parts = stream.unshown.len();
            for (at, (is_reasoning, text)) in stream.unshown.iter_mut().enumerate() {
                let mut rest = text.as_str();
                while let Some((line, after)) = first_line(rest, width)
                    .or_else(|| (!rest.is_empty() && (stream.is_whole || at + 1 < parts)).then_some((rest, "")))
                {
                    lines.push((stream.node.clone(), styled(*is_reasoning, line)));
                    rest = after;
                }
                text.drain(..text.len() - rest.len());
            }
            stream.unshown.retain(|(_, text)| !text.is_empty());
            if !stream.is_whole {
                break;
            }
            self.open.remove(0);
        }
        lines
    }

    /// The start of the line that is being written.
    pub(super) fn unfinished(&self) -> Option<Line> {
        let stream = self.open.first()?;
        stream.unshown.last().map(|(is_reasoning, text)| (stream.node.clone(), styled(*is_reasoning, text)))
    }
}

fn styled(is_reasoning: bool, line: &str) -> String {
    if is_reasoning {
        format!("{INDENT}{}", style(line).for_stderr().dim().italic())
    } else {
        format!("{INDENT}{line}")
    }
}

/// The first whole line and what follows it. A line that is too wide breaks at its last space, if it has one.
fn first_line(text: &str, width: Option<usize>) -> Option<(&str, &str)> {
    let Some(width) = width else { return text.split_once('\n') };
    let mut used = INDENT.len();
    for (at, letter) in text.char_indices() {
        if letter == '\n' {
            return Some((&text[..at], &text[at + 1..]));
        }
        used += measure_text_width(letter.encode_utf8(&mut [0; 4]));
        if used > width {
            let space = text[..at].rfind(' ').filter(|space| *space > at / 2);
            return Some(space.map_or(text.split_at(at), |space| (&text[..space], &text[space + 1..])));
        }
    }
    None
}
