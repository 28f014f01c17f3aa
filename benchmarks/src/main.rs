//! Builds the contenders, runs each workload on each in turn, and prints the medians as Markdown.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use harness::{Job, Measurement, Result};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const ROUNDS: usize = 5;

/// Turns a run, and runs at once.
type Workload = (usize, usize);
const WORKLOADS: [Workload; 3] = [(20, 1), (200, 1), (20, 50)];

/// A name, a program under `target` and its flags.
type Contender = (&'static str, &'static str, &'static [&'static str]);
const CONTENDERS: [Contender; 4] = [
    ("floor", "release/floor", &[]),
    ("synced floor", "release/floor", &["--sync"]),
    ("Salvor 0.10.0", "salvor/release/with-salvor", &[]),
    ("zeitlich", "release/with-zeitlich", &[]),
];

const COLUMNS: [&str; 5] = ["20×1", "200×1", "20×50", "peak MB at 20×50", "KB stored at 200×1"];
type Row = [f64; COLUMNS.len()];

fn main() -> Result<()> {
    build("Cargo.toml", "target")?;
    build("salvor/Cargo.toml", "target/salvor")?;
    let model = Model::start()?;
    let mut rounds = Vec::new();
    // The first round only warms up the model's server.
    for round in 0..=ROUNDS {
        eprintln!("round {round} of {ROUNDS}");
        rounds.push(CONTENDERS.iter().map(|it| row(&model, it)).collect::<Result<Vec<_>>>()?);
    }
    let medians: [Row; CONTENDERS.len()] = std::array::from_fn(|contender| {
        std::array::from_fn(|column| median(rounds[1..].iter().map(|it| it[contender][column])))
    });

    println!("| | {} |\n|---|{}", COLUMNS.join(" | "), "--:|".repeat(COLUMNS.len()));
    for ((name, ..), [short, long, wide, peak, stored]) in CONTENDERS.iter().zip(medians) {
        println!("| {name} | {short:.2} | {long:.2} | {wide:.2} | {peak:.1} | {stored:.0} |");
    }
    let [.., salvor, zeitlich] = medians;
    let ratios = salvor.iter().zip(zeitlich).map(|(theirs, ours)| format!("{:.1}", theirs / ours));
    println!("| Salvor ÷ zeitlich | {} |", ratios.collect::<Vec<_>>().join(" | "));
    Ok(())
}

fn build(manifest: &str, target: &str) -> Result<()> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "--locked", "--target-dir", target, "--manifest-path"]);
    let status = cargo.arg(manifest).current_dir(ROOT).status()?;
    if status.success() { Ok(()) } else { Err(format!("cannot build {manifest}").into()) }
}

fn row(model: &Model, contender: &Contender) -> Result<Row> {
    let [short, long, wide] = WORKLOADS.map(|workload| sample(model, contender, workload));
    let (short, long, wide, idle) = (short?, long?, wide?, sample(model, contender, (0, 0))?);
    let stored = long.stored_kb - idle.stored_kb;
    Ok([short.ms_a_turn, long.ms_a_turn, wide.ms_a_turn, wide.peak_mb, stored])
}

struct Sample {
    ms_a_turn: f64,
    peak_mb: f64,
    stored_kb: f64,
}

fn sample(model: &Model, (name, program, flags): &Contender, workload: Workload) -> Result<Sample> {
    let (target, (turns, runs)) = (Path::new(ROOT).join("target"), workload);
    // Not in the system's temporary directory, which may be in memory.
    let scratch = tempfile::tempdir_in(&target)?;
    let job = Job { url: model.url.clone(), database: scratch.path().join("db"), turns, runs };
    let mut command = Command::new(target.join(program));
    command.arg(serde_json::to_string(&job)?).args(*flags).env_clear().stderr(Stdio::inherit());
    let output = command.output()?;
    if !output.status.success() {
        return Err(format!("{name} failed at {turns}×{runs}").into());
    }
    let Measurement { seconds, peak_mb } = serde_json::from_slice(&output.stdout)?;
    let sql = "SELECT page_count * page_size / 1000.0 FROM pragma_page_count, pragma_page_size";
    let stored_kb = rusqlite::Connection::open(job.database)?.query_row(sql, [], |it| it.get(0))?;
    Ok(Sample { ms_a_turn: 1000.0 * seconds / (turns * runs) as f64, peak_mb, stored_kb })
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The scripted model on loopback, which ends when this is dropped.
struct Model {
    process: Child,
    url: String,
}

impl Model {
    fn start() -> Result<Self> {
        let script = Path::new(ROOT).join("../tests/tools/scripted-model.mjs");
        let process = Command::new("node").arg(script).stdout(Stdio::piped()).spawn();
        let mut process = process.map_err(|error| format!("cannot start Node.js: {error}"))?;
        let first_line = process.stdout.take().and_then(|out| BufReader::new(out).lines().next());
        Ok(Self { process, url: first_line.ok_or("the scripted model did not start")?? })
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
