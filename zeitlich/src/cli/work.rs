//! The commands that go on with runs, or end them.

use std::pin::pin;
use std::slice;
use std::time::Duration;

use super::access::Offer;
use super::decide::{by_user, only_item};
use super::flags::{Item, SignIn};
use super::models::ModelChoice;
use super::places::Places;
use super::progress::Progress;
use super::settings::Settings;
use super::watch::watch;
use super::{CliError, Program, mcp, report, terminal, worker};
use crate::{Decision, Error, EventKind, PendingKind, RequestErrorKind, RunInfo, Runtime};

/// How long `cancel` leaves a run to Temporal's workers before it becomes one.
const WORKERS_WAIT: Duration = Duration::from_secs(3);

pub(super) async fn resume(
    program: &Program,
    run: Option<String>,
    model: Option<ModelChoice>,
    json: bool,
) -> Result<u8, CliError> {
    if let Some(run) = run {
        let run = read(program, &run).await?;
        let program = trusting(&program.replacing(model, slice::from_ref(&run)), &run)?;
        return resume_one(&program, run, json).await;
    }
    let description = program.describe()?;
    let mut runs = program.open().await?.resumable().await?;
    runs.retain(|run| description.agent(&run.agent).is_some());
    let program = &program.replacing(model, &runs);
    if runs.is_empty() {
        terminal::note(
            "no run is interrupted or stalled; `runs` shows whether one waits for input\n",
        );
    }
    let mut first_failure = 0;
    for run in runs {
        let status = match resume_unnamed(program, run, json).await {
            Ok(_) if super::watch::was_interrupted() => return Ok(report::CANCELLED),
            Ok(status) => status,
            Err(CliError::Library(Error::RunActive(_))) => 0,
            Err(error) => report::error(&error, json),
        };
        if first_failure == 0 {
            first_failure = status;
        }
    }
    super::housekeeping::close_requests(&program.open().await?).await?;
    Ok(first_failure)
}

/// On Temporal and PostgreSQL, anyone who can reach those may have started the run.
async fn resume_unnamed(program: &Program, run: RunInfo, json: bool) -> Result<u8, CliError> {
    let lacking = program.setup.lacking(&Settings::of(&run.metadata));
    if let Some(flags) = lacking.filter(|_| program.is_shared()) {
        let run = &run.run_id;
        return Err(CliError::Usage(format!(
            "the run `{run}` asks for {flags}; to allow that, name it: `resume {run}`"
        )));
    }
    resume_one(&trusting(program, &run)?, run, json).await
}

async fn resume_one(program: &Program, run: RunInfo, json: bool) -> Result<u8, CliError> {
    let runtime = reopen(program, &run).await?;
    Ok(watch(program, &runtime, runtime.resume(run.run_id), json).await?.status)
}

pub(super) async fn decide(
    program: &Program,
    on: Item,
    decision: Decision,
    json: bool,
) -> Result<u8, CliError> {
    let run = read(program, &on.run).await?;
    let item = on.item.map_or_else(|| only_item(&run, &decision), Ok)?;
    let decision = on.note.into_iter().fold(by_user(decision), Decision::note);
    let program = &trusting(&program.offering(Offer::of(&on.env.into())?)?, &run)?;
    let runtime = reopen(program, &run).await?;
    Ok(watch(program, &runtime, runtime.decide(&run.run_id, &item, decision), json).await?.status)
}

pub(super) async fn signal(
    program: &Program,
    run: &str,
    name: &str,
    value: &str,
    json: bool,
) -> Result<u8, CliError> {
    let value: serde_json::Value = serde_json::from_str(value.trim_start_matches('\u{feff}')).map_err(|why| {
        CliError::Usage(format!("the signal's value is not JSON ({why}); a text needs its quotes, as in '\"Monday\"'"))
    })?;
    let root = read(program, read(program, run).await?.root.as_str()).await?;
    let program = &trusting(program, &root)?;
    let runtime = reopen(program, &root).await?;
    Ok(watch(program, &runtime, runtime.signal(run, name, &value), json).await?.status)
}

pub(super) async fn sign_in(program: &Program, flags: SignIn, json: bool) -> Result<u8, CliError> {
    let (namespace, address) = (&program.setup.namespace, flags.address.as_deref());
    if let Some(file) = &flags.mcp {
        mcp::sign_in_to_all(file, namespace, address).await?;
        return Ok(0);
    }
    let run = read(program, &flags.run.unwrap_or_default()).await?;
    let mut items = run.pending.iter().filter(|item| item.kind == PendingKind::SignIn);
    let Some(first) = items.next() else {
        let why = format!("the run `{}` waits for no sign-in", run.run_id);
        return Err(CliError::request(RequestErrorKind::NotPending, why));
    };
    let url = first.url.as_deref().unwrap_or_default();
    let Some(file) = Settings::of(&run.metadata).mcp else {
        return Err(CliError::Usage(format!(
            "this sign-in is for a server of the program, not of --mcp; open {url}"
        )));
    };
    mcp::sign_in_at(&file, namespace, url, address).await?;
    let program = &trusting(&program.offering(Offer::of(&flags.env.into())?)?, &run)?;
    let runtime = reopen(program, &run).await?;
    let approve_all = async {
        for item in items.filter(|item| item.url == first.url) {
            runtime.approve(&run.run_id, &item.id).await?;
        }
        runtime.approve(&run.run_id, &first.id).await
    };
    Ok(watch(program, &runtime, approve_all, json).await?.status)
}

/// The program that gives `run` what it was started with.
pub(super) fn trusting(program: &Program, run: &RunInfo) -> Result<Program, CliError> {
    if run.status.has_ended() {
        return Ok(program.clone());
    }
    program.trusting(&Settings::of(&run.metadata))
}

/// A runtime that is ready to go on with `run`. A Ctrl-C while it gets ready cancels nothing.
pub(super) async fn reopen(program: &Program, run: &RunInfo) -> Result<Runtime, Error> {
    let runtime = program.open().await?;
    if run.status.has_ended() {
        return Ok(runtime);
    }
    runtime.prepare(&run.metadata).await?;
    let model = program.setup.replacement_in(Some(&run.run_id));
    if program.is_on_temporal() && model.is_some() && model != Settings::of(&run.metadata).model {
        terminal::note(
            "--model holds for the steps that this process takes, not for other workers\n",
        );
    }
    Ok(runtime)
}

pub(super) async fn cancel(program: &Program, run: &str, json: bool) -> Result<u8, CliError> {
    let runtime = program.open().await?;
    let mut cancelled = pin!(async {
        let mut handle = runtime.begin_cancel(run).await?;
        let mut progress = Progress::default();
        // A provider that is out of reach holds the clean-up for minutes.
        while let Some(event) = handle.next_event().await {
            if matches!(event.kind, EventKind::Retrying { .. }) {
                progress.show(event);
            }
        }
        let outcome = handle.outcome().await?;
        let places = Places::of(program, &runtime.run_info(run).await?);
        if json {
            terminal::print_json(&report::to_json(&outcome, &places))?;
        }
        report::summary(&outcome, &places);
        Ok(0)
    });
    match tokio::time::timeout(WORKERS_WAIT, &mut cancelled).await {
        Ok(status) => status,
        Err(_) => worker::work_during(&program.working_for(&run.into()), cancelled).await,
    }
}

pub(super) async fn read(program: &Program, run: &str) -> Result<RunInfo, Error> {
    program.open().await?.run_info(run).await
}
