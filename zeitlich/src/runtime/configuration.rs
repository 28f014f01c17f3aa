//! A configuration that is chosen for each run.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::{Runtime, RuntimeBuilder};
use crate::error::Error;
use crate::execution::registry::{AnyChoice, AnyConfiguration, Parts, RunLabels};

/// Gives each run the models, providers, tools, hooks, resources and limits that its labels and its
/// namespace call for. Add one with [`RuntimeBuilder::configure_runs`].
///
/// The labels are stored with the run. So every process that has the configuration gives the run
/// the same one: after a crash, on a Temporal worker, and when its sandboxes are pruned.
///
/// ```
/// use zeitlich::prelude::*;
/// use zeitlich::{Configuration, Error, RunLabels, RuntimeBuilder};
///
/// struct ByPlan;
///
/// impl Configuration for ByPlan {
///     type Choice = &'static str;
///     const LABELS: &[&str] = &["plan"];
///
///     fn choose(&self, run: &RunLabels<'_>) -> Result<&'static str, Error> {
///         Ok(match run.get("plan") {
///             Some("pro") => "anthropic:claude-sonnet-5-6",
///             _ => "anthropic:claude-haiku-4-5",
///         })
///     }
///
///     async fn configure(
///         &self,
///         builder: RuntimeBuilder,
///         model: &&'static str,
///     ) -> Result<RuntimeBuilder, Error> {
///         Ok(builder.model(AnyService::from_env(model)?))
///     }
/// }
///
/// let builder = Runtime::builder().configure_runs(ByPlan);
/// let request = RunRequest::new("Hello").metadata("plan", "pro");
/// ```
pub trait Configuration: Send + Sync + 'static {
    /// What tells one run's configuration from another's. Runs with equal choices share what
    /// [`configure`](Self::configure) made.
    type Choice: PartialEq + Send + Sync + 'static;

    /// The keys of the labels that [`choose`](Self::choose) reads.
    ///
    /// These labels are also stored with each sandbox and snapshot that outlives a run. No client
    /// of the HTTP API can set them.
    const LABELS: &[&str] = &[];

    /// Chooses for one run. This is called often, and must not block.
    ///
    /// # Errors
    ///
    /// The run is not started or resumed then. A Temporal worker stalls it with the message.
    fn choose(&self, run: &RunLabels<'_>) -> Result<Self::Choice, Error>;

    /// Adds what a choice stands for to a copy of the runtime's builder.
    ///
    /// A model, a provider or a resource replaces the builder's own of that name or type. The agents
    /// must stay the same. The runtime caches the results for the 64 choices that it used last, so
    /// this may be called again for a choice.
    ///
    /// # Errors
    ///
    /// As for [`choose`](Self::choose). The next run with this choice tries again.
    fn configure(
        &self,
        builder: RuntimeBuilder,
        choice: &Self::Choice,
    ) -> impl Future<Output = Result<RuntimeBuilder, Error>> + Send;
}

impl RuntimeBuilder {
    /// Adds a [`Configuration`], which completes this builder for each run. Several apply in the
    /// order in which they were added.
    ///
    /// The builder itself may then lack providers and resources. A run whose configuration lacks
    /// one too is refused.
    pub fn configure_runs<C: Configuration>(mut self, configuration: C) -> Self {
        self.parts.setting_labels.extend(C::LABELS);
        self.configurations.push(Arc::new(configuration));
        self
    }
}

impl Runtime {
    /// Makes the [`Configuration`] of the runs with these labels now. A program that calls this when
    /// it starts learns of a missing key before its first run.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// for plan in ["free", "pro"] {
    ///     let labels = std::collections::BTreeMap::from([("plan".into(), plan.into())]);
    ///     runtime.prepare(&labels).await?;
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// What the configuration returns, or [`Error::Setup`] if an agent then lacks a provider or a
    /// resource.
    pub async fn prepare(&self, labels: &BTreeMap<String, String>) -> Result<(), Error> {
        self.registries.for_work(RunLabels::new(&self.namespace, None, labels)).await?;
        Ok(())
    }
}

impl<C: Configuration> AnyConfiguration for C {
    fn choose(self: Arc<Self>, run: RunLabels<'_>) -> Result<Arc<dyn AnyChoice>, Error> {
        let choice = Configuration::choose(&*self, &run.declaring(C::LABELS))?;
        Ok(Arc::new(Chosen { configuration: self, choice }))
    }
}

struct Chosen<C: Configuration> {
    configuration: Arc<C>,
    choice: C::Choice,
}

impl<C: Configuration> AnyChoice for Chosen<C> {
    fn equals(&self, other: &dyn AnyChoice) -> bool {
        let other: &dyn Any = other;
        other.downcast_ref::<Self>().is_some_and(|other| other.choice == self.choice)
    }

    fn configure(&self, parts: Parts) -> BoxFuture<'_, Result<Parts, Error>> {
        Box::pin(async {
            let builder = RuntimeBuilder { parts, ..RuntimeBuilder::default() };
            let builder = self.configuration.configure(builder, &self.choice).await?;
            #[cfg(feature = "schedules")]
            if !builder.schedules.is_empty() {
                return Err(Error::Setup(
                    "a configuration cannot add a schedule; add it to the runtime's builder"
                        .to_owned(),
                ));
            }
            if !builder.configurations.is_empty() {
                return Err(Error::Setup(
                    "a configuration cannot add another; call `configure_runs` on the runtime's \
                     builder"
                        .to_owned(),
                ));
            }
            Ok(builder.parts)
        })
    }
}
