//! A tool that one run has, and that whoever started it carries out.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Arguments, CallContext, Tool, ToolError, ToolOutput, ToolSpec};

/// It is stored with its run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CallerTool {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) schema: Value,
}

impl Tool for CallerTool {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new(&self.name, &self.description, self.schema.clone()).by_caller()
    }

    async fn call(&self, _: Arguments, _: &CallContext) -> Result<ToolOutput, ToolError> {
        Ok(ToolOutput::text(""))
    }
}
