//! Gets a run ready to be driven: a new one, one that stopped, or a fork of one.

mod cut;
mod survey;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::Either;
use wf_dsl::{Bundle, InputError, Limits, Text, Value};

use crate::driver::{self, Host};
use crate::event::What;
use crate::registry::{Program, Registry};
use crate::replay::{ReplayError, Replayed};
use crate::report::{Report, Status};
use crate::scheduler::{Given, Inherited};
use crate::secrets::{Handles, Secrets};
use crate::store::{Beginning, Cause, Entry, Journal, Record, RunRow, Standing, Store, StoreError, real_path};
use crate::usage::Usage;
use crate::{VERSION, now_ms, random_hex, remote};
pub use survey::survey;
pub(crate) use survey::{Wants, survey_files};

/// Where `env` and `secret` come from.
pub trait Environment: Sync {
    fn variable(&self, name: &str) -> Option<String>;

    /// Values to mask though no workflow names them, such as the keys of models.
    fn keys(&self) -> Vec<String>;

    /// The key to mask that is written in `file`, under the names `at`.
    fn key_in_file(&self, _file: &Path, _at: &[Text]) -> Option<String> {
        None
    }
}

/// A compiled workflow with the Documents that it was compiled from.
#[derive(Clone)]
pub struct Workflow {
    pub program: Program,
    pub bundle: Bundle,
}

/// What a person may set on any run, new or not.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    pub limits: Limits,
    pub model: Option<String>,
}

impl Overrides {
    /// With those of `earlier` for all that is not set here.
    #[must_use]
    pub fn over(self, earlier: &Replayed) -> Overrides {
        Overrides {
            limits: self.limits.or(earlier.scheduler.given().surroundings.limits),
            model: self.model.or_else(|| earlier.beginning.model.clone()),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Launch {
    /// By default a new one is made up.
    pub id: Option<String>,
    pub input: Value,
    /// What relative workspaces are under.
    pub folder: PathBuf,
    pub overrides: Overrides,
    /// Whether each call of a tool that publishes, deletes or pays waits for a person, whatever the workflow says.
    pub always_asks: bool,
}

#[derive(Clone)]
pub struct Fork {
    pub id: Option<String>,
    /// The parent's, or an edited one.
    pub workflow: Workflow,
    /// From this node's first start on, nothing that follows from it is reused.
    pub at: Option<String>,
    /// Inputs that replace the parent's.
    pub input: Value,
    pub overrides: Overrides,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error(
        "`{0}` cannot be a run's id; use up to 100 letters, digits, `.`, `_` and `-`, but not `.` or `..` alone, and start with no `-`"
    )]
    BadId(String),
    #[error("the run `{0}` was cancelled, and cannot go on; `wf fork {0}` starts a new one that reuses its results")]
    Cancelled(String),
    #[error("the run `{0}` has succeeded; `wf fork {0}` runs it again with changes")]
    Finished(String),
    #[error("the batch `{0}` was cancelled, and cannot go on; `wf replay {0}` prints what it had done")]
    BatchCancelled(String),
    #[error("every row of the batch `{0}` has succeeded; `wf batch` starts another")]
    BatchFinished(String),
    #[error(
        "the batch `{0}` was stopped while its table was read, and no row ran; remove it with `wf clean {0}`, and start it again"
    )]
    Unread(String),
    #[error("a run cannot record the folder `{}`, as that path is not UTF-8; rename it, or start elsewhere", .0.display())]
    BadFolder(PathBuf),
    #[error("a batch can have {} rows; split the table", u32::MAX)]
    TooManyRows,
    #[error("the run `{run}` never started a node `{node}`; {help}")]
    NoSuchNode { run: String, node: String, help: String },
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Replay(#[from] ReplayError),
}

/// A run that this process owns.
pub struct Run {
    pub(crate) replayed: Replayed,
    /// None if it keeps no journal.
    pub(crate) journal: Option<Journal>,
    pub(crate) secrets: Secrets,
    pub(crate) opening: What,
}

impl Run {
    pub async fn start(
        workflow: Workflow,
        launch: Launch,
        environment: &dyn Environment,
        store: Option<&Store>,
    ) -> Result<Run, StartError> {
        Life::first(workflow, launch, environment, store).await?.in_new_run(Vec::new(), store, None).await
    }

