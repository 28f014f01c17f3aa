use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use crate::agent::{DeclaredAgent, Subagent};
use crate::engine::shared::machine::{self, Machine};
use crate::error::Error;
use crate::execution::registry::{Provider, Registry};
use crate::session::Plan;
use crate::store::RunKey;
#[cfg(feature = "postgres")]
use crate::store::postgres::Postgres;
use crate::store::redis::Redis;
use crate::types::RunId;

/// The settings of the Temporal engine.
///
/// The server's address, its namespace, TLS and the API key come from Temporal's usual variables
/// and profiles, such as `TEMPORAL_ADDRESS` and `TEMPORAL_API_KEY`.
#[derive(Clone)]
#[must_use]
pub struct Temporal {
    pub(crate) store: StoreChoice,
    pub(crate) read_only: bool,
    pub(super) address: Option<String>,
    pub(super) task_queue: String,
    pub(crate) works: bool,
    pub(crate) machine: Machine,
    pub(crate) only_run: Option<RunKey>,
    pub(super) parallel_steps: usize,
    pub(super) history_limit: u32,
    pub(super) limits: StepLimits,
    pub(super) agent_limits: BTreeMap<&'static str, StepLimits>,
    pub(super) tool_limits: BTreeMap<String, StepLimits>,
    pub(super) subagent_queues: BTreeMap<&'static str, String>,
    pub(super) unsearchable: BTreeSet<&'static str>,
    /// Each attribute with the key of the metadata that fills it.
    pub(super) search_attributes: BTreeMap<&'static str, String>,
}

impl Temporal {
    /// A runtime that is both a client and a worker, and keeps threads and runs in `store`: a
    /// `Postgres` or a [`Redis`].
    pub fn new(store: impl Into<StoreSettings>) -> Self {
        Self {
            store: store.into().0,
            read_only: false,
            address: None,
            task_queue: "zeitlich".to_owned(),
            works: true,
            machine: Machine::default(),
            only_run: None,
            parallel_steps: 1000,
            history_limit: 2000,
            limits: StepLimits::new(),
            agent_limits: BTreeMap::new(),
            tool_limits: BTreeMap::new(),
            subagent_queues: BTreeMap::new(),
            unsearchable: BTreeSet::new(),
            search_attributes: BTreeMap::new(),
        }
    }

    /// Sets the server's `HOST:PORT`, in place of `TEMPORAL_ADDRESS`.
    pub fn address(self, address: impl Into<String>) -> Self {
        Self { address: Some(address.into()), ..self }
    }

    /// Sets the queue on which runs start and which this worker serves. The default is `zeitlich`.
    ///
    /// All workers of one queue need the same agents and the same store.
    pub fn task_queue(self, name: impl Into<String>) -> Self {
        Self { task_queue: name.into(), ..self }
    }

    /// Takes no steps. Such a runtime needs its agents, but no model, provider or resource.
    pub fn client_only(self) -> Self {
        Self { works: false, ..self }
    }

    /// A client that writes nothing to the store and migrates nothing, as for a
    /// [`check`](crate::Runtime::check) beside older workers. It does not use the archive.
    pub fn read_only(self, read_only: bool) -> Self {
        Self { read_only, works: self.works && !read_only, ..self }
    }

    /// Takes only the steps of one run and of its subagents. Other runs on the queue wait for
    /// other workers. `namespace` is a [full name](crate::Runtime::any_namespace).
    pub fn only_run(self, namespace: &str, run: impl Into<RunId>) -> Self {
        Self { only_run: Some(RunKey::new(&namespace.into(), run.into())), ..self }
    }

    /// Names this machine. A run whose files are on a machine's disk takes its steps only at the
    /// workers of that name. The default is made of the host's name and `/etc/machine-id`.
    ///
    /// Name a container whose volume outlives its host name.
    pub fn machine(self, name: impl Into<String>) -> Self {
        Self { machine: Machine { name: Some(name.into()), ..self.machine }, ..self }
    }

    /// Sets whether this machine has the files of every other, at the same paths. It then takes the
    /// steps of all runs, and removes what they have kept. By default it does not.
    pub fn shared_disk(self, is_shared: bool) -> Self {
        Self { machine: Machine { shared_disk: is_shared, ..self.machine }, ..self }
    }

    /// Sets how long a run waits for a worker on the machine that has its files, before this worker
    /// stalls it. The default is five minutes.
    pub fn machine_wait(self, wait: Duration) -> Self {
        Self { machine: Machine { wait, ..self.machine }, ..self }
    }

    /// Sets whether the runs that this runtime starts get their files on this machine. By default
    /// they get them where their first step is taken. A thread that has files stays with those.
    ///
    /// This runtime needs the runs' providers then, also if it is a [client](Self::client_only).
    pub fn start_on_this_machine(self, starts_here: bool) -> Self {
        Self { machine: Machine { starts_here, ..self.machine }, ..self }
    }

