//! Makes the registry, refusing what the compiler could not see.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::checks;
use super::registered::{AgentType, Limits, Provider, Registered, Registry};
use super::skills::GivenSkills;
use super::state_names::StateNames;
use crate::agent::hand_over::HandOver;
use crate::agent::{Definition, Outline, check, subagent_tool};
use crate::hook::AnyHooks;
use crate::model::AnyModel;
use crate::skill::Skills;
use crate::tool::state_slot::StateSlot;
use crate::tool::{AnyTool, Resources, Tool, ToolSpec};

/// What a builder has collected.
#[derive(Clone, Default)]
pub(crate) struct Parts {
    pub(crate) agents: Vec<fn() -> Definition>,
    pub(crate) tools: Vec<(AgentType, ToolSpec, Arc<dyn AnyTool>)>,
    #[cfg(feature = "mcp")]
    pub(crate) mcp: Vec<(AgentType, crate::mcp::McpTools)>,
    pub(crate) hooks: Vec<(AgentType, Arc<dyn AnyHooks>)>,
    pub(crate) hooks_for_all: Vec<Arc<dyn AnyHooks>>,
    pub(crate) skills: Vec<(AgentType, Skills)>,
    pub(crate) models: BTreeMap<Option<String>, Arc<dyn AnyModel>>,
    pub(crate) only_model: Option<Arc<dyn AnyModel>>,
    pub(crate) providers: Vec<Provider>,
    /// Those from before a configuration began, which may register others under their ids.
    replaceable_providers: Vec<Provider>,
    pub(crate) resources: Resources,
    pub(crate) limits: Limits,
    /// The keys of the labels that configurations read.
    pub(crate) setting_labels: Vec<&'static str>,
    pub(crate) is_client: bool,
}

/// Whether a registry must have all that its agents need.
#[derive(Clone, Copy, PartialEq)]
enum Needs {
    Everything,
    /// Steps run elsewhere, or a configuration adds the rest.
    OnlyAgents,
}

impl Parts {
    /// Each agent that is no subagent, once.
    fn top_level(&self) -> BTreeSet<AgentType> {
        self.agents.iter().map(|definition| AgentType::of(&definition())).collect()
    }

    /// Those, and all that they can hand over to.
    pub(crate) fn speakers(&self) -> BTreeSet<AgentType> {
        let (mut found, mut waiting) = (BTreeSet::new(), self.agents.clone());
        while let Some(definition) = waiting.pop().map(|make| make()) {
            if found.insert(AgentType::of(&definition)) {
                waiting.extend(definition.hand_overs.iter().map(|entry| entry.definition));
            }
        }
        found
    }

    pub(super) fn with_replaceable_providers(mut self) -> Self {
        self.replaceable_providers.append(&mut self.providers);
        self
    }

    pub(super) fn assemble(&self) -> Result<Registry, String> {
        self.registry(if self.is_client { Needs::OnlyAgents } else { Needs::Everything })
    }

    /// Passes over missing providers, resources and tools.
    pub(super) fn assemble_partly(&self) -> Result<Registry, String> {
        self.registry(Needs::OnlyAgents)
    }

    fn registry(&self, needs: Needs) -> Result<Registry, String> {
        let registry = Registry {
            providers: self.checked_providers()?,
            agents: self.register_all(needs)?,
            models: self.models.clone(),
            only_model: self.only_model.clone(),
            resources: Arc::new(self.resources.clone()),
            limits: self.limits.clone(),
            setting_labels: self.setting_labels.clone(),
            is_client: self.is_client,
            unconfigured: None,
        };
        self.limits.prices.check_valid()?;
        self.check_additions(&registry)?;
        if needs == Needs::Everything {
            checks::retried_tools_exist(&registry)?;
            checks::providers_are_registered(&registry)?;
        }
        checks::names(&registry)?;
        checks::shared_states(&registry)?;
        checks::providers(&registry)?;
        checks::sandboxes(&registry)?;
        Ok(registry)
    }

    /// The agents, and all that they list.
    fn definitions(&self) -> Result<Vec<Definition>, String> {
        let mut found = BTreeMap::<_, Definition>::new();
        let mut waiting = self.agents.clone();
        while let Some(definition) = waiting.pop() {
            let definition = definition();
            let name = definition.outline.name;
            match found.get(name) {
                Some(known) if known.declared_as == definition.declared_as => {}
                Some(_) => {
                    return Err(format!("two agents are named `{name}`; give one another `name`"));
                }
                None => {
                    waiting.extend(definition.entries().map(|entry| entry.definition));
                    found.insert(name, definition);
                }
            }
        }
        Ok(found.into_values().collect())
    }

