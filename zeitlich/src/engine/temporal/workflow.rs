//! The workflow: it hands out the steps that its activities say are due.
//!
//! This code is replayed, so it must be deterministic, and can wait only on the SDK's futures.
//! Any change to the order of its commands strands runs in flight, unless it is behind `patched`.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use futures_util::future::{Either, LocalBoxFuture, select};
use serde_json::{Value, json};
use temporalio_common::RetryPolicy;
use temporalio_sdk::{
    ActivityOptions, ApplicationFailure, ChildWorkflowOptions, ContinueAsNewOptions,
    ParentClosePolicy, TimerOptions, WaitConditionOptions, WorkflowCancellationToken,
    WorkflowContext, WorkflowTermination,
};

use super::protocol::{self, Child, Due, Job, Order, Resting, Terms, View};
use super::sdk::{Named, stored_input};
use crate::session::StepId;

/// Half of what Temporal allows, since the request is passed on inside an activity's input.
const MAX_REQUEST_BYTES: usize = 1 << 20;
/// Beyond an attempt's own time-out, for its commit.
const COMMIT_TIME: Duration = Duration::from_secs(3600);

type Context = WorkflowContext<Signals>;

#[derive(Default)]
pub(super) struct Signals {
    pub(super) resume: bool,
}

pub(super) async fn run(context: &Context, input: &[u8]) -> Result<Value, WorkflowTermination> {
    if input.len() > MAX_REQUEST_BYTES {
        return Err(failed(
            "BadRequest",
            "a plain request may take at most 1 MiB; start the run with a client",
        ));
    }
    let request = serde_json::from_slice(input).unwrap_or_default();
    // Starting resumes the run anyway.
    context.state_mut(|signals| signals.resume = false);
    let order = Order { job: Job::Start(request), known: 0, worked_ms: 0 };
    let view = control(context, protocol::START_RUN, order)
        .await
        .map_err(|why| failed("BadRequest", &why))?;
    let mut flow = Flow {
        context,
        terms: view.terms.unwrap_or_default(),
        began: context.workflow_time(),
        version: 0,
        known: 0,
        rest: None,
        under_way: Vec::new(),
        children: BTreeMap::new(),
        cancelled: false,
    };
    flow.take(view, true);
    flow.until_end().await
}

/// What the workflow waits for.
enum Wait {
    /// An activity or a child, and the step that it is for, if any.
    Work(Option<StepId>, Result<View, String>),
    Due(Job),
}

struct Flow<'a> {
    context: &'a Context,
    terms: Terms,
    began: Option<SystemTime>,
    version: i64,
    known: StepId,
    rest: Option<Resting>,
    under_way: Vec<(Option<StepId>, LocalBoxFuture<'a, Result<View, String>>)>,
    children: BTreeMap<StepId, WorkflowCancellationToken>,
    cancelled: bool,
}

