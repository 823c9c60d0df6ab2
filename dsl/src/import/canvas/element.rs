//! Reads XML into elements that know their places.

use std::error::Error as _;

use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};

use crate::diagnostic::Diagnostic;
use crate::source::Span;

const MAX_DEPTH: usize = 32;
const MAX_ATTRIBUTES: usize = 256;

#[derive(Default)]
pub(super) struct Element {
    pub(super) span: Span,
    pub(super) name: String,
    pub(super) attributes: Vec<(String, String)>,
    pub(super) children: Vec<Element>,
    text: String,
    /// The part of `text` from the start of its first CDATA section to the end of its last.
    exact: Option<std::ops::Range<usize>>,
}

impl Element {
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub(super) fn all<'e>(&'e self, name: &'e str) -> impl Iterator<Item = &'e Element> {
        self.children.iter().filter(move |child| child.name == name)
    }

    pub(super) fn child(&self, name: &str) -> Option<&Element> {
        self.children.iter().find(|child| child.name == name)
    }

    /// Trimmed, except inside CDATA.
    pub(super) fn text(&self) -> &str {
        let Some(exact) = &self.exact else { return self.text.trim() };
        let start = exact.start.min(self.text.len() - self.text.trim_start().len());
        self.text.get(start..exact.end.max(self.text.trim_end().len())).unwrap_or_default()
    }

    fn opened(tag: &BytesStart<'_>, span: Span) -> Result<Element, String> {
        let mut attributes = Vec::new();
        for attribute in tag.attributes() {
            let attribute = attribute.map_err(|error| error.to_string())?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(|error| reason(&error))?;
            attributes.push((attribute.key.as_ref().to_owned(), value.into_owned()));
        }
        Ok(Element { span, name: tag.name().as_ref().to_owned(), attributes, ..Element::default() })
    }
}

/// The error itself says no more than "ill-formed XML".
fn reason(error: &quick_xml::Error) -> String {
    error.source().map_or_else(|| error.to_string(), ToString::to_string)
}

/// The `<workflow>` of `text`, which stands at `file`.
pub(super) fn parse(text: &str, file: Span) -> Result<Element, Box<Diagnostic>> {
    let mut reader = quick_xml::Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let (mut open, mut current) = (Vec::new(), Element::default());
    let fault = |span: Span, why: String| {
        let help = "close each element, and put code and prompts inside `<![CDATA[ … ]]>`";
        Box::new(Diagnostic::error(span, format!("this is not valid XML: {why}"), help))
    };
    loop {
        let start = reader.buffer_position() as usize;
        let event = reader.read_event();
        let span = file.at(start..reader.buffer_position() as usize);
        match event.map_err(|error| fault(span, reason(&error)))? {
            Event::Start(_) if open.len() >= MAX_DEPTH => {
                return Err(Diagnostic::error(
                    span,
                    format!("this nests more than {MAX_DEPTH} levels deep"),
                    "flatten it",
                )
                .into());
            }
            Event::Start(tag) if tag.attributes().take_while(Result::is_ok).nth(MAX_ATTRIBUTES).is_some() => {
                let message = format!("this element has more than the limit of {MAX_ATTRIBUTES} attributes");
                return Err(Diagnostic::error(span, message, "remove those that are not needed").into());
            }
            Event::Start(tag) => {
                let element = Element::opened(&tag, span).map_err(|why| fault(span, why))?;
                open.push(std::mem::replace(&mut current, element));
            }
            Event::End(_) => {
                let mut closed = std::mem::replace(&mut current, open.pop().unwrap_or_default());
                closed.span = file.at(closed.span.range().start..span.range().end);
                current.children.push(closed);
            }
            Event::Text(part) => current.text += &part,
            Event::CData(part) => {
                let from = current.exact.as_ref().map_or(current.text.len(), |exact| exact.start);
                current.text += &part;
                current.exact = Some(from..current.text.len());
            }
            Event::GeneralRef(name) => {
                let written = format!("&{};", &*name);
                current.text +=
                    &quick_xml::escape::unescape(&written).map_err(|error| fault(span, error.to_string()))?;
            }
            Event::Eof if open.is_empty() => break,
            Event::Eof => return Err(fault(current.span, format!("`<{}>` is never closed", current.name))),
            _ => {}
        }
    }
    match <[Element; 1]>::try_from(current.children) {
        Ok([root]) if root.name == "workflow" => Ok(root),
        _ => Err(Diagnostic::foreign(file, "this XML", "it must be one `<workflow>` element").into()),
    }
}
