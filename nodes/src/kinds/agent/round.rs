//! The tool calls of one reply. They run together, and their results go back in the order of the calls.

use serde::{Deserialize, Serialize};
use wf_dsl::{Text, Value, object};
use wf_engine::{Context, Failure, OnFailure, Tag};

use super::call::{Call, Outcome, Started};
use super::team::{self, Delegation};
use super::{Ending, Talk, hooks, own_tools};
use crate::kinds::approval;
use crate::kinds::prompting::message;
use crate::tools::Toolbox;

const MOST_AT_ONCE: usize = 20;

// One call may make several requests, which these tell apart.
const OWN_SLOT: usize = 0;
const BEFORE_SLOT: usize = 1;
const AFTER_SLOT: usize = 2;
const FIRST_CHILD_SLOT: usize = 3;

#[derive(Serialize, Deserialize)]
pub(super) struct Round {
    calls: Vec<Open>,
    is_in_order: bool,
    /// What members that share the agent's history have added to it.
    shared: Vec<Value>,
    /// Each follows the result of the call at its position.
    notes: Vec<(usize, Text)>,
}

#[derive(Serialize, Deserialize)]
struct Open {
    id: Value,
    call: Call,
    stage: Stage,
}

#[derive(Serialize, Deserialize)]
enum Stage {
    NeedsApproval,
    AwaitsApproval,
    Approved,
    InHooksBefore,
    Ready,
    Running,
    Delegating(Box<Delegation>),
    AwaitsTasks,
    Returned(Value),
    Ran(Outcome),
    InHooksAfter(Outcome),
    Done(Outcome),
}

/// Where a call stands among those of its reply.
#[derive(Clone, Copy)]
struct Place {
    step: usize,
    position: usize,
    of: usize,
}

impl Place {
    fn tag(self, slot: usize) -> Tag {
        Tag { step: self.step, call: self.position + slot * self.of }
    }
}

impl Round {
    pub(super) fn of(talk: &Talk, calls: &[Value], toolbox: &Toolbox, context: &Context<'_>) -> Round {
        let (mut made, mut is_answered) = (talk.calls_made - calls.len(), false);
        let must_ask = |call: &Call| context.always_asks && toolbox.always_asks(&call.tool, &call.arguments);
        let open = |written: &Value| {
            made += 1;
            let id = written.field("id").clone();
            let resolved = match is_answered {
                true => Err("it was not made, as the final answer came before it".to_owned()),
                false => Call::resolve(talk, written, context),
            };
            let allowed = resolved.and_then(|call| {
                is_answered = own_tools::is(&call.tool, own_tools::FINAL_ANSWER);
                team::afford("tool_calls", made, context)
                    .err()
                    .filter(|_| !is_answered)
                    .map_or(Ok(call), |over| Err(over.message))
            });
            match allowed {
                Err(why) => Open { id, call: Call::default(), stage: Stage::Done(Outcome::error(why)) },
                Ok(call) if call.needs_approval(talk) || must_ask(&call) => {
                    Open { id, call, stage: Stage::NeedsApproval }
                }
                Ok(call) => Open { id, call, stage: Stage::Approved },
            }
        };
        let calls: Vec<Open> = calls.iter().map(open).collect();
        let is_in_order = talk.arguments.field("in_order").is_true()
            || calls.iter().any(|open| team::shares_history(talk, &open.call));
        Round { calls, is_in_order, shared: Vec::new(), notes: Vec::new() }
    }

    /// What the workflows of `notes` are told of each call, with its position.
    pub(super) fn subjects(&self) -> Vec<(usize, Value)> {
        let is_heard = |call: &Call| !call.tool.is_null() && !own_tools::is(&call.tool, own_tools::FINAL_ANSWER);
        let subject = |open: &Open| {
            details(&open.call, if let Stage::Done(outcome) = &open.stage { Some(outcome) } else { None })
        };
        let heard = self.calls.iter().enumerate().filter(|(_, open)| is_heard(&open.call));
        heard.map(|(position, open)| (position, subject(open))).collect()
    }

    pub(super) fn add_notes(&mut self, notes: Vec<(usize, Text)>) {
        self.notes.extend(notes);
    }

    pub(super) fn take(&mut self, tag: Tag, result: Result<Value, Failure>, context: &mut Context<'_>) {
        let count = self.calls.len().max(1);
        let Some(open) = self.calls.get_mut(tag.call % count) else { return };
        open.stage = match (std::mem::replace(&mut open.stage, Stage::Running), result) {
            (Stage::InHooksBefore, result) => {
                hooks::report(result, context);
                Stage::Ready
            }
            (Stage::InHooksAfter(outcome), result) => {
                hooks::report(result, context);
                Stage::Done(outcome)
            }
            (Stage::Delegating(mut delegation), result) => {
                delegation.take((tag.call / count).saturating_sub(FIRST_CHILD_SLOT), result, &mut self.shared);
                Stage::Delegating(delegation)
            }
            (Stage::AwaitsApproval, Ok(answer)) if answer.as_str() == Some("yes") => Stage::Approved,
            (Stage::AwaitsApproval, _) => {
                Stage::Done(Outcome::Says("The user did not approve this call, so it was not made.".into()))
            }
            (_, Err(failure)) => Stage::Ran(Outcome::error(failure)),
            (_, Ok(result)) => Stage::Returned(result),
        };
    }

