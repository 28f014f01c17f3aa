//! Starting, waking, cancelling and following a run's workflow, and never another's.

use std::time::Duration;

use temporalio_client::errors::{
    WorkflowGetResultError, WorkflowInteractionError, WorkflowStartError,
};
use temporalio_client::{
    Client, NamespacedClient, WorkflowCancelOptions, WorkflowExecutionInfo,
    WorkflowGetResultOptions, WorkflowHandle, WorkflowIdConflictPolicy, WorkflowSignalOptions,
    WorkflowStartOptions,
};
use temporalio_common::search_attributes::{SearchAttributeKey, SearchAttributes};

use super::client::{TemporalClient, root_cause};
use super::executions::Execution;
use super::named::{Named, stored_input};
use super::protocol::{self, WorkflowInput};
use super::run::id_of_lost_run;
use crate::engine::unavailable;
use crate::error::Error;
use crate::session::Lineage;
use crate::store::{DriverState, RunRecord};
use crate::types::StoreError;

impl TemporalClient {
    /// Refuses a new run whose id Temporal knows already, unless the store has that run by now.
    pub(super) async fn check_id_is_free(&self, run: &RunRecord) -> Result<(), Error> {
        let Some(latest) = self.latest(&run.key).await? else { return Ok(()) };
        let execution = &latest.execution;
        let refusal = if self.store.is_deleted(&run.key.namespace, &execution.id).await? {
            return Ok(());
        } else if !self.is_of(run, execution) {
            execution.is_in_the_way("choose another id")
        } else if self.seen_up_to(run, execution).await?.is_some() {
            id_of_lost_run(&run.key)
        } else {
            return Ok(());
        };
        self.store.run_state(&run.key).await?.map(drop).ok_or(refusal)
    }

    /// Starts the run's workflow unless it is open, and wakes it if the run is parked or was sent
    /// something.
    pub(super) async fn ensure_workflow(&self, run: &RunRecord) -> Result<(), Error> {
        self.open_workflow(run).await.map(drop)
    }

