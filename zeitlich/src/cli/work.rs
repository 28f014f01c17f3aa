//! The commands that set runs going, or end them.

use std::fmt::Display;
use std::io::{self, Read};

use super::args::{Fork, Run, Task};
use super::settings::{ModelChoice, Settings};
use super::watch::watch;
use super::{Problem, Program, report, terminal};
use crate::request::MAX_PROMPT_BYTES;
use crate::sandbox::Local;
use crate::{Error, Exit, RunFilter, RunInfo, RunRequest, RunStatus, Runtime};

pub(super) async fn run(program: &Program, run: Run, json: bool) -> Result<u8, Problem> {
    let Run { task, thread, workspace, copy, mut agent } = run;
    program.check_sandbox_flags(workspace.is_some() || copy.is_some() || task.shell.is_some())?;
    let workspace = workspace.map(|path| program.directory("--workspace", &path)).transpose()?;
    if let Some(run) = started_before(program, &task).await? {
        return repeat(program, run, task, json).await;
    }
    let mut settings = Settings { model: task.model.clone(), workspace, shell: task.shell };
    if let Some(last) = last_run(program, thread.as_deref()).await? {
        settings = settings.or(Settings::of(&last.metadata));
        agent = agent.or((!program.is_built_in()).then_some(last.agent));
    }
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
    program.check_sandbox_flags(task.shell.is_some())?;
    if let Some(run) = started_before(program, &task).await? {
        return repeat(program, run, task, json).await;
    }
    let source = read(program, &run).await?;
    let stored = Settings::of(&source.metadata);
    if stored.workspace.is_some() {
        return Err(Problem::Usage(format!(
            "the run `{run}` worked in its directory itself, so its earlier files are gone; \
             start runs that you may want to fork with --copy"
        )));
    }
    let settings = Settings { model: task.model.clone(), workspace: None, shell: task.shell };
    let settings = settings.or(stored);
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
    let runtime = reopen(program, &run, model).await?;
    watch(program, &runtime, runtime.resume(run.run_id), json).await
}

/// Unlike `resume`, this waits for a run that another process is working on.
async fn repeat(program: &Program, run: RunInfo, task: Task, json: bool) -> Result<u8, Problem> {
    let runtime = reopen(program, &run, task.model.clone()).await?;
    let request = request(task, &Settings::default())?;
    watch(program, &runtime, runtime.start_named(&run.agent, request), json).await
}

/// A runtime with the settings that `run` was started with.
async fn reopen(
    program: &Program,
    run: &RunInfo,
    model: Option<ModelChoice>,
) -> Result<Runtime, Error> {
    let stored = Settings::of(&run.metadata);
    let settings = match run.status {
        RunStatus::Running | RunStatus::Interrupted | RunStatus::Stopped(Exit::Stalled(_)) => {
            Settings { model: model.or(stored.model), ..stored }
        }
        RunStatus::Stopped(_) => stored.without_model(),
    };
    program.open(&settings).await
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

async fn started_before(program: &Program, task: &Task) -> Result<Option<RunInfo>, Error> {
    let Some(id) = &task.id else { return Ok(None) };
    match read(program, id).await {
        Err(Error::UnknownRun(_)) => Ok(None),
        run => run.map(Some),
    }
}

async fn last_run(program: &Program, thread: Option<&str>) -> Result<Option<RunInfo>, Error> {
    let Some(thread) = thread else { return Ok(None) };
    let runtime = program.open(&Settings::default()).await?;
    let last = runtime.runs(RunFilter::new().on_thread(thread).limit(1)).await?.pop();
    if last.is_none() {
        runtime.thread(thread).await?;
    }
    Ok(last)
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
    let refuse = |why: &dyn Display| {
        let limit = MAX_PROMPT_BYTES >> 20;
        Problem::Usage(format!("cannot read the prompt: {why}; send at most {limit} MiB of UTF-8"))
    };
    let mut bytes = Vec::new();
    let read = io::stdin().take(MAX_PROMPT_BYTES as u64 + 1).read_to_end(&mut bytes);
    if read.map_err(|error| refuse(&error))? > MAX_PROMPT_BYTES {
        return Err(refuse(&"it is too long"));
    }
    let prompt = String::from_utf8(bytes).map_err(|error| refuse(&error))?;
    Ok(prompt.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}
