//! Giving agents the tools of MCP servers.

use super::RuntimeBuilder;
use crate::agent::DeclaredAgent;
use crate::execution::registry::AgentType;
use crate::mcp::McpTools;

impl RuntimeBuilder {
    /// Gives the agent or subagent `A` the tools of an MCP server.
    pub fn mcp<A: DeclaredAgent>(mut self, tools: &McpTools) -> Self {
        self.add_mcp(AgentType::new::<A>(), tools);
        self
    }

    /// Gives the tools of an MCP server to each agent that has been added so far, but not to its
    /// subagents.
    pub fn mcp_for_agents(mut self, tools: &McpTools) -> Self {
        for agent in self.parts.top_level() {
            self.add_mcp(agent, tools);
        }
        self
    }

    fn add_mcp(&mut self, agent: AgentType, tools: &McpTools) {
        self.parts.tools.extend(tools.tools().map(|(spec, tool)| (agent, spec, tool)));
    }
}
