//! Keeps keys that are written in a file out of its Document.

use std::path::Path;

use crate::document::{Shape, Tree};
use crate::object;
use crate::source::Span;
use crate::value::{Text, Value};

/// `{file, at}`: where a key is written. A Document holds that in place of the key.
pub(super) fn key_reference(span: Span, file: &Path, at: impl IntoIterator<Item = Text>) -> Tree {
    Tree::of(span, object! {"file": &*file.to_string_lossy(), "at": at.into_iter().collect::<Value>()})
}

/// Replaces each `api_key` that is written out in a model's settings.
pub(super) fn refer_to_keys(tree: &mut Tree, file: &Path, at: &mut Vec<Text>) {
    let Shape::Map(entries) = &mut tree.shape else { return };
    let is_model = match at.as_slice() {
        [models, _] if &**models == "models" => true,
        [.., kind, model] => {
            matches!(&**model, "model" | "retry_model") && matches!(&**kind, "llm" | "agent" | "intent")
        }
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
