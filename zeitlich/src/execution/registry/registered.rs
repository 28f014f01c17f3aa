//! What one run can use: agents, models, providers and resources.

use std::any::TypeId;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::tenant_budgets::TenantBudgets;
use super::unconfigured::Unconfigured;
use crate::agent::rules::Lifecycle;
use crate::agent::subagent_tool::SubagentArguments;
use crate::agent::{AgentEntry, DeclaredAgent, Definition, ModelName, Outline, subagent_tool};
use crate::error::Error;
use crate::hook::AnyHooks;
use crate::model::{AnyModel, Prices};
use crate::sandbox::{AnyManager, JobOwner, ProviderInfo, SandboxError};
use crate::session::origin::ProviderOffer;
use crate::session::{Input, ProviderRef, ResourceKind, Session, Tick};
use crate::skill::Skills;
use crate::store::RunInput;
use crate::tool::state_slot::StateSlot;
use crate::tool::{AnyTool, Resources, ToolSpec};
use crate::types::message::ToolCall;
use crate::types::{
    Access, Clock, Failure, FailureKind, RequestErrorKind, RetryPolicy, RunContext,
};
use crate::types::{Budget, RunId, TenantBudget};
use crate::util::text::excerpt;

/// The tool that a model has while its calls are set aside.
pub(crate) const WITHDRAW_TOOL: &str = "WithdrawCall";

/// Steps look things up here by name each time, so all of it may change while runs are in flight.
#[derive(Clone)]
pub(crate) struct Registry {
    pub(crate) agents: BTreeMap<&'static str, Arc<Registered>>,
    /// By name; the default one has none.
    pub(super) models: BTreeMap<Option<String>, Arc<dyn AnyModel>>,
    /// By the id of the provider, or of the slot that it fills.
    pub(crate) providers: BTreeMap<&'static str, Provider>,
    /// Stands in for all of `models`, in a replay.
    pub(super) only_model: Option<Arc<dyn AnyModel>>,
    pub(crate) resources: Arc<Resources>,
    pub(crate) limits: Limits,
    /// Whether steps run elsewhere, so that models, providers and resources need not be here.
    pub(crate) is_client: bool,
    /// The keys of the labels that configurations read.
    pub(crate) setting_labels: Vec<&'static str>,
    /// Set if the registry stands in for one that could not be made. It can then only clean up.
    pub(super) unconfigured: Option<Arc<Unconfigured>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Limits {
    pub(crate) retry: RetryPolicy,
    pub(crate) agent_retries: BTreeMap<&'static str, RetryPolicy>,
    pub(crate) tool_retries: BTreeMap<String, RetryPolicy>,
    pub(crate) parallel_subagents: usize,
    pub(crate) subagent_depth: u32,
    pub(crate) total_subagents: u32,
    pub(crate) stall_deadline: Duration,
    pub(crate) answer_deadline: Option<Duration>,
    pub(crate) trace_content: bool,
    pub(crate) clock: Clock,
    pub(crate) prices: Prices,
    pub(crate) tenant_budgets: TenantBudgets,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            retry: RetryPolicy::new(),
            agent_retries: BTreeMap::new(),
            tool_retries: BTreeMap::new(),
            parallel_subagents: 8,
            subagent_depth: 5,
            total_subagents: 2000,
            answer_deadline: None,
            trace_content: false,
            clock: Clock::SYSTEM,
            prices: Prices::default(),
            tenant_budgets: TenantBudgets::default(),
            stall_deadline: Duration::from_secs(7 * 86_400),
        }
    }
}

/// The agent or subagent that a builder has given something to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct AgentType {
    /// The struct's name, for messages.
    pub(super) label: &'static str,
    id: TypeId,
}

impl AgentType {
    pub(crate) fn new<A: DeclaredAgent>() -> Self {
        Self { label: A::OUTLINE.label, id: TypeId::of::<A>() }
    }

    pub(super) fn of(definition: &Definition) -> Self {
        Self { label: definition.outline.label, id: definition.declared_as }
    }

    pub(crate) fn is(&self, definition: &Definition) -> bool {
        self.id == definition.declared_as
    }
}

