//! The tool calls of one reply. They run together, and their results go back in the order of the calls.
//! Whatever is wrong with a call becomes its result, for the model to mend.

use serde::{Deserialize, Serialize};
use wf_dsl::suggest::{listed, suggest};
use wf_dsl::{EXIT_TOOL, Plan, TRANSITION_TOOL, Text, Value, object};
use wf_engine::{Context, EffectRequest, Failure, Next, OnFailure, Question, Request, Tag};

use super::offer::HUMAN_TOOL;
use super::{Ending, Talk};
use crate::kinds::prompting;
use crate::plugins;
use crate::tools::Toolbox;

const MOST_AT_ONCE: usize = 20;
const DEFAULT_TOOL_TIMEOUT_MS: u64 = 300_000;

#[derive(Serialize, Deserialize)]
pub(super) struct Round(Vec<Call>);

#[derive(Serialize, Deserialize)]
struct Call {
    id: Value,
    /// Its entry in the agent's `tools`.
    tool: Value,
    arguments: Value,
    stage: Stage,
}

#[derive(Serialize, Deserialize)]
enum Stage {
    NeedsApproval,
    AwaitsApproval,
    Ready,
    Running,
    Done(Text),
    /// It ends the agent, unless a later call does.
    Ends(Ending),
}

fn error(why: impl std::fmt::Display) -> Stage {
    Stage::Done(format!("Error: {why}").into())
}

/// What is left of an object once the tool's `hide` is applied; none if there is nothing to apply.
fn unhidden(options: &Value, outputs: &Value) -> Option<Value> {
    let hidden = options.field("hide").as_list().filter(|_| outputs.as_object().is_some())?;
    Some(Value::object(outputs.fields().iter().filter(|(name, _)| !hidden.contains(&name.clone().into())).cloned()))
}

/// By default a workflow's one output is its text, and several are JSON.
fn after_workflow(options: &Value, outputs: Value) -> Stage {
    let outputs = unhidden(options, &outputs).unwrap_or(outputs);
    let result = options.field("result").as_str();
    let text = match outputs.fields() {
        [(_, only)] if result != Some("json") => only.to_text(),
        _ => outputs.to_text(),
    };
    if result == Some("answer") {
        Stage::Ends(Ending { text, data: None, next: Next::ByGuards })
    } else {
        Stage::Done(text)
    }
}

impl Round {
    pub(super) fn of(talk: &Talk, calls: &[Value], plan: &Plan) -> Round {
        let call = |call: &Value| {
            let id = call.field("id").clone();
            match resolve(talk, call) {
                Err(why) => Call { id, tool: Value::Null, arguments: Value::Null, stage: error(why) },
                Ok((tool, arguments)) => {
                    let callee = tool.field("workflow").as_usize().and_then(|at| plan.workflows.get(at));
                    let fixed = tool.field("options").field("with").fields().iter();
                    let arguments = fixed.fold(arguments, |arguments, (name, value)| arguments.with(name, value));
                    let stage = match callee.map(|callee| callee.inputs.bind(&arguments)) {
                        Some(Err(unfit)) => error(unfit),
                        _ if talk.arguments.field("approve").items().contains(tool.field("name")) => {
                            Stage::NeedsApproval
                        }
                        _ => Stage::Ready,
                    };
                    Call { id, tool, arguments, stage }
                }
            }
        };
        Round(calls.iter().map(call).collect())
    }

    pub(super) fn take(&mut self, position: usize, result: Result<Value, Failure>) {
        let Some(call) = self.0.get_mut(position) else { return };
        call.stage = match (&call.stage, result) {
            (_, Err(failure)) => error(failure),
            (Stage::AwaitsApproval, Ok(answer)) if answer.as_str() == Some("yes") => Stage::Ready,
            (Stage::AwaitsApproval, Ok(_)) => {
                Stage::Done("The user did not approve this call, so it was not made.".into())
            }
            (_, Ok(outputs)) if call.tool.get("workflow").is_some() => {
                after_workflow(call.tool.field("options"), outputs)
            }
            (_, Ok(result)) => {
                let (options, text) = (call.tool.field("options"), result.get("text").unwrap_or(&result).to_text());
                let parsed = options.get("hide").and_then(|_| Value::parse_json(&text).ok());
                Stage::Done(parsed.and_then(|data| unhidden(options, &data)).map_or(text, |shown| shown.to_text()))
            }
        };
    }

