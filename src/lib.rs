//! `wf` as a library: compile a workflow of any format, run it, and add node kinds and tools of your own.
//!
//! # Run a workflow
//!
//! ```
//! use wf::{Engine, Settings, Status, object};
//!
//! # #[tokio::main] async fn main() -> Result<(), wf::Error> {
//! let file = "
//! inputs: {name: string}
//! nodes:
//!   greet: {text: 'Hello, {{ input.name }}!'}
//! ";
//! let engine = Engine::new(Settings::default());
//! let workflow = engine.load_text("hello.yaml", file)?;
//! let report = engine.run(workflow, object! {"name": "Ada"}, None).await?;
//! assert_eq!(report.status, Status::Succeeded);
//! assert_eq!(report.output, object! {"text": "Hello, Ada!"});
//! # Ok(()) }
//! ```
//!
//! [`Engine::from_env`] has the user's keys and models, and [`Engine::load`] reads a file. [`Engine::run`] is the short
//! way. For events, answers, resuming and forking, see [`engine::Run`].
//!
//! # Register a tool
//!
//! An agent lists it under `tools`, and a `tool` node calls it itself.
//!
//! ```
//! use wf::{Engine, Settings, Type, object, tool};
//!
//! # #[tokio::main] async fn main() -> Result<(), wf::Error> {
//! let stock = tool::reading("stock", "Counts an item on the shelves.", &[("item", Type::String)], |with| async move {
//!     match with.field("item").as_str() {
//!         Some("jar") => Ok(object! {"count": 12}),
//!         _ => Err("there is no such item".into()),
//!     }
//! });
//! let engine = Engine::with_tools(Settings::default(), vec![stock]);
//! let workflow = engine.load_text("count.yaml", "
//! inputs: {item: string}
//! nodes:
//!   look: {tool: {name: stock, with: {item: '{{ input.item }}'}}}
//! outputs: {count: '{{ look.data.count }}'}
//! ")?;
//! let report = engine.run(workflow.clone(), object! {"item": "jar"}, None).await?;
//! assert_eq!(report.output, object! {"count": 12});
//! let report = engine.run(workflow, object! {"item": "lid"}, None).await?;
//! assert!(report.error.is_some_and(|error| error.message.contains("no such item")));
//! # Ok(()) }
//! ```
//!
//! # Register a node kind
//!
//! Its [`Signature`] says what it takes and gives, so files that use it are checked before they run. A kind does no
//! I/O: for that it asks for an [`Effect`], whose result is journalled.
//!
//! ```
//! use wf::{Context, Engine, Failure, Form, Kind, Settings, Signature, Start, Type, Value, object};
//!
//! struct Words;
//!
//! impl Kind for Words {
//!     type State = ();
//!
//!     fn signature(&self) -> Signature {
//!         Signature::pure("words", Form::Text, |_| Type::object([("count", Type::Int)]))
//!     }
//!
//!     fn start(&self, text: Value, _: &mut Context<'_>) -> Result<Start<()>, Failure> {
//!         Ok(object! {"count": text.to_text().split_whitespace().count()}.into())
//!     }
//! }
//!
//! # #[tokio::main] async fn main() -> Result<(), wf::Error> {
//! let engine = Engine::new(Settings::default()).with_kind(Words);
//! let workflow = engine.load_text("count.yaml", "nodes: {tally: {words: one two three}}")?;
//! assert_eq!(engine.run(workflow, object! {}, None).await?.output, object! {"count": 3});
//!
//! let misspelt = "{nodes: {tally: {words: one}}, outputs: {total: '{{ tally.cuont }}'}}";
//! assert!(engine.load_text("count.yaml", misspelt).is_err());
//! # Ok(()) }
//! ```

mod bearer;
mod caller;
pub mod chat;
pub mod connections;
mod engines;
pub mod goals;
mod integers;
pub mod mcp;
mod portable;
pub mod server;
pub mod shelf;
pub mod stored;
pub mod tables;
#[cfg(feature = "temporal")]
pub mod temporal;
pub mod testing;
pub mod ticks;
pub mod timeline;
pub mod tool;
pub mod traces;
mod whole_file;
pub mod words;

