//! The data that flows through a run: JSON whose texts, lists and objects are shared, never copied.

mod containers;
mod escaping;
mod serial;

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

pub use containers::{List, Object};
pub use escaping::Escaping;
pub use serde_json::Number;

pub type Text = Arc<str>;

// A tag of one byte would make each move of a value a few unaligned copies, on which a processor stalls.
#[repr(u64)]
#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    Text(Text),
    List(Arc<List>),
    Object(Arc<Object>),
}

/// Builds a [`Value::Object`] from `"key": value` pairs, where each value is `Into<Value>`.
#[macro_export]
macro_rules! object {
    ($($key:literal: $value:expr),* $(,)?) => {
        $crate::Value::from($crate::Object::from_distinct(vec![
            $(($crate::Text::from($key), $crate::Value::from($value))),*
        ]))
    };
}

impl Value {
    /// How deep a value may nest. It leaves room for the journal's own wrapping below serde_json's 128.
    pub const MAX_DEPTH: usize = 100;
    /// The most that one value may weigh, in bytes.
    pub const MAX_WEIGHT: usize = 256 << 20;
    /// Of a list that is made in one step. A small item takes many times its weight in memory.
    pub const MAX_ITEMS: usize = 10_000_000;

    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Value::Bool(flag) = self { Some(*flag) } else { None }
    }

    pub fn as_i64(&self) -> Option<i64> {
        if let Value::Number(number) = self { number.as_i64() } else { None }
    }

    pub fn as_u64(&self) -> Option<u64> {
        if let Value::Number(number) = self { number.as_u64() } else { None }
    }

    pub fn as_usize(&self) -> Option<usize> {
        self.as_u64().and_then(|number| number.try_into().ok())
    }

    pub fn as_f64(&self) -> Option<f64> {
        if let Value::Number(number) = self { number.as_f64() } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Value::Text(text) = self { Some(text) } else { None }
    }

    pub fn as_list(&self) -> Option<&[Value]> {
        if let Value::List(list) = self { Some(list) } else { None }
    }

    pub fn as_object(&self) -> Option<&Object> {
        if let Value::Object(object) = self { Some(object) } else { None }
    }

    /// The field of an object. Null counts as there.
    #[inline]
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.as_object()?.get(key)
    }

    /// The field of an object, or null.
    #[inline]
    pub fn field(&self, key: &str) -> &Value {
        self.get(key).unwrap_or(&Value::Null)
    }

    /// The items of a list; nothing for any other value.
    #[inline]
    pub fn items(&self) -> &[Value] {
        self.as_list().unwrap_or_default()
    }

    /// The items of a list, or any other value alone.
    pub fn items_or_itself(&self) -> &[Value] {
        self.as_list().unwrap_or(std::slice::from_ref(self))
    }

    /// The fields of an object; nothing for any other value.
    #[inline]
    pub fn fields(&self) -> &[(Text, Value)] {
        self.as_object().map(Object::entries).unwrap_or_default()
    }

    /// This object with one field set.
    #[must_use]
    pub fn with(&self, key: &str, value: impl Into<Value>) -> Value {
        Value::object(self.fields().iter().cloned().chain([(Text::from(key), value.into())]))
    }

    /// An object of these fields. Of a repeated key, the first place and the last value count.
    pub fn object<K: Into<Text>>(fields: impl IntoIterator<Item = (K, Value)>) -> Value {
        fields.into_iter().map(|(key, value)| (key.into(), value)).collect::<Object>().into()
    }

    /// Jinja's truth: null, false, zero and all that is empty are false.
    #[inline]
    pub fn is_true(&self) -> bool {
        match self {
            Value::Null => false,
            Value::Bool(flag) => *flag,
            Value::Number(number) => number.as_f64() != Some(0.0),
            Value::Text(text) => !text.is_empty(),
            Value::List(list) => !list.is_empty(),
            Value::Object(object) => !object.entries().is_empty(),
        }
    }

    /// About how many bytes this is as JSON. Containers keep the figure, so it costs nothing.
    #[inline]
    pub fn weight(&self) -> usize {
        match self {
            Value::Null | Value::Bool(_) | Value::Number(_) => 8,
            Value::Text(text) => text.len() + 3,
            Value::List(list) => list.size.weight,
            Value::Object(object) => object.size.weight,
        }
    }

    #[inline]
    pub fn depth(&self) -> usize {
        match self {
            Value::List(list) => list.size.depth,
            Value::Object(object) => object.size.depth,
            Value::Null | Value::Bool(_) | Value::Number(_) | Value::Text(_) => 0,
        }
    }

    /// Refuses a value that is too deep or too large to keep.
    #[inline]
    pub fn within_limits(self) -> Result<Value, TooLarge> {
        if self.depth() > Value::MAX_DEPTH {
            Err(TooLarge::Depth)
        } else if self.weight() > Value::MAX_WEIGHT {
            Err(TooLarge::Weight)
        } else {
            Ok(self)
        }
    }

    /// The name of this value's type, as the language spells it.
    pub fn type_name(&self) -> &'static str {
        match self {
            Value::Null => "null",
            Value::Bool(_) => "bool",
            Value::Number(number) if number.is_f64() => "number",
            Value::Number(_) => "int",
            Value::Text(_) => "string",
            Value::List(_) => "list",
            Value::Object(_) => "object",
        }
    }

    /// The value as a template shows it, without a copy if it is text already.
    pub fn to_text(&self) -> Text {
        if let Value::Text(text) = self { text.clone() } else { self.to_string().into() }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// The start of the value's JSON, for a message.
    pub fn preview(&self) -> String {
        const LENGTH: usize = 60;
        let mut start = [0; LENGTH * 4];
        let mut room = start.as_mut_slice();
        // Writing stops with an error when the buffer is full, which is the point.
        let _ = serde_json::to_writer(&mut room, self);
        let written = LENGTH * 4 - room.len();
        shorten(&String::from_utf8_lossy(&start[..written]), LENGTH)
    }

    /// The same value with each text and key changed where `change` gives a new one. All else stays shared.
    #[must_use]
    pub fn map_texts(&self, change: &mut impl FnMut(&str) -> Option<String>) -> Value {
        self.changed_texts(change).unwrap_or_else(|| self.clone())
    }

    fn changed_texts(&self, change: &mut impl FnMut(&str) -> Option<String>) -> Option<Value> {
        match self {
            Value::Null | Value::Bool(_) | Value::Number(_) => None,
            Value::Text(text) => change(text).map(Value::from),
            Value::List(list) => {
                let mut copy: Option<Vec<Value>> = None;
                for (at, item) in list.iter().enumerate() {
                    if let Some(changed) = item.changed_texts(change) {
                        copy.get_or_insert_with(|| list.to_vec())[at] = changed;
                    }
                }
                copy.map(Value::from)
            }
            Value::Object(object) => {
                let mut copy: Option<Vec<(Text, Value)>> = None;
                for (at, (key, value)) in object.entries().iter().enumerate() {
                    if let Some(changed) = change(key) {
                        copy.get_or_insert_with(|| object.entries().to_vec())[at].0 = changed.into();
                    }
                    if let Some(changed) = value.changed_texts(change) {
                        copy.get_or_insert_with(|| object.entries().to_vec())[at].1 = changed;
                    }
                }
                copy.map(Value::object)
            }
        }
    }
}

