//! `limits`, in a file or on the command line.

use serde::{Deserialize, Serialize};

use crate::duration;
use crate::suggest::suggest;
use crate::value::Value;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// How often any one node may start in one pass of its graph.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub visits: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_ms: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}; {help}")]
pub struct LimitError {
    pub message: String,
    pub help: String,
}

impl Limits {
    pub fn set(&mut self, name: &str, value: &Value) -> Result<(), LimitError> {
        let unfit = |help: &str| LimitError {
            message: format!("{} is no limit on `{name}`", value.preview()),
            help: help.to_owned(),
        };
        let count = || value.as_u64().filter(|count| *count > 0).ok_or_else(|| unfit("write a whole number above 0"));
        match name {
            "visits" => self.visits = Some(count()?),
            "tokens" => self.tokens = Some(count()?),
            "cost" => {
                self.cost =
                    Some(value.as_f64().filter(|cost| *cost > 0.0).ok_or_else(|| unfit("write a number above 0"))?)
            }
            "time" => {
                self.time_ms = Some(duration::millis(duration::parse(value).ok_or_else(|| unfit(duration::HELP))?))
            }
            _ => {
                let help = suggest(name, "limits", ["visits", "tokens", "cost", "time"]);
                return Err(LimitError { message: format!("unknown limit `{name}`"), help });
            }
        }
        Ok(())
    }

    /// These, and where one is not set, that of `others`.
    #[must_use]
    pub fn or(self, others: Limits) -> Limits {
        Limits {
            visits: self.visits.or(others.visits),
            tokens: self.tokens.or(others.tokens),
            cost: self.cost.or(others.cost),
            time_ms: self.time_ms.or(others.time_ms),
        }
    }
}
