//! The floor's loop as a workflow of DBOS, with its defaults. A reply and a call are a step each.

#[path = "../../src/bin/floor/chat.rs"]
mod chat;

use chat::Chat;
use dbos::{Config, DBOS};
use harness::{Job, Result};
use serde_json::Value;

async fn run(chat: Chat, prompt: String) -> dbos::Result<String> {
    let mut history = chat::prompt(&prompt);
    loop {
        let ask = || async { dbos::Result::<_>::Ok(chat.reply(&history).await.unwrap()) };
        let reply: Value = dbos::step("model", ask).await?;
        if let Some(answer) = chat::answer(&reply) {
            return Ok(answer);
        }
        let call = || async { dbos::Result::<_>::Ok(chat::call(&reply)) };
        let result: Value = dbos::step("echo", call).await?;
        history.extend([",", &reply.to_string(), ",", &result.to_string()]);
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let job = Job::from_args()?;
    let url = job.postgres.as_ref().ok_or("the job names no server")?;
    let dbos = DBOS::new(Config {
        app_version: Some("1".to_owned()),
        schema: job.schema(),
        ..Config::new("benchmark", url)
    });
    let chat = Chat::new(&job.url)?;
    let agent = dbos.register_workflow("agent", move |prompt| run(chat.clone(), prompt))?;
    dbos.launch().await?;
    job.measure(|prompt| {
        let agent = agent.clone();
        async move { Ok(agent.run(prompt).await?) }
    })
    .await
}
