//! `run` and `fork`: working out what a new run is started with.

use std::fmt::Display;
use std::io::{self, Read};

use super::access::Offer;
use super::earlier::{self, Earlier};
use super::flags::{Fork, PlaceFlags, Run, RunFlags};
use super::settings::{STARTED_IN, Settings};
use super::watch::{Watched, forget_interrupt, watch};
use super::{CliError, Program, keyboard, terminal, work, worker};
use crate::sandbox::Local;
use crate::{Error, RunInfo, RunRequest, Runtime, ThreadId};

pub(super) async fn run(program: &Program, run: Run, json: bool) -> Result<u8, CliError> {
    let Run { prompt, flags, thread, continues, place, copy, agent } = run;
    if copy.is_some() {
        program.check_takes_sandbox_flags()?;
    }
    let program = &program.offering(Offer::of(&flags.agent.access)?)?;
    let mut settings = program.settings(&flags.agent, place)?;
    settings.copy_of = copy.map(|path| program.named_directory("--copy", &path)).transpose()?;
    // A workflow holds no conversation, and may take no input.
    let prompt = match prompt {
        None if program.starts_a_workflow(agent.as_deref())? => Some("null".to_owned()),
        given => given,
    };
    if prompt.is_none() && (json || flags.id.is_some() || !keyboard::is_there()) {
        return Err(CliError::Usage(
            "give a prompt, or - to read it from stdin; a conversation needs a terminal, and \
             takes neither --json nor --id"
                .to_owned(),
        ));
    }
    if let Some(run) = started_before(program, &flags).await? {
        let mut request = repeated(&run, prompt.unwrap_or_default(), &flags, &settings)?;
        if let Some(id) = thread {
            request = request.continue_thread(earlier::named(program, &id).await?.thread);
        } else if continues {
            request = request.continue_thread(&run.thread_id);
        }
        let request = with_copy(request, &Settings::of(&run.metadata));
        return repeat(program, &run, agent.as_ref().unwrap_or(&run.agent), request, &flags, json)
            .await;
    }
    let earlier = match thread {
        Some(id) => Some(earlier::named(program, &id).await?),
        None if continues => Some(earlier::latest(program, &settings).await?),
        None => None,
    };
    let (thread, last_run) = earlier.map(|Earlier { thread, last_run }| (thread, last_run)).unzip();
    let last_run = last_run.flatten();
    let settings = complete(program, settings, &flags, last_run.as_ref())?;
    let agent = agent.or(last_run.filter(|_| !program.is_built_in()).map(|run| run.agent));
    let agent = program.agent(agent, &settings)?;
    if prompt.is_none() && program.describe()?.agent(&agent).is_some_and(|it| it.is_workflow) {
        let why =
            format!("`{agent}` is a workflow; give its input as JSON, or `null` if it takes none");
        return Err(CliError::Usage(why));
    }
    let program = program.trusting(&settings)?;
    let prompt = prompt.map(read_prompt).transpose()?;
    let runtime = program.open_for_new_runs(&settings).await?;
    let mut runs = NewRuns { program, runtime, agent, settings, flags, thread };
    match prompt {
        Some(prompt) => Ok(runs.start(prompt, json).await?.status),
        None => runs.converse().await,
    }
}

/// Starts runs with the same settings, one after another on one thread.
struct NewRuns {
    program: Program,
    runtime: Runtime,
    agent: String,
    settings: Settings,
    flags: RunFlags,
    /// None until the first run has made it.
    thread: Option<ThreadId>,
}

impl NewRuns {
    async fn start(&mut self, prompt: String, json: bool) -> Result<Watched, CliError> {
        let mut request = request(prompt, &self.flags, &self.settings);
        if let Some(thread) = &self.thread {
            request = request.continue_thread(thread);
        }
        let (request, Self { program, runtime, agent, flags, .. }) =
            (with_copy(request, &self.settings), &self);
        let watched = launch(program, runtime, agent, request, flags, json).await?;
        self.thread = Some(watched.thread.clone());
        Ok(watched)
    }

    /// One run for each message that is typed.
    async fn converse(mut self) -> Result<u8, CliError> {
        if let Some(place) = self.place() {
            terminal::note(format_args!("working {place}\n"));
        }
        terminal::note("Ctrl-C stops the agent, and Ctrl-D ends the conversation.\n");
        loop {
            let message = tokio::select! {
                message = keyboard::message("\nyou: ") => message,
                Ok(()) = tokio::signal::ctrl_c() => {
                    terminal::note("\n");
                    self.note_how_to_continue();
                    // The read of the terminal cannot be stopped, and would hold up an orderly exit.
                    worker::exit_at_once()
                }
            };
            let Some(prompt) = message else {
                self.note_how_to_continue();
                return Ok(0);
            };
            let watched = self.start(prompt, false).await?;
            // A run that has stalled or waits still holds the thread.
            if !watched.has_ended {
                return Ok(watched.status);
            }
            forget_interrupt();
        }
    }

    fn note_how_to_continue(&self) {
        if let Some(thread) = &self.thread {
            terminal::note(format_args!(
                "go on with `run --continue`, or `run --thread {thread}`\n"
            ));
        }
    }

