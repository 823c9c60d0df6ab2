//! What every request must pass: its Host and Origin, its token, and the bounds on size and number.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody as _, to_bytes};
use axum::extract::{Request, State};
use axum::http::header::{
    ALLOW, CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, HOST, ORIGIN, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse as _, Response};
use futures_util::{FutureExt as _, StreamExt as _};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::refusal::{Code, Refusal};
use super::{App, MOST_BODY_BYTES, MOST_REQUESTS};
use crate::bearer::bears;
use crate::mcp::LARGEST_BODY;

const TIME_FOR_A_BODY: Duration = Duration::from_secs(60);
const TIME_FOR_A_DELIVERY: Duration = Duration::from_secs(10);
const OPEN_PATHS: [&str; 5] = ["/", "/app.js", "/app.css", "/openapi.json", "/healthz"];
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; font-src 'self'; \
    img-src 'self' data: blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const HEADERS: [(HeaderName, &str); 4] = [
    (CONTENT_SECURITY_POLICY, POLICY),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (REFERRER_POLICY, "same-origin"),
    (CACHE_CONTROL, "no-store"),
];

pub(super) async fn guard(State((app, is_on_loopback)): State<(App, bool)>, request: Request, next: Next) -> Response {
    let mut response = admitted(&app, is_on_loopback, request, next).await.into_response();
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    app.metrics.responded(response.status());
    response
}

async fn admitted(app: &App, is_on_loopback: bool, request: Request, next: Next) -> Result<Response, Refusal> {
    let (parts, body) = request.into_parts();
    let (method, path) = (parts.method.clone(), parts.uri.path().to_owned());
    // A delivery's signature stands for the token, and for the check of its Host, which a tunnel sets as it likes.
    if path.starts_with("/hooks/") {
        let _place = app.triggers.deliveries.acquire().await;
        let slow = |_| Code::Malformed.because("the body did not arrive in time; send it again");
        let (body, _room) =
            tokio::time::timeout(TIME_FOR_A_DELIVERY, whole(body, &app.triggers.body_bytes)).await.map_err(slow)??;
        let response = tokio::spawn(next.run(Request::from_parts(parts, body.into()))).await?;
        return Ok(explained(response, &method, &path).await);
    }
    check_site(&parts.headers, &app.options.hosts, is_on_loopback)?;
    if OPEN_PATHS.contains(&&*path) {
        return Ok(explained(next.run(Request::from_parts(parts, Body::empty())).await, &method, &path).await);
    }
    check_token(&parts.headers, &app.options.token)?;
    let busy = |_| Code::Busy.because(format!("{MOST_REQUESTS} requests are under way; try again"));
    let place = app.requests.clone().try_acquire_owned().map_err(busy)?;
    let (body, room) = whole(body, &app.body_bytes).await?;
    let responding = next.run(Request::from_parts(parts, body.into()));
    // In a task of its own, what a request has begun is finished also when its client hangs up.
    let response = tokio::spawn(responding.inspect(move |_| drop((place, room)))).await?;
    Ok(if path == "/mcp" { response } else { explained(response, &method, &path).await })
}

fn header(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// Another site can point a name of its own at this machine, but it cannot have an address for its name.
fn check_site(headers: &HeaderMap, hosts: &[String], is_on_loopback: bool) -> Result<(), Refusal> {
    let is_allowed = |site: &Authority| hosts.iter().any(|host| host.eq_ignore_ascii_case(site.host()));
    let is_ours = |site: &Authority| match site.host().trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.is_loopback() || !is_on_loopback,
        Err(_) => site.host().eq_ignore_ascii_case("localhost"),
    };
    let site = |written: &str| written.parse::<Authority>().ok().filter(|_| !written.contains('@'));
    let Some(host) = header(headers, HOST).and_then(site).filter(|host| is_ours(host) || is_allowed(host)) else {
        return Err(Code::Forbidden.because("this server does not go by that `Host`; name it with `--allow-host`"));
    };
    match header(headers, ORIGIN).map(|origin| origin.split_once("://").and_then(|(_, rest)| site(rest))) {
        None => Ok(()),
        Some(Some(origin)) if origin == host || is_allowed(&origin) => Ok(()),
        Some(_) => Err(Code::Forbidden.because("a page of another `Origin` may not use this server")),
    }
}