    /// Gives the id of the workflow's first execution.
    async fn open_workflow(&self, run: &RunRecord) -> Result<String, Error> {
        loop {
            match self.try_to_open(run).await {
                Ok(Some(first_execution)) => return Ok(first_execution),
                Ok(None) => {}
                Err(Error::Store(why)) => {
                    let id = &run.key.id;
                    return Err(unavailable(format_args!(
                        "{why}. The run `{id}` is stored: resume or cancel it then"
                    )));
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// None if a workflow has started or closed meanwhile.
    async fn try_to_open(&self, run: &RunRecord) -> Result<Option<String>, Error> {
        let Some(latest) = self.latest(&run.key).await? else {
            return self.start(run, Lineage::default()).await;
        };
        let execution = &latest.execution;
        match (execution.is_open, self.is_of(run, execution)) {
            (false, _) => {
                self.start(run, self.seen_up_to(run, execution).await?.unwrap_or_default()).await
            }
            (true, false) => Err(execution.is_in_the_way("try again when it has closed")),
            (true, true) => {
                // A workflow that is idle beside a run that has work knows more than the store.
                let has_news =
                    run.session.parked().is_some() || run.inbox_len > 0 || latest.is_idle();
                let is_open = !has_news || run.cancel_requested || self.wake(execution).await?;
                Ok(is_open.then(|| execution.first_id.clone()))
            }
        }
    }

    async fn start(&self, run: &RunRecord, seen: Lineage) -> Result<Option<String>, Error> {
        let attributes = self.search_attributes.iter().filter_map(|(attribute, key)| {
            let value = run.input.context.metadata(key)?.to_owned();
            Some(SearchAttributeKey::keyword(attribute).value_set(value))
        });
        let options = WorkflowStartOptions::new(&self.task_queue, protocol::workflow_id(&run.key))
            .id_conflict_policy(WorkflowIdConflictPolicy::Fail)
            .search_attributes(SearchAttributes::new(attributes))
            .static_summary(format!("thread {}", run.thread().id))
            .build();
        let agent = Named(run.session.plan().agent.clone());
        let input = stored_input(&WorkflowInput { seen, ..WorkflowInput::new() });
        match self.client.start_workflow(agent, input, options).await {
            Ok(started) => Ok(Some(started.info().run_id.clone().unwrap_or_default())),
            Err(WorkflowStartError::AlreadyStarted { .. }) => Ok(None),
            Err(why) => Err(self.explain(&why)),
        }
    }

    /// A run without an open workflow gets one, which finds the request in the store.
    pub(super) async fn cancel(&self, run: &RunRecord) -> Result<(), Error> {
        let first = self.open_workflow(run).await?;
        let workflow = self.handle(protocol::workflow_id(&run.key), None, Some(first));
        match workflow.cancel(WorkflowCancelOptions::default()).await {
            Ok(()) | Err(WorkflowInteractionError::NotFound(_)) => Ok(()),
            Err(why) => Err(self.explain(&why)),
        }
    }

    /// Has a workflow look at its run. False if the execution has closed.
    pub(super) async fn wake(&self, execution: &Execution) -> Result<bool, Error> {
        let workflow = self.handle(execution.workflow_id.clone(), Some(execution.id.clone()), None);
        let resume = Named(protocol::RESUME.to_owned());
        match workflow.signal(resume, (), WorkflowSignalOptions::default()).await {
            Ok(()) => Ok(true),
            Err(WorkflowInteractionError::NotFound(_)) => Ok(false),
            Err(why) => Err(self.explain(&why)),
        }
    }

    /// An activity that waits for the store says so in its heartbeats.
    pub(super) async fn driver_state(&self, root: &RunRecord) -> Result<DriverState, Error> {
        let (mut unread, mut state) = (vec![root.key.clone()], DriverState::Gone);
        while let Some(run) = unread.pop() {
            let latest = self.latest(&run).await?.filter(|it| it.execution.is_open);
            let Some(latest) =
                latest.filter(|it| run != root.key || self.is_of(root, &it.execution))
            else {
                continue;
            };
            let heartbeats = latest.details.pending_activities.iter();
            for beat in heartbeats.filter_map(|it| it.heartbeat_details.as_ref()?.payloads.first())
            {
                let report = serde_json::from_slice::<String>(&beat.data).unwrap_or_default();
                if let Some(error) = StoreError::from_report(&report) {
                    return Ok(DriverState::WaitingForStore(error));
                }
            }
            let children = latest.details.pending_children.iter();
            unread.extend(children.map(|child| protocol::run_key(&child.workflow_id)));
            state = DriverState::Working;
        }
        Ok(state)
    }

    /// Waits until the run's workflow has closed, however long the server is away. Gives the
    /// reason, for when the run has not ended with it.
    pub(super) async fn closed(&self, run: &RunRecord) -> String {
        loop {
            match self.latest(&run.key).await.map(|it| it.map(|it| it.execution)) {
                Ok(Some(execution)) if self.is_of(run, &execution) => {
                    let workflow = self.handle(execution.workflow_id, Some(execution.id), None);
                    match workflow.get_result(WorkflowGetResultOptions::default()).await {
                        Ok(_) => return "it completed".to_owned(),
                        Err(WorkflowGetResultError::Rpc(_) | WorkflowGetResultError::Other(_)) => {}
                        Err(why) => return root_cause(&why),
                    }
                }
                Ok(_) => return "Temporal has none of this run".to_owned(),
                Err(_) => {}
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    /// Whether a run that the store no longer has was lost, and not deleted.
    pub(super) async fn was_lost(&self, run: &RunRecord) -> Result<bool, Error> {
        match self.latest(&run.key).await?.filter(|it| self.is_of(run, &it.execution)) {
            Some(it) => Ok(!self.store.is_deleted(&run.key.namespace, &it.execution.id).await?),
            None => Ok(false),
        }
    }

    fn handle(
        &self,
        workflow_id: String,
        execution: Option<String>,
        first_execution: Option<String>,
    ) -> WorkflowHandle<Client, Named> {
        let info = WorkflowExecutionInfo::builder()
            .namespace(self.client.namespace())
            .workflow_id(workflow_id)
            .maybe_run_id(execution)
            .maybe_first_execution_run_id(first_execution);
        WorkflowHandle::new(self.client.clone(), info.build())
    }
}
