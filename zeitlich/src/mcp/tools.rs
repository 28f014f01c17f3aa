use std::fmt;
use std::sync::Arc;

use super::call::Client;
use super::names;
use super::tool::McpTool;
use crate::tool::{AnyTool, ToolSpec};
use crate::util::text::excerpt;

/// They are paid for in every request.
const MAX_INSTRUCTIONS_BYTES: usize = 16 << 10;

/// The tools of a connected server.
///
/// Its clones, and the runtimes that it is added to, share one connection for each
/// [caller](super::McpCaller). A child process ends when the last of them is dropped.
#[derive(Clone)]
pub struct McpTools {
    pub(super) client: Arc<Client>,
    pub(super) tools: Vec<Arc<McpTool>>,
    pub(super) instructions: Option<String>,
    pub(super) has_resources: bool,
}

impl McpTools {
    /// What messages call the server.
    pub fn server_name(&self) -> &str {
        &self.client.server.name
    }

    /// What a model is told about each tool.
    pub fn specs(&self) -> impl Iterator<Item = &ToolSpec> {
        self.tools.iter().map(|tool| &tool.spec)
    }

    /// The same tools with this before each name, for a clash that shows only once they are listed.
    #[must_use]
    pub fn with_prefix(&self, prefix: &str) -> Self {
        let names = names::valid(prefix, self.specs().map(ToolSpec::name));
        let tools = self.tools.iter().zip(names).map(|(tool, name)| {
            Arc::new(McpTool { spec: tool.spec.clone().renamed(name), ..McpTool::clone(tool) })
        });
        Self { tools: tools.collect(), ..self.clone() }
    }

    pub(crate) fn tools(&self) -> impl Iterator<Item = (ToolSpec, Arc<dyn AnyTool>)> {
        self.tools.iter().map(|tool| (tool.spec.clone(), Arc::clone(tool) as Arc<dyn AnyTool>))
    }

    /// The server's instructions, marked as its own.
    pub(crate) fn for_system_prompt(&self) -> Option<String> {
        let instructions =
            self.instructions.as_deref().map(str::trim).filter(|it| !it.is_empty())?;
        let instructions = excerpt(instructions, MAX_INSTRUCTIONS_BYTES);
        let quoted: String = instructions.lines().map(|line| format!("\n> {line}")).collect();
        let tools = Vec::from_iter(self.specs().map(ToolSpec::name)).join(", ");
        (self.has_resources || !tools.is_empty()).then(|| {
            let (name, tools) = (self.server_name(), excerpt(&tools, 1000));
            format!(
                "The MCP server `{name}` says this about its resources and tools ({tools}):{quoted}"
            )
        })
    }
}

impl fmt::Debug for McpTools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.specs().map(ToolSpec::name)).finish()
    }
}
