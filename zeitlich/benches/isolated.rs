//! What a command in the isolated shell costs beside bubblewrap. `docs/benchmarks.md` has the method.

use std::process::ExitCode;
use std::time::Instant;

use zeitlich::sandbox::{Local, SandboxOptions, SandboxProvider, SandboxRequest, ShellKind};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const ROUNDS: usize = 201;
const TARGET: f64 = 1.5;
const BARE: &str = "--unshare-all --die-with-parent --ro-bind / / --proc /proc --dev /dev";

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let root = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let local = Local::new(root.path()).shell(ShellKind::Isolated);
    let sandbox = local.create(&SandboxRequest::new(SandboxOptions::new())).await?;
    let shell = sandbox.shell()?;
    let mounts =
        shell.exec("cut -d' ' -f5 /proc/self/mountinfo | grep -cvE '^/(dev|proc)'").await?;
    let mounts: usize = mounts.stdout.trim().parse()?;
    let binds = String::from_iter((0..mounts).map(|at| format!("--ro-bind /usr/bin /tmp/{at} ")));
    let with_mounts = format!("--tmpfs /tmp {binds}true");
    let mut samples = [const { Vec::new() }; 3];
    for _ in 0..ROUNDS {
        samples[0].push(milliseconds(bwrap("true")).await?);
        samples[1].push(milliseconds(bwrap(&with_mounts)).await?);
        let own = async { Ok(shell.exec("true").await?.exit_code == 0) };
        samples[2].push(milliseconds(own).await?);
    }
    let [bare, mounted, own] = samples.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    });
    println!("| | ms | Ratio |\n|---|--:|--:|");
    let same = format!("with {mounts} more mounts");
    for (name, ms) in [("bare", bare), (&same, mounted), ("zeitlich", own)] {
        println!("| {name} | {ms:.1} | {:.2} |", ms / bare);
    }
    Ok(if own / bare <= TARGET { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn bwrap(words: &str) -> Result<bool> {
    let mut bwrap = tokio::process::Command::new("bwrap");
    Ok(bwrap.args(BARE.split(' ')).args(words.split(' ')).output().await?.status.success())
}

async fn milliseconds(succeeds: impl Future<Output = Result<bool>>) -> Result<f64> {
    let began = Instant::now();
    match succeeds.await? {
        true => Ok(began.elapsed().as_secs_f64() * 1e3),
        false => Err("a command failed".into()),
    }
}
