//! The checks of a registry that the compiler cannot make.

use std::collections::{BTreeMap, BTreeSet};

use super::registered::{Provider, Registered, Registry};
use crate::agent::{NamedProvider, check, subagent_tool};
use crate::hook::fit;
use crate::hook::tool::ToolScope;
use crate::tool::{Borrows, Resources};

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

/// What each of an agent's tools and sets of hooks borrows, with words for who that is.
fn borrowers(agent: &Registered) -> impl Iterator<Item = (String, Borrows)> {
    let label = agent.definition.outline.label;
    let tools = agent.specs.iter();
    let tools =
        tools.map(move |it| (format!("the tool `{}` of `{label}`", it.name()), it.borrows.clone()));
    tools.chain(agent.hooks.iter().map(move |it| (format!("a hook of `{label}`"), it.borrows())))
}

pub(super) fn resources(agent: &Registered, resources: &Resources) -> Result<(), String> {
    for (who, borrows) in borrowers(agent) {
        if let Some((_, ty)) = borrows.resources.iter().find(|(id, _)| !resources.contains(*id)) {
            return Err(format!("{who} needs a `{ty}`; add one with `.resource(…)`"));
        }
    }
    Ok(())
}

/// The compiler sees the state and the context only of the tools that an agent lists.
pub(super) fn types(agent: &Registered) -> Result<(), String> {
    let (state, context) = (agent.state.declared, agent.definition.outline.context);
    for (who, Borrows { contexts, state: taken, .. }) in borrowers(agent) {
        if let Some((taken, own)) = taken.zip(state).filter(|(taken, own)| taken.id != own.id) {
            let (taken, own) = ((taken.name)(), (own.name)());
            return Err(format!(
                "{who} takes a `State<{taken}>`, and the agent's state is a `{own}`"
            ));
        }
        if let Some(taken) = contexts.iter().find(|it| context.is_none_or(|own| own.id != it.id)) {
            let taken = (taken.name)();
            return Err(format!(
                "{who} takes a `Context<{taken}>`; give the agent `context: {taken}`"
            ));
        }
    }
    Ok(())
}

/// A stored name must lead to one agent.
pub(super) fn names(registry: &Registry) -> Result<(), String> {
    let outlines = || registry.agents.values().map(|agent| &agent.definition.outline);
    for outline in outlines() {
        let is_taken = |name: &&&str| outlines().filter(|it| it.is_called(name)).count() > 1;
        if let Some(name) = outline.former_names.iter().find(is_taken) {
            return Err(format!(
                "`{name}` is a former name of `{}`, and another agent has or had it too; remove it \
                 from `former_names`",
                outline.label
            ));
        }
    }
    Ok(())
}

/// Agents share a state on purpose or not at all.
pub(super) fn shared_states(registry: &Registry) -> Result<(), String> {
    let mut owners = BTreeMap::new();
    for agent in registry.agents.values() {
        let (slot, label) = (&agent.state, agent.definition.outline.label);
        for name in slot.names() {
            let own = (slot.declared.map(|it| it.id), slot.name);
            if let Some((other, _)) = owners.insert(name, (label, own)).filter(|(_, it)| *it != own)
            {
                return Err(format!(
                    "`{other}` and `{label}` both have a state under the name `{name}`; give them one \
                     type and one `state_name`, or other names"
                ));
            }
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
        let Some(scope @ ToolScope { name, arguments, .. }) = hooks.scope() else { continue };
        if !agent.callables().any(|it| it == name) {
            return Err(format!(
                "`{label}` has hooks for `{name}`, which is none of its tools or subagents"
            ));
        }
        let known = agent.tool(name).and_then(|(spec, _)| spec.schema()["properties"].as_object());
        if let Some(known) = known
            && let Some(unknown) = arguments().iter().find(|it| !known.contains_key(*it))
        {
            let known = known.keys().map(|it| format!("`{it}`")).collect::<Vec<_>>().join(", ");
            return Err(format!(
                "the hooks of `{label}` for `{name}` read the argument `{unknown}`, which it does \
                 not take; it takes: {known}"
            ));
        }
        hook_types(agent, &scope)?;
    }
    Ok(())
}

fn hook_types(agent: &Registered, scope: &ToolScope<'_>) -> Result<(), String> {
    let ToolScope { name, hooks, parse_arguments, parse_output, .. } = *scope;
    let spec = agent.tool(name).map(|(spec, _)| spec);
    let child = agent.definition.subagents.iter().find(|entry| entry.outline.name == name);
    let misfit = match child {
        Some(child) => fit::of_arguments(
            &subagent_tool::schema_for_hooks(&child.outline),
            true,
            parse_arguments,
        ),
        None => spec.and_then(|it| fit::of_arguments(it.schema(), it.is_typed(), parse_arguments)),
    };
    if let Some(why) = misfit {
        return Err(format!("the `Arguments` of `{hooks}` do not fit those of `{name}`: {why}"));
    }
    let result = match child.map(|child| (child.definition)().output) {
        Some(output) => output.map(|it| it.schema),
        None => spec.and_then(|spec| spec.returns).map(|schema| schema()),
    };
    match result.and_then(|schema| fit::of_result(&schema, parse_output)) {
        Some(why) => {
            Err(format!("the `Output` of `{hooks}` does not fit the result of `{name}`: {why}"))
        }
        None => Ok(()),
    }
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
