//! The work behind each [`Step`]: all I/O with models and sandboxes, and all user code.
//!
//! A step writes nothing itself. It returns its [`Write`]s with its [`StepResult`], and the engine
//! commits both at once, under the run's fence. Before that the engine has recorded that the step
//! began, which is how a later attempt knows that it was [interrupted](Start::interrupted).

mod acquire;
pub(crate) mod aside;
mod attachments;
mod bill;
mod bookkeeping;
mod budget;
mod compaction;
mod context;
mod event_queue;
mod fault;
mod flow;
pub(crate) mod gate;
mod history;
mod home;
mod hooks;
mod hosting;
mod inherited;
mod jobs;
pub(crate) mod journal;
mod keep_alive;
pub(crate) mod misfit;
mod model;
mod model_request;
pub(crate) mod opening;
pub(crate) mod overrun;
mod provider_retry;
mod reply;
mod requests;
pub(crate) mod result;
mod sandbox;
mod scope;
pub(crate) mod subagent;
mod subscribers;
mod summarise;
pub(crate) mod tool;
pub(crate) mod transcript;

pub(crate) use bookkeeping::bookkeeping;
pub(crate) use event_queue::{EventReceiver, EventSender, event_queue};
pub(crate) use fault::Fault;
use fault::caught;
use requests::Requests;
pub(crate) use requests::take_requests;
pub(crate) use scope::Scope;
pub(crate) use subscribers::{Events, Subscribers};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::session::{SandboxRef, Start, Step, StepResult};
use crate::store::Write;
use crate::types::{EventKind, FailureKind};

/// A step's whole effect on its run.
#[derive(Clone, Debug)]
pub(crate) struct Finished {
    pub(crate) result: StepResult,
    pub(crate) writes: Vec<Write>,
}

impl From<StepResult> for Finished {
    fn from(result: StepResult) -> Self {
        Self { result, writes: Vec::new() }
    }
}

/// Does a step that reaches outside. The engine does a subagent's, as a run of its own, and those
/// that are only [`bookkeeping()`].
pub(crate) async fn perform(
    scope: &Scope,
    start: &Start,
    alive: Vec<SandboxRef>,
    cancel: &CancellationToken,
) -> Finished {
    let handed_over = scope.handed_over(start);
    let scope = handed_over.as_deref().unwrap_or(scope);
    let requests = Requests::default();
    let work = async {
        if !cancel.is_cancelled() {
            misfit::check(scope, start)?;
        }
        match &start.step {
            Step::Model { position, turn, may_correct_output, overrun, sandbox, set_aside } => {
                if start.interrupted {
                    scope.emit(|| EventKind::DiscardText);
                }
                let told = Box::pin(jobs::tell_of_gone(scope, *position, sandbox.as_ref()));
                if let Some(Some(noted)) = cancel.run_until_cancelled(told).await {
                    return Ok(noted);
                }
                let turn = reply::Turn {
                    position: *position,
                    number: *turn,
                    may_correct_output: *may_correct_output,
                    overrun: *overrun,
                    set_aside,
                };
                Ok(model::ask(scope, start.id, turn, cancel).await)
            }
            Step::Hooks { points, position, sandbox } => {
                let hooks =
                    hooks::at_points(scope, start.id, points, *position, sandbox.as_ref(), cancel);
                cancel
                    .run_until_cancelled(Box::pin(hooks))
                    .await
                    .unwrap_or(Ok(StepResult::Done.into()))
            }
            Step::Notify(item) => {
                let told = Box::pin(hooks::call_waits(scope, start.id, item, cancel));
                cancel.run_until_cancelled(told).await.unwrap_or(Ok(StepResult::Done.into()))
            }
            Step::Flow if cancel.is_cancelled() => Ok(StepResult::Done.into()),
            Step::Flow => Box::pin(flow::decide(scope)).await,
            Step::Adopt { call, fork } => Box::pin(flow::adopt(scope, *call, fork)).await,
            Step::Rewind(reply) => {
                scope.emit(|| EventKind::Rewound {});
                let writes =
                    [Write::Truncate(*reply)].into_iter().chain(scope.undone_state(*reply));
                Ok(Finished { result: StepResult::Done, writes: writes.collect() })
            }
            Step::ResumeAfterWait(sandbox) => sandbox::resume(scope, sandbox).await,
            Step::Tool { call, sandbox } => {
                Box::pin(tool::run(scope, start, *call, sandbox, cancel)).await
            }
            Step::Acquire { provider, origins } => {
                Box::pin(acquire::first(scope, start, provider, origins, &requests)).await
            }
            Step::Snapshot { sandbox, purpose } => {
                Box::pin(sandbox::snapshot(scope, start, sandbox, *purpose, &requests, cancel))
                    .await
            }
            Step::Pause(sandbox) | Step::PauseForWait(sandbox) => {
                sandbox::pause(scope, sandbox).await
            }
            Step::Remove(resource) => sandbox::remove(scope, resource).await,
            Step::Subagent(_)
            | Step::Begin { .. }
            | Step::Note { .. }
            | Step::Deliver { .. }
            | Step::Abandon(_)
            | Step::SetAside(_)
            | Step::Delay(_)
            | Step::Wait(_)
            | Step::Close { .. } => {
                let message =
                    "a step reached the wrong part of its engine; report this bug of zeitlich";
                Err(Fault::fatal(FailureKind::Program, message))
            }
        }
    };
    let (began, stopwatch) = (scope.work_clock.read(), scope.store_retry.waits.stopwatch());
    let span = scope.trace.step(&start.step);
    let work = scope
        .renewals
        .during(&scope.registry, alive.clone(), caught(Box::pin(work)))
        .instrument(span.clone());
    let mut finished = work.await.unwrap_or_else(Finished::from);
    Box::pin(requests.report(scope, &start.step, &mut finished)).await;
    if let StepResult::Waits(items) = &mut finished.result {
        Box::pin(hosting::end_waits_in_time(scope, &alive, items)).await;
    }
    scope.trace.finished(span, &finished.result);
    scope.charge(&mut finished, scope.work_clock.since(began).saturating_sub(stopwatch.waited()));
    finished
}
