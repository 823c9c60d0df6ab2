//! OpenAI's Chat Completions protocol, as the many servers that speak it really do.

mod body;
mod calls;
mod dialect;
mod events;
mod message;
mod names;
mod reader;
#[cfg(test)]
mod tests;

use std::time::Duration;

use reqwest::Response;
use tokio::time::{Instant, timeout};
use wf_engine::Progress;

use super::attempts::{Attempts, Tokens};
use super::fault::Fault;
use super::reply::Reply;
use super::request::Request;
use super::transport::{Limits, within};
pub(super) use dialect::Dialect;
use names::Names;
use reader::Reader;

/// Sends `request` once, and shows the reply as it comes. Tokens may be reported for an attempt that fails.
pub(super) async fn exchange(to: &Attempts<'_>, request: &Request, dialect: Dialect) -> (Result<Reply, Fault>, Tokens) {
    let transport = &to.models.transport;
    let mut reader = Reader::new(&transport.limits, |progress| to.call.report(progress));
    let outcome = async {
        let names = Names::of(request.tools.items());
        let body = body::of(request, &to.choice.id, to.endpoint.name(), &names, dialect);
        let mut post = transport.client(to.endpoint)?.post(to.endpoint.url("chat/completions")).json(&body);
        if let Some(key) = to.key {
            post = post.bearer_auth(&key.value);
        }
        let mut reply = read(transport.send(post).await?, &mut reader, &transport.limits).await?;
        reply.calls.iter_mut().for_each(|call| names.restore(&mut call.name));
        Ok(reply)
    };
    (outcome.await, reader.tokens())
}

async fn read(
    mut response: Response,
    reader: &mut Reader<'_, impl Fn(Progress)>,
    limits: &Limits,
) -> Result<Reply, Fault> {
    let mut last_event = Instant::now();
    while !reader.is_done() {
        let patience = if reader.has_finish_reason() { limits.afterword } else { limits.silence };
        match within(last_event, patience, response.chunk()).await {
            Ok(Some(bytes)) if reader.feed(&bytes)? => last_event = Instant::now(),
            Ok(Some(_keep_alive)) => {}
            Err(fault) if !reader.has_finish_reason() => return Err(fault),
            Ok(None) | Err(_) => return reader.finish(),
        }
    }
    // A connection serves the next call only if its body is read to the end, which follows `[DONE]` at once.
    let _ = timeout(Duration::from_millis(50), response.chunk()).await;
    reader.finish()
}
