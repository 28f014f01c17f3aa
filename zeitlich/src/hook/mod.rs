//! Code that runs at fixed points of a run: [`Hooks`] for an agent, [`ToolHooks`] for one tool.

mod any;
pub(crate) mod fit;
pub(crate) mod tool;

use std::borrow::Cow;

pub(crate) use any::AnyHooks;
use serde_json::Value;
pub use tool::{ForTool, ToolHooks, for_tool};

use crate::tool::{Borrows, CallContext, ToolError, ToolOutput};
use crate::types::message::Message;
use crate::types::{Exit, PendingItem};

/// What a hook returns. Any error converts with `?`, and fails the run. [`ToolError::stall`] stalls
/// it instead, except after a call.
pub type HookResult<T = ()> = Result<T, ToolError>;

/// An agent's hooks. Write those that you need as `async fn`; the others do nothing.
///
/// An agent may have several sets, which run in the order of its `hooks: [...]`. After a crash a
/// hook may run again. Through the context all can read the state and the run's resources; those
/// that say so can change the state or reach the sandbox.
#[expect(unused_variables, reason = "the names are documentation")]
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a set of hooks",
    label = "does not implement `Hooks`",
    note = "write `impl Hooks for {Self}`; a `ToolHooks` goes in as `for_tool(\"name\", ...)`"
)]
pub trait Hooks: Send + Sync + 'static {
    /// A run has got a copy of another thread, which this may rewrite. May change the state.
    fn forked(
        &self,
        messages: &mut Vec<Message>,
        context: &CallContext,
    ) -> impl Future<Output = HookResult> + Send {
        async { Ok(()) }
    }

    /// The prompt, or a message that was sent to the run, is about to be added. May change the state.
    fn before_message(
        &self,
        message: &Message,
        context: &CallContext,
    ) -> impl Future<Output = HookResult> + Send {
        async { Ok(()) }
    }

    /// It has been added. May change the state.
    fn after_message(
        &self,
        message: &Message,
        context: &CallContext,
    ) -> impl Future<Output = HookResult> + Send {
        async { Ok(()) }
    }

    /// The run has its sandbox and its prompt. May change the state and reach the sandbox.
    fn run_started(&self, context: &CallContext) -> impl Future<Output = HookResult> + Send {
        async { Ok(()) }
    }

    /// Whether the model is offered a tool or a subagent in this turn. One `false` is enough.
    fn enabled(
        &self,
        name: &str,
        context: &CallContext,
    ) -> impl Future<Output = HookResult<bool>> + Send {
        async { Ok(true) }
    }

    /// Shapes one request, without changing the thread.
    fn before_request(
        &self,
        draft: &mut Draft<'_>,
        context: &CallContext,
    ) -> impl Future<Output = HookResult> + Send {
        async { Ok(()) }
    }

    /// A tool or a subagent is about to be called. The tool's own hooks come after this.
    fn before_tool(
        &self,
        call: &ToolUse,
        context: &CallContext,
    ) -> impl Future<Output = HookResult<Before<Value>>> + Send {
        async { Ok(Before::Run) }
    }

    /// A call of the run, or of a subagent below it, has begun to wait and can now be decided. This is
    /// the place to notify whoever decides.
    ///
    /// Only the hooks of the agent at the top hear of it. A transient error is retried, and any other
    /// stalls the run, so no notice is lost.
    fn call_waits(
        &self,
        item: &PendingItem,
        context: &CallContext,
    ) -> impl Future<Output = HookResult> + Send {
        async { Ok(()) }
    }

    /// A call has succeeded. The tool's own hooks come before this.
    fn after_tool(
        &self,
        call: &ToolUse,
        output: &ToolOutput,
        context: &CallContext,
    ) -> impl Future<Output = HookResult> + Send {
        async { Ok(()) }
    }

    /// It has failed. The first hook that gives an output makes that the result.
    fn tool_failed(
        &self,
        call: &ToolUse,
        error: &ToolError,
        context: &CallContext,
    ) -> impl Future<Output = HookResult<Option<ToolOutput>>> + Send {
        async { Ok(None) }
    }

    /// A reply and all its calls are done. May change the state.
    fn turn_ended(
        &self,
        turn: u32,
        context: &CallContext,
    ) -> impl Future<Output = HookResult> + Send {
        async { Ok(()) }
    }

    /// The model has answered. The first hook that gives a message sends it back to work with
    /// that. May change the state and reach the sandbox.
    fn before_finish(
        &self,
        answer: &str,
        context: &CallContext,
    ) -> impl Future<Output = HookResult<Option<String>>> + Send {
        async { Ok(None) }
    }

    /// A run that had started is ending, on whatever path. May change the state and reach the
    /// sandbox, which is shut down next.
    fn run_ended(
        &self,
        exit: &Exit,
        context: &CallContext,
    ) -> impl Future<Output = HookResult> + Send {
        async { Ok(()) }
    }

    /// The resources and the context that these hooks [borrow](CallContext::borrow). A runtime that
    /// cannot lend them is refused.
    fn borrows(&self) -> Borrows {
        Borrows::new()
    }

    /// Whether these hooks never change the sandbox, so that no checkpoint has to follow them.
    fn only_reads(&self) -> bool {
        false
    }

    /// Set by [`for_tool`].
    #[doc(hidden)]
    fn __scope(&self) -> Option<tool::ToolScope<'_>> {
        None
    }
}

/// A call, as an agent's hooks see it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ToolUse {
    /// The tool's name, or the subagent's.
    pub name: String,
    /// The arguments, as earlier hooks left them. Of a subagent's, only `prompt` or `input` can be replaced.
    pub arguments: Value,
    /// Whether it may change the sandbox.
    pub changes_sandbox: bool,
    /// Whether nothing is known of its effects: its tool is not `idempotent`, and is not run by the
    /// application. A subagent has none but through its own calls.
    pub is_unrepeatable: bool,
    /// Whether the tool's own types are known to take what the model sent.
    pub(crate) is_valid: bool,
}

impl ToolUse {
    /// A call of a tool that has no settings and does not change the sandbox, for testing hooks.
    pub fn new(name: impl Into<String>, arguments: Value) -> Self {
        Self {
            name: name.into(),
            arguments,
            changes_sandbox: false,
            is_unrepeatable: true,
            is_valid: false,
        }
    }
}

/// What a hook decides about a call. No later hook can undo a `Skip` or an `Ask`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Before<A> {
    /// Nothing: the call goes on as it is.
    Run,
    /// It goes on with these arguments, which the tool checks as it does the model's.
    Replace(A),
    /// It is not run, and the model gets this as an error.
    Skip(String),
    /// It waits for approval, with this as the reason.
    Ask(String),
}

/// A request on its way to the model.
#[derive(Debug)]
#[non_exhaustive]
pub struct Draft<'a> {
    /// The system prompt.
    pub system: Cow<'a, str>,
    /// The messages. Every call in them must keep its result.
    pub messages: Cow<'a, [Message]>,
}

impl<'a> Draft<'a> {
    /// A request, for testing hooks.
    pub fn new(system: impl Into<Cow<'a, str>>, messages: impl Into<Cow<'a, [Message]>>) -> Self {
        Self { system: system.into(), messages: messages.into() }
    }
}
