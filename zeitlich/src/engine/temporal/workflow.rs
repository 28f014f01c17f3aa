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
    WorkflowTermination,
};

use super::commands::{Context, control, detached, timer, with_memory};
use super::named::stored_input;
use super::protocol::{
    self, Action, ActivityInput, ActivityOutput, BAD_REQUEST, DueStep, Stopped, Wake,
    WorkflowInput, WorkflowLimits,
};
use super::route;
use crate::session::StepId;
use crate::util::time::millis;

/// How much earlier a wake must be to be worth a new timer.
const ALARM_SLACK_MS: i64 = 50;

pub(super) async fn run(context: &Context, input: &[u8]) -> Result<Value, WorkflowTermination> {
    // The marker also keeps older workers, which would miss the alarms, from taking this workflow.
    let has_alarm = context.patched("alarm");
    let input = ActivityInput::start(input, has_alarm).map_err(|why| failed(BAD_REQUEST, why))?;
    let stored = match &input.action {
        Action::Start(input) => WorkflowInput::read(input),
        _ => None,
    };
    let origin_ms = stored.as_ref().and_then(|input| input.origin_ms);
    if let Some(WorkflowInput { seen, queue, hides_answer, .. }) = stored {
        with_memory(context, |it| {
            (it.seen, it.route.queue, it.hides_answer) = (seen, queue, hides_answer);
        });
    }
    // Starting resumes the run anyway.
    context.state_mut(|signals| signals.resume = false);
    let output = control(context, protocol::START_RUN, input)
        .await
        .map_err(|why| failed(BAD_REQUEST, &why))?;
    let limits = output.limits.unwrap_or_default();
    let mut workflow = Workflow {
        context,
        has_alarm,
        history_limit: limits.history_limit,
        version: 0,
        known: 0,
        stopped: None,
        wake: None,
        alarm: None,
        under_way: Vec::new(),
        children: BTreeMap::new(),
        cancelled: false,
    };
    workflow.take(output, Listing::Whole);
    workflow.until_end(format_1_time_limit(context, limits, origin_ms)).await
}

type Timer<'a> = LocalBoxFuture<'a, ()>;

/// A history of format 1 has this timer, and must still replay. It only wakes the run.
fn format_1_time_limit(
    context: &Context,
    limits: WorkflowLimits,
    origin_ms: Option<u64>,
) -> Option<Timer<'_>> {
    let worked_ms =
        origin_ms.map_or(limits.worked_ms, |origin| now_ms(context).saturating_sub(origin));
    Some(match limits.time_limit_ms?.saturating_sub(worked_ms) {
        0 => ready(()).boxed_local(),
        left => timer(context, left, "time-out", detached()),
    })
}

/// What the workflow waits for.
#[expect(clippy::large_enum_variant, reason = "one exists at a time")]
enum Wait {
    /// An activity or a child, and the step that it is for, if any.
    Work(Option<StepId>, Result<ActivityOutput, String>),
    Due(Action),
}

/// Which of the steps under way an activity's output lists.
#[derive(Clone, Copy, PartialEq)]
enum Listing {
    New,
    /// Also those that were handed out before, and are due again.
    Whole,
}

/// The timer for a [`Wake`].
struct Alarm<'a> {
    at_ms: i64,
    timer: Timer<'a>,
    cancel: WorkflowCancellationToken,
}

type Work<'a> = LocalBoxFuture<'a, Result<ActivityOutput, String>>;

struct Workflow<'a> {
    context: &'a Context,
    has_alarm: bool,
    history_limit: u32,
    /// That of the newest output, which `stopped` and `wake` are from.
    version: i64,
    known: StepId,
    stopped: Option<Stopped>,
    wake: Option<Wake>,
    alarm: Option<Alarm<'a>>,
    under_way: Vec<(Option<StepId>, Work<'a>)>,
    children: BTreeMap<StepId, WorkflowCancellationToken>,
    cancelled: bool,
}

