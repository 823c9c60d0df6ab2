//! `agent`: a model that calls tools until it has an answer, or has chosen where the workflow goes next.
//!
//! A *step* is one request to the model or to a person. A *round* is all the tool calls of one reply.

mod backend;
mod background;
mod call;
mod condense;
mod ending;
mod hooks;
mod in_text;
mod memory;
pub(crate) mod notes;
mod offer;
mod outside;
mod own_tools;
mod prompts;
mod round;
mod rules;
mod signature;
mod skills;
mod team;
pub(crate) mod window;

use serde::{Deserialize, Serialize};
use wf_dsl::{TRANSITION_TOOL, Text, Value};
use wf_engine::{Choice, Context, Failure, FailureKind, Next, OnFailure, Output, Question, Request, Start, Tag};

use super::prompting::{self, message};
use crate::mcp;
use crate::model::assistant_message;
use crate::tools::Toolbox;
use ending::{Closing, Ending};
use in_text::Calling;
use notes::Then;
pub(crate) use own_tools::{NAMES as OWN_TOOLS, signatures as own_tools};
pub(super) use {backend::AnyAgent, hooks::RunHooks, rules::Rules, skills::ReadSkills};

const DEFAULT_MAX_STEPS: usize = 25;

pub(super) struct Agent(pub(super) Toolbox);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Talk {
    arguments: Value,
    /// Empty unless it chooses its route.
    choices: Vec<Choice>,
    system: String,
    /// All that it can call: the entries of its `tools`, and those that its team, skills and servers bring.
    entries: Vec<Value>,
    /// Those entries, as the model is told of them.
    tools: Value,
    skills: Vec<Value>,
    /// Without the system prompt.
    messages: Vec<Value>,
    step: usize,
    /// How many replies count against `max_steps`.
    replies: usize,
    /// Beyond `max_steps`, so that it can answer what came after its last one.
    spare_steps: usize,
    misfits: usize,
    calls_made: usize,
    tasks: background::Tasks,
    notes_asked: usize,
    /// `before_answer` comes once, so that a note cannot make a loop.
    has_offered_answer: bool,
    awaits: Awaits,
}

#[derive(Default, Serialize, Deserialize)]
enum Awaits {
    #[default]
    Reply,
    /// What the tools of MCP servers take.
    Listing,
    Rules,
    Skills,
    StartHooks,
    Round(round::Round),
    Notes(notes::Hearing),
    Summary(condense::Part),
    /// A person has interrupted it.
    Instruction,
    /// With `converse`: a person's answer to a reply, which is the ending unless the agent must choose a route.
    Turn(Option<Ending>),
    /// It would end, but work that it has delegated still runs.
    Tasks,
    EndHooks(Closing),
}

type Stepped = Result<Option<Output>, Failure>;

impl Agent {
    fn start(&self, arguments: Value, context: &mut Context<'_>) -> Result<Start<Talk>, Failure> {
        let arguments = team::with_history(prompting::for_attempt(arguments, context), context);
        team::check_approvals(&arguments)?;
        let choices = std::mem::take(&mut context.choices);
        let mut talk = Talk {
            system: prompting::system(
                &arguments,
                if choices.is_empty() { "Your final answer" } else { "The `message` of your transition" },
            ),
            entries: arguments.field("tools").items().iter().cloned().chain(team::entries(&arguments)).collect(),
            messages: memory::opening(&arguments, context)?,
            arguments,
            choices,
            ..Talk::default()
        };
        let begun = match mcp::listing(talk.arguments.field("tools"), context.always_asks) {
            Some(listing) => talk.await_one(Awaits::Listing, listing.into(), OnFailure::Fail, context),
            None => talk.read_rules(&self.0, context),
        };
        Ok(begun?.map_or(Start::Waiting(talk), Start::Finished))
    }

    fn step(&self, talk: &mut Talk, tag: Tag, result: Result<Value, Failure>, context: &mut Context<'_>) -> Stepped {
        if talk.tasks.has(tag) {
            talk.tasks.take(tag, result);
            return talk.after_task(&self.0, context).or_else(|failure| talk.fail(failure, context));
        }
        match std::mem::take(&mut talk.awaits) {
            Awaits::EndHooks(closing) => {
                hooks::report(result, context);
                talk.close(closing, context)
            }
            awaited => talk.take(awaited, tag, result, &self.0, context).or_else(|failure| talk.fail(failure, context)),
        }
    }

