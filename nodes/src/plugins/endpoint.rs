//! A call of a plugin as an HTTP request.

use percent_encoding::utf8_percent_encode;
use wf_dsl::{Text, URL_ESCAPED, Value, object};
use wf_engine::{Failure, FailureKind};

/// The arguments of the HTTP effect. `{name}` in the URL's path takes that argument, and the others go together.
pub(super) fn request(plugin: &Value, arguments: &Value) -> Result<Value, Failure> {
    let written = plugin.field("http").field("text").to_text();
    // An argument may come from a model, and so must have no say in the host.
    let host_end = written.match_indices('/').nth(2).map_or(written.len(), |(at, _)| at);
    let (origin, path) = written.split_at(host_end);
    let (mut url, mut pieces, mut placed) = (origin.to_owned(), path.split('{'), Vec::new());
    url.extend(pieces.next());
    for piece in pieces {
        let (name, after) = piece.split_once('}').unwrap_or((piece, ""));
        let value = arguments.field(name).to_text();
        if ["", ".", ".."].contains(&&*value) {
            let message = format!("the argument `{name}` is part of a URL, and cannot be missing, empty, `.` or `..`");
            return Err(Failure::new(FailureKind::Tool, message));
        }
        url.extend(utf8_percent_encode(&value, URL_ESCAPED).chain([after]));
        placed.push(name);
    }
    let others = arguments.fields().iter().filter(|(name, _)| !placed.contains(&&**name));
    let method = plugin.field("method").as_str().unwrap_or("POST").to_uppercase();
    let usual = if ["GET", "HEAD", "DELETE"].contains(&method.as_str()) { "query" } else { "json" };
    let fixed = plugin.field("query");
    let request = object! {
        "url": plugin.field("http").with("text", url),
        "method": method,
        "headers": plugin.field("headers"),
        "query": fixed,
    };
    Ok(match plugin.field("arguments").as_str().unwrap_or(usual) {
        "query" => {
            // What the binding sets, such as a key, is not an argument's to replace.
            let in_url = url::form_urlencoded::parse(path.split_once('?').map_or("", |(_, query)| query).as_bytes());
            let is_free =
                |(name, _): &&(Text, Value)| fixed.get(name).is_none() && !{ in_url }.any(|(set, _)| *set == **name);
            request.with("query", Value::object(others.filter(is_free).chain(fixed.fields()).cloned()))
        }
        body => request.with(body, Value::object(others.cloned())),
    })
}
