//! Makes the registry, refusing what the compiler could not see.

use std::any::TypeId;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::skills::GivenSkills;
use super::{Limits, Provider, Registered, Registry};
use crate::agent::{Definition, NamedProvider, check, subagent_tool};
use crate::hook::AnyHooks;
use crate::hook::tool::ToolScope;
use crate::model::AnyModel;
use crate::tool::{AnyTool, Resources, ToolSpec};

/// What a builder has collected.
#[derive(Clone, Default)]
pub(crate) struct Parts {
    pub(crate) agents: Vec<fn() -> Definition>,
    /// Each with the type and the label of its agent.
    pub(crate) tools: Vec<(TypeId, &'static str, ToolSpec, Arc<dyn AnyTool>)>,
    pub(crate) hooks: Vec<(TypeId, &'static str, Arc<dyn AnyHooks>)>,
    /// For every agent and subagent.
    pub(crate) shared_hooks: Vec<Arc<dyn AnyHooks>>,
    pub(crate) skills: GivenSkills,
    pub(crate) models: BTreeMap<Option<String>, Arc<dyn AnyModel>>,
    pub(crate) providers: Vec<Provider>,
    pub(crate) resources: Resources,
    pub(crate) limits: Limits,
    pub(crate) is_client: bool,
}

impl Parts {
    /// The type and the label of each agent that is no subagent, once.
    #[cfg(feature = "cli")]
    pub(crate) fn top_level(&self) -> BTreeMap<TypeId, &'static str> {
        let agents = self.agents.iter().map(|definition| definition());
        agents.map(|it| (it.declared_as, it.outline.label)).collect()
    }

    pub(crate) fn assemble(&self) -> Result<Registry, String> {
        let mut registry = Registry {
            agents: BTreeMap::new(),
            models: self.models.clone(),
            providers: self.checked_providers()?,
            resources: Arc::new(self.resources.clone()),
            limits: self.limits.clone(),
            is_client: self.is_client,
        };
        let mut waiting: Vec<_> = self.agents.clone();
        while let Some(definition) = waiting.pop() {
            let definition = definition();
            let name = definition.outline.name;
            match registry.agents.get(name) {
                Some(known) if known.definition.declared_as == definition.declared_as => {}
                Some(_) => {
                    return Err(format!("two agents are named `{name}`; give one another `name`"));
                }
                None => {
                    waiting.extend(definition.subagents.iter().map(|entry| entry.definition));
                    registry.agents.insert(name, self.register(definition)?);
                }
            }
        }
        let registered =
            |agent| registry.agents.values().any(|it| it.definition.declared_as == agent);
        if let Some((_, agent, spec, _)) = self.tools.iter().find(|(agent, ..)| !registered(*agent))
        {
            let tool = spec.name();
            return Err(format!(
                "the tool `{tool}` is added to `{agent}`, which is not registered"
            ));
        }
        if let Some((_, agent, _)) = self.hooks.iter().find(|(agent, ..)| !registered(*agent)) {
            return Err(format!("hooks are added to `{agent}`, which is not registered"));
        }
        self.skills.check(registered)?;
        if let Some(tool) = self.limits.tool_retries.keys().find(|tool| !registry.offers(tool)) {
            return Err(format!("a retry policy is set for `{tool}`, and no agent has that tool"));
        }
        check_providers(&registry)?;
        check_sandboxes(&registry)?;
        Ok(registry)
    }

    fn checked_providers(&self) -> Result<BTreeMap<&'static str, Provider>, String> {
        let mut providers = BTreeMap::new();
        for provider in &self.providers {
            let (slot, actual) = (provider.declared, provider.manager.info());
            let capabilities = slot.capabilities.without(actual.capabilities).names();
            let lacking: Vec<_> =
                capabilities.chain(slot.features.without(actual.features).names()).collect();
            if !lacking.is_empty() {
                return Err(format!(
                    "the provider `{}` cannot fill the slot `{}`, since it lacks: {}",
                    actual.id,
                    slot.id,
                    lacking.join(", ")
                ));
            }
            if providers.insert(slot.id, provider.clone()).is_some() {
                let id = slot.id;
                return Err(format!("two providers have the id `{id}`; put one of them in a slot"));
            }
        }
        Ok(providers)
    }

