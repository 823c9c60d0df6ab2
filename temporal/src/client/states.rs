//! A workflow's `state` is the input of a workflow that stays open and never starts. So the server does not forget it, and
//! no worker is needed to read it.

use std::path::Path;
use std::time::Duration;

use temporalio_client::grpc::WorkflowService as _;
use temporalio_client::tonic::{Code, Request};
use temporalio_common::protos::temporal::api::common::v1::{Memo, WorkflowExecution, WorkflowType};
use temporalio_common::protos::temporal::api::history::v1::WorkflowExecutionStartedEventAttributes as Started;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    GetWorkflowExecutionHistoryRequest, StartWorkflowExecutionRequest, TerminateWorkflowExecutionRequest,
};
use wf_engine::remote::{Bequest, ClusterError};

use super::{Temporal, execution, request_id};
use crate::wire::{self, STATE};

const NEVER: Duration = Duration::from_secs(50 * 365 * 24 * 3600);
/// The memo that says how late a state is, so that one whose value cannot be read can still be replaced.
const AS_OF: &str = "as_of";

fn id_of(file: &Path) -> String {
    format!("{STATE}:{}", blake3::hash(file.as_os_str().as_encoded_bytes()))
}

impl Temporal {
    pub(super) async fn kept_state(&self, file: &Path) -> Result<Option<Bequest>, ClusterError> {
        let Some(holder) = self.holder(file).await? else { return Ok(None) };
        self.read(holder.input).await.map_err(|why| {
            let file = file.display();
            ClusterError::Other(format!("{why}; or give up the `state` that it is, with: wf state {file} --reset"))
        })
    }

    async fn holder(&self, file: &Path) -> Result<Option<Started>, ClusterError> {
        let request = GetWorkflowExecutionHistoryRequest {
            namespace: self.namespace(),
            execution: execution(&id_of(file)),
            ..Default::default()
        };
        let found = self.found(self.client().await?.get_workflow_execution_history(Request::new(request)).await)?;
        match found.and_then(|found| found.history?.events.into_iter().next()?.attributes) {
            Some(Attributes::WorkflowExecutionStartedEventAttributes(started)) => Ok(Some(started)),
            _ => Ok(None),
        }
    }

    /// It ends only the holder that it has read, so of two that race, the loser reads again.
    pub(super) async fn keep_state(&self, bequest: &Bequest) -> Result<(), ClusterError> {
        let input = self.send(bequest).await?;
        loop {
            if let Some(Started { memo, original_execution_run_id: run_id, .. }) = self.holder(&bequest.file).await? {
                let as_of = wire::from_payload::<u64>(memo.as_ref().and_then(|memo| memo.fields.get(AS_OF)));
                if as_of.is_ok_and(|as_of| as_of > bequest.as_of) {
                    return Ok(());
                }
                let request = TerminateWorkflowExecutionRequest {
                    namespace: self.namespace(),
                    workflow_execution: Some(WorkflowExecution { workflow_id: id_of(&bequest.file), run_id }),
                    reason: "a later run has left its state".to_owned(),
                    ..Default::default()
                };
                self.found(self.client().await?.terminate_workflow_execution(Request::new(request)).await)?;
            }
            let request = StartWorkflowExecutionRequest {
                namespace: self.namespace(),
                workflow_id: id_of(&bequest.file),
                workflow_type: Some(WorkflowType { name: STATE.to_owned() }),
                task_queue: Some(TaskQueue { name: self.options.queue.clone(), ..Default::default() }),
                input: input.clone(),
                memo: Some(Memo { fields: [(AS_OF.to_owned(), wire::to_payload(&bequest.as_of))].into() }),
                workflow_start_delay: NEVER.try_into().ok(),
                request_id: request_id(),
                ..Default::default()
            };
            match self.client().await?.start_workflow_execution(Request::new(request)).await {
                Err(rejection) if rejection.code() == Code::AlreadyExists => {}
                started => return self.found(started).map(drop),
            }
        }
    }
}
