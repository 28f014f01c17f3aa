//! The command that lists what a program can run.

use std::fmt::{self, Write as _};

use serde::Serialize;
use serde_json::json;

use super::terminal::{self, one_line};
use super::{CliError, Program};
use crate::execution::registry::{Registered, Registry};
use crate::sandbox::{InMemory, ProviderInfo};
use crate::tool::ToolSpec;

pub(super) fn print(program: &Program, as_json: bool) -> Result<u8, CliError> {
    let registry = program.registry()?;
    let agents: Vec<_> = registry.agents.values().map(AgentSummary::of).collect();
    let unused = program.is_built_in().then(ProviderInfo::of::<InMemory>);
    let providers = unused.into_iter().chain(registry.providers.values().map(|it| it.declared));
    let providers: Vec<_> = providers.map(|info| ProviderSummary::of(info, &registry)).collect();
    if as_json {
        terminal::print_json(&json!({"agents": agents, "providers": providers}))?;
    } else {
        let mut text = String::new();
        let _ = agents.iter().try_for_each(|agent| writeln!(text, "{agent}"));
        let _ = providers.iter().try_for_each(|provider| writeln!(text, "{provider}"));
        terminal::print(&format!("{}\n", text.trim_end()))?;
    }
    Ok(0)
}

#[derive(Serialize)]
struct AgentSummary<'a> {
    kind: &'a str,
    name: &'a str,
    description: &'a str,
    sandbox: Option<&'a str>,
    max_turns: u32,
    subagents: Vec<&'a str>,
    tools: Vec<ToolSummary<'a>>,
}

#[derive(Serialize)]
struct ToolSummary<'a> {
    name: &'a str,
    description: &'a str,
    idempotent: bool,
    schema: &'a serde_json::Value,
}

#[derive(Serialize)]
struct ProviderSummary {
    id: &'static str,
    capabilities: Vec<&'static str>,
    features: Vec<&'static str>,
    activities: Vec<String>,
}

impl<'a> AgentSummary<'a> {
    fn of(agent: &'a Registered) -> Self {
        let (definition, outline) = (&agent.definition, &agent.definition.outline);
        let tool = |spec: &'a ToolSpec| ToolSummary {
            name: spec.name(),
            description: spec.description(),
            idempotent: spec.is_idempotent(),
            schema: spec.schema(),
        };
        Self {
            kind: outline.kind(),
            name: outline.name,
            description: outline.description,
            sandbox: outline
                .provider()
                .map(|it| it.info.id)
                .or(outline.inherits().then_some("inherit")),
            max_turns: definition.max_turns,
            subagents: definition.subagents.iter().map(|child| child.outline.name).collect(),
            tools: agent.specs.iter().map(tool).collect(),
        }
    }
}

impl ProviderSummary {
    fn of(info: ProviderInfo, registry: &Registry) -> Self {
        let outlines = registry.agents.values().map(|agent| &agent.definition.outline);
        let users = outlines.filter(|it| it.provider().is_some_and(|used| used.info.id == info.id));
        let mut scopes: Vec<_> = users.map(|outline| outline.name).collect();
        if scopes.is_empty() {
            scopes.push("<Agent>");
        }
        let names = |scope| info.activity_names(scope);
        Self {
            id: info.id,
            capabilities: info.capabilities.names().collect(),
            features: info.features.names().collect(),
            activities: scopes.into_iter().flat_map(names).collect(),
        }
    }
}

impl fmt::Display for AgentSummary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} {}", self.kind, self.name)?;
        if !self.description.is_empty() {
            writeln!(f, "  {}", one_line(self.description, 200))?;
        }
        writeln!(f, "  sandbox: {}", self.sandbox.unwrap_or("none"))?;
        writeln!(f, "  max_turns: {}", self.max_turns)?;
        writeln!(f, "  subagents: {}", list(&self.subagents))?;
        writeln!(f, "  tools: {}", list(&self.tools.iter().map(|it| it.name).collect::<Vec<_>>()))
    }
}

impl fmt::Display for ProviderSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "provider {}", self.id)?;
        writeln!(f, "  capabilities: {}", list(&self.capabilities))?;
        writeln!(f, "  features: {}", list(&self.features))?;
        writeln!(f, "  activities:")?;
        self.activities.iter().try_for_each(|name| writeln!(f, "    {name}"))
    }
}

fn list(names: &[&str]) -> String {
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}
