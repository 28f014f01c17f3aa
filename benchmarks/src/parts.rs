//! The parts of the benchmark. Each prints its figures and returns its targets.

use std::io::{BufRead, BufReader, Read};
use std::net::TcpListener;
use std::time::{Duration, Instant};

use harness::{Job, Result, Workload};
use serde_json::Value;
use tempfile::TempDir;

use crate::bench::{Bench, Sample, median, scratch};
use crate::contender::*;
use crate::report::{Target, heading, row};
use crate::{build, postgres};

pub struct Part {
    pub name: &'static str,
    /// One contender for each program to be built or installed.
    pub needs: &'static [Contender],
    pub measure: fn(&Bench) -> Result<Vec<Target>>,
}

pub const PARTS: [Part; 12] = [
    Part { name: "embedded", needs: &[SALVOR], measure: embedded },
    Part { name: "python", needs: &[LANGGRAPH], measure: python },
    Part { name: "growth", needs: &[], measure: growth },
    Part { name: "scale", needs: &[], measure: scale },
    Part { name: "waiting", needs: &[], measure: waiting },
    Part { name: "readers", needs: &[], measure: readers },
    Part { name: "resume", needs: &[], measure: resume },
    Part { name: "workflows", needs: &[], measure: workflows },
    Part { name: "temporal", needs: &[PYDANTIC_ON_TEMPORAL], measure: temporal },
    Part { name: "postgres", needs: &[DBOS], measure: postgres::turns },
    Part { name: "stored", needs: &[], measure: postgres::stored },
    Part { name: "build", needs: &[], measure: build::first_builds },
];

const SHORT: Workload = Workload::new(20, 1);
const LONG: Workload = Workload::new(200, 1);
const WIDE: Workload = Workload::new(20, 50);
const HUGE: Workload = Workload::new(2000, 1);
const ALL_ROUNDS: usize = usize::MAX;

const COLUMNS: [&str; 5] = ["20×1", "200×1", "20×50", "peak MB at 20×50", "KB stored at 200×1"];

fn on_sqlite<const N: usize>(
    bench: &Bench,
    title: &str,
    contenders: [Contender; N],
    rounds: usize,
) -> Result<[[f64; COLUMNS.len()]; N]> {
    let [short, long, wide] = [SHORT, LONG, WIDE].map(|it| bench.compare(contenders, it, rounds));
    let (short, long, wide, mut rows) = (short?, long?, wide?, [[0.0; _]; N]);
    heading(title, &COLUMNS);
    for (at, contender) in contenders.into_iter().enumerate() {
        let [short, long, wide] = [short[at], long[at], wide[at]];
        let stored = bench.stored_kb(contender, long)?;
        rows[at] = [short.ms_a_turn, long.ms_a_turn, wide.ms_a_turn, wide.peak_mb, stored];
        row(contender.name, &rows[at]);
    }
    Ok(rows)
}

fn embedded(bench: &Bench) -> Result<Vec<Target>> {
    let contenders =
        [FLOOR, ONCE_SYNCED_FLOOR, SYNCED_FLOOR, FLOOR_LIKE_ZEITLICH, SALVOR, ZEITLICH];
    let [.., salvor, ours] = on_sqlite(bench, "embedded", contenders, ALL_ROUNDS)?;
    let [own_price] = bench.compare([ZEITLICH_WITH_OWN_PRICE], WIDE, 3)?;
    heading("without the list of prices", &COLUMNS[3..4]);
    row(ZEITLICH.name, &[own_price.peak_mb]);
    Ok(vec![
        Target::at_least("20×1: times as fast as Salvor", salvor[0] / ours[0], 2.5),
        Target::at_least("200×1: times as fast as Salvor", salvor[1] / ours[1], 2.5),
        Target::at_least("20×50: times as fast as Salvor", salvor[2] / ours[2], 7.0),
        Target::at_most("20×50: peak MB", ours[3], 20.0),
        Target::at_most("200×1: KB stored", ours[4], 400.0),
    ])
}