impl<'a> Flow<'a> {
    async fn until_end(&mut self) -> Result<Value, WorkflowTermination> {
        let context = self.context;
        let mut cancel = pin!(context.cancelled());
        let time_left =
            self.terms.time_limit_ms.map(|limit| limit.saturating_sub(self.terms.worked_ms));
        let mut time_up = time_left.map(|left| timer(context, left, "time-out", detached()));
        loop {
            let (mut deadline, forget_deadline) = (None, detached());
            if self.under_way.is_empty() {
                match &self.rest {
                    Some(Resting { wait_ms: None, .. }) => return self.result(),
                    _ if self.is_long() => match context
                        .continue_as_new(stored_input(), ContinueAsNewOptions::default())? {},
                    Some(Resting { wait_ms: Some(wait), text, .. }) => {
                        context.set_current_details(format!("Standing still: {text}"));
                        deadline = Some(timer(context, *wait, "deadline", forget_deadline.clone()));
                    }
                    None => self.control(Job::Look),
                }
            }
            let options = WaitConditionOptions::builder().cancellation_token(detached()).build();
            let mut resume = pin!(context.wait_condition_with_options(|it| it.resume, options));
            let next = poll_fn(|task| {
                let mut fired = |timer: &mut Option<LocalBoxFuture<'_, ()>>| {
                    timer.take_if(|timer| timer.poll_unpin(task).is_ready()).is_some()
                };
                let job = match (fired(&mut time_up), fired(&mut deadline)) {
                    (true, _) => Job::TimeUp,
                    (_, true) => Job::Expire,
                    _ if !self.cancelled && cancel.poll_unpin(task).is_ready() => Job::Cancel,
                    _ if resume.poll_unpin(task).is_ready() => Job::Resume,
                    _ => return self.poll_work(task),
                };
                Poll::Ready(Wait::Due(job))
            });
            let next = next.await;
            if deadline.is_some() {
                forget_deadline.cancel();
                context.set_current_details("");
            }
            match next {
                Wait::Due(job) => {
                    self.cancelled |= matches!(job, Job::Cancel);
                    context.state_mut(|signals| signals.resume &= !matches!(job, Job::Resume));
                    self.control(job);
                }
                Wait::Work(step, Ok(view)) => self.take(view, step.is_none()),
                Wait::Work(Some(id), Err(cause)) => self.control(Job::GiveUp { id, cause }),
                Wait::Work(None, Err(cause)) => return Err(failed("Store", &cause)),
            }
        }
    }

    fn poll_work(&mut self, task: &mut std::task::Context<'_>) -> Poll<Wait> {
        for at in 0..self.under_way.len() {
            if let Poll::Ready(result) = self.under_way[at].1.poll_unpin(task) {
                let (step, _) = self.under_way.remove(at);
                step.map(|step| self.children.remove(&step));
                return Poll::Ready(Wait::Work(step, result));
            }
        }
        Poll::Pending
    }

    /// A `whole` view also lists steps that were handed out before, and are due again.
    fn take(&mut self, view: View, whole: bool) {
        if view.version >= self.version {
            (self.version, self.rest) = (view.version, view.rest);
        }
        for step in &view.cancel {
            self.children.get(step).inspect(|child| child.cancel());
        }
        // What is held back stays in the store, where the next workflow finds it.
        if self.is_long() {
            return;
        }
        for due in view.due {
            let is_under_way = self.under_way.iter().any(|(step, _)| *step == Some(due.id));
            if !is_under_way && (whole || due.id >= self.known) {
                self.known = self.known.max(due.id + 1);
                self.hand_out(due);
            }
        }
    }

    fn hand_out(&mut self, due: Due) {
        let (context, id) = (self.context, due.id);
        let work = if due.activity == protocol::CALL_SUBAGENT {
            let order = self.order(Job::Subagent { id, returned: false }, self.known);
            let cancel = self.children.entry(id).or_insert_with(detached).clone();
            subagent(context, due, order, cancel).boxed_local()
        } else {
            let order = self.order(Job::Step { id, timeout_ms: due.timeout_ms }, self.known);
            async move { activity(context, &due, order).await }.boxed_local()
        };
        self.under_way.push((Some(id), work));
    }

    fn control(&mut self, job: Job) {
        let work = control(self.context, protocol::UPDATE_RUN, self.order(job, 0));
        self.under_way.push((None, work.boxed_local()));
    }

    fn order(&self, job: Job, known: StepId) -> Order {
        let since = self.began.zip(self.context.workflow_time());
        let since =
            since.and_then(|(began, now)| now.duration_since(began).ok()).unwrap_or_default();
        let worked =
            self.terms.time_limit_ms.map(|_| self.terms.worked_ms + since.as_millis() as u64);
        Order { job, known, worked_ms: worked.unwrap_or_default() }
    }

    /// Whether to continue as new. A request to cancel would not carry over, and ends it anyway.
    fn is_long(&self) -> bool {
        let long = self.context.history_length() >= self.terms.history_limit;
        (long || self.context.continue_as_new_suggested())
            && !self.context.cancellation_token().is_cancelled()
    }

    fn result(&self) -> Result<Value, WorkflowTermination> {
        match &self.rest {
            Some(rest) if rest.exit_reason == "failed" => Err(failed("RunFailed", &rest.text)),
            Some(rest) if rest.exit_reason == "cancelled" => {
                Err(WorkflowTermination::cancelled_with_details(json!(rest)))
            }
            rest => Ok(json!(rest)),
        }
    }
}