    fn register(&self, definition: Definition) -> Result<Registered, String> {
        let outline = &definition.outline;
        let declared = outline.tools.iter().map(|entry| (entry.make)());
        let added = self.tools.iter().filter(|(agent, ..)| *agent == definition.declared_as);
        let added = added.map(|(_, _, spec, tool)| (spec.clone(), Arc::clone(tool)));
        let added = added.chain(self.skills.tool(&definition)?);
        let (mut specs, tools): (Vec<_>, Vec<_>) = declared.chain(added).unzip();
        specs.extend(subagent_tool::spec(definition.subagents));

        let mut names = BTreeSet::new();
        for spec in &specs {
            let (tool, agent) = (spec.name(), outline.label);
            let repeated_name = !names.insert(tool);
            let repeated = repeated_name.then(|| check::twice(outline, "tool", tool));
            if let Some(mistake) = check::name(tool).or(repeated) {
                let is_added = self.tools.iter().any(|(_, _, it, _)| it.name() == tool);
                let or_prefix = if cfg!(feature = "mcp") && is_added && repeated_name {
                    "; if one is an MCP server's, give that server a `prefix`"
                } else {
                    ""
                };
                return Err(format!("{mistake}{or_prefix}"));
            }
            if spec.schema()["type"] != "object" {
                return Err(format!(
                    "the schema of the tool `{tool}` needs `\"type\": \"object\"`"
                ));
            }
            if let Some((_, ty)) = spec
                .resources
                .iter()
                .find(|(id, _)| !(self.is_client || self.resources.contains(*id)))
            {
                return Err(format!(
                    "the tool `{tool}` of `{agent}` needs a `{ty}`; add one with `.resource(…)`"
                ));
            }
        }
        let rule = outline.rule().transpose().map_err(|wrong| wrong.problem)?;
        let added = self.hooks.iter().filter(|(agent, ..)| *agent == definition.declared_as);
        let hooks = definition
            .hooks
            .iter()
            .chain(added.map(|(.., hooks)| hooks))
            .chain(&self.shared_hooks)
            .cloned()
            .collect();
        let agent = Registered {
            sandbox_skills: self.skills.in_sandbox_of(&definition)?,
            lifecycle: rule.map(|rule| rule.lifecycle),
            definition,
            specs,
            tools,
            hooks,
        };
        if !self.is_client {
            check_hooks(&agent)?;
        }
        Ok(agent)
    }
}

/// A misspelt name would keep a rule, such as one that asks for approval, from ever applying.
fn check_hooks(agent: &Registered) -> Result<(), String> {
    let label = agent.definition.outline.label;
    for hooks in &agent.hooks {
        let Some(ToolScope { name, arguments }) = hooks.scope() else { continue };
        if !agent.callables().any(|it| it == name) {
            return Err(format!(
                "`{label}` has hooks for `{name}`, which is none of its tools or subagents"
            ));
        }
        let known = agent.tool(name).and_then(|(spec, _)| spec.schema()["properties"].as_object());
        let Some(known) = known else { continue };
        if let Some(unknown) = arguments().iter().find(|it| !known.contains_key(*it)) {
            let known = known.keys().map(|it| format!("`{it}`")).collect::<Vec<_>>().join(", ");
            return Err(format!(
                "the hooks of `{label}` for `{name}` read the argument `{unknown}`, which it does \
                 not take; it takes: {known}"
            ));
        }
    }
    Ok(())
}

fn check_providers(registry: &Registry) -> Result<(), String> {
    let mut activities = BTreeMap::new();
    for outline in registry.agents.values().map(|agent| &agent.definition.outline) {
        let Some(named) = outline.provider() else { continue };
        check_registered(registry, outline.label, named)?;
        for name in named.info.activity_names(outline.name) {
            if let Some(other) = activities.insert(name.clone(), outline.label) {
                return Err(format!(
                    "`{other}` and `{}` both have the activity `{name}`; give one another `name`",
                    outline.label
                ));
            }
        }
    }
    Ok(())
}

/// Follows each sandbox from its owner down through all who inherit it.
fn check_sandboxes(registry: &Registry) -> Result<(), String> {
    let own = |agent: &Registered| agent.definition.outline.provider();
    let mut waiting: Vec<_> = registry.agents.values().map(|agent| (agent, own(agent))).collect();
    let mut seen = BTreeSet::new();
    while let Some((agent, provider)) = waiting.pop() {
        let outline = &agent.definition.outline;
        if !seen.insert((outline.name, provider.map(|provider| provider.info.id))) {
            continue;
        }
        let tools = agent.specs.iter();
        let tools = tools.map(|it| check::tool_needs(outline, provider, it.name(), it.needs));
        let children = agent.definition.subagents.iter().map(|entry| &entry.outline);
        let inherited = children.clone().map(|child| check::inheritance(outline, provider, child));
        if let Some(mistake) = tools.chain(inherited).flatten().next() {
            return Err(mistake.to_string());
        }
        let heirs = children.filter(|child| child.inherits());
        waiting.extend(heirs.filter_map(|heir| Some((registry.agents.get(heir.name)?, provider))));
    }
    Ok(())
}

fn check_registered(registry: &Registry, agent: &str, named: NamedProvider) -> Result<(), String> {
    let NamedProvider { label, info } = named;
    match registry.providers.get(info.id) {
        Some(provider) if provider.declared == info => Ok(()),
        Some(_) => Err(format!(
            "`{agent}` runs on `{label}`, but another provider is registered under its id `{}`",
            info.id
        )),
        None if registry.is_client => Ok(()),
        None => Err(format!(
            "`{agent}` runs on `{label}`, which is not registered; \
             add it with `.provider(…)`, or `.slot::<{label}>(…)` if it is a slot"
        )),
    }
}
