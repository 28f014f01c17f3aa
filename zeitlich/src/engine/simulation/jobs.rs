//! Jobs that, as in a lent sandbox, end only if the run that removes it answers for them.

use super::model::number;
use super::world::{Shared, World};
use crate::sandbox::{
    Background, JobOwner, JobReport, JobRequest, JobState, Sandbox, SandboxError,
};
use crate::tool::{CallContext, ToolError};
use crate::types::thread_state::{KnownJob, ThreadState};

#[derive(Debug)]
pub(super) struct Job {
    id: String,
    owner: JobOwner,
}

struct InSandbox(Shared, usize);

impl Shared {
    pub(super) fn handle(&self, id: &str) -> Sandbox {
        Sandbox::new(id).with_jobs(InSandbox(self.clone(), number(id)))
    }
}

impl Background for InSandbox {
    async fn start(&self, request: &JobRequest) -> Result<(), SandboxError> {
        let job = Job { id: request.id.clone(), owner: request.owner.clone().unwrap() };
        let mut world = self.0.world();
        let is_late = world.is_late();
        let sandbox = &mut world.things[self.1];
        if !(sandbox.is_lost || (is_late && sandbox.is_gone)) {
            sandbox.jobs.push(job);
        }
        Ok(())
    }

    async fn read(&self, id: &str, from: u64) -> Result<JobReport, SandboxError> {
        let mut world = self.0.world();
        let is_running = world.things[self.1].jobs.iter().any(|job| job.id == id);
        if !is_running {
            world.meet("gone-job");
        }
        Ok(JobReport::new(
            if is_running { JobState::Running } else { JobState::Gone },
            from,
            Vec::new(),
        ))
    }

    async fn stop(&self, _: &str) -> Result<(), SandboxError> {
        unreachable!("no simulated tool stops a job")
    }
}

/// What `Bash` does with `background: true`.
pub(super) async fn start(context: &CallContext, call: usize) -> Result<(), ToolError> {
    let Some(sandbox) = &context.sandbox else { return Ok(()) };
    let id = format!("c{call}");
    sandbox.jobs()?.start(&id, "").await?;
    context.change(|holdings| holdings.jobs.push(KnownJob { id, ..KnownJob::default() }));
    Ok(())
}

impl World {
    /// Those of an earlier run count as ended with its process.
    pub(super) fn end_jobs(&mut self, sandbox: &str, run: &JobOwner) {
        let jobs = &mut self.things[number(sandbox)].jobs;
        jobs.retain(|job| job.owner.root == run.root && !run.answers_for(&job.owner));
    }

    pub(super) fn check_no_job_leaks(&mut self) {
        let have_ended = self.things.iter().all(|it| !it.is_gone || it.jobs.is_empty());
        self.check(have_ended, "no job outlives its sandbox");
    }

    /// Before the model of `run` is asked.
    pub(super) fn check_known_jobs(&mut self, run: usize) {
        let stored = &self.stored.runs[run];
        let state =
            ThreadState::read(self.stored.threads[stored.thread].record.state.as_ref()).unwrap();
        let sandbox =
            stored.record.session.sandbox_id().map(|id| &self.things[number(id.as_str())]);
        let is_running = |known: &KnownJob| {
            sandbox.is_some_and(|it| it.jobs.iter().any(|job| job.id == known.id))
        };
        let is_excused = self.has_met("loss")
            || self.odds.provider_fault != 0
            || sandbox.is_some_and(|it| it.was_changed_late);
        let is_true = is_excused || state.current.jobs.iter().all(is_running);
        self.check(is_true, "the model is told of each job that is gone");
    }
}
