//! The isolated and the host shell: real processes.

use std::io;
use std::pin::pin;
use std::process::Stdio;
use std::time::Duration;

use futures_util::future::{join3, maybe_done};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use super::capture::Capture;
use super::isolation::Cleanup;
use super::launch::Launch;
use super::launcher::Launcher;
use crate::sandbox::OutputStream::{Stderr, Stdout};
use crate::sandbox::providers::machine::disk::Mount;
use crate::sandbox::providers::machine::{platform, unblock};
use crate::sandbox::providers::script;
use crate::sandbox::providers::script::{Environment, quote};
use crate::sandbox::{Command, CommandOutput, SandboxError};
use crate::types::SandboxId;
use crate::util::text::excerpt;
use crate::util::watchdog::Watchdog;

/// The program comes through a pipe: an argument's size is limited, and other users can read one.
const RUN_INPUT: &str = r#"eval "$(</dev/stdin)""#;
/// How long a process that escaped the watchdog can hold the output open.
const GRACE: Duration = Duration::from_secs(1);
/// The exit status after `SIGKILL`.
const KILLED: i32 = 137;
/// How long the watchdog takes to end a dropped command.
const TIME_TO_DIE: Duration = Duration::from_millis(100);

pub(super) struct Processes {
    pub(super) id: SandboxId,
    pub(super) mount: Mount,
    pub(super) env: Environment,
    pub(super) launcher: Launcher,
}

impl Processes {
    pub(super) async fn run(
        &self,
        command: &Command,
        stop: impl Future<Output = ()>,
    ) -> Result<CommandOutput, SandboxError> {
        let env = script::environment(command, &self.env)?;
        let (mount, id) = (self.mount.clone(), self.id.clone());
        unblock(move || mount.check_alive(&id)).await?;
        run(&self.launcher, command, &env, stop).await
    }
}

pub(super) async fn probe(launcher: &Launcher) -> Result<(), SandboxError> {
    if run(launcher, &Command::new(""), &Environment::new(), std::future::pending())
        .await?
        .timed_out
    {
        return Err(SandboxError::transient("the shell did not start in time"));
    }
    Ok(())
}

async fn run(
    launcher: &Launcher,
    command: &Command,
    env: &Environment,
    stop: impl Future<Output = ()>,
) -> Result<CommandOutput, SandboxError> {
    let preparer = launcher.clone();
    let (launch, cleanup) = unblock(move || preparer.prepare()).await?;
    let mut unfinished = CleanupOnDrop(cleanup);
    let mut why_ended = None;
    let stop = async {
        let Some(cleanup) = &unfinished.0 else { return stop.await };
        tokio::select! {
            () = stop => {}
            why = cleanup.protection_lost() => why_ended = Some(why),
        }
    };
    let mut output = supervise(launcher, launch, command, env, stop).await?;
    if why_ended.is_some() {
        output = CommandOutput::exited(KILLED, output.stdout, output.stderr);
    }
    if let Some(cleanup) = unfinished.0.take() {
        output.hint = why_ended.or(unblock(move || io::Result::Ok(cleanup.run())).await?);
    }
    Ok(output)
}

/// For a command that is cancelled.
struct CleanupOnDrop(Option<Cleanup>);

impl Drop for CleanupOnDrop {
    fn drop(&mut self) {
        if let (Some(cleanup), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn_blocking(move || {
                std::thread::sleep(TIME_TO_DIE);
                cleanup.run()
            });
        }
    }
}

async fn supervise(
    launcher: &Launcher,
    mut launch: Launch,
    command: &Command,
    env: &Environment,
    stop: impl Future<Output = ()>,
) -> Result<CommandOutput, SandboxError> {
    let program = program(command, launch.env.iter().chain(env));
    let bash = launch.bash.args(["-c", RUN_INPUT, "bash"]);
    bash.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (mut child, watchdog) = Watchdog::spawn(bash, 0)
        .map_err(|error| SandboxError::transient(format_args!("cannot start a shell: {error}")))?;
    let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
    let ((mut input, mut output), errors) =
        pipes.ok_or(io::Error::other("the shell has no pipes"))?;

    let mut stdout = Capture::default();
    let mut stderr = Capture::default();
    let mut started = false;
    let status = {
        let send = async move { input.write_all(program.as_bytes()).await };
        let receive = async {
            started = output.read_u8().await.is_ok();
            drain(output, &mut stdout, |it| command.emit(Stdout, it)).await;
        };
        let receive_errors = drain(errors, &mut stderr, |it| command.emit(Stderr, it));
        let mut streams = pin!(maybe_done(join3(send, receive, receive_errors)));
        let mut exit = pin!(async {
            tokio::select! {
                status = timeout(command.timeout, child.wait()) => status.ok(),
                () = stop => None,
            }
        });
        let status = tokio::select! {
            status = &mut exit => status,
            () = &mut streams => exit.await,
        };
        watchdog.end_tree().await?;
        _ = timeout(GRACE, streams).await;
        status
    };

    let (stdout, stderr) = (stdout.text(), stderr.text());
    let Some(status) = status else { return Ok(CommandOutput::timed_out(stdout, stderr)) };
    if !started {
        return Err(launcher.cannot_start(excerpt(stderr.trim(), 500)));
    }
    let status = status?;
    let code = status.code().unwrap_or_else(|| 128 + platform::signal(status).unwrap_or_default());
    Ok(CommandOutput::exited(code, stdout, stderr))
}

/// The braces keep a program that was cut short from running at all. The first byte of output tells
/// a shell that could not start from a script that failed.
fn program<'a>(command: &Command, env: impl Iterator<Item = (&'a String, &'a String)>) -> String {
    let exports: String =
        env.map(|(name, value)| format!("export {name}={}; ", quote(value))).collect();
    let enter = script::enter_directory(command);
    let script = quote(&command.script);
    format!("{{ printf .; exec </dev/null; {exports}{enter}eval -- {script}; }}")
}

async fn drain(mut stream: impl AsyncRead + Unpin, capture: &mut Capture, emit: impl Fn(&[u8])) {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(length @ 1..) = stream.read(&mut buffer).await {
        capture.push(&buffer[..length]);
        emit(&buffer[..length]);
    }
}
