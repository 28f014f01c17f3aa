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
    /// A new runtime is in the top namespace, `""`. In any other, this gives one inside it, whose
    /// full name is the two names with the character U+001F between them. So no name leads out of a tenant's view.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// let acme = runtime.namespace("acme");
    /// let run = acme.run_info("order-17").await?; // Another tenant may have this id too.
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn namespace(&self, name: &str) -> Self {
        let outer = &self.namespace;
        let name =
            if outer.is_empty() { name.into() } else { format!("{outer}\u{1f}{name}").into() };
        Self { namespace: name, ..self.clone() }
    }

    /// A view of this runtime in the namespace `""`, from which a full name leads to any other.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// for full_name in runtime.namespaces().await? {
    ///     runtime.top_namespace().namespace(&full_name).resume_all().await?;
    /// }
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn top_namespace(&self) -> Self {
        Self { namespace: "".into(), ..self.clone() }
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
