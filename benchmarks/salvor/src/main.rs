//! Salvor on SQLite, with its defaults.

use std::sync::Arc;

use harness::{Job, MODEL, Result};
use salvor::prelude::*;
use salvor::tools::HandlerError;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct EchoInput {
    n: String,
}

#[derive(Tool)]
#[tool(effect = "write", description = "Return `n`.")]
struct Echo;

#[async_trait::async_trait]
impl ToolHandler for Echo {
    type Input = EchoInput;
    type Output = String;

    async fn call(
        &self,
        _: &ToolCtx,
        input: EchoInput,
    ) -> std::result::Result<ToolOutcome<String>, HandlerError> {
        Ok(ToolOutcome::Output(harness::echo(input.n)))
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let job = Job::from_args()?;
    let agent = Agent::builder()
        .model(Config::new().with_base_url(&job.url), MODEL)
        .system_prompt("Follow the script.")
        .tool(Echo)
        .build()?;
    let shared = Arc::new((Runtime::new(Arc::new(SqliteStore::open(&job.database)?)), agent));
    job.measure(|prompt| {
        let shared = Arc::clone(&shared);
        async move {
            let (runtime, agent) = &*shared;
            match runtime.start(agent, prompt.into()).await? {
                RunOutcome::Completed { output, .. } => Ok(serde_json::from_value(output)?),
                parked => Err(format!("{parked:?}").into()),
            }
        }
    })
    .await
}
