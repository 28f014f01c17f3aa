//! The requests that a runtime makes of Temporal's server.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::errors::{WorkflowGetResultError, WorkflowInteractionError};
use temporalio_client::tonic::{Code, Request};
use temporalio_client::{
    Client, ClientOptions, Connection, ConnectionOptions, WorkflowCancelOptions,
    WorkflowDescribeOptions, WorkflowExecutionStatus, WorkflowGetResultOptions, WorkflowHandle,
    WorkflowIdConflictPolicy, WorkflowSignalOptions, WorkflowStartOptions,
};
use temporalio_common::envconfig::load_client_config_profile;
use temporalio_common::protos::temporal::api::workflowservice::v1::DescribeNamespaceRequest;
use temporalio_common::search_attributes::{SearchAttributeKey, SearchAttributes};

use super::named::{Named, stored_input};
use super::{Temporal, protocol};
use crate::engine::unavailable;
use crate::error::Error;
use crate::store::{DriverState, RunKey, RunRecord};
use crate::types::StoreError;

const CONNECT_WAIT: Duration = Duration::from_secs(10);

pub(super) struct TemporalClient {
    pub(super) client: Client,
    address: String,
    task_queue: String,
    search_attributes: BTreeMap<&'static str, String>,
}

impl TemporalClient {
    pub(super) async fn connect(options: &Temporal) -> Result<Self, Error> {
        crate::util::tls::choose_provider();
        let invalid =
            |why: &dyn Display| Error::Setup(format!("Temporal's settings are not valid: {why}"));
        let profile = load_client_config_profile(LoadClientConfigProfileOptions::default(), None);
        let mut profile = profile.map_err(|why| invalid(&why))?;
        profile.address = options.address.clone().or(profile.address);
        let namespace = profile.namespace.clone().unwrap_or_else(|| "default".to_owned());
        let mut settings = ConnectionOptions::try_from(profile).map_err(|why| invalid(&why))?;
        settings.connect_timeout = Some(CONNECT_WAIT);
        let address = settings.target.origin().ascii_serialization();
        let connect = async {
            let connection = Connection::connect(settings).await;
            let connection = connection.map_err(|why| explain(&address, &why))?;
            check_namespace(&connection, &address, &namespace).await.map(|()| connection)
        };
        let connection = tokio::time::timeout(CONNECT_WAIT, connect).await;
        let connection = connection.map_err(|late| explain(&address, &late))??;
        let client = Client::new(connection, ClientOptions::new(namespace).build());
        let (task_queue, search_attributes) =
            (options.task_queue.clone(), options.search_attributes.clone());
        Ok(Self {
            client: client.map_err(|why| invalid(&why))?,
            address,
            task_queue,
            search_attributes,
        })
    }

    pub(super) fn explain(&self, error: &dyn std::error::Error) -> Error {
        explain(&self.address, error)
    }

    /// Starts the run's workflow unless it is open, and wakes it if the run is parked or was sent something.
    pub(super) async fn ensure_workflow(&self, run: &RunRecord) -> Result<(), Error> {
        let attributes = self.search_attributes.iter().filter_map(|(attribute, key)| {
            let value = run.input.context.metadata(key)?.to_owned();
            Some(SearchAttributeKey::keyword(attribute).value_set(value))
        });
        let options = WorkflowStartOptions::new(&self.task_queue, protocol::workflow_id(&run.key))
            .id_conflict_policy(WorkflowIdConflictPolicy::UseExisting)
            .search_attributes(SearchAttributes::new(attributes))
            .static_summary(format!("thread {}", run.thread().id))
            .build();
        let (agent, input) = (Named(run.session.plan().agent.clone()), stored_input());
        let has_news = run.session.parked().is_some() || run.inbox_len > 0;
        let started = if has_news && !run.cancel_requested {
            let resume = Named(protocol::RESUME.to_owned());
            self.client.signal_with_start_workflow(agent, input, resume, (), options).await
        } else {
            self.client.start_workflow(agent, input, options).await
        };
        started.map(drop).map_err(|why| {
            unavailable(format_args!(
                "{}. The run `{}` is stored: resume or cancel it then",
                self.explain(&why),
                run.key.id
            ))
        })
    }