    /// Takes every call as far as it can go, and says whether any is still open.
    pub(super) fn advance(&mut self, talk: &mut Talk, toolbox: &Toolbox, context: &mut Context<'_>) -> bool {
        let is_busy = |open: &Open| {
            use Stage::{Delegating, InHooksAfter, InHooksBefore, Running};
            matches!(open.stage, InHooksBefore | Running | Delegating(_) | InHooksAfter(_))
        };
        let (of, mut busy, mut is_open) =
            (self.calls.len(), self.calls.iter().filter(|open| is_busy(open)).count(), false);
        for (position, open) in self.calls.iter_mut().enumerate() {
            if is_open && self.is_in_order {
                break;
            }
            busy -= usize::from(is_busy(open));
            if busy < MOST_AT_ONCE || !matches!(open.stage, Stage::Approved) {
                open.advance(Place { step: talk.step, position, of }, talk, &self.shared, toolbox, context);
            }
            busy += usize::from(is_busy(open));
            is_open |= !matches!(open.stage, Stage::Done(_));
        }
        is_open
    }

    /// Adds the results to the conversation, and gives the last ending that was asked for.
    pub(super) fn close(self, messages: &mut Vec<Value>) -> Option<Ending> {
        let last = self.calls.iter().rposition(|open| matches!(open.stage, Stage::Done(Outcome::Ends(_))));
        let mut ending = None;
        for (position, Open { id, stage, .. }) in self.calls.into_iter().enumerate() {
            let result = match stage {
                Stage::Done(Outcome::Says(result)) if !result.is_empty() => result,
                Stage::Done(Outcome::Ends(chosen)) if Some(position) == last => {
                    // The agent may go on, and has not seen what its member answered.
                    let result: Text =
                        if chosen.transferred_to.is_some() { chosen.text.clone() } else { "Done.".into() };
                    ending = Some(chosen);
                    result
                }
                Stage::Done(Outcome::Ends(_)) => "A later call took its place.".into(),
                _ => "(nothing)".into(),
            };
            let notes = self.notes.iter().filter(|(at, _)| *at == position);
            let result = notes.fold(result, |result, (_, note)| format!("{result}\n\n{note}").into());
            messages.push(message("tool", result).with("tool_call_id", id));
        }
        let hands_back =
            (!self.shared.is_empty() && ending.is_none()).then(|| message("user", "It is your turn again."));
        messages.extend(self.shared.into_iter().chain(hands_back));
        ending
    }
}

impl Open {
    fn advance(
        &mut self,
        place: Place,
        talk: &mut Talk,
        shared: &[Value],
        toolbox: &Toolbox,
        context: &mut Context<'_>,
    ) {
        let call = &self.call;
        loop {
            self.stage = match std::mem::replace(&mut self.stage, Stage::Running) {
                Stage::NeedsApproval => {
                    let question = approval::question(&call.name(), &call.arguments, context);
                    context.request(place.tag(OWN_SLOT), question, OnFailure::Fail);
                    Stage::AwaitsApproval
                }
                Stage::Approved if ask_hooks(call, None, place.tag(BEFORE_SLOT), talk, context) => Stage::InHooksBefore,
                Stage::Approved | Stage::Ready => match call.start(talk, toolbox, context) {
                    Started::Done(outcome) => Stage::Ran(outcome),
                    Started::AwaitsTasks => Stage::AwaitsTasks,
                    Started::Delegates(delegation) => Stage::Delegating(delegation.into()),
                    Started::Asks(request) => {
                        context.request(place.tag(OWN_SLOT), request, OnFailure::Tell);
                        Stage::Running
                    }
                },
                Stage::Delegating(mut delegation) => {
                    match delegation.advance(talk, shared, |child| place.tag(FIRST_CHILD_SLOT + child), context) {
                        Some(outcome) => Stage::Ran(outcome),
                        None => return self.stage = Stage::Delegating(delegation),
                    }
                }
                Stage::AwaitsTasks => match talk.tasks.check(&call.arguments) {
                    Some(outcome) => Stage::Ran(outcome),
                    None => return self.stage = Stage::AwaitsTasks,
                },
                Stage::Returned(result) => Stage::Ran(call.outcome(talk, &result)),
                Stage::Ran(outcome) if ask_hooks(call, Some(&outcome), place.tag(AFTER_SLOT), talk, context) => {
                    Stage::InHooksAfter(outcome)
                }
                Stage::Ran(outcome) => Stage::Done(outcome),
                waiting => return self.stage = waiting,
            };
        }
    }
}

fn details(call: &Call, outcome: Option<&Outcome>) -> Value {
    let details = object! {"tool_name": call.name(), "tool_args": &call.arguments};
    outcome.into_iter().fold(details, |details, outcome| details.with("tool_result", outcome.text().clone()))
}

/// Starts the hooks that come before a call, or after it if it has its outcome. Says whether there are any.
fn ask_hooks(call: &Call, outcome: Option<&Outcome>, tag: Tag, talk: &Talk, context: &mut Context<'_>) -> bool {
    let events: &[&str] = match (outcome, team::is_delegation(&call.tool)) {
        _ if own_tools::is(&call.tool, own_tools::FINAL_ANSWER) => return false,
        (None, false) => &["PreToolUse"],
        (None, true) => &["PreToolUse", "SubagentStart"],
        (Some(_), false) => &["PostToolUse"],
        (Some(_), true) => &["SubagentStop", "PostToolUse"],
    };
    match talk.hooks(events, &details(call, outcome), context) {
        Ok(hooks) => hooks.map(|hooks| context.request(tag, hooks, OnFailure::Tell)).is_some(),
        Err(failure) => {
            hooks::report(Err(failure), context);
            false
        }
    }
}
