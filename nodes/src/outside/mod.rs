//! Outside agents: programs that speak the Agent Client Protocol, as the `backend` of an `agent` node.
//!
//! The program lives as long as the node's visit, or the process that drives the run. The node talks with it in short
//! effects, each of which is journalled. One that finds the program gone gives `{lost: true}`, and the node decides.

mod files;
mod link;
mod modes;
mod session;
mod settings;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use wf_dsl::{Text, Value, object, shorten};
use wf_engine::{BoxFuture, Call, Effect, Failure, Forecast, Price, Setting};

use self::session::Session;
pub use self::settings::names;
pub(crate) use self::settings::{AgentSettings, findings, known};
use crate::settings::Settings;
use crate::tools::Toolbox;

/// What a request holds under `act`, beside `backend`. This is part of stored runs.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Act {
    /// Starts the program. Gives `{session, restored}`.
    Open(Opening),
    /// Begins a turn.
    Say(Text),
    /// Gives `{text}`, with the `call` that begins, the `tool` that has ended, a `permission`, or why it came to a `stop`.
    Listen { during: Option<ToolCall> },
    /// Answers the request for permission.
    Allow(bool),
    /// Cuts the turn short.
    Cancel,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Opening {
    /// One to go on with, if the program can.
    pub(crate) session: Option<Text>,
    pub(crate) workspace: Value,
    pub(crate) writes: bool,
    pub(crate) sandbox: Value,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct ToolCall {
    pub(crate) id: Text,
    pub(crate) title: Text,
    pub(crate) kind: Value,
    pub(crate) input: Value,
    pub(crate) status: Value,
}

pub(crate) struct Outside {
    pub(crate) settings: Arc<Settings>,
    pub(crate) toolbox: Toolbox,
}

fn act_of(request: &Value) -> Result<Act, Failure> {
    serde_json::from_str(&request.field("act").to_json()).map_err(Failure::bug)
}

impl Effect for Outside {
    fn perform<'a>(&'a self, request: &'a Value, call: &'a Call) -> BoxFuture<'a, Result<Value, Failure>> {
        Box::pin(async move {
            let kept = call.for_visit::<Mutex<Option<Session>>>();
            let mut kept = kept.lock().await;
            let lost = object! {"lost": true};
            let result = match (act_of(request)?, kept.as_mut()) {
                (Act::Open(opening), _) => {
                    *kept = None;
                    let (session, opened) =
                        Session::open(&request.field("backend").to_text(), opening, self, call).await?;
                    *kept = Some(session);
                    Ok(Some(opened))
                }
                (_, None) => Ok(None),
                (Act::Say(text), Some(session)) => Ok(Some(session.say(&text))),
                (Act::Listen { during }, Some(session)) => session.listen(during, call).await,
                (Act::Allow(is_allowed), Some(session)) => Ok(session.allow(is_allowed)),
                (Act::Cancel, Some(session)) => Ok(session.cancel(call).await),
            };
            if !matches!(result, Ok(Some(_))) {
                *kept = None;
            }
            Ok(result?.unwrap_or(lost))
        })
    }

    fn summary(&self, request: &Value, _: &Setting) -> String {
        let backend = request.field("backend");
        match act_of(request) {
            Ok(Act::Open(_)) => format!("start {backend}"),
            Ok(Act::Say(_)) => format!("prompt {backend}"),
            Ok(Act::Listen { during: Some(call) }) => shorten(&call.title, 200),
            Ok(Act::Allow(is_allowed)) => format!("tell {backend} {}", if is_allowed { "yes" } else { "no" }),
            Ok(Act::Cancel) => format!("interrupt {backend}"),
            Ok(Act::Listen { during: None }) | Err(_) => backend.to_string(),
        }
    }

    /// What a turn will use cannot be known, so the limits only keep one from starting once they are reached.
    fn forecast(&self, request: &Value, _: &Setting) -> Option<Forecast> {
        matches!(act_of(request), Ok(Act::Say(_))).then(|| Forecast {
            model: request.field("backend").to_string(),
            input_tokens: 1,
            output_tokens: Some(0),
            price: Some(Price { input: 0.0, output: 0.0 }),
        })
    }
}