use std::fmt;
use std::path::Path;
use std::sync::{Arc, LazyLock};

pub use caller::Caller;
pub use portable::Portable;
pub use shelf::Shelf;
pub use wf_dsl as dsl;
pub use wf_dsl::catalogue::{Form, Signature};
pub use wf_dsl::{Compiled, Type, Value, object};
pub use wf_engine as engine;
pub use wf_engine::store::Store;
pub use wf_engine::{Context, Effect, Failure, FailureKind, Kind, Report, Start, Status, Workflow};
pub use wf_nodes as nodes;
pub use wf_nodes::settings::Settings;
pub use wf_nodes::tools::Tool;

use wf_dsl::files::{Confined, Disk, Files, Memory};
use wf_engine::{Host, Launch, Overrides, Program, Registry, Run, Setting, StartError};

#[derive(thiserror::Error)]
pub enum Error {
    #[error("{}", .0.render_diagnostics(false).trim_end())]
    Invalid(Box<Compiled>),
    /// What was asked cannot be done, and what to do instead.
    #[error("{0}")]
    Usage(String),
    /// The run is not as it must be for that.
    #[error("{0}")]
    Untimely(String),
    #[error("cannot use the table `{file}`: {reason}")]
    Table { file: String, reason: tables::TableError },
    #[error("cannot write `{file}`: {reason}\nthe results are safe; write them with: wf replay {run} --out FILE")]
    Results { file: String, run: String, reason: tables::TableError },
    #[error("cannot {doing}: {reason}")]
    Io { doing: &'static str, reason: std::io::Error },
    #[error(transparent)]
    Refused(#[from] Failure),
    #[error(transparent)]
    Replay(#[from] wf_engine::ReplayError),
    #[error(transparent)]
    Start(StartError),
    #[error(transparent)]
    Store(#[from] wf_engine::store::StoreError),
    #[error(transparent)]
    Settings(#[from] wf_nodes::settings::SettingsError),
    #[error("`{file}` holds {what}; write `{{{{ secret.NAME }}}}` there, and put the value in `.env`")]
    HoldsKey { file: String, what: String },
    #[error("this is not an exported workflow: {0}")]
    NotExported(serde_json::Error),
}

/// A fault of the store or of a replay has one place, whichever call met it.
impl From<StartError> for Error {
    fn from(error: StartError) -> Error {
        match error {
            StartError::Store(error) => Error::Store(error),
            StartError::Replay(error) => Error::Replay(error),
            other => Error::Start(other),
        }
    }
}

/// As it is displayed, since a `main` that returns an error shows this.
impl fmt::Debug for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// The settings, and all the kinds, tools and effects that workflows can use.
#[derive(Clone)]
pub struct Engine {
    settings: Arc<Settings>,
    registry: Arc<Registry>,
    /// The folder that it compiles nothing outside of, if it is a server's.
    confinement: Option<Arc<Path>>,
}

impl Engine {
    pub fn new(settings: Settings) -> Engine {
        Engine::with_tools(settings, Vec::new())
    }

    /// With the settings of the environment, and of `.env` and `wf.toml` in the current folder.
    pub fn from_env() -> Result<Engine, Error> {
        Ok(Engine::new(Settings::load(&[&Disk.absolute(Path::new("."))])?))
    }

    /// With tools besides the built-in ones.
    pub fn with_tools(settings: Settings, tools: Vec<Arc<dyn Tool>>) -> Engine {
        let settings = Arc::new(settings);
        let mut registry = wf_nodes::registry(settings.clone(), goals::tools().chain(tools).collect());
        traces::Traces::of(&settings).into_iter().for_each(|traces| registry.set_tracer(traces));
        Engine { registry: registry.into(), settings, confinement: None }.with_kind(chat::Step)
    }

    /// With the settings of the folder in which a workflow is run, and then of its own.
    pub fn for_file(folder: &Path, file: &Path) -> Result<Engine, Error> {
        let file = wf_dsl::main_file(&Disk, &folder.join(file));
        Ok(Engine::new(Settings::load(&[folder, file.parent().unwrap_or(folder)])?))
    }

    /// With no settings, which is enough to replay.
    pub fn plain() -> Engine {
        static PLAIN: LazyLock<Engine> = LazyLock::new(|| Engine::new(Settings::default()));
        PLAIN.clone()
    }

    /// Adds a node kind, which files then use and `compile` checks like any other.
    #[must_use]
    pub fn with_kind(mut self, kind: impl Kind) -> Engine {
        Arc::make_mut(&mut self.registry).add_kind(kind);
        self
    }

    /// Adds an effect, which a kind asks for by this name.
    #[must_use]
    pub fn with_effect(mut self, name: &'static str, effect: impl Effect + 'static) -> Engine {
        Arc::make_mut(&mut self.registry).add_effect(name, effect);
        self
    }

    /// `folder` has no links in its path.
    pub(crate) fn confined_to(self, folder: Option<&Path>) -> Engine {
        Engine { confinement: folder.map(Arc::from), ..self }
    }

    /// Gives `read` as much of `files` as this engine may see. A stored run's are not on the disk, and are all seen.
    pub(crate) fn seeing<T>(&self, files: &dyn Files, read: impl FnOnce(&dyn Files) -> T) -> T {
        match &self.confinement {
            Some(folder) if files.stored().is_none() => read(&Confined(files, folder)),
            _ => read(files),
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn registry(&self) -> &Arc<Registry> {
        &self.registry
    }

    /// Checks the file or folder at `path`, and gives all that was found.
    pub fn compile(&self, path: &Path, files: &dyn Files) -> Compiled {
        self.seeing(files, |files| wf_dsl::compile(path, files, self.registry.catalogue()))
    }

    /// The JSON Schema of the language, with all that a workflow at `path` can use.
    pub fn language_schema(&self, path: &Path) -> Value {
        let models: Vec<&str> = self.settings.model_names().collect();
        self.seeing(&Disk, |files| wf_dsl::language_schema(path, files, self.registry.catalogue(), &models))
    }

    /// What was compiled, ready to run, unless it has errors.
    pub fn accept(&self, compiled: Compiled) -> Result<Workflow, Error> {
        if compiled.has_errors() {
            return Err(Error::Invalid(compiled.into()));
        }
        Ok(Workflow {
            program: Program { plan: compiled.plan.into(), registry: self.registry.clone() },
            bundle: compiled.bundle,
        })
    }

    pub fn load(&self, path: impl AsRef<Path>) -> Result<Workflow, Error> {
        self.accept(self.compile(path.as_ref(), &Disk))
    }

    /// Compiles `text` as if it were the one file there is, called `name`.
    pub fn load_text(&self, name: &str, text: &str) -> Result<Workflow, Error> {
        self.accept(wf_dsl::compile(Path::new(name), &Memory::from_iter([(name, text)]), self.registry.catalogue()))
    }

    /// Runs a workflow in the current folder until it ends or waits. With a store it keeps a journal, and can be resumed.
    pub async fn run(&self, workflow: Workflow, input: Value, store: Option<&Store>) -> Result<Report, Error> {
        let launch = Launch { input, folder: Disk.absolute(Path::new(".")), ..Launch::default() };
        Ok(Run::start(workflow, launch, self.settings(), store).await?.drive(Host::default()).await?)
    }

    /// Refuses a limit on cost where a model that is known beforehand has no price, so that nothing runs in vain.
    pub fn check_prices(&self, program: &Program, overrides: &Overrides) -> Result<(), Failure> {
        let models = self.registry.effect(wf_nodes::MODEL_EFFECT);
        let (Some(models), Some(_)) = (models, overrides.limits.or(program.plan.main().limits).cost) else {
            return Ok(());
        };
        let setting = Setting::alone(overrides.model.clone());
        let mut forecasts =
            program.plan.models.iter().filter_map(|model| models.forecast(&object! {"model": model}, &setting));
        forecasts
            .find(|forecast| forecast.price.is_none())
            .map_or(Ok(()), |forecast| Err(wf_engine::unpriced(&forecast.model)))
    }
}
