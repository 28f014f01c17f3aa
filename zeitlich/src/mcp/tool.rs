//! One of a server's tools.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, json};

use super::call::Client;
use super::result;
use crate::tool::{Arguments, CallContext, Tool, ToolError, ToolOutput, ToolSpec};

#[derive(Clone)]
pub(super) struct McpTool {
    pub(super) spec: ToolSpec,
    /// What the server calls it.
    pub(super) own_name: String,
    /// What the server calls the arguments that the model knows by other names.
    pub(super) own_arguments: BTreeMap<String, String>,
    pub(super) client: Arc<Client>,
}

impl Tool for McpTool {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn call(&self, with: Arguments, context: &CallContext) -> Result<ToolOutput, ToolError> {
        let own = |name: String| self.own_arguments.get(&name).cloned().unwrap_or(name);
        let arguments: Map<_, _> =
            with.into_json().into_iter().map(|(name, it)| (own(name), it)).collect();
        let params = json!({"name": self.own_name, "arguments": arguments});
        result::of_tool(
            self.client.call("tools/call", params, self.spec.is_idempotent(), context).await?,
        )
    }
}
