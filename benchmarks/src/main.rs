//! Measures zeitlich beside its peers, and says of each target whether it holds.

mod bench;
mod build;
mod contender;
mod model;
mod parts;
mod postgres;
mod report;

use std::num::NonZero;
use std::process::ExitCode;
use std::time::Instant;

use bench::Bench;
use contender::{FLOOR, ZEITLICH};
use harness::{Result, Servers, Workload};
use model::Model;
use parts::{PARTS, Part};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn main() -> ExitCode {
    match run() {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

/// Whether all targets hold.
fn run() -> Result<bool> {
    let (parts, rounds) = arguments()?;
    let needs_servers =
        parts.iter().any(|part| matches!(part.name, "temporal" | "postgres" | "stored"));
    let servers = needs_servers.then(servers).transpose()?;
    eprintln!("building");
    ZEITLICH.install()?;
    parts.iter().flat_map(|part| part.needs).try_for_each(|contender| contender.install())?;
    let model = Model::start()?;
    let bench = Bench { model: model.url.clone(), servers, postgres: None, rounds };
    // Has Node.js compile the model's server, for whole replies and for streams.
    bench.compare([FLOOR, ZEITLICH], Workload::new(50, 50), 1)?;

    let mut targets = Vec::new();
    for Part { name, measure, .. } in parts {
        let (load, start) = (std::fs::read_to_string("/proc/loadavg")?, Instant::now());
        targets.extend(measure(&bench)?);
        let load = load.split(' ').next().unwrap_or_default();
        eprintln!("({name} took {:.0?}, from a load of {load})", start.elapsed());
    }
    report::targets(&targets);
    Ok(targets.iter().all(|target| target.holds))
}

fn arguments() -> Result<(Vec<&'static Part>, usize)> {
    let usage = || format!("usage: [--rounds N] [{}]...", PARTS.map(|part| part.name).join("|"));
    let (mut arguments, mut parts, mut rounds) = (std::env::args().skip(1), Vec::new(), 9);
    while let Some(argument) = arguments.next() {
        if argument == "--rounds" {
            let number = arguments.next().and_then(|it| it.parse::<NonZero<usize>>().ok());
            rounds = number.ok_or_else(usage)?.get();
        } else {
            parts.push(PARTS.iter().find(|part| part.name == argument).ok_or_else(usage)?);
        }
    }
    Ok((if parts.is_empty() { PARTS.iter().collect() } else { parts }, rounds))
}

fn servers() -> Result<Servers> {
    let read = |name| {
        std::env::var(name).map_err(|_| "one of these parts needs tests/tools/with-servers.sh")
    };
    Ok(Servers {
        temporal: read("ZEITLICH_TEST_TEMPORAL")?,
        redis: read("ZEITLICH_TEST_REDIS")?,
        postgres: read("ZEITLICH_TEST_POSTGRES")?,
    })
}
