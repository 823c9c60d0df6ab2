//! How a run stands when it stops: the object that `--json` prints.

use std::fmt;

use serde::{Deserialize, Serialize};
use wf_dsl::{Text, Value};

use crate::failure::FailureKind;
use crate::question::Question;
use crate::usage::Usage;

#[derive(Debug, Clone, Serialize)]
pub struct Report {
    pub run: String,
    #[serde(serialize_with = "Status::serialize_public")]
    pub status: Status,
    /// Null unless it succeeded.
    pub output: Value,
    /// The top-level nodes in the order in which they started.
    pub path: Vec<Text>,
    pub usage: Usage,
    /// How long processes have driven it. Waiting between them does not count.
    pub time_ms: u64,
    pub error: Option<RunError>,
    pub waiting: Vec<Waiting>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Running,
    Succeeded,
    Failed,
    Waiting,
    /// Stopped by a signal or a crash. It can be resumed.
    Interrupted,
    /// Stopped for good, by `wf cancel`.
    Cancelled,
}

impl Status {
    pub fn can_go_on(self) -> bool {
        !matches!(self, Status::Succeeded | Status::Cancelled)
    }

    /// A report calls both ways of being stopped `cancelled`.
    fn serialize_public<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if *self == Status::Interrupted { Status::Cancelled } else { *self }.serialize(out)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunError {
    /// The top-level node in which it failed, if it was in one.
    pub node: Option<Text>,
    pub kind: FailureKind,
    pub message: String,
    /// The failed node's own `help`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub help: Option<Text>,
}

/// Something that waits for a person.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Waiting {
    /// What `wf answer --to` takes.
    pub id: String,
    pub node: Text,
    pub address: Text,
    #[serde(flatten)]
    pub question: Question,
    /// When its time-out ends the wait, in milliseconds since 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deadline: Option<u64>,
    /// It is no question of the workflow's, but a write that will not be repeated unasked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_doubt: bool,
}