/// No target names these, and they are far enough behind for one round.
fn python(bench: &Bench) -> Result<Vec<Target>> {
    on_sqlite(bench, "embedded, in Python", [LANGGRAPH, PYDANTIC_ON_DBOS], 1).map(|_| Vec::new())
}

fn growth(bench: &Bench) -> Result<Vec<Target>> {
    let contenders = [FLOOR, ONCE_SYNCED_FLOOR, FLOOR_LIKE_ZEITLICH, ZEITLICH];
    let (long, huge) = (bench.compare(contenders, LONG, 1)?, bench.compare(contenders, HUGE, 3)?);
    heading("2,000×1", &["ms a turn", "CPU ms a turn", "peak MB", "KB stored", "KB at 200×1"]);
    let mut bytes_ratio = 0.0;
    for ((contender, long), huge) in contenders.into_iter().zip(long).zip(huge) {
        let (small, large) = (bench.stored_kb(contender, long)?, bench.stored_kb(contender, huge)?);
        row(contender.name, &[huge.ms_a_turn, huge.cpu_ms_a_turn, huge.peak_mb, large, small]);
        bytes_ratio = large / small;
    }
    let [floor, .., ours] = huge.map(|it| it.cpu_ms_a_turn);
    Ok(vec![
        Target::at_most("2,000×1: times the floor's CPU time", ours / floor, 2.5),
        Target::at_most("2,000×1: times the bytes of 200×1", bytes_ratio, 10.0),
    ])
}

fn scale(bench: &Bench) -> Result<Vec<Target>> {
    // So slow that every run has its connection before the first reply comes.
    let workload = Workload { turns: 2, runs: 10_000, delay_ms: 8000 };
    heading("2×10,000 on a model that takes 8 s", &["seconds", "CPU ms a turn", "peak MB"]);
    let mut most_mb = 0.0_f64;
    for contender in [FLOOR, ZEITLICH, ZEITLICH, ZEITLICH] {
        let it = bench.sample(contender, workload, &scratch()?)?;
        row(contender.name, &[it.process_ms / 1000.0, it.cpu_ms_a_turn, it.peak_mb]);
        if contender.name == ZEITLICH.name {
            most_mb = most_mb.max(it.peak_mb);
        }
    }
    Ok(vec![Target::at_most("10,000 runs at once: highest peak MB of three", most_mb, 400.0)])
}

/// Has `parker` leave 1,000 and 100,000 runs idle, each in a database that `also` gets. Gives how many
/// MB more the second take, and how many times as long `starter` takes to start with them.
///
/// "No cost" allows for SQLite's page cache of 2 MB, and for noise.
fn idle_cost(
    bench: &Bench,
    title: &str,
    parker: Contender,
    starter: Contender,
    mut also: impl FnMut(Workload, &TempDir) -> Result<()>,
) -> Result<(f64, f64)> {
    let databases = [(1000, scratch()?), (100_000, scratch()?)];
    let (mut parking, mut starts) = (Vec::new(), [Vec::new(), Vec::new()]);
    for (runs, database) in &databases {
        parking.push(bench.sample(parker, Workload::new(1, *runs), database)?);
        also(Workload::new(1, *runs), database)?;
    }
    // A start takes milliseconds, so it can have more rounds.
    for _ in 0..5 * bench.rounds {
        for ((_, database), starts) in databases.iter().zip(&mut starts) {
            starts.push(bench.sample(starter, Workload::new(0, 0), database)?);
        }
    }
    let [few, many] = starts.map(|starts| Sample::median(&starts));
    heading(title, &["peak MB to start them", "ms of a new process", "its peak MB"]);
    row("1,000", &[parking[0].peak_mb, few.process_ms, few.peak_mb]);
    row("100,000", &[parking[1].peak_mb, many.process_ms, many.peak_mb]);
    let more_mb = (parking[1].peak_mb - parking[0].peak_mb).max(many.peak_mb - few.peak_mb);
    Ok((more_mb, many.process_ms / few.process_ms))
}