/// `text` cut to at most `length` characters, with an ellipsis if any were dropped.
pub fn shorten(text: &str, length: usize) -> String {
    match text.char_indices().nth(length) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

pub(crate) fn compare_numbers(left: &Number, right: &Number) -> Option<Ordering> {
    match (left.as_i128(), right.as_i128()) {
        (Some(left), Some(right)) => Some(left.cmp(&right)),
        _ => left.as_f64().partial_cmp(&right.as_f64()),
    }
}

#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum TooLarge {
    #[error("a value nests more than {} levels deep", Value::MAX_DEPTH)]
    Depth,
    #[error("a value is larger than {} MB", Value::MAX_WEIGHT >> 20)]
    Weight,
    #[error("a list would have more than {} million items", Value::MAX_ITEMS / 1_000_000)]
    Items,
    #[error("it has more than the limit of {} million values", Value::MAX_ITEMS / 1_000_000)]
    Values,
}

/// As in a template: text as it is, null as nothing, all else as JSON.
impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Null => Ok(()),
            Value::Bool(flag) => flag.fmt(out),
            Value::Number(number) => number.fmt(out),
            Value::Text(text) => out.write_str(text),
            Value::List(_) | Value::Object(_) => out.write_str(&self.to_json()),
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.to_json())
    }
}

/// `1` equals `1.0`, and the order of an object's keys does not count.
impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        match (self, other) {
            (Value::Null, Value::Null) => true,
            (Value::Bool(left), Value::Bool(right)) => left == right,
            (Value::Number(left), Value::Number(right)) => compare_numbers(left, right) == Some(Ordering::Equal),
            (Value::Text(left), Value::Text(right)) => left == right,
            (Value::List(left), Value::List(right)) => left[..] == right[..],
            (Value::Object(left), Value::Object(right)) => {
                left.entries().len() == right.entries().len()
                    && left.entries().iter().all(|(key, value)| right.get(key) == Some(value))
            }
            _ => false,
        }
    }
}

macro_rules! value_from {
    ($($source:ty => |$name:ident| $value:expr;)*) => {
        $(impl From<$source> for Value {
            #[inline]
            fn from($name: $source) -> Value {
                $value
            }
        })*
    };
}

value_from! {
    bool => |flag| Value::Bool(flag);
    i32 => |number| Value::Number(number.into());
    i64 => |number| Value::Number(number.into());
    u32 => |number| Value::Number(number.into());
    u64 => |number| Value::Number(number.into());
    usize => |number| Value::Number(number.into());
    f64 => |number| Number::from_f64(number).map_or(Value::Null, Value::Number);
    &str => |text| Value::Text(text.into());
    String => |text| Value::Text(text.into());
    Text => |text| Value::Text(text);
    &Value => |value| value.clone();
    Vec<Value> => |items| Value::List(Arc::new(List::new(items)));
    Object => |object| Value::Object(Arc::new(object));
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Value {
        value.map_or(Value::Null, Into::into)
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Value {
        items.into_iter().map(Into::into).collect::<Vec<Value>>().into()
    }
}
