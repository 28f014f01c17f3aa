//! The feature `jobs`.

use std::time::Duration;

use tokio::time::sleep;

use super::fixture::{Fixture, stdout};
use super::{CheckResult, ensure, same};
use crate::sandbox::{Command, JobReport, JobState, Jobs, Sandbox};

const PAUSE: Duration = Duration::from_millis(50);
/// Adds to the file `beats` for as long as it lives, from a child process.
const BEAT: &str = "(while :; do echo beat >> beats; sleep 0.1; done) & echo begun; wait";

/// Reads from the start until the report is as wanted. The suite's time-out ends a vain wait.
async fn until(
    jobs: &Jobs,
    id: &str,
    wanted: impl Fn(&JobReport) -> bool,
) -> CheckResult<JobReport> {
    loop {
        let report = jobs.read(id, 0).await?;
        if wanted(&report) {
            return Ok(report);
        }
        ensure(report.state == JobState::Running, format_args!("the job is {:?}", report.state))?;
        sleep(PAUSE).await;
    }
}

async fn ended(jobs: &Jobs, id: &str) -> CheckResult<JobReport> {
    until(jobs, id, |it| it.state != JobState::Running).await
}

/// A sandbox in which the job `beat` runs [`BEAT`].
async fn beating(fixture: &Fixture) -> CheckResult<Sandbox> {
    let sandbox = fixture.sandbox().await?;
    sandbox.jobs()?.start("beat", BEAT).await?;
    stdout(&sandbox, "until test -s beats; do sleep 0.1; done").await?;
    Ok(sandbox)
}

async fn beats(sandbox: &Sandbox) -> CheckResult<bool> {
    let before = stdout(sandbox, "wc -l < beats").await?;
    sleep(Duration::from_secs(1)).await;
    Ok(stdout(sandbox, "wc -l < beats").await? != before)
}

pub(super) async fn a_job_gives_its_output_and_status(fixture: &Fixture) -> CheckResult {
    let sandbox = fixture.sandbox().await?;
    let jobs = sandbox.jobs()?;
    let script = r#"echo "$WORD"; until test -e go; do sleep 0.1; done; echo two >&2; exit 3"#;
    // The time-out is for commands that somebody waits for.
    jobs.start("a", Command::new(script).env("WORD", "one").timeout(PAUSE)).await?;
    let first = until(&jobs, "a", |it| it.output == b"one\n").await?;
    sleep(4 * PAUSE).await;
    same("the state of a job that waits", jobs.read("a", 0).await?.state, JobState::Running)?;

    stdout(&sandbox, "touch go").await?;
    ended(&jobs, "a").await?;
    let rest = fixture.manager.get(sandbox.id()).await?.jobs()?.read("a", first.end()).await?;
    same("the rest", rest, JobReport::new(JobState::Exited(3), 4, b"two\n".to_vec()))?;
    same("the output past the end", jobs.read("a", u64::MAX).await?.output, Vec::<u8>::new())?;
    same("the state of an unknown job", jobs.read("b", 0).await?.state, JobState::Gone)
}

pub(super) async fn a_job_is_started_once_by_its_id(fixture: &Fixture) -> CheckResult {
    let sandbox = fixture.sandbox().await?;
    let jobs = sandbox.jobs()?;
    for _ in 0..2 {
        let start = || jobs.start("once", "echo ran >> count");
        tokio::try_join!(start(), start())?;
        ended(&jobs, "once").await?;
    }
    same("what the job wrote", &*stdout(&sandbox, "cat count").await?, "ran\n")
}

pub(super) async fn a_job_keeps_its_newest_output(fixture: &Fixture) -> CheckResult {
    let jobs = fixture.sandbox().await?.jobs()?;
    let script = "line=$(printf '%0999d' 0); for i in $(seq 3500); do echo $line; done; echo last";
    jobs.start("loud", script).await?;
    let report = ended(&jobs, "loud").await?;
    same("the end of the output", report.end(), 3_500_005)?;
    ensure(report.output.ends_with(b"0\nlast\n"), "the newest output is missing")?;
    ensure(report.output.len() >= 1 << 20, "less than a mebibyte of output is kept")
}

pub(super) async fn stop_ends_the_whole_tree(fixture: &Fixture) -> CheckResult {
    let sandbox = beating(fixture).await?;
    ensure(beats(&sandbox).await?, "a later command ended the job")?;
    let jobs = sandbox.jobs()?;
    for id in ["beat", "beat", "unknown"] {
        jobs.stop(id).await?;
    }
    same("the state", jobs.read("beat", 0).await?.state, JobState::Stopped)?;
    ensure(!beats(&sandbox).await?, "a process of the job outlived `stop`")
}

pub(super) async fn another_process_stops_a_job(fixture: &Fixture) -> CheckResult {
    let sandbox = beating(fixture).await?;
    let jobs = fixture.other.get(sandbox.id()).await?.jobs()?;
    same("the state", jobs.read("beat", 0).await?.state, JobState::Running)?;
    jobs.stop("beat").await?;
    ensure(!beats(&sandbox).await?, "a process of the job outlived `stop`")
}

pub(super) async fn a_job_ends_with_a_lent_sandbox(fixture: &Fixture) -> CheckResult {
    let sandbox = beating(fixture).await?;
    fixture.manager.destroy(sandbox.id()).await?;
    let sandbox = fixture.manager.get(sandbox.id()).await?;
    same("the state", sandbox.jobs()?.read("beat", 0).await?.state, JobState::Gone)?;
    ensure(!beats(&sandbox).await?, "a process of the job outlived `destroy`")
}

/// A pause may keep a job or end it, but the job's state must tell which.
pub(super) async fn a_job_is_running_or_gone_after_a_pause(fixture: &Fixture) -> CheckResult {
    let sandbox = beating(fixture).await?;
    fixture.manager.pause(sandbox.id()).await?;
    let sandbox = fixture.wake(sandbox.id()).await?;
    let state = if beats(&sandbox).await? { JobState::Running } else { JobState::Gone };
    same("the state", sandbox.jobs()?.read("beat", 0).await?.state, state)
}