/// Runs the child's workflow as often as the step's activity asks for it.
async fn subagent(
    context: &Context,
    due: Due,
    mut order: Order,
    cancel: WorkflowCancellationToken,
) -> Result<View, String> {
    let mut runs = 0;
    loop {
        let mut view = activity(context, &due, order.clone()).await?;
        let Some(child) = view.child.take() else { return Ok(view) };
        if runs >= due.attempts {
            return Err(format!(
                "the workflow `{}` keeps closing before its run has ended",
                child.workflow_id
            ));
        }
        let returned = child_workflow(context, child, &due.summary, &cancel).await;
        runs += u32::from(returned);
        order.job = Job::Subagent { id: due.id, returned };
    }
}

/// False if it could not start, as while the one of a terminated parent is still cleaning up.
async fn child_workflow(
    context: &Context,
    child: Child,
    summary: &str,
    cancel: &WorkflowCancellationToken,
) -> bool {
    // With the step's own token, a child that is cancelled first would not start, nor clean up.
    let token = detached();
    let options = ChildWorkflowOptions::builder()
        .workflow_id(child.workflow_id)
        .maybe_task_queue(child.task_queue)
        .maybe_search_attributes(child.searchable.then(|| context.search_attributes()))
        .parent_close_policy(ParentClosePolicy::RequestCancel)
        .cancellation_token(token.clone())
        .static_summary(summary.to_owned());
    let Ok(started) =
        context.start_child_workflow(Named(child.agent), stored_input(), options.build()).await
    else {
        timer(context, 1000, "child not started", detached()).await;
        return false;
    };
    // However it ended, the store tells the rest.
    if let Either::Right(((), result)) =
        select(pin!(started.result()), pin!(cancel.cancelled())).await
    {
        token.cancel();
        drop(result.await);
    }
    true
}

async fn control(context: &Context, name: &str, order: Order) -> Result<View, String> {
    let summary = match json!(order.job) {
        Value::String(job) => job,
        job => job.as_object().and_then(|it| it.keys().next().cloned()).unwrap_or_default(),
    };
    // Zero attempts are Temporal's word for no limit.
    let due = Due {
        id: 0,
        activity: name.to_owned(),
        summary,
        heartbeat_ms: 5000,
        timeout_ms: 0,
        attempts: 0,
    };
    activity(context, &due, order).await
}

/// The error is the cause of the last attempt's failure.
async fn activity(context: &Context, due: &Due, order: Order) -> Result<View, String> {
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
        context.execute_activity(Named(due.activity.clone()), order, options.build()).await;
    result.map_err(|error| {
        error.cause().map_or_else(|| error.to_string(), |cause| cause.failure().message.clone())
    })
}

fn timer<'a>(
    context: &'a Context,
    ms: u64,
    summary: &str,
    token: WorkflowCancellationToken,
) -> LocalBoxFuture<'a, ()> {
    let options = TimerOptions::builder(Duration::from_millis(ms.max(1))).cancellation_token(token);
    context.timer(options.summary(summary.to_owned()).build()).map(drop).boxed_local()
}

/// A token that the workflow's own cancellation does not reach.
fn detached() -> WorkflowCancellationToken {
    WorkflowCancellationToken::new()
}

fn failed(kind: &str, message: &str) -> WorkflowTermination {
    let failure = ApplicationFailure::builder(message.to_owned()).type_name(kind.to_owned());
    WorkflowTermination::failed_application(failure.non_retryable(true).build())
}
