//! The effect that calls a language model.
//!
//! A request is `{model, messages, tools, schema, stream, options, extra, max_requests, workspace, utility}`, of which
//! only `messages` is needed. With `utility: true` it goes to the `utility_model`, if one is set. A reply is
//! `{text, reasoning, calls: [{id, name, arguments}], echo}`, and has `model` if a fallback gave it.
//!
//! Messages have the shape of Chat Completions. `chat` and `messages` each speak one protocol. The rest chooses the
//! model, retries, falls back, joins pieces and counts tokens.

mod attempts;
mod chain;
mod chat;
mod choice;
mod dialect;
mod endpoint;
mod events;
mod explain;
mod fault;
mod images;
mod messages;
mod names;
mod pace;
mod probe;
mod reading;
mod reply;
mod request;
pub(crate) mod service;
#[cfg(test)]
mod tests;
mod think;
mod tokens;
mod transport;

use std::sync::{Arc, LazyLock};

use dashmap::{DashMap, DashSet};
pub use wf_dsl::providers::{PROVIDERS, Protocol, Provider};
use wf_dsl::{Text, Value, object};
use wf_engine::{BoxFuture, Call, Effect, Failure, FailureKind, Forecast, Price, Progress, Setting};

use crate::settings::Settings;
use choice::Choice;
use dialect::Dialect;
use endpoint::Endpoint;
pub(crate) use endpoint::key_in_file;
pub(crate) use images::has_image_files;
pub use reply::{assistant_message, message};
use request::Request;
pub(crate) use request::estimated_tokens;
use transport::Transport;

/// An endpoint, and a model's id there.
type Served = (String, String);

pub struct Models {
    settings: Arc<Settings>,
    transport: Transport,
    /// What each model has been found to refuse.
    dialects: LazyLock<DashMap<Served, Dialect>>,
    /// Which of its keys each model's next call takes.
    next_keys: LazyLock<DashMap<Served, usize>>,
    /// Which member of each chain answered last.
    leaders: LazyLock<DashMap<Vec<Served>, usize>>,
    /// The preferred models whose absence has been noted.
    noted: LazyLock<DashSet<Text>>,
}

impl Models {
    pub fn new(settings: Arc<Settings>) -> Models {
        Models {
            settings,
            transport: Transport::default(),
            dialects: LazyLock::default(),
            next_keys: LazyLock::default(),
            leaders: LazyLock::default(),
            noted: LazyLock::default(),
        }
    }

    fn note_stand_in(&self, request: &Value, choice: &Choice, call: &Call) {
        let Some(name) = request.field("model").get("prefer").map(Value::to_text) else { return };
        if call.setting.model.is_none() && self.settings.model(&name).is_none() && self.noted.insert(name.clone()) {
            call.report(Progress::Warning(format!(
                "`wf.toml` defines no model `{name}`, so `{}` is used",
                choice.name
            )));
        }
    }

    fn choose(&self, request: &Value, setting: &Setting) -> Result<Choice, Failure> {
        match self.settings.utility_model().filter(|_| request.field("utility").is_true()) {
            Some(name) => Choice::of(&name.into(), None, &self.settings),
            None => Choice::of(request.field("model"), setting.model.as_deref(), &self.settings),
        }
    }
}

impl Effect for Models {
    fn perform<'a>(&'a self, request: &'a Value, call: &'a Call) -> BoxFuture<'a, Result<Value, Failure>> {
        Box::pin(async move {
            let chain = {
                let choice = self.choose(request, &call.setting)?;
                self.note_stand_in(request, &choice, call);
                choice.with_fallbacks(&self.settings)?
            };
            let request = match images::with_files_read(request, &call.setting.folder).await {
                Ok(request) => request,
                Err(failure) => {
                    let Some(plain) = images::without_refused(request, &failure) else { return Err(failure) };
                    call.report(Progress::Warning(format!("{failure} (the model is asked without images)")));
                    plain
                }
            };
            match &chain[..] {
                [only] => self.ask(only, &request, false, call).await.map_err(|miss| miss.failure),
                chain => Box::pin(self.first_reply(chain, &request, call)).await,
            }
        })
    }

    fn summary(&self, request: &Value, setting: &Setting) -> String {
        self.choose(request, setting).map(|choice| choice.name).unwrap_or_default()
    }

    /// A request of `{model}` alone is enough to learn a model's name and price. Any model of a chain may answer, so
    /// the price is the highest, and the name is that of one with no price, if there is one.
    fn forecast(&self, request: &Value, setting: &Setting) -> Option<Forecast> {
        let chain = self.choose(request, setting).ok()?.with_fallbacks(&self.settings).ok()?;
        let forecasts = chain.into_iter().map(|choice| {
            let request = Request::new(request, &choice);
            let (input_tokens, output_tokens) = (request.input_tokens(), request.most_output_tokens());
            Forecast { price: choice.highest_price(), model: choice.name, input_tokens, output_tokens }
        });
        forecasts.reduce(|first, other| Forecast {
            model: if first.price.is_some() && other.price.is_none() { other.model } else { first.model },
            output_tokens: first.output_tokens.zip(other.output_tokens).map(|(first, other)| first.max(other)),
            price: first.price.zip(other.price).map(|(first, other)| Price {
                input: first.input.max(other.input),
                output: first.output.max(other.output),
            }),
            input_tokens: first.input_tokens,
        })
    }

    fn runs_anywhere(&self, request: &Value) -> bool {
        !images::has_image_files(request.field("messages").items())
    }

    /// With `answered_by`, which is a reply's `model`, it is that of this fallback.
    fn identity(&self, request: &Value, setting: &Setting) -> String {
        let choice = self.choose(request, setting).ok().and_then(|first| match request.field("answered_by").as_str() {
            Some(name) => first.with_fallbacks(&self.settings).ok()?.into_iter().skip(1).find(|it| it.name == name),
            None => Some(first),
        });
        let Some(choice) = choice else { return String::new() };
        let at = Endpoint::of(&choice, &self.settings).ok().map(|endpoint| endpoint.author());
        object! {"model": choice.id, "at": at, "extra": choice.settings.extra}.to_json()
            + &images::fingerprints(request, &setting.folder)
    }
}

/// The `context_window` of the model that a node's `model` (a name, settings or null) and `--model` choose.
pub fn context_window(model: &Value, flag: Option<&str>, settings: &Settings) -> Option<u64> {
    let choice = Choice::of(model, flag, settings).ok()?;
    choice.settings.context_window.or_else(|| settings.context_window(&choice.id))
}

fn unsettled(message: impl Into<String>) -> Failure {
    Failure::new(FailureKind::Settings, message)
}

/// The mend when nothing is set up.
const HOW_TO_START: &str = "for a hosted model, set `OPENAI_API_KEY` and `WF_MODEL` (and `OPENAI_BASE_URL`, unless it \
    is OpenAI's); for Ollama, set `OPENAI_BASE_URL=http://localhost:11434/v1` and `WF_MODEL` to a name from \
    `ollama list`; for another provider, set its key and a `WF_MODEL` such as `deepseek-chat@deepseek`; the \
    environment or a `.env` file will do";
