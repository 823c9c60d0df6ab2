//! Keeps keys that are written in a file out of its Document.

use std::path::Path;

use super::sweep::{has_mark, keys_under};
use crate::document::{Entry, Shape, Tree};
use crate::keys::{evident_keys, keys_in, looks_like_a_key, names_a_key_in_header, split_scheme};
use crate::object;
use crate::source::Span;
use crate::value::{Text, Value};

/// `{file, at}`: where a key is written. A Document holds that in place of the key.
pub(super) fn key_reference(span: Span, file: &Path, at: impl IntoIterator<Item = Text>) -> Tree {
    Tree::of(span, object! {"file": &*file.to_string_lossy(), "at": at.into_iter().collect::<Value>()})
}

/// Replaces each `api_key` that is written out in a model's settings, and the keys of MCP servers.
pub(super) fn refer_to_keys(tree: &mut Tree, file: &Path, at: &mut Vec<Text>) {
    if let (Shape::List(tools), Some("tools")) = (&mut tree.shape, at.last().map(|name| &**name)) {
        for (position, tool) in tools.iter_mut().enumerate() {
            at.push(position.to_string().into());
            refer_to_keys(tool, file, at);
            at.pop();
        }
    }
    let Shape::Map(entries) = &mut tree.shape else { return };
    let is_model = match at.as_slice() {
        [models, _] if &**models == "models" => true,
        [.., tools, _, option] if &**tools == "tools" && matches!(&**option, "model" | "embedding") => true,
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
        } else if at.len() == 1 && &*entry.key == "mcp" && entry.value.is_map() {
            refer_to_server_keys(&mut entry.value, file, at);
        } else {
            refer_to_keys(&mut entry.value, file, at);
        }
        at.pop();
    }
}

/// The key `at` a place of a native file. A last step past a text is the scheme before the key, or `#` and its number.
pub(super) fn key_at(tree: &Tree, at: &[Text]) -> Option<String> {
    fn inner<'t>(tree: &'t Tree, step: &Text) -> Option<&'t Tree> {
        if let Shape::List(items) = &tree.shape { items.get(step.parse::<usize>().ok()?) } else { tree.get(step) }
    }
    let text = |at: &[Text]| Some(at.iter().try_fold(tree, inner)?.as_scalar()?.to_string());
    text(at).or_else(|| {
        let (last, at) = at.split_last()?;
        let text = text(at)?;
        let key = match last.strip_prefix('#') {
            Some(number) => *keys_under(at.last()?, &text).get(number.parse::<usize>().ok()?.checked_sub(1)?)?,
            None => text.strip_prefix(&**last)?.trim(),
        };
        Some(key.to_owned())
    })
}

/// Replaces each key that is written out in the headers of an `http` node by a secret.
pub(super) fn refer_to_header_keys(document: &mut Tree, file: &Path) {
    let mut secrets = match document.get("secrets") {
        Some(secrets) if !secrets.is_map() => return,
        secrets => secrets.map(Tree::entries).unwrap_or_default().to_vec(),
    };
    let own = secrets.len();
    replace_in_headers(document, file, &mut Vec::new(), &mut secrets);
    if let (Shape::Map(entries), true) = (&mut document.shape, secrets.len() > own) {
        entries.retain(|entry| &*entry.key != "secrets");
        entries.push(Entry::new("secrets", Tree::map(document.span, secrets)));
    }
}

fn replace_in_headers(tree: &mut Tree, file: &Path, at: &mut Vec<Text>, secrets: &mut Vec<Entry>) {
    if let Shape::Map(entries) = &mut tree.shape {
        for entry in entries {
            at.push(entry.key.clone());
            replace_in_headers(&mut entry.value, file, at, secrets);
            at.pop();
        }
    }
    let (Some(text), [.., nodes, _, http, headers, name]) = (tree.as_str(), at.as_slice()) else { return };
    let (scheme, key) = split_scheme(text);
    let is_key =
        looks_like_a_key(key) && !key.contains('{') && (names_a_key_in_header(name) || evident_keys(text).eq([key]));
    if is_key && [&**nodes, http, headers] == ["nodes", "http", "headers"] {
        let mut secret = format!("HEADER_KEY_{}", secrets.len() + 1);
        while secrets.iter().any(|known| *known.key == secret) {
            secret.push('_');
        }
        let place = at.iter().cloned().chain((!scheme.is_empty()).then(|| scheme.into()));
        secrets.push(Entry::new(secret.as_str(), key_reference(tree.span, file, place)));
        *tree = Tree::of(tree.span, format!("{scheme} {{{{ secret.{secret} }}}}").trim_start());
    }
}

/// Replaces each text that holds a key in the settings of an MCP server, which are written at `at`.
pub(super) fn refer_to_server_keys(settings: &mut Tree, file: &Path, at: &[Text]) {
    let name = at.last().cloned().unwrap_or_default();
    let inner = |step: Text| [at, &[step]].concat();
    let refer = |tree: &mut Tree, name: &str, at: Vec<Text>| {
        if tree.as_scalar().map(Value::to_text).is_some_and(|text| has_mark(&text) || !keys_in(name, &text).is_empty())
        {
            *tree = key_reference(tree.span, file, at);
        }
    };
    match &mut settings.shape {
        Shape::Map(entries)
            if entries.iter().any(|entry| &*entry.key == "at" && matches!(entry.value.shape, Shape::List(_))) => {}
        Shape::Map(entries) => {
            entries
                .iter_mut()
                .for_each(|entry| refer_to_server_keys(&mut entry.value, file, &inner(entry.key.clone())));
        }
        Shape::List(arguments) => {
            let mut flag = Text::default();
            for (position, argument) in arguments.iter_mut().enumerate() {
                let before = std::mem::replace(&mut flag, argument.to_value().to_text());
                refer(argument, &before, inner(position.to_string().into()));
            }
        }
        Shape::Scalar(_) => refer(settings, &name, at.to_vec()),
    }
}
