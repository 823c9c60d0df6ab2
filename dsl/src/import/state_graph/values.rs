//! Reads this format's values. Its text is never a template, `<NAME>` is a variable, and its YAML is 1.1.

use super::Importer;
use crate::document::{Entry, Shape, Tree};
use crate::import::literal::literal;
use crate::import::sweep::marked;
use crate::keys::{has_a_key_word, is_key_under};
use crate::value::{Text, Value};

/// The name in a value that is exactly `<NAME>`.
pub(super) fn variable(tree: &Tree) -> Option<&str> {
    let name = tree.as_str()?.strip_prefix('<')?.strip_suffix('>')?;
    let is_name = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    is_name.then_some(name)
}

/// The template for a scalar as text.
pub(super) fn template(tree: &Tree) -> String {
    match variable(tree) {
        Some(name) if has_a_key_word(name) => format!("{{{{ secret.{name} }}}}"),
        Some(name) => format!("{{{{ env.{name} }}}}"),
        None => literal(&tree.to_value().to_text()),
    }
}

pub(super) fn truth(tree: &Tree) -> Option<bool> {
    match &*tree.as_scalar()?.to_text().to_lowercase() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

fn number(tree: &Tree) -> Option<Value> {
    let value = tree.as_scalar()?;
    let value = value.as_str().map_or(Some(value.clone()), |text| Value::parse_json(&text.replace('_', "")).ok())?;
    value.as_f64().is_some().then_some(value)
}

/// A whole number, also if it is written as `3e4` or `20.0`.
fn whole(tree: &Tree) -> Option<i64> {
    let number = number(tree)?;
    number.as_i64().or_else(|| number.as_f64()?.to_string().parse().ok())
}

impl Importer<'_, '_> {
    pub(super) fn misfit(&mut self, tree: &Tree, key: &str, wanted: &str, help: impl Into<String>) {
        self.reader.error(tree.span, format!("`{key}` must be {wanted}, but it is {}", tree.describe()), help);
    }

    /// The mapping under `key`, of which `example` shows an entry.
    pub(super) fn mapping<'t>(&mut self, parent: &'t Tree, key: &str, example: &str) -> Option<&'t Tree> {
        let tree = parent.get(key)?;
        if !tree.is_map() {
            self.misfit(tree, key, "a mapping", format!("write it as `{key}: {{{example}}}`"));
        }
        tree.is_map().then_some(tree)
    }

    /// The scalar under `key`, unless it is blank.
    pub(super) fn scalar<'t>(&mut self, parent: &'t Tree, key: &str) -> Option<&'t Tree> {
        let tree = parent.get(key)?;
        if tree.as_scalar().is_none() {
            self.misfit(tree, key, "text", format!("put quotes around it, or write it under `{key}: |`"));
        }
        tree.as_scalar().filter(|value| !value.to_text().trim().is_empty()).map(|_| tree)
    }

    /// For a key of the workflow language that is never a template.
    pub(super) fn plain_text(&mut self, parent: &Tree, key: &str) -> Option<Tree> {
        self.scalar(parent, key).map(|tree| Tree::of(tree.span, tree.to_value().to_text().trim()))
    }

    pub(super) fn text(&mut self, parent: &Tree, key: &str) -> Option<Tree> {
        self.scalar(parent, key).map(|tree| Tree::of(tree.span, template(tree)))
    }

    /// One name or a list of them, each with its place.
    pub(super) fn names<'t>(&mut self, parent: &'t Tree, key: &str) -> Vec<(Text, &'t Tree)> {
        let name = |tree: &'t Tree| {
            if tree.as_scalar().is_none() {
                self.misfit(tree, key, "a name or a list of names", format!("write it as `{key}: [one, other]`"));
            }
            Some((tree.as_scalar()?.to_text(), tree))
        };
        let written = parent.get(key).map_or(&[][..], Tree::one_or_many);
        written.iter().filter(|tree| !tree.is_null()).filter_map(name).collect()
    }

    pub(super) fn number(&mut self, parent: &Tree, key: &str) -> Option<Tree> {
        let tree = parent.get(key)?;
        let value = variable(tree).map(|name| format!("{{{{ env.{name} | float }}}}").into()).or_else(|| number(tree));
        if value.is_none() {
            self.misfit(tree, key, "a number", "write a number such as `0.5`, or `<NAME>` for a variable");
        }
        Some(Tree::of(tree.span, value?))
    }

    /// A whole number that is not under `least`, with `added` added.
    pub(super) fn whole(&mut self, parent: &Tree, key: &str, least: i64, added: i64) -> Option<Tree> {
        let tree = parent.get(key)?;
        let value: Value = match (variable(tree), whole(tree)) {
            (Some(name), _) if added == 0 => format!("{{{{ env.{name} | int }}}}").into(),
            (Some(name), _) => format!("{{{{ env.{name} | int + {added} }}}}").into(),
            (None, Some(number)) if number >= least => number.saturating_add(added).into(),
            (None, Some(_)) => {
                self.misfit(tree, key, &format!("at least {least}"), "raise it, or leave it out");
                return None;
            }
            (None, None) => {
                self.misfit(tree, key, "a whole number", "write digits, or `<NAME>` for a variable");
                return None;
            }
        };
        Some(Tree::of(tree.span, value))
    }

    pub(super) fn flag(&mut self, parent: &Tree, key: &str) -> Option<Tree> {
        let tree = parent.get(key)?;
        let of_variable = |name| Value::from(format!("{{{{ env.{name} | lower in ['true', 'yes', 'on', '1'] }}}}"));
        let value = variable(tree).map(of_variable).or_else(|| truth(tree).map(Value::from));
        if value.is_none() {
            self.misfit(tree, key, "true or false", "write `true` or `false`");
        }
        Some(Tree::of(tree.span, value?))
    }

    /// A value of any shape that goes to the provider as it is.
    pub(super) fn data(&mut self, tree: &Tree) -> Tree {
        match &tree.shape {
            Shape::List(items) => Tree::list(tree.span, items.iter().map(|item| self.data(item))),
            Shape::Map(entries) => Tree::map(tree.span, entries.iter().map(|entry| self.field(entry))),
            Shape::Scalar(Value::Text(text)) => {
                let is_unquoted = self.reader.sources.text(tree.span) == Some(text);
                let flag = truth(tree).filter(|_| is_unquoted);
                Tree::of(tree.span, flag.map_or_else(|| template(tree).into(), Value::from))
            }
            Shape::Scalar(_) => tree.clone(),
        }
    }

    pub(super) fn field(&mut self, Entry { key, key_span, value }: &Entry) -> Entry {
        let holds_a_key = key.to_lowercase().ends_with("api_key") && value.as_str().is_some();
        let value = match variable(value) {
            Some(name) if holds_a_key => Tree::of(value.span, format!("{{{{ secret.{name} }}}}")),
            None if holds_a_key => {
                let help = format!("put it in `.env`, and write `{key}: <{}>`", key.to_uppercase());
                self.reader.error(*key_span, format!("a key written in `{key}` would be stored with each run"), help);
                Tree::default()
            }
            _ => match value.as_str().filter(|text| is_key_under(key, text)) {
                Some(written) => Tree::of(value.span, marked(written)),
                None => self.data(value),
            },
        };
        Entry { key: key.clone(), key_span: *key_span, value }
    }
}