    /// Starts the run of a tick or a delivery. One that has been dealt with fails as for an id that is taken.
    pub async fn start_for(
        cause: &Cause,
        workflow: Workflow,
        launch: Launch,
        environment: &dyn Environment,
        store: &Store,
    ) -> Result<Run, StartError> {
        let life =
            Life::first(workflow, Launch { id: Some(cause.run_id()), ..launch }, environment, Some(store)).await?;
        life.in_new_run(Vec::new(), Some(store), Some(cause)).await
    }

    /// Takes up a run that has stopped. With `fixed`, it begins again on that workflow, and reuses what it has recorded.
    pub async fn resume(
        store: &Store,
        row: &RunRow,
        registry: Arc<Registry>,
        fixed: Option<Workflow>,
        overrides: Overrides,
        environment: &dyn Environment,
    ) -> Result<Run, StartError> {
        let (mut journal, row) = store.claim(row).await?;
        let taken_up = async {
            match row.standing.status {
                Status::Cancelled => Err(StartError::Cancelled(row.id.clone())),
                Status::Succeeded => Err(StartError::Finished(row.id.clone())),
                _ => {
                    let records = store.records(&row).await?;
                    let replayed = Replayed::new(&row.id, &records, registry, None)?;
                    Run::take_up(&row.id, &records, replayed, fixed, overrides, environment)
                }
            }
        };
        match taken_up.await {
            Ok((mut run, records)) => {
                run.replayed.ledger.catch_up(row.standing.usage);
                records.into_iter().for_each(|record| journal.append(record));
                let standing = Standing { status: Status::Running, error: None, waiting: Vec::new(), ..row.standing };
                journal.set_standing(standing, now_ms());
                journal.set_due(None);
                Ok(Run { journal: Some(journal), ..run })
            }
            Err(error) => {
                journal.abandon().await;
                Err(error)
            }
        }
    }

    /// The run with no journal yet, and the records that say how it goes on.
    pub(crate) fn take_up(
        id: &str,
        records: &[Record],
        mut replayed: Replayed,
        fixed: Option<Workflow>,
        overrides: Overrides,
        environment: &dyn Environment,
    ) -> Result<(Run, Vec<Record>), StartError> {
        if let Some(workflow) = fixed {
            let life = Life::after(&replayed, workflow, Some(id.to_owned()), &Value::Null, overrides, environment)?;
            let opening = life.records().into();
            return Ok((life.into_run(records, None), opening));
        }
        let (surroundings, secrets) =
            survey_files(&replayed.scheduler.program().plan, replayed.handles(), overrides.limits, environment);
        let at = now_ms();
        replayed.scheduler.resume(&surroundings, at);
        replayed.beginning.model = overrides.model.clone().or(replayed.beginning.model);
        let entry = Entry::Resumed { version: VERSION.into(), surroundings, model: overrides.model };
        let run = Run { replayed, journal: None, secrets, opening: What::RunResumed { run: id.to_owned() } };
        Ok((run, vec![Record { at, entry, value: Value::Null }]))
    }

    /// A new run that reuses each of the parent's results whose request is unchanged.
    pub async fn fork(
        store: &Store,
        parent: &RunRow,
        fork: Fork,
        environment: &dyn Environment,
    ) -> Result<Run, StartError> {
        let records = store.records(parent).await?;
        let mut cut = cut::Cut::at(fork.at.as_deref());
        let mut observe = |event| cut.observe(event);
        let registry = fork.workflow.program.registry.clone();
        let replayed = Replayed::new(&parent.id, &records, registry, fork.at.as_ref().map(|_| &mut observe as _))?;
        let afresh = cut.afresh(&replayed)?;
        let inherit = |(position, mut record): (usize, Record)| {
            match &mut record.entry {
                Entry::Began { .. } | Entry::Message => {}
                // What was reused is also there under its first address, so with `at` only the present life is inherited.
                Entry::Result { address, .. }
                    if fork.at.is_some() && (position < replayed.start || afresh.contains(address)) =>
                {
                    return None;
                }
                Entry::Result { usage, reused, .. } => {
                    (*usage, *reused) = (Usage::default(), *reused && fork.at.is_none())
                }
                _ => return None,
            }
            Some(record)
        };
        let inherited = records.into_iter().enumerate().filter_map(inherit).collect();
        let mut life = Life::after(&replayed, fork.workflow, fork.id, &fork.input, fork.overrides, environment)?;
        life.beginning.forked_from = Some(parent.id.clone());
        life.in_new_run(inherited, Some(store), None).await
    }

