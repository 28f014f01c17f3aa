//! Hooks that take their time, interfere and fail.

use serde_json::Value;

use super::world::Shared;
use crate::hook::{Before, HookResult, Hooks, ToolUse};
use crate::tool::{CallContext, ToolError, ToolOutput};
use crate::types::Exit;
use crate::types::message::Message;

impl Shared {
    /// Throws a die of twelve sides, unless the hook fails.
    async fn hook(&self) -> HookResult<u8> {
        self.slowly(|world| match world.one_in(world.odds.hook_fault) {
            true => Err(ToolError::new("injected")),
            false => Ok(world.dice.u8(..12)),
        })
        .await
    }
}

impl Hooks for Shared {
    async fn forked(&self, messages: &mut Vec<Message>, _: &CallContext) -> HookResult {
        if self.hook().await? < 4 {
            self.world().meet("rewritten");
            messages.truncate(1);
        }
        Ok(())
    }

    async fn before_message(&self, _: &Message, _: &CallContext) -> HookResult {
        self.hook().await.map(drop)
    }

    async fn run_started(&self, _: &CallContext) -> HookResult {
        self.hook().await.map(drop)
    }

    async fn before_tool(&self, _: &ToolUse, _: &CallContext) -> HookResult<Before<Value>> {
        Ok(match self.hook().await? {
            0 => Before::Skip("skipped".to_owned()),
            1 => Before::Ask("sure?".to_owned()),
            _ => Before::Run,
        })
    }

    async fn after_tool(&self, _: &ToolUse, _: &ToolOutput, _: &CallContext) -> HookResult {
        self.hook().await.map(drop)
    }

    async fn turn_ended(&self, _: u32, _: &CallContext) -> HookResult {
        self.hook().await.map(drop)
    }

    async fn before_finish(&self, _: &str, _: &CallContext) -> HookResult<Option<String>> {
        Ok((self.hook().await? < 2).then(|| "Go on.".to_owned()))
    }

    async fn run_ended(&self, _: &Exit, _: &CallContext) -> HookResult {
        self.hook().await.map(drop)
    }
}
