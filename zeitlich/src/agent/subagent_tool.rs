//! The tool through which a model calls its subagents.

use std::fmt::Write as _;

use serde_json::{Value, json};

use super::{AgentEntry, Outline};
use crate::tool::{Arguments, Schema, ToolError, ToolSpec};
use crate::types::ThreadId;
use crate::types::message::ToolCall;

pub(crate) const NAME: &str = crate::types::message::SUBAGENT_TOOL;
const PROMPT: &str = "The whole task, with all that the subagent needs to know.";

/// What the model is offered, if the agent has subagents.
pub(crate) fn spec(subagents: &[AgentEntry]) -> Option<ToolSpec> {
    let outlines = || subagents.iter().map(|entry| &entry.outline);
    outlines().next()?;
    let mut description = "Hands a task to a subagent and returns its answer. Calls in one reply \
        run in parallel. The subagents:\n"
        .to_owned();
    for outline in outlines() {
        let goes_on = if outline.thread_goes_on() { " (takes a thread_id)" } else { "" };
        let _ = write!(description, "\n- {}{goes_on}: {}", outline.name, outline.description);
        if let Some(input) = outline.input {
            let _ = write!(description, " It takes an `input` that fits: {}", (input.schema)());
        }
    }
    let mut schema = Schema::new()
        .argument::<String>("subagent", "Which subagent to call.")
        .argument::<String>("description", "The task in a few words, for people who watch.");
    let inputs = || outlines().filter_map(|outline| Some(outline.input?.sub_schema));
    schema = match inputs().count() {
        0 => schema.argument::<String>("prompt", PROMPT),
        typed if typed < subagents.len() => schema.argument::<Option<String>>("prompt", PROMPT),
        _ => schema,
    };
    if inputs().next().is_some() {
        schema = schema.one_of("input", "The task, for a subagent that takes an input.", inputs());
    }
    if outlines().any(|outline| outline.thread_goes_on()) {
        let about = "To go on from an earlier call of this subagent: the id that it returned.";
        schema = schema.argument::<Option<String>>("thread_id", about);
    }
    let mut schema = Value::from(schema);
    schema["properties"]["subagent"]["enum"] = outlines().map(|it| json!(it.name)).collect();
    Some(ToolSpec::new(NAME, description, schema))
}

/// The arguments of a call of `child`, as its parent's hooks see them.
pub(crate) fn schema_for_hooks(child: &Outline) -> Value {
    let text = || serde_json::json!({"type": "string"});
    let (task, schema) =
        child.input.map_or(("prompt", text()), |input| ("input", (input.schema)()));
    serde_json::json!({
        "type": "object",
        "properties": {"subagent": text(), "description": text(), task: schema, "thread_id": text()},
        "required": ["subagent", "description", task],
    })
}

/// The arguments of one call.
pub(crate) struct SubagentArguments {
    pub(crate) subagent: String,
    pub(crate) thread: Option<ThreadId>,
    prompt: Option<String>,
    input: Value,
}

impl SubagentArguments {
    pub(crate) fn parse(call: &ToolCall) -> Result<Self, ToolError> {
        Self::of(Arguments::of(call)?)
    }

    pub(crate) fn of(mut arguments: Arguments) -> Result<Self, ToolError> {
        arguments.expect_only(&["subagent", "description", "prompt", "input", "thread_id"])?;
        let subagent = arguments.take("subagent")?;
        let (prompt, input) = (arguments.take("prompt")?, arguments.take("input")?);
        let thread = arguments.take::<Option<String>>("thread_id")?;
        let thread = thread.filter(|id| !id.is_empty()).map(ThreadId::from);
        Ok(Self { subagent, thread, prompt, input })
    }

    /// The prompt of the child's run. For a child with an `input`, that is its JSON.
    pub(crate) fn task(&self, child: &Outline) -> Result<String, ToolError> {
        let Some(input) = child.input else {
            return match &self.prompt {
                None => Err(crate::tool::arguments::missing("prompt")),
                Some(prompt) if prompt.trim().is_empty() => {
                    Err(ToolError::new("the `prompt` is blank; give the subagent its whole task"))
                }
                Some(prompt) => Ok(prompt.clone()),
            };
        };
        let json = self.input.to_string();
        let Err(why) = input.check(&json) else { return Ok(json) };
        // Some models send JSON as a string.
        let quoted =
            self.input.as_str().or(self.prompt.as_deref().filter(|_| self.input.is_null()));
        match quoted.filter(|json| input.check(json).is_ok()) {
            Some(json) => Ok(json.to_owned()),
            None if self.input.is_null() => Err(crate::tool::arguments::missing("input")),
            None => Err(ToolError::new(format_args!("the argument `input` is wrong: {why}"))),
        }
    }
}
