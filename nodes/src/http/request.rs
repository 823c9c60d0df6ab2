//! A request, as read from a node's arguments and as each redirect changes it.

use std::collections::HashSet;
use std::fmt;

use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, StatusCode};
use url::{Url, form_urlencoded};
use wf_dsl::suggest::suggest;
use wf_dsl::{Value, shorten};
use wf_engine::{Call, Secrets};

use super::Hosts;
use super::body::{self, Body};
use super::error::{BadArgument, Error};
use crate::web::is_web;

/// The usual ones, then WebDAV's and a cache's.
const METHODS: &[&str] = &[
    "GET",
    "HEAD",
    "OPTIONS",
    "POST",
    "PUT",
    "PATCH",
    "DELETE",
    "QUERY",
    "COPY",
    "LOCK",
    "MKCOL",
    "MOVE",
    "PROPFIND",
    "PROPPATCH",
    "REPORT",
    "UNLOCK",
    "PURGE",
];
const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");
/// These must agree with what is really sent and understood, whatever was copied from a browser.
const COMPUTED: [HeaderName; 3] = [header::CONTENT_LENGTH, header::TRANSFER_ENCODING, header::ACCEPT_ENCODING];

pub(super) struct Request {
    method: Method,
    pub(super) url: Url,
    pub(super) trusted: bool,
    /// Where a tool may go. It is held against each redirect too.
    pub(super) hosts: Option<Hosts>,
    headers: HeaderMap,
    pub(super) body: Option<Body>,
    accept: Vec<u64>,
    accepts_errors: bool,
    /// A part of a secret would not be masked, so a message then shows no path.
    url_holds_secret: bool,
    body_holds_secret: bool,
    is_redirected: bool,
    /// A write was answered with a redirect that may mean "done".
    pub(super) has_written: bool,
}

/// The method of that name in any letter case, or advice.
pub(super) fn method_named(name: &str) -> Result<Method, String> {
    let upper = name.trim().to_ascii_uppercase();
    let known = upper.parse().ok().filter(|_| METHODS.contains(&upper.as_str()));
    known.ok_or_else(|| suggest(name, "methods", METHODS))
}

pub(super) fn method(arguments: &Value) -> Result<Method, BadArgument> {
    match arguments.field("method") {
        Value::Null if body::KEYS.iter().any(|key| arguments.get(key).is_some()) => Ok(Method::POST),
        Value::Null => Ok(Method::GET),
        name => {
            method_named(&name.to_text()).map_err(|advice| BadArgument(format!("unknown method `{name}`; {advice}")))
        }
    }
}

pub(super) fn only_reads(method: &Method) -> bool {
    [Method::GET, Method::HEAD, Method::OPTIONS].contains(method)
}

impl Request {
    pub(super) fn new(arguments: &Value, call: &Call) -> Result<Request, BadArgument> {
        let secrets = &call.setting.secrets;
        let holds_secret = |value: &Value| secrets.mask(value) != *value;
        let given = if arguments.as_object().is_some() { arguments.field("url") } else { arguments };
        let (text, trusted) = (given.get("text").unwrap_or(given), given.field("trusted").is_true());
        let mut url = parse_url(&text.to_text(), trusted, secrets)?;
        add_query(&mut url, arguments)?;
        let (method, mut headers) = (method(arguments)?, headers(arguments)?);
        if !only_reads(&method) {
            add_idempotency_key(&mut headers, arguments.field("idempotency_key"), &call.idempotency_key)?;
        }
        Ok(Request {
            method,
            url,
            trusted,
            hosts: None,
            headers,
            body: Body::of(arguments)?,
            accept: accepted(arguments.field("accept"))?,
            accepts_errors: arguments.field("accept_errors").is_true(),
            url_holds_secret: holds_secret(text),
            body_holds_secret: body::KEYS.iter().any(|key| holds_secret(arguments.field(key))),
            is_redirected: false,
            has_written: false,
        })
    }

    pub(super) fn accepts(&self, status: StatusCode) -> bool {
        self.accept.contains(&status.as_u16().into()) || self.accepts_errors && status.as_u16() >= 400
    }

