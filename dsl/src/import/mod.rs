//! Tells a file's format, and translates it into a Document. Nothing after this knows the format.

use std::path::Path;

use crate::document::Tree;
use crate::reader::Reader;
use crate::source::Span;

/// The Document of the file at `path`, which is named at `named_at`.
pub(crate) fn document(reader: &mut Reader<'_>, path: &Path, named_at: Span) -> Option<Tree> {
    reader.yaml(path, named_at)
}
