//! The tools of MCP servers.

mod credentials;
mod elicitation;
mod everything;
pub mod fake;
mod faults;
mod files;
mod filesystem;
mod oddities;
mod refusals;
mod settings;
mod sign_in;

use std::path::PathBuf;

use zeitlich::mcp::{McpServer, McpTools};
use zeitlich::prelude::*;
use zeitlich_tests::{result_texts, until};

use crate::stage::{Act, Stage, play};

agent! { User { system: "" } }

async fn open(stage: &Stage, tools: &McpTools) -> Runtime {
    stage.world.open(stage.builder().agent::<User>().mcp::<User>(tools)).await
}

async fn results_of(tools: &McpTools, acts: impl IntoIterator<Item = Act>) -> Vec<String> {
    let stage = Stage { world: zeitlich_tests::World::patient(), ..Stage::new() };
    let runtime = open(&stage, tools).await;
    assert_eq!(runtime.run::<User>(play("r", acts)).await.unwrap().exit, Exit::Completed);
    result_texts(&runtime, "r").await
}

fn plain(tool: &str) -> Act {
    crate::stage::call(tool, serde_json::json!({}))
}

/// Fails if a file of the stage, such as its database, holds one of the secrets.
#[track_caller]
fn assert_not_stored(stage: &Stage, secrets: &[&str]) {
    for entry in std::fs::read_dir(stage.world.path("")).unwrap() {
        let bytes = std::fs::read(entry.unwrap().path()).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        assert!(!secrets.iter().any(|secret| text.contains(secret)));
    }
}

fn tool_file(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tools", name].iter().collect()
}

/// The server that misbehaves on request, and its log.
struct Odd(tempfile::NamedTempFile);

impl Odd {
    fn new() -> Self {
        Self(tempfile::NamedTempFile::new().unwrap())
    }

    fn server(&self) -> McpServer {
        McpServer::command("node").args([tool_file("mcp-server.mjs")]).env("LOG", self.0.path())
    }

    /// The rest of each line that starts so.
    fn logged(&self, start: &str) -> Vec<String> {
        let log = std::fs::read_to_string(self.0.path()).unwrap();
        log.lines().filter_map(|line| Some(line.strip_prefix(start)?.trim().to_owned())).collect()
    }

    async fn logs(&self, start: &str) {
        until(async || !self.logged(start).is_empty()).await;
    }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "not all of {parts:?} in {text:?}");
}
