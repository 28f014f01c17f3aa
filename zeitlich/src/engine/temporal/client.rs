//! The connection to Temporal's server.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::tonic::{Code, Request};
use temporalio_client::{Client, ClientOptions, Connection, ConnectionOptions};
use temporalio_common::envconfig::load_client_config_profile;
use temporalio_common::protos::temporal::api::workflowservice::v1::DescribeNamespaceRequest;

use super::Temporal;
use super::run::WorkerStore;
use crate::engine::unavailable;
use crate::error::Error;
use crate::execution::registry::Registries;
use crate::store::{Changes, DeletedWorkflows};

/// What this engine needs of a store.
pub(crate) trait TemporalStore: WorkerStore + Changes + DeletedWorkflows {}

impl<S: WorkerStore + Changes + DeletedWorkflows> TemporalStore for S {}

const CONNECT_WAIT: Duration = Duration::from_secs(10);

pub(super) struct TemporalClient {
    pub(super) client: Client,
    pub(super) store: Arc<dyn TemporalStore>,
    registries: Arc<Registries>,
    address: String,
    pub(super) task_queue: String,
    pub(super) search_attributes: BTreeMap<&'static str, String>,
}

impl TemporalClient {
    pub(super) async fn connect(
        options: &Temporal,
        store: Arc<dyn TemporalStore>,
        registries: Arc<Registries>,
    ) -> Result<Self, Error> {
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
            store,
            registries,
            address,
            task_queue,
            search_attributes,
        })
    }

    /// Whether a workflow is of this agent, under any name that the agent has had.
    pub(super) fn is_of_agent(&self, workflow_type: &str, agent: &str) -> bool {
        let registry = self.registries.base();
        registry.current_name(workflow_type) == registry.current_name(agent)
    }

    pub(super) fn explain(&self, error: &dyn std::error::Error) -> Error {
        explain(&self.address, error)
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