    pub(super) fn build(&self, client: &Client, secrets: &Secrets) -> Result<reqwest::Request, Error> {
        let mut headers = self.headers.clone();
        // A range of the packed body could not be unpacked, and reqwest would ask for gzip all the same.
        if headers.contains_key(header::RANGE) {
            headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        }
        let builder = client.request(self.method.clone(), self.url.clone());
        let builder = match &self.body {
            None => builder,
            Some(Body::Whole { text, media_type }) => {
                builder.header(header::CONTENT_TYPE, *media_type).body(text.to_string())
            }
            Some(Body::Bytes(bytes)) => {
                builder.header(header::CONTENT_TYPE, "application/octet-stream").body(bytes.clone())
            }
            Some(Body::Multipart(fields)) => {
                // The type must name the boundary, which is made here.
                headers.remove(header::CONTENT_TYPE);
                builder.multipart(body::multipart(fields)?)
            }
        };
        let mut request = builder.headers(headers).build()?;
        let is_empty = request.body().is_none_or(|body| body.as_bytes() == Some(b""));
        if is_empty && [Method::POST, Method::PUT, Method::PATCH].contains(&self.method) {
            request.headers_mut().insert(header::CONTENT_LENGTH, 0.into());
        }
        // A login in the URL leaves in Base64, and a server may echo it so.
        let login = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        if let Some(encoded) = login.and_then(|login| login.strip_prefix("Basic ")).filter(|_| self.url_holds_secret) {
            secrets.hide(encoded);
        }
        Ok(request)
    }

    pub(super) fn follow(&mut self, status: StatusCode, location: &str) -> Result<(), Error> {
        let is_write = !only_reads(&self.method);
        let becomes_get = status == StatusCode::SEE_OTHER && self.method != Method::HEAD
            || status == StatusCode::FOUND && self.method == Method::POST;
        self.has_written |= is_write && becomes_get;
        let next = self.url.join(location).ok().filter(is_web).ok_or(Error::BadRedirect)?;
        if becomes_get {
            (self.method, self.body, self.body_holds_secret) = (Method::GET, None, false);
            self.keep_headers(|name| name != IDEMPOTENCY_KEY && !describes_a_body(name));
        } else if is_write && [StatusCode::MOVED_PERMANENTLY, StatusCode::FOUND].contains(&status) {
            // Sent again, the write might happen twice; sent as a GET, it would be dropped in silence.
            return Err(Error::Moved { status, to: self.shown(&next) });
        }
        if next.origin() != self.url.origin() {
            if self.body_holds_secret {
                return Err(Error::SecretBody(self.shown(&next)));
            }
            let kept = [header::ACCEPT, header::CONTENT_TYPE, header::RANGE, header::USER_AGENT, IDEMPOTENCY_KEY];
            self.keep_headers(|name| kept.contains(name));
        }
        self.trusted &= next.host() == self.url.host();
        (self.url, self.is_redirected) = (next, true);
        Ok(())
    }

    fn keep_headers(&mut self, stays: impl Fn(&HeaderName) -> bool) {
        let headers = self.headers.iter().filter(|(name, _)| stays(name));
        self.headers = headers.map(|(name, value)| (name.clone(), value.clone())).collect();
    }

    fn shown(&self, url: &Url) -> String {
        let path = if self.url_holds_secret { "/…".to_owned() } else { shorten(url.path(), 200) };
        url.origin().ascii_serialization() + &path
    }
}

/// With no login and no query.
impl fmt::Display for Request {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let redirected = if self.is_redirected { " (after a redirect)" } else { "" };
        write!(out, "{} {}{redirected}", self.method, self.shown(&self.url))
    }
}

/// RFC 9110, section 15.4, takes these from a request that a redirect turns into a `GET`.
fn describes_a_body(name: &HeaderName) -> bool {
    name.as_str().starts_with("content-") || matches!(name.as_str(), "digest" | "repr-digest" | "last-modified")
}

