//! zeitlich on SQLite or PostgreSQL with its defaults: replies are streamed, and commits are synced.
//!
//! A second argument names something to do in place of the timed workload.

use std::time::{Duration, Instant};

use harness::{Job, MODEL, Measurement, Result, Workload};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use zeitlich::model::Price;
use zeitlich::prelude::*;
use zeitlich::server::Api;
use zeitlich::{Embedded, Exit, Postgres, RunFilter};

/// How many runs are brought to their wait at once.
const BATCH: usize = 100;

/// Return `n`.
#[tool]
async fn echo(n: String) -> String {
    harness::echo(n)
}

/// Return `n`, once a person agrees.
#[tool(approval)]
async fn ask(n: String) -> String {
    n
}

/// End the process on the spot, if `n` is the last turn.
#[tool]
async fn die(n: String) -> String {
    let turns = Job::from_args().unwrap().workload.turns;
    if n == (turns - 1).to_string() {
        std::process::exit(0);
    }
    n
}

agent! { Follower { system: "Follow the script.", tools: [echo], max_turns: 10_000 } }
agent! { Unlucky { system: "Follow the script.", tools: [ask, die], max_turns: 10_000 } }

#[tokio::main]
async fn main() -> Result<()> {
    let job = Job::from_args()?;
    let model = Anthropic::new(MODEL, "unused").base_url(&job.url);
    let runtime = Runtime::builder().model(model).agent::<Follower>().agent::<Unlucky>();
    let mode = std::env::args().nth(2);
    let runtime = match mode.as_deref() {
        Some("own-price") => runtime.price(&format!("anthropic:{MODEL}"), Price::FREE),
        _ => runtime,
    };
    let database = match &job.postgres {
        Some(url) => Postgres::new(url).schema(job.schema()).into(),
        None => Embedded::new(&job.database),
    };
    if mode.as_deref() == Some("check") {
        return check(&runtime.embedded(database.read_only(true)).await?, job.workload).await;
    }
    let runtime = runtime.embedded(database).await?;
    // As a service does when it starts.
    let resumed = runtime.resume_all().await?;
    let _readers = match mode.as_deref() {
        Some("read" | "read-idly") => attach_readers(&runtime).await?,
        _ => Vec::new(),
    };
    match mode.as_deref() {
        Some("park") => park(&runtime, job.workload).await,
        Some("idle" | "read-idly") => idle().await,
        Some("list") => list(&runtime, job.workload).await,
        Some("claim") => claim(&runtime, job.workload).await,
        // Until the benchmark closes stdin.
        Some("work") => {
            let _recovery = runtime.recover();
            Ok(tokio::task::spawn_blocking(|| std::io::read_to_string(std::io::stdin()))
                .await?
                .map(drop)?)
        }
        Some("die") => {
            let outcome = runtime.run::<Unlucky>(job.workload.prompt("die")).await?;
            Err(format!("the run survived: {outcome:?}").into())
        }
        Some("resume") => {
            runtime.shut_down().await;
            Err(format!("nothing more to do after {resumed:?}").into())
        }
        _ => {
            job.measure(|prompt| {
                let runtime = runtime.clone();
                async move { Ok(runtime.run::<Follower>(prompt).await?.into_output()?) }
            })
            .await
        }
    }
}

/// Leaves that many runs waiting for an approval.
async fn park(runtime: &Runtime, workload: Workload) -> Result<()> {
    for _ in 0..workload.runs / BATCH {
        let start = |_| {
            let runtime = runtime.clone();
            async move { runtime.run::<Unlucky>(workload.prompt("ask")).await }
        };
        for outcome in (0..BATCH).map(start).collect::<JoinSet<_>>().join_all().await {
            assert_eq!(outcome?.exit, Exit::WaitingForInput);
        }
    }
    print_measurement(0.0)
}

/// Has a client follow each run that [`park`] has left, and waits until they are all quiet.
async fn attach_readers(runtime: &Runtime) -> Result<Vec<TcpStream>> {
    let most = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most })?;
    let (listener, mut readers) = (TcpListener::bind("127.0.0.1:0").await?, Vec::new());
    let address = listener.local_addr()?;
    tokio::spawn(zeitlich::server::serve(
        listener,
        Api::builder(runtime.clone()).open().without_recovery().build(),
    ));
    for run in runtime.runs(RunFilter::new().open().limit(u32::MAX)).await? {
        let (mut reader, mut status) = (TcpStream::connect(address).await?, [0; 12]);
        reader
            .write_all(format!("GET /api/runs/{}/events HTTP/1.1\r\n\r\n", run.run_id).as_bytes())
            .await?;
        reader.read_exact(&mut status).await?;
        assert_eq!(&status, b"HTTP/1.1 200");
        readers.push(reader);
    }
    tokio::time::sleep(Duration::from_secs(7)).await;
    Ok(readers)
}

/// Gives the share of a core that doing nothing takes, as its seconds.
async fn idle() -> Result<()> {
    let before = harness::cpu_seconds()?;
    tokio::time::sleep(Duration::from_secs(15)).await;
    print_measurement((harness::cpu_seconds()? - before) / 15.0)
}

/// Tries the runs that [`park`] has left.
async fn check(runtime: &Runtime, workload: Workload) -> Result<()> {
    let mut check = runtime.check().await?;
    assert_eq!(check.next_problem().await?, None);
    assert_eq!(usize::try_from(check.runs())?, workload.runs);
    print_measurement(0.0)
}

/// Lists the newest runs that many times.
async fn list(runtime: &Runtime, workload: Workload) -> Result<()> {
    let start = Instant::now();
    for _ in 0..workload.runs {
        assert_eq!(runtime.runs(RunFilter::new().limit(50)).await?.len(), 50);
    }
    print_measurement(start.elapsed().as_secs_f64())
}

/// Queues that many runs, and times a worker that takes them to their end.
async fn claim(runtime: &Runtime, workload: Workload) -> Result<()> {
    let mut queued = Vec::new();
    for _ in 0..workload.runs {
        let request = RunRequest::new(workload.prompt("echo")).queued();
        queued.push(runtime.start::<Follower>(request).await?);
    }
    let (start, _recovery) = (Instant::now(), runtime.recover());
    for run in queued {
        assert_eq!(run.outcome().await?.into_output()?, "done");
    }
    print_measurement(start.elapsed().as_secs_f64())
}

fn print_measurement(seconds: f64) -> Result<()> {
    let peak_mb = harness::peak_mb()?;
    println!("{}", json!(Measurement { seconds, cpu_seconds: 0.0, peak_mb }));
    Ok(())
}
