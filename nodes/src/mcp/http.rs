//! rmcp's HTTP client, less the stream on which a server speaks unasked.
//!
//! `wf` has no use for that stream, and the protocol leaves it to the client. rmcp opens it alongside the first call,
//! and a server that sees it late takes it for that call's reconnection.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use futures_util::stream::BoxStream;
use futures_util::{StreamExt as _, TryStreamExt as _};
use http::header::{ACCEPT, AUTHORIZATION};
use http::{HeaderName, HeaderValue, StatusCode};
use reqwest::redirect::Policy;
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError,
    StreamableHttpPostResponse,
};
use rmcp::transport::{DynamicTransportError, StreamableHttpClientTransport};
use sse_stream::Sse;
use tokio::sync::watch;

use super::FLOODED;
use super::ending::SESSIONS;
use crate::web;

const MOST_REDIRECTS: usize = 10;
const CONNECT: Duration = Duration::from_secs(30);
/// Of a call's stream that has broken. rmcp would try for ever.
const MOST_RECONNECTIONS: usize = 3;

type Headers = HashMap<HeaderName, HeaderValue>;
type Outcome<T> = Result<T, StreamableHttpError<reqwest::Error>>;
type Events = BoxStream<'static, Result<Sse, SseError>>;

#[derive(Clone)]
pub(super) struct Http {
    client: reqwest::Client,
    /// Of an event that is too large, rmcp says only that the stream closed.
    was_flooded: Arc<AtomicBool>,
    /// Only the transport's copies have it.
    _session: Option<watch::Receiver<()>>,
}

/// Why a message could not be sent, or got no answer, by either transport.
pub(super) struct Undelivered {
    pub(super) why: String,
    /// The server may have acted on it.
    pub(super) uncertain: bool,
    pub(super) retry_after: Option<Duration>,
}

impl From<DynamicTransportError> for Undelivered {
    /// rmcp's own message spells out the transport's Rust type.
    fn from(DynamicTransportError { error, .. }: DynamicTransportError) -> Undelivered {
        let unheard = |why: String| Undelivered { why, uncertain: false, retry_after: None };
        let in_doubt = |why: String| Undelivered { uncertain: true, ..unheard(why) };
        match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
            Some(StreamableHttpError::Client(error)) if error.is_connect() => unheard(web::root_cause(error)),
            Some(StreamableHttpError::Client(error)) => in_doubt(web::root_cause(error)),
            Some(StreamableHttpError::AuthRequired(_) | StreamableHttpError::InsufficientScope(_)) => {
                unheard("it refuses the key, or got none; check its `headers`".to_owned())
            }
            Some(StreamableHttpError::HttpStatus(busy)) if matches!(busy.status, 429 | 503) => Undelivered {
                retry_after: busy.retry_after.as_ref().and_then(|after| web::retry_after(after, SystemTime::now())),
                ..unheard(busy.to_string())
            },
            Some(StreamableHttpError::ResponseBodyTooLarge { .. }) => in_doubt(FLOODED.to_owned()),
            _ => in_doubt(error.to_string()),
        }
    }
}

impl Http {
    pub(super) fn to(
        url: &str,
        headers: &[(String, String)],
    ) -> Result<(Http, StreamableHttpClientTransport<Http>), String> {
        let header = |(name, value): &(String, String)| {
            name.parse().ok().zip(value.parse().ok()).ok_or_else(|| format!("the header `{name}` is not valid"))
        };
        let mut headers = headers.iter().map(header).collect::<Result<Headers, _>>()?;
        // Files that were written for other clients set it. rmcp sends what the protocol asks for, and refuses any other.
        headers.remove(&ACCEPT);
        let mut url = web::parse(url).ok_or("its `url` must be a URL that starts with `https://` or `http://`")?;
        if headers.contains_key(&AUTHORIZATION) {
            web::drop_login(&mut url);
        }
        let http = Http::new(&url).map_err(|error| web::root_cause(&error))?;

        let mut backoff = ExponentialBackoff::default();
        backoff.max_times = Some(MOST_RECONNECTIONS);
        let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(headers);
        config.retry_config = Arc::new(backoff);
        // The workflow says how many calls run at once. One that rmcp held back would spend its time-out waiting.
        config.max_concurrent_requests = usize::MAX;
        let counted = Http { _session: Some(SESSIONS.subscribe()), ..http.clone() };
        Ok((http, StreamableHttpClientTransport::with_client(counted, config)))
    }

    fn new(url: &url::Url) -> reqwest::Result<Http> {
        // Any other redirect would lose the message, or take the keys to another host.
        let redirects = Policy::custom(|attempt| {
            let follows = matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT)
                && attempt.previous().len() <= MOST_REDIRECTS
                && attempt.previous().iter().all(|before| before.origin() == attempt.url().origin());
            if follows { attempt.follow() } else { attempt.stop() }
        });
        // rmcp leaves streams half read, and to reuse their connections stalls.
        let builder = web::client_builder().pool_max_idle_per_host(0).redirect(redirects).connect_timeout(CONNECT);
        let builder = if web::is_loopback(url) { builder.no_proxy() } else { builder };
        // A container may have no certificates to load.
        let builder = if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder };
        Ok(Http { client: builder.build()?, was_flooded: Arc::default(), _session: None })
    }

    /// Whether an event was too large, since this was last asked.
    pub(super) fn was_flooded(&self) -> bool {
        self.was_flooded.swap(false, Ordering::Relaxed)
    }

    fn watched(&self, events: Events) -> Events {
        let was_flooded = self.was_flooded.clone();
        let note = move |error: &SseError| {
            // rmcp has no public type for this.
            was_flooded.fetch_or(error.to_string().contains("exceeded the maximum size"), Ordering::Relaxed);
        };
        events.inspect_err(note).boxed()
    }
}

/// Each method of `reqwest::Client` keeps rmcp's own limits on size.
impl StreamableHttpClient for Http {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Outcome<StreamableHttpPostResponse> {
        Ok(match self.client.post_message(uri, message, session, token, headers).await? {
            StreamableHttpPostResponse::Sse(events, session) => {
                StreamableHttpPostResponse::Sse(self.watched(events), session)
            }
            whole => whole,
        })
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Outcome<()> {
        self.client.delete_session(uri, session, token, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Outcome<Events> {
        let last_event = last_event.ok_or(StreamableHttpError::ServerDoesNotSupportSse)?;
        match self.client.get_stream(uri, session, Some(last_event), token, headers).await {
            // rmcp would make up an error in the server's name, and the call would seem to have been refused.
            Err(StreamableHttpError::SessionExpired) => Err(StreamableHttpError::ServerDoesNotSupportSse),
            events => Ok(self.watched(events?)),
        }
    }
}
