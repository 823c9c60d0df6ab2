//! `wf` as a library: compile a workflow of any format, run it, and add node kinds and tools of your own.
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
//! [`Engine::run`] is the short way. For events, answers, resuming and forking, see [`engine::Run`].

use std::path::Path;
use std::sync::Arc;

pub use wf_dsl as dsl;
pub use wf_dsl::{Compiled, Value, object};
pub use wf_engine as engine;
pub use wf_engine::store::Store;
pub use wf_engine::{Effect, Kind, Report, Status, Workflow};
pub use wf_nodes as nodes;
pub use wf_nodes::settings::Settings;
pub use wf_nodes::tools::Tool;

use wf_dsl::files::{Disk, Files, Memory};
use wf_engine::{Failure, Handles, Host, Launch, Overrides, Program, Registry, Run, Secrets, Setting, StartError};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", .0.render_diagnostics(false).trim_end())]
    Invalid(Box<Compiled>),
    #[error(transparent)]
    Start(#[from] StartError),
    #[error(transparent)]
    Store(#[from] wf_engine::store::StoreError),
}

/// The settings, and all the kinds, tools and effects that workflows can use.
#[derive(Clone)]
pub struct Engine {
    settings: Arc<Settings>,
    registry: Arc<Registry>,
}

impl Engine {
    pub fn new(settings: Settings) -> Engine {
        Engine::with_tools(settings, Vec::new())
    }

    /// With tools besides the built-in ones.
    pub fn with_tools(settings: Settings, tools: Vec<Arc<dyn Tool>>) -> Engine {
        let settings = Arc::new(settings);
        Engine { registry: wf_nodes::registry(settings.clone(), tools).into(), settings }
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

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn registry(&self) -> &Arc<Registry> {
        &self.registry
    }

    /// Checks the file or folder at `path`, and gives all that was found.
    pub fn compile(&self, path: &Path, files: &dyn Files) -> Compiled {
        wf_dsl::compile(path, files, self.registry.catalogue())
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
        self.accept(self.compile(Path::new(name), &Memory::from_iter([(name, text)])))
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
        let setting = Setting {
            folder: Default::default(),
            model: overrides.model.clone(),
            secrets: Secrets::new(Handles::new(""), []),
        };
        let mut forecasts =
            program.plan.models.iter().filter_map(|model| models.forecast(&object! {"model": model}, &setting));
        forecasts
            .find(|forecast| forecast.price.is_none())
            .map_or(Ok(()), |forecast| Err(wf_engine::unpriced(&forecast.model)))
    }
}
