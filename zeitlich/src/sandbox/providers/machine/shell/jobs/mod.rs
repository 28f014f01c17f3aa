//! Background commands on this machine.
//!
//! A job is a command that a task of this process waits for, so it ends when the process does. Its
//! [`JobRecord`] is on disk, where every process that shares the sandbox can read it and stop the job.

mod log;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use log::Log;
use tokio::time::{Instant, sleep};

use super::job_record::{JobRecord, RunningJob};
use super::{Runner, Scratch};
use crate::sandbox::providers::machine::unblock;
use crate::sandbox::providers::script::{self, Environment};
use crate::sandbox::{Background, JobOwner, JobReport, JobRequest, JobState, SandboxError};
use crate::util::sync::lock;

/// In effect none.
const TIME_LIMIT: Duration = Duration::from_secs(365 * 24 * 60 * 60);
/// How often a job looks whether it is asked to stop, and the asker whether it has.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
const STOP_TIMEOUT: Duration = Duration::from_secs(30);
/// What shells give for a command that could not be run.
const NOT_RUN: i32 = 126;

pub(super) struct LocalJobs {
    pub(super) scratch: Scratch,
    pub(super) runner: Runner,
}

impl Background for LocalJobs {
    async fn start(&self, request: &JobRequest) -> Result<(), SandboxError> {
        script::environment(&request.command, &Environment::new())?;
        let scratch = self.scratch.clone();
        let runner = self.runner.clone();
        let request = request.clone();
        let runtime = tokio::runtime::Handle::current();
        unblock(move || {
            scratch.create()?;
            let _alone = JobRecord::lock_all(&scratch)?;
            let record = JobRecord::of(&scratch, &request.id);
            if !record.exists() {
                let running = record.create(request.owner.as_ref(), runner.network_for_job()?)?;
                runtime.spawn(run(runner, request, record, running));
            }
            Ok(())
        })
        .await
    }

    async fn read(&self, id: &str, from: u64) -> Result<JobReport, SandboxError> {
        let record = JobRecord::of(&self.scratch, id);
        unblock(move || {
            let state = record.state();
            let (start, output) = log::read(&record.folder, from)?;
            Ok(JobReport::new(state, start, output))
        })
        .await
    }

    async fn stop(&self, id: &str) -> Result<(), SandboxError> {
        stop(&[JobRecord::of(&self.scratch, id)]).await
    }
}

async fn run(runner: Runner, request: JobRequest, record: JobRecord, running: RunningJob) {
    let JobRequest { command, owner, .. } = request;
    let taken_over = owner.map(|owner| owner.taken_over).unwrap_or_default();
    let log = Arc::new(Mutex::new(Log::new(record.folder.clone())));
    let writer = Arc::clone(&log);
    let command =
        command.timeout(TIME_LIMIT).on_output(move |_, piece| lock(&writer).append(piece));
    let asked_to_stop = async {
        while !(record.must_stop() || taken_over.is_cancelled()) {
            sleep(POLL_INTERVAL).await;
        }
    };
    let (state, remark) = match runner.run(&command, asked_to_stop).await {
        // It is gone as after a crash, which the run's new driver tells the model.
        Ok(output) if output.timed_out && !record.must_stop() => return,
        Ok(output) if output.timed_out => (JobState::Stopped, output.hint),
        Ok(output) => (JobState::Exited(output.exit_code), output.hint),
        Err(error) => (JobState::Exited(NOT_RUN), Some(error.to_string())),
    };
    if let Some(remark) = remark {
        lock(&log).append(format!("[{remark}]\n").as_bytes());
    }
    record.end(state, running);
}

async fn stop(records: &[JobRecord]) -> Result<(), SandboxError> {
    records.iter().try_for_each(JobRecord::ask_to_stop)?;
    let deadline = Instant::now() + STOP_TIMEOUT;
    while records.iter().any(|record| record.state() == JobState::Running) {
        if Instant::now() > deadline {
            let message = "a job does not end, since the process that started it is suspended";
            return Err(SandboxError::transient(format_args!(
                "{message}; continue or end that process"
            )));
        }
        sleep(POLL_INTERVAL / 5).await;
    }
    Ok(())
}

pub(crate) fn has_running_job(scratch: &Scratch) -> bool {
    JobRecord::all(scratch).iter().any(|record| record.state() == JobState::Running)
}

/// Ends the jobs that `run` answers for, or all. From then on they are gone.
pub(crate) async fn end_jobs(
    scratch: &Scratch,
    run: Option<&JobOwner>,
) -> Result<(), SandboxError> {
    let mut records = JobRecord::all(scratch);
    if let Some(run) = run {
        records.retain(|record| record.owner().is_some_and(|starter| run.answers_for(&starter)));
    }
    stop(&records).await?;
    Ok(unblock(move || records.iter().try_for_each(JobRecord::remove)).await?)
}