    /// Sets how many steps this worker has under way at once. The default is 1,000.
    pub fn parallel_steps(self, most: usize) -> Self {
        Self { parallel_steps: most.max(1), ..self }
    }

    /// Sets after how many events a workflow continues as new. The default is 2,000.
    pub fn history_limit(self, events: u32) -> Self {
        Self { history_limit: events.max(30), ..self }
    }

    /// Sets the limits of all steps that have none of their own.
    pub fn step_limits(self, limits: StepLimits) -> Self {
        Self { limits, ..self }
    }

    /// Sets the limits of one agent's or subagent's steps.
    pub fn agent_limits<A: DeclaredAgent>(mut self, limits: StepLimits) -> Self {
        self.agent_limits.insert(A::OUTLINE.name, limits);
        self
    }

    /// Sets the limits of one tool's calls, in every agent.
    pub fn tool_limits(mut self, tool: &str, limits: StepLimits) -> Self {
        self.tool_limits.insert(tool.to_owned(), limits);
        self
    }

    /// Starts a subagent's workflows on another queue than its parent's.
    pub fn subagent_queue<S: Subagent>(mut self, name: impl Into<String>) -> Self {
        self.subagent_queues.insert(S::OUTLINE.name, name.into());
        self
    }

    /// Fills a keyword search attribute, which must exist on the server, from a run's metadata.
    pub fn search_attribute(mut self, attribute: &'static str, metadata_key: &str) -> Self {
        self.search_attributes.insert(attribute, metadata_key.to_owned());
        self
    }

    /// Keeps a subagent's workflows from inheriting their parent's search attributes.
    pub fn without_search_attributes<S: Subagent>(mut self) -> Self {
        self.unsearchable.insert(S::OUTLINE.name);
        self
    }

    /// A run's provider, and those of its subagents on this queue.
    pub(super) fn providers<'a>(&self, registry: &'a Registry, plan: &Plan) -> Vec<&'a Provider> {
        machine::providers(registry, plan, |agent| self.subagent_queues.contains_key(agent))
    }

    /// Refuses a tool's name that is mistyped.
    pub(super) fn check(&self, registry: &Registry) -> Result<(), Error> {
        match self.tool_limits.keys().find(|tool| !registry.offers(tool)) {
            Some(tool) => Err(Error::Setup(format!(
                "step limits are set for `{tool}`, and no agent has that tool"
            ))),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Temporal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Temporal")
            .field("store", &self.store)
            .field("task_queue", &self.task_queue)
            .finish_non_exhaustive()
    }
}

/// Where the Temporal engine keeps threads and runs. A `Postgres` and a [`Redis`] convert to this.
#[derive(Clone, Debug)]
pub struct StoreSettings(StoreChoice);

#[derive(Clone, Debug)]
pub(crate) enum StoreChoice {
    #[cfg(feature = "postgres")]
    Postgres(Postgres),
    Redis(Redis),
}

#[cfg(feature = "postgres")]
impl From<Postgres> for StoreSettings {
    fn from(postgres: Postgres) -> Self {
        Self(StoreChoice::Postgres(postgres))
    }
}

impl From<Redis> for StoreSettings {
    fn from(redis: Redis) -> Self {
        Self(StoreChoice::Redis(redis))
    }
}

/// When an attempt at a step counts as lost, and how often a lost one is made again.
///
/// Errors of models, tools and providers are retried within an attempt, by a
/// [`RetryPolicy`](crate::RetryPolicy).
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct StepLimits {
    pub(super) heartbeat: Duration,
    pub(super) timeout: Duration,
    pub(super) attempts: u32,
}

impl StepLimits {
    /// The defaults: five seconds, one hour and ten attempts.
    pub const fn new() -> Self {
        Self { heartbeat: Duration::from_secs(5), timeout: Duration::from_secs(3600), attempts: 10 }
    }

    /// Sets how long a worker may be silent before it is taken for dead: at least one second. A
    /// worker beats by itself, however quiet its tool is.
    pub fn heartbeat(self, silence: Duration) -> Self {
        Self { heartbeat: silence.clamp(Duration::from_secs(1), LONGEST), ..self }
    }

    /// Sets how long an attempt may work. A tool always gets a little more than its own time-out.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: timeout.clamp(Duration::from_millis(1), LONGEST), ..self }
    }

    /// Sets how many attempts may be lost before the run stalls.
    pub fn attempts(self, attempts: u32) -> Self {
        Self { attempts: attempts.clamp(1, 1 << 30), ..self }
    }
}

const LONGEST: Duration = Duration::from_secs(365 * 86_400);

impl Default for StepLimits {
    fn default() -> Self {
        Self::new()
    }
}
