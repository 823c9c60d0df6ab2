//! Holds the limits on tokens and cost. A call reserves what it may use before it starts, so calls at once cannot overrun them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wf_dsl::Limits;

use crate::batch::Share;
use crate::effect::Forecast;
use crate::failure::{Failure, FailureKind};
use crate::limit::Limit;
use crate::usage::{Room, Usage};

/// What a reply with no `max_tokens` may take, when calls run side by side.
const UNCAPPED_REPLY: u64 = 16_384;
/// How far off the estimate of a prompt may be, until a provider has counted one.
const UNTRIED_ESTIMATE: u64 = 1024;

/// Whose spending is limited. A number is the serial of a scope.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spender {
    #[default]
    Run,
    /// A workflow with `limits` of its own.
    Callee(u64),
    /// One that its caller has given a budget, and whose overrun the caller may outlive.
    Child(u64),
}

#[derive(Debug, Default)]
pub(crate) struct Ledger {
    accounts: BTreeMap<Spender, Account>,
    lessons: Lessons,
    /// Calls that it does not know of may be open.
    has_company: bool,
}

/// What the calls so far tell of the next.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Lessons {
    longest_reply: u64,
    /// The most by which a prompt was larger than its estimate.
    underestimate: Option<u64>,
}

#[derive(Debug, Default)]
struct Account {
    spent: Usage,
    reserved_tokens: u64,
    reserved_cost: f64,
    open_calls: usize,
}

#[derive(Debug)]
pub(crate) struct Reservation {
    accounts: Vec<Spender>,
    amount: Usage,
    pub(crate) estimate: u64,
    /// What is neither spent nor reserved for other calls.
    pub(crate) room: Room,
    /// What the same call holds of its batch's limits.
    pub(crate) share: Option<Box<Share>>,
}

pub(crate) enum Admission {
    Granted(Reservation),
    /// It may fit once the calls that are open have shown what they used.
    Later,
    Refused(Failure),
}

impl Ledger {
    pub(crate) fn after(spent: Usage, lessons: Lessons) -> Ledger {
        let accounts = [(Spender::Run, Account { spent, ..Account::default() })].into();
        Ledger { accounts, lessons, has_company: false }
    }

    pub(crate) fn in_company(self, has_company: bool) -> Ledger {
        Ledger { has_company, ..self }
    }

    pub(crate) fn lessons(&self) -> Lessons {
        self.lessons
    }

    pub(crate) fn total(&self) -> Usage {
        self.accounts.get(&Spender::Run).map(|account| account.spent).unwrap_or_default()
    }

    /// The total, or else the `stored` one of the run's standing. Only that has what calls with no result have used.
    pub(crate) fn total_with(&self, stored: Usage) -> Usage {
        if stored.tokens() > self.total().tokens() { stored } else { self.total() }
    }

    pub(crate) fn catch_up(&mut self, stored: Usage) {
        self.accounts.entry(Spender::Run).or_default().spent = self.total_with(stored);
    }

    pub(crate) fn spend(&mut self, accounts: impl IntoIterator<Item = Spender>, usage: Usage, estimate: Option<u64>) {
        accounts.into_iter().for_each(|key| self.accounts.entry(key).or_default().spent += usage);
        self.lessons.longest_reply = self.lessons.longest_reply.max(usage.output_tokens);
        self.lessons.underestimate =
            self.lessons.underestimate.max(estimate.map(|estimate| usage.input_tokens.saturating_sub(estimate)));
    }

    /// Beside other calls, one must fit at its worst. Alone, it need only fit as far as can be known.
    pub(crate) fn admit(&mut self, budgets: &[(Spender, Limits)], forecast: &Forecast) -> Admission {
        let amount = |slack: u64, uncapped: u64| {
            let input = forecast.input_tokens.saturating_add(self.lessons.underestimate.unwrap_or(slack));
            Usage::new(
                input,
                forecast.output_tokens.unwrap_or(self.lessons.longest_reply.max(uncapped)),
                forecast.price,
            )
        };
        let (worst, expected) = (amount(UNTRIED_ESTIMATE, UNCAPPED_REPLY), amount(0, 1));
        for (key, limits) in budgets {
            let kind = if matches!(key, Spender::Child(_)) { FailureKind::Budget } else { FailureKind::Limit };
            if limits.cost.is_some() && forecast.price.is_none() && kind == FailureKind::Limit {
                return Admission::Refused(unpriced(&forecast.model));
            }
            let account = self.accounts.entry(*key).or_default();
            let is_alone = account.open_calls == 0 && !self.has_company;
            match (account.open_calls, account.overrun(limits, if is_alone { expected } else { worst })) {
                (_, None) => {}
                (0, Some(message)) => return Admission::Refused(Failure::new(kind, message)),
                (_, Some(_)) => return Admission::Later,
            }
        }
        let mut room = Room::default();
        for (key, limits) in budgets {
            let account = self.accounts.entry(*key).or_default();
            let unreserved = Room {
                tokens: limits.tokens.map(|limit| limit.saturating_sub(account.reserved_tokens)),
                cost: limits.cost.map(|limit| limit - account.reserved_cost),
            };
            room = room.min(unreserved.less(account.spent));
            account.reserved_tokens = account.reserved_tokens.saturating_add(worst.tokens());
            account.reserved_cost += worst.cost.unwrap_or(0.0);
            account.open_calls += 1;
        }
        let room = room.less(Usage::new(self.lessons.underestimate.unwrap_or(0), 0, forecast.price));
        let accounts = budgets.iter().map(|(key, _)| *key).collect();
        Admission::Granted(Reservation { accounts, amount: worst, estimate: forecast.input_tokens, room, share: None })
    }

