//! What must not happen twice: commands, and changes to files.
//!
//! A job runs apart from the request that starts it, under a name. A repeated request waits for the
//! same job, so a lost connection costs nothing, and no service's limit on one request binds it.

use std::sync::LazyLock;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::{Machine, Remote};
use crate::SandboxId;
use crate::sandbox::script::{self, Environment, quote};
use crate::sandbox::{Command, CommandOutput, Exec, SandboxError};
use crate::text::{excerpt, join_ends};

/// How many bytes are kept of each end of a stream.
const KEEP: usize = 512 << 10;
/// How many seconds one request waits for a job.
const ROUND: u32 = 240;
/// How long after its time-out a job is given up.
const GRACE: Duration = Duration::from_secs(60);
const CANCEL_PATIENCE: Duration = Duration::from_secs(15);

/// The sandboxes to which a cancel is on its way, once for each.
static CANCELLING: LazyLock<watch::Sender<Vec<SandboxId>>> = LazyLock::new(Default::default);

/// Waits until the commands that were dropped have been ended, in one sandbox or in all.
pub(crate) async fn cancels_sent(sandbox: Option<&SandboxId>) {
    let none_left = |ids: &Vec<_>| sandbox.map_or(ids.is_empty(), |id| !ids.contains(id));
    let _ = CANCELLING.subscribe().wait_for(none_left).await;
}

/// Shell code that sets variables whose names have been checked.
pub(super) fn exports(env: &Environment) -> String {
    env.iter().map(|(name, value)| format!("export {name}={}; ", quote(value))).collect()
}

impl<M: Machine> Exec for Remote<M> {
    async fn exec(&self, command: &Command) -> Result<CommandOutput, SandboxError> {
        let env = script::environment(command, &Environment::new())?;
        // Behind `eval`, a syntax error cannot quote the line with the variables.
        let whole = format!(
            "{}. \"$1\"; shift; {}eval {}",
            script::enter_directory(command),
            exports(&env),
            quote(&command.script)
        );
        let work = r#"work() { exec "$BASH" -c 'eval "$(cat)" </dev/null' bash "$scratch/env"; }"#;
        self.once(work, whole.as_bytes(), command.timeout).await
    }
}

impl<M: Machine> Remote<M> {
    /// Calls the shell function `work` that `code` defines in the workspace, with `input` on stdin.
    pub(super) async fn once(
        &self,
        code: &str,
        input: &[u8],
        limit: Duration,
    ) -> Result<CommandOutput, SandboxError> {
        let (name, began) = (crate::id::random(), Instant::now());
        let mut cancel = CancelOnDrop(Some((self.clone(), name.clone())));
        let script = |code: &str, may_start: bool| {
            format!(
                "name={name} may_start={may_start} limit={:.3} round={ROUND} keep={KEEP} workspace={}\n{code}\n{}",
                limit.as_secs_f64(),
                quote(&self.workspace),
                include_str!("job.sh")
            )
        };
        let mut reply = self.ask(&script(code, true), input).await?;
        while reply.as_deref() == Ok(b"running\n") && began.elapsed() < limit.saturating_add(GRACE)
        {
            reply = self.ask(&script("", false), &[]).await?;
        }
        let (service, id) = (M::SERVICE.name, &self.id);
        let reply = reply.map_err(|why| {
            let why = excerpt(&why, 500);
            SandboxError::other(format!(
                "cannot start work in `{id}` at {service}: {why}; check its disk"
            ))
        })?;
        let output = parse(&reply).ok_or_else(|| {
            SandboxError::other(format_args!(
                "`{id}` at {service} lost track of the work, so its outcome is unknown; \
                 check before you repeat it"
            ))
        })?;
        cancel.0 = None;
        Ok(output)
    }
}

/// A line with the status and the sizes, then the two ends of each stream.
fn parse(reply: &[u8]) -> Option<CommandOutput> {
    let (line, mut bytes) = reply.split_at(reply.iter().position(|byte| *byte == b'\n')? + 1);
    let mut words = str::from_utf8(line).ok()?.split_ascii_whitespace();
    let status = words.next()?;
    let sizes: Option<Vec<u64>> = words.map(|word| word.parse().ok()).collect();
    let [out_rest, err_rest, out_head, out_tail, err_head, err_tail] = sizes?[..] else {
        return None;
    };
    let mut text = |head: u64, tail: u64, rest: u64| {
        let ends = bytes.split_off(..usize::try_from(head.checked_add(tail)?).ok()?)?;
        if rest <= tail {
            return Some(String::from_utf8_lossy(ends).into_owned());
        }
        let (start, end) = ends.split_at(usize::try_from(head).ok()?);
        Some(join_ends(&String::from_utf8_lossy(start), rest - tail, &String::from_utf8_lossy(end)))
    };
    let (stdout, stderr) =
        (text(out_head, out_tail, out_rest)?, text(err_head, err_tail, err_rest)?);
    Some(match status {
        "stopped" => CommandOutput::timed_out(stdout, stderr),
        code => CommandOutput::exited(code.parse().ok()?, stdout, stderr),
    })
}

/// Ends the job of this name, or keeps it from starting.
struct CancelOnDrop<M: Machine>(Option<(Remote<M>, String)>);

impl<M: Machine> Drop for CancelOnDrop<M> {
    fn drop(&mut self) {
        let (Some((remote, name)), Ok(runtime)) =
            (self.0.take(), tokio::runtime::Handle::try_current())
        else {
            return;
        };
        let job = quote(&format!("{}/{name}", remote.machine.scratch()));
        let script = format!(
            r#"mkdir -p -- {job} && cd -- {job} && : >stop && [ -s group ] && kill -9 -- "-$(<group)" &&
            for _ in {{1..50}}; do [ -s status ] && break; sleep 0.1; done; true"#
        );
        let under_way = Cancelling::new(remote.id.clone());
        runtime.spawn(async move {
            if !matches!(timeout(CANCEL_PATIENCE, remote.run(&script)).await, Ok(Ok(_))) {
                tracing::warn!(sandbox = %under_way.0, "a command may run on until its time-out");
            }
            drop(under_way);
        });
    }
}

/// An entry in [`CANCELLING`].
struct Cancelling(SandboxId);

impl Cancelling {
    fn new(id: SandboxId) -> Self {
        CANCELLING.send_modify(|ids| ids.push(id.clone()));
        Self(id)
    }
}

impl Drop for Cancelling {
    fn drop(&mut self) {
        CANCELLING.send_modify(|ids| {
            ids.iter().position(|id| *id == self.0).map(|at| ids.swap_remove(at));
        });
    }
}
