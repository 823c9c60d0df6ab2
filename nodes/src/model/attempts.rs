//! Gets one whole reply from one model: tries again where that can help, joins pieces and counts tokens.
//!
//! Thousands of calls may wait at once, so what few of them need is boxed, and takes no room in the others' futures.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use reqwest::{Method, RequestBuilder};
use wf_dsl::providers::Protocol;
use wf_dsl::suggest::counted;
use wf_dsl::suggest::listed;
use wf_dsl::{Value, duration};
use wf_engine::{Call, Failure, FailureKind, Progress};

use super::choice::Choice;
use super::dialect::Dialect;
use super::endpoint::{ApiKey, Endpoint};
use super::fault::Fault;
use super::names::Names;
use super::pace::Turn;
use super::reading::{ReadsReply, read};
use super::reply::{Reply, assistant_message};
use super::request::{Request, estimated_tokens};
use super::tokens::Tokens;
use super::{Models, chat, messages};
use crate::settings::Rate;

const ATTEMPTS: u64 = 4;
const LONGEST_WAIT: Duration = Duration::from_mins(2);
const MOST_PAUSES: usize = 20;

/// One call's attempts at one model, and what they all go by.
pub(super) struct Attempts<'a> {
    pub(super) models: &'a Models,
    pub(super) choice: &'a Choice,
    pub(super) endpoint: Endpoint,
    pub(super) keys: Vec<ApiKey>,
    /// Counts through `keys`, round and round.
    key: AtomicUsize,
    /// Whether it is one of several models that can take the request.
    pub(super) is_in_chain: bool,
    pub(super) call: &'a Call,
}

/// Why a model gave no reply.
pub(super) struct Miss {
    pub(super) failure: Failure,
    /// The endpoint was busy or down, and may be well in a moment.
    pub(super) may_pass: bool,
}

impl From<Failure> for Miss {
    fn from(failure: Failure) -> Miss {
        Miss { failure, may_pass: false }
    }
}

impl<'a> Attempts<'a> {
    pub(super) fn new(
        models: &'a Models,
        choice: &'a Choice,
        is_in_chain: bool,
        call: &'a Call,
    ) -> Result<Self, Failure> {
        let endpoint = Endpoint::of(choice, &models.settings)?;
        let keys = endpoint.keys(choice, &models.settings, &call.setting.secrets)?;
        let attempts = Attempts { models, choice, endpoint, keys, key: AtomicUsize::new(0), is_in_chain, call };
        let mut next = models.next_keys.entry(attempts.model()).or_default();
        attempts.key.store(*next, Ordering::Relaxed);
        *next = attempts.key_of_next_call();
        Ok(attempts)
    }

    /// Its endpoint and id.
    fn model(&self) -> (String, String) {
        (self.endpoint.author(), self.choice.id.clone())
    }

    pub(super) fn key(&self) -> Option<&ApiKey> {
        self.keys.get(self.key.load(Ordering::Relaxed).checked_rem(self.keys.len())?)
    }

    pub(super) fn turn_key(&self) {
        self.key.fetch_add(1, Ordering::Relaxed);
    }

    fn key_of_next_call(&self) -> usize {
        self.key.load(Ordering::Relaxed).wrapping_add(self.choice.settings.rotate_keys.unwrap_or(true).into())
    }

    /// The reply, which may still be cut short, and how many pieces it has.
    pub(super) async fn whole_reply(&self, request: &Request) -> Result<(Reply, u64), Miss> {
        let mut reply = self.turn(request, "").await?;
        let mut requests = 1;
        // Half a tool call cannot be taken up again, and reasoning alone would only start over.
        while reply.is_cut_short && requests < request.max_requests && reply.calls.is_empty() && !reply.text.is_empty()
        {
            let rest = Box::pin(self.turn(&request.after(&reply.text), &reply.text)).await?;
            reply = reply.followed_by(rest);
            requests += 1;
        }
        Ok((reply, requests))
    }

