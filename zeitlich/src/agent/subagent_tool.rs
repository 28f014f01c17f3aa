//! The tool through which a model calls its subagents.

use std::fmt::Write as _;

use serde_json::{Value, json};

use super::SubagentEntry;
use crate::tool::{Arguments, Schema, ToolError, ToolSpec};
use crate::types::ThreadId;
use crate::types::message::ToolCall;

pub(crate) const NAME: &str = "Subagent";

/// What the model is offered, if the agent has subagents.
pub(crate) fn spec(subagents: &[SubagentEntry]) -> Option<ToolSpec> {
    let outlines = || subagents.iter().map(|entry| &entry.outline);
    outlines().next()?;
    let mut description = "Hands a task to a subagent and returns its answer. Calls in one reply \
        run in parallel. The subagents:\n"
        .to_owned();
    for outline in outlines() {
        let goes_on = if outline.thread_goes_on() { " (takes a thread_id)" } else { "" };
        let _ = write!(description, "\n- {}{goes_on}: {}", outline.name, outline.description);
    }
    let mut schema = Schema::new()
        .argument::<String>("subagent", "Which subagent to call.")
        .argument::<String>("description", "The task in a few words, for people who watch.")
        .argument::<String>("prompt", "The whole task, with all that the subagent needs to know.");
    if outlines().any(|outline| outline.thread_goes_on()) {
        let about = "To go on from an earlier call of this subagent: the id that it returned.";
        schema = schema.argument::<Option<String>>("thread_id", about);
    }
    let mut schema = Value::from(schema);
    schema["properties"]["subagent"]["enum"] = outlines().map(|it| json!(it.name)).collect();
    Some(ToolSpec::new(NAME, description, schema))
}

/// The arguments of one call.
pub(crate) struct SubagentArguments {
    pub(crate) subagent: String,
    pub(crate) prompt: String,
    pub(crate) thread: Option<ThreadId>,
}

impl SubagentArguments {
    pub(crate) fn parse(call: &ToolCall) -> Result<Self, ToolError> {
        let mut arguments = Arguments::of(call)?;
        arguments.expect_only(&["subagent", "description", "prompt", "thread_id"])?;
        let subagent = arguments.take("subagent")?;
        let prompt = arguments.take::<String>("prompt")?;
        if prompt.trim().is_empty() {
            return Err(ToolError::new("the `prompt` is blank; give the subagent its whole task"));
        }
        let thread = arguments.take::<Option<String>>("thread_id")?;
        Ok(Self {
            subagent,
            prompt,
            thread: thread.filter(|id| !id.is_empty()).map(ThreadId::from),
        })
    }
}
