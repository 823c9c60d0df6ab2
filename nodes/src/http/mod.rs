//! The effect behind the `http` node: one request, its redirects, and the answer.

mod address;
mod body;
mod error;
mod network;
mod request;
mod response;
mod signature;
#[cfg(test)]
mod tests;

use std::sync::OnceLock;

use wf_dsl::{Value, object};
use wf_engine::{BoxFuture, Call, Effect, Failure, Setting};

use self::error::Error;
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
pub(crate) fn writes(arguments: &Value) -> bool {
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
            let mut request = Request::new(arguments, call)?;
            self.exchange(&mut request, call).await.map_err(|error| error.about(&request))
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

    fn assumed_result(&self, body: Value) -> Value {
        object! {"status": 200, "headers": object! {}, "text": body.to_text()}
    }
}

impl Http {
    async fn exchange(&self, request: &mut Request, call: &Call) -> Result<Value, Error> {
        let (network, secrets) = (self.network.get_or_init(Network::system), &call.setting.secrets);
        for _ in 0..=MAX_REDIRECTS {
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
            return response::result(response, network.limits.body_bytes, secrets).await;
        }
        Err(Error::TooManyRedirects)
    }
}