fn waiting(bench: &Bench) -> Result<Vec<Target>> {
    let mut checks = Vec::new();
    let check = |workload, database: &TempDir| {
        checks.push(bench.sample(ZEITLICH.mode("check"), workload, database)?);
        Ok(())
    };
    // Loading the list of prices would take longer than the start, and hide a change in it.
    let (more_mb, slower) =
        idle_cost(bench, "waiting runs", ZEITLICH.mode("park"), ZEITLICH_WITH_OWN_PRICE, check)?;
    heading("a check of them", &["ms", "peak MB"]);
    row("1,000", &[checks[0].process_ms, checks[0].peak_mb]);
    row("100,000", &[checks[1].process_ms, checks[1].peak_mb]);
    Ok(vec![
        Target::at_most("100,000 waiting: MB more than with 1,000", more_mb, 3.0),
        Target::at_most("100,000 waiting: times as long to start as with 1,000", slower, 1.2),
        Target::at_most(
            "a check of 100,000: MB more than of 1,000",
            checks[1].peak_mb - checks[0].peak_mb,
            3.0,
        ),
        Target::at_most(
            "a check of 100,000: times as long as of 1,000",
            checks[1].process_ms / checks[0].process_ms,
            120.0,
        ),
    ])
}

fn readers(bench: &Bench) -> Result<Vec<Target>> {
    const READERS: usize = 5000;
    let (database, mut working) = (scratch()?, [Vec::new(), Vec::new()]);
    bench.sample(ZEITLICH.mode("park"), Workload::new(1, READERS), &database)?;
    for _ in 0..bench.rounds.min(3) {
        for (contender, samples) in [ZEITLICH, ZEITLICH.mode("read")].into_iter().zip(&mut working)
        {
            samples.push(bench.sample(contender, Workload::new(100, 50), &database)?);
        }
    }
    let [alone, beside] = working.map(|samples| Sample::median(&samples));
    let idle = |mode| bench.sample(ZEITLICH.mode(mode), Workload::new(1, 1), &database);
    let [nobody, readers] = [idle("idle")?, idle("read-idly")?];
    heading(
        "idle readers",
        &["ms a turn at 100×50", "% of a core with no work", "peak MB with no work"],
    );
    row("none", &[alone.ms_a_turn, nobody.ms_a_turn / 10.0, nobody.peak_mb]);
    row("5,000", &[beside.ms_a_turn, readers.ms_a_turn / 10.0, readers.peak_mb]);
    Ok(vec![
        Target::at_most(
            "5,000 idle readers: times as long a turn",
            beside.ms_a_turn / alone.ms_a_turn,
            1.2,
        ),
        Target::at_most("5,000 idle readers: % of a core", readers.ms_a_turn / 10.0, 5.0),
    ])
}

fn workflows(bench: &Bench) -> Result<Vec<Target>> {
    let [steps, turns, children] = ["sequence", "turns", "fan-out"].map(|it| WORKFLOWS.mode(it));
    let measure = |count| bench.compare([steps, turns, children], Workload::new(count, 1), 3);
    let (few, many) = (measure(1000)?, measure(10_000)?);
    heading("workflows", &["ms each of 1,000", "of 10,000", "peak MB at 1,000", "at 10,000"]);
    for ((name, few), many) in
        ["steps", "an agent's turns", "children"].into_iter().zip(few).zip(many)
    {
        row(name, &[few.ms_a_turn, many.ms_a_turn, few.peak_mb, many.peak_mb]);
    }
    let (more_mb, slower) =
        idle_cost(bench, "sleeping workflows", WORKFLOWS, WORKFLOWS, |_, _| Ok(()))?;
    Ok(vec![
        Target::at_most(
            "10,000 steps: times as long as 1,000",
            10.0 * many[0].ms_a_turn / few[0].ms_a_turn,
            12.0,
        ),
        Target::at_most(
            "a step: times an agent's turn, at 1,000",
            few[0].ms_a_turn / few[1].ms_a_turn,
            1.0,
        ),
        Target::at_most(
            "a step: times an agent's turn, at 10,000",
            many[0].ms_a_turn / many[1].ms_a_turn,
            1.0,
        ),
        Target::at_most(
            "10,000 children: KB more for each than with 1,000",
            (many[2].peak_mb - few[2].peak_mb) * 1024.0 / 9000.0,
            5.0,
        ),
        Target::at_most("100,000 sleeping: MB more than with 1,000", more_mb, 3.0),
        Target::at_most("100,000 sleeping: times as long to start as with 1,000", slower, 1.2),
    ])
}

