//! The work behind each [`Step`]: all I/O with models and sandboxes, and all user code.
//!
//! A step writes nothing itself. It returns its [`Write`]s with its [`Receipt`], and the engine
//! commits both at once, under the run's fence. Before that the engine has recorded that the step
//! began, which is how a later attempt knows that it was [interrupted](Start::interrupted).

mod acquire;
mod audience;
mod bookkeeping;
mod budget;
mod compaction;
mod context;
mod fault;
mod gate;
mod history;
mod hooks;
mod jobs;
pub(crate) mod journal;
mod keep_alive;
mod model;
pub(crate) mod opening;
mod overrun;
mod reply;
mod result;
mod sandbox;
mod scope;
pub(crate) mod subagent;
pub(crate) mod tool;
pub(crate) mod transcript;

use std::pin::pin;

pub(crate) use audience::{Audience, Events};
pub(crate) use bookkeeping::bookkeeping;
pub(crate) use fault::Fault;
use fault::caught;
pub(crate) use scope::Scope;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::EventKind;
use crate::session::{Receipt, SandboxRef, Start, Step};
use crate::store::Write;

/// A step's whole effect on its run.
#[derive(Clone, Debug)]
pub(crate) struct Finished {
    pub(crate) receipt: Receipt,
    pub(crate) writes: Vec<Write>,
}

impl From<Receipt> for Finished {
    fn from(receipt: Receipt) -> Self {
        Self { receipt, writes: Vec::new() }
    }
}

/// Does a step that reaches outside. A subagent's is the engine's to do, as a run of its own.
pub(crate) async fn perform(
    scope: &Scope,
    start: &Start,
    alive: Vec<SandboxRef>,
    cancel: &CancellationToken,
) -> Finished {
    let work = async {
        match &start.step {
            Step::Model { position, turn, may_correct_output, overrun, sandbox } => {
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
                };
                let asked = cancel
                    .run_until_cancelled(pin!(model::ask(scope, start.id, turn, cancel)))
                    .await;
                asked.unwrap_or(Ok(Receipt::Done.into()))
            }
            Step::Hooks { points, position, sandbox } => {
                let hooks =
                    hooks::at_points(scope, start.id, points, *position, sandbox.as_ref(), cancel);
                cancel
                    .run_until_cancelled(Box::pin(hooks))
                    .await
                    .unwrap_or(Ok(Receipt::Done.into()))
            }
            Step::Rewind(reply) => {
                scope.emit(|| EventKind::Rewound {});
                let writes =
                    [Write::Truncate(*reply)].into_iter().chain(scope.undone_state(*reply));
                Ok(Finished { receipt: Receipt::Done, writes: writes.collect() })
            }
            Step::Wake(sandbox) => sandbox::resume(scope, sandbox).await,
            Step::Tool { call, sandbox } => {
                Box::pin(tool::run(scope, start, *call, sandbox, cancel)).await
            }
            Step::Acquire { provider, origins } => {
                Box::pin(acquire::first(scope, start, provider, origins)).await
            }
            Step::Snapshot { sandbox, purpose } => {
                Box::pin(sandbox::snapshot(scope, start, sandbox, *purpose, cancel)).await
            }
            Step::Pause(sandbox) | Step::Doze(sandbox) => sandbox::pause(scope, sandbox).await,
            Step::Remove(asset) => sandbox::remove(scope, asset).await,
            other => Ok(bookkeeping(scope, other).unwrap_or(Receipt::Done.into())),
        }
    };
    let began = scope.clock.read();
    let span = scope.trace.step(&start.step);
    let work = scope.keeping_alive(alive, caught(Box::pin(work))).instrument(span.clone());
    let mut finished = work.await.unwrap_or_else(Finished::from);
    scope.trace.finished(span, &finished.receipt);
    scope.charge(&mut finished, scope.clock.since(began));
    finished
}
