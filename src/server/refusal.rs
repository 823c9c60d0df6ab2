//! Why a request was not done, as its response says it.

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use wf_engine::store::StoreError;
use wf_engine::{AnswerError, Failure, ReplayError, StartError};
use wf_nodes::settings::SettingsError;

use crate::{Error, Value, chat, goals, object};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Code {
    Malformed,
    Unauthorized,
    Forbidden,
    NotFound,
    WrongMethod,
    Conflict,
    TooLarge,
    Unfit,
    Busy,
    RunFailed,
    Internal,
}

#[derive(Debug)]
pub(super) struct Refusal {
    pub(super) code: Code,
    pub(super) message: String,
    /// Further fields of the error.
    pub(super) details: Value,
}

impl Code {
    pub(super) fn because(self, message: impl ToString) -> Refusal {
        Refusal { code: self, message: message.to_string(), details: Value::Null }
    }

    fn status(self) -> StatusCode {
        match self {
            Code::Malformed => StatusCode::BAD_REQUEST,
            Code::Unauthorized => StatusCode::UNAUTHORIZED,
            Code::Forbidden => StatusCode::FORBIDDEN,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::WrongMethod => StatusCode::METHOD_NOT_ALLOWED,
            Code::Conflict => StatusCode::CONFLICT,
            Code::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            // OpenAI's clients answer a 5xx by sending the request again, which would repeat the run's writes.
            Code::Unfit | Code::RunFailed => StatusCode::UNPROCESSABLE_ENTITY,
            Code::Busy => StatusCode::TOO_MANY_REQUESTS,
            Code::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }
}

impl Refusal {
    pub(super) fn with(self, key: &str, value: impl Into<Value>) -> Refusal {
        Refusal { details: self.details.with(key, value), ..self }
    }

    pub(super) fn body(&self) -> Value {
        let code = Value::encode(&self.code).unwrap_or_default();
        object! {"error": self.details.with("code", code).with("message", self.message.as_str())}
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let header = match self.code {
            Code::Busy => Some([(RETRY_AFTER, "1")]),
            Code::Unauthorized => Some([(WWW_AUTHENTICATE, "Bearer")]),
            _ => None,
        };
        (self.code.status(), header, Json(self.body())).into_response()
    }
}

macro_rules! refusal_from {
    ($($source:ty => $code:ident,)*) => {
        $(impl From<$source> for Refusal {
            fn from(error: $source) -> Refusal {
                Code::$code.because(error)
            }
        })*
    };
}

refusal_from! {
    AnswerError => Unfit,
    Failure => Unfit,
    SettingsError => Unfit,
    ReplayError => Internal,
    serde_json::Error => Internal,
    tokio::task::JoinError => Internal,
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Refusal {
        let code = match error {
            StoreError::NoSuchRun { .. } => Code::NotFound,
            StoreError::IdTaken(_) | StoreError::Owned(_) | StoreError::IsBatch(_) | StoreError::IsRow { .. } => {
                Code::Conflict
            }
            _ => Code::Internal,
        };
        code.because(error)
    }
}

impl From<StartError> for Refusal {
    fn from(error: StartError) -> Refusal {
        match error {
            StartError::Store(error) => error.into(),
            StartError::Replay(error) => error.into(),
            StartError::Cancelled(_)
            | StartError::Finished(_)
            | StartError::BatchCancelled(_)
            | StartError::BatchFinished(_)
            | StartError::Unread(_) => Code::Conflict.because(error),
            _ => Code::Unfit.because(error),
        }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Refusal {
        match error {
            Error::Start(error) => error.into(),
            Error::Store(error) => error.into(),
            Error::Replay(error) => error.into(),
            Error::Untimely(_) => Code::Conflict.because(error),
            Error::Io { .. } => Code::Internal.because(error),
            _ => Code::Unfit.because(error),
        }
    }
}

impl From<goals::Error> for Refusal {
    fn from(error: goals::Error) -> Refusal {
        match error {
            goals::Error::Library(error) => error.into(),
            goals::Error::Store(error) => error.into(),
            goals::Error::Missing { .. } => Code::NotFound.because(error),
            goals::Error::Unfit(_) => Code::Unfit.because(error),
            goals::Error::Untimely(_) => Code::Conflict.because(error),
            goals::Error::Unwritten { .. } => Code::Internal.because(error),
        }
    }
}

impl From<chat::Error> for Refusal {
    fn from(error: chat::Error) -> Refusal {
        match error {
            chat::Error::Library(error) => error.into(),
            chat::Error::NoSuchChat { .. } => Code::NotFound.because(error),
            chat::Error::Elsewhere(_) => Code::Conflict.because(error),
            _ => Code::Unfit.because(error),
        }
    }
}
