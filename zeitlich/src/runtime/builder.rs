use std::fmt;
use std::sync::Arc;
use std::time::Duration;

#[cfg(feature = "schedules")]
use super::schedules::Scheduled;
#[cfg(all(feature = "schedules", any(feature = "sqlite", feature = "temporal")))]
use super::schedules::Schedules;
use crate::agent::{Agent, DeclaredAgent};
use crate::error::Error;
use crate::execution::registry::{AgentType, AnyConfiguration, Parts, Provider, Registries};
use crate::hook::Hooks;
use crate::model::{Model, Price};
use crate::sandbox::{AnyManager, IntoManager, ProviderInfo, Slot};
use crate::skill::Skills;
use crate::tool::Tool;
use crate::types::{RetryPolicy, TenantBudget};
use crate::workflow::Workflow;

/// Collects what a [`Runtime`](super::Runtime) needs. Choosing an engine checks it all.
#[derive(Clone, Default)]
#[must_use = "choose an engine, such as `.embedded(path).await`, to get the runtime"]
pub struct RuntimeBuilder {
    pub(crate) parts: Parts,
    pub(super) configurations: Vec<Arc<dyn AnyConfiguration>>,
    #[cfg(feature = "schedules")]
    pub(super) schedules: Vec<Scheduled>,
}

impl RuntimeBuilder {
    /// Adds an agent, with its subagents and the agents that it hands over to. A request can name those
    /// only if they are added too.
    pub fn agent<A: Agent>(mut self) -> Self {
        self.parts.agents.push(A::definition);
        self
    }

    /// Adds a workflow, with the tools, agents and workflows that it calls.
    pub fn workflow<W: Workflow + Agent>(self) -> Self {
        self.agent::<W>()
    }

    /// Sets the model of the agents that name none.
    pub fn model(mut self, model: impl Model) -> Self {
        self.parts.models.insert(None, Arc::new(model));
        self
    }

    /// Sets the model of the agents that say `model: "name"`.
    pub fn named_model(mut self, name: &str, model: impl Model) -> Self {
        self.parts.models.insert(Some(name.to_owned()), Arc::new(model));
        self
    }

    /// Adds a provider, or a [`SandboxManager`](crate::sandbox::SandboxManager) that holds one.
    pub fn provider(mut self, provider: impl IntoManager) -> Self {
        let manager = Arc::new(provider.into_manager());
        self.parts.providers.push(Provider { declared: manager.info(), manager });
        self
    }

    /// Fills the slot `S` with a provider, which must have all that the slot declares.
    pub fn slot<S: Slot>(mut self, provider: impl IntoManager) -> Self {
        let manager = Arc::new(provider.into_manager());
        self.parts.providers.push(Provider { declared: ProviderInfo::of::<S>(), manager });
        self
    }

