//! `run` and `fork`: working out what a new run is started with.

use std::fmt::Display;
use std::io::{self, Read};

use super::access::Offer;
use super::args::{Fork, Place, Run, Task};
use super::earlier::{self, Earlier};
use super::settings::Settings;
use super::watch::{Watched, watch};
use super::{CliError, Program, conversation, keyboard, work};
use crate::execution::request::MAX_PROMPT_BYTES;
use crate::sandbox::Local;
use crate::{Error, RunInfo, RunRequest, Runtime, ThreadId};

pub(super) async fn run(program: &Program, run: Run, json: bool) -> Result<u8, CliError> {
    let Run { prompt, task, thread, continues, place, copy, agent } = run;
    program.check_sandbox_flags(copy.is_some())?;
    let program = &program.offering(Offer::of(&task.equipment.access)?)?;
    let mut settings = Settings::given(program, &task.equipment, place)?;
    settings.copy_of = copy.map(|path| program.directory("--copy", &path)).transpose()?;
    if prompt.is_none() && (json || task.id.is_some() || !keyboard::is_there()) {
        return Err(CliError::Usage(
            "give a prompt, or - to read it from stdin; a conversation needs a terminal, and \
             takes neither --json nor --id"
                .to_owned(),
        ));
    }
    if let Some(run) = started_before(program, &task).await? {
        return repeat(program, run, prompt.unwrap_or_default(), task, json).await;
    }
    let earlier = match thread {
        Some(id) => Some(earlier::named(program, &id).await?),
        None if continues => Some(earlier::latest(program, &settings).await?),
        None => None,
    };
    let (thread, last_run) = earlier.map(|Earlier { thread, last_run }| (thread, last_run)).unzip();
    let last_run = last_run.flatten();
    let settings = complete(program, settings, &task, last_run.as_ref())?;
    let agent = agent.or(last_run.filter(|_| !program.is_built_in()).map(|run| run.agent));
    let agent = program.agent(agent, &settings)?;
    let program = program.trusting(&settings.access)?;
    let prompt = prompt.map(read_prompt).transpose()?;
    let runtime = program.open_for_new_runs(&settings).await?;
    let mut runs = NewRuns { program, runtime, agent, settings, task, thread };
    match prompt {
        Some(prompt) => Ok(runs.start(prompt, json).await?.status),
        None => conversation::hold(runs).await,
    }
}

/// Starts runs with the same settings, one after another on one thread.
pub(super) struct NewRuns {
    program: Program,
    runtime: Runtime,
    agent: String,
    settings: Settings,
    task: Task,
    /// None until the first run has made it.
    pub(super) thread: Option<ThreadId>,
}

impl NewRuns {
    pub(super) async fn start(&mut self, prompt: String, json: bool) -> Result<Watched, CliError> {
        let mut request = request(prompt, &self.task, &self.settings);
        if let Some(thread) = &self.thread {
            request = request.continue_thread(thread);
        }
        // Every run says so, since the thread's first may have ended before it had its copy.
        if let Some(directory) = &self.settings.copy_of {
            request = request.sandbox_options(Local::copy_of(directory));
        }
        let start = self.runtime.start_named(&self.agent, request);
        let watched = watch(&self.program, &self.runtime, start, json).await?;
        self.thread = Some(watched.thread.clone());
        Ok(watched)
    }

    /// Where the built-in agent works, in words.
    pub(super) fn place(&self) -> Option<String> {
        let Settings { workspace, copy_of, sandbox, .. } = &self.settings;
        let place = match (workspace, copy_of, sandbox) {
            (Some(directory), ..) => format!("in {directory}"),
            (_, Some(directory), _) => format!("on a copy of {directory}"),
            (.., Some(sandbox)) if sandbox.is_hosted() => format!("at {sandbox}"),
            _ => "in a sandbox of its own; `--workspace .` gives it this directory".to_owned(),
        };
        self.program.is_built_in().then_some(place)
    }
}

pub(super) async fn fork(program: &Program, fork: Fork, json: bool) -> Result<u8, CliError> {
    let Fork { run, prompt, turn, task } = fork;
    let program = &program.offering(Offer::of(&task.equipment.access)?)?;
    let given = Settings::given(program, &task.equipment, Place::default())?;
    if let Some(run) = started_before(program, &task).await? {
        return repeat(program, run, prompt, task, json).await;
    }
    let source = work::read(program, &run).await?;
    let settings = complete(program, given, &task, Some(&source))?;
    let turn = turn.unwrap_or(source.turns);
    settings.check_can_fork(&source, turn).map_err(CliError::Usage)?;
    let program = &program.trusting(&settings.access)?;
    let request = request(read_prompt(prompt)?, &task, &settings).fork_run(run, turn);
    let runtime = program.open_for_new_runs(&settings).await?;
    Ok(watch(program, &runtime, runtime.start_named(&source.agent, request), json).await?.status)
}

/// Fills in what the flags leave open: from the run before, and then from the defaults.
fn complete(
    program: &Program,
    mut settings: Settings,
    task: &Task,
    before: Option<&RunInfo>,
) -> Result<Settings, CliError> {
    if let Some(before) = before {
        Settings::check_but_model(&before.metadata).map_err(Error::Setup)?;
        let mut earlier = Settings::of(&before.metadata);
        if task.no_ask {
            (earlier.ask, earlier.allow) = (false, Vec::new());
        }
        earlier.access.internet &= !task.no_internet;
        settings = settings.or(earlier);
    }
    settings.settle(program)
}

/// Unlike `resume`, this waits for a run that another process is working on.
async fn repeat(
    program: &Program,
    run: RunInfo,
    prompt: String,
    task: Task,
    json: bool,
) -> Result<u8, CliError> {
    let model = super::ModelChoice::of(&task.equipment.model);
    let program = &work::trusting(&program.replacing(model, std::slice::from_ref(&run)), &run)?;
    let runtime = work::reopen(program, &run).await?;
    let request = request(read_prompt(prompt)?, &task, &Settings::default());
    Ok(watch(program, &runtime, runtime.start_named(&run.agent, request), json).await?.status)
}

async fn started_before(program: &Program, task: &Task) -> Result<Option<RunInfo>, Error> {
    let Some(id) = &task.id else { return Ok(None) };
    match work::read(program, id).await {
        Err(Error::UnknownRun(_)) => Ok(None),
        run => run.map(Some),
    }
}

fn request(prompt: String, task: &Task, settings: &Settings) -> RunRequest {
    let mut request = settings.store(RunRequest::new(prompt));
    if let Some(directory) = earlier::current_directory() {
        request = request.metadata(earlier::STARTED_IN, directory);
    }
    if let Some(id) = &task.id {
        request = request.id(id);
    }
    task.max_turns.into_iter().fold(request, RunRequest::max_turns)
}

fn read_prompt(argument: String) -> Result<String, CliError> {
    if argument != "-" {
        return Ok(argument);
    }
    let refuse = |why: &dyn Display| {
        let limit = MAX_PROMPT_BYTES >> 20;
        CliError::Usage(format!("cannot read the prompt: {why}; send at most {limit} MiB of UTF-8"))
    };
    let mut bytes = Vec::new();
    let read = io::stdin().take(MAX_PROMPT_BYTES as u64 + 1).read_to_end(&mut bytes);
    if read.map_err(|error| refuse(&error))? > MAX_PROMPT_BYTES {
        return Err(refuse(&"it is too long"));
    }
    let prompt = String::from_utf8(bytes).map_err(|error| refuse(&error))?;
    Ok(prompt.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}