    /// A provider that runs tools of its own may pause, and goes on when it is sent what it has written.
    async fn turn(&self, request: &Request, shown: &str) -> Result<Reply, Miss> {
        let (mut reply, mut pauses) = (self.piece(request, shown).await?, 0);
        while reply.is_paused && reply.calls.is_empty() {
            pauses += 1;
            if pauses > MOST_PAUSES {
                let why = format!("the reply paused {pauses} times (stop reason `pause_turn`); ask for less");
                return Err(self.failure(why).into());
            }
            let so_far = assistant_message(&reply.clone().into_value(&self.endpoint.author(), &[]));
            let (request, shown) = (request.with_messages([so_far]), format!("{shown}{}", reply.text));
            let rest = Box::pin(self.piece(&request, &shown)).await?;
            reply = messages::resumed(reply, rest);
        }
        Ok(reply)
    }

    /// One request's worth of the reply. `shown` is the text of the pieces before it.
    async fn piece(&self, request: &Request, shown: &str) -> Result<Reply, Miss> {
        let known = self.models.dialects.get(&self.model()).map(|dialect| *dialect).unwrap_or_default();
        let (mut dialect, mut retries, mut refused_keys) = (known, 0, Vec::new());
        loop {
            let request = &match self.room(request) {
                Some((0, limit)) => return Err(self.out_of_room(limit).into()),
                room => Request { room: room.map(|(tokens, _)| tokens), ..request.clone() },
            };
            let fault = match self.attempt(request, dialect).await {
                Ok(reply) => {
                    // Only a change that worked is kept: an error may name a field that is not its cause.
                    if dialect.lasting() != known {
                        self.models.dialects.insert(self.model(), dialect.lasting());
                    }
                    if let left_out @ [_, ..] = &dialect.left_out(request)[..] {
                        self.warn(&format!("does not take {}, so it runs without", listed(left_out, "or")));
                    }
                    if !refused_keys.is_empty() {
                        self.models.next_keys.insert(self.model(), self.key_of_next_call());
                    }
                    return Ok(reply);
                }
                Err(fault) => fault,
            };
            if let Fault::Provider(complaint) = &fault {
                if let Some((adapted, change)) = dialect.adapted(self.endpoint.protocol, complaint, request) {
                    dialect = adapted;
                    self.start_over(format!("`{}` {change}", self.choice.name), shown);
                    continue;
                }
                if let (Some(status @ (401..=403 | 429)), Some(key)) = (complaint.status, self.key())
                    && refused_keys.len() + 1 < self.keys.len()
                {
                    refused_keys.push(format!(" (before that, status {status} with {})", key.source));
                    self.start_over(format!("{} (trying the next key)", self.explain(&fault)), shown);
                    self.turn_key();
                    continue;
                }
            }
            let wait = self.wait_after(&fault, retries, &std::mem::take(&mut refused_keys).concat())?;
            retries += 1;
            self.start_over(format!("{} (trying again in {:.1} s)", self.explain(&fault), wait.as_secs_f32()), shown);
            tokio::time::sleep(wait).await;
        }
    }

    /// How many tokens the run's limits leave for the reply, and the name of the limit that leaves least.
    pub(super) fn room(&self, request: &Request) -> Option<(u64, wf_engine::Limit)> {
        self.call.room.for_reply(self.call.usage(), request.input_tokens(), self.choice.highest_price())
    }

    async fn attempt(&self, request: &Request, dialect: Dialect) -> Result<Reply, Fault> {
        let Choice { name, id, settings } = self.choice;
        let own_rate = Some(settings.rate).filter(|rate| *rate != Rate::default());
        let turn = match own_rate.or_else(|| self.models.settings.rate_of(name, id)) {
            Some(rate) => {
                let model = self.model();
                let turn = Turn::wait(&model, rate, request.input_tokens(), request.most_output_tokens());
                Some(self.call.off_the_clock(turn).await)
            }
            None => None,
        };
        let names = Names::of(request.tools.items());
        let (mut outcome, tokens) = match self.endpoint.protocol {
            Protocol::ChatCompletions => chat::exchange(self, request, &names, dialect).await,
            Protocol::Messages => messages::exchange(self, request, &names, dialect).await,
        };
        let counted = self.count(request, outcome.as_ref().ok(), tokens);
        if let (Some(turn), Some(input), Some(output)) = (turn, counted.input, counted.output) {
            turn.settle(input, output);
        }
        outcome.iter_mut().flat_map(|reply| &mut reply.calls).for_each(|call| names.restore(&mut call.name));
        outcome
    }

