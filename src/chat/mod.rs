//! A conversation with an agent or a workflow, with no terminal in it.
//!
//! A chat is a chain of runs, one for each turn, whose ids are the chat's and the turn's number. Each holds all that
//! was said before it, in pages that the store keeps once, so it can be replayed, resumed or forked like any run.
//!
//! ```no_run
//! use wf::chat::{Chat, Setup};
//! use wf::{Engine, Settings, Store};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let folder = std::env::current_dir()?;
//! let (engine, store) = (Engine::new(Settings::load(&[&folder])?), Store::open(&folder.join(".runs"))?);
//! let mut chat = Chat::new(engine, store, Setup { folder, ..Setup::default() })?;
//! let ended = chat.turn("What is in this folder?").await?.drive(None, false).await?;
//! println!("{}", ended.report.output.field("text"));
//! # Ok(()) }
//! ```

mod compose;
mod hooks;
mod partner;
mod remains;
mod risk;
mod saved;
mod steering;
mod step;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use wf_dsl::{InputError, Plan, Value, object};
use wf_engine::store::{RunRow, StoreError};
use wf_engine::{Controls, Host, Launch, Observer, Overrides, Replayed, Run, StartError};

use crate::goals::{Goal, Goals};
use crate::shelf::Shelf;
use crate::{Engine, Report, Status, Store};
use partner::Partner;
pub(crate) use partner::{approvals_of_assistant, tools_of_assistant};
pub use saved::{Listed, Saved, chat_of, list};
pub(crate) use saved::{turn_named, turn_of};
pub use steering::Steering;
pub(crate) use steering::is_chore;
pub(crate) use step::{Step, reply};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("`{}` has no input for the user's message; give it `query: string`", .0.display())]
    NoQuery(PathBuf),
    #[error("there is no chat `{id}`; {help}")]
    NoSuchChat { id: String, help: String },
    #[error("the chat `{0}` is going on elsewhere too; resume it again to catch up")]
    Elsewhere(String),
    #[error(transparent)]
    Input(#[from] InputError),
    #[error(transparent)]
    Library(crate::Error),
}

impl<Cause> From<Cause> for Error
where
    crate::Error: From<Cause>,
{
    fn from(cause: Cause) -> Error {
        Error::Library(cause.into())
    }
}

/// With whom a chat is, and where.
#[derive(Debug, Clone, Default)]
pub struct Setup {
    /// An absolute path: the workspace, and where workflows are looked for.
    pub folder: PathBuf,
    /// An agent or a workflow, from `folder`. With none it is the built-in assistant.
    pub file: Option<PathBuf>,
    /// The file's inputs, besides the user's message.
    pub inputs: Value,
    /// Limits hold for each turn.
    pub overrides: Overrides,
}

/// What one turn hands on to the next.
#[derive(Default)]
struct Said {
    messages: Value,
    /// From `turn_end` hooks.
    notes: Value,
}

pub struct Chat {
    /// Each turn reads it anew.
    pub setup: Setup,
    engine: Engine,
    store: Store,
    id: String,
    turns: usize,
    said: Said,
    background: hooks::Background,
    /// A broken file is not reported at every turn.
    warned: HashSet<String>,
    /// The goal whose chat it becomes with its first turn.
    about: Option<Goal>,
}

/// A turn that is ready to be driven.
pub struct Turn<'a> {
    /// To show before it starts.
    pub warnings: Vec<String>,
    chat: &'a mut Chat,
    line: String,
    shelf: Shelf,
    run: Run,
    host: Host,
    steering: Steering,
}

pub struct Ended {
    /// If it succeeded, the reply is the output's `text`.
    pub report: Report,
    /// What the user said too late to join this turn.
    pub unheard: Vec<String>,
}

impl Chat {
    /// Nothing is stored before its first turn.
    pub fn new(engine: Engine, store: Store, setup: Setup) -> Result<Chat, Error> {
        let id = format!("{}{:08x}", saved::PREFIX, fastrand::u32(..));
        Chat::resume(engine, store, Saved { id, setup, turns: 0, said: Said::default() })
    }

    pub fn resume(engine: Engine, store: Store, Saved { id, setup, turns, said }: Saved) -> Result<Chat, Error> {
        Partner::of(&engine, &setup)?.check_inputs(&setup.inputs)?;
        let (background, warned) = Default::default();
        Ok(Chat { setup, engine, store, id, turns, said, background, warned, about: None })
    }

    /// Makes a new chat the goal's own, which then pays for its turns.
    #[must_use]
    pub fn about(self, goal: Goal) -> Chat {
        Chat { about: Some(goal), ..self }
    }

    /// Those of its folder, and the previews that it has made.
    pub fn goals(&self) -> Goals {
        Goals::new(self.store.clone(), self.setup.folder.clone())
    }

