//! What a command or the server asks of the cluster.

mod queries;
mod states;

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use serde::de::DeserializeOwned;
use temporalio_client::Client;
use temporalio_client::grpc::WorkflowService as _;
use temporalio_client::tonic::{Code, Request, Response, Status as Rejection};
use temporalio_common::protos::temporal::api::common::v1::{Memo, Payloads, WorkflowExecution, WorkflowType};
use temporalio_common::protos::temporal::api::enums::v1::{
    HistoryEventFilterType, QueryRejectCondition, WorkflowExecutionStatus, WorkflowIdReusePolicy,
};
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflow::v1::WorkflowExecutionInfo;
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    DescribeWorkflowExecutionRequest, GetWorkflowExecutionHistoryRequest, ListWorkflowExecutionsRequest,
    SignalWorkflowExecutionRequest, StartWorkflowExecutionRequest,
};
use tokio::sync::OnceCell;
use wf_dsl::duration;
use wf_engine::remote::{Bequest, Cluster, ClusterError, Cursor, Dossier, Letter, News, Outcome, Reply, Summary};
use wf_engine::{Status, now_ms, root_cause};

use crate::options::Options;
use crate::values::Values;
use crate::wire::{self, Job};
use crate::workflow::TASK_TIMEOUT;

/// Whoever follows a run tries again for far longer, and says why.
const RETRIES_FOR: Duration = Duration::from_secs(2);
const LISTED_AT_ONCE: i32 = 1000;
const MOST_LISTED: usize = 10_000;

pub struct Temporal {
    options: Options,
    values: Values,
    client: OnceCell<Client>,
}

/// Where a run's news can be had.
enum Found {
    Nowhere,
    Open(Option<Box<Summary>>),
    Ended(Box<Dossier>),
    /// It was terminated from outside, and only a worker can tell how far it came.
    CutOff,
}

impl Temporal {
    /// It connects when it is first asked something.
    pub fn new(options: Options) -> Result<Temporal, ClusterError> {
        Ok(Temporal { values: Values::open(&options)?, options, client: OnceCell::new() })
    }

    /// The run's latest history, as [`replay`](crate::replay) reads it.
    pub async fn history(&self, run: &str) -> Result<Vec<u8>, ClusterError> {
        let handle = self.client().await?.get_workflow_handle::<temporalio_common::UntypedWorkflow>(run);
        let history = handle.fetch_history(Default::default()).to_json().await;
        history.map_err(|error| ClusterError::Other(error.to_string()))
    }

    async fn client(&self) -> Result<Client, ClusterError> {
        self.client.get_or_try_init(|| self.options.connect(&self.values, RETRIES_FOR)).await.cloned()
    }

    fn namespace(&self) -> String {
        self.options.namespace.clone()
    }

    /// None if there is no such run.
    fn found<T>(&self, reply: Result<Response<T>, Rejection>) -> Result<Option<T>, ClusterError> {
        let rejection = match reply {
            Ok(response) => return Ok(Some(response.into_inner())),
            Err(rejection) => rejection,
        };
        let (address, why) = (&self.options.address, rejection.message());
        match rejection.code() {
            Code::NotFound if !why.starts_with("Namespace") => Ok(None),
            Code::Unavailable | Code::Unknown | Code::Internal | Code::Cancelled | Code::DeadlineExceeded => {
                let cause = std::error::Error::source(&rejection).map(root_cause);
                Err(self.options.unreachable(cause.as_deref().unwrap_or(why)))
            }
            Code::ResourceExhausted => Err(self.options.unreachable(why)),
            _ => Err(ClusterError::Other(format!("the Temporal server at `{address}` refuses: {why}"))),
        }
    }

    async fn send(&self, value: &impl serde::Serialize) -> Result<Option<Payloads>, ClusterError> {
        Ok(Some(Payloads { payloads: vec![self.values.put(wire::to_payload(value)).await?] }))
    }

    async fn read<T: DeserializeOwned>(&self, payloads: Option<Payloads>) -> Result<T, ClusterError> {
        let payload = payloads.and_then(|mut all| all.payloads.pop()).unwrap_or_default();
        wire::from_payload(Some(&self.values.get(payload).await?)).map_err(ClusterError::Other)
    }

    async fn describe(&self, run: &str) -> Result<Option<WorkflowExecutionInfo>, ClusterError> {
        let request = DescribeWorkflowExecutionRequest { namespace: self.namespace(), execution: execution(run) };
        let described = self.client().await?.describe_workflow_execution(Request::new(request)).await;
        Ok(self.found(described)?.and_then(|described| described.workflow_execution_info))
    }

