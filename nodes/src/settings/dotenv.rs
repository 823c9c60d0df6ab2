//! Reads `.env` as the Python and Node programs that share the file do.
//!
//! `dotenvy` reads it as a shell would: it cuts `pa$word` short in silence, and refuses `My App` and `C:\bin`.

use std::collections::HashMap;

use super::Flaw;

/// `${NAME}` can double a value at each line.
const MAX_VALUE_BYTES: usize = 1 << 20;

/// `outer` gives the variables that beat this file, for `${NAME}`.
pub(super) fn parse(text: &str, outer: impl Fn(&str) -> Option<String>) -> Result<HashMap<String, String>, Flaw> {
    let mut variables: HashMap<String, String> = HashMap::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let offset = text.len() - rest.len();
        let flaw = |message: &str| Flaw { offset, message: message.to_owned() };
        if rest.starts_with('#') || is_bare_name(first_line(rest).0) {
            rest = first_line(rest).1.trim_start();
            continue;
        }
        let (name, written) = assignment(rest).ok_or_else(|| flaw("expected `NAME=value`, or a `#` comment"))?;
        let (value, after) = value(written).map_err(flaw)?;
        let value = if written.trim_start_matches([' ', '\t']).starts_with('\'') {
            value
        } else {
            expand(&value, |name| outer(name).or_else(|| variables.get(name).cloned()))
                .ok_or_else(|| flaw("this value grows past the limit of 1 MB"))?
        };
        variables.insert(name.to_owned(), value);
        rest = after.trim_start();
    }
    Ok(variables)
}

fn first_line(text: &str) -> (&str, &str) {
    text.split_once(['\n', '\r']).unwrap_or((text, ""))
}

fn ends_line(text: &str) -> bool {
    matches!(text.trim_start_matches([' ', '\t']).chars().next(), None | Some('#' | '\n' | '\r'))
}

fn without_export(text: &str) -> &str {
    text.strip_prefix("export").filter(|name| name.starts_with([' ', '\t'])).unwrap_or(text).trim_matches([' ', '\t'])
}

/// A name with no value sets nothing. It must be in capitals, so that a key that was pasted alone is still pointed out.
fn is_bare_name(line: &str) -> bool {
    let name = without_export(line);
    let after = name.trim_start_matches(|letter| matches!(letter, 'A'..='Z' | '0'..='9' | '_'));
    name.starts_with(|letter| matches!(letter, 'A'..='Z' | '_')) && ends_line(after)
}

/// The name, and all that follows its `=`.
fn assignment(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = text.split_once('=')?;
    let name = without_export(name);
    let name = name.strip_prefix('\'').and_then(|name| name.strip_suffix('\'')).unwrap_or(name);
    let is_name = !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || "_.-".contains(letter));
    is_name.then_some((name, rest))
}

/// The value that `text` starts with, and the lines after it.
fn value(text: &str) -> Result<(String, &str), &'static str> {
    let mut letters = text.trim_start_matches([' ', '\t']).chars();
    let Some(quote @ ('"' | '\'')) = letters.next() else {
        let (line, rest) = first_line(text);
        let value = [" #", "\t#"].iter().fold(line, |line, comment| line.split(comment).next().unwrap_or(line));
        return Ok((value.trim().to_owned(), rest));
    };
    let mut value = String::new();
    loop {
        match letters.next().ok_or("a quote opens here and is never closed")? {
            letter if letter == quote => break,
            '\r' => {}
            '\\' if quote == '"' => match letters.next() {
                Some('n') => value.push('\n'),
                Some(escaped @ ('"' | '\\')) => value.push(escaped),
                other => value.extend(['\\'].into_iter().chain(other)),
            },
            // Python writes `'it\'s'`, and a shell takes `'C:\bin\'`.
            '\\' if letters.as_str().strip_prefix(quote).is_some_and(|after| !ends_line(after)) => {
                value.extend(letters.next())
            }
            letter => value.push(letter),
        }
    }
    let (after, rest) = first_line(letters.as_str());
    match after.trim_start().chars().next() {
        None | Some('#') => Ok((value, rest)),
        Some(_) => Err("text follows the closing quote; put the whole value in one pair of quotes"),
    }
}

/// Fills in `${NAME}` and `${NAME:-default}`. It gives nothing if the value grows too large.
fn expand(value: &str, lookup: impl Fn(&str) -> Option<String>) -> Option<String> {
    let (mut expanded, mut rest) = (String::new(), value);
    while let Some((before, reference)) = rest.split_once("${")
        && let Some((reference, after)) = reference.split_once('}')
    {
        let (name, default) = reference.split_once(":-").unwrap_or((reference, ""));
        expanded += before;
        expanded += lookup(name).as_deref().filter(|found| !found.is_empty()).unwrap_or(default);
        if expanded.len() > MAX_VALUE_BYTES {
            return None;
        }
        rest = after;
    }
    Some(expanded + rest)
}
