//! Times one workload inside a contender's process, and checks that all of its work was done.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::task::JoinSet;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub const MODEL: &str = "claude-haiku-4-5";

/// How often the tool was called with each argument.
static ECHOED: Mutex<BTreeMap<String, usize>> = Mutex::new(BTreeMap::new());

/// What a contender is to do. It arrives as JSON, in the first argument.
#[derive(Serialize, Deserialize)]
pub struct Job {
    pub url: String,
    pub database: PathBuf,
    /// The URL of a server that takes the place of that file.
    pub postgres: Option<String>,
    #[serde(flatten)]
    pub workload: Workload,
    pub servers: Option<Servers>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Workload {
    pub turns: usize,
    /// How many run at once.
    pub runs: usize,
    /// How long the model takes.
    pub delay_ms: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Servers {
    pub temporal: String,
    pub redis: String,
    pub postgres: String,
}

/// What a contender prints, as JSON.
#[derive(Serialize, Deserialize)]
pub struct Measurement {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_mb: f64,
}

/// The body of every contender's tool.
pub fn echo(n: String) -> String {
    *ECHOED.lock().unwrap().entry(n.clone()).or_default() += 1;
    n
}

impl Workload {
    pub const fn new(turns: usize, runs: usize) -> Self {
        Self { turns, runs, delay_ms: 0 }
    }

    /// Has the scripted model call `tool` in every turn.
    pub fn prompt(self, tool: &str) -> String {
        let (call, delay) = (json!({"name": tool, "input": {"n": "{i}"}}), self.delay_ms);
        let mut steps = [json!({"calls": [call], "repeat": self.turns}), json!({"text": "done"})];
        if delay > 0 {
            steps.iter_mut().for_each(|step| step["delay_ms"] = delay.into());
        }
        format!("SCRIPT {}", json!(steps))
    }

    async fn time<F>(self, run: &impl Fn(String) -> F) -> Result<Measurement>
    where
        F: Future<Output = Result<String>> + Send + 'static,
    {
        let Self { turns, runs, delay_ms } = self;
        let prompt = self.prompt("echo");
        ECHOED.lock().unwrap().clear();
        let (cpu_before, start) = (cpu_seconds()?, Instant::now());
        let mut tasks: JoinSet<_> = (0..runs).map(|_| run(prompt.clone())).collect();
        while let Some(answer) = tasks.join_next().await {
            assert_eq!(answer??, "done");
            if delay_ms > 0 {
                assert_eq!(ECHOED.lock().unwrap()["0"], runs, "a run ended before all had begun");
            }
        }
        let (seconds, cpu_seconds) = (start.elapsed().as_secs_f64(), cpu_seconds()? - cpu_before);
        let expected: BTreeMap<_, _> = (0..turns).map(|n| (n.to_string(), runs)).collect();
        assert_eq!(*ECHOED.lock().unwrap(), expected);
        Ok(Measurement { seconds, cpu_seconds, peak_mb: peak_mb()? })
    }
}

impl Job {
    pub fn from_args() -> Result<Self> {
        Ok(serde_json::from_str(&std::env::args().nth(1).ok_or("the job is missing")?)?)
    }

    /// The schema that stands for the file, on PostgreSQL.
    pub fn schema(&self) -> String {
        let mut hasher = DefaultHasher::new();
        self.database.hash(&mut hasher);
        format!("benchmark_{}", hasher.finish())
    }

    /// Measures `run`, which takes a prompt to an answer, after a warm-up of one turn.
    pub async fn measure<F>(&self, run: impl Fn(String) -> F) -> Result<()>
    where
        F: Future<Output = Result<String>> + Send + 'static,
    {
        Workload::new(1, 1).time(&run).await?;
        println!("{}", json!(self.workload.time(&run).await?));
        Ok(())
    }
}

/// Of all threads, in user space and in the kernel.
pub fn cpu_seconds() -> Result<f64> {
    seconds_in_stat(11)
}

/// The sum of two times, which lie `at` fields behind the name. Linux counts them in hundredths.
pub fn seconds_in_stat(at: usize) -> Result<f64> {
    let stat = std::fs::read_to_string("/proc/self/stat")?;
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    let ticks = fields.skip(at).take(2).map(|ticks| Ok(ticks.parse::<f64>()?));
    Ok(ticks.sum::<Result<f64>>()? / 100.0)
}

pub fn peak_mb() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let kb = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1);
    Ok(kb.ok_or("the peak memory is unknown")?.parse::<f64>()? / 1024.0)
}