    async fn find(&self, run: &str) -> Result<Found, ClusterError> {
        let Some(info) = self.describe(run).await? else { return Ok(Found::Nowhere) };
        // The server would hold a request for the last event of an open one.
        if is_open(&info) {
            return Ok(Found::Open(summary_of(&info).map(Box::new)));
        }
        let request = GetWorkflowExecutionHistoryRequest {
            namespace: self.namespace(),
            execution: info.execution,
            history_event_filter_type: HistoryEventFilterType::CloseEvent.into(),
            ..Default::default()
        };
        let history = self.client().await?.get_workflow_execution_history(Request::new(request)).await;
        let Some(found) = self.found(history)? else { return Ok(Found::Nowhere) };
        Ok(match found.history.and_then(|mut history| history.events.pop()?.attributes) {
            Some(Attributes::WorkflowExecutionCompletedEventAttributes(ended)) => {
                Found::Ended(self.read::<Outcome>(ended.result).await?.dossier.into())
            }
            _ => Found::CutOff,
        })
    }

    async fn news_of(&self, run: &str, after: Cursor) -> Result<Option<News>, ClusterError> {
        loop {
            match self.find(run).await? {
                Found::Nowhere => return Ok(None),
                Found::Ended(dossier) => return Ok(Some(dossier.news(after, usize::MAX))),
                Found::Open(_) => match self.query(run, after, QueryRejectCondition::NotOpen).await? {
                    None => {}
                    news => return Ok(news),
                },
                Found::CutOff => {
                    let mut news = self.query(run, after, QueryRejectCondition::None).await?;
                    news.iter_mut().filter(|news| !news.has_more).for_each(|news| news.part.cut_off());
                    return Ok(news);
                }
            }
        }
    }

    /// False if the run is not open.
    async fn signal(&self, run: &str, letter: &Letter) -> Result<bool, ClusterError> {
        let request = SignalWorkflowExecutionRequest {
            namespace: self.namespace(),
            workflow_execution: execution(run),
            signal_name: wire::LETTER.to_owned(),
            input: self.send(letter).await?,
            request_id: request_id(),
            ..Default::default()
        };
        Ok(self.found(self.client().await?.signal_workflow_execution(Request::new(request)).await)?.is_some())
    }

    /// False if another process has just opened it.
    async fn open(
        &self,
        dossier: Dossier,
        letter: &Letter,
        reuse: WorkflowIdReusePolicy,
    ) -> Result<bool, ClusterError> {
        let mut summary = dossier.summary.clone();
        (summary.standing.status, summary.updated) = (Status::Running, now_ms());
        let job = Job::new(dossier, letter.clone(), duration::millis(self.options.heartbeat));
        let request = StartWorkflowExecutionRequest {
            namespace: self.namespace(),
            workflow_id: summary.id.clone(),
            workflow_type: Some(WorkflowType { name: wire::RUN.to_owned() }),
            task_queue: Some(TaskQueue { name: self.options.queue.clone(), ..Default::default() }),
            input: self.send(&job).await?,
            workflow_task_timeout: TASK_TIMEOUT.try_into().ok(),
            workflow_id_reuse_policy: reuse.into(),
            memo: Some(Memo { fields: [(wire::MEMO.to_owned(), wire::memo(&summary))].into() }),
            request_id: request_id(),
            ..Default::default()
        };
        match self.client().await?.start_workflow_execution(Request::new(request)).await {
            Err(rejection) if rejection.code() == Code::AlreadyExists => Ok(false),
            started => self.found(started).map(|_| true),
        }
    }

