//! `agent`: a model that calls tools until it has an answer, or has chosen where the workflow goes next.
//!
//! A *step* is one request to the model or to a person. A *round* is all the tool calls of one reply.

mod condense;
mod memory;
mod offer;
mod round;
mod signature;

use serde::{Deserialize, Serialize};
use wf_dsl::catalogue::Signature;
use wf_dsl::{TRANSITION_TOOL, Text, Value, object};
use wf_engine::{Choice, Context, Failure, FailureKind, Kind, Next, OnFailure, Output, Question, Request, Start, Tag};

use super::prompting::{self, message};
use crate::mcp;
use crate::model::assistant_message;
use crate::tools::Toolbox;
pub(super) use offer::own_tools;

const DEFAULT_MAX_STEPS: usize = 25;

pub(super) struct Agent(pub(super) Toolbox);

#[derive(Serialize, Deserialize)]
pub(super) struct Talk {
    arguments: Value,
    /// Empty unless it chooses its route.
    choices: Vec<Choice>,
    system: String,
    /// As the model is told of them.
    tools: Value,
    /// Without the system prompt.
    messages: Vec<Value>,
    step: usize,
    /// How many replies count against `max_steps`.
    replies: usize,
    misfits: usize,
    awaits: Awaits,
}

#[derive(Default, Serialize, Deserialize)]
enum Awaits {
    #[default]
    Reply,
    /// What the tools of MCP servers take.
    Listing,
    Round(round::Round),
    Summary(condense::Part),
    /// A person has interrupted it.
    Instruction,
    /// With `converse`: a person's answer to a reply, which is the ending unless the agent must choose a route.
    Turn(Option<Ending>),
}

#[derive(Clone, Serialize, Deserialize)]
struct Ending {
    text: Text,
    data: Option<Value>,
    next: Next,
}

type Stepped = Result<Option<Output>, Failure>;

impl Kind for Agent {
    type State = Talk;

    fn signature(&self) -> Signature {
        signature::signature()
    }

    fn start(&self, arguments: Value, context: &mut Context<'_>) -> Result<Start<Talk>, Failure> {
        let arguments = prompting::for_attempt(arguments, context);
        let choices = std::mem::take(&mut context.choices);
        let mut talk = Talk {
            system: prompting::system(
                &arguments,
                if choices.is_empty() { "Your final answer" } else { "The `message` of your transition" },
            ),
            tools: offer::offered(&self.0, &arguments, &Value::Null, &choices, context.plan),
            messages: memory::opening(&arguments, context)?,
            arguments,
            choices,
            step: 0,
            replies: 0,
            misfits: 0,
            awaits: Awaits::Reply,
        };
        let begun = match mcp::listing(talk.arguments.field("tools")) {
            Some(listing) => talk.await_one(Awaits::Listing, listing.into(), OnFailure::Fail, context),
            None => talk.go_on(context),
        };
        Ok(begun?.map_or(Start::Waiting(talk), Start::Finished))
    }

    fn step(&self, talk: &mut Talk, tag: Tag, result: Result<Value, Failure>, context: &mut Context<'_>) -> Stepped {
        match (std::mem::take(&mut talk.awaits), result) {
            (Awaits::Round(mut round), result) => {
                round.take(tag.call, result);
                talk.play(round, &self.0, context)
            }
            (Awaits::Reply, Err(failure)) if failure.kind == FailureKind::Interrupted => {
                talk.replies -= 1;
                talk.ask_person(
                    Awaits::Instruction,
                    "What should the agent do? An empty line lets it go on.".into(),
                    context,
                )
            }
            (_, Err(failure)) => Err(failure),
            (Awaits::Listing, Ok(listed)) => {
                talk.tools = offer::offered(&self.0, &talk.arguments, &listed, &talk.choices, context.plan);
                talk.go_on(context)
            }
            (Awaits::Reply, Ok(reply)) => talk.hear(&reply, &self.0, context),
            (Awaits::Summary(part), Ok(reply)) => {
                let done = condense::replace(&mut talk.messages, part, &reply.field("text").to_text());
                talk.ask_model(done, context)
            }
            (Awaits::Turn(ending), Ok(line)) if line.to_text().trim().is_empty() => match ending {
                Some(ending) => Ok(Some(talk.end(ending, context))),
                None => talk.ask_for_transition(context),
            },
            (awaited @ (Awaits::Instruction | Awaits::Turn(_)), Ok(line)) => {
                if matches!(awaited, Awaits::Turn(_)) {
                    talk.replies = 0;
                }
                talk.messages.extend((!line.to_text().trim().is_empty()).then(|| message("user", line)));
                talk.go_on(context)
            }
        }
    }

    /// It keeps its conversation, and gets as many steps again.
    fn again(&self, talk: &mut Talk, context: &mut Context<'_>) {
        (talk.replies, talk.misfits) = (0, 0);
        let _ = talk.go_on(context);
    }
}

