//! A subagent's step, up to where an engine has to drive the child, and from where that stops.

use std::time::Duration;

use crate::execution::step::subagent::{self, Unopened};
use crate::execution::step::{Finished, Scope};
use crate::session::{Start, SubagentStep};
use crate::store::{Enqueued, Fence, Need, NewRun, RunKey, RunRecord};
use crate::types::{EventKind, StoreError};

pub(in crate::engine) enum ChildStep {
    /// Drive this child until it stops, and then call again.
    Drive(Box<RunRecord>),
    /// The step is over, and the child worked this long for it.
    Finished(Box<Finished>, Duration),
    /// The fence has moved, so no child was created.
    Conflict,
}

/// Finds or creates the step's child, from wherever an earlier attempt left it.
///
/// A child that is parked is driven once more, unless it `was_driven` just now.
pub(in crate::engine) async fn advance_child(
    scope: &Scope,
    start: &Start,
    step: &SubagentStep,
    fence: &Fence,
    was_driven: bool,
) -> Result<ChildStep, StoreError> {
    let key = subagent::child_key(scope, start.id);
    let mut child = loop {
        if let Some(child) = scope.with_store(|store| store.run(&key)).await? {
            break child;
        }
        let new = match open(scope, &key, step, start.cancelled).await? {
            Ok(new) => NewRun { fence: Some(fence.clone()), ..new },
            // Another attempt may have created the child meanwhile, and so taken its thread.
            Err(finished) => match scope.with_store(|store| store.run(&key)).await? {
                Some(child) => break child,
                None => return Ok(ChildStep::Finished(finished, Duration::ZERO)),
            },
        };
        if scope.with_store(|store| store.create_run(&new)).await? {
            if let Ok(call) = scope.call(step.call) {
                scope.emit(|| EventKind::ToolStarted { call });
            }
            break new.record;
        }
        let holder = scope.with_store(|store| store.run_state(&fence.run)).await?;
        if holder.is_none_or(|holder| holder.fence != fence.value) {
            return Ok(ChildStep::Conflict);
        }
    };
    if !child.session.has_ended() && enqueue_decisions(scope, start, &child).await? {
        let stored = scope.with_store(|store| store.run_state(&key)).await?;
        child.inbox_len = stored.map_or(child.inbox_len, |stored| stored.inbox_len);
    }
    let exit = match child.need(scope.now()) {
        Need::Nothing(exit) => exit,
        Need::Person(exit) | Need::Timer(exit) if was_driven => exit,
        Need::Person(_) | Need::Timer(_) | Need::Driver => {
            return Ok(ChildStep::Drive(child.into()));
        }
    };
    let depth = child.session.plan().depth;
    scope.subscribers.emit(&child.input.context, depth, || EventKind::Ended(exit.clone()));
    let finished = subagent::conclude(scope, start, step, &child, exit).await;
    Ok(ChildStep::Finished(finished.into(), child.session.last_worked()))
}

/// Carries out [`Command::Forward`](crate::session::Command::Forward). Gives the child to wake.
pub(in crate::engine) async fn forward_decisions(
    scope: &Scope,
    start: &Start,
) -> Result<Option<RunKey>, StoreError> {
    let key = subagent::child_key(scope, start.id);
    let Some(child) = scope.with_store(|store| store.run(&key)).await? else { return Ok(None) };
    Ok(enqueue_decisions(scope, start, &child).await?.then_some(key))
}

/// The child's new run, or the end of a step that gets none.
async fn open(
    scope: &Scope,
    key: &RunKey,
    step: &SubagentStep,
    cancelled: bool,
) -> Result<Result<NewRun, Box<Finished>>, StoreError> {
    let attempt = |store| async move {
        match subagent::open(scope, store, key.clone(), step, cancelled).await {
            Ok(new) => Ok(Ok(new)),
            Err(Unopened::Finished(finished)) => Ok(Err(finished)),
            Err(Unopened::Store(error)) => Err(error),
        }
    };
    scope.with_store(attempt).await
}

/// Passes on the decisions and signals that the parent got for a child. True if its inbox has any of them.
async fn enqueue_decisions(
    scope: &Scope,
    start: &Start,
    child: &RunRecord,
) -> Result<bool, StoreError> {
    let (thread, mut has_any) = (&child.session.plan().thread, false);
    let mut numbers =
        Vec::from_iter(start.decided.iter().map(|(_, number)| number).chain(&start.signals));
    // A signal that came before its deadline must do so for the child too.
    numbers.sort_unstable();
    for number in numbers {
        if let Some(decision) = scope.inbox_entry(*number) {
            let enqueued =
                scope.with_store(|store| store.enqueue(&child.key, thread, &decision)).await?;
            has_any |= enqueued != Enqueued::Closed;
        }
    }
    Ok(has_any)
}
