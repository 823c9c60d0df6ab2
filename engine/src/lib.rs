//! Runs a plan: a pure scheduler, a tokio driver that performs its effects, and the journal between them.

pub mod batch;
mod driver;
mod effect;
mod event;
mod failure;
mod kept;
mod kind;
mod ledger;
mod limit;
mod past;
mod question;
mod registry;
pub mod remote;
mod replay;
mod report;
mod request;
mod run;
pub mod scheduler;
mod secrets;
pub mod store;
mod usage;

pub use driver::{Control, Controls, Host, Observer, Settlement, Traced, Tracer, WORTH_STAYING_MS};
pub use effect::{BoxFuture, Call, Effect, Forecast, Progress, Setting, Written};
pub use event::{EffectAt, Event, Outcome, Visit, What, outer_of};
pub use failure::{Failure, FailureKind};
pub use kind::{Choice, Context, Kind, Next, Output, Start};
pub use ledger::{Spender, unpriced};
pub use limit::Limit;
pub use question::{AnswerError, Question};
pub use registry::{Program, Registry};
pub use replay::{ReplayError, Replayed};
pub use report::{Report, RunError, Status, Waiting};
pub use request::{EffectRequest, Nature, OnFailure, Request, Tag, Terms};
pub use run::{Environment, Fork, Launch, Overrides, Run, StartError, Workflow, survey};
pub use secrets::{Handles, MASK, Secrets};
pub use usage::{Price, Room, Usage};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// In milliseconds since 1970.
pub fn now_ms() -> u64 {
    jiff::Timestamp::now().as_millisecond().try_into().unwrap_or(0)
}

/// What lies behind an error, whose own message often says only that a request failed.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

fn random_hex(bytes: usize) -> String {
    let mut random = vec![0; bytes];
    // Only a system too broken to run anything has no randomness. The id would then be refused as taken.
    let _ = getrandom::fill(&mut random);
    hex::encode(random)
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}
