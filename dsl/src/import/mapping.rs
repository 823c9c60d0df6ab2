//! Builds the mappings of a Document.

use crate::document::{Entry, Tree};
use crate::source::Span;
use crate::value::Value;

/// Keys stay in the order in which they were first put.
#[derive(Debug, Clone)]
pub(super) struct Mapping {
    span: Span,
    entries: Vec<Entry>,
}

impl Mapping {
    pub(super) fn new(span: Span) -> Mapping {
        Mapping { span, entries: Vec::new() }
    }

    /// Puts a tree, if there is one, in place of any that the key has.
    pub(super) fn put(&mut self, key: &str, value: impl Into<Option<Tree>>) {
        let Some(value) = value.into() else { return };
        match self.entries.iter_mut().find(|entry| *entry.key == *key) {
            Some(entry) => entry.value = value,
            None => self.entries.push(Entry::new(key, value)),
        }
    }

    /// Puts a value that the file does not spell out. It points where the mapping does.
    pub(super) fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.put(key, Tree::of(self.span, value));
    }

    pub(super) fn append(&mut self, other: &Mapping) {
        other.entries.iter().for_each(|entry| self.put(&entry.key, entry.value.clone()));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(super) fn tree(self) -> Tree {
        Tree::map(self.span, self.entries)
    }
}
