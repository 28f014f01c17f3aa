//! The tools for background commands.

use std::time::Duration;

use bstr::ByteSlice;
use regex::bytes::{Regex, RegexBuilder};
use tokio::time::{Instant, sleep};

use super::page::{MAX_OUTPUT, counted, quoted};
use super::wait::{CALL_TIMEOUT, seconds_to_wait};
use crate::sandbox::{Command, JobReport, JobState, Jobs};
use crate::tool;
use crate::tool::{CallContext, KnownJobs, ToolError};
use crate::types::thread_state::KnownJob;
use crate::util::text::{excerpt, keep_ends};

/// How many jobs one thread can have at a time.
const MAX_JOBS: usize = 32;
/// How long a start is watched, so that a job that fails at once is reported at once.
const START_WATCH_TIME: Duration = Duration::from_millis(1500);
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// How much of what is printed during one wait is held.
const HELD_BYTES: usize = 2 << 20;
/// How much of the output that the model has seen is searched for the line that it waits for.
const SEARCHED_AGAIN_BYTES: u64 = 64 << 10;

/// Gives the state of a background job, and its output since you last saw any.
///
/// It does not wait. To wait, use JobWait instead of calling this again and again.
#[tool(idempotent)]
pub async fn JobRead(
    jobs: &Jobs,
    known: &mut KnownJobs,
    /// The job's id, as Bash gave it.
    job: String,
) -> Result<String, ToolError> {
    let job = find(known, &job)?;
    let report = jobs.read(&job.id, job.seen).await?;
    Ok(describe(known, job, &report, None))
}

/// Waits until a background job ends or prints a line, and gives its state and new output.
#[tool(idempotent, timeout = CALL_TIMEOUT)]
pub async fn JobWait(
    jobs: &Jobs,
    known: &mut KnownJobs,
    /// The job's id, as Bash gave it.
    job: String,
    /// A regular expression for the line to wait for, such as `listening|ready`. It ignores case.
    /// Without one, the wait is for the job's end.
    line: Option<String>,
    /// The most seconds to wait. 120 by default, and at most 1800. The job goes on afterwards.
    timeout_seconds: Option<usize>,
) -> Result<String, ToolError> {
    let mut job = find(known, &job)?;
    let seconds = seconds_to_wait(timeout_seconds)?;
    let line = line.filter(|it| !it.is_empty()).as_deref().map(pattern).transpose()?;
    // A line counts once, also if it came before this call.
    let searched = job.waited.max(job.seen.saturating_sub(SEARCHED_AGAIN_BYTES));
    let limit = Duration::from_secs(seconds as u64);
    let (report, matched) = watch(jobs, &job.id, searched, line.as_ref(), limit).await?;
    let remark = match (matched, report.state) {
        (Some(line_end), _) => {
            job.waited = line_end;
            Some("it has printed the line".to_owned())
        }
        (None, JobState::Running) => {
            Some(format!("the wait ended after {}", counted(seconds, "second")))
        }
        (None, _) => None,
    };
    Ok(describe(known, job, &report, remark))
}

/// Stops a background job with all its processes, and gives its last output.
#[tool(idempotent)]
pub async fn JobStop(
    jobs: &Jobs,
    known: &mut KnownJobs,
    /// The job's id, as Bash gave it.
    job: String,
) -> Result<String, ToolError> {
    let job = find(known, &job)?;
    jobs.stop(&job.id).await?;
    let report = jobs.read(&job.id, job.seen).await?;
    Ok(describe(known, job, &report, None))
}

/// What `Bash` does with `background: true`.
pub(super) async fn start(
    call: &CallContext,
    known: &mut KnownJobs,
    script: String,
) -> Result<String, ToolError> {
    let jobs: Jobs = call.borrow().map_err(|_| {
        ToolError::new(
            "this sandbox cannot run a command in the background; leave `background` out",
        )
    })?;
    if known.list().len() >= MAX_JOBS {
        return Err(ToolError::new(format_args!(
            "there are {MAX_JOBS} jobs already; stop one, or read one that has ended"
        )));
    }
    let command = excerpt(script.trim(), 200).into_owned();
    let job = KnownJob { id: id_for(call.idempotency_key()), command, ..KnownJob::default() };
    // Python holds back what it prints to a pipe, so no line would come to wait for.
    jobs.start(&job.id, Command::new(script).env("PYTHONUNBUFFERED", "1")).await?;
    match watch(&jobs, &job.id, 0, None, START_WATCH_TIME).await {
        Ok((report, _)) => Ok(describe(known, job, &report, None)),
        // It has begun, so the model must learn its id.
        Err(error) => {
            let report = JobReport::new(JobState::Running, 0, Vec::new());
            Ok(describe(
                known,
                job,
                &report,
                Some(format!("its output cannot be read yet: {error}")),
            ))
        }
    }
}