fn resume(bench: &Bench) -> Result<Vec<Target>> {
    let database = scratch()?;
    if !ZEITLICH.mode("die").command(&bench.job(HUGE, &database))?.status()?.success() {
        return Err("the run to be resumed failed".into());
    }
    let mut times = Vec::new();
    for _ in 0..bench.rounds {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let url = format!("http://{}", listener.local_addr()?);
        let mut command =
            ZEITLICH.mode("resume").command(&Job { url, ..bench.job(HUGE, &database) })?;
        let (received, request) = std::sync::mpsc::channel();
        std::thread::spawn(move || received.send((read_request(&listener), Instant::now())));
        let start = Instant::now();
        let mut process = command.spawn()?;
        let request = request.recv_timeout(Duration::from_secs(30));
        process.kill().and_then(|()| process.wait())?;
        let (body, at) = request.map_err(|_| "the resumed run made no request")?;
        let body: Value = serde_json::from_slice(&body?)?;
        assert_eq!(body["messages"].as_array().map(Vec::len), Some(2 * HUGE.turns + 1));
        times.push(1000.0 * (at - start).as_secs_f64());
    }
    Ok(vec![Target::at_most("resume at turn 2,000: ms to the next request", median(times), 100.0)])
}

fn read_request(listener: &TcpListener) -> Result<Vec<u8>> {
    let (mut stream, mut length) = (BufReader::new(listener.accept()?.0), 0);
    for line in stream.by_ref().lines() {
        match line?.split_once(": ") {
            Some(("content-length", value)) => length = value.parse()?,
            None if length > 0 => break,
            _ => {}
        }
    }
    let mut body = vec![0; length];
    stream.read_exact(&mut body)?;
    Ok(body)
}

fn temporal(bench: &Bench) -> Result<Vec<Target>> {
    let bench = postgres::on_postgres(bench)?;
    let contenders =
        [PYDANTIC_ON_TEMPORAL, ZEITLICH_ON_TEMPORAL, ZEITLICH_ON_TEMPORAL_AND_POSTGRES];
    let [short, long, wide] = [SHORT, LONG, WIDE].map(|it| bench.compare(contenders, it, 3));
    let (short, long, wide) = (short?, long?, wide?);
    heading("on Temporal", &[&COLUMNS[..4], &["CPU ms a turn at 20×50"]].concat());
    for (at, contender) in contenders.into_iter().enumerate() {
        let [short, long, wide] = [short[at], long[at], wide[at]];
        let times = [short, long, wide].map(|it| it.ms_a_turn);
        row(contender.name, &[&times[..], &[wide.peak_mb, wide.cpu_ms_a_turn]].concat());
    }
    let memory = wide[1].peak_mb.max(wide[2].peak_mb) / wide[0].peak_mb;
    let mut targets =
        vec![Target::at_most("Temporal, 20×50: share of Pydantic AI's memory", memory, 0.25)];
    for (size, [theirs, ours @ ..], least) in
        [("20×1", short, 1.5), ("200×1", long, 2.5), ("20×50", wide, 1.5)]
    {
        for (store, ours) in ["Redis", "PostgreSQL"].into_iter().zip(ours) {
            let name = format!("Temporal with {store}, {size}: times as fast as Pydantic AI");
            targets.push(Target::at_least(&name, theirs.ms_a_turn / ours.ms_a_turn, least));
        }
    }
    Ok(targets)
}
