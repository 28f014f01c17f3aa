//! What the workflow asks of Temporal: activities, child workflows and timers.
//!
//! This is workflow code, and is replayed like the rest of it.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{Either, LocalBoxFuture, select};
use serde_json::{Value, json};
use temporalio_common::RetryPolicy;
use temporalio_common::error::{IncomingError, TimeoutType};
use temporalio_sdk::{
    ActivityOptions, ChildWorkflowOptions, ParentClosePolicy, TimerOptions,
    WorkflowCancellationToken, WorkflowContext,
};

use super::named::{Named, stored_input};
use super::protocol::{
    Action, ActivityInput, ActivityOutput, BAD_REQUEST, Child, DueStep, WorkflowInput,
};
use crate::session::Lineage;

/// Beyond an attempt's own time-out, for its commit.
const COMMIT_TIME: Duration = Duration::from_secs(3600);

/// How long a step waits on a worker's own queue before that worker counts as gone.
const OWN_QUEUE_WAIT: Duration = Duration::from_secs(2);

pub(super) type Context = WorkflowContext<Signals>;

#[derive(Default)]
pub(super) struct Signals {
    pub(super) resume: bool,
    /// In a cell, since no condition waits for a change of it.
    memory: RefCell<Memory>,
}

/// What all the activities of a workflow are told, or go by.
#[derive(Default)]
pub(super) struct Memory {
    pub(super) seen: Lineage,
    version: i64,
    pub(super) hides_answer: bool,
    pub(super) route: Route,
}

/// Where steps go, as `route.rs` finds out.
#[derive(Default)]
pub(super) struct Route {
    /// The own queue of the worker that was found.
    pub(super) queue: Option<String>,
    /// Who has said no since a worker was last found, and how often anybody has. Steps that search
    /// side by side share these, which bounds what they add to the history.
    pub(super) asked: BTreeSet<u32>,
    pub(super) tries: usize,
}

pub(super) fn with_memory<T>(context: &Context, change: impl FnOnce(&mut Memory) -> T) -> T {
    context.state(|signals| change(&mut signals.memory.borrow_mut()))
}

#[derive(Debug, thiserror::Error)]
pub(super) enum ActivityFailure {
    #[error("the worker that has the run's files did not take it")]
    NotTaken,
    /// The cause of the last attempt's failure.
    #[error("{0}")]
    Failed(String),
}

/// False if it could not start, as while the one of a terminated parent is still cleaning up. An
/// error if its worker could not find its run.
pub(super) async fn child_workflow(
    context: &Context,
    child: Child,
    summary: &str,
    cancel: &WorkflowCancellationToken,
) -> Result<bool, String> {
    // The SDK cancels a child by its first execution, and misses one that has continued as new.
    let newest = context.external_workflow(&child.workflow_id, None);
    let pause = || timer(context, 1000, "child not started", detached());
    let queue = with_memory(context, |it| it.route.queue.clone());
    let queue = queue.filter(|_| child.task_queue.is_none());
    let input = stored_input(&WorkflowInput { seen: child.seen, queue, ..WorkflowInput::new() });
    let options = ChildWorkflowOptions::builder()
        .workflow_id(child.workflow_id)
        .maybe_task_queue(child.task_queue)
        .maybe_search_attributes(child.searchable.then(|| context.search_attributes()))
        .parent_close_policy(ParentClosePolicy::RequestCancel)
        .cancellation_token(detached())
        .static_summary(summary.to_owned());
    let Ok(started) =
        context.start_child_workflow(Named(child.agent), input, options.build()).await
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
        has_waited: false,
    };
    activity(context, &due, input, None).await.map_err(|failure| failure.to_string())
}

/// `queue` is a worker's own, in place of the workflow's.
pub(super) async fn activity(
    context: &Context,
    due: &DueStep,
    input: ActivityInput,
    queue: Option<String>,
) -> Result<ActivityOutput, ActivityFailure> {
    let is_search = matches!(input.action, Action::Find { .. });
    let longest_pause = if is_search { 2 } else { 10 };
    let retry = RetryPolicy::builder()
        .maximum_attempts(due.attempts)
        .maximum_interval(Duration::from_secs(longest_pause));
    // A cancel reaches a step through the store, so that it still commits its result.
    let options = ActivityOptions::with_start_to_close_timeout(
        Duration::from_millis(due.timeout_ms) + COMMIT_TIME,
    )
    .maybe_schedule_to_start_timeout(queue.is_some().then_some(OWN_QUEUE_WAIT))
    .maybe_task_queue(queue)
    // An eager one always goes to the worker that runs the workflow.
    .do_not_eagerly_execute(is_search)
    .heartbeat_timeout(Duration::from_millis(due.heartbeat_ms))
    .retry_policy(retry.build())
    .cancellation_token(detached())
    .summary(due.summary.clone());
    let input = with_memory(context, |it| ActivityInput {
        seen: it.seen.clone(),
        version: it.version,
        hides_answer: it.hides_answer,
        ..input
    });
    let result =
        context.execute_activity(Named(due.activity.clone()), input, options.build()).await;
    let output = result.map_err(|error| match (error.as_timeout(), error.cause()) {
        (Some(late), _) if late.timeout_type() == TimeoutType::ScheduleToStart => {
            ActivityFailure::NotTaken
        }
        (_, Some(cause)) => ActivityFailure::Failed(cause.failure().message.clone()),
        (_, None) => ActivityFailure::Failed(error.to_string()),
    })?;
    with_memory(context, |it| {
        it.seen.see(&output.seen);
        it.version = it.version.max(output.version);
    });
    Ok(output)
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
