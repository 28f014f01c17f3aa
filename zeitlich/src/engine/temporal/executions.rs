//! Reading what Temporal has under a run's id, and telling whether that is the run's.
//!
//! Other programs share the ids of Temporal's namespace. So whatever changes a workflow looks at it
//! first, and then names the very execution that it saw.

use serde::de::DeserializeOwned;
use temporalio_client::NamespacedClient;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{Code, Request, Response, Status};
use temporalio_common::protos::temporal::api::common::v1::{Payloads, WorkflowExecution};
use temporalio_common::protos::temporal::api::enums::v1::WorkflowExecutionStatus;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use temporalio_common::protos::temporal::api::workflow::v1::WorkflowExecutionInfo;
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    DescribeWorkflowExecutionRequest, DescribeWorkflowExecutionResponse,
    GetWorkflowExecutionHistoryRequest, GetWorkflowExecutionHistoryReverseRequest,
    ListWorkflowExecutionsRequest,
};

use super::client::TemporalClient;
use super::protocol::{self, ActivityOutput, WorkflowInput};
use crate::error::Error;
use crate::session::Lineage;
use crate::store::{RunKey, RunRecord};
use crate::types::RequestErrorKind;

/// How many of a history's last events say what its workflow has seen.
const LAST_EVENTS: i32 = 256;

/// One history. A workflow has several if it has continued as new, or was started again.
#[derive(Clone, Debug)]
pub(super) struct Execution {
    pub(super) workflow_id: String,
    pub(super) id: String,
    /// The one that it has continued from, however many times. Old servers leave it empty.
    pub(super) first_id: String,
    pub(super) workflow_type: String,
    pub(super) queue: String,
    pub(super) is_open: bool,
}

impl From<WorkflowExecutionInfo> for Execution {
    fn from(info: WorkflowExecutionInfo) -> Self {
        let is_open = info.status() == WorkflowExecutionStatus::Running;
        let WorkflowExecution { workflow_id, run_id } = info.execution.unwrap_or_default();
        Self {
            workflow_id,
            id: run_id,
            first_id: info.first_run_id,
            workflow_type: info.r#type.unwrap_or_default().name,
            queue: info.task_queue,
            is_open,
        }
    }
}

impl Execution {
    pub(super) fn reference(&self) -> Option<WorkflowExecution> {
        Some(WorkflowExecution { workflow_id: self.workflow_id.clone(), run_id: self.id.clone() })
    }

    /// The error for a run whose id this execution has, although it is not the run's.
    pub(super) fn is_in_the_way(&self, fix: &str) -> Error {
        let Self { workflow_id, workflow_type, queue, .. } = self;
        Error::request(
            RequestErrorKind::RunIdTaken,
            format!(
                "the workflow `{workflow_id}` is a `{workflow_type}` on the task queue `{queue}`, \
                 and not this run's; {fix}"
            ),
        )
    }
}

/// The newest execution under an id, with what it is waiting for.
pub(super) struct Latest {
    pub(super) execution: Execution,
    pub(super) details: DescribeWorkflowExecutionResponse,
}

impl Latest {
    /// Whether it waits only for a timer or a signal.
    pub(super) fn is_idle(&self) -> bool {
        self.details.pending_activities.is_empty()
            && self.details.pending_children.is_empty()
            && self.details.pending_workflow_task.is_none()
    }
}

impl TemporalClient {
    /// Another deployment may have an agent of the same name, and then has another queue.
    pub(super) fn is_of(&self, run: &RunRecord, execution: &Execution) -> bool {
        let queues = run.session.queues();
        // A subagent's id is random, and an earlier version recorded no queue.
        let may_be_anywhere = run.parent.is_some() || queues.is_empty() && execution.is_open;
        execution.workflow_id == protocol::workflow_id(&run.key)
            && self.is_of_agent(&execution.workflow_type, &run.session.plan().agent)
            && (may_be_anywhere
                || execution.queue == self.task_queue
                || queues.contains(&execution.queue))
    }

    pub(super) async fn latest(&self, run: &RunKey) -> Result<Option<Latest>, Error> {
        let workflow_id = protocol::workflow_id(run);
        let request = DescribeWorkflowExecutionRequest {
            namespace: self.client.namespace(),
            execution: Some(WorkflowExecution { workflow_id, run_id: String::new() }),
        };
        let answer = self.client.clone().describe_workflow_execution(Request::new(request)).await;
        Ok(self.if_found(answer)?.and_then(|mut details| {
            Some(Latest { execution: details.workflow_execution_info.take()?.into(), details })
        }))
    }

