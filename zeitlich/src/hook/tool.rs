//! The hooks of one tool, with its arguments and its result as types.

use std::any::{TypeId, type_name};

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::fit::Parse;
use super::{Before, HookResult, Hooks, ToolUse};
use crate::tool::{Borrows, CallContext, ToolError, ToolOutput, arguments};
use crate::util::lossless;

/// The hooks of one tool or subagent. [`for_tool`] says which.
#[expect(unused_variables, reason = "the names are documentation")]
pub trait ToolHooks: Send + Sync + 'static {
    /// The arguments that the hooks look at. A runtime is refused if the tool lacks one of them, or
    /// has another type for it.
    type Arguments: Serialize + DeserializeOwned + JsonSchema + Send;
    /// What [`ToolOutput::data`] gives for the tool's result, or `()` to pass over it. A runtime is
    /// refused if the tool returns a type with `JsonSchema` that cannot be one.
    type Output: DeserializeOwned + Send;

    /// As [`Hooks::borrows`].
    fn borrows(&self) -> Borrows {
        Borrows::new()
    }

    /// Whether the model is offered it in this turn.
    fn enabled(&self, context: &CallContext) -> impl Future<Output = HookResult<bool>> + Send {
        async { Ok(true) }
    }

    /// It is about to be called. A replacement leaves the arguments that its type lacks as they are.
    fn before(
        &self,
        arguments: Self::Arguments,
        context: &CallContext,
    ) -> impl Future<Output = HookResult<Before<Self::Arguments>>> + Send {
        async { Ok(Before::Run) }
    }

    /// It has succeeded.
    fn after(
        &self,
        arguments: Self::Arguments,
        output: Self::Output,
        context: &CallContext,
    ) -> impl Future<Output = HookResult> + Send {
        async { Ok(()) }
    }

    /// It has failed. An output takes the error's place.
    fn failed(
        &self,
        arguments: Self::Arguments,
        error: &ToolError,
        context: &CallContext,
    ) -> impl Future<Output = HookResult<Option<ToolOutput>>> + Send {
        async { Ok(None) }
    }
}

/// Makes `hooks` the own hooks of the tool or subagent `name`, for an agent's `hooks: [...]`.
///
/// A runtime whose agent has nothing of that name is refused.
pub fn for_tool<H: ToolHooks>(name: &str, hooks: H) -> ForTool<H> {
    ForTool { name: name.to_owned(), hooks }
}

/// What [`for_tool`] returns.
#[derive(Debug)]
pub struct ForTool<H> {
    name: String,
    hooks: H,
}

/// The one tool or subagent whose own hooks a set is.
#[derive(Debug)]
pub struct ToolScope<'a> {
    pub(crate) name: &'a str,
    /// Its arguments that the hooks rely on.
    pub(crate) arguments: fn() -> Vec<String>,
    /// The name of their type.
    pub(crate) hooks: &'static str,
    pub(crate) parse_arguments: Parse,
    pub(crate) parse_output: Parse,
}

fn fields_of<T: JsonSchema>() -> Vec<String> {
    let schema = schemars::schema_for!(T);
    let fields = schema.get("properties").and_then(Value::as_object);
    fields.into_iter().flat_map(|fields| fields.keys().cloned()).collect()
}

fn ignores_output<H: ToolHooks>() -> bool {
    TypeId::of::<H::Output>() == TypeId::of::<()>()
}

impl<H: ToolHooks> Hooks for ForTool<H> {
    fn __scope(&self) -> Option<ToolScope<'_>> {
        Some(ToolScope {
            name: &self.name,
            arguments: fields_of::<H::Arguments>,
            hooks: type_name::<H>(),
            parse_arguments: |json| lossless::parse::<H::Arguments>(json).map(drop),
            parse_output: |json| match ignores_output::<H>() {
                true => Ok(()),
                false => lossless::parse::<H::Output>(json).map(drop),
            },
        })
    }

    fn borrows(&self) -> Borrows {
        self.hooks.borrows()
    }

    async fn enabled(&self, _: &str, context: &CallContext) -> HookResult<bool> {
        self.hooks.enabled(context).await
    }

    async fn before_tool(
        &self,
        call: &ToolUse,
        context: &CallContext,
    ) -> HookResult<Before<Value>> {
        let arguments = match arguments::parse(&call.arguments) {
            Ok(arguments) => arguments,
            Err(why) if call.is_valid => {
                let (hooks, tool) = (type_name::<H>(), &self.name);
                return Err(ToolError::defect(format_args!(
                    "the `Arguments` of `{hooks}` do not fit a valid call of `{tool}`: {why}"
                )));
            }
            Err(why) => return Ok(Before::Skip(format!("the arguments are wrong: {why}"))),
        };
        Ok(match self.hooks.before(arguments, context).await? {
            Before::Run => Before::Run,
            Before::Skip(why) => Before::Skip(why),
            Before::Ask(why) => Before::Ask(why),
            Before::Replace(new) => {
                Before::Replace(match (call.arguments.clone(), serde_json::to_value(new)?) {
                    (Value::Object(old), Value::Object(new)) => {
                        old.into_iter().chain(new).collect()
                    }
                    (_, new) => new,
                })
            }
        })
    }

    async fn after_tool(
        &self,
        call: &ToolUse,
        output: &ToolOutput,
        context: &CallContext,
    ) -> HookResult {
        let arguments = arguments::parse(&call.arguments)?;
        let output =
            if ignores_output::<H>() { serde_json::from_value(Value::Null) } else { output.data() };
        let output = output.map_err(|why| {
            let hooks = type_name::<H>();
            let tool = &self.name;
            ToolError::new(format!(
                "the `Output` of `{hooks}` does not fit the result of `{tool}`: {why}"
            ))
        })?;
        self.hooks.after(arguments, output, context).await
    }

    async fn tool_failed(
        &self,
        call: &ToolUse,
        error: &ToolError,
        context: &CallContext,
    ) -> HookResult<Option<ToolOutput>> {
        let arguments = arguments::parse(&call.arguments)?;
        self.hooks.failed(arguments, error, context).await
    }
}
