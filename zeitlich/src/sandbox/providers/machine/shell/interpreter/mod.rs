//! The virtual shell: bashkit's interpreter, in this process.

mod awk;
mod files;
mod growth;
mod guard;
mod memory;
mod meter;
mod moves;

use std::future::ready;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;
use std::{io, thread};

use bashkit::{Bash, LimitExceeded};
use growth::MemoryGrowth;
use guard::Shells;
use tokio_util::sync::CancellationToken;

use super::capture::Capture;
use crate::sandbox::OutputStream::{Stderr, Stdout};
use crate::sandbox::providers::machine::disk::{Disk, Mount};
use crate::sandbox::providers::machine::unblock;
use crate::sandbox::providers::script;
use crate::sandbox::providers::script::Environment;
use crate::sandbox::{Command, CommandOutput, Exec, OutputStream, SandboxError};
use crate::types::SandboxId;
use crate::util::sync::lock;

/// The interpreter recurses with the script, and a stack overflow would end the process.
const STACK_SIZE: usize = 32 << 20;
/// The interpreter adds its time-out to the time of day, which must not overflow.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 60 * 60);
/// Left alone, the interpreter waits for background jobs.
const END_JOBS: &str = "trap 'kill -9 $(jobs -p) 2>/dev/null' EXIT; ";
/// The exit status of a process that the system ends for lack of memory.
const KILLED: i32 = 137;
const TMP: &str = "/tmp";
/// That of the interpreter's user.
const HOME: &str = "/home/sandbox";

pub(crate) struct Interpreter {
    pub(crate) id: SandboxId,
    pub(crate) mount: Mount,
    /// What commands see as `/tmp`.
    pub(crate) tmp: Arc<dyn Disk>,
    /// What commands see as `HOME`.
    pub(crate) home: Arc<dyn Disk>,
    pub(crate) env: Environment,
}

/// One command, shared between its caller and the thread that runs it.
struct Execution {
    /// As the interpreter gets it.
    command: Command,
    workspace: Mount,
    tmp: Mount,
    home: Mount,
    stop: CancellationToken,
    /// What the script's shells look at to see a stop.
    flags: Mutex<Vec<Weak<AtomicBool>>>,
    growth: MemoryGrowth,
    stdout: Mutex<Capture>,
    stderr: Mutex<Capture>,
}

impl Exec for Interpreter {
    async fn exec(&self, command: &Command) -> Result<CommandOutput, SandboxError> {
        let env = script::environment(command, &self.env)?;
        let mut command = command.clone().timeout(command.timeout.min(LONGEST_TIMEOUT));
        command.script = [END_JOBS, &script::enter_directory(&command), &command.script].concat();
        command.env = env;
        command.env.entry("HOME".to_owned()).or_insert_with(|| HOME.to_owned());
        let execution = Arc::new(Execution {
            command,
            workspace: self.mount.clone(),
            tmp: Mount::new(Arc::clone(&self.tmp), TMP),
            home: Mount::new(Arc::clone(&self.home), HOME),
            stop: CancellationToken::new(),
            flags: Mutex::default(),
            growth: MemoryGrowth::default(),
            stdout: Mutex::default(),
            stderr: Mutex::default(),
        });
        let _stop_on_drop = execution.stop.drop_guard_ref();
        let (id, shared) = (self.id.clone(), Arc::clone(&execution));
        let work = unblock(move || {
            shared.workspace.check_alive(&id)?;
            shared.on_own_thread().map_err(SandboxError::from)
        });
        let exit_code =
            tokio::time::timeout(execution.command.timeout, work).await.unwrap_or(Ok(None))?;
        let stdout = lock(&execution.stdout).text();
        let stderr = lock(&execution.stderr).text();
        Ok(match exit_code {
            Some(code) => CommandOutput::exited(code, stdout, stderr),
            None => CommandOutput::timed_out(stdout, stderr),
        })
    }
}

impl Execution {
    /// Gives the exit status, or none if the command was stopped.
    ///
    /// A busy script never yields, so it gets a thread, and this one watches for the stop and
    /// the memory.
    fn on_own_thread(self: Arc<Self>) -> io::Result<Option<i32>> {
        let runtime = || tokio::runtime::Builder::new_current_thread().enable_time().build();
        let mut shell = Shells::outermost(&self);
        let watcher = runtime()?;
        let execution = Arc::clone(&self);
        let ended = self.stop.child_token();
        let end_on_drop = ended.clone().drop_guard();
        let worker = thread::Builder::new()
            .name("virtual-shell".to_owned())
            .stack_size(STACK_SIZE)
            .spawn(move || {
                let _end_on_drop = end_on_drop;
                Ok(runtime()?.block_on(execution.growth.during(execution.interpret(&mut shell))))
            })?;
        let is_too_large =
            watcher.block_on(ended.run_until_cancelled(self.growth.is_excessive())).is_some();
        if is_too_large {
            self.push(Stderr, memory::refusal("bash").as_bytes());
            self.stop.cancel();
        }
        for flag in lock(&self.flags).iter().filter_map(Weak::upgrade) {
            flag.store(true, Ordering::Relaxed);
        }
        // A script may be slow to notice, and a runtime cannot shut down while this thread waits.
        if self.stop.is_cancelled() {
            return Ok(is_too_large.then_some(KILLED));
        }
        worker.join().map_err(|_| io::Error::other("the virtual shell crashed"))?
    }

    /// Makes a stop reach what runs in `shell`.
    fn watch(&self, shell: &Bash) {
        let mut flags = lock(&self.flags);
        let flag = shell.cancellation_token();
        flags.retain(|it| it.strong_count() > 0);
        flags.push(Arc::downgrade(&flag));
        flag.store(self.stop.is_cancelled(), Ordering::Relaxed);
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