    /// It keeps its conversation, and gets as many steps again.
    fn again(talk: &mut Talk, context: &mut Context<'_>) {
        (talk.replies, talk.spare_steps, talk.misfits, talk.calls_made) = (0, 0, 0, 0);
        let _ = talk.go_on(context);
    }
}

impl Talk {
    fn take(
        &mut self,
        awaited: Awaits,
        tag: Tag,
        result: Result<Value, Failure>,
        toolbox: &Toolbox,
        context: &mut Context<'_>,
    ) -> Stepped {
        match (awaited, result) {
            (Awaits::Round(mut round), result) => {
                round.take(tag, result, context);
                self.play(round, toolbox, context)
            }
            (Awaits::Notes(hearing), result) => self.take_note(hearing, tag, result, toolbox, context),
            (Awaits::StartHooks, result) => {
                hooks::report(result, context);
                self.go_on(context)
            }
            (Awaits::Reply, Err(failure)) if failure.kind == FailureKind::Interrupted => {
                self.replies -= 1;
                if context.has_messages() {
                    return self.go_on(context);
                }
                self.await_one(Awaits::Instruction, Question::instruction().into(), OnFailure::Fail, context)
            }
            (_, Err(failure)) => Err(failure),
            (Awaits::Listing, Ok(listed)) => {
                self.entries = mcp::completed(&self.entries, self.arguments.field("approve"), &listed)?;
                self.read_rules(toolbox, context)
            }
            (Awaits::Rules, Ok(files)) => {
                self.instruct(rules::instructions(&files));
                self.read_skills(toolbox, context)
            }
            (Awaits::Skills, Ok(found)) => {
                self.learn(&found, context);
                self.begin(toolbox, context)
            }
            (Awaits::Reply, Ok(reply)) => self.hear(&reply, toolbox, context),
            (Awaits::Summary(part), Ok(reply)) => {
                let done = condense::replace(&mut self.messages, part, &reply.field("text").to_text());
                self.ask_model(done, context)
            }
            (Awaits::Turn(ending), Ok(line)) if line.to_text().trim().is_empty() => match ending {
                Some(ending) => self.end(ending, context),
                None => self.ask_for_transition(context),
            },
            (awaited @ (Awaits::Instruction | Awaits::Turn(_)), Ok(line)) => {
                if matches!(awaited, Awaits::Turn(_)) {
                    self.replies = 0;
                }
                self.messages.extend((!line.to_text().trim().is_empty()).then(|| message("user", line)));
                self.go_on(context)
            }
            (Awaits::Tasks | Awaits::EndHooks(_), Ok(_)) => Err(Failure::bug("an agent got what it did not ask for")),
        }
    }

    fn read_rules(&mut self, toolbox: &Toolbox, context: &mut Context<'_>) -> Stepped {
        match self.arguments.field("rules").is_true().then(|| rules::request(self.workspace(context))) {
            Some(request) => self.await_one(Awaits::Rules, request.into(), OnFailure::Fail, context),
            None => self.read_skills(toolbox, context),
        }
    }

    fn read_skills(&mut self, toolbox: &Toolbox, context: &mut Context<'_>) -> Stepped {
        match skills::request(&self.arguments) {
            Some(request) => self.await_one(Awaits::Skills, request.into(), OnFailure::Fail, context),
            None => self.begin(toolbox, context),
        }
    }

    /// All that it can call is now known.
    fn begin(&mut self, toolbox: &Toolbox, context: &mut Context<'_>) -> Stepped {
        self.tools = offer::offered(toolbox, self, context.plan);
        self.instruct(Calling::of(&self.arguments).instructions(&self.tools));
        match self.hooks(&["TaskStart"], &Value::Null, context)? {
            Some(hooks) => self.await_one(Awaits::StartHooks, hooks, OnFailure::Tell, context),
            None => self.go_on(context),
        }
    }

    /// Adds to the system prompt.
    fn instruct(&mut self, parts: impl IntoIterator<Item = String>) {
        for part in parts {
            self.system.extend([if self.system.is_empty() { "" } else { "\n\n" }, &part]);
        }
    }

    fn go_on(&mut self, context: &mut Context<'_>) -> Stepped {
        self.messages.extend(self.tasks.news());
        if context.has_messages() {
            self.messages.extend(context.take_messages().into_iter().map(|text| message("user", text)));
            self.spare_a_step();
        }
        if self.replies < self.max_steps() {
            team::afford("steps", self.replies + 1, context)?;
            return self.ask_model(condense::Progress::default(), context);
        }
        self.run_out(context)
    }

