//! zeitlich on Temporal with its defaults. The client and the worker share this process.
//!
//! The store is Redis, unless the second argument is `postgres`.

use std::time::{SystemTime, UNIX_EPOCH};

use harness::{Job, MODEL, Result};
use zeitlich::prelude::*;
use zeitlich::{Postgres, Redis, Temporal};

/// Return `n`.
#[tool]
async fn echo(n: String) -> String {
    harness::echo(n)
}

agent! { Follower { system: "Follow the script.", tools: [echo], max_turns: 10_000 } }

#[tokio::main]
async fn main() -> Result<()> {
    let job = Job::from_args()?;
    let servers = job.servers.as_ref().ok_or("the job names no servers")?;
    let name = format!("benchmark-{}", SystemTime::now().duration_since(UNIX_EPOCH)?.as_nanos());
    let settings = match std::env::args().nth(2).as_deref() {
        Some("postgres") => Temporal::new(Postgres::new(&servers.postgres).schema(job.schema())),
        _ => Temporal::new(Redis::new(&servers.redis).prefix(&name)),
    };
    let settings = settings.address(&servers.temporal).task_queue(name);
    let model = Anthropic::new(MODEL, "unused").base_url(&job.url);
    let runtime = Runtime::builder().model(model).agent::<Follower>().temporal(settings).await?;
    job.measure(|prompt| {
        let runtime = runtime.clone();
        async move { Ok(runtime.run::<Follower>(prompt).await?.into_output()?) }
    })
    .await?;
    runtime.shut_down().await;
    Ok(())
}
