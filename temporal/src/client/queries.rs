//! What only a worker can tell of a run, and why none does.

use std::time::Duration;

use temporalio_client::grpc::WorkflowService as _;
use temporalio_client::tonic::{Code, Request, Status as Rejection};
use temporalio_common::protos::temporal::api::enums::v1::{QueryRejectCondition, WorkflowTaskFailedCause};
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use temporalio_common::protos::temporal::api::query::v1::WorkflowQuery;
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    DescribeTaskQueueRequest, GetWorkflowExecutionHistoryReverseRequest, QueryWorkflowRequest,
};
use wf_engine::now_ms;
use wf_engine::remote::{ClusterError, Cursor, News};

use super::{Temporal, execution};
use crate::wire;

const QUERY_TIMEOUT: Duration = Duration::from_secs(5);
/// For a second try, if a worker has asked for work within the time that one such request lasts.
const BUSY_QUERY_TIMEOUT: Duration = Duration::from_secs(15);
const POLL_LASTS_S: i64 = 70;

impl Temporal {
    /// None if the run is not as `only` asks.
    pub(super) async fn query(
        &self,
        run: &str,
        after: Cursor,
        only: QueryRejectCondition,
    ) -> Result<Option<News>, ClusterError> {
        let query =
            WorkflowQuery { query_type: wire::NEWS.to_owned(), query_args: self.send(&after).await?, header: None };
        let request = QueryWorkflowRequest {
            namespace: self.namespace(),
            execution: execution(run),
            query: Some(query),
            query_reject_condition: only.into(),
        };
        let client = self.client().await?;
        let ask = |timeout| {
            let (mut client, mut request) = (client.clone(), Request::new(request.clone()));
            request.set_timeout(timeout);
            async move { client.query_workflow(request).await }
        };
        let mut reply = ask(QUERY_TIMEOUT).await;
        let is_late = |rejection: &Rejection| matches!(rejection.code(), Code::DeadlineExceeded | Code::Cancelled);
        if reply.as_ref().is_err_and(is_late)
            && matches!(self.silence(run).await?, ClusterError::NoWorker { .. })
            && self.has_worker().await?
        {
            reply = ask(BUSY_QUERY_TIMEOUT).await;
        }
        match reply {
            Ok(reply) if reply.get_ref().query_rejected.is_some() => Ok(None),
            Ok(reply) => match self.read(reply.into_inner().query_result).await? {
                Some(news) => Ok(Some(news)),
                None => Err(self.silence(run).await?),
            },
            Err(rejection) if rejection.code() == Code::NotFound => Ok(None),
            Err(_) => Err(self.silence(run).await?),
        }
    }

    async fn has_worker(&self) -> Result<bool, ClusterError> {
        let request = DescribeTaskQueueRequest {
            namespace: self.namespace(),
            task_queue: Some(TaskQueue { name: self.options.queue.clone(), ..Default::default() }),
            ..Default::default()
        };
        let queue = self.found(self.client().await?.describe_task_queue(Request::new(request)).await)?;
        let seen = queue.unwrap_or_default().pollers.into_iter().filter_map(|poller| poller.last_access_time);
        Ok(seen.map(|time| time.seconds).max() > Some((now_ms() / 1000).cast_signed() - POLL_LASTS_S))
    }

    /// Why no worker tells of the run.
    async fn silence(&self, run: &str) -> Result<ClusterError, ClusterError> {
        let request = GetWorkflowExecutionHistoryReverseRequest {
            namespace: self.namespace(),
            execution: execution(run),
            maximum_page_size: 10,
            ..Default::default()
        };
        let history = self.client().await?.get_workflow_execution_history_reverse(Request::new(request)).await;
        for event in self.found(history)?.and_then(|found| found.history).unwrap_or_default().events {
            match event.attributes {
                Some(Attributes::WorkflowTaskCompletedEventAttributes(_)) => break,
                Some(Attributes::WorkflowTaskFailedEventAttributes(failed)) => {
                    let message = failed.failure.as_ref().map(|failure| failure.message.clone()).unwrap_or_default();
                    let why = match failed.cause() {
                        WorkflowTaskFailedCause::NonDeterministicError => format!(
                            "it would not do what the history says was done ({message}); start a worker with the version \
                             of wf and the models that the run began with, and it goes on"
                        ),
                        WorkflowTaskFailedCause::UnhandledCommand => break,
                        _ if message.is_empty() => break,
                        _ => message,
                    };
                    return Ok(ClusterError::Refused { run: run.to_owned(), why });
                }
                _ => {}
            }
        }
        Ok(ClusterError::NoWorker { address: self.options.address.clone(), queue: self.options.queue.clone() })
    }
}
