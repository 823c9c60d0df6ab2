//! Calls that wait for a person's `yes`: in a run that always asks, those that publish, delete or pay.

use serde::{Deserialize, Serialize};
use wf_dsl::Value;
use wf_dsl::catalogue::Signature;
use wf_engine::{Context, Failure, FailureKind, Kind, Output, Question, Start, Tag};

use crate::mcp;
use crate::plugins::ALWAYS_ASK;
use crate::tools::Toolbox;

pub(super) fn question(tool: &str, arguments: &Value, context: &Context<'_>) -> Question {
    let arguments = serde_json::to_string_pretty(arguments).unwrap_or_default();
    Question::yes_or_no(format!("May `{}` call `{tool}` with {arguments}?", context.node.label()))
}

/// A kind that makes one call, with no agent around it to ask first.
pub(super) struct Asking<K>(pub(super) K, pub(super) Toolbox);

/// Each of the first two holds the node's arguments.
#[derive(Serialize, Deserialize)]
pub(super) enum Stage<State> {
    /// What its MCP server says of the tool.
    Listing(Value),
    Approval(Value),
    Calling(State),
}

type Begun<K> = Result<Start<Stage<<K as Kind>::State>>, Failure>;

impl<K: Kind> Asking<K> {
    fn ask_or_call(&self, arguments: Value, is_destructive: bool, context: &mut Context<'_>) -> Begun<K> {
        let with = arguments.field("with");
        let is_declared = || arguments.field(ALWAYS_ASK).is_true() || self.1.always_asks(&arguments, with);
        if !(context.always_asks && (is_destructive || is_declared())) {
            return self.call(arguments, context);
        }
        let name = arguments.get("name").map_or_else(|| "its script".into(), Value::to_text);
        context.wait_for(question(&name, with, context));
        Ok(Start::Waiting(Stage::Approval(arguments)))
    }

    fn call(&self, arguments: Value, context: &mut Context<'_>) -> Begun<K> {
        Ok(self.0.start(arguments, context)?.map(Stage::Calling))
    }
}

impl<K: Kind> Kind for Asking<K> {
    type State = Stage<K::State>;

    fn signature(&self) -> Signature {
        self.0.signature()
    }

    fn start(&self, arguments: Value, context: &mut Context<'_>) -> Begun<K> {
        match context.always_asks.then(|| mcp::listing(&vec![arguments.clone()].into(), true)).flatten() {
            Some(listing) => {
                context.wait_for(listing);
                Ok(Start::Waiting(Stage::Listing(arguments)))
            }
            None => self.ask_or_call(arguments, false, context),
        }
    }

    fn step(
        &self,
        stage: &mut Self::State,
        tag: Tag,
        result: Result<Value, Failure>,
        context: &mut Context<'_>,
    ) -> Result<Option<Output>, Failure> {
        let begun = match stage {
            Stage::Calling(state) => return self.0.step(state, tag, result, context),
            Stage::Listing(arguments) => {
                let is_destructive = result?.field(&arguments.field("name").to_text()).field(ALWAYS_ASK).is_true();
                self.ask_or_call(arguments.clone(), is_destructive, context)?
            }
            Stage::Approval(arguments) => match result?.as_str() {
                Some("yes") => self.call(arguments.clone(), context)?,
                _ => {
                    return Err(Failure::new(
                        FailureKind::Tool,
                        "the user did not approve this call, so it was not made",
                    ));
                }
            },
        };
        match begun {
            Start::Finished(output) => return Ok(Some(output)),
            Start::Waiting(next) => *stage = next,
        }
        Ok(None)
    }
}
