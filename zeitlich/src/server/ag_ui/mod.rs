//! The AG-UI protocol, version 1.0.
//!
//! One of its runs is one request. It lasts until ours stands still, so ours spans several of them.

mod chat;
mod input;
mod interrupts;
mod relay;

use axum::response::Response;
use input::Input;
use relay::Relay;
use schemars::JsonSchema;
use serde::Deserialize;

use super::access::{CallerRuntime, is_callers_call};
use super::body::Body;
use super::error::ApiError;
use super::extract::Options;
use super::{actions, start, stream};
use crate::{Error, RunFilter, RunHandle, RunInfo, RunRequest, ThreadId};

/// How often a message is offered to a thread whose run ends or begins meanwhile.
const DELIVERY_ATTEMPTS: usize = 5;

#[derive(Deserialize, JsonSchema)]
pub(super) struct WhichAgent {
    /// The default is that of the thread's last run, or the only one.
    agent: Option<String>,
}

pub(super) async fn run(
    access: CallerRuntime,
    Options(WhichAgent { agent }): Options<WhichAgent>,
    Body(input): Body<Input>,
) -> Result<Response, ApiError> {
    let thread = ThreadId::from(&input.thread_id);
    let (last, messages) = (last_run(&access, &thread, &input).await?, input.new_messages()?);
    let mut stored = 0;
    let mut handle = None;
    if let Some(run) = &last {
        stored = relay::journal_length(&access.runtime, &run.run_id, 0).await?;
        handle = decide(&access, run, &input).await?;
    }
    let mut has_news = handle.is_some();
    for message in messages {
        let sent = deliver(&access, &thread, &agent, &input, message).await?;
        has_news |= sent.is_new();
        // A message that is sent again gives the run that got it, which may be long over.
        if sent.is_new() || last.as_ref().is_none_or(|last| last.run_id == *sent.run_id()) {
            handle = Some(sent);
        }
    }
    let handle = match (handle, &last) {
        (Some(handle), _) => handle,
        (None, Some(run)) if access.may_act_on(run) => {
            actions::resume_or_follow(&access, &run.run_id).await?
        }
        (None, Some(run)) => access.runtime.follow(&run.run_id).await?,
        (None, None) => {
            return Err(Error::UnknownThread(thread).into());
        }
    };
    if last.is_none_or(|last| last.run_id != *handle.run_id()) {
        stored = 0;
    }
    let relay = Relay::new(access, input, has_news, handle.run_id(), stored).await?;
    Ok(stream::respond(|client| relay.serve(handle, client)))
}

/// Whoever may read the thread can attach to it and decide. Only its own user can add a message.
async fn last_run(
    access: &CallerRuntime,
    thread: &ThreadId,
    input: &Input,
) -> Result<Option<RunInfo>, ApiError> {
    if input.has_new_messages() {
        return start::last_run(access, thread).await;
    }
    let last = access.runtime.runs(RunFilter::new().on_thread(thread).limit(1)).await?.pop();
    match last {
        Some(last) if access.may_read(&last).await? => Ok(Some(last)),
        _ => Ok(None),
    }
}

/// Takes the answers to interrupts, and the results of the client's own tools.
///
/// One on an item that no longer waits is passed over, since a client must answer every interrupt
/// that it has seen, whoever was first.
async fn decide(
    access: &CallerRuntime,
    run: &RunInfo,
    input: &Input,
) -> Result<Option<RunHandle>, ApiError> {
    let mut decisions = Vec::new();
    for item in &run.pending {
        let (may_decide, answer) =
            (access.check_may_decide(run, &item.id), input.answer_to(&item.id));
        let decision = match answer {
            // Giving up on what is somebody else's to decide leaves it to them.
            Some(answer) if answer.is_cancelled() && may_decide.is_err() => continue,
            Some(answer) => interrupts::decision(item, answer)?,
            None if is_callers_call(run, item)
                && let Some(result) = input.result_of(item) =>
            {
                (result, None)
            }
            None => continue,
        };
        may_decide?;
        decisions.push((item.id.clone(), decision));
    }
    let mut handle = None;
    for (item, (decision, note)) in decisions {
        match actions::decide(access, run, Some(item), decision, note).await {
            Err(refusal) if refusal.code() == "not_pending" => {}
            decided => handle = Some(decided?),
        }
    }
    Ok(handle)
}

/// To the thread's open run, or else as the prompt of a new one.
async fn deliver(
    access: &CallerRuntime,
    thread: &ThreadId,
    agent: &Option<String>,
    input: &Input,
    message: RunRequest,
) -> Result<RunHandle, ApiError> {
    let prompt = input.with_tools(message.clone());
    for _ in 1..DELIVERY_ATTEMPTS {
        match start::on_thread(access, thread, agent.clone(), prompt.clone()).await {
            Err(refusal) if refusal.code() == "thread_busy" => {}
            started => return started,
        }
        let Some(open) = start::last_run(access, thread).await? else { continue };
        access.check_may_act_on(&open)?;
        match access.runtime.send(&open.run_id, message.clone()).await {
            Err(Error::RunEnded(_)) => {
                drop(actions::resume_or_follow(access, &open.run_id).await?.outcome().await?)
            }
            sent => return Ok(sent?),
        }
    }
    start::on_thread(access, thread, agent.clone(), prompt).await
}
