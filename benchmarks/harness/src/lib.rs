//! Times one workload inside a contender's process, and checks that all of its work was done.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use serde_json::json;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub const MODEL: &str = "claude-sonnet-4-5";

/// How often the tool was called with each argument.
static ECHOED: Mutex<BTreeMap<String, usize>> = Mutex::new(BTreeMap::new());

/// What a contender is to do. It arrives as JSON, in the first argument.
#[derive(Serialize, Deserialize)]
pub struct Job {
    pub url: String,
    pub database: PathBuf,
    pub turns: usize,
    pub runs: usize,
}

/// What a contender prints, as JSON.
#[derive(Serialize, Deserialize)]
pub struct Measurement {
    pub seconds: f64,
    pub peak_mb: f64,
}

/// The body of every contender's tool.
pub fn echo(n: String) -> String {
    *ECHOED.lock().unwrap().entry(n.clone()).or_default() += 1;
    n
}

impl Job {
    pub fn from_args() -> Result<Self> {
        Ok(serde_json::from_str(&std::env::args().nth(1).ok_or("the job is missing")?)?)
    }

    /// Measures `run`, which takes a prompt to an answer, after a warm-up of one turn.
    pub async fn measure<F>(&self, run: impl Fn(String) -> F) -> Result<()>
    where
        F: Future<Output = Result<String>> + Send + 'static,
    {
        time(&run, 1, 1).await?;
        let seconds = time(&run, self.turns, self.runs).await?;
        println!("{}", json!(Measurement { seconds, peak_mb: peak_mb()? }));
        Ok(())
    }
}

async fn time<F>(run: &impl Fn(String) -> F, turns: usize, runs: usize) -> Result<f64>
where
    F: Future<Output = Result<String>> + Send + 'static,
{
    let call = json!({"name": "echo", "input": {"n": "{i}"}});
    let prompt =
        format!("SCRIPT {}", json!([{"calls": [call], "repeat": turns}, {"text": "done"}]));
    ECHOED.lock().unwrap().clear();
    let start = Instant::now();
    let tasks: Vec<_> = (0..runs).map(|_| tokio::spawn(run(prompt.clone()))).collect();
    for task in tasks {
        assert_eq!(task.await??, "done");
    }
    let seconds = start.elapsed().as_secs_f64();
    let expected: BTreeMap<_, _> = (0..turns).map(|n| (n.to_string(), runs)).collect();
    assert_eq!(*ECHOED.lock().unwrap(), expected);
    Ok(seconds)
}

fn peak_mb() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let kb = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1);
    Ok(kb.ok_or("the peak memory is unknown")?.parse::<f64>()? / 1024.0)
}