fn parse_url(text: &str, trusted: bool, secrets: &Secrets) -> Result<Url, BadArgument> {
    let before_query = |text: &str| text.trim().split(['?', '#']).next().unwrap_or_default().to_owned();
    let fault = |why: &str| {
        let masked = secrets.mask_text(text);
        let shown = if masked.contains('@') { "…".to_owned() } else { shorten(&before_query(&masked), 200) };
        BadArgument(format!("the `url` `{shown}` {why}"))
    };
    let url = match Url::parse(text) {
        Ok(url) if is_web(&url) => url,
        Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => {
            return Err(fault("must start with `http://` or `https://`"));
        }
        Err(error) => return Err(fault(&format!("is not valid: {error}"))),
    };
    // No encoding keeps a value such as `..` from being read as a step to another path of the trusted host.
    let is_step = |part: &str| matches!(part.to_ascii_lowercase().replace("%2e", ".").as_str(), "." | "..");
    if trusted && before_query(text).split('/').any(is_step) {
        return Err(fault("has `.` or `..` as a part of its path, which would lead to another path"));
    }
    Ok(url)
}

/// What `query` gives replaces the same names in the URL. The rest of the URL's query stays as it was spelled.
fn add_query(url: &mut Url, arguments: &Value) -> Result<(), BadArgument> {
    let added = body::pairs(arguments, "query")?;
    if added.is_empty() {
        return Ok(());
    }
    let names: HashSet<&str> = added.iter().map(|(name, _)| name.as_ref()).collect();
    let stays = |pair: &&str| form_urlencoded::parse(pair.as_bytes()).any(|(name, _)| !names.contains(name.as_ref()));
    let kept = url.query().unwrap_or_default().split('&').filter(stays).map(str::to_owned);
    let query: Vec<String> = kept.chain(body::encode(&added)).collect();
    url.set_query(Some(&query.join("&")));
    Ok(())
}

fn headers(arguments: &Value) -> Result<HeaderMap, BadArgument> {
    const MAX_HEADERS: usize = 1000;
    let (pairs, mut headers) = (body::pairs(arguments, "headers")?, HeaderMap::new());
    if pairs.len() > MAX_HEADERS {
        return Err(BadArgument(format!("`headers` has more than {MAX_HEADERS} headers")));
    }
    for (name, value) in pairs {
        let known: HeaderName = name.parse().map_err(|_| {
            BadArgument(format!("`{}` is not a header's name; use letters, digits and `-`", name.escape_debug()))
        })?;
        if !COMPUTED.contains(&known) {
            headers.append(known, header_value(name, &value.to_text())?);
        }
    }
    Ok(headers)
}

fn header_value(name: &str, text: &str) -> Result<HeaderValue, BadArgument> {
    HeaderValue::from_str(text.trim_matches([' ', '\t'])).map_err(|_| {
        BadArgument(format!("the header `{name}` holds a line break or another control character; take it out"))
    })
}

fn add_idempotency_key(headers: &mut HeaderMap, given: &Value, default: &str) -> Result<(), BadArgument> {
    let key = match given {
        Value::Bool(false) => return Ok(()),
        Value::Null | Value::Bool(true) if headers.contains_key(IDEMPOTENCY_KEY) => return Ok(()),
        Value::Null | Value::Bool(true) => default.into(),
        key => key.to_text(),
    };
    if key.trim().is_empty() {
        return Err(BadArgument("`idempotency_key` is empty; give a key, or `false` to send none".to_owned()));
    }
    headers.insert(IDEMPOTENCY_KEY, header_value("Idempotency-Key", &key)?);
    Ok(())
}

pub(super) fn is_status(number: u64) -> bool {
    (100..1000).contains(&number)
}

fn accepted(given: &Value) -> Result<Vec<u64>, BadArgument> {
    let statuses = given.as_list().or(given.is_null().then_some(&[]));
    let status = |item: &Value| item.as_u64().filter(|number| is_status(*number));
    statuses
        .and_then(|statuses| statuses.iter().map(status).collect())
        .ok_or_else(|| BadArgument("`accept` must be a list of statuses, such as [404]".to_owned()))
}
