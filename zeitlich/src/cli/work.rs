//! The commands that go on with runs, or end them.

use std::pin::pin;
use std::slice;
use std::time::Duration;

use super::access::Offer;
use super::args::Item;
use super::models::ModelChoice;
use super::progress::Progress;
use super::report::Places;
use super::settings::Settings;
use super::watch::watch;
use super::{CliError, Program, report, terminal, worker};
use crate::types::inbox::Decision;
use crate::{Error, EventKind, RunInfo, Runtime};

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
    let registry = program.registry()?;
    let mut runs = program.open(&Settings::default()).await?.resumable().await?;
    runs.retain(|run| registry.agent(&run.agent).is_ok());
    let program = &program.replacing(model, &runs);
    if runs.is_empty() {
        terminal::note(
            "no run is interrupted or stalled; `runs` shows whether one waits for input\n",
        );
    }
    let mut first_trouble = 0;
    for run in runs {
        let status = match resume_unnamed(program, run, json).await {
            Ok(_) if super::watch::was_interrupted() => return Ok(report::CANCELLED),
            Ok(status) => status,
            Err(CliError::Library(Error::RunActive(_))) => 0,
            Err(error) => error.report(json),
        };
        first_trouble = if first_trouble == 0 { status } else { first_trouble };
    }
    Ok(first_trouble)
}

/// On Temporal, anyone who can reach the queue may have started the run.
async fn resume_unnamed(program: &Program, run: RunInfo, json: bool) -> Result<u8, CliError> {
    let (_, lacking) = program.offer.meet(&Settings::of(&run.metadata).access);
    if program.servers.is_some() && !lacking.is_empty() {
        let (run, flags) = (&run.run_id, lacking.flags());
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
    let item = on.item.map_or_else(|| super::decide::only_item(&run, &decision), Ok)?;
    let program = &trusting(&program.offering(Offer::of(&on.env.into())?)?, &run)?;
    let runtime = reopen(program, &run).await?;
    Ok(watch(program, &runtime, runtime.decide(run.run_id, &item, decision), json).await?.status)
}

/// The program that gives `run` what it was started with.
pub(super) fn trusting(program: &Program, run: &RunInfo) -> Result<Program, CliError> {
    if run.status.has_ended() {
        return Ok(program.clone());
    }
    program.trusting(&Settings::of(&run.metadata).access)
}

/// A runtime with the settings that `run` was started with.
pub(super) async fn reopen(program: &Program, run: &RunInfo) -> Result<Runtime, Error> {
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
    program.open(&stored.with_model(model)).await
}

pub(super) async fn cancel(program: &Program, run: &str, json: bool) -> Result<u8, CliError> {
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
        let places = Places::of(program, &runtime.run_info(run).await?);
        if json {
            terminal::print_json(&report::json(&outcome, &places))?;
        }
        report::summary(&outcome, &places);
        Ok(0)
    });
    match tokio::time::timeout(WORKERS_WAIT, &mut cancelled).await {
        Ok(status) => status,
        Err(_) => worker::work_during(program, cancelled).await,
    }
}

pub(super) async fn read(program: &Program, run: &str) -> Result<RunInfo, Error> {
    program.open(&Settings::default()).await?.run_info(run).await
}