    /// Where the built-in agent works, in words.
    fn place(&self) -> Option<String> {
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
    let Fork { run, prompt, turn, inexact, flags } = fork;
    let program = &program.offering(Offer::of(&flags.agent.access)?)?;
    let given = program.settings(&flags.agent, PlaceFlags::default())?;
    if let Some(first) = started_before(program, &flags).await? {
        let turn = turn.or(first.forked_from.as_ref().map(|point| point.turn)).unwrap_or_default();
        let request = repeated(&first, prompt, &flags, &given)?.fork_run(run, turn);
        return repeat(program, &first, &first.agent, request, &flags, json).await;
    }
    let source = work::read(program, &run).await?;
    let settings = complete(program, given, &flags, Some(&source))?;
    let turn = turn.unwrap_or(source.turns);
    settings.check_can_fork(&source).map_err(CliError::Usage)?;
    let program = &program.trusting(&settings)?;
    let request =
        request(read_prompt(prompt)?, &flags, &settings).fork_run(run, turn).inexact(inexact);
    let runtime = program.open_for_new_runs(&settings).await?;
    Ok(launch(program, &runtime, &source.agent, request, &flags, json).await?.status)
}

/// Fills in what the flags leave open: from the run before, and then from the defaults.
fn complete(
    program: &Program,
    mut settings: Settings,
    flags: &RunFlags,
    before: Option<&RunInfo>,
) -> Result<Settings, CliError> {
    if let Some(before) = before {
        Settings::check_but_model(&before.metadata).map_err(Error::Setup)?;
        let mut earlier = Settings::of(&before.metadata);
        if flags.no_ask {
            earlier.ask = false;
            earlier.allow.clear();
        }
        earlier.access.internet &= !flags.no_internet;
        settings = settings.or(earlier);
    }
    program.with_defaults(settings)
}

/// The request of a command whose `--id` is that of `first`. A flag that is left out is as it was.
fn repeated(
    first: &RunInfo,
    prompt: String,
    flags: &RunFlags,
    given: &Settings,
) -> Result<RunRequest, CliError> {
    let request = request(read_prompt(prompt)?, flags, &Settings::default());
    Ok(request
        .extend_metadata(&first.metadata)
        .extend_metadata(given.labels_beside(&first.metadata)))
}

/// Unlike `resume`, this waits for a run that another process is working on.
async fn repeat(
    program: &Program,
    run: &RunInfo,
    agent: &str,
    request: RunRequest,
    flags: &RunFlags,
    json: bool,
) -> Result<u8, CliError> {
    let model = super::ModelChoice::of(&flags.agent.model);
    let program = &work::trusting(&program.replacing(model, std::slice::from_ref(run)), run)?;
    let runtime = work::reopen(program, run).await?;
    Ok(launch(program, &runtime, agent, request, flags, json).await?.status)
}

/// Starts the run, and shows it until it stops or, with `--queue`, only its status.
async fn launch(
    program: &Program,
    runtime: &Runtime,
    agent: &str,
    request: RunRequest,
    flags: &RunFlags,
    json: bool,
) -> Result<Watched, CliError> {
    if !flags.queue {
        return watch(program, runtime, runtime.start_named(agent, request), json).await;
    }
    let run =
        runtime.run_info(runtime.start_named(agent, request.queued()).await?.run_id()).await?;
    let (id, thread, status) = (&run.run_id, &run.thread_id, run.status.name());
    let hint = if run.status.has_ended() { "" } else { "; it is left to `worker` and `serve`" };
    terminal::note(format_args!("run {id} on thread {thread}: {status}{hint}\n"));
    match json {
        true => terminal::print_json(
            &serde_json::json!({"run_id": id, "thread_id": thread, "status": status}),
        )?,
        false => terminal::print(&format!("{id}\n"))?,
    }
    Ok(Watched { status: 0, has_ended: run.status.has_ended(), thread: run.thread_id })
}

async fn started_before(program: &Program, flags: &RunFlags) -> Result<Option<RunInfo>, Error> {
    let Some(id) = &flags.id else { return Ok(None) };
    match work::read(program, id).await {
        Err(Error::UnknownRun(_)) => Ok(None),
        run => run.map(Some),
    }
}

fn request(prompt: String, flags: &RunFlags, settings: &Settings) -> RunRequest {
    let mut request = RunRequest::new(prompt).extend_metadata(settings.labels());
    if let Some(directory) = earlier::current_directory() {
        request = request.metadata(STARTED_IN, directory);
    }
    if let Some(id) = &flags.id {
        request = request.id(id);
    }
    if let Some(context) = &flags.context {
        request = request.context(context);
    }
    if let Some(time) = flags.at {
        request = request.at(time);
    }
    if let Some(wait) = flags.after {
        request = request.after(wait);
    }
    if let Some(max_turns) = flags.max_turns {
        request = request.max_turns(max_turns);
    }
    if let Some(usd) = flags.max_cost {
        request = request.max_cost_usd(usd);
    }
    request
}

/// Every run says so, since the thread's first may have ended before it had its copy.
fn with_copy(request: RunRequest, settings: &Settings) -> RunRequest {
    match &settings.copy_of {
        Some(directory) => request.sandbox_options(Local::copy_of(directory)),
        None => request,
    }
}

pub(super) fn read_prompt(argument: String) -> Result<String, CliError> {
    if argument != "-" {
        return Ok(argument);
    }
    let refuse = |why: &dyn Display| {
        let limit = RunRequest::MAX_PROMPT_BYTES >> 20;
        CliError::Usage(format!("cannot read the prompt: {why}; send at most {limit} MiB of UTF-8"))
    };
    let mut bytes = Vec::new();
    let read = io::stdin().take(RunRequest::MAX_PROMPT_BYTES as u64 + 1).read_to_end(&mut bytes);
    if read.map_err(|error| refuse(&error))? > RunRequest::MAX_PROMPT_BYTES {
        return Err(refuse(&"it is too long"));
    }
    let prompt = String::from_utf8(bytes).map_err(|error| refuse(&error))?;
    Ok(prompt.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}
