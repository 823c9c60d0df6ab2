//! A Document is a tree of mappings, lists and scalars in the shape of the workflow language.
//! Every part of it knows its place in the file that it was read or translated from.

use crate::source::Span;
use crate::value::{Text, Value};

#[derive(Debug, Clone, Default)]
pub struct Tree {
    pub span: Span,
    pub shape: Shape,
}

#[derive(Debug, Clone)]
pub enum Shape {
    /// Null, a boolean, a number or a text.
    Scalar(Value),
    List(Vec<Tree>),
    /// No key is repeated.
    Map(Vec<Entry>),
}

impl Default for Shape {
    fn default() -> Shape {
        Shape::Scalar(Value::Null)
    }
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub key: Text,
    pub key_span: Span,
    pub value: Tree,
}

impl Entry {
    /// An entry that no file spells out: its key points where its value does.
    pub fn new(key: impl Into<Text>, value: Tree) -> Entry {
        Entry { key: key.into(), key_span: value.span, value }
    }
}

impl Tree {
    /// Any value as a tree, every part of which points at `span`.
    pub fn of(span: Span, value: impl Into<Value>) -> Tree {
        match value.into() {
            Value::List(list) => Tree::list(span, list.iter().map(|item| Tree::of(span, item))),
            Value::Object(object) => Tree::map(
                span,
                object.entries().iter().map(|(key, value)| Entry::new(key.clone(), Tree::of(span, value))),
            ),
            scalar => Tree { span, shape: Shape::Scalar(scalar) },
        }
    }

    pub fn list(span: Span, items: impl IntoIterator<Item = Tree>) -> Tree {
        Tree { span, shape: Shape::List(items.into_iter().collect()) }
    }

    pub fn map(span: Span, entries: impl IntoIterator<Item = Entry>) -> Tree {
        Tree { span, shape: Shape::Map(entries.into_iter().collect()) }
    }

    pub fn as_scalar(&self) -> Option<&Value> {
        if let Shape::Scalar(value) = &self.shape { Some(value) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        self.as_scalar()?.as_str()
    }

    pub fn is_null(&self) -> bool {
        self.as_scalar().is_some_and(Value::is_null)
    }

    pub fn is_map(&self) -> bool {
        matches!(self.shape, Shape::Map(_))
    }

    /// The entries of a mapping; nothing for any other shape.
    pub fn entries(&self) -> &[Entry] {
        if let Shape::Map(entries) = &self.shape { entries } else { &[] }
    }

    /// The items of a list, nothing for null, and any other tree alone.
    pub fn one_or_many(&self) -> &[Tree] {
        match &self.shape {
            Shape::List(items) => items,
            Shape::Scalar(Value::Null) => &[],
            Shape::Scalar(_) | Shape::Map(_) => std::slice::from_ref(self),
        }
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries().iter().find(|entry| *entry.key == *key)
    }

    /// The value of a key. A key with nothing after it counts as absent.
    pub fn get(&self, key: &str) -> Option<&Tree> {
        self.entry(key).map(|entry| &entry.value).filter(|value| !value.is_null())
    }

    /// This mapping; or else one that has this under `key`, for which it is short.
    pub(crate) fn in_full(&self, key: &str) -> Tree {
        if self.is_map() { self.clone() } else { Tree::map(self.span, [Entry::new(key, self.clone())]) }
    }

    pub fn to_value(&self) -> Value {
        match &self.shape {
            Shape::Scalar(value) => value.clone(),
            Shape::List(items) => items.iter().map(Tree::to_value).collect(),
            Shape::Map(entries) => {
                Value::object(entries.iter().map(|entry| (entry.key.clone(), entry.value.to_value())))
            }
        }
    }

    /// What this is, for "expected …, found …".
    pub fn describe(&self) -> String {
        match &self.shape {
            Shape::Scalar(Value::Null) => "nothing".to_owned(),
            Shape::Scalar(value) => value.preview(),
            Shape::List(_) => "a list".to_owned(),
            Shape::Map(_) => "a mapping".to_owned(),
        }
    }
}
