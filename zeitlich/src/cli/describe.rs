//! The command that lists what a program can run.

use std::fmt;

use serde::Serialize;
use serde_json::json;

use super::terminal::{self, one_line};
use super::{CliError, Program};
use crate::sandbox::{InMemory, ProviderInfo};
use crate::tool::ToolSpec;
use crate::{AgentInfo, Description};

pub(super) fn print(program: &Program, as_json: bool) -> Result<u8, CliError> {
    let Description { agents: infos, providers, .. } = program.describe()?;
    let agents: Vec<_> = infos.iter().map(AgentSummary::of).collect();
    let unused = program.is_built_in().then(ProviderInfo::of::<InMemory>);
    let providers = unused.into_iter().chain(providers);
    let providers: Vec<_> = providers.map(|info| ProviderSummary::of(info, &infos)).collect();
    if as_json {
        terminal::print_json(&json!({"agents": agents, "providers": providers}))?;
    } else {
        let agents = agents.iter().map(ToString::to_string);
        let blocks: Vec<_> = agents.chain(providers.iter().map(ToString::to_string)).collect();
        terminal::print(&format!("{}\n", blocks.join("\n").trim_end()))?;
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
    fn of(agent: &'a AgentInfo) -> Self {
        let tool = |spec: &'a ToolSpec| ToolSummary {
            name: spec.name(),
            description: spec.description(),
            idempotent: spec.is_idempotent(),
            schema: spec.schema(),
        };
        Self {
            kind: match agent {
                AgentInfo { is_workflow: true, .. } => "workflow",
                AgentInfo { is_subagent: true, .. } => "subagent",
                _ => "agent",
            },
            name: agent.name,
            description: agent.description,
            sandbox: match agent.provider {
                Some(provider) => Some(provider.id),
                None => agent.inherits_sandbox.then_some("inherit"),
            },
            max_turns: agent.max_turns,
            subagents: agent.subagents.clone(),
            tools: agent.tools.iter().map(tool).collect(),
        }
    }
}

impl ProviderSummary {
    fn of(info: ProviderInfo, agents: &[AgentInfo]) -> Self {
        let users = agents.iter().filter(|it| it.provider.is_some_and(|used| used.id == info.id));
        let mut scopes: Vec<_> = users.map(|agent| agent.name).collect();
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
        if self.kind != "workflow" {
            writeln!(f, "  max_turns: {}", self.max_turns)?;
        }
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
