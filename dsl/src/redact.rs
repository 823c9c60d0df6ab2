//! Keeps whatever may be a key from being quoted in a diagnostic.

use std::ops::Range;

use crate::keys::{KEY_WORDS, SCHEMES, evident_places, looks_like_a_key, split_scheme};

/// A shorter value is more likely a setting, as in `sort_key: name`.
const SHORTEST: usize = 6;

/// Stars out each key byte for byte, so that every place in the text stays where it was.
pub(crate) fn without_keys(text: &str) -> String {
    let mut shown = text.to_owned();
    for key in possible_keys(text) {
        shown.replace_range(key.clone(), &"*".repeat(key.len()));
    }
    shown
}

/// They may overlap.
pub(crate) fn possible_keys(text: &str) -> Vec<Range<usize>> {
    let lower = text.to_ascii_lowercase();
    let named = KEY_WORDS.iter().flat_map(|name| lower.match_indices(name));
    let named = named.filter_map(|(at, name)| value_after_name(&lower, at + name.len()));
    let prefixed = lower.match_indices("sk-").filter(|(at, _)| !lower[..*at].ends_with(char::is_alphanumeric));
    let prefixed = prefixed.map(|(at, _)| word_at(&lower, at));
    let in_urls = lower.match_indices("://").filter_map(|(at, _)| {
        let (user, _) = lower[word_at(&lower, at + 3)].split('/').next()?.rsplit_once('@')?;
        Some(at + 3 + user.find(':')? + 1..at + 3 + user.len())
    });
    named.chain(prefixed).filter(|key| key.len() >= SHORTEST).chain(in_urls).chain(evident_places(text)).collect()
}

fn value_after_name(text: &str, name_end: usize) -> Option<Range<usize>> {
    let mut rest = text[name_end..].trim_start_matches(['"', '\'', ' ', '\t']).strip_prefix([':', '='])?.trim_start();
    // An anchor, a tag or the header of a block may come first.
    while rest.starts_with(['&', '!', '|', '>']) {
        rest = rest.trim_start_matches(|letter: char| !letter.is_whitespace()).trim_start();
    }
    rest = rest.trim_start_matches(['"', '\'']);
    let (scheme, after) = split_scheme(rest);
    let is_known = SCHEMES.iter().any(|known| known.trim_end().eq_ignore_ascii_case(scheme));
    if is_known || looks_like_a_key(&after[word_at(after, 0)]) {
        rest = after;
    }
    rest = rest.trim_start();
    let value = word_at(text, text.len() - rest.len());
    let is_next_name = text[value.clone()].ends_with(':');
    let is_type = ["string", "number", "object", "list<"].iter().any(|name| {
        rest.strip_prefix(name).is_some_and(|after| name.ends_with('<') || after.starts_with([',', '}', '?']))
    });
    (!is_next_name && !is_type && !rest.starts_with(['=', '<', '#', '['])).then_some(value)
}

fn word_at(text: &str, start: usize) -> Range<usize> {
    let length = text[start..].find(|letter: char| letter.is_whitespace() || "\"'`,{}&".contains(letter));
    start..length.map_or(text.len(), |length| start + length)
}