/// An agent or a subagent with its tools made.
#[derive(Clone)]
pub(crate) struct Registered {
    pub(crate) definition: Arc<Definition>,
    /// Whether a request can name it. Others are only reached through another agent.
    pub(crate) is_top_level: bool,
    pub(crate) lifecycle: Option<Lifecycle>,
    pub(crate) lifecycle_as_subagent: Option<Lifecycle>,
    pub(crate) state: Arc<StateSlot>,
    /// What the model is offered: one for each of `tools`, then the one for subagents, if any.
    pub(crate) specs: Vec<ToolSpec>,
    pub(super) tools: Vec<Arc<dyn AnyTool>>,
    /// Those that it declares, then those that the builder added.
    pub(crate) hooks: Vec<Arc<dyn AnyHooks>>,
    /// The skills whose resources go into a sandbox that is created for it.
    pub(crate) sandbox_skills: Skills,
}

#[derive(Clone)]
pub(crate) struct Provider {
    /// What agents may rely on: the provider's declaration, or its slot's.
    pub(crate) declared: ProviderInfo,
    pub(crate) manager: Arc<dyn AnyManager>,
}

impl Provider {
    pub(crate) fn reference(&self) -> ProviderRef {
        ProviderRef::new(self.declared.id, self.manager.info().id)
    }

    /// Destroys a sandbox or deletes a snapshot, which `account` had. One that is gone already is
    /// no error.
    pub(crate) async fn remove(
        &self,
        item: &ResourceKind,
        account: Option<&str>,
        by: Option<&JobOwner>,
    ) -> Result<(), SandboxError> {
        self.check_account(item, account).await?;
        let removed = match (item, by) {
            (ResourceKind::Sandbox { id, .. }, Some(run)) => self.manager.release(id, run).await,
            (ResourceKind::Sandbox { id, .. }, None) => self.manager.destroy(id).await,
            (ResourceKind::Snapshot { snapshot, .. }, _) => {
                self.manager.delete_snapshot(snapshot).await
            }
        };
        removed.or_else(|error| if error.is_gone() { Ok(()) } else { Err(error) })
    }

    pub(crate) fn offer(&self) -> ProviderOffer<'static> {
        ProviderOffer { provider: self.manager.info().id, capabilities: self.declared.capabilities }
    }
}

impl Registered {
    /// Whether a call in its thread may have changed the state, as that of an unknown tool may.
    pub(crate) fn may_change_state(&self, call: &ToolCall) -> bool {
        call.name != subagent_tool::NAME
            && self.tool(&call.name).is_none_or(|(spec, _)| spec.needs.state == Access::Write)
    }

    /// Whether a call in its thread may have changed the sandbox, as that of an unknown tool may.
    pub(crate) fn may_change_files(&self, call: &ToolCall) -> bool {
        match SubagentArguments::parse(call) {
            Ok(SubagentArguments { subagent, .. }) if call.name == subagent_tool::NAME => {
                let mut known = self.definition.subagents.iter().map(|entry| &entry.outline);
                known.find(|outline| outline.is_called(&subagent)).is_none_or(|it| it.inherits())
            }
            _ => self.tool(&call.name).is_none_or(|(spec, _)| spec.needs.sandbox == Access::Write),
        }
    }

    pub(crate) fn uses_default_model(&self) -> bool {
        matches!(self.definition.model, ModelName::Fixed(None))
            && !self.definition.outline.is_workflow
    }

    /// The names of its tools and subagents.
    pub(crate) fn callables(&self) -> impl Iterator<Item = &str> {
        let tools = self.specs[..self.tools.len()].iter().map(ToolSpec::name);
        tools.chain(self.definition.subagents.iter().map(|entry| entry.outline.name))
    }

    /// The present names of its tools and subagents, by their former ones.
    pub(crate) fn renamed(&self) -> BTreeMap<String, String> {
        let tools =
            self.specs.iter().flat_map(|it| it.former_names.iter().map(|old| (&**old, it.name())));
        let children = self.definition.subagents.iter().map(|entry| &entry.outline);
        let children = children.flat_map(|it| it.former_names.iter().map(|old| (*old, it.name)));
        tools.chain(children).map(|(old, new)| (old.to_owned(), new.to_owned())).collect()
    }

    pub(crate) fn specs_without(&self, disabled: &[String]) -> Cow<'_, [ToolSpec]> {
        if disabled.is_empty() {
            return Cow::Borrowed(&self.specs);
        }
        let is_enabled = |name: &str| !disabled.iter().any(|it| it == name);
        let subagents = self.definition.subagents.iter().filter(|it| is_enabled(it.outline.name));
        let tools =
            self.specs[..self.tools.len()].iter().filter(|it| is_enabled(it.name())).cloned();
        tools.chain(subagent_tool::spec(&subagents.copied().collect::<Vec<_>>())).collect()
    }

    /// The tool that has or had this name.
    pub(crate) fn tool(&self, name: &str) -> Option<(&ToolSpec, &Arc<dyn AnyTool>)> {
        self.specs.iter().zip(&self.tools).find(|(spec, _)| spec.is_called(name))
    }

    /// Its subagent that has or had this name, in that role.
    pub(crate) fn subagent(&self, name: &str) -> Option<&'static Outline> {
        self.definition.subagents.iter().map(|entry| &entry.outline).find(|it| it.is_called(name))
    }
}

