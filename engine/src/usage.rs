//! What model calls have used.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::limit::Limit;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// In the currency of the prices. Of a sum, only the calls that have a price count; with none, it is absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// How many of the tokens went to models with no price, and so are not in `cost`.
    #[serde(default, skip_serializing_if = "crate::is_zero")]
    pub unpriced_tokens: u64,
}

/// The price of a million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
}

impl Usage {
    pub fn new(input_tokens: u64, output_tokens: u64, price: Option<Price>) -> Usage {
        let cost = price.map(|price| (input_tokens as f64 * price.input + output_tokens as f64 * price.output) / 1e6);
        let unpriced_tokens = if cost.is_none() { input_tokens.saturating_add(output_tokens) } else { 0 };
        Usage { input_tokens, output_tokens, cost, unpriced_tokens }
    }

    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    pub fn is_nothing(&self) -> bool {
        *self == Usage::default()
    }
}

/// What the limits leave for one call. None where there is no limit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Room {
    pub tokens: Option<u64>,
    pub cost: Option<f64>,
}

impl Room {
    /// The room that is within both.
    pub(crate) fn min(self, other: Room) -> Room {
        Room {
            tokens: [self.tokens, other.tokens].into_iter().flatten().min(),
            cost: [self.cost, other.cost].into_iter().flatten().reduce(f64::min),
        }
    }

    pub(crate) fn less(self, used: Usage) -> Room {
        Room {
            tokens: self.tokens.map(|tokens| tokens.saturating_sub(used.tokens())),
            cost: self.cost.map(|cost| cost - used.cost.unwrap_or(0.0)),
        }
    }

    /// How many tokens a reply may have after `spent` and a prompt of `input`, and the limit that says so.
    pub fn for_reply(self, spent: Usage, input: u64, price: Option<Price>) -> Option<(u64, Limit)> {
        let left = self.less(spent).less(Usage::new(input, 0, price));
        let paid = left.cost.zip(price.filter(|price| price.output > 0.0));
        let affordable = paid.map(|(cost, price)| ((cost * 1e6 / price.output) as u64, Limit::Cost));
        left.tokens.map(|tokens| (tokens, Limit::Tokens)).into_iter().chain(affordable).min()
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Usage) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.unpriced_tokens = self.unpriced_tokens.saturating_add(more.unpriced_tokens);
        self.cost = [self.cost, more.cost].into_iter().flatten().reduce(|sum, cost| sum + cost);
    }
}
