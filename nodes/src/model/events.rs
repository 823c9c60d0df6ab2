//! Cuts a response body into events, whether it is a stream of them or one JSON value.
//!
//! A parser that keeps to the SSE standard would drop llama.cpp's `error:` line, and the call would seem to succeed.

use serde::de::IgnoredAny;

/// How much is kept of the lines that belong to no event.
const STRAY_BYTES: usize = 8 << 10;
const BOM: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug)]
pub(super) enum Event {
    Data(String),
    Error(String),
    /// A body that is not a stream.
    Whole(String),
}

#[derive(Default)]
pub(super) struct Events {
    form: Option<Form>,
    /// The line that has not ended yet, or all of a JSON body.
    unread: Vec<u8>,
    follows_return: bool,
    name: String,
    data: String,
    stray: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Stream,
    Json,
}

impl Events {
    pub(super) fn feed(&mut self, mut bytes: &[u8]) -> Vec<Event> {
        // The first byte of substance tells the form. Servers label it wrongly, or not at all.
        while let (None, [first, rest @ ..]) = (self.form, bytes) {
            match first {
                b'{' | b'[' => self.form = Some(Form::Json),
                _ if first.is_ascii_whitespace() || BOM.contains(first) => bytes = rest,
                _ => self.form = Some(Form::Stream),
            }
        }
        let mut events = Vec::new();
        if self.form == Some(Form::Json) {
            self.unread.extend_from_slice(bytes);
            return events;
        }
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            let followed_return = std::mem::replace(&mut self.follows_return, piece.ends_with(b"\r"));
            match piece {
                b"\n" if followed_return => {}
                [line @ .., b'\n' | b'\r'] => {
                    self.unread.extend_from_slice(line);
                    events.extend(self.line());
                }
                start => self.unread.extend_from_slice(start),
            }
        }
        events
    }

    /// What is left when the body ends.
    pub(super) fn end(&mut self) -> Option<Event> {
        if self.form == Some(Form::Json) {
            return Some(Event::Whole(String::from_utf8_lossy(&std::mem::take(&mut self.unread)).into_owned()));
        }
        // A stream that is cut inside its first word is no web page.
        if [&b"data"[..], b"event"].iter().any(|field| field.starts_with(&self.unread)) {
            self.unread.clear();
        }
        self.line().or_else(|| self.dispatch())
    }

    /// The bytes held for an event that is not whole yet.
    pub(super) fn held(&self) -> usize {
        self.unread.len() + self.data.len()
    }

    /// The lines that belong to no event: a web page, or an error written into the stream as plain JSON.
    pub(super) fn stray(&self) -> &str {
        self.stray.trim()
    }

    fn line(&mut self) -> Option<Event> {
        let bytes = std::mem::take(&mut self.unread);
        let line = String::from_utf8_lossy(&bytes);
        let (field, value) = line.split_once(':').unwrap_or((&line, ""));
        match field {
            _ if line.is_empty() => return self.dispatch(),
            "" | "id" | "retry" => {}
            "event" => value.trim().clone_into(&mut self.name),
            "error" => return Some(Event::Error(value.trim().to_owned())),
            "data" => {
                let is_first = self.data.is_empty();
                self.data += value.strip_prefix(' ').unwrap_or(value);
                self.data.push('\n');
                // Some servers leave out the blank line, and nothing can be added to a whole value.
                if is_first && (value.trim() == "[DONE]" || serde_json::from_str::<IgnoredAny>(value).is_ok()) {
                    return self.dispatch();
                }
            }
            _ if self.stray.len() < STRAY_BYTES => self.stray.extend([&line, "\n"]),
            _ => {}
        }
        None
    }

    fn dispatch(&mut self) -> Option<Event> {
        let (name, data) = (std::mem::take(&mut self.name), std::mem::take(&mut self.data));
        match name.as_str() {
            // Fields come in any order, so its data may have been given already.
            "error" => Some(Event::Error(data)),
            "ping" => None,
            _ if data.trim().is_empty() => None,
            _ => Some(Event::Data(data)),
        }
    }
}
