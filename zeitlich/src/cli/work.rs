//! The commands that set runs going, or end them.

use std::fmt::Display;
use std::io::{self, Read};
use std::pin::pin;
use std::slice;
use std::time::Duration;

use super::args::{Fork, Item, Place, Run, Task};
use super::models::ModelChoice;
use super::progress::Progress;
use super::settings::Settings;
use super::watch::watch;
use super::worker;
use super::{Problem, Program, report, terminal};
use crate::letter::Decision;
use crate::request::MAX_PROMPT_BYTES;
use crate::sandbox::Local;
use crate::{Error, EventKind, RunFilter, RunInfo, RunRequest, Runtime};

/// How long `cancel` leaves a run to Temporal's workers before it becomes one.
const WORKERS_WAIT: Duration = Duration::from_secs(3);

pub(super) async fn run(program: &Program, run: Run, json: bool) -> Result<u8, Problem> {
    let Run { task, thread, place, copy, mut agent } = run;
    program.check_sandbox_flags(copy.is_some())?;
    let mut settings = Settings::given(program, &task.equipment, place)?;
    if let Some(run) = started_before(program, &task).await? {
        return repeat(program, run, task, json).await;
    }
    if let Some(last) = last_run(program, thread.as_deref()).await? {
        Settings::check_but_model(&last.metadata).map_err(Error::Setup)?;
        settings = settings.or(Settings::of(&last.metadata));
        agent = agent.or((!program.is_built_in()).then_some(last.agent));
    }
    settings.check_hosted(copy.is_some()).map_err(Problem::Usage)?;
    settings.check_mcp_file().map_err(Problem::Usage)?;
    let agent = program.agent(agent, &settings)?;
    let mut request = request(task, &settings)?;
    if let Some(directory) = copy {
        request = request.sandbox_options(Local::copy_of(program.directory("--copy", &directory)?));
    }
    if let Some(thread) = thread {
        request = request.continue_thread(thread);
    }
    let runtime = program.open_for_new_runs(&settings).await?;
    watch(program, &runtime, runtime.start_named(&agent, request), json).await
}

pub(super) async fn fork(program: &Program, fork: Fork, json: bool) -> Result<u8, Problem> {
    let Fork { run, turn, task } = fork;
    let given = Settings::given(program, &task.equipment, Place::default())?;
    if let Some(run) = started_before(program, &task).await? {
        return repeat(program, run, task, json).await;
    }
    let source = read(program, &run).await?;
    Settings::check_but_model(&source.metadata).map_err(Error::Setup)?;
    let stored = Settings::of(&source.metadata);
    let turn = turn.unwrap_or(source.turns);
    stored.check_can_fork(&source, turn).map_err(Problem::Usage)?;
    let settings = given.or(stored);
    settings.check_hosted(false).map_err(Problem::Usage)?;
    let request = request(task, &settings)?.fork_run(run, turn);
    let runtime = program.open_for_new_runs(&settings).await?;
    watch(program, &runtime, runtime.start_named(&source.agent, request), json).await
}

pub(super) async fn resume(
    program: &Program,
    run: Option<String>,
    model: Option<ModelChoice>,
    json: bool,
) -> Result<u8, Problem> {
    if let Some(run) = run {
        let run = read(program, &run).await?;
        return resume_one(&program.replacing(model, slice::from_ref(&run)), run, json).await;
    }
    let registry = program.registry()?;
    let mut runs = program.open(&Settings::default()).await?.resumable_or_overdue().await?;
    runs.retain(|run| registry.agent(&run.agent).is_ok());
    let program = &program.replacing(model, &runs);
    if runs.is_empty() {
        terminal::note(
            "no run is interrupted or stalled; `runs` shows whether one waits for input\n",
        );
    }
    let mut first_trouble = 0;
    for run in runs {
        let status = match resume_one(program, run, json).await {
            Ok(_) if super::watch::was_interrupted() => return Ok(report::CANCELLED),
            Ok(status) => status,
            Err(Problem::Library(Error::RunActive(_))) => 0,
            Err(problem) => problem.report(json),
        };
        first_trouble = if first_trouble == 0 { status } else { first_trouble };
    }
    Ok(first_trouble)
}

async fn resume_one(program: &Program, run: RunInfo, json: bool) -> Result<u8, Problem> {
    let runtime = reopen(program, &run).await?;
    watch(program, &runtime, runtime.resume(run.run_id), json).await
}

pub(super) async fn decide(
    program: &Program,
    on: Item,
    decision: Decision,
    json: bool,
) -> Result<u8, Problem> {
    let run = read(program, &on.run).await?;
    let item = on.item.map_or_else(|| super::decide::only_item(&run, &decision), Ok)?;
    let runtime = reopen(program, &run).await?;
    runtime.check_root(&run.run_id).await?;
    match watch(program, &runtime, runtime.decide(run.run_id, &item, decision), json).await {
        Err(Problem::Library(why @ Error::Request(_))) => Err(Problem::NotPending(why.to_string())),
        other => other,
    }
}

/// Unlike `resume`, this waits for a run that another process is working on.
async fn repeat(program: &Program, run: RunInfo, task: Task, json: bool) -> Result<u8, Problem> {
    let program = &program.replacing(ModelChoice::of(&task.equipment.model), slice::from_ref(&run));
    let runtime = reopen(program, &run).await?;
    let request = request(task, &Settings::default())?;
    watch(program, &runtime, runtime.start_named(&run.agent, request), json).await
}

/// A runtime with the settings that `run` was started with.
async fn reopen(program: &Program, run: &RunInfo) -> Result<Runtime, Error> {
    let stored = Settings::of(&run.metadata);
    if run.status.has_ended() {
        return program.open(&stored.without_model()).await;
    }
    Settings::check_but_model(&run.metadata).map_err(Error::Setup)?;
    let model = program.replacement_in(&run.run_id);
    if program.servers.is_some() && model.is_some() && model != stored.model {
        terminal::note(
            "--model holds for the steps that this process takes, not for other workers\n",
        );
    }
    program.open(&Settings { model: model.or(stored.model), ..stored }).await
}

pub(super) async fn cancel(program: &Program, run: &str, json: bool) -> Result<u8, Problem> {
    let settings = Settings::of(&read(program, run).await?.metadata).without_model();
    let runtime = program.open(&settings).await?;
    let mut cancelled = pin!(async {
        let (mut handle, mut progress) =
            (runtime.begin_cancel(&run.into()).await?, Progress::default());
        // A provider that is out of reach holds the clean-up for minutes.
        while let Some(event) = handle.next_event().await {
            if matches!(event.kind, EventKind::Retrying { .. }) {
                progress.show(event);
            }
        }
        let outcome = handle.outcome().await?;
        if json {
            terminal::print_json(&report::json(&outcome))?;
        }
        report::summary(&outcome, None);
        Ok(0)
    });
    match tokio::time::timeout(WORKERS_WAIT, &mut cancelled).await {
        Ok(status) => status,
        Err(_) => worker::work_during(program, cancelled).await,
    }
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
