//! The kind `agent`, which is the loop around a model unless it has a `backend`.

use serde::{Deserialize, Serialize};
use wf_dsl::Value;
use wf_dsl::catalogue::Signature;
use wf_engine::{Context, Failure, Kind, Start, Tag};

use super::outside::Exchange;
use super::{Agent, Stepped, Talk, signature};

pub(in crate::kinds) struct AnyAgent {
    pub(in crate::kinds) own: Agent,
    /// What `backend` may name.
    pub(in crate::kinds) backends: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(in crate::kinds) enum State {
    Own(Box<Talk>),
    Outside(Box<Exchange>),
}

impl Kind for AnyAgent {
    type State = State;

    fn signature(&self) -> Signature {
        signature::signature(&self.backends)
    }

    fn start(&self, arguments: Value, context: &mut Context<'_>) -> Result<Start<State>, Failure> {
        if arguments.get("backend").is_some() {
            return Ok(Start::Waiting(State::Outside(Exchange::start(arguments, context)?.into())));
        }
        Ok(self.own.start(arguments, context)?.map(|talk| State::Own(talk.into())))
    }

    fn step(&self, state: &mut State, tag: Tag, result: Result<Value, Failure>, context: &mut Context<'_>) -> Stepped {
        match state {
            State::Own(talk) => self.own.step(talk, tag, result, context),
            State::Outside(exchange) => exchange.step(result, context),
        }
    }

    fn again(&self, state: &mut State, context: &mut Context<'_>) {
        match state {
            State::Own(talk) => Agent::again(talk, context),
            State::Outside(exchange) => exchange.again(context),
        }
    }
}