    fn register_all(
        &self,
        needs: Needs,
    ) -> Result<BTreeMap<&'static str, Arc<Registered>>, String> {
        let (definitions, top_level) = (self.definitions()?, self.top_level());
        let on_top = definitions.iter().filter(|it| top_level.contains(&AgentType::of(it)));
        let states: Vec<_> = on_top.filter_map(|it| it.outline.state).collect();
        let names = StateNames::of(&definitions);
        let mut agents = BTreeMap::new();
        for definition in definitions {
            let is_top_level = top_level.contains(&AgentType::of(&definition));
            let others = if is_top_level { states.clone() } else { Vec::new() };
            let state = names.slot(&definition.outline, others);
            let agent = self.register(definition, is_top_level, state)?;
            checks::types(&agent)?;
            if needs == Needs::Everything {
                checks::resources(&agent, &self.resources)?;
                checks::hooks(&agent)?;
            }
            agents.insert(agent.definition.outline.name, Arc::new(agent));
        }
        Ok(agents)
    }

    /// Refuses tools, hooks and skills for an agent that is not there.
    fn check_additions(&self, registry: &Registry) -> Result<(), String> {
        let is_missing =
            |agent: &AgentType| !registry.agents.values().any(|known| agent.is(&known.definition));
        let refuse = |what: &str, agent: &AgentType| {
            Err(format!("{what} to `{}`, which is not registered", agent.label))
        };
        if let Some((agent, spec, _)) = self.tools.iter().find(|(agent, ..)| is_missing(agent)) {
            return refuse(&format!("the tool `{}` is added", spec.name()), agent);
        }
        #[cfg(feature = "mcp")]
        if let Some((agent, _)) = self.mcp.iter().find(|(agent, _)| is_missing(agent)) {
            return refuse("an MCP server is added", agent);
        }
        if let Some((agent, _)) = self.hooks.iter().find(|(agent, _)| is_missing(agent)) {
            return refuse("hooks are added", agent);
        }
        if let Some((agent, _)) = self.skills.iter().find(|(agent, _)| is_missing(agent)) {
            return refuse("skills are given", agent);
        }
        Ok(())
    }

    fn checked_providers(&self) -> Result<BTreeMap<&'static str, Provider>, String> {
        let mut providers = BTreeMap::new();
        for provider in &self.providers {
            let id = provider.declared.id;
            if providers.insert(id, provider.clone()).is_some() {
                return Err(format!("two providers have the id `{id}`; put one of them in a slot"));
            }
        }
        for provider in self.replaceable_providers.iter().rev() {
            providers.entry(provider.declared.id).or_insert_with(|| provider.clone());
        }
        providers.values().try_for_each(checks::fills_its_slot)?;
        Ok(providers)
    }

    fn register(
        &self,
        definition: Definition,
        is_top_level: bool,
        mut state: StateSlot,
    ) -> Result<Registered, String> {
        #[cfg(feature = "mcp")]
        let (definition, served) = super::mcp::add(&self.mcp, definition, &self.models);
        #[cfg(not(feature = "mcp"))]
        let served = Vec::new();
        let (definition, has_served) = (definition.with_schemas(), !served.is_empty());
        let (outline, skills) = (&definition.outline, GivenSkills(&self.skills));
        let declared = outline.tools.iter().map(|entry| (entry.make)());
        let added = self.tools.iter().filter(|(agent, ..)| agent.is(&definition));
        let added = added.map(|(_, spec, tool)| (spec.clone(), Arc::clone(tool)));
        let hand_over = Some(HandOver(definition.hand_overs)).filter(|it| !it.0.is_empty());
        let hand_over = hand_over.map(|tool| (tool.spec(), Arc::new(tool) as _));
        let own = skills.tool(&definition)?.into_iter().chain(hand_over);
        let (mut specs, tools): (Vec<_>, Vec<_>) =
            declared.chain(added).chain(served).chain(own).unzip();
        specs.extend(subagent_tool::spec(definition.subagents));
        Self::check_specs(outline, &specs, has_served)?;

        let lifecycle = |outline: &Outline| {
            outline
                .rule()
                .transpose()
                .map(|rule| rule.map(|it| it.lifecycle))
                .map_err(|it| it.problem)
        };
        state.declared =
            state.declared.or_else(|| specs.iter().find_map(|spec| spec.borrows.state));
        let added = self.hooks.iter().filter(|(agent, _)| agent.is(&definition));
        let added = added.map(|(_, hooks)| hooks).chain(&self.hooks_for_all);
        Ok(Registered {
            hooks: definition.hooks.iter().chain(added).cloned().collect(),
            sandbox_skills: skills.in_sandbox_of(&definition)?,
            lifecycle: lifecycle(outline)?,
            lifecycle_as_subagent: lifecycle(&outline.as_subagent())?,
            state: Arc::new(state),
            is_top_level,
            definition: Arc::new(definition),
            specs,
            tools,
        })
    }

    fn check_specs(outline: &Outline, specs: &[ToolSpec], has_served: bool) -> Result<(), String> {
        let mut names = BTreeSet::new();
        for spec in specs {
            let tool = spec.name();
            if let Some(mistake) = check::name(tool) {
                return Err(mistake.to_string());
            }
            if tool == super::registered::WITHDRAW_TOOL {
                return Err(format!(
                    "the library has a tool `{tool}` of its own; rename that of `{}`",
                    outline.label
                ));
            }
            if !names.insert(tool) {
                let or_prefix = if has_served {
                    "; if one is an MCP server's, give that server a `prefix`"
                } else {
                    ""
                };
                return Err(format!("{}{or_prefix}", check::twice(outline, "tool", tool)));
            }
            for former in &spec.former_names {
                if specs.iter().filter(|it| it.is_called(former)).count() > 1 {
                    return Err(format!(
                        "`{former}` is a former name of the tool `{tool}`, and another tool of `{}` has or had it too; remove it from `former_names`",
                        outline.label
                    ));
                }
            }
            if spec.schema()["type"] != "object" {
                return Err(format!(
                    "the schema of the tool `{tool}` needs `\"type\": \"object\"`"
                ));
            }
        }
        Ok(())
    }
}