/// Short enough for a model to repeat. A call's key is a random token, a dash and a number.
fn id_for(key: &str) -> String {
    let step = key.rsplit_once('-').map_or("", |(_, step)| step);
    format!("j{}{step}", key.get(..8).unwrap_or(key))
}

fn find(known: &KnownJobs, id: &str) -> Result<KnownJob, ToolError> {
    let all = known.list();
    all.iter().find(|job| job.id == id.trim()).cloned().ok_or_else(|| {
        let others: String = all.iter().map(|job| format!("\n- {job}")).collect();
        let others = if all.is_empty() { " none".to_owned() } else { others };
        ToolError::new(format_args!(
            "there is no job {}; it has ended or is gone, or the id is wrong. Your jobs:{others}",
            quoted(id)
        ))
    })
}

fn pattern(text: &str) -> Result<Regex, ToolError> {
    RegexBuilder::new(text).case_insensitive(true).build().map_err(|error| {
        let error = error.to_string();
        ToolError::new(format_args!("`line` is not a regular expression: {}", excerpt(&error, 500)))
    })
}

/// Reads until the job ends, `line` matches or the time is up, and says where that line ends.
async fn watch(
    jobs: &Jobs,
    id: &str,
    from: u64,
    line: Option<&Regex>,
    limit: Duration,
) -> Result<(JobReport, Option<u64>), ToolError> {
    let deadline = Instant::now() + limit;
    let mut pause = SHORTEST_PAUSE;
    let mut all = jobs.read(id, from).await?;
    let mut fresh = 0;
    loop {
        let mut end = all.output[..fresh].rfind_byte(b'\n').map_or(0, |at| at + 1);
        let matched = line.and_then(|line| {
            all.output[end..].lines_with_terminator().find_map(|it| {
                end += it.len();
                line.is_match(it.trim_ascii_end()).then_some(all.start + end as u64)
            })
        });
        let left = deadline.saturating_duration_since(Instant::now());
        if matched.is_some() || all.state != JobState::Running || left.is_zero() {
            return Ok((all, matched));
        }
        sleep(pause.min(left)).await;
        pause = LONGEST_PAUSE.min(pause * 2);

        let mut next = jobs.read(id, all.end()).await?;
        let kept = if next.start == all.end() { all.output.len().min(HELD_BYTES) } else { 0 };
        next.output.splice(..0, all.output.drain(all.output.len() - kept..));
        next.start -= kept as u64;
        all = next;
        fresh = kept;
    }
}

/// Words a report, and notes what the model has now seen.
fn describe(
    known: &mut KnownJobs,
    mut job: KnownJob,
    report: &JobReport,
    remark: Option<String>,
) -> String {
    let state = match report.state {
        JobState::Running => "is running".to_owned(),
        JobState::Exited(code) => format!("ended with exit code {code}"),
        JobState::Stopped => "was stopped".to_owned(),
        JobState::Gone => "is gone\n[a restart or a pause ended it; start it again]".to_owned(),
    };
    let mut text = format!("job {} {state}", job.id);
    text.extend(remark.map(|remark| format!("\n[{remark}]")));
    if report.start > job.seen {
        text +=
            &format!("\n[{} older bytes of output are no longer kept]", report.start - job.seen);
    }
    let old = usize::try_from(job.seen.saturating_sub(report.start)).unwrap_or(usize::MAX);
    let new = String::from_utf8_lossy(report.output.get(old..).unwrap_or_default());
    if !new.is_empty() {
        let new = keep_ends(new.strip_suffix('\n').unwrap_or(&new), MAX_OUTPUT);
        text += &format!("\n<output>\n{new}\n</output>");
    }

    job.seen = job.seen.max(report.end());
    let mut all = known.list();
    all.retain(|it| it.id != job.id);
    if report.state == JobState::Running {
        all.push(job);
    }
    known.replace(all);
    text
}