    fn partner(&self, goal: Option<&Goal>) -> Result<Partner, Error> {
        let partner = Partner::of(&self.engine, &self.setup)?;
        Ok(if self.setup.file.is_none() { partner.proposing(&self.store, goal) } else { partner })
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn turns(&self) -> usize {
        self.turns
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// The whole conversation, with tool calls and notes, and with secrets masked.
    pub fn messages(&self) -> &[Value] {
        self.said.messages.items()
    }

    /// What the user and the model said to each other: each role, and the text.
    pub fn dialogue(&self) -> impl DoubleEndedIterator<Item = (&str, &str)> {
        let said =
            self.messages().iter().filter_map(|said| said.field("role").as_str().zip(said.field("content").as_str()));
        said.filter(|(role, text)| {
            ["user", "assistant"].contains(role) && !text.starts_with(wf_nodes::NOTE) && *text != partner::SUM_UP
        })
    }

    /// The tools that the next turn will offer, each with whether a call waits for approval.
    pub fn tools(&self) -> Result<Vec<(String, bool)>, Error> {
        Ok(self.partner(None)?.tools(&Shelf::scan(&self.engine, &self.setup.folder)))
    }

    /// Reads the file and the folder's workflows afresh, and records the start of a turn.
    pub async fn turn(&mut self, line: &str) -> Result<Turn<'_>, Error> {
        let goal = self.goals().of_chat(&self.id).await?.or_else(|| self.about.clone());
        let (partner, shelf) = (self.partner(goal.as_ref())?, Shelf::scan(&self.engine, &self.setup.folder));
        let engine = self.engine.clone().with_effect(step::PAGE_EFFECT, step::Pages(self.said.messages.clone()));
        partner.check_inputs(&self.setup.inputs)?;
        let workflow = compose::workflow(&engine, &partner, &shelf, &self.setup.inputs)?;
        engine.check_prices(&workflow.program, &self.setup.overrides)?;
        let launch = Launch {
            id: Some(saved::run_id(&self.id, self.turns + 1)),
            input: object! {
                "query": line,
                "earlier": self.messages().len(),
                "notes": self.said.notes.items().to_vec(),
                "file": self.setup.file.as_ref().map(|file| file.to_string_lossy().into_owned()),
                "inputs": Value::object(self.setup.inputs.fields().iter().cloned()),
            },
            folder: self.setup.folder.clone(),
            overrides: self.setup.overrides.clone(),
            always_asks: true,
        };
        let run = match Run::start(workflow, launch, engine.settings(), Some(&self.store)).await {
            Err(StartError::Store(StoreError::IdTaken(_))) => return Err(Error::Elsewhere(self.id.clone())),
            run => run?,
        };
        self.turns += 1;
        self.goals().hear_of_turn(&self.id, goal.as_ref().map(|goal| &*goal.id)).await?;
        self.background.start(&shelf, hooks::BEFORE_TURN, (line, ""), &self.setup, &self.store);
        let faults = shelf
            .broken
            .iter()
            .map(ToString::to_string)
            .chain(hooks::unknown(&shelf, partner.is_agent()))
            .chain(partner.warning());
        let mut warnings: Vec<String> = faults.filter(|fault| self.warned.insert(fault.clone())).collect();
        warnings.extend(self.background.failures());
        let host = Host::default();
        let steering = Steering::new(host.controls());
        Ok(Turn { warnings, chat: self, line: line.to_owned(), shelf, run, host, steering })
    }

    /// Waits for the `async` hooks that still run, and says which failed.
    pub async fn settle(&mut self) -> Vec<String> {
        self.background.settle().await
    }
}

impl Turn<'_> {
    /// The id of its run.
    pub fn run(&self) -> &str {
        self.run.id()
    }

    /// Its watcher is told of every node.
    #[must_use]
    pub fn in_detail(mut self) -> Self {
        self.host.wants_detail = true;
        self
    }

    pub fn plan(&self) -> Arc<Plan> {
        self.run.program().plan.clone()
    }

    /// To answer questions. `Control::Stop` ends the turn for good, and the chat keeps what was said in it.
    pub fn controls(&self) -> Controls {
        self.host.controls()
    }

    pub fn steering(&self) -> Steering {
        self.steering.clone()
    }

    /// `is_attended` says that somebody answers questions in place.
    pub async fn drive(self, observer: Option<Observer>, is_attended: bool) -> Result<Ended, Error> {
        let Turn { chat, line, shelf, run, mut host, steering, .. } = self;
        let steered = steering.clone();
        host.is_attended = is_attended;
        host.observer = Some(Arc::new(move |event| {
            if let (Some(event), Some(observer)) = (steered.pass(event), &observer) {
                observer(event);
            }
        }));
        let report = run.drive(host).await?;
        if report.status == Status::Succeeded {
            chat.said = Said::of(&report.output);
            let answer = report.output.field("text").to_text();
            chat.background.start(&shelf, hooks::TURN_END, (&line, &answer), &chat.setup, &chat.store);
        } else {
            let row = chat.store.find(&report.run).await?;
            if let (_, Some(said)) = remains::of(&chat.store, &row, &chat.engine).await? {
                chat.said = said;
            }
            if report.status == Status::Interrupted {
                Run::cancel(&chat.store, &row).await?;
            }
        }
        Ok(Ended { report, unheard: steering.unheard() })
    }
}

/// Starts the `async` hooks that follow a turn which stopped and has since succeeded. The future says which failed.
pub(crate) fn after_late_turn(
    engine: &Engine,
    store: &Store,
    row: &RunRow,
    replayed: &Replayed,
) -> impl Future<Output = Vec<String>> + use<> {
    let line = replayed.handles().hide_text(&replayed.scheduler.given().input.field("query").to_text());
    let answer = replayed.report_of(row).output.field("text").to_text();
    let setup =
        Setup { folder: row.folder.clone(), overrides: Overrides::default().over(replayed), ..Setup::default() };
    let mut background = hooks::Background::default();
    background.start(&Shelf::scan(engine, &row.folder), hooks::TURN_END, (&line, &answer), &setup, store);
    async move { background.settle().await }
}

impl Said {
    /// From the output of a turn that succeeded.
    fn of(output: &Value) -> Said {
        Said { messages: output.field("messages").clone(), notes: output.field("notes").clone() }
    }
}
