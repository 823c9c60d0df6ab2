//! Serves a task queue.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use temporalio_client::{Client, WorkflowHistory};
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::runtime::{PollerBehavior, RuntimeOptions};
use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};
use temporalio_sdk::{Runtime, WorkerOptions};
use wf_engine::remote::ClusterError;
use wf_engine::{Environment, Registry, VERSION, root_cause};

use crate::activities::{Activities, BEAT_EVERY};
use crate::client::Temporal;
use crate::options::Options;
use crate::values::Values;
use crate::workflow::{Desk, RowWorkflow, RunWorkflow};

/// How long a result is held for a server that is down.
const RETRIES_FOR: Duration = Duration::from_secs(600);
/// How long a worker that is told to stop gives its effects to end.
const GRACE: Duration = Duration::from_secs(30);
/// How long a run waits for the worker that has it in memory, before any other replays it.
const STICKY_FOR: Duration = Duration::from_secs(2);
const SLOTS_BESIDES_EFFECTS: usize = 100;

/// What a run is given on this worker.
pub struct Equipment {
    pub registry: Arc<Registry>,
    pub environment: Arc<dyn Environment + Send>,
    /// What relative workspaces are under.
    pub folder: PathBuf,
}

pub trait Machine: Send + Sync {
    /// For a run of `file` that was started in `folder`, perhaps on another machine.
    fn equip(&self, folder: &Path, file: &Path) -> Result<Equipment, String>;
}

pub struct Worker {
    pub options: Options,
    /// Workers of one name have the same files, and stand in for each other.
    pub name: String,
    /// How many effects it performs at once.
    pub concurrency: usize,
    pub machine: Arc<dyn Machine>,
}

fn fault(error: impl std::error::Error + 'static) -> ClusterError {
    ClusterError::Other(format!("the worker cannot go on: {error}: {}", root_cause(&error)))
}

impl Worker {
    /// Calls `ready` once it has reached the server, and serves until `stop`.
    pub async fn serve(self, ready: impl FnOnce(), stop: impl Future<Output = ()>) -> Result<(), ClusterError> {
        let client = self.options.connect(&Values::open(&self.options)?, RETRIES_FOR).await?;
        let runtime = RuntimeOptions::builder().heartbeat_interval(None).build().map_err(ClusterError::Other)?;
        let runtime = Runtime::from_current_tokio(runtime).map_err(fault)?;
        let home = format!("{}@{}", self.options.queue, self.name);
        let activities =
            Activities::new(self.machine.clone(), Temporal::new(self.options.clone())?, home.clone(), self.concurrency);
        let (for_runs, for_rows) = (self.machine.clone(), self.machine.clone());
        let mut shared = self.options_for(&self.options.queue, &activities);
        shared.register_workflow_with_factory(move || RunWorkflow(Desk::new(for_runs.clone()))).map_err(fault)?;
        shared.register_workflow_with_factory(move || RowWorkflow(Desk::new(for_rows.clone()))).map_err(fault)?;
        let start = |client: Client, options| temporalio_sdk::Worker::new(&runtime, client, options).map_err(fault);
        let (mut shared, mut own) =
            (start(client.clone(), shared)?, start(client, self.options_for(&home, &activities))?);
        let handles = (shared.shutdown_handle(), own.shutdown_handle());
        ready();
        let stopping = async {
            stop.await;
            handles.0();
            handles.1();
            std::future::pending().await
        };
        tokio::select! {
            served = futures_util::future::try_join(shared.run(), own.run()) => served.map(drop).map_err(fault),
            never = stopping => never,
        }
    }

    fn options_for(&self, queue: &str, activities: &Activities) -> WorkerOptions {
        let slots = FixedSizeSlotSupplier::new;
        let tuner = TunerHolder::builder()
            .activity_task_slot_supplier(slots(self.concurrency))
            .workflow_task_slot_supplier(slots(SLOTS_BESIDES_EFFECTS))
            .local_activity_task_slot_supplier(slots(SLOTS_BESIDES_EFFECTS))
            .nexus_task_slot_supplier(slots(1));
        WorkerOptions::new(queue)
            .deployment_options(WorkerDeploymentOptions::from_build_id(format!("wf-{VERSION}")))
            .tuner(tuner.build())
            .workflow_task_poller_behavior(PollerBehavior::SimpleMaximum(10))
            .nonsticky_to_sticky_poll_ratio(0.5)
            .activity_task_poller_behavior(PollerBehavior::SimpleMaximum(5))
            .sticky_queue_schedule_to_start_timeout(STICKY_FOR)
            .max_heartbeat_throttle_interval(BEAT_EVERY)
            .graceful_shutdown_period(GRACE)
            .register_activities(activities.clone())
            .build()
    }
}

/// Checks that this version would go on with the run whose history this is.
pub async fn replay(history: &[u8], machine: Arc<dyn Machine>) -> Result<(), ClusterError> {
    let mut options = WorkflowReplayerOptions::new().build();
    options.register_workflow_with_factory(move || RunWorkflow(Desk::new(machine.clone()))).map_err(fault)?;
    let history = WorkflowHistory::from_json(history).map_err(fault)?;
    WorkflowReplayer::new(options).map_err(fault)?.replay_workflow(history).await.map_err(fault)
}