fn check_token(headers: &HeaderMap, token: &str) -> Result<(), Refusal> {
    let help = "send `Authorization: Bearer TOKEN`, with the token of the link that `wf serve` printed";
    bears(headers, token).then_some(()).ok_or_else(|| Code::Unauthorized.because(help))
}

/// The body, and its share of `room`. One that is refused is read to its end and dropped, as most clients hear no
/// answer until they have sent it all.
async fn whole(body: Body, room: &Arc<Semaphore>) -> Result<(Vec<u8>, OwnedSemaphorePermit), Refusal> {
    let take = |bytes: usize| room.clone().try_acquire_many_owned(u32::try_from(bytes).ok()?).ok();
    let grown = |mut share: OwnedSemaphorePermit, size: usize| {
        share.merge(take(size.saturating_sub(share.num_permits())).filter(|_| size <= LARGEST_BODY)?);
        Some(share)
    };
    // Room for all that is announced is taken at once, so that large bodies do not each get a part and all fail.
    let announced = usize::try_from(body.size_hint().lower()).ok().filter(|size| *size <= LARGEST_BODY);
    let mut kept = announced.and_then(take).map(|share| (Vec::with_capacity(share.num_permits()), share));
    let (mut pieces, mut size) = (body.into_data_stream(), 0_usize);
    let read = async {
        while let Some(piece) = pieces.next().await.transpose()? {
            size = size.saturating_add(piece.len());
            kept = kept.take().and_then(|(bytes, share)| Some((bytes, grown(share, size)?)));
            kept.iter_mut().for_each(|(bytes, _)| bytes.extend_from_slice(&piece));
        }
        Ok::<_, axum::Error>(())
    };
    match tokio::time::timeout(TIME_FOR_A_BODY, read).await {
        _ if size > LARGEST_BODY => {
            Err(Code::TooLarge.because(format!("a body may have {} MB; put larger data in a file", LARGEST_BODY >> 20)))
        }
        Ok(Ok(())) => kept.ok_or_else(|| {
            Code::Busy.because(format!("{} MB of bodies are under way; try again", MOST_BODY_BYTES >> 20))
        }),
        _ => Err(Code::Malformed.because("the body did not arrive whole; send it again")),
    }
}

/// Gives the router's own refusals the shape of all others.
async fn explained(response: Response, method: &Method, path: &str) -> Response {
    if !response.status().is_client_error() || header(response.headers(), CONTENT_TYPE) == Some("application/json") {
        return response;
    }
    let (parts, body) = response.into_parts();
    let refusal = match parts.status {
        StatusCode::NOT_FOUND => Code::NotFound.because(format!("there is no `{path}`; see /openapi.json")),
        StatusCode::METHOD_NOT_ALLOWED => Code::WrongMethod.because(format!("`{path}` does not take {method}")),
        _ => Code::Malformed.because(String::from_utf8_lossy(&to_bytes(body, LARGEST_BODY).await.unwrap_or_default())),
    };
    (parts.headers.get(ALLOW).map(|allowed| [(ALLOW, allowed.clone())]), refusal).into_response()
}

/// A call may drive a run for as long as its response streams, so it takes a run's slot for that long.
pub(super) async fn before_mcp(State(app): State<App>, mut request: Request, next: Next) -> Result<Response, Refusal> {
    let slot = if request.method() == Method::POST { app.slot() } else { app.stream_slot() }?;
    // These have been checked, and the MCP service knows nothing of `--allow-host`.
    request.headers_mut().remove(ORIGIN);
    request.headers_mut().insert(HOST, HeaderValue::from_static("localhost"));
    let holding = |body: Body| Body::from_stream(body.into_data_stream().inspect(move |_| _ = &slot));
    Ok(next.run(request).await.map(holding))
}
