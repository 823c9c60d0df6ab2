//! The workflows. What they ask of the server must follow from their history alone, and `PROTOCOL` rises when it changes.

// The macros make public types of these.
#![allow(unreachable_pub)]

mod batch;
mod flights;
mod run;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use temporalio_common::MemoValues;
use temporalio_common::data_converters::RawValue;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ContinueAsNewOptions, MemoValue, SyncWorkflowContext, WorkflowContext, WorkflowContextView, WorkflowResult,
};
use wf_engine::remote::{Dossier, Letter, Outcome};
use wf_engine::{Failure, Status};

use crate::values::LARGEST_INLINE;
use crate::wire::{self, Job, Phase, pack, unpack};
use crate::worker::Machine;
use watch::Watch;

/// Long enough to replay a long journal. It is also how long a run stands still if its worker dies in mid-step.
pub(crate) const TASK_TIMEOUT: Duration = Duration::from_secs(30);

/// What a workflow shares with its signals and queries.
#[derive(Default)]
pub struct Desk {
    /// The SDK wants a default, though it makes each workflow with the factory that gives this.
    machine: Option<Arc<dyn Machine>>,
    /// The job's, which lies here whenever the workflow waits. None until the job has been read.
    dossier: Option<Dossier>,
    inbox: Vec<Letter>,
}

impl Desk {
    pub(crate) fn new(machine: Arc<dyn Machine>) -> Desk {
        Desk { machine: Some(machine), ..Desk::default() }
    }

    /// What is no letter is dropped, as failing would hold the run up for good.
    fn receive(&mut self, letter: &RawValue) {
        self.inbox.extend(unpack(letter).ok());
    }

    fn news(&self, after: &RawValue) -> RawValue {
        let after = unpack(after).unwrap_or_default();
        pack(&self.dossier.as_ref().map(|dossier| dossier.news(after, LARGEST_INLINE / 2)))
    }
}

trait HasDesk: 'static {
    /// A row's workflow is in no list, and does not stay open for an answer: its batch starts it again.
    const IS_ROW: bool;

    fn desk(&self) -> &Desk;

    fn desk_mut(&mut self) -> &mut Desk;
}

enum Ended {
    Stopped(Option<Failure>),
    HistoryIsFull,
}

/// Gives the result; or else the input and the options with which to continue as new.
async fn conduct<W: HasDesk>(
    context: &WorkflowContext<W>,
    input: RawValue,
) -> Result<RawValue, Box<(RawValue, ContinueAsNewOptions)>> {
    let conducted = async {
        let mut job = Job::read(&input)?;
        let mut watch = Watch::new(context, std::mem::take(&mut job.letters));
        let ended = match job.dossier.summary.batch {
            Some(_) => batch::spread(&mut watch, &mut job).await,
            None => run::host(&mut watch, &mut job).await?,
        };
        job.letters = watch.letters();
        Ok::<_, String>((job, ended))
    };
    let (mut job, ended) = match conducted.await {
        Ok(conducted) => conducted,
        Err(refusal) => {
            // Only this task fails. The server offers it again, until a worker takes it.
            context.force_task_fail(refusal);
            std::future::pending().await
        }
    };
    context.state_mut(|workflow| workflow.desk_mut().dossier = Some(job.dossier.clone()));
    match ended {
        Ended::Stopped(reached) => {
            let due = if let Phase::Stopped(due) = job.phase { due } else { None };
            Ok(pack(&Outcome { dossier: job.dossier, reached, due }))
        }
        Ended::HistoryIsFull => {
            job.dossier.notes.retain(|_| job.dossier.summary.standing.status != Status::Running);
            let mut memo = MemoValues::new();
            memo.insert(wire::MEMO, RawValue::new(vec![wire::memo(&job.dossier.summary)]));
            let options = ContinueAsNewOptions::builder().memo(memo).task_timeout(TASK_TIMEOUT).build();
            Err(Box::new((pack(&job), options)))
        }
    }
}

/// Says how the run stands to those who ask with no worker.
fn post_memo<W: HasDesk>(context: &WorkflowContext<W>, dossier: &Dossier) {
    if !W::IS_ROW {
        let memo = MemoValue::new(RawValue::new(vec![wire::memo(&dossier.summary)]));
        // A payload needs no conversion that could fail.
        let _ = context.upsert_memo([(wire::MEMO, Some(memo))]);
    }
}

/// A run or a batch.
#[workflow]
#[derive(Default)]
pub struct RunWorkflow(pub(crate) Desk);

#[workflow_methods]
impl RunWorkflow {
    #[run(name = "wf.run")]
    pub async fn run(context: &mut WorkflowContext<Self>, input: RawValue) -> WorkflowResult<RawValue> {
        conduct(context, input)
            .await
            .or_else(|again| context.continue_as_new(again.0, again.1).map(|never| match never {}))
    }

    #[signal(name = "letter")]
    pub fn letter(&mut self, _context: &mut SyncWorkflowContext<Self>, letter: RawValue) {
        self.0.receive(&letter);
    }

    #[query(name = "news")]
    pub fn news(&self, _context: &WorkflowContextView, after: RawValue) -> RawValue {
        self.0.news(&after)
    }
}

#[workflow]
#[derive(Default)]
pub struct RowWorkflow(pub(crate) Desk);

#[workflow_methods]
impl RowWorkflow {
    #[run(name = "wf.row")]
    pub async fn run(context: &mut WorkflowContext<Self>, input: RawValue) -> WorkflowResult<RawValue> {
        conduct(context, input)
            .await
            .or_else(|again| context.continue_as_new(again.0, again.1).map(|never| match never {}))
    }

    #[signal(name = "letter")]
    pub fn letter(&mut self, _context: &mut SyncWorkflowContext<Self>, letter: RawValue) {
        self.0.receive(&letter);
    }

    #[query(name = "news")]
    pub fn news(&self, _context: &WorkflowContextView, after: RawValue) -> RawValue {
        self.0.news(&after)
    }
}

impl HasDesk for RunWorkflow {
    const IS_ROW: bool = false;

    fn desk(&self) -> &Desk {
        &self.0
    }

    fn desk_mut(&mut self) -> &mut Desk {
        &mut self.0
    }
}

impl HasDesk for RowWorkflow {
    const IS_ROW: bool = true;

    fn desk(&self) -> &Desk {
        &self.0
    }

    fn desk_mut(&mut self) -> &mut Desk {
        &mut self.0
    }
}
