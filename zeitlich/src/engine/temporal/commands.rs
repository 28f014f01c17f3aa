//! What the workflow asks of Temporal: activities, child workflows and timers.
//!
//! This is workflow code, and is replayed like the rest of it.

use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{Either, LocalBoxFuture, select};
use serde_json::{Value, json};
use temporalio_common::RetryPolicy;
use temporalio_common::error::IncomingError;
use temporalio_sdk::{
    ActivityOptions, ChildWorkflowOptions, ParentClosePolicy, TimerOptions,
    WorkflowCancellationToken, WorkflowContext,
};

use super::named::{Named, stored_input};
use super::protocol::{Action, ActivityInput, ActivityOutput, BAD_REQUEST, Child, DueStep};

/// Beyond an attempt's own time-out, for its commit.
const COMMIT_TIME: Duration = Duration::from_secs(3600);

pub(super) type Context = WorkflowContext<Signals>;

#[derive(Default)]
pub(super) struct Signals {
    pub(super) resume: bool,
}

/// Runs the child's workflow as often as the step's activity asks for it.
pub(super) async fn subagent(
    context: &Context,
    due: DueStep,
    mut input: ActivityInput,
    cancel: WorkflowCancellationToken,
) -> Result<ActivityOutput, String> {
    loop {
        let mut output = activity(context, &due, input.clone()).await?;
        let Some(child) = output.child.take() else { return Ok(output) };
        let returned = child_workflow(context, child, &due.summary, &cancel).await?;
        input.action = Action::Subagent { id: due.id, returned };
    }
}

/// False if it could not start, as while the one of a terminated parent is still cleaning up. An
/// error if its worker could not find its run.
async fn child_workflow(
    context: &Context,
    child: Child,
    summary: &str,
    cancel: &WorkflowCancellationToken,
) -> Result<bool, String> {
    // The SDK cancels a child by its first execution, and misses one that has continued as new.
    let newest = context.external_workflow(&child.workflow_id, None);
    let pause = || timer(context, 1000, "child not started", detached());
    let options = ChildWorkflowOptions::builder()
        .workflow_id(child.workflow_id)
        .maybe_task_queue(child.task_queue)
        .maybe_search_attributes(child.searchable.then(|| context.search_attributes()))
        .parent_close_policy(ParentClosePolicy::RequestCancel)
        .cancellation_token(detached())
        .static_summary(summary.to_owned());
    let Ok(started) =
        context.start_child_workflow(Named(child.agent), stored_input(), options.build()).await
    else {
        pause().await;
        return Ok(false);
    };
    let result = match select(pin!(started.result()), pin!(cancel.cancelled())).await {
        Either::Left((result, _)) => result,
        Either::Right(((), result)) => {
            // This fails only if the child has closed meanwhile.
            let _ = newest.cancel(None).await;
            result.await
        }
    };
    match result.as_ref().err().and_then(|error| error.cause()) {
        Some(cause @ IncomingError::Application(it)) if it.type_name() == Some(BAD_REQUEST) => {
            pause().await;
            Err(cause.failure().message.clone())
        }
        // However else it ended, the store tells the rest.
        _ => Ok(true),
    }
}

pub(super) async fn control(
    context: &Context,
    name: &str,
    input: ActivityInput,
) -> Result<ActivityOutput, String> {
    let summary = match json!(input.action) {
        Value::String(action) => action,
        action => action.as_object().and_then(|it| it.keys().next().cloned()).unwrap_or_default(),
    };
    // Zero attempts are Temporal's word for no limit.
    let due = DueStep {
        id: 0,
        activity: name.to_owned(),
        summary,
        heartbeat_ms: 5000,
        timeout_ms: 0,
        attempts: 0,
    };
    activity(context, &due, input).await
}

/// The error is the cause of the last attempt's failure.
pub(super) async fn activity(
    context: &Context,
    due: &DueStep,
    input: ActivityInput,
) -> Result<ActivityOutput, String> {
    let retry = RetryPolicy::builder()
        .maximum_attempts(due.attempts)
        .maximum_interval(Duration::from_secs(10));
    // A cancel reaches a step through the store, so that it still commits its result.
    let options = ActivityOptions::with_start_to_close_timeout(
        Duration::from_millis(due.timeout_ms) + COMMIT_TIME,
    )
    .heartbeat_timeout(Duration::from_millis(due.heartbeat_ms))
    .retry_policy(retry.build())
    .cancellation_token(detached())
    .summary(due.summary.clone());
    let result =
        context.execute_activity(Named(due.activity.clone()), input, options.build()).await;
    result.map_err(|error| {
        error.cause().map_or_else(|| error.to_string(), |cause| cause.failure().message.clone())
    })
}

pub(super) fn timer<'a>(
    context: &'a Context,
    ms: u64,
    summary: &str,
    token: WorkflowCancellationToken,
) -> LocalBoxFuture<'a, ()> {
    let options = TimerOptions::builder(Duration::from_millis(ms.max(1))).cancellation_token(token);
    context.timer(options.summary(summary.to_owned()).build()).map(drop).boxed_local()
}

/// A token that the workflow's own cancellation does not reach.
pub(super) fn detached() -> WorkflowCancellationToken {
    WorkflowCancellationToken::new()
}
