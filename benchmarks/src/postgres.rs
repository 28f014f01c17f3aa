//! The parts on PostgreSQL.

use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use harness::{Result, Workload};
use tempfile::TempDir;

use crate::bench::{Bench, Sample, scratch};
use crate::contender::{DBOS, SYNCED_FLOOR, ZEITLICH};
use crate::report::{Target, heading, row};

const WORKERS: usize = 4;
const IDLE: Duration = Duration::from_secs(10);

pub fn turns(bench: &Bench) -> Result<Vec<Target>> {
    let (bench, contenders) = (on_postgres(bench)?, [SYNCED_FLOOR, DBOS, ZEITLICH]);
    let [short, long, wide] = [(20, 1), (200, 1), (20, 50)]
        .map(|(turns, runs)| bench.compare(contenders, Workload::new(turns, runs), usize::MAX));
    let (short, long, wide) = (short?, long?, wide?);
    heading(
        "on PostgreSQL",
        &["20×1", "200×1", "20×50", "peak MB at 20×50", "CPU ms a turn at 20×50"],
    );
    for (at, contender) in contenders.into_iter().enumerate() {
        let [short, long, wide] = [short[at], long[at], wide[at]];
        let times = [short, long, wide].map(|it| it.ms_a_turn);
        row(contender.name, &[&times[..], &[wide.peak_mb, wide.cpu_ms_a_turn]].concat());
    }
    let faster = |[_, theirs, ours]: [Sample; 3]| theirs.ms_a_turn / ours.ms_a_turn;
    Ok(vec![
        Target::at_least("PostgreSQL, 20×1: times as fast as DBOS", faster(short), 1.5),
        Target::at_least("PostgreSQL, 200×1: times as fast as DBOS", faster(long), 1.5),
        Target::at_least("PostgreSQL, 20×50: times as fast as DBOS", faster(wide), 3.0),
    ])
}

/// What stored runs cost. A tenth of them wait, and the others have ended.
pub fn stored(bench: &Bench) -> Result<Vec<Target>> {
    let bench = on_postgres(bench)?;
    let databases = [filled(&bench, 10_000)?, filled(&bench, 1_000_000)?];
    let mut figures = [[0.0; 3]; 2];
    for (at, mode) in ["list", "claim"].into_iter().enumerate() {
        let mut samples = [Vec::new(), Vec::new()];
        for _ in 0..bench.rounds {
            for (database, samples) in databases.iter().zip(&mut samples) {
                samples.push(bench.sample(ZEITLICH.mode(mode), Workload::new(1, 200), database)?);
            }
        }
        for (figures, samples) in figures.iter_mut().zip(samples) {
            figures[at] = Sample::median(&samples).ms_a_turn;
        }
    }
    for (figures, database) in figures.iter_mut().zip(&databases) {
        figures[2] = idle_percent(&bench, database)?;
    }
    let [few, many] = figures;
    heading(
        "stored runs",
        &["ms a list of 50", "ms a queued run", "% of a core for an idle worker"],
    );
    row("10,000", &few);
    row("1,000,000", &many);
    Ok(vec![
        Target::at_most(
            "a list: times as long with 1,000,000 as with 10,000",
            many[0] / few[0],
            1.2,
        ),
        Target::at_most("a queued run: times as long", many[1] / few[1], 1.2),
        Target::at_most("an idle worker and 100,000 waiting: % of a core", many[2], 1.0),
    ])
}

/// The tests' server does not sync until it is told to.
pub fn on_postgres(bench: &Bench) -> Result<Bench> {
    let postgres = bench.servers.as_ref().map(|it| it.postgres.clone());
    let bench = Bench { postgres, ..bench.clone() };
    let change = "ALTER SYSTEM SET fsync = on; ALTER SYSTEM SET full_page_writes = on; SELECT pg_reload_conf();";
    psql(&bench, change)?;
    sleep(Duration::from_secs(1));
    assert_eq!(psql(&bench, "SHOW fsync; SHOW synchronous_commit;")?, "on\non\n");
    Ok(bench)
}

/// Makes a run that ends and one that waits, and has the server copy their rows.
fn filled(bench: &Bench, runs: usize) -> Result<TempDir> {
    let database = scratch()?;
    bench.sample(ZEITLICH, Workload::new(0, 0), &database)?;
    bench.sample(ZEITLICH.mode("park"), Workload::new(1, 100), &database)?;
    let schema = bench.job(Workload::new(0, 0), &database).schema();
    psql(
        bench,
        &format!("SET search_path = {schema};\n\\set count {runs}\n{}", include_str!("fill.sql")),
    )?;
    Ok(database)
}

/// The CPU time of all the server's processes.
fn idle_percent(bench: &Bench, database: &TempDir) -> Result<f64> {
    let job = bench.job(Workload::new(0, 0), database);
    let start = |_| Ok(ZEITLICH.mode("work").command(&job)?.stdin(Stdio::piped()).spawn()?);
    let workers = (0..WORKERS).map(start).collect::<Result<Vec<_>>>()?;
    sleep(Duration::from_secs(3));
    let pids = psql(
        bench,
        "SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND backend_type <> 'autovacuum worker';",
    )?;
    let seconds = || {
        let of = |pid| {
            let stat = std::fs::read_to_string(format!("/proc/{pid}/schedstat"))?;
            Ok(stat.split(' ').next().unwrap_or_default().parse::<f64>()? / 1e9)
        };
        pids.lines().map(of).sum::<Result<f64>>()
    };
    let before = seconds()?;
    sleep(IDLE);
    let spent = seconds()? - before;
    for mut worker in workers {
        assert!(worker.wait()?.success());
    }
    Ok(100.0 * spent / IDLE.as_secs_f64() / WORKERS as f64)
}

fn psql(bench: &Bench, script: &str) -> Result<String> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, script)?;
    let flags = [
        "--no-psqlrc",
        "--quiet",
        "--tuples-only",
        "--no-align",
        "--set=ON_ERROR_STOP=1",
        "--file",
    ];
    let output = Command::new("psql")
        .args(flags)
        .arg(file.path())
        .args(&bench.postgres)
        .stderr(Stdio::inherit())
        .output()?;
    if !output.status.success() {
        return Err("psql failed".into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