impl Talk {
    fn go_on(&mut self, context: &mut Context<'_>) -> Stepped {
        let max_steps =
            self.arguments.get("max_steps").map_or(DEFAULT_MAX_STEPS, |steps| steps.as_usize().unwrap_or(0));
        if self.replies < max_steps {
            return self.ask_model(condense::Progress::default(), context);
        }
        let on_running_out = self.arguments.field("out_of_steps");
        let ran_out = format!("`{}` has made its {max_steps} model calls without finishing", context.node.label());
        let Some(text) = on_running_out.get("text") else {
            let why = on_running_out
                .get("fail")
                .map_or_else(|| format!("{ran_out}; raise its `max_steps`"), Value::to_string);
            return Err(Failure::new(FailureKind::Steps, why));
        };
        context.warn(ran_out);
        self.messages.push(message("assistant", text));
        Ok(Some(self.end(Ending { text: text.to_text(), data: None, next: Next::ByGuards }, context)))
    }

    /// Asks for the next reply; or first, if the conversation has grown too long, for a summary.
    fn ask_model(&mut self, condensed: condense::Progress, context: &mut Context<'_>) -> Stepped {
        if let Some((part, request)) = condense::next(&self.arguments, &self.messages, condensed) {
            return self.await_one(Awaits::Summary(part), request.into(), OnFailure::Fail, context);
        }
        self.replies += 1;
        let request = prompting::request(&self.arguments, &self.system, &self.messages, &self.tools);
        self.await_one(Awaits::Reply, request.into(), OnFailure::FailUnlessInterrupted, context)
    }

    fn ask_person(&mut self, awaits: Awaits, prompt: Text, context: &mut Context<'_>) -> Stepped {
        self.await_one(awaits, Question::new(prompt).into(), OnFailure::Fail, context)
    }

    fn await_one(
        &mut self,
        awaits: Awaits,
        request: Request,
        on_failure: OnFailure,
        context: &mut Context<'_>,
    ) -> Stepped {
        self.step += 1;
        self.awaits = awaits;
        context.request(Tag { step: self.step, call: 0 }, request, on_failure);
        Ok(None)
    }

    fn hear(&mut self, reply: &Value, toolbox: &Toolbox, context: &mut Context<'_>) -> Stepped {
        let (text, calls) = (reply.field("text").to_text(), reply.field("calls").items());
        let is_blank = text.trim().is_empty();
        // Some providers refuse an assistant message with nothing in it.
        self.messages.extend((!is_blank || !calls.is_empty()).then(|| assistant_message(reply)));
        if !calls.is_empty() {
            let round = round::Round::of(self, calls, context.plan);
            return self.play(round, toolbox, context);
        }
        if !self.choices.is_empty() {
            return match self.arguments.field("converse").is_true() && !is_blank {
                true => self.ask_person(Awaits::Turn(None), text, context),
                false => self.ask_for_transition(context),
            };
        }
        let lenient = prompting::any_data(&self.arguments, &text, context);
        let ending = lenient.map(|data| Ok(Ending { text: text.clone(), data: Some(data), next: Next::ByGuards }));
        match ending.unwrap_or_else(|| self.ending(text.clone(), Next::ByGuards)) {
            Ok(ending) if self.arguments.field("converse").is_true() => {
                self.ask_person(Awaits::Turn(Some(ending)), text, context)
            }
            Ok(ending) => Ok(Some(self.end(ending, context))),
            Err(why) => {
                self.messages.push(message("user", prompting::correction(&why)));
                prompting::count_misfit(&mut self.misfits, &why, reply.field("text"))?;
                self.go_on(context)
            }
        }
    }

    fn ask_for_transition(&mut self, context: &mut Context<'_>) -> Stepped {
        let states = wf_dsl::suggest::listed(self.choices.iter().map(|choice| &choice.name), "or");
        self.messages.push(message(
            "user",
            format!("Go on with your work. When it is done, call `{TRANSITION_TOOL}` to move to {states}."),
        ));
        self.go_on(context)
    }

    /// Starts what the round can, and when every call has its result, goes on.
    fn play(&mut self, mut round: round::Round, toolbox: &Toolbox, context: &mut Context<'_>) -> Stepped {
        if round.advance(self, toolbox, context) {
            self.awaits = Awaits::Round(round);
            return Ok(None);
        }
        match round.close(&mut self.messages) {
            Some(ending) => Ok(Some(self.end(ending, context))),
            None => self.go_on(context),
        }
    }

    /// An ending with this text, or why the text does not fit the schema.
    fn ending(&self, text: Text, next: Next) -> Result<Ending, String> {
        let data = self.arguments.get("schema").map(|schema| prompting::data(schema, &text)).transpose()?;
        Ok(Ending { text, data, next })
    }

    fn end(&mut self, Ending { text, data, next }: Ending, context: &mut Context<'_>) -> Output {
        if let Some(choice) = self.choices.iter().find(|choice| Next::Route(choice.route) == next) {
            memory::post(context, &choice.name, &text);
        }
        let value = object! {"text": text, "messages": std::mem::take(&mut self.messages)};
        Output { value: data.into_iter().fold(value, |value, data| value.with("data", data)), next }
    }
}