    /// Starts every call that can start, and says whether any is still open.
    pub(super) fn advance(&mut self, talk: &Talk, toolbox: &Toolbox, context: &mut Context<'_>) -> bool {
        let mut running = self.0.iter().filter(|call| matches!(call.stage, Stage::Running)).count();
        for (position, call) in self.0.iter_mut().enumerate() {
            let tag = Tag { step: talk.step, call: position };
            match call.stage {
                Stage::NeedsApproval => {
                    let arguments = serde_json::to_string_pretty(&call.arguments).unwrap_or_default();
                    let prompt =
                        format!("May `{}` call `{}` with {arguments}?", context.node.label(), call.tool.field("name"));
                    let question = Question { options: vec!["yes".into(), "no".into()], ..Question::new(prompt) };
                    context.request(tag, question, OnFailure::Fail);
                    call.stage = Stage::AwaitsApproval;
                }
                Stage::Ready if running < MOST_AT_ONCE => {
                    call.stage = call.start(talk, toolbox, context).map_or_else(
                        |stage| *stage,
                        |request| {
                            context.request(tag, request, OnFailure::Tell);
                            running += 1;
                            Stage::Running
                        },
                    );
                }
                _ => {}
            }
        }
        self.0.iter().any(|call| !matches!(call.stage, Stage::Done(_) | Stage::Ends(_)))
    }

    /// Adds the results to the conversation, and gives the last ending that was asked for.
    pub(super) fn close(self, messages: &mut Vec<Value>) -> Option<Ending> {
        let last = self.0.iter().rposition(|call| matches!(call.stage, Stage::Ends(_)));
        let mut ending = None;
        for (position, Call { id, stage, .. }) in self.0.into_iter().enumerate() {
            let result = match stage {
                Stage::Done(result) if !result.is_empty() => result,
                Stage::Ends(chosen) if Some(position) == last => {
                    ending = Some(chosen);
                    "Done.".into()
                }
                Stage::Ends(_) => "A later call took its place.".into(),
                _ => "(nothing)".into(),
            };
            messages.push(prompting::message("tool", result).with("tool_call_id", id));
        }
        ending
    }
}

impl Call {
    /// The request that makes this call; or, if it needs none, how it turned out.
    fn start(&self, talk: &Talk, toolbox: &Toolbox, context: &Context<'_>) -> Result<Request, Box<Stage>> {
        let message = self.arguments.field("message").to_text();
        let ends = |next| {
            talk.ending(message.clone(), next).map_or_else(|why| error(prompting::correction(&why)), Stage::Ends)
        };
        if let Some(workflow) = self.tool.field("workflow").as_usize() {
            return Ok(Request::Workflow { workflow, input: self.arguments.clone() });
        }
        let workspace = talk.arguments.get("workspace").unwrap_or(context.workspace);
        let timeout_ms = Some(talk.arguments.field("tool_timeout").as_u64().unwrap_or(DEFAULT_TOOL_TIMEOUT_MS));
        if self.tool.get("plugin").is_some() {
            let request = plugins::request(&self.tool, &self.arguments, workspace, true, context).map_err(error)?;
            return Ok(EffectRequest { timeout_ms, ..request }.into());
        }
        Err(Box::new(match &*self.tool.field("name").to_text() {
            TRANSITION_TOOL => {
                match talk.choices.iter().find(|choice| self.arguments.field("state").as_str() == Some(&choice.name)) {
                    Some(_) if self.arguments.field("message").is_null() => error("`message` is missing"),
                    Some(choice) => ends(Next::Route(choice.route)),
                    None => {
                        let states = listed(talk.choices.iter().map(|choice| &choice.name), "or");
                        error(format!(
                            "you cannot move to `{}` from here; `state` must be {states}",
                            self.arguments.field("state")
                        ))
                    }
                }
            }
            EXIT_TOOL => ends(if talk.choices.is_empty() { Next::ByGuards } else { Next::End }),
            HUMAN_TOOL => match self.arguments.field("prompt").to_text() {
                prompt if prompt.trim().is_empty() => error("`prompt` is missing"),
                prompt => return Ok(Question::new(prompt).into()),
            },
            _ => {
                let request = toolbox.request(&self.tool, &self.arguments, workspace, true);
                return Ok(EffectRequest { timeout_ms, ..request }.into());
            }
        }))
    }
}

/// The tool that a call names, and its arguments.
fn resolve(talk: &Talk, call: &Value) -> Result<(Value, Value), String> {
    let mut arguments = Value::parse_json(&call.field("arguments").to_text())
        .map_err(|error| format!("the arguments are not valid JSON ({error}); call it again"))?;
    if arguments.as_object().is_none() && !arguments.is_null() {
        return Err("the arguments must be a JSON object".to_owned());
    }
    let written = call.field("name").to_text();
    let name = match talk.arguments.field("tool_separator").as_str().and_then(|separator| written.split_once(separator))
    {
        Some((TRANSITION_TOOL, state)) => {
            if state != TRANSITION_TOOL {
                arguments = arguments.with("state", state);
            }
            TRANSITION_TOOL
        }
        Some((_, function)) => function,
        None => &written,
    };
    if name == TRANSITION_TOOL && !talk.choices.is_empty() {
        return Ok((object! {"name": name}, arguments));
    }
    let listed = talk
        .arguments
        .field("tools")
        .items()
        .iter()
        .find(|tool| tool.field("name").as_str() == Some(name) && name != TRANSITION_TOOL);
    let offered = || talk.tools.items().iter().map(|tool| tool.field("name").to_text());
    listed
        .map(|tool| (tool.clone(), arguments))
        .ok_or_else(|| format!("there is no tool `{written}`; {}", suggest(name, "tools", offered())))
}
