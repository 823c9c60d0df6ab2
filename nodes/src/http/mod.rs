//! The effect behind the `http` node: one request, its redirects, and the answer.

mod address;
mod body;
mod downloads;
mod error;
mod fetch;
mod hosts;
mod network;
mod request;
mod response;
mod signature;
#[cfg(test)]
mod tests;

use std::sync::OnceLock;
use std::time::Duration;

use wf_dsl::{Value, object};
use wf_engine::{BoxFuture, Call, Effect, Failure, Setting};

use self::error::Error;
pub(crate) use self::hosts::Hosts;
use self::network::Network;
use self::request::Request;
pub(crate) use self::response::output;
pub(crate) use self::signature::signature;

const MAX_REDIRECTS: usize = 10;

/// Takes the evaluated arguments of an `http` node, and gives `{status, headers, text}`.
#[derive(Default)]
pub struct Http {
    network: OnceLock<Network>,
}

/// Whether a request with these arguments may change the world.
pub fn writes(arguments: &Value) -> bool {
    !request::method(arguments).is_ok_and(|method| request::only_reads(&method))
}

/// How the request that `summary` names fails on such an answer, for a test that only gives one.
pub fn refusal(summary: &str, status: u64, retry_after: &str, body: &str) -> Failure {
    let status = u16::try_from(status).ok().and_then(|status| reqwest::StatusCode::from_u16(status).ok());
    response::status_error(status.unwrap_or_default(), retry_after, body).into_failure(summary, false)
}

impl Effect for Http {
    fn perform<'a>(&'a self, arguments: &'a Value, call: &'a Call) -> BoxFuture<'a, Result<Value, Failure>> {
        Box::pin(async move {
            let (mut resends, mut may_have_arrived) = (arguments.field("resend").as_u64().unwrap_or(0), false);
            loop {
                let mut request = Request::new(arguments, call)?;
                self.add_downloads(&mut request, arguments, call).await?;
                let patience = arguments.field("resend_after").as_u64().filter(|_| resends > 0);
                let exchange = self.exchange(&mut request, call);
                let answer = match patience {
                    Some(millis) => tokio::time::timeout(Duration::from_millis(millis), exchange)
                        .await
                        .unwrap_or_else(|_| Err(Error::Unanswered("it timed out".to_owned()))),
                    None => exchange.await,
                };
                match answer {
                    Ok(result) => return Ok(result),
                    Err(error @ (Error::Unsent(_) | Error::Unanswered(_))) if resends > 0 => {
                        may_have_arrived |= error.about(&request).uncertain;
                        resends -= 1;
                    }
                    Err(error) => {
                        let is_unsent = matches!(error, Error::Unsent(_));
                        let failure = error.about(&request);
                        return Err(Failure {
                            uncertain: failure.uncertain || is_unsent && may_have_arrived,
                            ..failure
                        });
                    }
                }
            }
        })
    }

    /// With no login and no query, either of which may hold a key.
    fn summary(&self, arguments: &Value, _: &Setting) -> String {
        let written = arguments.field("url").field("text").to_text();
        let url = match url::Url::parse(&written).ok().filter(url::Url::has_host) {
            Some(url) => url.origin().ascii_serialization() + url.path(),
            None => written.split('?').next().unwrap_or_default().to_owned(),
        };
        format!("{} {url}", request::method(arguments).unwrap_or_default())
    }

    fn runs_anywhere(&self, _: &Value) -> bool {
        true
    }

    fn assumed_result(&self, body: Value) -> Value {
        object! {"status": 200, "headers": object! {}, "text": body.to_text()}
    }
}

impl Http {
    async fn exchange(&self, request: &mut Request, call: &Call) -> Result<Value, Error> {
        let answer = self.answer(request, call).await?;
        response::result(answer, self.network.get_or_init(Network::system).limits.body_bytes, &call.setting.secrets)
            .await
    }

    /// The answer at the end of the redirects, with its body unread.
    async fn answer(&self, request: &mut Request, call: &Call) -> Result<reqwest::Response, Error> {
        let (network, secrets) = (self.network.get_or_init(Network::system), &call.setting.secrets);
        for _ in 0..=MAX_REDIRECTS {
            if let Some(hosts) = &request.hosts {
                request.trusted = hosts.admit(&request.url)?;
            }
            let client = network.client(&request.url, request.trusted).await?;
            let response = client.execute(request.build(&client, secrets)?).await?;
            let status = response.status();
            if !request.accepts(status) {
                if let Some(location) = response::redirect(&response) {
                    request.follow(status, &location)?;
                    continue;
                }
                if status.as_u16() >= 400 {
                    return Err(response::refusal(response, secrets).await);
                }
            }
            return Ok(response);
        }
        Err(Error::TooManyRedirects)
    }
}
