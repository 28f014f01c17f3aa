//! The step that runs a workflow's code, and turns what that awaits into calls and waits.

mod adopt;
mod output;
mod unknown;
mod waits;

pub(super) use adopt::adopt;
use output::Output;
use waits::Sent;

use super::{Fault, Finished, Scope};
use crate::agent::ledger::{Ask, Stage, own};
use crate::execution::registry::Registered;
use crate::execution::replay::{MAX_OPEN_STEPS, MAX_STEPS, Replay};
use crate::session::StepResult;
use crate::types::{Failure, FailureKind, FlowErrorKind};
use crate::util::sync::lock;

/// The code as this process last left it, which spares a replay for each step.
struct Suspended {
    replay: Replay,
    sent: Sent,
}

/// Brings the code up to the end of the thread, and passes it to `then` with its new steps.
fn with_code<T>(
    scope: &Scope,
    agent: &Registered,
    then: impl FnOnce(&mut Suspended, Vec<Ask>) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let from =
        |position| scope.inspect(|it| it.messages().get(position..).unwrap_or_default().to_vec());
    let mut cached = lock(&scope.code);
    let earlier = cached
        .take()
        .and_then(|code| code.downcast::<Suspended>().ok())
        .and_then(|mut code| code.replay.read(from(code.replay.length())).then_some(code));
    let mut code = earlier.unwrap_or_else(|| {
        let replay = Replay::new(agent, scope.run.clone(), from(0));
        Box::new(Suspended { replay, sent: Sent::default() })
    });
    let new = code.replay.new_steps(agent)?;
    let decided = then(&mut code, new);
    *cached = Some(code);
    decided
}

/// Why this build cannot go on with the run.
pub(super) fn check(scope: &Scope, agent: &Registered) -> Result<(), Failure> {
    with_code(scope, agent, |_, _| Ok(()))
}

/// After a deploy the code may come to a stored step later than before, or never.
pub(super) fn has_reached(scope: &Scope, agent: &Registered, step: &str) -> Result<bool, Failure> {
    with_code(scope, agent, |code, _| Ok(code.replay.ledger.stage(step) != Stage::Unreached))
}

pub(super) async fn decide(scope: &Scope) -> Result<Finished, Fault> {
    scope.registry.check_configured()?;
    let agent = scope.registry.agent(&scope.run.agent)?;
    let is_over_budget = scope.is_over_budget().await?;
    let decide = |Suspended { replay, sent }: &mut Suspended, new| {
        sent.catch_up(scope);
        let mut output = Output::new(scope, agent, replay);
        match &replay.end {
            None => go_on(output, sent, new, is_over_budget),
            Some(Ok(json)) => Ok(output.complete(json)),
            Some(Err(error)) if error.kind() == FlowErrorKind::Budget && is_over_budget => {
                Ok(StepResult::OverBudget.into())
            }
            Some(Err(error)) => Ok(match unknown::settle(&mut output, sent, error) {
                Some(Ok(())) => output.finish(),
                Some(Err(stalled)) => (*stalled).into(),
                None => output.fail(Failure::new(FailureKind::Workflow, error)),
            }),
        }
    };
    Ok(with_code(scope, agent, decide)?)
}

fn go_on(
    mut output: Output<'_>,
    sent: &mut Sent,
    mut new: Vec<Ask>,
    is_over_budget: bool,
) -> Result<Finished, Failure> {
    let replay = output.replay;
    let is_effect = |ask: &mut Ask| own::is_effect(&ask.call.name);
    // The effects under way have been paid for, and the code may yet complete with them.
    if is_over_budget
        && new.extract_if(.., is_effect).count() > 0
        && replay.open.values().all(|it| it.is_wait)
    {
        return Ok(StepResult::OverBudget.into());
    }
    check_limits(replay, new.len())?;
    for Ask { call, .. } in new {
        output.decided.is_due |= call.name == own::SIGNAL && sent.has_signal_for(&call);
        output.begin(call);
    }
    for step in replay.open.values() {
        if replay.ledger.stage(&step.name) == Stage::Awaited {
            output.decided.awaited.push(step.at);
        } else if replay.ledger.is_given_up(&step.name) {
            output.decided.dropped.push(step.at);
        }
    }
    waits::resolve(&mut output, sent);
    Ok(output.finish())
}

fn check_limits(replay: &Replay, new: usize) -> Result<(), Failure> {
    let message = if replay.open.len() + new > MAX_OPEN_STEPS {
        format!(
            "a workflow may have {MAX_OPEN_STEPS} steps open at once; take them with `flow.all` and a window"
        )
    } else if replay.calls as usize + new > MAX_STEPS as usize {
        format!("a workflow may take {MAX_STEPS} steps; give parts of the work to child workflows")
    } else {
        return Ok(());
    };
    Err(Failure::new(FailureKind::Program, message))
}
