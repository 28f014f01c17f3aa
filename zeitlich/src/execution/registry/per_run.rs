//! Which registry drives which run.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::OnceCell;

use super::assemble::Parts;
use super::labels::RunLabels;
use super::registered::Registry;
use crate::error::Error;
use crate::store::RunRecord;
use crate::util::sync::lock;

/// How many configured registries are cached, so that runs share their connections.
const CACHED: usize = 64;
/// A first start of an MCP server may have to download it.
const CONFIGURE_TIMEOUT: Duration = Duration::from_secs(300);

/// A [`Configuration`](crate::Configuration), without its types.
pub(crate) trait AnyConfiguration: Send + Sync {
    fn choose(self: Arc<Self>, run: RunLabels<'_>) -> Result<Arc<dyn AnyChoice>, Error>;
}

/// What a configuration has chosen for a run.
pub(crate) trait AnyChoice: Any + Send + Sync {
    fn equals(&self, other: &dyn AnyChoice) -> bool;

    fn configure(&self, parts: Parts) -> BoxFuture<'_, Result<Parts, Error>>;
}

/// One for each configuration, in their order.
type Choices = Vec<Arc<dyn AnyChoice>>;
type Slot = Arc<OnceCell<Arc<Configured>>>;

/// A program's registry, and those that it configures for single runs.
pub(crate) struct Registries {
    base: Arc<Registry>,
    parts: Parts,
    configurations: Vec<Arc<dyn AnyConfiguration>>,
    /// The one that was used last comes last.
    cache: Mutex<Vec<(Choices, Slot)>>,
}

struct Configured {
    registry: Arc<Registry>,
    /// What the registry lacks for work. It can clean up all the same.
    incomplete: Option<Error>,
}

impl Registries {
    pub(crate) fn new(
        parts: Parts,
        configurations: Vec<Arc<dyn AnyConfiguration>>,
    ) -> Result<Self, Error> {
        let base =
            if configurations.is_empty() { parts.assemble() } else { parts.assemble_partly() };
        let base = Arc::new(base.map_err(Error::Setup)?);
        Ok(Self { base, parts, configurations, cache: Mutex::default() })
    }

    /// What the builder itself holds. It has every agent that a run can have.
    pub(crate) fn base(&self) -> &Arc<Registry> {
        &self.base
    }

    pub(crate) fn configures_runs(&self) -> bool {
        !self.configurations.is_empty()
    }

    /// The registry that drives a run, which is stored or about to be.
    ///
    /// It may be one that can only clean up, so that a cancel needs no key.
    /// [`Registry::check_models`] then gives the reason.
    pub(crate) async fn for_run(&self, run: &RunRecord) -> Result<Arc<Registry>, Error> {
        let labels = RunLabels::of(run);
        // A run that is ending by itself still calls its hooks, which the work's registry has.
        if run.cancel_requested || run.session.has_ended() {
            return self.for_clean_up(labels).await;
        }
        match self.for_work(labels).await {
            Ok(registry) => Ok(registry.with_tools_of(run)),
            Err(reason) => match self.for_clean_up(labels).await {
                Ok(registry) => Ok(Arc::new(registry.refusing_work(reason))),
                Err(_) => Err(reason),
            },
        }
    }

    /// For a Temporal worker, which cannot refuse a run. If the run has no registry here, it gets
    /// one that stalls it with the reason.
    #[cfg_attr(not(feature = "temporal"), allow(dead_code))]
    pub(crate) async fn for_worker(&self, run: &RunRecord) -> Arc<Registry> {
        self.for_run(run).await.unwrap_or_else(|reason| self.stand_in(reason))
    }

    /// [`for_worker`](Self::for_worker), for a run that the worker is about to store.
    #[cfg(feature = "temporal")]
    pub(crate) async fn for_work_or_stall(&self, run: RunLabels<'_>) -> Arc<Registry> {
        let reason = match self.for_work(run).await {
            Ok(registry) => return registry,
            Err(reason) => reason,
        };
        match self.for_clean_up(run).await {
            Ok(registry) => Arc::new(registry.refusing_work(reason)),
            Err(_) => self.stand_in(reason),
        }
    }