    /// Adds a value for the tools that take a [`&Resource<T>`](crate::tool::Resource).
    pub fn resource<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.parts.resources.insert(value);
        self
    }

    /// Gives the agent or subagent `A` a tool that is only known at run time.
    pub fn tool<A: DeclaredAgent>(mut self, tool: impl Tool) -> Self {
        self.parts.tools.push((AgentType::new::<A>(), tool.spec(), Arc::new(tool)));
        self
    }

    /// Gives the agent or subagent `A` skills, beside any that it has, and so the tool `ReadSkill`.
    pub fn skills<A: DeclaredAgent>(mut self, skills: Skills) -> Self {
        self.parts.skills.push((AgentType::new::<A>(), skills));
        self
    }

    /// Gives [`skills`](Self::skills) to each agent that has been added so far, and to those that it hands
    /// over to, but not to its subagents.
    pub fn skills_for_agents(mut self, skills: Skills) -> Self {
        for agent in self.parts.speakers() {
            self.parts.skills.push((agent, skills.clone()));
        }
        self
    }

    /// Gives the agent or subagent `A` hooks that are only known at run time. They come after those
    /// that it declares. A client that starts its runs needs them too.
    pub fn hooks<A: DeclaredAgent>(mut self, hooks: impl Hooks) -> Self {
        self.parts.hooks.push((AgentType::new::<A>(), Arc::new(hooks)));
        self
    }

    /// Gives every agent and every subagent [`hooks`](Self::hooks), which come after its own.
    pub fn hooks_for_all(mut self, hooks: impl Hooks) -> Self {
        self.parts.hooks_for_all.push(Arc::new(hooks));
        self
    }

    /// Denies a call that has waited this long for a person, unless its tool has its own deadline.
    /// By default it waits for ever.
    pub fn answer_deadline(mut self, wait: Duration) -> Self {
        self.parts.limits.answer_deadline = Some(wait);
        self
    }

    /// Sets what the model with this [name](Model::name) costs, in place of its list price.
    pub fn price(mut self, model: &str, price: Price) -> Self {
        self.parts.limits.prices.0.insert(model.to_owned(), price);
        self
    }

    /// Has `budget` say what each [namespace](super::Runtime::namespace) may spend. It is asked before
    /// each model request, so it should not wait for anything.
    pub fn tenant_budget(
        mut self,
        budget: impl Fn(&str) -> TenantBudget + Send + Sync + 'static,
    ) -> Self {
        self.parts.limits.tenant_budgets.0 = Some(Arc::new(budget));
        self
    }

    /// Sets how transient errors are retried.
    pub fn retry(mut self, policy: RetryPolicy) -> Self {
        self.parts.limits.retry = policy;
        self
    }

    /// Sets that for one agent or subagent.
    pub fn agent_retry<A: DeclaredAgent>(mut self, policy: RetryPolicy) -> Self {
        self.parts.limits.agent_retries.insert(A::OUTLINE.name, policy);
        self
    }

    /// Sets that for one tool, in every agent.
    pub fn tool_retry(mut self, tool: &str, policy: RetryPolicy) -> Self {
        self.parts.limits.tool_retries.insert(tool.to_owned(), policy);
        self
    }

    /// Sets how many subagents one run has working at once. The default is 8.
    pub fn parallel_subagents(mut self, most: usize) -> Self {
        self.parts.limits.parallel_subagents = most;
        self
    }

    /// Sets how deep subagents may nest. The default is 5.
    pub fn subagent_depth(mut self, most: u32) -> Self {
        self.parts.limits.subagent_depth = most;
        self
    }

    /// Sets how many calls of subagents a run and the runs below it may make in all. The default
    /// is 2,000. A further call gets an error result.
    pub fn total_subagents(mut self, most: u32) -> Self {
        self.parts.limits.total_subagents = most;
        self
    }

    /// Sets how long a stalled run waits to be resumed before it fails and cleans up. The default
    /// is seven days.
    pub fn stall_deadline(mut self, wait: Duration) -> Self {
        self.parts.limits.stall_deadline = wait;
        self
    }

    /// Sets the clock of deadlines, so that a test need not wait for them.
    #[cfg(feature = "testing")]
    pub fn clock(mut self, clock: &crate::types::Clock) -> Self {
        self.parts.limits.clock = clock.clone();
        self
    }

    /// Sets whether spans hold prompts, replies, arguments, results and the messages of errors. By
    /// default they do not.
    pub fn trace_content(mut self, trace_content: bool) -> Self {
        self.parts.limits.trace_content = trace_content;
        self
    }

    /// Adds the agent or workflow `A`, and starts a run of it with `request` at each tick of
    /// `schedule`.
    ///
    /// However many processes have the schedule, each tick starts one run. Of the ticks that come
    /// while none is up, the last starts a run when one is up again.
    #[cfg(feature = "schedules")]
    pub fn schedule<A: Agent>(
        mut self,
        schedule: crate::workflow::Schedule,
        request: impl Into<crate::execution::request::RunRequest>,
    ) -> Self {
        self.schedules.push(Scheduled { schedule, agent: A::OUTLINE, request: request.into() });
        self.agent::<A>()
    }

    pub(crate) fn registries(self) -> Result<Arc<Registries>, Error> {
        Registries::new(self.parts, self.configurations).map(Arc::new)
    }

    /// Makes a runtime that drives its runs in this process and keeps them in one SQLite file, or
    /// in PostgreSQL.
    ///
    /// This resumes nothing by itself: see [`resume_all`](super::Runtime::resume_all) and
    /// [`recover`](super::Runtime::recover).
    ///
    /// # Errors
    ///
    /// [`Error::Setup`](crate::Error::Setup) if an agent lacks a provider or a resource, before the
    /// store is touched. [`Error::Store`](crate::Error::Store) if the store cannot be used.
    #[cfg(feature = "sqlite")]
    pub async fn embedded(
        self,
        database: impl Into<super::Embedded>,
    ) -> Result<super::Runtime, Error> {
        #[cfg(feature = "schedules")]
        let schedules = Schedules::checked(&self.schedules)?;
        let (options, registries) = (database.into(), self.registries()?);
        let runtime = options.open(registries).await?;
        #[cfg(feature = "schedules")]
        match (options.read_only, options.keep_deadlines) {
            (true, _) => {}
            (false, true) => drop(schedules.keep(&runtime)),
            (false, false) => return Ok(super::Runtime { schedules: schedules.into(), ..runtime }),
        }
        Ok(runtime)
    }

    /// Makes a runtime whose runs are Temporal workflows, with their threads in PostgreSQL or Redis.
    ///
    /// Unless it is [`client_only`](crate::Temporal::client_only), it works on their steps from now
    /// until it is dropped or [shut down](super::Runtime::shut_down).
    ///
    /// # Errors
    ///
    /// [`Error::Setup`](crate::Error::Setup) if an agent lacks a provider or a resource.
    /// [`Error::Store`](crate::Error::Store) if Temporal or the store cannot be reached.
    #[cfg(feature = "temporal")]
    pub async fn temporal(
        mut self,
        temporal: crate::engine::temporal::Temporal,
    ) -> Result<super::Runtime, Error> {
        // A check must find all that a worker would lack.
        self.parts.is_client = !(temporal.works || temporal.read_only);
        #[cfg(feature = "schedules")]
        let schedules = Some(Schedules::checked(&self.schedules)?)
            .filter(|_| temporal.works && temporal.only_run.is_none());
        let runtime = super::temporal::open(temporal, self.registries()?).await?;
        #[cfg(feature = "schedules")]
        if let Some(schedules) = schedules {
            schedules.keep(&runtime);
        }
        Ok(runtime)
    }
}

impl fmt::Debug for RuntimeBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RuntimeBuilder").finish_non_exhaustive()
    }
}
