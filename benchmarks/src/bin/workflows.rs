//! Workflows on SQLite with its defaults. The second argument names the workload.

use std::time::{Duration, Instant};

use harness::{Job, Measurement};
use serde_json::json;
use tokio::task::JoinSet;
use zeitlich::Usage;
use zeitlich::message::{Part, ToolCall};
use zeitlich::model::{Model, ModelError, Reply, Request, StopReason};
use zeitlich::prelude::*;

/// How many children work at once, and how many runs are brought to their sleep at once.
const BATCH: usize = 100;

#[tool]
async fn echo(n: usize) -> usize {
    n
}

agent! { Looper { system: "Loop.", tools: [echo], max_turns: 100_000 } }

#[workflow]
async fn sequence(flow: &Flow, steps: usize) -> Result<usize, FlowError> {
    let mut done = 0;
    while done < steps {
        done = flow.call(done.to_string(), echo::with(done + 1)).await?;
    }
    Ok(done)
}

#[workflow]
async fn fan_out(flow: &Flow, children: usize) -> Result<usize, FlowError> {
    let calls = (0..children).map(|child| flow.agent::<Looper>(child.to_string(), "0"));
    Ok(flow.all(BATCH, calls).await?.len())
}

#[workflow]
async fn sleeper(flow: &Flow) -> Result<(), FlowError> {
    flow.sleep("month", Duration::from_secs(30 * 86_400)).await
}

/// Answers at once, with as many calls as its prompt says.
struct Counter;

impl Model for Counter {
    fn name(&self) -> &str {
        "counter"
    }

    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        let turn = request.messages.len() / 2;
        let part = match request.messages[0].text() == turn.to_string() {
            true => Part::Text("done".to_owned()),
            false => Part::Call(ToolCall::new(
                format!("c{turn}"),
                "echo",
                &json!({"n": turn}).to_string(),
            )),
        };
        Ok(Reply::new(vec![part], StopReason::Finished, Usage::new(10, 5)))
    }
}

#[tokio::main]
async fn main() -> harness::Result<()> {
    let Job { database, workload, .. } = Job::from_args()?;
    let builder = Runtime::builder().model(Counter).agent::<Looper>();
    let builder = builder.workflow::<sequence>().workflow::<fan_out>().workflow::<sleeper>();
    let runtime = builder.embedded(database).await?;
    // As a service does when it starts.
    runtime.resume_all().await?;
    let (count, began) = (workload.turns * workload.runs, Instant::now());
    match std::env::args().nth(2).unwrap_or_default().as_str() {
        "sequence" => assert_eq!(
            runtime.run::<sequence>(sequence::request(&count)).await?.into_output()?,
            count
        ),
        "fan-out" => assert_eq!(
            runtime.run::<fan_out>(fan_out::request(&count)).await?.into_output()?,
            count
        ),
        "turns" => {
            assert_eq!(runtime.run::<Looper>(count.to_string()).await?.turns as usize, count + 1)
        }
        _ => sleep(&runtime, count).await?,
    }
    let (seconds, peak_mb) = (began.elapsed().as_secs_f64(), harness::peak_mb()?);
    println!("{}", json!(Measurement { seconds, cpu_seconds: 0.0, peak_mb }));
    Ok(())
}

async fn sleep(runtime: &Runtime, runs: usize) -> harness::Result<()> {
    for _ in 0..runs / BATCH {
        let start = |_| {
            let runtime = runtime.clone();
            async move { runtime.run::<sleeper>(sleeper::request()).await }
        };
        for outcome in (0..BATCH).map(start).collect::<JoinSet<_>>().join_all().await {
            assert_eq!(outcome?.exit, Exit::Sleeping);
        }
    }
    Ok(())
}