    async fn give(&self, known: &Dossier, letter: &Letter) -> Result<(), ClusterError> {
        let run = &known.summary.id;
        loop {
            let (mut dossier, mut reuse) = (known.clone(), WorkflowIdReusePolicy::AllowDuplicate);
            match self.find(run).await? {
                Found::Open(there) => {
                    if let Some(there) = there {
                        // A new run that finds itself open has been handed over already, and the reply was lost.
                        let is_the_start = known.records.is_empty() && there.started == known.summary.started;
                        if there.started != known.summary.started {
                            return Err(ClusterError::Other(format!("there is another run `{run}` already")));
                        } else if there.standing.status == Status::Running && letter.needs_a_stop() && !is_the_start {
                            let mend = "`--redo` and `--file` are for one that has stopped";
                            return Err(ClusterError::Other(format!("the run `{run}` is running, and {mend}")));
                        }
                    }
                    if self.signal(run, letter).await? {
                        return Ok(());
                    }
                    continue;
                }
                Found::Nowhere if letter.may_be_behind => return Err(ClusterError::Forgotten(run.clone())),
                Found::Nowhere => reuse = WorkflowIdReusePolicy::RejectDuplicate,
                Found::Ended(former) if known.is_up_to(&former) => dossier.complete_from(&former),
                // It has ended while this process got ready to follow it.
                Found::Ended(_) if letter.mail.is_empty() && !letter.needs_a_stop() => return Ok(()),
                Found::Ended(former) if known.records.is_empty() && former.summary.started == known.summary.started => {
                    return Ok(());
                }
                Found::Ended(_) => return Err(ClusterError::Changed(run.clone())),
                Found::CutOff => {
                    let records =
                        Cursor { records: known.records.len(), table: known.table.len(), ..Cursor::default() };
                    match self.news_of(run, records).await? {
                        Some(news) if news.part.records.is_empty() => dossier.complete_from(&news.part),
                        _ => return Err(ClusterError::Changed(run.clone())),
                    }
                }
            }
            if self.open(dossier, letter, reuse).await? {
                return Ok(());
            }
        }
    }

    async fn latest(&self) -> Result<Vec<Summary>, ClusterError> {
        let mut request = ListWorkflowExecutionsRequest {
            namespace: self.namespace(),
            page_size: LISTED_AT_ONCE,
            query: format!("WorkflowType = '{}' AND ExecutionStatus != 'ContinuedAsNew'", wire::RUN),
            ..Default::default()
        };
        let mut summaries = Vec::new();
        loop {
            let page = self.client().await?.list_workflow_executions(Request::new(request.clone())).await;
            let page = self.found(page)?.unwrap_or_default();
            summaries.extend(page.executions.iter().filter_map(summary_of));
            request.next_page_token = page.next_page_token;
            // The server lists the open ones first.
            let has_more_open = page.executions.last().is_some_and(is_open) && !request.next_page_token.is_empty();
            if !has_more_open || summaries.len() >= MOST_LISTED {
                break;
            }
        }
        // A run that was resumed is there once for each time.
        summaries.sort_by_key(|summary| std::cmp::Reverse(summary.updated));
        let mut seen = HashSet::new();
        summaries.retain(|summary| seen.insert(summary.id.clone()));
        Ok(summaries)
    }
}

fn execution(run: &str) -> Option<WorkflowExecution> {
    Some(WorkflowExecution { workflow_id: run.to_owned(), run_id: String::new() })
}

/// The server takes a request that is sent again under the same id only once.
fn request_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

fn is_open(info: &WorkflowExecutionInfo) -> bool {
    matches!(info.status(), WorkflowExecutionStatus::Running | WorkflowExecutionStatus::ContinuedAsNew)
}

fn summary_of(info: &WorkflowExecutionInfo) -> Option<Summary> {
    let mut summary: Summary = wire::from_payload(info.memo.as_ref()?.fields.get(wire::MEMO)).ok()?;
    if !is_open(info) && summary.standing.status == Status::Running {
        // Nothing says how far it came, so no copy of it counts as whole.
        (summary.standing.status, summary.length) = (Status::Interrupted, usize::MAX);
    }
    Some(summary)
}

impl Cluster for Temporal {
    fn hand_over<'a>(&'a self, known: &'a Dossier, letter: &'a Letter) -> Reply<'a, ()> {
        Box::pin(self.give(known, letter))
    }

    fn post<'a>(&'a self, run: &'a str, letter: &'a Letter) -> Reply<'a, ()> {
        Box::pin(async move { self.signal(run, letter).await.map(drop) })
    }

    fn summary<'a>(&'a self, run: &'a str) -> Reply<'a, Option<Summary>> {
        Box::pin(async move { Ok(self.describe(run).await?.as_ref().and_then(summary_of)) })
    }

    fn news<'a>(&'a self, run: &'a str, after: Cursor) -> Reply<'a, Option<News>> {
        Box::pin(self.news_of(run, after))
    }

    fn list(&self) -> Reply<'_, Vec<Summary>> {
        Box::pin(self.latest())
    }

    fn bequest<'a>(&'a self, file: &'a Path) -> Reply<'a, Option<Bequest>> {
        Box::pin(self.kept_state(file))
    }

    fn bequeath<'a>(&'a self, bequest: &'a Bequest) -> Reply<'a, ()> {
        Box::pin(self.keep_state(bequest))
    }
}