    /// A request to this route of the endpoint, with the key.
    pub(super) fn addressed(&self, method: Method, route: &str) -> Result<RequestBuilder, Fault> {
        let request = self.models.transport.client(&self.endpoint)?.request(method, self.endpoint.url(route));
        let key = self.key().into_iter();
        Ok(match self.endpoint.protocol {
            // The login takes the header. It was written for this endpoint, and the key may be the environment's.
            Protocol::ChatCompletions if self.endpoint.has_login() => request,
            Protocol::ChatCompletions => key.fold(request, |request, key| request.bearer_auth(&key.value)),
            Protocol::Messages => key
                .fold(request, |request, key| request.header("x-api-key", &key.value))
                .header("anthropic-version", messages::VERSION),
        })
    }

    pub(super) async fn post(&self, route: &str, body: &Value, reader: &mut impl ReadsReply) -> Result<Reply, Fault> {
        let transport = &self.models.transport;
        let exchange = async {
            let response = transport.send(self.addressed(Method::POST, route)?.json(body)).await?;
            read(response, reader, &transport.limits).await
        };
        let Some(allowed) = self.choice.settings.timeout else { return exchange.await };
        let late = |_| Fault::Broken(format!("it timed out after {}, the model's `timeout`", duration::show(allowed)));
        tokio::time::timeout(allowed, exchange).await.map_err(late)?
    }

    /// How long to wait before another attempt, or the failure if there is to be none. `earlier` ends its message.
    fn wait_after(&self, fault: &Fault, retries: u32, earlier: &str) -> Result<Duration, Miss> {
        let (may_pass, told) = match fault {
            Fault::Provider(complaint) => (complaint.may_pass(self.endpoint.host()), complaint.wait),
            Fault::Broken(_) => (true, None),
            // A server that was there a moment ago is restarting. One that never was has not been started.
            Fault::Refused => (retries > 0, None),
            Fault::Foreign(_) | Fault::Final(_) | Fault::Overflow(_) => (false, None),
        };
        let attempts = self.choice.settings.attempts.unwrap_or(if self.is_in_chain { 1 } else { ATTEMPTS });
        let backoff = self.models.transport.limits.first_backoff * (1 << retries.min(6));
        let wait = told.unwrap_or_else(|| backoff.mul_f64(0.75 + fastrand::f64() / 2.0));
        if may_pass && u64::from(retries) + 1 < attempts && wait <= LONGEST_WAIT {
            return Ok(wait);
        }
        let mut message = self.explain(fault) + earlier;
        if wait > LONGEST_WAIT {
            message += &format!(" (it asks for a wait of {} s)", wait.as_secs());
        } else if retries > 0 {
            message += &format!(" (after {})", counted(retries as usize + 1, "attempt"));
        }
        let retry_after_ms = told.map(duration::millis);
        let failure =
            Failure { retry_after_ms, too_long: fault.is_too_long(), ..Failure::new(FailureKind::Model, message) };
        Err(Miss { failure, may_pass })
    }

    /// Voids what the failed attempt showed. That voids the earlier pieces too, so they are shown again.
    pub(super) fn start_over(&self, why: String, shown: &str) {
        self.call.report(Progress::Retrying(why));
        self.call.report(Progress::Text(shown.to_owned()));
    }

    fn count(&self, request: &Request, reply: Option<&Reply>, reported: Tokens) -> Tokens {
        let input = reported.input.or_else(|| reply.map(|_| request.input_tokens()));
        let output = reported.output.or_else(|| reply.map(|reply| estimated_tokens(reply.bytes())));
        let counted = Tokens { input, output, ..reported };
        if input.or(output).is_some() {
            self.call.spend(self.choice.usage(counted));
        }
        // No server's context is so small that a shorter prompt would be cut.
        const SHORTEST_CUT: u64 = 2048;
        if let (Some(_), Some(read)) = (reply, reported.input)
            && let sent = request.text_tokens()
            && sent > SHORTEST_CUT
            && read < sent * 2 / 5
        {
            self.warn(&format!(
                "read {read} tokens of a prompt of about {sent}, so the server may have dropped the rest; raise its \
                 context size (for Ollama, `OLLAMA_CONTEXT_LENGTH`)"
            ));
        }
        counted
    }

    pub(super) fn warn(&self, what: &str) {
        self.call.report(Progress::Warning(format!("`{}` {what}", self.choice.name)));
    }
}
