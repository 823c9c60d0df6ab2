//! Keeps the requests to a model within its rate limits, by spacing them evenly.

use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use dashmap::DashMap;
use tokio::time::{Instant, sleep_until};

use crate::settings::Rate;

/// By endpoint and id. It is the process's, as a provider counts all of its calls together.
static PACES: LazyLock<DashMap<(String, String), Arc<Pace>>> = LazyLock::new(DashMap::new);

/// A waiting request looks again this often, as one before it may have used less than it was charged.
const LOOK_EVERY: Duration = Duration::from_millis(250);

struct Pace {
    /// Held by the request that is next, so that they start in order, and one that is cancelled takes no turn.
    line: tokio::sync::Mutex<()>,
    clock: Mutex<Clock>,
}

/// When what has been sent is paid off.
struct Clock {
    requests: Instant,
    tokens: Instant,
    /// What a reply with no cap is expected to take.
    last_reply: u64,
}

/// A request that may start, and the tokens that it was charged.
pub(super) struct Turn {
    pace: Arc<Pace>,
    rate: Rate,
    charged: u64,
}

/// How long `count` lasts at so many a minute.
fn span(count: u64, per_minute: Option<u64>) -> Duration {
    // No reported count, however wild, stops the calls for good.
    const MOST_MINUTES: f64 = 60.0;
    let minutes = per_minute.map_or(0.0, |limit| count as f64 / limit.max(1) as f64);
    Duration::from_secs_f64(minutes.min(MOST_MINUTES) * 60.0)
}

impl Clock {
    /// Charges a request and gives its tokens, or else says when to ask again.
    fn admit(&mut self, now: Instant, rate: Rate, input: u64, output: Option<u64>) -> Result<u64, Instant> {
        let free = self.requests.max(self.tokens);
        if now < free {
            return Err(free);
        }
        let charged = input.saturating_add(output.unwrap_or(self.last_reply));
        (self.requests, self.tokens) = (now + span(1, rate.requests), now + span(charged, rate.tokens));
        Ok(charged)
    }

    fn settle(&mut self, rate: Rate, charged: u64, input: u64, output: u64) {
        let owed = self.tokens + span(input.saturating_add(output), rate.tokens);
        self.tokens = owed.checked_sub(span(charged, rate.tokens)).unwrap_or(owed);
        self.last_reply = output;
    }
}

impl Pace {
    fn clock(&self) -> MutexGuard<'_, Clock> {
        self.clock.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Turn {
    /// Waits until a request of about `input` tokens, whose reply is capped at `output`, may start.
    pub(super) async fn wait(model: &(String, String), rate: Rate, input: u64, output: Option<u64>) -> Turn {
        let idle = || {
            let clock = Clock { requests: Instant::now(), tokens: Instant::now(), last_reply: 0 };
            Arc::new(Pace { line: tokio::sync::Mutex::new(()), clock: Mutex::new(clock) })
        };
        let pace = PACES.entry(model.clone()).or_insert_with(idle).clone();
        let _first_in_line = pace.line.lock().await;
        loop {
            let now = Instant::now();
            let admitted = pace.clock().admit(now, rate, input, output);
            match admitted {
                Ok(charged) => return Turn { pace: pace.clone(), rate, charged },
                Err(free) => sleep_until(free.min(now + LOOK_EVERY)).await,
            }
        }
    }

    /// Puts what the provider counted in place of the estimate.
    pub(super) fn settle(self, input: u64, output: u64) {
        self.pace.clock().settle(self.rate, self.charged, input, output);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clock(now: Instant) -> Clock {
        Clock { requests: now, tokens: now, last_reply: 0 }
    }

    #[test]
    fn no_minute_has_more_requests_than_the_limit_even_after_a_pause() {
        let (start, rate) = (Instant::now(), Rate { requests: Some(30), tokens: None });
        let mut clock = clock(start);
        let asked = (0..3000).map(|tenths| start + Duration::from_mins(10) + Duration::from_millis(tenths * 100));
        let started: Vec<Instant> = asked.filter(|now| clock.admit(*now, rate, 1, None).is_ok()).collect();
        assert_eq!(started.len(), 150);
        assert!(started.windows(31).all(|calls| calls[30] - calls[0] >= Duration::from_mins(1)));
    }

    #[test]
    fn tokens_are_charged_by_estimate_and_then_by_count() {
        let (start, rate) = (Instant::now(), Rate { requests: None, tokens: Some(600) });
        let (mut clock, after) = (clock(start), |seconds| start + Duration::from_secs(seconds));
        assert_eq!(clock.admit(start, rate, 100, Some(200)), Ok(300));
        assert_eq!(clock.admit(start, rate, 1, None), Err(after(30)));
        clock.settle(rate, 300, 100, 50);
        assert_eq!(clock.admit(start, rate, 1, None), Err(after(15)));
        assert_eq!(clock.admit(after(15), rate, 100, None), Ok(150));
    }
}
