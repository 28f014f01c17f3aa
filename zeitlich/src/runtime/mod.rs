//! The object through which a program starts, follows and reads runs.

#[cfg(feature = "sqlite")]
mod backup;
mod builder;
mod changes;
mod check;
mod configuration;
#[cfg(feature = "postgres")]
mod copy;
mod decide;
mod description;
#[cfg(feature = "sqlite")]
mod embedded;
mod feed;
mod handle;
#[cfg(feature = "import")]
mod import;
pub mod journal;
mod kept;
#[cfg(feature = "mcp")]
mod mcp;
mod outcome;
mod prune;
pub(crate) mod recording;
mod recovery;
mod repair;
mod requests;
mod runs;
#[cfg(feature = "schedules")]
mod schedules;
mod signal;
mod spending;
mod start;
mod states;
mod steer;
#[cfg(feature = "temporal")]
mod temporal;
mod threads;

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

pub use builder::RuntimeBuilder;
pub use check::{Check, Problem};
pub use configuration::Configuration;
pub use description::{AgentInfo, Description};
#[cfg(feature = "sqlite")]
pub use embedded::Embedded;
pub use feed::{Feed, Update};
pub use handle::RunHandle;
pub use kept::KeptInfo;
pub use outcome::Outcome;
pub use prune::{Prune, Pruned};
pub use recording::Recording;
pub use recovery::{Recovery, Resumed};
pub use runs::{RunFilter, RunInfo, RunStatus, SentMessage};
pub use threads::{JobInfo, Thread, ThreadFilter, ThreadInfo};

use crate::engine::Engine;
use crate::error::Error;
use crate::execution::registry::{Registries, Registry};
use crate::store::{Key, RunRecord, Store, Watch};
use crate::types::RunId;

/// Runs agents, and keeps their threads and runs.
///
/// Clones are cheap and share everything. A run goes on until it ends or the async runtime stops,
/// even if its future, its handle and this are dropped; [`cancel`](Self::cancel) is what ends one
/// early.
#[derive(Clone)]
pub struct Runtime {
    registries: Arc<Registries>,
    store: Arc<dyn Store>,
    engine: Arc<dyn Engine>,
    namespace: Arc<str>,
    /// False also for the view of a tenant whose name is empty, from which no name leads to others.
    is_top: bool,
    #[cfg(feature = "sqlite")]
    database: Option<Arc<backup::Database>>,
    #[cfg(feature = "postgres")]
    movable: Option<Arc<copy::Movable>>,
    /// Those that only its recovery keeps.
    #[cfg(feature = "schedules")]
    schedules: Arc<schedules::Schedules>,
}

impl Runtime {
    pub(crate) fn new(
        registries: Arc<Registries>,
        store: Arc<dyn Store>,
        engine: Arc<dyn Engine>,
    ) -> Self {
        Self {
            registries,
            store,
            engine,
            namespace: "".into(),
            is_top: true,
            #[cfg(feature = "sqlite")]
            database: None,
            #[cfg(feature = "postgres")]
            movable: None,
            #[cfg(feature = "schedules")]
            schedules: Arc::default(),
        }
    }

    /// Begins to collect a runtime's agents, models and providers.
    ///
    /// ```
    /// # async fn example() -> Result<(), zeitlich::Error> {
    /// use zeitlich::prelude::*;
    ///
    /// agent! { Support { system: "You handle complaints." } }
    /// let model = Anthropic::from_env("claude-sonnet-5-6")?;
    /// let runtime = Runtime::builder().model(model).agent::<Support>().embedded("runs.db").await?;
    /// # Ok(()) }
    /// ```
    pub fn builder() -> RuntimeBuilder {
        RuntimeBuilder::default()
    }

    /// A view of this runtime whose runs and threads are apart from every other namespace's.
    ///
    /// A new runtime is in the top namespace, `""`. On a view, this gives a namespace inside the
    /// view's. Any text can be a name, and no name leads into another tenant's namespace.
    /// On a new runtime, the empty name gives the runs of the top namespace.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// let acme = runtime.namespace("acme");
    /// let run = acme.run_info("order-17").await?; // Another tenant may have this id too.
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn namespace(&self, name: &str) -> Self {
        // U+001F joins the names, so U+001E escapes it within one.
        let name = name.replace('\u{1e}', "\u{1e}e").replace('\u{1f}', "\u{1e}f");
        let full_name = if self.is_top { name } else { format!("{}\u{1f}{name}", self.namespace) };
        Self { namespace: full_name.into(), is_top: false, ..self.clone() }
    }

    /// A view of any namespace, by the full name that [`namespaces`](Self::namespaces) gives.
    ///
    /// It is for operators' code, since it leads out of a tenant's view. `""` is the top.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// for full_name in runtime.namespaces().await? {
    ///     runtime.any_namespace(&full_name).resume_all().await?;
    /// }
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn any_namespace(&self, full_name: &str) -> Self {
        Self { namespace: full_name.into(), is_top: full_name.is_empty(), ..self.clone() }
    }

    /// What the builder held, without what is configured for single runs.
    pub(crate) fn registry(&self) -> &Registry {
        self.registries.base()
    }

    fn now(&self) -> SystemTime {
        self.registry().limits.clock.now()
    }

    /// Wakes when a root's tree changes, in whichever process.
    fn watch(&self, root: &RunId) -> Watch {
        Arc::clone(&self.store).watch(&self.key(root.clone()))
    }

    fn key<Id>(&self, id: Id) -> Key<Id> {
        Key::new(&self.namespace, id)
    }

    async fn record(&self, run: &RunId) -> Result<RunRecord, Error> {
        self.store.run(&self.key(run.clone())).await?.ok_or_else(|| Error::UnknownRun(run.clone()))
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime")
            .field("agents", &self.registry().agents.keys())
            .field("namespace", &self.namespace)
            .finish_non_exhaustive()
    }
}
