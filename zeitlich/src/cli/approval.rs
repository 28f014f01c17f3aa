//! `--ask`: which calls wait for a person.

use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::allow::{Pattern, allows};
use crate::ThreadId;
use crate::hook::{Before, HookResult, Hooks, ToolUse};
use crate::sandbox::Files;
use crate::tool::CallContext;
use crate::util::sync::lock;

/// What `--ask` adds to every agent.
pub(super) struct AskFirst {
    pub(super) allowed: Vec<Pattern>,
    pub(super) always: Always,
}

impl AskFirst {
    /// A path that fits a pattern could lead through a link to one that does not.
    async fn is_allowed(&self, call: &ToolUse, at: &CallContext) -> bool {
        let fits = |arguments| allows(&self.allowed, &call.name, arguments);
        let path = call.arguments["path"].as_str().filter(|_| !fits(&Value::Null));
        if let Some((path, files)) = path.zip(at.borrow::<Files>().ok()) {
            for part in Path::new(path).ancestors().filter_map(Path::to_str) {
                if files.read_link(part).await.is_ok() {
                    return false;
                }
            }
        }
        fits(&call.arguments)
    }
}

impl Hooks for AskFirst {
    fn only_reads(&self) -> bool {
        true
    }

    async fn before_tool(&self, call: &ToolUse, at: &CallContext) -> HookResult<Before<Value>> {
        let runs = !(call.changes_sandbox || call.is_unrepeatable)
            || self.is_allowed(call, at).await
            || self.always.covers(at.run().thread_id(), &Alike::to(&call.name, &call.arguments));
        Ok(if runs { Before::Run } else { Before::Ask("it may write or execute".to_owned()) })
    }
}

/// The calls that the answer "always" to one of them stands for.
#[derive(Clone, PartialEq)]
pub(super) enum Alike {
    Command(String),
    Edits,
    Tool(String),
}

impl Alike {
    pub(super) fn to(tool: &str, arguments: &Value) -> Self {
        match tool {
            "Bash" => Self::Command(arguments["command"].to_string()),
            "FileWrite" | "FileEdit" | "FileMultiEdit" => Self::Edits,
            _ => Self::Tool(tool.to_owned()),
        }
    }

    pub(super) fn name(&self) -> &str {
        match self {
            Self::Command(_) => "this command",
            Self::Edits => "file edits",
            Self::Tool(name) => name,
        }
    }
}

/// What the person has answered "always" to. It lasts as long as this process.
///
/// Each entry names its thread, since on Temporal the process also takes the steps of other runs.
#[derive(Clone, Default)]
pub(super) struct Always(Arc<Mutex<Vec<(ThreadId, Alike)>>>);

impl Always {
    pub(super) fn add(&self, thread: &ThreadId, calls: Alike) {
        lock(&self.0).push((thread.clone(), calls));
    }

    pub(super) fn covers(&self, thread: &ThreadId, call: &Alike) -> bool {
        lock(&self.0).iter().any(|(known, calls)| known == thread && calls == call)
    }
}