    fn max_steps(&self) -> usize {
        let written = self.arguments.get("max_steps").map_or(DEFAULT_MAX_STEPS, |steps| steps.as_usize().unwrap_or(0));
        written.saturating_add(self.spare_steps)
    }

    /// Makes sure that one step is left.
    fn spare_a_step(&mut self) {
        self.spare_steps += (self.replies + 1).saturating_sub(self.max_steps());
    }

    /// Asks for the next reply; or first, if the conversation has grown too long, for a summary.
    fn ask_model(&mut self, condensed: condense::Progress, context: &mut Context<'_>) -> Stepped {
        if let Some((part, request)) = condense::next(&self.arguments, &self.messages, condensed) {
            return self.await_one(Awaits::Summary(part), request.into(), OnFailure::Fail, context);
        }
        self.replies += 1;
        let request = Calling::of(&self.arguments).request(&self.arguments, &self.system, &self.messages, &self.tools);
        let request = window::fitted(request, &self.arguments, &self.entries);
        let on_failure =
            if self.has_hooks("TaskFail") { OnFailure::TellAndFail } else { OnFailure::FailUnlessInterrupted };
        self.await_one(Awaits::Reply, request.into(), on_failure, context)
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
        let calling = Calling::of(&self.arguments);
        if self.replies > self.max_steps() {
            return self.end_unfinished(reply.field("text").to_text(), context);
        }
        let reply = &calling.with_calls(reply, &self.tools, self.messages.len());
        let (text, calls) = (reply.field("text").to_text(), reply.field("calls").items());
        let is_blank = text.trim().is_empty();
        // Some providers refuse an assistant message with nothing in it.
        self.messages.extend((!is_blank || !calls.is_empty()).then(|| assistant_message(reply)));
        if !calls.is_empty() {
            self.calls_made += calls.len();
            let round = round::Round::of(self, calls, toolbox, context);
            let then = self.consult(notes::BEFORE_TOOL, &round.subjects(), Then::Play(round), context);
            return self.proceed(then, toolbox, context);
        }
        if !self.choices.is_empty() {
            return match self.arguments.field("converse").is_true() && !is_blank {
                true => self.ask_person(Awaits::Turn(None), text, context),
                false => self.ask_for_transition(context),
            };
        }
        if is_blank && (calling != Calling::Native || self.has_own_tool(own_tools::FINAL_ANSWER)) {
            self.messages.push(message("user", prompts::WAS_EMPTY));
            return self.go_on(context);
        }
        let lenient = prompting::any_data(&self.arguments, &text, context);
        let ending = lenient.map(|data| Ok(Ending { data: Some(data), ..Ending::of(text.clone(), Next::ByGuards) }));
        match ending.unwrap_or_else(|| self.ending(text.clone(), Next::ByGuards)) {
            Ok(ending) if self.arguments.field("converse").is_true() && !context.has_messages() => {
                self.ask_person(Awaits::Turn(Some(ending)), text, context)
            }
            Ok(ending) => self.end(ending, context),
            Err(why) => {
                self.messages.push(message("user", prompting::correction(&why)));
                prompting::count_misfit(&mut self.misfits, &why, reply.field("text"))?;
                self.go_on(context)
            }
        }
    }

    fn ask_for_transition(&mut self, context: &mut Context<'_>) -> Stepped {
        let states = wf_dsl::suggest::listed(self.choices.iter().map(|choice| &choice.name), "or");
        self.messages.push(message("user", format!("{}`{TRANSITION_TOOL}` to move to {states}.", prompts::GO_ON)));
        self.go_on(context)
    }

    /// Starts what the round can, and when every call has its result, goes on.
    fn play(&mut self, mut round: round::Round, toolbox: &Toolbox, context: &mut Context<'_>) -> Stepped {
        if round.advance(self, toolbox, context) {
            self.awaits = Awaits::Round(round);
            return Ok(None);
        }
        let then = self.consult(notes::AFTER_TOOL, &round.subjects(), Then::Close(round), context);
        self.proceed(then, toolbox, context)
    }

    /// A task in the background has ended.
    fn after_task(&mut self, toolbox: &Toolbox, context: &mut Context<'_>) -> Stepped {
        match std::mem::take(&mut self.awaits) {
            Awaits::Round(round) => self.play(round, toolbox, context),
            Awaits::Tasks if !self.tasks.are_running() => self.go_on(context),
            other => {
                self.awaits = other;
                Ok(None)
            }
        }
    }
}
