//! HTTP to a provider, within limits of time and size.

use std::io;
use std::sync::LazyLock;
use std::time::Duration;

use dashmap::DashMap;
use futures_util::TryFutureExt as _;
use reqwest::header::LOCATION;
use reqwest::{Client, RequestBuilder, Response, redirect};
use tokio::time::{Instant, timeout_at};

use super::endpoint::Endpoint;
use super::fault::{Complaint, Fault};
use crate::web::{causes, root_cause};

const CONNECT: Duration = Duration::from_secs(15);
const ERROR_BYTES: usize = 64 << 10;

pub(super) struct Limits {
    /// The longest wait for the reply to start or to go on. Keep-alives do not count, and DeepSeek's last ten minutes.
    pub(super) silence: Duration,
    /// The longest wait for what follows the finish reason, or for the body of an error.
    pub(super) afterword: Duration,
    pub(super) first_backoff: Duration,
    /// Of one event, or of a reply that is not streamed.
    pub(super) event_bytes: usize,
    /// A stream spends some hundreds of bytes on each token.
    pub(super) stream_bytes: usize,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            silence: Duration::from_mins(15),
            afterword: Duration::from_secs(10),
            first_backoff: Duration::from_secs(1),
            event_bytes: 16 << 20,
            stream_bytes: 128 << 20,
        }
    }
}

#[derive(Default)]
pub(super) struct Transport {
    pub(super) limits: Limits,
    clients: LazyLock<DashMap<Route, Client>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Route {
    skips_proxy: bool,
    /// Loading the system's certificates takes longer than a short local call, and a container may have none.
    skips_roots: bool,
}

impl Transport {
    pub(super) fn client(&self, endpoint: &Endpoint) -> Result<Client, Fault> {
        let route =
            Route { skips_proxy: endpoint.is_loopback(), skips_roots: endpoint.is_local() && !endpoint.is_https() };
        let build = || {
            // A redirect would take the conversation to a place that no setting names.
            let builder = crate::web::client_builder().connect_timeout(CONNECT).redirect(redirect::Policy::none());
            let builder = if route.skips_proxy { builder.no_proxy() } else { builder };
            if route.skips_roots { builder.tls_certs_only([]) } else { builder }.build()
        };
        match self.clients.entry(route).or_try_insert_with(build) {
            Ok(client) => Ok(client.clone()),
            Err(error) => Err(Fault::Final(format!("cannot set up HTTP: {}", root_cause(&error)))),
        }
    }

    /// Sends a request, and gives the response if its status is one of success.
    /// Not an `async fn`, whose future would keep room for the request for as long as it waits.
    pub(super) fn send(&self, request: RequestBuilder) -> impl Future<Output = Result<Response, Fault>> {
        within(Instant::now(), self.limits.silence, request.send()).and_then(async |response| {
            if response.status().is_success() { Ok(response) } else { Err(Box::pin(self.refusal(response)).await) }
        })
    }

    async fn refusal(&self, mut response: Response) -> Fault {
        let status = response.status();
        let location = response.headers().get(LOCATION).and_then(|location| location.to_str().ok()?.split('?').next());
        if let Some(location) = location.filter(|_| status.is_redirection()) {
            return Fault::Foreign(format!("a redirect to {location}"));
        }
        let (mut body, start) = (Vec::new(), Instant::now());
        while body.len() < ERROR_BYTES
            && let Ok(Some(bytes)) = within(start, self.limits.afterword, response.chunk()).await
        {
            body.extend_from_slice(&bytes);
        }
        let complaint = Complaint::new(Some(status.as_u16()), &String::from_utf8_lossy(&body));
        Fault::Provider(complaint.with_headers(response.headers()))
    }
}

/// Waits for one step of an exchange, until `patience` has passed since `start`.
pub(super) async fn within<T>(
    start: Instant,
    patience: Duration,
    step: impl Future<Output = reqwest::Result<T>>,
) -> Result<T, Fault> {
    match timeout_at(start + patience, step).await {
        Ok(outcome) => outcome.map_err(|error| fault_of(&error.without_url())),
        Err(_) => Err(Fault::Broken(format!("nothing came for {} s", patience.as_secs_f32()))),
    }
}

fn fault_of(error: &reqwest::Error) -> Fault {
    let cause = root_cause(error);
    let kind = causes(error).find_map(|cause| cause.downcast_ref::<io::Error>()).map(io::Error::kind);
    if !error.is_connect() {
        Fault::Broken(format!("the connection was cut ({cause})"))
    } else if let Some(proxy) = error.proxy_url() {
        Fault::Broken(format!("cannot connect through the proxy {proxy} ({cause})"))
    } else if kind == Some(io::ErrorKind::ConnectionRefused) {
        Fault::Refused
    } else if error.is_timeout() {
        // A plain HTTP server may wait for ever on a TLS greeting.
        Fault::Broken("connecting timed out; check the address, and whether it is `http://` or `https://`".to_owned())
    } else if cause.contains("certificate") {
        Fault::Final(format!("{cause}; to trust a private authority, set `SSL_CERT_FILE`"))
    } else if cause.contains("corrupt message") {
        Fault::Final("the server does not speak TLS; start its URL with `http://`".to_owned())
    } else {
        Fault::Broken(format!("cannot connect ({cause})"))
    }
}
