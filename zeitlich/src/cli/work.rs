//! The commands that set runs going, or end them.

use std::io::{self, Read};
use std::pin::pin;

use futures_util::FutureExt;

use super::args::{Fork, Run, Task};
use super::progress::Progress;
use super::settings::{ModelChoice, Settings};
use super::{Problem, Program, report, terminal};
use crate::request::MAX_PROMPT_BYTES;
use crate::sandbox::Local;
use crate::{Error, Exit, RunFilter, RunHandle, RunInfo, RunRequest, RunStatus, Runtime};

pub(super) async fn run(program: &Program, run: Run, json: bool) -> Result<u8, Problem> {
    let Run { task, thread, workspace, copy, agent } = run;
    if !program.is_built_in() && (workspace.is_some() || copy.is_some() || task.shell.is_some()) {
        let problem = "--workspace, --copy and --shell are for the built-in coding agent";
        return Err(Problem::Usage(problem.to_owned()));
    }
    let workspace = workspace.map(|path| program.directory("--workspace", &path)).transpose()?;
    let settings = Settings { model: task.model.clone(), workspace, shell: task.shell };
    let agent = program.agent(agent, &settings)?;
    let mut request = request(task, &settings)?;
    if let Some(directory) = copy {
        request = request.sandbox_options(Local::copy_of(program.directory("--copy", &directory)?));
    }
    if let Some(thread) = thread {
        request = request.continue_thread(thread);
    }
    let runtime = program.open(&settings).await?;
    watch(program, &runtime, runtime.start_named(&agent, request), json).await
}

pub(super) async fn fork(program: &Program, fork: Fork, json: bool) -> Result<u8, Problem> {
    let Fork { run, turn, task } = fork;
    let source = read(program, &run).await?;
    let stored = Settings::of(&source.metadata);
    if stored.workspace.is_some() {
        return Err(Problem::Usage(format!(
            "the run `{run}` worked in its directory itself, so its earlier files are gone; \
             start runs that you may want to fork with --copy"
        )));
    }
    let (model, shell) = (task.model.clone().or(stored.model), task.shell.or(stored.shell));
    let settings = Settings { model, workspace: None, shell };
    let request = request(task, &settings)?.fork_run(run, turn.unwrap_or(source.turns));
    let runtime = program.open(&settings).await?;
    watch(program, &runtime, runtime.start_named(&source.agent, request), json).await
}

pub(super) async fn resume(
    program: &Program,
    run: Option<String>,
    model: Option<ModelChoice>,
    json: bool,
) -> Result<u8, Problem> {
    if let Some(run) = run {
        return resume_one(program, read(program, &run).await?, model, json).await;
    }
    let registry = program.registry()?;
    let open = RunFilter::new().open().limit(u32::MAX);
    let mut runs = program.open(&Settings::default()).await?.runs(open).await?;
    runs.retain(|run| run.status != RunStatus::Running && registry.agent(&run.agent).is_ok());
    if runs.is_empty() {
        terminal::note("no run is interrupted or stalled\n");
    }
    let mut first_trouble = 0;
    for run in runs.into_iter().rev() {
        let status = match resume_one(program, run, model.clone(), json).await {
            Ok(report::CANCELLED) => return Ok(report::CANCELLED),
            Ok(status) => status,
            Err(Problem::Library(Error::RunActive(_))) => 0,
            Err(problem) => problem.report(json),
        };
        first_trouble = if first_trouble == 0 { status } else { first_trouble };
    }
    Ok(first_trouble)
}

async fn resume_one(
    program: &Program,
    run: RunInfo,
    model: Option<ModelChoice>,
    json: bool,
) -> Result<u8, Problem> {
    let stored = Settings::of(&run.metadata);
    let settings = match run.status {
        RunStatus::Interrupted | RunStatus::Stopped(Exit::Stalled(_)) => {
            Settings { model: model.or(stored.model), ..stored }
        }
        _ => stored.without_model(),
    };
    let runtime = program.open(&settings).await?;
    watch(program, &runtime, runtime.resume(run.run_id), json).await
}

pub(super) async fn cancel(program: &Program, run: &str, json: bool) -> Result<u8, Problem> {
    let settings = Settings::of(&read(program, run).await?.metadata).without_model();
    let outcome = program.open(&settings).await?.cancel(run).await?;
    if json {
        terminal::print_json(&report::json(&outcome))?;
    }
    report::summary(&outcome, None);
    Ok(0)
}

async fn read(program: &Program, run: &str) -> Result<RunInfo, Error> {
    program.open(&Settings::default()).await?.run_info(run).await
}

fn request(task: Task, settings: &Settings) -> Result<RunRequest, Problem> {
    let prompt = if task.prompt == "-" { prompt_from_stdin()? } else { task.prompt };
    let mut request = settings.store(RunRequest::new(prompt));
    if let Some(id) = task.id {
        request = request.id(id);
    }
    Ok(task.max_turns.into_iter().fold(request, RunRequest::max_turns))
}

fn prompt_from_stdin() -> Result<String, Problem> {
    // Reading a little past the limit is enough to have the prompt refused.
    let prompt =
        io::read_to_string(io::stdin().take(MAX_PROMPT_BYTES as u64 + 4)).map_err(|error| {
            Problem::Usage(format!("cannot read the prompt: {error}; send at most 32 MiB of UTF-8"))
        })?;
    Ok(prompt.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

/// Shows a run until it rests. Ctrl-C cancels it, and a second one stops waiting for that.
async fn watch(
    program: &Program,
    runtime: &Runtime,
    start: impl Future<Output = Result<RunHandle, Error>>,
    json: bool,
) -> Result<u8, Problem> {
    let mut interrupt = pin!(tokio::signal::ctrl_c().fuse());
    // The first poll installs the handler, which has to be there before the run is.
    let _ = interrupt.as_mut().now_or_never();
    let mut handle = start.await?;
    let run = handle.run_id().clone();
    terminal::note(format_args!("run {run} on thread {}\n", handle.thread_id()));
    let (mut progress, mut cancelling) = (Progress::default(), false);
    loop {
        tokio::select! {
            biased;
            Ok(()) = &mut interrupt => {
                if std::mem::replace(&mut cancelling, true) {
                    progress.line(format_args!("the clean-up is left for `resume {run}`"));
                    return Ok(report::CANCELLED);
                }
                interrupt.set(tokio::signal::ctrl_c().fuse());
                progress.line("cancelling; press Ctrl-C again to stop waiting");
                handle.cancel().await?;
            }
            event = handle.next_event() => match event {
                Some(event) => progress.show(event),
                None => break,
            },
        }
    }
    let answer_is_shown = progress.finish();
    let outcome = handle.outcome().await?;
    let files = runtime.run_info(&run).await.ok().and_then(|run| program.files(&run));
    report::print(&outcome, files, answer_is_shown, json)
}
