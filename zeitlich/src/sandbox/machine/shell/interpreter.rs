//! The virtual shell: bashkit's interpreter, in this process.

use std::future::ready;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{io, thread};

use bashkit::{Bash, ExecutionLimits, InMemoryFs, LimitExceeded, MountableFs, SessionLimits};
use tokio_util::sync::CancellationToken;

use super::capture::Capture;
use super::interpreter_files::InterpreterFiles;
use super::interpreter_guard::{Unguarded, guarded};
use crate::SandboxId;
use crate::sandbox::OutputStream::{self, Stderr, Stdout};
use crate::sandbox::machine::disk::Mount;
use crate::sandbox::machine::unblock;
use crate::sandbox::script::{self, Environment};
use crate::sandbox::{Command, CommandOutput, Exec, SandboxError};
use crate::sync::lock;

/// The interpreter recurses with the script, and a stack overflow would end the process.
const STACK_SIZE: usize = 32 << 20;
/// The interpreter adds its time-out to the time of day, which must not overflow.
const LONGEST: Duration = Duration::from_secs(365 * 24 * 60 * 60);
/// A loop with an empty body in `awk` notices neither the time-out nor a stop. Only this ends it.
const LOOP_LIMIT: usize = 10_000_000;
/// Left alone, the interpreter waits for background jobs.
const END_JOBS: &str = "trap 'kill -9 $(jobs -p) 2>/dev/null' EXIT; ";

pub(crate) struct Interpreter {
    pub(crate) id: SandboxId,
    pub(crate) mount: Mount,
    pub(crate) env: Environment,
}

/// One command, shared between its caller and the thread that runs it.
struct Run {
    /// As the interpreter gets it.
    command: Command,
    mount: Mount,
    stop: CancellationToken,
    stdout: Mutex<Capture>,
    stderr: Mutex<Capture>,
}

impl Exec for Interpreter {
    async fn exec(&self, command: &Command) -> Result<CommandOutput, SandboxError> {
        let env = script::environment(command, &self.env)?;
        let mut command = command.clone().timeout(command.timeout.min(LONGEST));
        command.script = [END_JOBS, &script::enter_directory(&command), &command.script].concat();
        command.env = env;
        let run = Arc::new(Run {
            command,
            mount: self.mount.clone(),
            stop: CancellationToken::new(),
            stdout: Mutex::default(),
            stderr: Mutex::default(),
        });
        let _stop_on_drop = run.stop.drop_guard_ref();
        let (id, shared) = (self.id.clone(), Arc::clone(&run));
        let work = unblock(move || {
            shared.mount.check_alive(&id)?;
            shared.on_own_thread().map_err(SandboxError::from)
        });
        let exit_code =
            tokio::time::timeout(run.command.timeout, work).await.unwrap_or(Ok(None))?;
        let (stdout, stderr) = (lock(&run.stdout).text(), lock(&run.stderr).text());
        Ok(match exit_code {
            Some(code) => CommandOutput::exited(code, stdout, stderr),
            None => CommandOutput::timed_out(stdout, stderr),
        })
    }
}

impl Run {
    /// Gives the exit status, or none if the command was stopped.
    ///
    /// A busy script never yields, so it gets a thread, and this one watches for the stop.
    fn on_own_thread(self: Arc<Self>) -> io::Result<Option<i32>> {
        let runtime = || tokio::runtime::Builder::new_current_thread().enable_time().build();
        let (mut shell, watcher) = (self.shell()?, runtime()?);
        let cancelled: Arc<AtomicBool> = shell.cancellation_token();
        let (stop, ended) = (self.stop.clone(), self.stop.child_token());
        let end_on_drop = ended.clone().drop_guard();
        let worker = thread::Builder::new().stack_size(STACK_SIZE).spawn(move || {
            let _end_on_drop = end_on_drop;
            Ok(runtime()?.block_on(self.interpret(&mut shell)))
        })?;
        watcher.block_on(ended.cancelled());
        cancelled.store(true, Ordering::Relaxed);
        // A script may be slow to notice, and a runtime cannot shut down while this thread waits.
        if stop.is_cancelled() {
            return Ok(None);
        }
        worker.join().map_err(|_| io::Error::other("the virtual shell crashed"))?
    }

    fn shell(&self) -> io::Result<Bash> {
        let point = &*self.mount.point;
        let scratch = InMemoryFs::new();
        scratch.add_dir(point, 0o755);
        let files = MountableFs::new(Arc::new(scratch));
        let workspace = InterpreterFiles { mount: self.mount.clone(), stop: self.stop.clone() };
        files.mount(point, Arc::new(workspace)).map_err(io::Error::other)?;

        // The time-out bounds the work and the captures bound the output. Memory limits stay.
        let limits = ExecutionLimits::cli()
            .timeout(self.command.timeout)
            .max_loop_iterations(LOOP_LIMIT)
            .max_work_units(u64::MAX)
            .max_aggregate_input_bytes(u64::MAX)
            .max_live_intermediate_bytes(256 << 20)
            .max_stdout_bytes(usize::MAX)
            .max_stderr_bytes(usize::MAX);
        let files = Arc::new(files);
        let unguarded: Unguarded = Arc::new(move || {
            let builder = Bash::builder().fs(files.clone()).limits(limits.clone());
            builder.session_limits(SessionLimits::unlimited())
        });
        let builder = guarded(&unguarded, &self.mount).cwd(point);
        Ok(self
            .command
            .env
            .iter()
            .fold(builder, |builder, (name, value)| builder.env(name, value))
            .build())
    }

    fn push(&self, stream: OutputStream, bytes: &[u8]) {
        // The thread may outlive the call.
        if !self.stop.is_cancelled() {
            lock(if stream == Stdout { &self.stdout } else { &self.stderr }).push(bytes);
            self.command.emit(stream, bytes);
        }
    }

    async fn interpret(&self, shell: &mut Bash) -> Option<i32> {
        let keep = |stream, bytes: Vec<u8>| {
            self.push(stream, &bytes);
            ready(Ok(()))
        };
        let execution = shell
            .execute(&self.command.script)
            .stdout_fn(|bytes| keep(Stdout, bytes))
            .stderr_fn(|bytes| keep(Stderr, bytes));
        match self.stop.run_until_cancelled(execution.into_future()).await? {
            Ok(result) => Some(result.exit_code),
            Err(bashkit::Error::Cancelled) => None,
            Err(bashkit::Error::ResourceLimit(LimitExceeded::Timeout(_))) => None,
            Err(error) => {
                self.push(Stderr, format!("bash: {error}\n").as_bytes());
                Some(if matches!(error, bashkit::Error::Parse { .. }) { 2 } else { 1 })
            }
        }
    }
}
