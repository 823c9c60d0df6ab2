//! Runs a plan: a pure scheduler, a tokio driver that performs its effects, and the journal between them.

mod effect;
mod failure;
mod secrets;
mod usage;

pub use effect::{BoxFuture, Call, Effect, Forecast, Progress, Setting};
pub use failure::{Failure, FailureKind};
pub use secrets::{Handles, MASK, Secrets};
pub use usage::{Price, Usage};
