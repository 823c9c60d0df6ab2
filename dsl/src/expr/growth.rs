//! The few operations whose result can be far larger than their arguments. Its size is worked out before it is built.

use std::sync::LazyLock;

use regex::Regex;

use super::tree::Way;
use crate::value::{Escaping, TooLarge, Value};

pub(super) fn check(way: Way, name: &str, arguments: &[Value]) -> Result<(), String> {
    // minijinja panics at 65,536 decimals of a whole number.
    static MANY_DECIMALS: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(%(\([^)]*\))?[-+ #0-9]*|\{[^{}]*:[^{}]*)\.0*[1-9][0-9]{4,}[hlL]?[fF]").ok());
    let patterns = match (name, arguments) {
        ("format", [pattern, ..]) => std::slice::from_ref(pattern),
        ("map", [patterns, Value::Text(filter), ..]) if &**filter == "format" => patterns.items(),
        _ => &[],
    };
    if patterns.iter().any(|pattern| MANY_DECIMALS.as_ref().is_some_and(|many| many.is_match(&pattern.to_text()))) {
        return Err("it asks for 10,000 decimals or more".to_owned());
    }
    check_escaping(name, arguments).map_err(|error| error.to_string())?;
    room(of(way, name, arguments), items(way, name, arguments)).map_err(|error| error.to_string())
}

fn check_escaping(name: &str, arguments: &[Value]) -> Result<(), TooLarge> {
    match (name, arguments) {
        ("tojson", [subject, ..]) => Escaping::Json.check(subject),
        ("e" | "escape", [subject, ..]) => Escaping::Html.check(subject),
        ("urlencode", [subject, ..]) => Escaping::Url.check(subject),
        ("map", [_, Value::Text(filter), ..]) if &**filter != "map" => check_escaping(filter, arguments),
        _ => Ok(()),
    }
}

pub(super) fn room(weight: usize, items: usize) -> Result<(), TooLarge> {
    match (weight > Value::MAX_WEIGHT, items > Value::MAX_ITEMS) {
        (true, _) => Err(TooLarge::Weight),
        (_, true) => Err(TooLarge::Items),
        _ => Ok(()),
    }
}

/// Adds up the parts of one value as they are made, so that it is refused before all of them fill the memory.
#[derive(Default)]
pub(super) struct Tally(usize);

impl Tally {
    #[inline]
    pub(super) fn add(&mut self, part: Value) -> Result<Value, TooLarge> {
        self.0 = self.0.saturating_add(part.weight());
        room(self.0, 0).map(|()| part)
    }
}

/// At most how many items the call makes out of a text or a number.
fn items(way: Way, name: &str, arguments: &[Value]) -> usize {
    match (way, name, arguments) {
        (Way::Filter, "slice", [_, count, ..]) | (Way::Filter, "batch", [_, count, _]) => count.as_usize().unwrap_or(0),
        (_, _, [Value::Text(text), rest @ ..]) if text.len() > Value::MAX_ITEMS => {
            let parts = |parts: &mut dyn Iterator<Item = &str>| parts.take(Value::MAX_ITEMS + 1).count();
            match (name, rest) {
                ("split", [_, most]) if most.as_usize().is_some_and(|most| most < Value::MAX_ITEMS) => 0,
                ("split", [Value::Text(by), ..]) => parts(&mut text.split(&**by)),
                ("split", _) => parts(&mut text.split_whitespace()),
                ("lines" | "splitlines", _) => parts(&mut text.lines()),
                ("list" | "sort" | "map" | "select" | "reject" | "batch" | "zip" | "chain", _) => text.chars().count(),
                _ => 0,
            }
        }
        _ => 0,
    }
}

/// About how many bytes the call adds to what it is given.
fn of(way: Way, name: &str, arguments: &[Value]) -> usize {
    match (way, name, arguments) {
        (_, "replace", [Value::Text(text), Value::Text(old), new, ..]) => {
            text.matches(&**old).count().saturating_mul(new.to_text().len().saturating_sub(old.len()))
        }
        (Way::Method, "join", [separator, items]) => {
            items.as_str().map_or(items.items().len(), str::len).saturating_mul(separator.weight())
        }
        (Way::Method, "format", [Value::Text(pattern), values @ ..]) => {
            let largest = values.iter().map(Value::weight).max().unwrap_or(0);
            let fields = pattern.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
            let widths = fields.flat_map(|field| field.split(|letter: char| !letter.is_ascii_digit()));
            widths.map(|width| width.parse().unwrap_or(largest)).fold(0, usize::saturating_add)
        }
        (Way::Filter, "indent", [Value::Text(text), width, ..]) => {
            text.lines().count().saturating_mul(width.as_usize().unwrap_or(0))
        }
        (Way::Filter, "map", [items, Value::Text(filter), rest @ ..]) if &**filter != "map" => {
            let of_item = |item| of(way, filter, &[std::slice::from_ref(item), rest].concat());
            items.items().iter().map(of_item).fold(0, usize::saturating_add)
        }
        _ => 0,
    }
}