    /// Ends for good a run that no process drives. It need not be replayed, or even be whole, for that.
    pub async fn cancel(store: &Store, row: &RunRow) -> Result<(), StartError> {
        let (mut journal, row) = store.claim(row).await?;
        if row.standing.status == Status::Succeeded {
            journal.abandon().await;
            return Err(StartError::Finished(row.id));
        }
        journal.take_mail(|_| true).await?;
        let (record, standing) = row.standing.cancelled(now_ms());
        journal.set_standing(standing, record.at);
        journal.append(record);
        journal.release();
        Ok(journal.commit().await?)
    }

    pub fn id(&self) -> &str {
        &self.replayed.beginning.given.run
    }

    pub fn program(&self) -> &Program {
        self.replayed.scheduler.program()
    }

    /// Those in force: the ones just given, and else those from before.
    pub fn overrides(&self) -> Overrides {
        Overrides::default().over(&self.replayed)
    }

    /// Gives up, as it was, a run that will not be driven after all, so that other processes can take it.
    pub async fn abandon(self) {
        if let Some(journal) = self.journal {
            journal.abandon().await;
        }
    }

    /// Runs until it ends, waits for a person, or is stopped.
    pub fn drive(self, host: Host) -> impl Future<Output = Result<Report, StoreError>> {
        match self.journal.as_ref().and_then(|journal| journal.store().cluster()).filter(|_| host.uses_cluster) {
            Some(cluster) => Either::Left(Box::pin(remote::follow(cluster, self, host))),
            None => Either::Right(driver::drive(self, host)),
        }
    }
}

pub(crate) fn checked_id(run: String) -> Result<String, StartError> {
    let is_plain = |letter: char| letter.is_alphanumeric() || "._-".contains(letter);
    // A URL's path cannot hold `.` or `..`.
    if matches!(&*run, "" | "." | "..")
        || run.starts_with('-')
        || run.chars().count() > 100
        || !run.chars().all(is_plain)
    {
        return Err(StartError::BadId(run));
    }
    Ok(run)
}

/// A journal holds it as text, and a path with its odd bytes replaced would name another folder.
pub(crate) fn checked_folder(folder: PathBuf) -> Result<String, StartError> {
    folder.into_os_string().into_string().map_err(|folder| StartError::BadFolder(folder.into()))
}

pub(crate) fn new_row(workflow: &Workflow, beginning: &Beginning) -> RunRow {
    RunRow {
        number: 0,
        id: beginning.given.run.clone(),
        workflow: workflow.program.plan.main().name.to_string(),
        folder: beginning.folder.clone().into(),
        file: workflow.bundle.entry().to_owned(),
        started: beginning.given.started_ms,
        updated: beginning.given.started_ms,
        is_driven: true,
        standing: Standing::of(Status::Running),
        batch: None,
    }
}

/// A start of a workflow from its first node, in a new run or in one that had another workflow before.
struct Life {
    workflow: Workflow,
    beginning: Beginning,
    input: Value,
    secrets: Secrets,
    at: u64,
}

impl Life {
    fn new(
        workflow: Workflow,
        launch: Launch,
        secret_tag: String,
        environment: &dyn Environment,
    ) -> Result<Life, StartError> {
        let run = launch.id.unwrap_or_else(|| random_hex(5));
        let plan = &workflow.program.plan;
        let (surroundings, secrets) =
            survey_files(plan, Handles::new(&secret_tag), launch.overrides.limits, environment);
        let input = plan.main().inputs.bind(&secrets.conceal(&launch.input))?;
        let at = now_ms();
        let always_asks = launch.always_asks;
        let given = Given { run, started_ms: at, secret_tag, always_asks, surroundings, ..Given::default() };
        let folder = checked_folder(launch.folder)?;
        let beginning =
            Beginning { version: VERSION.into(), given, folder, model: launch.overrides.model, forked_from: None };
        Ok(Life { workflow, beginning, input, secrets, at })
    }