impl Registry {
    /// A copy that calls no model and no tool, and gives `reason` instead.
    pub(super) fn refusing_work(&self, reason: Error) -> Self {
        Self { unconfigured: Some(Arc::new(Unconfigured(reason))), ..self.clone() }
    }

    pub(super) fn without_providers(self) -> Self {
        Self { providers: BTreeMap::new(), ..self }
    }

    /// Refuses to go on without the run's configuration, which may hold a restriction.
    pub(crate) fn check_configured(&self) -> Result<(), Failure> {
        match &self.unconfigured {
            Some(unconfigured) => Err(missing(unconfigured.to_string())),
            None => Ok(()),
        }
    }

    /// The agent or subagent that has or had this name.
    pub(crate) fn agent(&self, name: &str) -> Result<&Registered, Failure> {
        let renamed = || self.agents.values().find(|it| it.definition.outline.is_called(name));
        self.agents.get(name).or_else(renamed).map(Arc::as_ref).ok_or_else(|| {
missing(format!(
"the agent `{name}` is not registered; add it with `.agent::<…>()`, or list that name in an agent's `former_names`"
))
})
    }

    /// What the agent of a stored name is called now.
    pub(crate) fn current_name<'a>(&self, stored: &'a str) -> &'a str {
        self.agent(stored).map_or(stored, |agent| agent.definition.outline.name)
    }

    /// An agent, and all that can work in its run or below it.
    pub(crate) fn tree_of(&self, agent: &str) -> Vec<&Registered> {
        self.reached_from(agent, |it| it.entries().collect())
    }

    /// An agent, and all that its run can be handed over to.
    pub(crate) fn speakers_of(&self, agent: &str) -> Vec<&Registered> {
        self.reached_from(agent, |it| it.hand_overs.iter().collect())
    }

    fn reached_from(
        &self,
        agent: &str,
        next: fn(&Definition) -> Vec<&AgentEntry>,
    ) -> Vec<&Registered> {
        let (mut reached, mut done) = (Vec::from_iter(self.agent(agent).ok()), 0);
        while let Some(&agent) = reached.get(done) {
            for AgentEntry { outline, .. } in next(&agent.definition) {
                if reached.iter().all(|known| known.definition.outline.name != outline.name) {
                    reached.extend(self.agent(outline.name).ok());
                }
            }
            done += 1;
        }
        reached
    }

    /// The input that tells a session the time.
    pub(crate) fn tick(&self, time_limit: Option<Duration>) -> Input {
        let Limits { clock, stall_deadline, .. } = &self.limits;
        Input::Tick(Tick { now: clock.now(), stall_wait: *stall_deadline, time_limit })
    }

    pub(crate) fn offers(&self, tool: &str) -> bool {
        self.agents.values().any(|agent| agent.tool(tool).is_some())
    }

    pub(crate) fn retry(&self, agent: &str, tool: Option<&str>) -> RetryPolicy {
        let Limits { retry, agent_retries, tool_retries, .. } = &self.limits;
        let agent = self.current_name(agent);
        *tool.and_then(|tool| tool_retries.get(tool)).or(agent_retries.get(agent)).unwrap_or(retry)
    }

    /// An agent that a request can name.
    pub(crate) fn top_level(&self, agent: &str) -> Result<&Registered, Error> {
        self.agent(agent).ok().filter(|found| found.is_top_level).ok_or_else(|| {
            let names = self.top_level_names().join(", ");
            Error::request(
                RequestErrorKind::UnknownAgent,
                format!("there is no agent `{agent}`; they are: {names}"),
            )
        })
    }

    /// The agents that are no subagents.
    fn top_level_names(&self) -> Vec<&'static str> {
        self.agents.iter().filter(|(_, agent)| agent.is_top_level).map(|(name, _)| *name).collect()
    }

    pub(crate) fn model(
        &self,
        agent: &Definition,
        run: &RunContext,
    ) -> Result<&dyn AnyModel, Failure> {
        if let Some(unconfigured) = &self.unconfigured {
            return Ok(unconfigured.as_ref());
        }
        match &agent.model {
            ModelName::Fixed(name) => self.named_model(agent, name),
            ModelName::Computed(name) => {
                self.named_model(agent, &Some(name(run)).filter(|name| !name.is_empty()))
            }
        }
    }

    pub(crate) fn has_default_model(&self) -> bool {
        self.models.contains_key(&None)
    }

    fn named_model(
        &self,
        agent: &Definition,
        name: &Option<String>,
    ) -> Result<&dyn AnyModel, Failure> {
        let label = agent.outline.label;
        self.only_model.as_ref().or(self.models.get(name)).map(Arc::as_ref).ok_or_else(|| {
            missing(match name.as_deref().map(|name| excerpt(name, 100)) {
                Some(name) => format!(
                    "`{label}` uses the model `{name}`; add it with `.named_model(\"{name}\", …)`"
                ),
                None => format!("`{label}` has no model; add one with `.model(…)`"),
            })
        })
    }

    pub(crate) fn provider(&self, wanted: &ProviderRef) -> Result<&Provider, Failure> {
        let ProviderRef { name, id, .. } = wanted;
        let found = self.providers.get(name.as_str()).filter(|it| it.manager.info().id == id);
        if found.is_none() {
            self.check_configured()?;
        }
        found.ok_or_else(|| {
            let place = if name == id { String::new() } else { format!(" in the slot `{name}`") };
            missing(format!(
                "this needs the provider `{id}`{place}, which is not registered; add it"
            ))
        })
    }

    /// Checks that this program can take a stored run over, and clean up after it.
    #[cfg_attr(not(feature = "sqlite"), allow(dead_code))]
    pub(crate) fn check_run(&self, session: &Session) -> Result<(), Error> {
        session.check_version()?;
        let plan = session.plan();
        self.agent(session.agent()).map_err(setup)?;
        if let Some(sandbox) = &plan.sandbox {
            self.provider(&sandbox.provider).map_err(setup)?;
        }
        Ok(())
    }

    /// Checks that an agent and every subagent below it has a model that takes its tools.
    ///
    /// This waits until a run is to work, so that a program can read and cancel runs without keys.
    pub(crate) fn check_models(&self, agent: &str) -> Result<(), Error> {
        if let Some(unconfigured) = &self.unconfigured {
            return Err(unconfigured.0.clone());
        }
        self.agent(agent).map_err(setup)?;
        if self.is_client { Ok(()) } else { self.check_fixed_models(agent).map_err(setup) }
    }

    /// Whether a run with these budgets must know what each reply costs.
    pub(crate) fn limits_cost(&self, namespace: &str, budgets: &[(RunId, Budget)]) -> bool {
        budgets.iter().any(|(_, budget)| budget.limits_cost())
            || self.limits.tenant_budgets.of(namespace) != TenantBudget::new()
    }

    pub(crate) fn check_price(&self, model: &dyn AnyModel) -> Result<(), Failure> {
        // Its own error is the better reason.
        if self.unconfigured.is_some() {
            return Ok(());
        }
        let known = |tariff| self.limits.prices.check_known(tariff, self.limits.clock.now());
        model.tariffs().into_iter().try_for_each(known).map_err(missing)
    }

    /// Refuses a new run with a budget in money, if a model in its tree has no price.
    pub(crate) fn check_prices(&self, run: &RunInput) -> Result<(), Failure> {
        if !self.limits_cost(&run.context.namespace, &run.budgets) {
            return Ok(());
        }
        for Registered { definition, .. } in self.tree_of(&run.context.agent) {
            let context =
                RunContext { agent: definition.outline.name.to_owned(), ..run.context.clone() };
            if !definition.outline.is_workflow
                && let Ok(model) = self.model(definition, &context)
            {
                self.check_price(model)?;
            }
        }
        Ok(())
    }

    pub(crate) fn check_fixed_models(&self, agent: &str) -> Result<(), Failure> {
        for Registered { definition, specs, .. } in self.tree_of(agent) {
            if let ModelName::Fixed(model) = &definition.model
                && !definition.outline.is_workflow
            {
                let (model, label) =
                    (self.named_model(definition, model)?, definition.outline.label);
                model.check(specs).map_err(|why| missing(format!("in `{label}`, {why}")))?;
            }
        }
        Ok(())
    }
}

fn missing(message: String) -> Failure {
    Failure::new(FailureKind::Program, message)
}

fn setup(lack: Failure) -> Error {
    Error::Setup(lack.to_string())
}
