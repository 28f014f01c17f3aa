//! The tool through which a model passes its conversation to another agent.

use std::fmt::Write as _;

use serde_json::{Value, json};

use super::AgentEntry;
use crate::tool::{
    Access, Arguments, CallContext, Needs, Schema, Tool, ToolError, ToolOutput, ToolSpec,
};
use crate::util::text::excerpt;

pub(crate) const NAME: &str = "HandOver";

/// With the agents that it can hand over to.
pub(crate) struct HandOver(pub(crate) &'static [AgentEntry]);

impl Tool for HandOver {
    fn spec(&self) -> ToolSpec {
        let outlines = || self.0.iter().map(|entry| &entry.outline);
        let mut description = "Passes this conversation to another agent, which reads all of it \
                               and answers from now on. The agents:\n"
            .to_owned();
        for outline in outlines() {
            let colon = if outline.description.is_empty() { "" } else { ": " };
            let _ = write!(description, "\n- {}{colon}{}", outline.name, outline.description);
        }
        let schema = Schema::new()
            .argument::<String>("agent", "Who takes over.")
            .argument::<Option<String>>("note", "What it should know beyond the conversation.");
        let mut schema = Value::from(schema);
        schema["properties"]["agent"]["enum"] = outlines().map(|it| json!(it.name)).collect();
        ToolSpec::new(NAME, description, schema).idempotent().needs(Needs::state(Access::Write))
    }

    async fn call(
        &self,
        mut arguments: Arguments,
        call: &CallContext,
    ) -> Result<ToolOutput, ToolError> {
        arguments.expect_only(&["agent", "note"])?;
        let named: String = arguments.take("agent")?;
        let outlines = || self.0.iter().map(|entry| &entry.outline);
        let Some(to) = outlines().find(|it| it.is_called(&named)).map(|it| it.name) else {
            let (named, all) = (excerpt(&named, 100), Vec::from_iter(outlines().map(|it| it.name)));
            let all = all.join(", ");
            return Err(ToolError::new(format!("there is no agent `{named}`; they are: {all}")));
        };
        // The thread's next run reads this. The session hears of it from the output.
        call.change(|thread| thread.handed_to = Some(to.to_owned()));
        let text = format!("`{to}` has the conversation now. You are `{to}` from here on.");
        Ok(ToolOutput { hands_over: Some(to), ..ToolOutput::text(text) })
    }
}
