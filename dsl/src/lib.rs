//! The workflow language of `wf`: it reads a file of any format into a Document, checks it, and gives a [`Plan`].

pub mod catalogue;
mod diagnostic;
mod document;
pub mod duration;
pub mod files;
mod import;
mod reader;
pub mod schema;
mod source;
pub mod suggest;
mod types;
mod value;
pub mod yaml;

pub use diagnostic::{Diagnostic, Located, Severity};
pub use document::{Entry, Shape, Tree};
pub use source::{Source, Sources, Span};
pub use types::{Fields, Mismatch, Type};
pub use value::{List, Number, Object, Text, TooLarge, Value, shorten};

/// All but the characters that mean the same anywhere in a URL.
pub const URL_ESCAPED: &percent_encoding::AsciiSet =
    &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
