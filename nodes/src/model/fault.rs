//! Why an attempt failed, and whether another could do better.

use std::time::{Duration, SystemTime};

use reqwest::header::{HeaderMap, RETRY_AFTER};
use wf_dsl::Value;

use crate::web::retry_after;

#[derive(Debug, PartialEq)]
pub(super) enum Fault {
    /// The provider said no.
    Provider(Complaint),
    /// Nothing listens at the address.
    Refused,
    /// The connection or the reply broke, and might not again.
    Broken(String),
    /// The answer is something other than a reply, such as a web page. This is its start.
    Foreign(String),
    /// The same request would end in the same way.
    Final(String),
    /// The prompt and the reply filled the model's context.
    Overflow(String),
}

impl Fault {
    pub(super) fn is_too_long(&self) -> bool {
        matches!(self, Fault::Overflow(_)) || matches!(self, Fault::Provider(said) if said.is_about_a_long_prompt())
    }
}

/// An error as a provider words it, under an HTTP status or inside a 200.
#[derive(Debug, PartialEq)]
pub(super) struct Complaint {
    pub(super) status: Option<u16>,
    pub(super) code: String,
    pub(super) message: String,
    pub(super) wait: Option<Duration>,
    /// The whole body in lower case, since providers put the telling word in any field.
    body: String,
}

impl Complaint {
    pub(super) fn new(status: Option<u16>, body: &str) -> Complaint {
        let json = Value::parse_json(body).unwrap_or_default();
        let outer = json.items().first().unwrap_or(&json);
        let error = outer.get("error").filter(|error| error.as_object().is_some()).unwrap_or(outer);
        let code = error.field("code").to_string();
        let said = ["message", "error", "detail", "msg"].iter().map(|key| error.field(key)).find(|said| said.is_true());
        let mut message = said.map_or_else(|| page_title(body).unwrap_or(body).to_owned(), Value::to_string);
        // OpenRouter keeps the words of the provider behind it here.
        if let Some(raw) = error.field("metadata").field("raw").as_str() {
            message = format!("{message}: {raw}");
        }
        let delay = error.field("details").items().iter().find_map(|detail| detail.field("retryDelay").as_str());
        Complaint {
            status: status.or_else(|| code.parse().ok().filter(|code| (400..600).contains(code))),
            code,
            message,
            wait: delay.and_then(|delay| duration(delay.trim_end_matches('s'), 1.0)),
            body: body.to_lowercase(),
        }
    }

    #[must_use]
    pub(super) fn with_headers(self, headers: &HeaderMap) -> Complaint {
        let header = |name: &str| headers.get(name)?.to_str().ok();
        let told = header("retry-after-ms")
            .and_then(|amount| duration(amount, 0.001))
            .or_else(|| retry_after(header(RETRY_AFTER.as_str())?, SystemTime::now()));
        Complaint { wait: told.or(self.wait), ..self }
    }

    pub(super) fn mentions(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.body.contains(phrase))
    }

    pub(super) fn is_about_a_long_prompt(&self) -> bool {
        self.mentions(&[
            "context_length_exceeded",
            "exceed_context_size",
            "context size",
            "context length",
            "context window",
            "context limit",
            "prompt is too long",
            "prompt exceeds max length",
            "request_too_large",
            "range of input length",
            "request too large",
        ])
    }

    /// Whether the same request may succeed in a moment.
    pub(super) fn may_pass(&self, host: &str) -> bool {
        match self.status {
            _ if self.is_about_a_long_prompt() => false,
            Some(429) => !self.is_out_of_quota(host),
            None | Some(408 | 500..) => true,
            Some(_) => false,
        }
    }

    fn is_out_of_quota(&self, host: &str) -> bool {
        // DashScope says `insufficient_quota` of its limit for a minute too.
        let is_dashscope = host.contains("dashscope")
            || host.ends_with(".aliyuncs.com")
            || self.mentions(&["allocated quota", "aliyun.com", "alibabacloud.com"]);
        self.code == "1113"
            || self.mentions(&["per day", "perday", "per-day", "per_day", "daily"])
            || self.mentions(&["insufficient_quota"]) && !is_dashscope
    }
}

fn duration(amount: &str, seconds_each: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(amount.trim().parse::<f64>().ok()? * seconds_each).ok()
}

/// A gateway's error page says all in its title, and hides it under styles.
pub(super) fn page_title(body: &str) -> Option<&str> {
    Some(body.split_once("<title>")?.1.split_once("</title>")?.0)
}
