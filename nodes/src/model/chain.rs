//! Gives a request to each model of a fallback chain in turn, until one answers.

use wf_dsl::Value;
use wf_engine::{Call, Failure, FailureKind, Progress};

use super::attempts::{Attempts, Miss};
use super::choice::Choice;
use super::endpoint::Endpoint;
use super::reply::Reply;
use super::request::Request;
use super::{Models, images};

/// Seconds before each next model, where it is served by the endpoint that has just been busy or down.
const WAITS: [u32; 4] = [5, 6, 11, 17];
const TRIES_FOR_AN_EMPTY_REPLY: usize = 3;
const HIGHEST_DOUBLED_CAP: u64 = 16_384;

impl Models {
    /// `chain` is the chosen model and then its fallbacks.
    pub(super) async fn first_reply(&self, chain: &[Choice], request: &Value, call: &Call) -> Result<Value, Failure> {
        let place = |choice| Endpoint::of(choice, &self.settings).map(|at| at.name().to_owned()).unwrap_or_default();
        let members: Vec<_> = chain.iter().map(|choice| (place(choice), choice.id.clone())).collect();
        let sticks = chain.first().is_some_and(|first| !first.settings.resets);
        let leader = self.leaders.get(&members).filter(|_| sticks).map_or(0, |leader| *leader);
        let mut order: Vec<(usize, &Choice)> = chain.iter().enumerate().collect();
        order.sort_by_key(|(at, _)| *at != leader);

        let (mut misses, mut waits) = (Vec::<(&Choice, Miss)>::new(), WAITS.into_iter());
        for (at, choice) in order {
            if let Some((last, Miss { failure, may_pass })) = misses.last() {
                call.report(Progress::Retrying(format!("{failure} (falling back to `{}`)", choice.name)));
                if *may_pass && place(last) == place(choice) {
                    let seconds = waits.next().or(WAITS.last().copied()).unwrap_or(0);
                    tokio::time::sleep(self.transport.limits.first_backoff * seconds).await;
                }
            }
            match self.ask(choice, request, true, call).await {
                Ok(reply) => {
                    // Too long a prompt says nothing against a model.
                    if at != leader && !misses.iter().any(|(_, miss)| miss.failure.too_long) {
                        self.leaders.insert(members, at);
                    }
                    return Ok(if at == 0 { reply } else { reply.with("model", choice.name.as_str()) });
                }
                Err(miss) if miss.failure.kind == FailureKind::Limit => return Err(miss.failure),
                Err(miss) => misses.push((choice, miss)),
            }
        }
        Err(all_failed(&misses))
    }

    pub(super) async fn ask(
        &self,
        choice: &Choice,
        request: &Value,
        is_in_chain: bool,
        call: &Call,
    ) -> Result<Value, Miss> {
        let attempts = Attempts::new(self, choice, is_in_chain, call)?;
        let reply = match attempts.usable_reply(Request::new(request, choice)).await {
            Err(miss) => {
                let Some(plain) = images::without_refused(request, &miss.failure) else { return Err(miss) };
                attempts.warn("refused the images, and is asked without them");
                Box::pin(attempts.usable_reply(Request::new(&plain, choice))).await?
            }
            Ok(reply) => reply,
        };
        call.flush();
        if reply.is_empty() {
            attempts.warn("gave an empty reply; the prompt may be too long for it");
        }
        Ok(reply.into_value(&attempts.endpoint.author(), request.field("messages").items()))
    }
}

impl Attempts<'_> {
    /// In a chain, a reply that is empty or cut short is asked for again before the next model takes over.
    async fn usable_reply(&self, mut request: Request) -> Result<Reply, Miss> {
        let mut empty = 0;
        loop {
            let (reply, requests) = self.whole_reply(&request).await?;
            if reply.is_cut_short {
                let room = self.room(&request).map_or(u64::MAX, |(room, _)| room / request.max_requests);
                let higher =
                    |cap: u64| Some(cap.saturating_mul(2).min(HIGHEST_DOUBLED_CAP).min(room)).filter(|it| *it > cap);
                let Some(cap) = request.cap().filter(|_| self.is_in_chain).and_then(higher) else {
                    return Err(self.cut_short(&request, &reply, requests).into());
                };
                self.start_over(format!("`{}` reached `max_tokens` (trying again with {cap})", self.choice.name), "");
                request = request.capped(cap);
            } else if self.is_in_chain && reply.is_empty() {
                empty += 1;
                if empty == TRIES_FOR_AN_EMPTY_REPLY {
                    return Err(self.failure(format!("it gave {empty} empty replies")).into());
                }
                self.start_over(format!("`{}` gave an empty reply (trying again)", self.choice.name), "");
            } else {
                return Ok(reply);
            }
        }
    }
}

fn all_failed(misses: &[(&Choice, Miss)]) -> Failure {
    let failures = || misses.iter().map(|(_, miss)| &miss.failure);
    let line = |(choice, Miss { failure, .. }): &(&Choice, Miss)| match failure.kind {
        FailureKind::Model => format!("\n  {failure}"),
        _ => format!("\n  `{}`: {failure}", choice.name),
    };
    let is_unsettled = failures().all(|failure| failure.kind == FailureKind::Settings);
    let kind = if is_unsettled { FailureKind::Settings } else { FailureKind::Model };
    Failure {
        retry_after_ms: failures().map(|failure| failure.retry_after_ms).min().flatten(),
        too_long: failures().any(|failure| failure.too_long),
        ..Failure::new(kind, format!("no model answered:{}", misses.iter().map(line).collect::<String>()))
    }
}
