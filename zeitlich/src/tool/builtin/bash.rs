use std::convert::Infallible;
use std::time::Duration;

use tokio::sync::watch;

use super::job;
use super::page::{MAX_OUTPUT, counted};
use super::wait::{CALL_TIMEOUT, seconds_to_wait};
use crate::sandbox::{Command, CommandOutput, Shell};
use crate::tool;
use crate::tool::{CallContext, KnownJobs, ToolError};
use crate::util::text::keep_ends;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// How many of the newest bytes of output are searched for a line to show.
const RECENT: usize = 1000;

/// Runs a shell command, and gives its exit code, stdout and stderr.
///
/// Each call starts a new shell in the workspace, so `cd` and variables do not carry over, and what
/// it starts with `&` may end with it. Files in `/tmp` and `~` last, but are no part of your result.
/// Standard input is closed. Long output loses its middle: send it to a file to see all of it.
#[tool(timeout = CALL_TIMEOUT)]
pub async fn Bash(
    shell: &Shell,
    call: &CallContext,
    known: &mut KnownJobs,
    /// The command, or a script of several lines.
    command: String,
    /// The seconds after which the command is killed. 120 by default, and at most 1800.
    timeout_seconds: Option<usize>,
    /// True runs the command as a background job, with no time-out, and gives the job's id. Use it
    /// for a server or a watcher, without `&`. Later commands can reach the job's ports.
    background: Option<bool>,
) -> Result<String, ToolError> {
    if command.trim().is_empty() {
        return Err(ToolError::new("`command` is empty; give the command to run"));
    }
    if background == Some(true) {
        return job::start(call, known, command).await;
    }
    let seconds = seconds_to_wait(timeout_seconds)?;
    let command = Command::new(command).timeout(Duration::from_secs(seconds as u64));
    let (recent, changes) = watch::channel(Vec::new());
    let command = command.on_output(move |_, piece| {
        recent.send_modify(|recent| {
            recent.extend_from_slice(piece);
            recent.drain(..recent.len().saturating_sub(RECENT));
        });
    });
    let output = tokio::select! {
        biased;
        // Not retried even if the error is transient, since the command may have begun.
        output = shell.exec(command) => output?,
        never = show_progress(call, changes) => match never {},
    };
    Ok(report(&output, seconds))
}

/// Tells of the newest line now and then, so that a flood of output is no flood of events.
async fn show_progress(call: &CallContext, mut recent: watch::Receiver<Vec<u8>>) -> Infallible {
    while recent.changed().await.is_ok() {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        let text = String::from_utf8_lossy(&recent.borrow_and_update()).into_owned();
        if let Some(line) = text.rsplit(['\n', '\r']).find(|line| !line.trim().is_empty()) {
            call.progress(line);
        }
    }
    std::future::pending().await
}

fn report(output: &CommandOutput, seconds: usize) -> String {
    let CommandOutput { exit_code, stdout, stderr, timed_out, hint } = output;
    let mut report = format!("exit code {exit_code}");
    if *timed_out {
        let waited = counted(seconds, "second");
        report +=
            &format!("\n[killed after {waited}; raise `timeout_seconds`, or do less at once]");
    }
    report.extend(hint.iter().map(|hint| format!("\n[{hint}]")));
    for (name, stream, other) in [("stdout", stdout, stderr), ("stderr", stderr, stdout)] {
        if !stream.is_empty() {
            let share = MAX_OUTPUT - other.len().min(MAX_OUTPUT / 2);
            let text = keep_ends(stream.strip_suffix('\n').unwrap_or(stream), share);
            report += &format!("\n<{name}>\n{text}\n</{name}>");
        }
    }
    report
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tool::Tool;
    use crate::tool::builtin::wait::MAX_SECONDS;

    #[test]
    fn the_call_outlasts_the_longest_command() {
        assert!(Bash {}.spec().timeout > Duration::from_secs(MAX_SECONDS as u64));
    }
}