    async fn first(
        workflow: Workflow,
        launch: Launch,
        environment: &dyn Environment,
        store: Option<&Store>,
    ) -> Result<Life, StartError> {
        let mut life = Life::new(workflow, launch, random_hex(12), environment)?;
        if let Some(store) = store {
            life.beginning.given.state = store.inherited(&life.workflow, Path::new(&life.beginning.folder)).await?;
        }
        Ok(life)
    }

    /// It keeps all of `earlier` that is not changed, so that as many requests as can be are the same.
    fn after(
        earlier: &Replayed,
        workflow: Workflow,
        id: Option<String>,
        changed_input: &Value,
        overrides: Overrides,
        environment: &dyn Environment,
    ) -> Result<Life, StartError> {
        let given = earlier.scheduler.given();
        let declared = &workflow.program.plan.main().inputs;
        // A default that was filled in gives way to the new file's.
        let was_default = |name: &str, value: &Value| {
            earlier
                .scheduler
                .program()
                .plan
                .main()
                .inputs
                .get(name)
                .is_some_and(|input| input.default.as_ref() == Some(value))
        };
        let is_kept = |(name, value): &&(Text, Value)| {
            declared.get(name).is_some_and(|input| input.default.is_none() || !was_default(name, value))
        };
        let input = Value::object(given.input.fields().iter().filter(is_kept).chain(changed_input.fields()).cloned());
        let overrides = overrides.over(earlier);
        let folder = earlier.beginning.folder.clone().into();
        let launch = Launch { id, input, folder, overrides, always_asks: given.always_asks };
        let mut life = Life::new(workflow, launch, given.secret_tag.clone(), environment)?;
        if life.beginning.given.run == given.run {
            life.beginning.given.first_started_ms = given.first_started_ms.or(Some(given.started_ms));
        }
        life.beginning.given.state = life.inherited_after(earlier);
        life.beginning.given.surroundings.add_env(&given.surroundings);
        Ok(life)
    }

    /// It sees the `state` that `earlier` saw. A fork leaves its own to its own file.
    fn inherited_after(&self, earlier: &Replayed) -> Option<Box<Inherited>> {
        let (before, folder) = (earlier.scheduler.given(), Path::new(&self.beginning.folder));
        if self.workflow.program.plan.workflows.iter().all(|workflow| workflow.state.is_empty()) {
            return None;
        }
        let mut inherited = before.state.clone().unwrap_or_else(|| {
            let file = real_path(folder, earlier.bundle.entry());
            Inherited { file, as_of: before.started_ms, ..Inherited::default() }.into()
        });
        if self.beginning.given.run != before.run {
            inherited.file = real_path(folder, self.workflow.bundle.entry());
        }
        Some(inherited)
    }

    fn records(&self) -> [Record; 2] {
        [
            Record { at: self.at, entry: Entry::Documents, value: self.workflow.bundle.to_value() },
            Record { at: self.at, entry: Entry::Started(self.beginning.clone().into()), value: self.input.clone() },
        ]
    }

    async fn in_new_run(
        self,
        mut records: Vec<Record>,
        store: Option<&Store>,
        cause: Option<&Cause>,
    ) -> Result<Run, StartError> {
        checked_id(self.beginning.given.run.clone())?;
        let Some(store) = store else { return Ok(self.into_run(&records, None)) };
        let row = new_row(&self.workflow, &self.beginning);
        let inherited = records.len();
        records.extend(self.records());
        let journal = store.create_for(cause, &row, &records).await?;
        Ok(self.into_run(&records[..inherited], Some(journal)))
    }

    fn into_run(self, former: &[Record], journal: Option<Journal>) -> Run {
        let Life { workflow: Workflow { program, bundle }, beginning, input, secrets, .. } = self;
        let opening = What::RunStarted {
            run: beginning.given.run.clone(),
            workflow: program.plan.main().name.clone(),
            input: Handles::new(&beginning.given.secret_tag).hide(&input),
        };
        Run { replayed: Replayed::begin(program, bundle, beginning, input, former), journal, secrets, opening }
    }
}
