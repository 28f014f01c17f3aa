//! Telling a program what it has registered.

use super::{Runtime, RuntimeBuilder};
use crate::error::Error;
use crate::execution::registry::{Registered, Registries};
use crate::sandbox::ProviderInfo;
use crate::tool::ToolSpec;
use crate::types::is_setting;

/// What a builder holds, without what a [`Configuration`](crate::Configuration) adds for each run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Description {
    /// The agents and the subagents, in the order of their names.
    pub agents: Vec<AgentInfo>,
    /// The providers and the slots, in the order of their ids.
    pub providers: Vec<ProviderInfo>,
    /// Whether there is a model for the agents that name none.
    pub has_default_model: bool,
    /// Whether a configuration completes the builder for each run.
    pub configures_runs: bool,
    setting_labels: Vec<&'static str>,
}

/// An agent, a subagent or a workflow.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AgentInfo {
    /// The name under which its runs are stored, and that [`Runtime::start_named`] takes.
    pub name: &'static str,
    /// Its `former_names`.
    pub former_names: &'static [&'static str],
    /// What it is for. This may be empty.
    pub description: &'static str,
    /// Whether only another agent can start it.
    pub is_subagent: bool,
    /// Whether it is a workflow.
    pub is_workflow: bool,
    /// Whether it names no model of its own.
    pub uses_default_model: bool,
    /// The provider or the slot of its own sandbox.
    pub provider: Option<ProviderInfo>,
    /// Whether it works in its parent's sandbox.
    pub inherits_sandbox: bool,
    /// How often its model may reply in one run.
    pub max_turns: u32,
    /// The names of its subagents.
    pub subagents: Vec<&'static str>,
    /// The names of the agents that it may hand over to.
    pub hands_over_to: Vec<&'static str>,
    /// The JSON schema of its `input`.
    pub input: Option<serde_json::Value>,
    /// The tools that its model is offered.
    pub tools: Vec<ToolSpec>,
}

impl Description {
    fn of(registries: &Registries) -> Self {
        let registry = registries.base();
        Self {
            agents: registry.agents.values().map(|agent| AgentInfo::of(agent)).collect(),
            providers: registry.providers.values().map(|provider| provider.declared).collect(),
            has_default_model: registry.has_default_model(),
            configures_runs: registries.configures_runs(),
            setting_labels: registry.setting_labels.clone(),
        }
    }

    /// The agent or the subagent that has or had this name.
    pub fn agent(&self, name: &str) -> Option<&AgentInfo> {
        self.agents.iter().find(|agent| agent.name == name || agent.former_names.contains(&name))
    }

    /// The names of the agents that are no subagents.
    pub fn top_level_names(&self) -> Vec<&'static str> {
        self.agents.iter().filter(|agent| !agent.is_subagent).map(|agent| agent.name).collect()
    }

    /// Whether a label with this key can choose a run's configuration. Such a label must not come
    /// from a client that you do not trust.
    pub fn is_setting(&self, key: &str) -> bool {
        is_setting(&self.setting_labels, key)
    }
}

impl AgentInfo {
    fn of(agent: &Registered) -> Self {
        let definition = &agent.definition;
        let outline = &definition.outline;
        Self {
            name: outline.name,
            description: outline.description,
            former_names: outline.former_names,
            is_subagent: !agent.is_top_level,
            is_workflow: outline.is_workflow,
            hands_over_to: definition.hand_overs.iter().map(|to| to.outline.name).collect(),
            input: outline.input.map(|input| (input.schema)()),
            uses_default_model: agent.uses_default_model(),
            provider: outline.provider().map(|named| named.info),
            inherits_sandbox: outline.inherits(),
            max_turns: definition.max_turns,
            subagents: definition.subagents.iter().map(|child| child.outline.name).collect(),
            tools: agent.specs.clone(),
        }
    }
}

impl RuntimeBuilder {
    /// Checks the builder as choosing an engine does, and lists what it holds.
    ///
    /// # Errors
    ///
    /// [`Error::Setup`] if an agent lacks a provider or a resource.
    pub fn describe(&self) -> Result<Description, Error> {
        Ok(Description::of(&*self.clone().registries()?))
    }
}

impl Runtime {
    /// Lists the runtime's agents, with their tools, and its providers.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// for agent in runtime.describe().agents {
    ///     println!("{} has {} tools", agent.name, agent.tools.len());
    /// }
    /// # Ok(()) }
    /// ```
    pub fn describe(&self) -> Description {
        Description::of(&self.registries)
    }
}
