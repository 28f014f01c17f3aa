//! Telling the model of its jobs that are gone.

use super::{Fault, Finished, Scope, sandbox};
use crate::sandbox::{JobOwner, JobState};
use crate::session::{SandboxRef, StepResult};
use crate::store::Write;
use crate::types::message::Message;
use crate::types::thread_state::{KnownJob, ThreadState};

impl Scope {
    pub(super) fn job_owner(&self) -> JobOwner {
        JobOwner {
            run: self.key.id.clone(),
            root: self.root.clone(),
            depth: self.depth,
            taken_over: self.taken_over.clone(),
        }
    }
}

/// Appends a note at `position` if the thread tells of jobs that the sandbox no longer has.
pub(super) async fn tell_of_gone(
    scope: &Scope,
    position: u32,
    sandbox: Option<&SandboxRef>,
) -> Option<Finished> {
    let state = scope.state();
    if state.current.jobs.is_empty() {
        return None;
    }
    // A sandbox that does not answer is the next call's to report.
    let gone = gone(scope, &state.current.jobs, sandbox).await.ok()?;
    if gone.is_empty() {
        return None;
    }
    let list: String = gone.iter().map(|job| format!("\n- {job}")).collect();
    let note = format!(
        "[Note: these background jobs are gone. A restart, a pause or the end of a run ended them. \
         Start them again if you need them.{list}]"
    );
    let mut state = ThreadState::clone(&state);
    state.current.jobs.retain(|job| !gone.contains(job));
    let mut writes = vec![Write::Message(position, Message::user(note))];
    writes.extend(scope.replace_state(state, position + 1));
    Some(Finished { result: StepResult::Noted, writes })
}

async fn gone(
    scope: &Scope,
    known: &[KnownJob],
    sandbox: Option<&SandboxRef>,
) -> Result<Vec<KnownJob>, Fault> {
    let Some(sandbox) = sandbox else { return Ok(known.to_vec()) };
    let Ok(jobs) = sandbox::get(scope, sandbox).await?.jobs() else { return Ok(known.to_vec()) };
    let mut gone = Vec::new();
    for job in known {
        if jobs.read(&job.id, u64::MAX).await.is_ok_and(|it| it.state == JobState::Gone) {
            gone.push(job.clone());
        }
    }
    Ok(gone)
}