    /// A run without an open workflow gets one, which finds the request in the store.
    pub(super) async fn cancel(&self, run: &RunRecord) -> Result<(), Error> {
        self.ensure_workflow(run).await?;
        match self.handle(&run.key).cancel(WorkflowCancelOptions::default()).await {
            Ok(()) | Err(WorkflowInteractionError::NotFound(_)) => Ok(()),
            Err(why) => Err(self.explain(&why)),
        }
    }

    /// Has the run's workflow look at its inbox, if it is open.
    pub(super) async fn wake(&self, run: &RunKey) {
        let resume = Named(protocol::RESUME.to_owned());
        // Without this, the run reads its inbox when its next step ends.
        let _ = self.handle(run).signal(resume, (), WorkflowSignalOptions::default()).await;
    }

    /// An activity that waits for the store says so in its heartbeats.
    pub(super) async fn driver_state(&self, root: &RunKey) -> Result<DriverState, Error> {
        let (mut unread, mut state) = (vec![root.clone()], DriverState::Gone);
        while let Some(run) = unread.pop() {
            let workflow =
                match self.handle(&run).describe(WorkflowDescribeOptions::default()).await {
                    Ok(workflow) if workflow.status() == WorkflowExecutionStatus::Running => {
                        workflow
                    }
                    Ok(_) | Err(WorkflowInteractionError::NotFound(_)) => continue,
                    Err(why) => return Err(self.explain(&why)),
                };
            let heartbeats = workflow.raw().pending_activities.iter();
            for beat in heartbeats.filter_map(|it| it.heartbeat_details.as_ref()?.payloads.first())
            {
                let report = serde_json::from_slice::<String>(&beat.data).unwrap_or_default();
                if let Some(error) = StoreError::from_report(&report) {
                    return Ok(DriverState::WaitingForStore(error));
                }
            }
            let children = workflow.raw().pending_children.iter();
            unread.extend(children.map(|child| protocol::run_key(&child.workflow_id)));
            state = DriverState::Working;
        }
        Ok(state)
    }

    /// Waits until the run's workflow has closed, however long the server is away. Gives the
    /// reason, for when the run has not ended with it.
    pub(super) async fn closed(&self, run: &RunKey) -> String {
        loop {
            match self.handle(run).get_result(WorkflowGetResultOptions::default()).await {
                Ok(_) => return "it completed".to_owned(),
                Err(WorkflowGetResultError::Rpc(_) | WorkflowGetResultError::Other(_)) => {}
                Err(why) => return root_cause(&why),
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    fn handle(&self, run: &RunKey) -> WorkflowHandle<Client, Named> {
        self.client.get_workflow_handle(protocol::workflow_id(run))
    }
}

/// A wrong one would otherwise show only once a run is stored, or in a worker's log.
async fn check_namespace(connection: &Connection, address: &str, name: &str) -> Result<(), Error> {
    let request = DescribeNamespaceRequest { namespace: name.to_owned(), ..Default::default() };
    match connection.workflow_service().describe_namespace(Request::new(request)).await {
        Ok(_) => Ok(()),
        Err(status) if status.code() == Code::NotFound => Err(Error::Setup(format!(
            "Temporal at {address} has no namespace `{name}`; create it, or set TEMPORAL_NAMESPACE"
        ))),
        Err(status) => Err(explain(address, &status)),
    }
}

fn explain(address: &str, error: &dyn std::error::Error) -> Error {
    let fix = "check that it runs, and check its address and the TEMPORAL_* variables";
    unavailable(format_args!("Temporal at {address} cannot be used ({}); {fix}", root_cause(error)))
}

/// The innermost cause, which is the one that says what happened.
pub(super) fn root_cause(error: &dyn std::error::Error) -> String {
    let innermost = std::iter::successors(error.source(), |error| error.source()).last();
    let text = innermost.map_or_else(|| error.to_string(), ToString::to_string);
    crate::util::text::excerpt(&text, 500).into_owned()
}
