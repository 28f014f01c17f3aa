//! [`Hooks`], usable behind a pointer.

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::tool::ToolScope;
use super::{Before, Draft, HookResult, Hooks, ToolUse};
use crate::tool::{Borrows, CallContext, ToolError, ToolOutput};
use crate::types::message::Message;
use crate::types::{Exit, PendingItem};

macro_rules! erase {
    ($($hook:ident($($argument:ident: $type:ty),*) -> $value:ty;)*) => {
        pub(crate) trait AnyHooks: Send + Sync {
            fn scope(&self) -> Option<ToolScope<'_>>;
            fn only_reads(&self) -> bool;
            fn borrows(&self) -> Borrows;
            $(fn $hook<'a>(&'a self, $($argument: $type,)* context: &'a CallContext) -> BoxFuture<'a, HookResult<$value>>;)*
        }

        impl<H: Hooks> AnyHooks for H {
            fn scope(&self) -> Option<ToolScope<'_>> {
                self.__scope()
            }

            fn only_reads(&self) -> bool {
                Hooks::only_reads(self)
            }

            fn borrows(&self) -> Borrows {
                Hooks::borrows(self)
            }

            $(fn $hook<'a>(&'a self, $($argument: $type,)* context: &'a CallContext) -> BoxFuture<'a, HookResult<$value>> {
                Box::pin(Hooks::$hook(self, $($argument,)* context))
            })*
        }
    };
}

erase! {
    forked(messages: &'a mut Vec<Message>) -> ();
    before_message(message: &'a Message) -> ();
    after_message(message: &'a Message) -> ();
    run_started() -> ();
    enabled(name: &'a str) -> bool;
    before_request(draft: &'a mut Draft<'_>) -> ();
    before_tool(call: &'a ToolUse) -> Before<Value>;
    call_waits(item: &'a PendingItem) -> ();
    after_tool(call: &'a ToolUse, output: &'a ToolOutput) -> ();
    tool_failed(call: &'a ToolUse, error: &'a ToolError) -> Option<ToolOutput>;
    turn_ended(turn: u32) -> ();
    before_finish(answer: &'a str) -> Option<String>;
    run_ended(exit: &'a Exit) -> ();
}
