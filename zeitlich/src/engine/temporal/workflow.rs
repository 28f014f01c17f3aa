//! The workflow: it hands out the steps that its activities say are due.
//!
//! This code is replayed, so it must be deterministic, and can wait only on the SDK's futures.
//! Any change to the order of its commands strands runs in flight, unless it is behind `patched`.

use std::collections::BTreeMap;
use std::future::{poll_fn, ready};
use std::pin::pin;
use std::task::Poll;
use std::time::UNIX_EPOCH;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use serde_json::{Value, json};
use temporalio_sdk::{
    ApplicationFailure, ContinueAsNewOptions, WaitConditionOptions, WorkflowCancellationToken,
    WorkflowContext, WorkflowTermination,
};

use super::commands::{activity, control, detached, subagent, timer};
use super::protocol::{self, BAD_REQUEST, Due, Job, Order, Resting, Stored, Terms, View};
use super::sdk::stored_input;
use crate::session::StepId;
use crate::util::time::millis;

pub(super) type Context = WorkflowContext<Signals>;

#[derive(Default)]
pub(super) struct Signals {
    pub(super) resume: bool,
}

pub(super) async fn run(context: &Context, input: &[u8]) -> Result<Value, WorkflowTermination> {
    let order = Order::start(input).map_err(|why| failed(BAD_REQUEST, why))?;
    let carried = match &order.job {
        Job::Start(input) => Stored::read(input).and_then(|stored| stored.origin_ms),
        _ => None,
    };
    // Starting resumes the run anyway.
    context.state_mut(|signals| signals.resume = false);
    let view = control(context, protocol::START_RUN, order)
        .await
        .map_err(|why| failed(BAD_REQUEST, &why))?;
    let terms = view.terms.unwrap_or_default();
    let mut flow = Flow {
        context,
        terms,
        origin_ms: carried.unwrap_or(now_ms(context).saturating_sub(terms.worked_ms)),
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
#[expect(clippy::large_enum_variant, reason = "one exists at a time")]
enum Wait {
    /// An activity or a child, and the step that it is for, if any.
    Work(Option<StepId>, Result<View, String>),
    Due(Job),
}

type Work<'a> = LocalBoxFuture<'a, Result<View, String>>;

struct Flow<'a> {
    context: &'a Context,
    terms: Terms,
    /// The moment from which the time limit counts.
    origin_ms: u64,
    version: i64,
    known: StepId,
    rest: Option<Resting>,
    under_way: Vec<(Option<StepId>, Work<'a>)>,
    children: BTreeMap<StepId, WorkflowCancellationToken>,
    cancelled: bool,
}

impl<'a> Flow<'a> {
    async fn until_end(&mut self) -> Result<Value, WorkflowTermination> {
        let context = self.context;
        let mut cancel = pin!(context.cancelled());
        let mut time_up =
            self.terms.time_limit_ms.map(|limit| match limit.saturating_sub(self.worked_ms()) {
                // The workflow might continue as new each time before even the shortest timer fires.
                0 => ready(()).boxed_local(),
                left => timer(context, left, "time-out", detached()),
            });
        loop {
            let (mut deadline, forget_deadline) = (None, detached());
            if self.under_way.is_empty() {
                match &self.rest {
                    Some(Resting { wait_ms: None, .. }) => return self.result(),
                    // However long the history is, since a new workflow would wake the run.
                    Some(Resting { wait_ms: Some(wait), text, .. }) => {
                        context.set_current_details(format!("Standing still: {text}"));
                        deadline = Some(timer(context, *wait, "deadline", forget_deadline.clone()));
                    }
                    None if self.is_long() => {
                        let input = stored_input(Some(self.origin_ms));
                        match context.continue_as_new(input, ContinueAsNewOptions::default())? {}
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
        let worked = self.terms.time_limit_ms.map(|_| self.worked_ms());
        Order { job, known, worked_ms: worked.unwrap_or_default() }
    }

    fn worked_ms(&self) -> u64 {
        now_ms(self.context).saturating_sub(self.origin_ms)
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

fn now_ms(context: &Context) -> u64 {
    let since = context.workflow_time().and_then(|now| now.duration_since(UNIX_EPOCH).ok());
    millis(since.unwrap_or_default()).unsigned_abs()
}

fn failed(kind: &str, message: &str) -> WorkflowTermination {
    let failure = ApplicationFailure::builder(message.to_owned()).type_name(kind.to_owned());
    WorkflowTermination::failed_application(failure.non_retryable(true).build())
}
