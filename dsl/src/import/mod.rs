//! Tells a file's format, and translates it into a Document. Nothing after this knows the format.

use std::path::{Path, PathBuf};

use crate::document::{Shape, Tree};
use crate::files::Files;
use crate::object;
use crate::reader::Reader;
use crate::source::Span;
use crate::value::{Text, Value};

/// What a folder may hold to stand for a workflow, in order of preference.
const MAIN_FILES: [&str; 4] = ["workflow.yaml", "workflow.yml", "agent.yaml", "agent.yml"];

/// The file that `path` means: itself, or the main file of a folder.
pub fn main_file(files: &dyn Files, path: &Path) -> PathBuf {
    let inside = files.list(path);
    MAIN_FILES.iter().map(|name| path.join(name)).find(|main| inside.contains(main)).unwrap_or_else(|| path.to_owned())
}

/// The Document of the file at `path`, which is named at `named_at`.
pub(crate) fn document(reader: &mut Reader<'_>, path: &Path, named_at: Span) -> Option<Tree> {
    if let Some(document) = reader.files.document(path) {
        return Some(Tree::of(Span::default(), document));
    }
    let mut tree = reader.yaml(path, named_at)?;
    refer_to_keys(&mut tree, &reader.files.absolute(path), &mut Vec::new());
    Some(tree)
}

/// `{file, at}`: where a key is written. A Document holds that in place of the key.
fn key_reference(span: Span, file: &Path, at: impl IntoIterator<Item = Text>) -> Tree {
    Tree::of(span, object! {"file": &*file.to_string_lossy(), "at": at.into_iter().collect::<Value>()})
}

/// Replaces each `api_key` that is written out in a model's settings.
fn refer_to_keys(tree: &mut Tree, file: &Path, at: &mut Vec<Text>) {
    let Shape::Map(entries) = &mut tree.shape else { return };
    let is_model = match at.as_slice() {
        [models, _] if &**models == "models" => true,
        [.., kind, model] => &**model == "model" && matches!(&**kind, "llm" | "agent" | "intent"),
        _ => false,
    };
    for entry in entries {
        at.push(entry.key.clone());
        let is_written_out = |value: &Value| !value.is_null() && !value.to_text().contains("{{");
        if is_model && &*entry.key == "api_key" && entry.value.as_scalar().is_some_and(is_written_out) {
            entry.value = key_reference(entry.value.span, file, at.iter().cloned());
        } else {
            refer_to_keys(&mut entry.value, file, at);
        }
        at.pop();
    }
}
