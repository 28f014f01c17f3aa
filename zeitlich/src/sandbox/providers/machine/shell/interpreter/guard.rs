//! Builds the interpreter, with guards around those of its commands that could do harm.
//!
//! A guard takes the command's name. It can reach the command itself only in a shell of its own.

use std::future::ready;
use std::path::Path;
use std::sync::{Arc, Mutex};

use bashkit::hooks::{HookAction, ToolEvent};
use bashkit::{
    Bash, Builtin, BuiltinContext, ExecOptions, ExecResult, ExecutionLimits, FileSystem,
    SessionLimits,
};

use super::files::InterpreterFiles;
use super::memory::{self, LIMIT, METERED};
use super::meter::{Meter, with_outer_pipe};
use super::moves::MOVES;
use super::{Execution, awk};
use crate::sandbox::OutputStream::Stderr;
use crate::util::sync::lock;

/// What the interpreter itself may hold of pipes, expansions and redirections.
const BUFFER_LIMIT: u64 = 256 << 20;
/// `shuf` can print any amount from no input, and refuses only what is over its shell's limit.
const SHUF_LIMIT: usize = 24 << 20;
/// Each shell counts only its own recursion, and `xargs` and `awk` can start each other.
const MAX_DEPTH: usize = 4;

/// What all shells of one script share.
#[derive(Clone)]
pub(super) struct Shells {
    execution: Arc<Execution>,
    files: Arc<InterpreterFiles>,
    /// How many guards are around the next shell.
    depth: usize,
}

impl Shells {
    /// The shell for the script itself.
    pub(super) fn outermost(execution: &Arc<Execution>) -> Bash {
        let files = Arc::new(InterpreterFiles::new(Arc::clone(execution)));
        let shells = Self { execution: Arc::clone(execution), files: Arc::clone(&files), depth: 0 };
        shells.build(files, None, Path::new(&*execution.workspace.point), &execution.command.env)
    }

    fn build<'a>(
        &self,
        files: Arc<dyn FileSystem>,
        unguarded: Option<&str>,
        cwd: &Path,
        env: impl IntoIterator<Item = (&'a String, &'a String)>,
    ) -> Bash {
        // The time-out bounds the work and the captures bound the output.
        let limits = ExecutionLimits::cli()
            .timeout(self.execution.command.timeout)
            .max_work_units(u64::MAX)
            .max_aggregate_input_bytes(u64::MAX)
            .max_live_intermediate_bytes(BUFFER_LIMIT)
            .max_stdout_bytes(if unguarded == Some("shuf") { SHUF_LIMIT } else { usize::MAX })
            .max_stderr_bytes(usize::MAX);
        let shells = self.clone();
        let mut builder = Bash::builder()
            .fs(files)
            .cwd(cwd)
            .limits(limits)
            .session_limits(SessionLimits::unlimited())
            .before_tool(Box::new(move |call| shells.admit(call)));
        for (name, value) in env {
            builder = builder.env(name, value);
        }
        let guarded = METERED.iter().copied().chain(MOVES.iter().map(|it| it.command));
        for command in guarded.filter(|it| Some(*it) != unguarded) {
            let shells = Self { depth: self.depth + 1, ..self.clone() };
            builder = builder.builtin(command, Box::new(Guard { command, shells }));
        }
        let shell = builder.build();
        self.execution.watch(&shell);
        shell
    }

    fn admit(&self, call: ToolEvent) -> HookAction<ToolEvent> {
        let last_read = lock(&self.files.last_read).take();
        if memory::need_in_place(&call.name, &call.args, last_read) <= LIMIT {
            return HookAction::Continue(call);
        }
        let refusal = memory::refusal(&call.name);
        self.execution.push(Stderr, refusal.as_bytes());
        HookAction::Cancel(refusal)
    }
}

struct Guard {
    command: &'static str,
    shells: Shells,
}

impl Guard {
    fn check(&self, call: &BuiltinContext<'_>) -> Result<(), String> {
        if self.shells.depth > MAX_DEPTH {
            return Err(format!("commands start each other more than {MAX_DEPTH} levels deep"));
        }
        let allowed = MOVES.iter().find(|it| it.command == self.command);
        allowed.map_or(Ok(()), |it| it.check(call.args, call.cwd, &self.shells.files))
    }

    async fn run(
        &self,
        call: &BuiltinContext<'_>,
        meter: &Arc<Meter>,
    ) -> bashkit::Result<ExecResult> {
        let arguments = if awk::NAMES.contains(&self.command) {
            awk::stoppable(call.args, call.cwd, &**meter).await
        } else {
            call.args.to_vec()
        };
        let mut options = ExecOptions::new()
            .positional(arguments.iter().map(|argument| with_outer_pipe(argument)));
        if let Some(stdin) = call.stdin {
            // Each of the two shells has it as bytes and as text.
            meter.hold(4 * stdin.len() as u64)?;
            meter.count_input(stdin.as_bytes())?;
            options = options.stdin(stdin.clone());
        }
        let mut shell = self.shells.build(meter.clone(), Some(self.command), call.cwd, call.env);
        let stdout = Mutex::new(Vec::new());
        let stderr = Mutex::new(Vec::new());
        let keep = |output: &Mutex<Vec<u8>>, bytes: Vec<u8>| {
            lock(output).extend(&bytes);
            // Only the commands that this one starts can print more than was counted as input.
            let is_counted = !["rg", "xargs"].contains(&self.command);
            ready(
                meter.hold(if is_counted { 0 } else { 4 * bytes.len() as u64 }).map_err(Into::into),
            )
        };
        let script = format!("{} \"$@\"", self.command);
        let execution = shell.execute(&script).options(options);
        let ended =
            execution.stdout_fn(|it| keep(&stdout, it)).stderr_fn(|it| keep(&stderr, it)).await?;
        let [stdout, stderr] = [stdout, stderr].map(|it| std::mem::take(&mut *lock(&it)).into());
        Ok(ExecResult { stdout, stderr, exit_code: ended.exit_code, ..ExecResult::default() })
    }
}

#[async_trait::async_trait]
impl Builtin for Guard {
    async fn execute(&self, call: BuiltinContext<'_>) -> bashkit::Result<ExecResult> {
        let command = self.command;
        if let Err(refusal) = self.check(&call) {
            return Ok(ExecResult::err(format!("{command}: {refusal}\n"), 1));
        }
        let meter = Arc::new(Meter::new(Arc::clone(&call.fs), command, call.args));
        let result = self.run(&call, &meter).await;
        if meter.is_spent() { Ok(ExecResult::err(memory::refusal(command), 2)) } else { result }
    }
}
