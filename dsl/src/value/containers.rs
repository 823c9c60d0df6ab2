//! Lists and objects that know their own size, so that limits cost nothing to check.

use std::ops::Deref;
use std::sync::OnceLock;

use indexmap::{IndexMap, IndexSet};

use super::{Text, Value};

#[derive(Debug, Clone, Copy)]
pub(super) struct Size {
    pub(super) depth: usize,
    pub(super) weight: usize,
}

impl Size {
    fn of<'a>(parts: impl Iterator<Item = (usize, &'a Value)>) -> Size {
        parts.fold(Size { depth: 1, weight: 2 }, |size, (key_length, value)| Size {
            depth: size.depth.max(value.depth() + 1),
            weight: size.weight.saturating_add(key_length).saturating_add(value.weight()),
        })
    }
}

#[derive(Debug)]
pub struct List {
    items: Vec<Value>,
    pub(super) size: Size,
}

impl List {
    pub(super) fn new(items: Vec<Value>) -> List {
        List { size: Size::of(items.iter().map(|item| (0, item))), items }
    }
}

impl Deref for List {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.items
    }
}

/// Fields in the order written.
#[derive(Debug)]
pub struct Object {
    entries: Box<[(Text, Value)]>,
    /// Built at the first look-up in a large object. Most objects are small, and a scan beats a hash there.
    index: OnceLock<Box<IndexSet<Text>>>,
    pub(super) size: Size,
}

impl Object {
    const SCANNED: usize = 16;

    /// The caller promises that no key is repeated.
    #[inline]
    pub fn from_distinct(entries: Vec<(Text, Value)>) -> Object {
        let size = Size::of(entries.iter().map(|(key, value)| (key.len() + 3, value)));
        Object { entries: entries.into(), index: OnceLock::new(), size }
    }

    #[inline]
    pub fn get(&self, key: &str) -> Option<&Value> {
        let entry = if self.entries.len() <= Object::SCANNED {
            self.entries.iter().find(|(name, _)| **name == *key)
        } else {
            self.look_up(key)
        };
        entry.map(|(_, value)| value)
    }

    #[inline(never)]
    fn look_up(&self, key: &str) -> Option<&(Text, Value)> {
        let index = self.index.get_or_init(|| Box::new(self.keys().cloned().collect()));
        self.entries.get(index.get_index_of(key)?)
    }

    #[inline]
    pub fn entries(&self) -> &[(Text, Value)] {
        &self.entries
    }

    pub fn keys(&self) -> impl Iterator<Item = &Text> {
        self.entries.iter().map(|(key, _)| key)
    }
}

impl FromIterator<(Text, Value)> for Object {
    fn from_iter<I: IntoIterator<Item = (Text, Value)>>(fields: I) -> Object {
        let entries: Vec<(Text, Value)> = fields.into_iter().collect();
        let distinct = entries.len() <= Object::SCANNED
            && entries.iter().enumerate().all(|(at, (key, _))| entries[..at].iter().all(|(other, _)| other != key));
        if distinct {
            return Object::from_distinct(entries);
        }
        Object::from_distinct(entries.into_iter().collect::<IndexMap<_, _>>().into_iter().collect())
    }
}
