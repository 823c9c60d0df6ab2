//! Words a fault, with the mend where one is known.

use wf_dsl::providers::{Protocol, Provider};
use wf_dsl::shorten;
use wf_dsl::suggest::nearest;
use wf_engine::{Failure, FailureKind, Limit};

use super::attempts::Attempts;
use super::fault::{Complaint, Fault, page_title};
use super::reply::Reply;
use super::request::Request;

/// How many characters of a provider's words are shown.
const QUOTED: usize = 600;

impl Attempts<'_> {
    pub(super) fn failure(&self, why: String) -> Failure {
        Failure::new(FailureKind::Model, self.explain(&Fault::Final(why)))
    }

    /// The failure of a reply that is still cut short after so many requests.
    pub(super) fn cut_short(&self, request: &Request, reply: &Reply, requests: u64) -> Failure {
        if let (None, Some((0, limit))) = (request.cap(), self.room(request)) {
            return self.out_of_room(limit);
        }
        let what = match (reply.text.is_empty() && !reply.reasoning.is_empty(), requests) {
            (true, _) if reply.calls.is_empty() => "reasoning used up the token limit".to_owned(),
            (_, 1) => "the reply reached the token limit".to_owned(),
            _ => format!("the reply reached the token limit in each of {requests} requests"),
        };
        let reason = match self.endpoint.protocol {
            Protocol::ChatCompletions => "finish reason `length`",
            Protocol::Messages => "stop reason `max_tokens`",
        };
        self.failure(format!("{what} ({reason}); raise `max_tokens`, or ask for less"))
    }

    pub(super) fn out_of_room(&self, limit: Limit) -> Failure {
        let name = &self.choice.name;
        Failure::new(FailureKind::Limit, limit.reached(format!("the reply of `{name}` does not fit")))
    }

    pub(super) fn explain(&self, fault: &Fault) -> String {
        format!("`{}` at {}: {}", self.choice.name, self.endpoint.name(), self.cause(fault))
    }

    pub(super) fn cause(&self, fault: &Fault) -> String {
        let source = &self.endpoint.source;
        match fault {
            Fault::Provider(complaint) => self.explain_complaint(complaint),
            Fault::Refused => {
                format!(
                    "the connection was refused; start the server (for Ollama, `ollama serve`), or correct {source}"
                )
            }
            Fault::Foreign(start) => {
                let start = self.quote(page_title(start).unwrap_or(start));
                let expected = match self.endpoint.protocol {
                    Protocol::ChatCompletions => "a chat completion",
                    Protocol::Messages => "a message of Anthropic's API",
                };
                format!("expected {expected}, but got: {start}; {}", self.mend_the_url())
            }
            Fault::Broken(why) | Fault::Final(why) | Fault::Overflow(why) => self.quote(why),
        }
    }

    pub(super) fn explain_complaint(&self, complaint: &Complaint) -> String {
        let mut told = complaint.status.map_or_else(|| "error".to_owned(), |status| format!("status {status}"));
        if !complaint.code.is_empty() && complaint.code.parse().ok() != complaint.status {
            told += &format!(" `{}`", self.quote(&complaint.code));
        }
        if !complaint.message.trim().is_empty() {
            told += &format!(": {}", self.quote(&complaint.message));
        }
        let settings = &self.models.settings;
        let mend = match (complaint.status, self.key()) {
            (Some(401), Some(key)) => format!("check the key, which is {}", key.source),
            (Some(401), None) => format!("no key was sent: {}", self.endpoint.how_to_give_a_key(self.choice, settings)),
            (Some(404), _) if complaint.message.to_lowercase().contains("model") => {
                let provider = self.choice.id.rsplit_once('@').and_then(|(_, name)| nearest(name, Provider::names()));
                match (nearest(&self.choice.name, settings.model_names()), provider) {
                    (Some(name), _) => format!("did you mean `{name}` of `wf.toml`?"),
                    (None, Some(provider)) => format!("did you mean `@{provider}`?"),
                    (None, None) => "check the model's name".to_owned(),
                }
            }
            (Some(404 | 405), _) => self.mend_the_url(),
            _ if complaint.is_about_a_long_prompt() => "send less, or use a model that takes more".to_owned(),
            _ => return told,
        };
        format!("{}; {mend}", told.trim_end_matches('.'))
    }

    fn mend_the_url(&self) -> String {
        let source = &self.endpoint.source;
        if self.endpoint.has_version() {
            format!("check {source}")
        } else {
            format!("{source} may lack `/v1`: try {}/v1", self.endpoint.name())
        }
    }

    /// Outside text on one short line. It is masked first, since a key that is cut in two no longer would be.
    fn quote(&self, text: &str) -> String {
        let masked = self.call.setting.secrets.mask_text(text);
        let words = masked.split(|letter: char| letter.is_whitespace() || letter.is_control());
        shorten(&words.filter(|word| !word.is_empty()).take(QUOTED).collect::<Vec<_>>().join(" "), QUOTED)
    }
}
