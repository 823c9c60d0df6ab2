//! An answer, as the journal keeps it and as a workflow sees it.

use std::time::SystemTime;

use reqwest::Response;
use reqwest::header::{self, HeaderMap, HeaderName};
use wf_dsl::{Value, duration, object, shorten};
use wf_engine::Secrets;

use super::error::Error;
use crate::web::retry_after;

/// How much of a failed answer is read, and how much of that is shown.
const FAILURE_BYTES: usize = 64 << 10;
const FAILURE_CHARACTERS: usize = 500;
/// How many times JSON inside a JSON string is looked into for secrets.
const MAX_QUOTING: usize = 4;

/// The node's output: the effect's result with `json` added, which the journal would otherwise hold twice.
pub(crate) fn output(result: &Value) -> Value {
    result.with("json", result.field("text").as_str().and_then(|text| Value::parse_json(text).ok()))
}

pub(super) fn redirect(response: &Response) -> Option<String> {
    let location = response.headers().get(header::LOCATION)?;
    matches!(response.status().as_u16(), 301..=303 | 307 | 308)
        .then(|| String::from_utf8_lossy(location.as_bytes()).into_owned())
}

pub(super) async fn result(mut response: Response, limit: usize, secrets: &Secrets) -> Result<Value, Error> {
    let mut bytes = Vec::new();
    if response.content_length().is_some_and(|length| length > limit as u64)
        || !read_up_to(&mut response, limit, &mut bytes).await?
    {
        return Err(Error::TooLarge(limit));
    }
    let headers = response.headers();
    Ok(object! {
        "status": u32::from(response.status().as_u16()),
        "headers": Value::object(headers.keys().map(|name| (name.as_str(), joined(headers, name).into()))),
        "text": mask_escaped(&decode(headers, bytes).await?, secrets, MAX_QUOTING),
    })
}

pub(super) async fn refusal(mut response: Response, secrets: &Secrets) -> Error {
    let mut bytes = Vec::new();
    // The status is the answer, whatever becomes of the body.
    let _ = read_up_to(&mut response, FAILURE_BYTES, &mut bytes).await;
    let text = decode(response.headers(), bytes).await.unwrap_or_default();
    // Masked first, since half a secret would not be recognised later.
    let text = secrets.mask_text(&mask_escaped(&text, secrets, MAX_QUOTING));
    status_error(response.status(), &joined(response.headers(), &header::RETRY_AFTER), &text)
}

pub(super) fn status_error(status: reqwest::StatusCode, retry_header: &str, text: &str) -> Error {
    let words: Vec<&str> =
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|w| !w.is_empty()).collect();
    let wait = retry_after(retry_header, SystemTime::now());
    Error::Status {
        status,
        start: shorten(&words.join(" "), FAILURE_CHARACTERS),
        retry_after_ms: wait.map(duration::millis),
    }
}

/// Whether the body ended within `limit`.
pub(super) async fn read_up_to(response: &mut Response, limit: usize, bytes: &mut Vec<u8>) -> reqwest::Result<bool> {
    while let Some(chunk) = response.chunk().await? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > limit {
            return Ok(false);
        }
    }
    Ok(true)
}

/// reqwest heeds the charset, but has no limit on size, so it is handed what was read.
pub(super) async fn decode(headers: &HeaderMap, bytes: Vec<u8>) -> reqwest::Result<String> {
    let mut whole = http::Response::new(bytes);
    whole.headers_mut().clone_from(headers);
    Response::from(whole).text().await
}

fn joined(headers: &HeaderMap, name: &HeaderName) -> String {
    let values: Vec<_> = headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes())).collect();
    // A cookie's date has a comma of its own.
    values.join(if name == header::SET_COOKIE { "\n" } else { ", " })
}

/// Masks the secrets that only show once a JSON string's escapes are read. All other text stays as it came.
fn mask_escaped(text: &str, secrets: &Secrets, depth: usize) -> String {
    if depth == 0 || !text.contains('\\') {
        return text.to_owned();
    }
    let (mut masked, mut rest) = (String::with_capacity(text.len()), text);
    while let Some((before, quoted, after)) = next_string(rest) {
        let plain = quoted.contains('\\').then(|| serde_json::from_str::<String>(quoted).ok()).flatten();
        let hidden = plain.and_then(|plain| {
            Some(secrets.mask_text(&mask_escaped(&plain, secrets, depth - 1))).filter(|hidden| *hidden != plain)
        });
        masked += before;
        masked += hidden.map(|hidden| Value::from(hidden).to_json()).as_deref().unwrap_or(quoted);
        rest = after;
    }
    masked + rest
}

/// What comes before the next string in double quotes, that string, and what follows it.
fn next_string(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_at_checked(text.find('"')?)?;
    let mut is_escaped = false;
    let length = rest.bytes().skip(1).position(|byte| {
        let ends = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        ends
    })?;
    let (quoted, after) = rest.split_at_checked(length + 2)?;
    Some((before, quoted, after))
}
