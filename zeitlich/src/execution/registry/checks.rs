//! The checks of a registry that the compiler cannot make.

use std::collections::BTreeSet;

use super::registered::{Provider, Registered, Registry};
use crate::agent::{NamedProvider, check};
use crate::hook::tool::ToolScope;
use crate::tool::Resources;

pub(super) fn fills_its_slot(provider: &Provider) -> Result<(), String> {
    let (slot, actual) = (provider.declared, provider.manager.info());
    let capabilities = slot.capabilities.without(actual.capabilities).names();
    let lacking: Vec<_> =
        capabilities.chain(slot.features.without(actual.features).names()).collect();
    if lacking.is_empty() {
        return Ok(());
    }
    Err(format!(
        "the provider `{}` cannot fill the slot `{}`, since it lacks: {}",
        actual.id,
        slot.id,
        lacking.join(", ")
    ))
}

pub(super) fn resources(agent: &Registered, resources: &Resources) -> Result<(), String> {
    for spec in &agent.specs {
        if let Some((_, ty)) = spec.resources.iter().find(|(id, _)| !resources.contains(*id)) {
            let (tool, agent) = (spec.name(), agent.definition.outline.label);
            return Err(format!(
                "the tool `{tool}` of `{agent}` needs a `{ty}`; add one with `.resource(…)`"
            ));
        }
    }
    Ok(())
}

pub(super) fn retried_tools_exist(registry: &Registry) -> Result<(), String> {
    match registry.limits.tool_retries.keys().find(|tool| !registry.offers(tool)) {
        Some(tool) => {
            Err(format!("a retry policy is set for `{tool}`, and no agent has that tool"))
        }
        None => Ok(()),
    }
}

/// A misspelt name would keep a rule, such as one that asks for approval, from ever applying.
pub(super) fn hooks(agent: &Registered) -> Result<(), String> {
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

pub(super) fn providers_are_registered(registry: &Registry) -> Result<(), String> {
    for outline in registry.agents.values().map(|agent| &agent.definition.outline) {
        if let Some(NamedProvider { label, info }) = outline.provider()
            && !registry.providers.contains_key(info.id)
        {
            return Err(format!(
                "`{}` runs on `{label}`, which is not registered; \
                 add it with `.provider(…)`, or `.slot::<{label}>(…)` if it is a slot",
                outline.label
            ));
        }
    }
    Ok(())
}

/// Refuses a provider that is registered under the id of the one that an agent names.
pub(super) fn providers(registry: &Registry) -> Result<(), String> {
    for outline in registry.agents.values().map(|agent| &agent.definition.outline) {
        let Some(NamedProvider { label, info }) = outline.provider() else { continue };
        if registry.providers.get(info.id).is_some_and(|provider| provider.declared != info) {
            return Err(format!(
                "`{}` runs on `{label}`, but another provider is registered under its id `{}`",
                outline.label, info.id
            ));
        }
    }
    Ok(())
}

/// Follows each sandbox from its owner down through all who inherit it.
pub(super) fn sandboxes(registry: &Registry) -> Result<(), String> {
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
