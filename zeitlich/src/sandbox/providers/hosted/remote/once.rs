//! What must not happen twice: commands, and changes to files.
//!
//! A job runs apart from the request that starts it, under a name. A repeated request waits for the
//! same job, so a lost connection costs nothing, and no service's limit on one request binds it.

use std::sync::LazyLock;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::report::Report;
use super::{Remote, Reply, Transport};
use crate::sandbox::OutputStream::{Stderr, Stdout};
use crate::sandbox::providers::script;
use crate::sandbox::providers::script::{Environment, quote};
use crate::sandbox::{Command, CommandOutput, Exec, SandboxError, SandboxErrorKind};
use crate::types::SandboxId;
use crate::util::text::excerpt;

/// How many bytes are kept of each end of a stream.
const KEEP: usize = 512 << 10;
/// How many seconds one request waits for a job.
const ROUND: u32 = 240;
/// How long after its time-out, or into an outage, a job is given up.
const GRACE: Duration = Duration::from_secs(60);
const CANCEL_TIMEOUT: Duration = Duration::from_secs(15);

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

/// Defines the shell function `work`, which runs the [`program`] on its standard input.
pub(super) const RUN_PROGRAM: &str =
    r#"work() { exec "$BASH" -c 'eval "$(cat)" </dev/null' bash "$scratch/env"; }"#;

/// A command with its directory and its variables, above and below the sandbox's own.
pub(super) fn program(command: &Command) -> Result<String, SandboxError> {
    script::environment(command, &Environment::new())?;
    // Behind `eval`, a syntax error cannot quote the line with the variables.
    Ok(format!(
        "{}{}. \"$1\"; shift; {}eval {}",
        script::enter_directory(command),
        exports(&command.default_env),
        exports(&command.env),
        quote(&command.script)
    ))
}

impl<M: Transport> Exec for Remote<M> {
    async fn exec(&self, command: &Command) -> Result<CommandOutput, SandboxError> {
        self.once(RUN_PROGRAM, program(command)?.as_bytes(), command.timeout, Some(command)).await
    }
}

impl<M: Transport> Remote<M> {
    /// Calls the shell function `work` that `code` defines in the workspace, with `input` on stdin.
    /// Its output is passed on to the watcher of `command`.
    pub(super) async fn once(
        &self,
        code: &str,
        input: &[u8],
        limit: Duration,
        command: Option<&Command>,
    ) -> Result<CommandOutput, SandboxError> {
        let name = crate::util::random::random();
        let began = Instant::now();
        let mut cancel = CancelOnDrop(Some((self.clone(), name.clone())));
        let script = |code: &str, may_start: bool, [seen_out, seen_err]: [usize; 2]| {
            format!(
                "name={name} may_start={may_start} limit={:.3} round={ROUND} keep={KEEP} workspace={}\n\
                 watched={} seen_out={seen_out} seen_err={seen_err}\n{code}\n{}",
                limit.as_secs_f64(),
                quote(&self.workspace),
                command.is_some_and(Command::is_watched),
                include_str!("once.sh")
            )
        };
        let service = M::SERVICE.name;
        let id = &self.id;
        let mut seen = [0; 2];
        let mut reply = self.ask_to_take(&name, &script(code, true, seen), input).await?;
        loop {
            let bytes = reply.map_err(|why| {
                let why = excerpt(&why, 500);
                SandboxError::other(format!(
                    "cannot start work in `{id}` at {service}: {why}; check its disk"
                ))
            })?;
            let Some(Report { pieces, output }) = Report::read(&bytes, seen) else { break };
            for ((stream, piece), seen) in [Stdout, Stderr].into_iter().zip(pieces).zip(&mut seen) {
                if let Some(command) = command {
                    command.emit(stream, piece);
                }
                *seen += piece.len();
            }
            if let Some(output) = output {
                cancel.0 = None;
                return Ok(output);
            }
            if began.elapsed() >= limit.saturating_add(GRACE) {
                break;
            }
            reply = self.ask_through_outage(&script("", false, seen)).await?;
        }
        Err(SandboxError::other(format_args!(
            "`{id}` at {service} lost track of the work, so its outcome is unknown; \
             check before you repeat it"
        )))
    }

    /// Sits out a short outage, since giving up would end work that is under way.
    async fn ask_through_outage(&self, code: &str) -> Result<Reply, SandboxError> {
        let mut down_since = None;
        loop {
            match self.ask(code).await {
                Err(error)
                    if error.kind() == SandboxErrorKind::Transient
                        && down_since.get_or_insert_with(Instant::now).elapsed() < GRACE =>
                {
                    sleep(Duration::from_secs(1)).await;
                }
                settled => return settled,
            }
        }
    }
}

/// Ends the job of this name, or keeps it from starting.
struct CancelOnDrop<M: Transport>(Option<(Remote<M>, String)>);

impl<M: Transport> Drop for CancelOnDrop<M> {
    fn drop(&mut self) {
        let (Some((remote, name)), Ok(runtime)) =
            (self.0.take(), tokio::runtime::Handle::try_current())
        else {
            return;
        };
        let job = quote(&format!("{}/{name}", remote.transport.scratch()));
        let script = format!(
            r#"rm -f -- {job}.input*; mkdir -p -- {job} && cd -- {job} && : >stop && [ -s group ] && kill -9 -- "-$(<group)" &&
            for _ in {{1..50}}; do [ -s status ] && break; sleep 0.1; done; true"#
        );
        let under_way = Cancelling::new(remote.id.clone());
        runtime.spawn(async move {
            if !matches!(timeout(CANCEL_TIMEOUT, remote.run(&script)).await, Ok(Ok(_))) {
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
            if let Some(at) = ids.iter().position(|id| *id == self.0) {
                ids.swap_remove(at);
            }
        });
    }
}
