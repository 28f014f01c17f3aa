//! Background commands, which outlive this process as their sandbox does.

use super::{Remote, Transport, once};
use crate::sandbox::providers::script::{JOB_LOG_PART, quote};
use crate::sandbox::{Background, JobReport, JobRequest, JobState, SandboxError};
use crate::util::text::excerpt;

impl<M: Transport> Background for Remote<M> {
    async fn start(&self, request: &JobRequest) -> Result<(), SandboxError> {
        let program = once::program(&request.command)?;
        self.ask_of_job(&request.id, "start", program.as_bytes()).await.map(drop)
    }

    async fn read(&self, id: &str, from: u64) -> Result<JobReport, SandboxError> {
        // The shell's numbers have a sign.
        let asked = format!("report {}", from.min(i64::MAX.cast_unsigned()));
        let reply = self.ask_of_job(id, &asked, &[]).await?;
        report(&reply)
            .ok_or_else(|| M::SERVICE.unusable_answer("a job's report has no state").into())
    }

    async fn stop(&self, id: &str) -> Result<(), SandboxError> {
        self.ask_of_job(id, "stop", &[]).await.map(drop)
    }
}

impl<M: Transport> Remote<M> {
    /// Calls a function of `background.sh`.
    async fn ask_of_job(
        &self,
        id: &str,
        call: &str,
        input: &[u8],
    ) -> Result<Vec<u8>, SandboxError> {
        let code = format!(
            "name={} workspace={} part={JOB_LOG_PART}\n{}\n{}\n\
             ask() {{ job=$scratch/jobs/$name && {call}; }}",
            quote(id),
            quote(&self.workspace),
            once::RUN_PROGRAM,
            include_str!("background.sh")
        );
        self.ask_to_take(&crate::util::random::random(), &code, input).await?.map_err(|why| {
            SandboxError::other(format_args!(
                "the job `{id}` in `{}` at {} failed: {}; check the sandbox's disk",
                self.id,
                M::SERVICE.name,
                excerpt(&why, 500)
            ))
        })
    }
}

/// `reply` is a line with the state and the place of the output, and then the output.
fn report(reply: &[u8]) -> Option<JobReport> {
    let (line, output) = reply.split_at(reply.iter().position(|byte| *byte == b'\n')? + 1);
    let (state, start) = str::from_utf8(line).ok()?.trim_end().split_once(' ')?;
    let state = match state {
        "running" => JobState::Running,
        "stopped" => JobState::Stopped,
        "gone" => JobState::Gone,
        code => JobState::Exited(code.parse().ok()?),
    };
    Some(JobReport::new(state, start.parse().ok()?, output.to_vec()))
}
