//! Which limit stopped a run. Stored runs hold that only in the message, so this file both writes and reads its words.

use std::fmt;

use crate::{FailureKind, RunError};

/// The limits that a run can go on from, once they are raised.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Limit {
    Cost,
    Time,
    Tokens,
    Visits,
}

/// As `limits` and `--limit` name it.
impl fmt::Display for Limit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Limit::Cost => "cost",
            Limit::Time => "time",
            Limit::Tokens => "tokens",
            Limit::Visits => "visits",
        })
    }
}

impl Limit {
    /// The message of a failure.
    pub fn reached(self, how: impl fmt::Display) -> String {
        format!("the limit on {self} is reached: {how}")
    }
}

impl RunError {
    /// The limit that was reached, and the words for how.
    pub fn limit(&self) -> Option<(Limit, &str)> {
        let (_, rest) = self.message.split_once("the limit on ").filter(|_| self.kind == FailureKind::Limit)?;
        let (name, rest) = rest.split_once(' ')?;
        let mut all = [Limit::Cost, Limit::Time, Limit::Tokens, Limit::Visits].into_iter();
        Some((all.find(|limit| limit.to_string() == name)?, rest.trim_start_matches("is reached: ")))
    }
}
