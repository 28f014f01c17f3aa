//! Giving agents the tools of MCP servers.

use std::any::TypeId;

use super::RuntimeBuilder;
use crate::agent::DeclaredAgent;
use crate::mcp::McpTools;

impl RuntimeBuilder {
    /// Gives the agent or subagent `A` the tools of an MCP server.
    pub fn mcp<A: DeclaredAgent>(mut self, tools: &McpTools) -> Self {
        tools.add_to(&mut self, TypeId::of::<A>(), A::OUTLINE.label);
        self
    }
}

impl McpTools {
    pub(crate) fn add_to(&self, builder: &mut RuntimeBuilder, agent: TypeId, label: &'static str) {
        for (spec, tool) in self.tools() {
            builder.parts.tools.push((agent, label, spec, tool));
        }
    }
}
