//! HTTP to a collector.

use std::time::Duration;

use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::{Url, redirect};
use wf_nodes::web;

use super::outbox::Undelivered;

pub(super) const TIMEOUT: Duration = Duration::from_secs(10);
/// Before each further attempt at a collector that says it is busy.
const BACKOFFS: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(800)];

pub(super) struct Collector {
    client: Client,
    url: Url,
}

/// With no login, path or query, any of which may hold a key.
pub(super) fn named(what: &str, url: &str) -> String {
    web::parse(url).map_or_else(|| what.to_owned(), |url| format!("{what} at {}", url.origin().ascii_serialization()))
}

impl Collector {
    pub(super) fn at(url: &str, timeout: Duration) -> Result<Collector, Undelivered> {
        let url = web::parse(url)
            .ok_or(Undelivered::Setting("its address must be a URL that starts with `http://` or `https://`"))?;
        // A redirect would take the keys and the prompts to a place that no setting names.
        let builder = Client::builder().timeout(timeout).redirect(redirect::Policy::none()).user_agent(web::USER_AGENT);
        let builder = if web::is_loopback(&url) { builder.no_proxy() } else { builder };
        // Loading the system's certificates takes longer than a short run, and a container may have none.
        let builder = if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder };
        Ok(Collector { client: builder.build().map_err(unreachable)?, url })
    }

    pub(super) fn post(&self, fill: impl Fn(RequestBuilder) -> RequestBuilder) -> Result<Response, Undelivered> {
        let mut backoffs = BACKOFFS.into_iter();
        loop {
            let response = fill(self.client.post(self.url.clone())).send().map_err(unreachable)?;
            match (response.status().as_u16(), backoffs.next()) {
                (200..300, _) => return Ok(response),
                (429 | 502..=504, Some(backoff)) => std::thread::sleep(backoff),
                _ => return Err(Undelivered::Status(response.status())),
            }
        }
    }
}

fn unreachable(error: reqwest::Error) -> Undelivered {
    Undelivered::Unreachable(web::root_cause(&error.without_url()))
}
