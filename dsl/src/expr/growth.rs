//! The few filters and methods whose result can be as large as the product of their arguments.
//! minijinja would try to build it, so its size is worked out first.

use super::tree::Way;
use crate::value::Value;

/// About how many bytes the call adds to what it is given.
pub(super) fn of(way: Way, name: &str, arguments: &[Value]) -> usize {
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
