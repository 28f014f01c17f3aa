//! The work behind each [`Step`]: all I/O with models and sandboxes, and all user code.
//!
//! A step writes nothing itself. It returns its [`Write`]s with its [`Receipt`], and the engine
//! commits both at once, under the run's fence. Before that the engine has recorded that the step
//! began, which is how a later attempt knows that it was [interrupted](Start::interrupted).

mod acquire;
mod audience;
mod budget;
mod compaction;
mod context;
mod gate;
mod hooks;
pub(crate) mod journal;
mod keep_alive;
mod model;
pub(crate) mod opening;
pub(crate) mod reply;
mod result;
mod sandbox;
mod scope;
pub(crate) mod subagent;
pub(crate) mod tool;
pub(crate) mod transcript;

use std::panic::AssertUnwindSafe;

pub(crate) use audience::{Audience, Events};
use futures_util::FutureExt;
pub(crate) use scope::Scope;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::message::{Message, ToolResult};
use crate::session::{Note, Receipt, SandboxRef, Start, Step};
use crate::store::{KeptId, KeptRecord, Write};
use crate::{EventKind, Failure, FailureKind};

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

/// Why a step could not do its work.
#[derive(Debug)]
pub(crate) struct Fault {
    failure: Failure,
    mendable: bool,
}

/// What the registry lacks, a deploy can add.
impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Self { failure, mendable: true }
    }
}

impl From<Fault> for Finished {
    fn from(Fault { failure, mendable }: Fault) -> Self {
        Receipt::Failed { failure, mendable }.into()
    }
}

impl Fault {
    fn fatal(kind: FailureKind, message: impl std::fmt::Display) -> Self {
        Self { failure: Failure::new(kind, message), mendable: false }
    }
}

/// Finishes a step that only writes to the store, and so need not be recorded as begun first.
pub(crate) fn bookkeeping(scope: &Scope, step: &Step) -> Option<Finished> {
    let writes = match step {
        Step::Begin { position, note, voids_checkpoints } => {
            let prompt = Message::User(scope.prompt());
            let mut writes = vec![Write::Message(*position, prompt), Write::ForgetPrompt];
            writes.extend(note.map(|note| tell(position + 1, note)));
            let void = Write::Checkpoint { position: position + 1, taken: None };
            writes.extend(voids_checkpoints.then_some(void));
            writes
        }
        Step::Note { position, note } => vec![tell(*position, *note)],
        Step::Deliver { position, letter } => scope
            .sent_message(*letter)
            .map(|message| Write::Message(*position, message))
            .into_iter()
            .collect(),
        Step::Abandon(calls) => {
            let known = calls.iter().filter_map(|at| Some((*at, scope.call(*at).ok()?)));
            let answers = known.map(|(at, call)| {
                result::store(scope, at, &call, ToolResult::error(&call.id, result::NOT_RUN))
            });
            answers.collect()
        }
        Step::Close { last_reply, left, taken, kept } => {
            let text = last_reply.and_then(|position| scope.read(position, Message::text));
            let taken = taken.iter().map(|(from, id)| Write::Unkeep(KeptId::of_sandbox(from, id)));
            let kept =
                kept.iter().map(|it| Write::Keep(KeptRecord::new(it.clone(), &scope.run).into()));
            let end = Write::End { text: text.unwrap_or_default(), left: left.clone() };
            taken.chain(kept).chain([end]).collect()
        }
        _ => return None,
    };
    Some(Finished { receipt: Receipt::Done, writes })
}

fn tell(position: u32, note: Note) -> Write {
    let text = match note {
        Note::NewSandbox => {
            "[Note: you are in a new sandbox. Files from earlier in this conversation may be missing.]"
        }
        Note::Restored => {
            "[Note: the sandbox was lost and has been restored from a checkpoint. What your last \
             calls changed in it is gone, and so are its processes.]"
        }
    };
    Write::Message(position, Message::user(text))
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
            Step::Model { position, turn, may_correct_output } => {
                if start.interrupted {
                    scope.emit(|| EventKind::DiscardText);
                }
                let turn = reply::Turn {
                    position: *position,
                    number: *turn,
                    may_correct_output: *may_correct_output,
                };
                let asked =
                    cancel.run_until_cancelled(model::ask(scope, start.id, turn, cancel)).await;
                asked.unwrap_or(Ok(Receipt::Done.into()))
            }
            Step::Hooks { points, position, sandbox } => {
                let hooks =
                    hooks::at_points(scope, start.id, points, *position, sandbox.as_ref(), cancel);
                cancel.run_until_cancelled(hooks).await.unwrap_or(Ok(Receipt::Done.into()))
            }
            Step::Rewind(reply) => {
                scope.emit(|| EventKind::Rewound {});
                let writes =
                    [Write::Truncate(*reply)].into_iter().chain(scope.undone_state(*reply));
                Ok(Finished { receipt: Receipt::Done, writes: writes.collect() })
            }
            Step::Wake(sandbox) => sandbox::resume(scope, sandbox).await,
            Step::Tool { call, sandbox } => tool::run(scope, start, *call, sandbox, cancel).await,
            Step::Acquire { provider, origins } => {
                acquire::first(scope, start, provider, origins).await
            }
            Step::Snapshot { sandbox, purpose } => {
                sandbox::snapshot(scope, start.id, sandbox, *purpose).await
            }
            Step::Pause(sandbox) | Step::Doze(sandbox) => sandbox::pause(scope, sandbox).await,
            Step::Remove(asset) => sandbox::remove(scope, asset).await,
            other => Ok(bookkeeping(scope, other).unwrap_or(Receipt::Done.into())),
        }
    };
    let began = tokio::time::Instant::now();
    let span = scope.trace.step(&start.step);
    let work = scope.keeping_alive(alive, Box::pin(caught(work))).instrument(span.clone());
    let mut finished = work.await.unwrap_or_else(Finished::from);
    scope.trace.finished(span, &finished);
    scope.charge(&mut finished, began.elapsed());
    finished
}

/// Turns a panic in a model, a provider, a hook or a computed prompt into a failure.
async fn caught<T>(work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| {
        let message = "a model, a provider, a hook or a prompt panicked; see the program's output";
        Err(Fault::fatal(FailureKind::Program, message))
    })
}
