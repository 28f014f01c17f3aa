//! Gets a step to a worker that may take it. This is workflow code, and is replayed.
//!
//! Steps go to the run's task queue until a worker leaves one to another. The workflow then asks
//! around, and the worker that answers names a queue of its own, which gets the steps from then on.
//! So where every worker can take every step, none of this shows in a history.

use temporalio_sdk::WorkflowCancellationToken;

use super::commands::{ActivityFailure, Context, activity, child_workflow, control, with_memory};
use super::protocol::{self, Action, ActivityInput, ActivityOutput, DueStep};
use crate::session::StepId;

/// Temporal chooses who is asked. After this many tries for each worker that has said no, another
/// that is up has all but surely had its turn.
const TRIES_PER_WORKER: usize = 12;

enum Search {
    Found,
    /// Any worker has to take the step, if only to stall it.
    GivenUp,
}

/// The error is the cause of the last attempt's failure.
pub(super) async fn step(
    context: &Context,
    due: &DueStep,
    mut input: ActivityInput,
) -> Result<ActivityOutput, String> {
    let mut workers_lost = 0;
    loop {
        let queue = with_memory(context, |it| it.route.queue.clone());
        let result = activity(context, due, input.clone(), queue.clone()).await;
        let forget =
            || with_memory(context, |it| it.route.queue.take_if(|it| queue.as_ref() == Some(it)));
        match result {
            Ok(output) if output.left_by.is_none() => return Ok(output),
            Ok(_) => {
                forget();
                input.must_take = matches!(search(context, due.id).await?, Search::GivenUp);
            }
            // A step that kills each worker in turn must still run out of attempts.
            Err(ActivityFailure::NotTaken) => {
                forget();
                workers_lost += 1;
                if workers_lost > due.attempts {
                    return Err(ActivityFailure::NotTaken.to_string());
                }
            }
            Err(failure) => return Err(failure.to_string()),
        }
    }
}

/// Runs the child's workflow as often as the step's activity asks for it.
pub(super) async fn subagent(
    context: &Context,
    due: DueStep,
    mut input: ActivityInput,
    cancel: WorkflowCancellationToken,
) -> Result<ActivityOutput, String> {
    loop {
        let mut output = step(context, &due, input.clone()).await?;
        let Some(child) = output.child.take() else { return Ok(output) };
        let returned = child_workflow(context, child, &due.summary, &cancel).await?;
        input.action = Action::Subagent { id: due.id, returned };
    }
}

/// A round of tries that are answered at once, a wait, and another round for a worker that has come
/// up meanwhile. The wait is one try that the server repeats, which adds no event however long it is.
async fn search(context: &Context, id: StepId) -> Result<Search, String> {
    let tries = || with_memory(context, |it| it.route.tries);
    let (mut round_began, mut has_waited) = (tries(), false);
    while with_memory(context, |it| it.route.queue.is_none()) {
        let workers = with_memory(context, |it| it.route.asked.len().max(1));
        let waits = tries() - round_began >= TRIES_PER_WORKER * workers;
        if waits && has_waited {
            return Ok(Search::GivenUp);
        }
        let input = ActivityInput::new(Action::Find { id, waits }, 0);
        let ActivityOutput { left_by, queue, .. } =
            control(context, protocol::UPDATE_RUN, input).await?;
        let Some(worker) = left_by else {
            with_memory(context, |it| {
                it.route.queue = queue;
                it.route.asked.clear();
            });
            break;
        };
        with_memory(context, |it| {
            it.route.asked.insert(worker);
            it.route.tries += 1;
        });
        if waits {
            (round_began, has_waited) = (tries(), true);
        }
    }
    Ok(Search::Found)
}
