//! zeitlich with its defaults: replies are streamed, and every commit waits for the disk.

use harness::{Job, MODEL, Result};
use zeitlich::prelude::*;

/// Return `n`.
#[tool]
async fn echo(n: String) -> String {
    harness::echo(n)
}

agent! {
    Follower { system: "Follow the script.", tools: [echo], max_turns: 10_000 }
}

#[tokio::main]
async fn main() -> Result<()> {
    let job = Job::from_args()?;
    let model = Anthropic::new(MODEL, "unused").base_url(&job.url);
    let runtime =
        Runtime::builder().model(model).agent::<Follower>().embedded(&job.database).await?;
    job.measure(|prompt| {
        let runtime = runtime.clone();
        async move { Ok(runtime.run::<Follower>(prompt).await?.into_output()?) }
    })
    .await
}