    /// Why a configuration will not choose for the run's work, if one will not.
    #[cfg(feature = "temporal")]
    pub(crate) fn refusal_of(&self, run: &RunRecord) -> Option<Error> {
        let refusal =
            |it: &Arc<dyn AnyConfiguration>| Arc::clone(it).choose(RunLabels::of(run)).err();
        let refusal = AssertUnwindSafe(|| self.configurations.iter().find_map(refusal));
        std::panic::catch_unwind(refusal).ok().flatten()
    }

    /// The builder's own providers may reach another account, where the sandbox seems lost.
    pub(crate) fn stand_in(&self, reason: Error) -> Arc<Registry> {
        Arc::new(self.base.refusing_work(reason).without_providers())
    }

    pub(crate) async fn for_work(&self, run: RunLabels<'_>) -> Result<Arc<Registry>, Error> {
        if !self.configures_runs() {
            return Ok(Arc::clone(&self.base));
        }
        let configured = self.configured(run).await?;
        match &configured.incomplete {
            Some(error) => Err(error.clone()),
            None => Ok(Arc::clone(&configured.registry)),
        }
    }

    pub(crate) async fn for_clean_up(&self, run: RunLabels<'_>) -> Result<Arc<Registry>, Error> {
        if !self.configures_runs() {
            return Ok(Arc::clone(&self.base));
        }
        Ok(Arc::clone(&self.configured(run.for_clean_up()).await?.registry))
    }

    /// Runs with the same choices wait for one attempt. An attempt that fails is not remembered.
    async fn configured(&self, run: RunLabels<'_>) -> Result<Arc<Configured>, Error> {
        let attempt = async {
            let mut choices = Choices::new();
            for configuration in &self.configurations {
                choices.push(Arc::clone(configuration).choose(run)?);
            }
            let slot = self.slot(&choices);
            let configured = slot.get_or_try_init(|| self.configure(&choices));
            let late = |_| Error::Setup(format!("a configuration took over {CONFIGURE_TIMEOUT:?}"));
            tokio::time::timeout(CONFIGURE_TIMEOUT, configured).await.map_err(late)?.cloned()
        };
        AssertUnwindSafe(Box::pin(attempt)).catch_unwind().await.unwrap_or_else(|_| {
            Err(Error::Setup("a configuration panicked; see the program's output".to_owned()))
        })
    }

    fn slot(&self, choices: &Choices) -> Slot {
        let is_same = |known: &Choices| known.iter().zip(choices).all(|(a, b)| a.equals(&**b));
        let mut cache = lock(&self.cache);
        let slot = match cache.iter().position(|(known, _)| is_same(known)) {
            Some(at) => cache.remove(at).1,
            None => Slot::default(),
        };
        if cache.len() == CACHED {
            cache.remove(0);
        }
        cache.push((choices.clone(), Arc::clone(&slot)));
        slot
    }

    async fn configure(&self, choices: &Choices) -> Result<Arc<Configured>, Error> {
        let mut parts = self.parts.clone();
        for choice in choices {
            parts = choice.configure(parts.with_replaceable_providers()).await?;
        }
        let (registry, incomplete) = match parts.assemble() {
            Ok(registry) => (registry, None),
            Err(lack) => (parts.assemble_partly().map_err(Error::Setup)?, Some(Error::Setup(lack))),
        };
        // Temporal's workers register the agents' names when they start.
        if !registry.agents.keys().eq(self.base.agents.keys()) {
            return Err(Error::Setup(
                "a configuration cannot change which agents there are; add them to the runtime's \
                 builder, and return the builder that `configure` gets"
                    .to_owned(),
            ));
        }
        Ok(Arc::new(Configured { registry: Arc::new(registry), incomplete }))
    }
}