    pub(crate) fn release(&mut self, Reservation { accounts, amount, .. }: Reservation) {
        for key in accounts {
            let account = self.accounts.entry(key).or_default();
            account.open_calls -= 1;
            account.reserved_tokens = account.reserved_tokens.saturating_sub(amount.tokens());
            account.reserved_cost =
                if account.open_calls == 0 { 0.0 } else { account.reserved_cost - amount.cost.unwrap_or(0.0) };
        }
    }
}

impl Account {
    /// Why `more` does not fit, if it does not.
    fn overrun(&self, limits: &Limits, more: Usage) -> Option<String> {
        let (tokens, cost, more_cost) = (self.spent.tokens(), self.spent.cost.unwrap_or(0.0), more.cost.unwrap_or(0.0));
        if let Some(limit) = limits
            .tokens
            .filter(|limit| tokens.saturating_add(self.reserved_tokens).saturating_add(more.tokens()) > *limit)
        {
            return Some(
                Limit::Tokens
                    .reached(format!("{tokens} of {limit} are used, and the next call may take {}", more.tokens())),
            );
        }
        let limit = limits.cost.filter(|limit| cost + self.reserved_cost + more_cost > *limit)?;
        Some(Limit::Cost.reached(format!("{cost:.4} of {limit} is spent, and the next call may cost {more_cost:.4}")))
    }
}

/// The failure of a `cost` limit with a model that has no price.
pub fn unpriced(model: &str) -> Failure {
    let message = format!(
        "there is a limit on cost, but the model `{model}` has no price; add it to wf.toml, for a million tokens: \
         [models.\"{model}\"] price = {{ input = 0.5, output = 2.0 }}"
    );
    Failure::new(FailureKind::Settings, message)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::usage::Price;

    const PRICE: Option<Price> = Some(Price { input: 2.0, output: 10.0 });

    fn forecast(input_tokens: u64, output_tokens: Option<u64>) -> Forecast {
        Forecast { model: "m".to_owned(), input_tokens, output_tokens, price: PRICE }
    }

    fn tokens(key: Spender, limit: u64) -> (Spender, Limits) {
        (key, Limits { tokens: Some(limit), ..Limits::default() })
    }

    #[test]
    fn calls_at_once_with_capped_replies_never_pass_a_limit() {
        let mut most_at_once = 0;
        for seed in 0..300 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (run_limit, callee_limit, cost) = (rng.u64(1..60_000), rng.u64(1..30_000), rng.f64() * 0.3);
            let run = (Spender::Run, Limits { tokens: Some(run_limit), cost: Some(cost), ..Limits::default() });
            let budgets = [run, tokens(Spender::Callee(1), callee_limit)];
            let (mut ledger, mut open, mut is_refused) = (Ledger::default(), Vec::new(), false);
            while !is_refused || !open.is_empty() {
                let (input, cap) = (rng.u64(1..2000), rng.u64(1..2000));
                if !is_refused && rng.u8(..3) > 0 {
                    match ledger.admit(&budgets[..rng.usize(1..=2)], &forecast(input, Some(cap))) {
                        Admission::Granted(granted) => open.push((granted, Usage::new(input, rng.u64(..=cap), PRICE))),
                        Admission::Later => assert!(!open.is_empty(), "seed {seed}: it waits for nothing"),
                        Admission::Refused(_) => is_refused = true,
                    }
                } else if !open.is_empty() {
                    let (reservation, used) = open.swap_remove(rng.usize(..open.len()));
                    ledger.spend(reservation.accounts.clone(), used, Some(reservation.estimate));
                    ledger.release(reservation);
                }
                most_at_once = most_at_once.max(open.len());
            }
            let by_callee = ledger.accounts.get(&Spender::Callee(1)).map_or(0, |account| account.spent.tokens());
            assert!(ledger.total().tokens() <= run_limit && by_callee <= callee_limit, "seed {seed}");
            assert!(ledger.total().cost.unwrap_or(0.0) <= cost, "seed {seed}");
        }
        assert!(most_at_once >= 8);
    }

    #[test]
    fn uncapped_calls_near_a_limit_go_one_at_a_time() {
        let (mut ledger, budgets, call) = (Ledger::default(), [tokens(Spender::Run, 1000)], forecast(100, None));
        let Admission::Granted(first) = ledger.admit(&budgets, &call) else { panic!("the first must start") };
        assert!(matches!(ledger.admit(&budgets, &call), Admission::Later));
        ledger.release(first);
        ledger.spend([Spender::Run], Usage::new(150, 400, PRICE), Some(100));
        assert!(matches!(ledger.admit(&budgets, &call), Admission::Refused(Failure { kind: FailureKind::Limit, .. })));
    }

    #[test]
    fn a_limit_on_cost_refuses_a_model_with_no_price() {
        let budgets = [(Spender::Run, Limits { cost: Some(1.0), ..Limits::default() })];
        let admission = Ledger::default().admit(&budgets, &Forecast { price: None, ..forecast(1, None) });
        assert!(matches!(admission, Admission::Refused(failure) if failure == unpriced("m")));
    }
}
