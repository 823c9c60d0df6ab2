//! Why a request gave no result, and whether it may have arrived all the same.

use reqwest::StatusCode;
use wf_engine::{Failure, FailureKind};

use super::MAX_REDIRECTS;
use super::address::NotPublic;
use super::request::Request;
use crate::web::{causes, root_cause};

/// A fault in the node's arguments. Nothing was sent.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct BadArgument(pub(super) String);

impl From<BadArgument> for Failure {
    fn from(fault: BadArgument) -> Failure {
        Failure::new(FailureKind::Value, fault.0)
    }
}

/// Each message goes on from the request's method and URL.
#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("was refused: {0}")]
    NotPublic(#[from] NotPublic),
    #[error("was refused: `{origin}` is not allowed; {allowed}")]
    NotAllowed { origin: String, allowed: String },
    #[error("could not be sent: {0}")]
    Unsent(String),
    #[error("got no whole answer: {0}")]
    Unanswered(String),
    #[error("got an answer larger than the limit of {} MB", .0 >> 20)]
    TooLarge(usize),
    #[error("answered {}{}{start}", status_line(*status), if start.is_empty() { "" } else { ": " })]
    Status { status: StatusCode, start: String, retry_after_ms: Option<u64> },
    #[error("was redirected more than {MAX_REDIRECTS} times")]
    TooManyRedirects,
    #[error("was redirected to what is not an http or https URL")]
    BadRedirect,
    #[error("answered {}, to {to}, and a write does not follow that; use that URL, or put {} in `accept`",
        status_line(*status), status.as_u16())]
    Moved { status: StatusCode, to: String },
    #[error("was redirected to {0}, and its body holds a secret, which does not go to another origin; use that URL")]
    SecretBody(String),
}

fn status_line(status: StatusCode) -> String {
    format!("{} {}", status.as_u16(), status.canonical_reason().unwrap_or_default()).trim_end().to_owned()
}

impl Error {
    pub(super) fn about(self, request: &Request) -> Failure {
        self.into_failure(request, request.has_written)
    }

    pub(super) fn into_failure(self, request: impl std::fmt::Display, has_written: bool) -> Failure {
        let (uncertain, retry_after_ms) = match self {
            Error::Status { status, retry_after_ms, .. } => {
                // A gateway says only that it lost the server, which may have done the work.
                let is_gateways = matches!(status, StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT);
                (has_written || is_gateways, retry_after_ms)
            }
            Error::Unanswered(_) | Error::TooLarge(_) => (true, None),
            _ => (has_written, None),
        };
        Failure { uncertain, retry_after_ms, ..Failure::new(FailureKind::Http, format!("{request} {self}")) }
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Error {
        let error = error.without_url();
        if let Some(refusal) = causes(&error).find_map(|cause| cause.downcast_ref::<NotPublic>()) {
            return refusal.clone().into();
        }
        let cause = if error.is_timeout() { "it timed out".to_owned() } else { root_cause(&error) };
        if error.proxy_url().is_some() {
            Error::Unsent(format!("the proxy failed: {cause}"))
        } else if error.is_connect() || error.is_builder() {
            Error::Unsent(cause)
        } else {
            Error::Unanswered(cause)
        }
    }
}