impl<'a> Workflow<'a> {
    async fn until_end(
        &mut self,
        mut time_up: Option<Timer<'a>>,
    ) -> Result<Value, WorkflowTermination> {
        let context = self.context;
        let mut cancel = pin!(context.cancelled());
        loop {
            let (mut is_parked, mut deadline, forget_deadline) = (false, None, detached());
            if self.under_way.is_empty() {
                match &self.stopped {
                    Some(Stopped { is_parked: false, wait_ms: None, .. }) => return self.result(),
                    // However long the history is, since a new workflow would resume the run.
                    Some(Stopped { wait_ms, text, .. }) => {
                        is_parked = true;
                        context.set_current_details(format!("Standing still: {text}"));
                        deadline = wait_ms
                            .map(|wait| timer(context, wait, "deadline", forget_deadline.clone()));
                    }
                    None if self.is_long() => {
                        let input = stored_input(&self.next_input());
                        match context.continue_as_new(input, ContinueAsNewOptions::default())? {}
                    }
                    None => self.control(Action::Look),
                }
            }
            self.set_alarm();
            let options = WaitConditionOptions::builder().cancellation_token(detached()).build();
            let mut resume = pin!(context.wait_condition_with_options(|it| it.resume, options));
            let next = poll_fn(|task| {
                let mut fired = |timer: &mut Option<Timer<'_>>| {
                    timer.take_if(|timer| timer.poll_unpin(task).is_ready()).is_some()
                };
                let action = if fired(&mut time_up) | fired(&mut deadline) || self.poll_alarm(task)
                {
                    Action::Wake
                } else if !self.cancelled && cancel.poll_unpin(task).is_ready() {
                    Action::Cancel
                } else if resume.poll_unpin(task).is_ready() {
                    Action::Resume
                } else {
                    return self.poll_work(task);
                };
                Poll::Ready(Wait::Due(action))
            });
            let next = next.await;
            if deadline.is_some() {
                forget_deadline.cancel();
            }
            if is_parked {
                context.set_current_details("");
            }
            match next {
                Wait::Due(action) => {
                    self.cancelled |= matches!(action, Action::Cancel);
                    context
                        .state_mut(|signals| signals.resume &= !matches!(action, Action::Resume));
                    self.control(action);
                }
                Wait::Work(Some(_), Ok(output)) => self.take(output, Listing::New),
                Wait::Work(None, Ok(output)) => self.take(output, Listing::Whole),
                Wait::Work(Some(id), Err(cause)) => self.control(Action::GiveUp { id, cause }),
                Wait::Work(None, Err(cause)) => return Err(failed("Store", &cause)),
            }
        }
    }

    /// An alarm that is too early stays, since a wake does no harm and a new timer adds to the history.
    fn set_alarm(&mut self) {
        let is_useless = |alarm: &mut Alarm<'_>| {
            self.wake.is_none_or(|wake| wake.at_ms < alarm.at_ms - ALARM_SLACK_MS)
        };
        if let Some(useless) = self.alarm.take_if(is_useless) {
            useless.cancel.cancel();
        }
        if let (None, Some(Wake { at_ms, in_ms })) = (&self.alarm, self.wake) {
            let cancel = detached();
            let timer = timer(self.context, in_ms, "deadline", cancel.clone());
            self.alarm = Some(Alarm { at_ms, timer, cancel });
        }
    }

    fn poll_alarm(&mut self, task: &mut std::task::Context<'_>) -> bool {
        let has_fired =
            self.alarm.take_if(|alarm| alarm.timer.poll_unpin(task).is_ready()).is_some();
        if has_fired {
            self.wake = None;
        }
        has_fired
    }

    fn poll_work(&mut self, task: &mut std::task::Context<'_>) -> Poll<Wait> {
        for at in 0..self.under_way.len() {
            if let Poll::Ready(result) = self.under_way[at].1.poll_unpin(task) {
                let (step, _) = self.under_way.remove(at);
                if let Some(step) = step {
                    self.children.remove(&step);
                }
                return Poll::Ready(Wait::Work(step, result));
            }
        }
        Poll::Pending
    }

    fn take(&mut self, output: ActivityOutput, listing: Listing) {
        if output.version >= self.version {
            self.version = output.version;
            self.stopped = output.stopped;
            self.wake = output.wake;
        }
        for step in &output.cancel {
            if let Some(child) = self.children.get(step) {
                child.cancel();
            }
        }
        // What is held back stays in the store, where the next workflow finds it.
        if self.is_long() {
            return;
        }
        for due in output.due {
            let is_under_way = self.under_way.iter().any(|(step, _)| *step == Some(due.id));
            if !is_under_way
                && (listing == Listing::Whole || due.has_waited || due.id >= self.known)
            {
                self.known = self.known.max(due.id + 1);
                self.hand_out(due);
            }
        }
    }

    fn hand_out(&mut self, due: DueStep) {
        let (context, id) = (self.context, due.id);
        let work = if due.activity == protocol::CALL_SUBAGENT {
            let input = self.input(Action::Subagent { id, returned: false }, self.known);
            let cancel = self.children.entry(id).or_insert_with(detached).clone();
            route::subagent(context, due, input, cancel).boxed_local()
        } else {
            let input = self.input(Action::Step { id, timeout_ms: due.timeout_ms }, self.known);
            async move { route::step(context, &due, input).await }.boxed_local()
        };
        self.under_way.push((Some(id), work));
    }

    fn control(&mut self, action: Action) {
        let work = control(self.context, protocol::UPDATE_RUN, self.input(action, 0));
        self.under_way.push((None, work.boxed_local()));
    }

    fn input(&self, action: Action, known: StepId) -> ActivityInput {
        ActivityInput { has_alarm: self.has_alarm, ..ActivityInput::new(action, known) }
    }

    /// What carries over when it continues as new.
    fn next_input(&self) -> WorkflowInput {
        with_memory(self.context, |it| WorkflowInput {
            seen: it.seen.clone(),
            queue: it.route.queue.clone(),
            hides_answer: it.hides_answer,
            ..WorkflowInput::new()
        })
    }

    /// Whether to continue as new. A request to cancel would not carry over, and ends it anyway.
    fn is_long(&self) -> bool {
        let long = self.context.history_length() >= self.history_limit;
        (long || self.context.continue_as_new_suggested())
            && !self.context.cancellation_token().is_cancelled()
    }

    fn result(&self) -> Result<Value, WorkflowTermination> {
        match &self.stopped {
            Some(stopped) if stopped.exit_reason == "failed" => {
                Err(failed("RunFailed", &stopped.text))
            }
            Some(stopped) if stopped.exit_reason == "cancelled" => {
                Err(WorkflowTermination::cancelled_with_details(json!(stopped)))
            }
            stopped => Ok(json!(stopped)),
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
