//! HTTP to a collector.

use std::time::{Duration, SystemTime};

use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::RETRY_AFTER;
use reqwest::{Url, redirect};
use wf_nodes::web;

use super::outbox::Undelivered;

pub(super) const TIMEOUT: Duration = Duration::from_secs(10);
/// Before each further attempt at a collector that hangs up, or is busy and does not say for how long.
const BACKOFFS: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(800)];
const LONGEST_WAIT: Duration = Duration::from_mins(1);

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

    /// For a sender with an `Authorization` header of its own, beside which the URL's login would be a second.
    pub(super) fn without_login(mut self) -> Collector {
        web::drop_login(&mut self.url);
        self
    }

    pub(super) fn post(&self, fill: impl Fn(RequestBuilder) -> RequestBuilder) -> Result<Response, Undelivered> {
        let mut backoffs = BACKOFFS.into_iter();
        loop {
            let (wait, reason) = match fill(self.client.post(self.url.clone())).send() {
                Ok(response) if response.status().is_success() => return Ok(response),
                Ok(response) => {
                    let is_busy = matches!(response.status().as_u16(), 429 | 502..=504);
                    let wait = backoffs.next().filter(|_| is_busy).map(|backoff| wait_of(&response).unwrap_or(backoff));
                    (wait, Undelivered::Status(response.status()))
                }
                Err(error) => {
                    let has_hung_up = error.is_request() && !error.is_connect() && !error.is_timeout();
                    (backoffs.next().filter(|_| has_hung_up), unreachable(error))
                }
            };
            std::thread::sleep(wait.filter(|wait| *wait <= LONGEST_WAIT).ok_or(reason)?);
        }
    }
}

fn wait_of(response: &Response) -> Option<Duration> {
    web::retry_after(response.headers().get(RETRY_AFTER)?.to_str().ok()?, SystemTime::now())
}

fn unreachable(error: reqwest::Error) -> Undelivered {
    Undelivered::Unreachable(web::root_cause(&error.without_url()))
}
