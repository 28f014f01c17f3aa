//! What MCP servers add to an agent: their tools, their resources and their instructions.

use std::collections::BTreeMap;
use std::slice;
use std::sync::Arc;

use super::registered::AgentType;
use crate::agent::{Definition, ModelName};
use crate::mcp::{self, McpTools};
use crate::model::AnyModel;
use crate::tool::{AnyTool, ToolSpec};

type Tools = Vec<(ToolSpec, Arc<dyn AnyTool>)>;

type Models = BTreeMap<Option<String>, Arc<dyn AnyModel>>;

/// The agent with the instructions of its servers, and the tools that it gets from them.
pub(super) fn add(
    given: &[(AgentType, McpTools)],
    mut agent: Definition,
    models: &Models,
) -> (Definition, Tools) {
    let servers = given.iter().filter(|(owner, _)| owner.is(&agent));
    let servers: Vec<_> = servers.map(|(_, server)| server).collect();
    let mut tools: Vec<_> = servers.iter().flat_map(|server| server.tools()).collect();
    tools.retain(|(spec, _)| is_taken(spec, &agent, models));
    tools.extend(mcp::resource_tools(&servers));
    for instructions in servers.iter().filter_map(|server| server.for_system_prompt()) {
        agent = agent.instructed(&instructions);
    }
    (agent, tools)
}

/// Whether each model that the agent may use takes the tool. Nobody here can mend one that it does not.
fn is_taken(spec: &ToolSpec, agent: &Definition, models: &Models) -> bool {
    let mut used = models.iter().filter(|(name, _)| match &agent.model {
        ModelName::Fixed(own) => own == *name,
        ModelName::Computed(_) => true,
    });
    let refusal = used.find_map(|(_, model)| {
        model.check(slice::from_ref(spec)).err().filter(|_| model.check(&[]).is_ok())
    });
    if let Some(why) = &refusal {
        tracing::warn!("the MCP tool `{}` is left out: {why}", spec.name());
    }
    refusal.is_none()
}