    /// All executions under the ids of these runs, newest first. The list lags by a second or so.
    pub(super) async fn listed(&self, runs: &[&RunKey]) -> Result<Vec<Execution>, Error> {
        let ids = Vec::from_iter(runs.iter().map(|run| protocol::workflow_id(run)));
        let quoted = |id: &String| format!("'{}'", id.replace('\\', r"\\").replace('\'', r"\'"));
        let mut request = ListWorkflowExecutionsRequest {
            namespace: self.client.namespace(),
            query: format!("WorkflowId IN ({})", Vec::from_iter(ids.iter().map(quoted)).join(", ")),
            ..Default::default()
        };
        let mut all = Vec::new();
        loop {
            let next = Request::new(request.clone());
            let page = self.client.clone().list_workflow_executions(next).await;
            let page = page.map_err(|why| self.explain(&why))?.into_inner();
            let found = page.executions.into_iter().map(Execution::from);
            all.extend(found.filter(|it| ids.contains(&it.workflow_id)));
            if page.next_page_token.is_empty() {
                return Ok(all);
            }
            request.next_page_token = page.next_page_token;
        }
    }

    /// The execution that continued as this one.
    pub(super) async fn previous(&self, of: &Execution) -> Result<Option<Execution>, Error> {
        if of.id == of.first_id {
            return Ok(None);
        }
        let request = GetWorkflowExecutionHistoryRequest {
            namespace: self.client.namespace(),
            execution: of.reference(),
            maximum_page_size: 1,
            ..Default::default()
        };
        let page = self.client.clone().get_workflow_execution_history(Request::new(request)).await;
        let first = self.if_found(page)?.and_then(|page| page.history?.events.into_iter().next());
        let id = match first.and_then(|event| event.attributes) {
            Some(Attributes::WorkflowExecutionStartedEventAttributes(it)) => {
                it.continued_execution_run_id
            }
            _ => String::new(),
        };
        Ok((!id.is_empty()).then(|| Execution { id, is_open: false, ..of.clone() }))
    }

    /// The commits that an execution has seen. None if it never found a run, or if that was deleted.
    pub(super) async fn seen_by(
        &self,
        run: &RunKey,
        execution: &Execution,
    ) -> Result<Option<Lineage>, Error> {
        if self.store.is_deleted(&run.namespace, &execution.id).await? {
            return Ok(None);
        }
        let request = GetWorkflowExecutionHistoryReverseRequest {
            namespace: self.client.namespace(),
            execution: execution.reference(),
            maximum_page_size: LAST_EVENTS,
            ..Default::default()
        };
        let mut client = self.client.clone();
        let page = client.get_workflow_execution_history_reverse(Request::new(request)).await;
        let events = self.if_found(page)?.and_then(|page| page.history).unwrap_or_default().events;
        let seen = events.into_iter().filter_map(|event| match event.attributes? {
            Attributes::ActivityTaskCompletedEventAttributes(it) => {
                Some(read::<ActivityOutput>(it.result)?.seen)
            }
            Attributes::ActivityTaskScheduledEventAttributes(it) => {
                Some(read::<protocol::ActivityInput>(it.input)?.seen).filter(|it| !it.is_empty())
            }
            Attributes::WorkflowExecutionStartedEventAttributes(it) => {
                Some(read::<WorkflowInput>(it.input)?.seen).filter(|it| !it.is_empty())
            }
            _ => None,
        });
        Ok(seen.reduce(|mut all, more| {
            all.see(&more);
            all
        }))
    }

    /// [`seen_by`](Self::seen_by) the newest of a run's listed executions that has seen any.
    pub(super) async fn seen_by_any(
        &self,
        run: &RunKey,
        is_its: impl Fn(&Execution) -> bool,
    ) -> Result<Option<Lineage>, Error> {
        for execution in self.listed(&[run]).await? {
            if is_its(&execution)
                && let Some(seen) = self.seen_by(run, &execution).await?
            {
                return Ok(Some(seen));
            }
        }
        Ok(None)
    }

    /// What a run's workflows have seen. The `latest` may have been refused, or closed at once.
    pub(super) async fn seen_up_to(
        &self,
        run: &RunRecord,
        latest: &Execution,
    ) -> Result<Option<Lineage>, Error> {
        if self.is_of(run, latest)
            && let Some(seen) = self.seen_by(&run.key, latest).await?
        {
            return Ok(Some(seen));
        }
        self.seen_by_any(&run.key, |it| self.is_of(run, it)).await
    }

    pub(super) fn if_found<T>(
        &self,
        answer: Result<Response<T>, Status>,
    ) -> Result<Option<T>, Error> {
        match answer {
            Ok(answer) => Ok(Some(answer.into_inner())),
            Err(status) if status.code() == Code::NotFound => Ok(None),
            Err(status) => Err(self.explain(&status)),
        }
    }
}

fn read<T: DeserializeOwned>(payloads: Option<Payloads>) -> Option<T> {
    serde_json::from_slice(&payloads?.payloads.first()?.data).ok()
}
