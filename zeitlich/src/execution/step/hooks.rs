//! Running an agent's hooks: at the points of a run, and around a call.

use std::borrow::Cow;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::{Fault, Finished, Scope, caught, history, sandbox};
use crate::execution::registry::Registered;
use crate::hook::{AnyHooks, Before, Draft, HookResult, ToolUse};
use crate::session::{HookPoint, SandboxRef, StepId, StepResult};
use crate::store::Write;
use crate::tool::{CallContext, Effect, ToolError, ToolOutput};
use crate::types::message::Message;
use crate::types::message::valid::is_valid;
use crate::types::retry::Retry;
use crate::types::thread_state::ThreadState;
use crate::types::{Failure, FailureKind, PendingItem};

const LONGEST_HOOK: Duration = Duration::from_secs(600);

/// Waits for one hook. Its error, its panic and its silence each fail the run. A mistake that a
/// deploy can mend stalls it, as the hook itself can.
async fn hook<T>(
    name: &str,
    context: &CallContext,
    work: impl Future<Output = HookResult<T>>,
) -> Result<T, Fault> {
    let failed = |why: ToolError| {
        let message = format_args!("the hook `{name}` failed: {why}");
        match why.effect {
            Effect::Defect | Effect::Stall(_) => Failure::new(FailureKind::Hook, message).into(),
            _ => Fault::fatal(FailureKind::Hook, message),
        }
    };
    caught(async {
        let done = in_time(work).await;
        done.and_then(|done| context.check_no_change_is_lost().map(|()| done)).map_err(failed)
    })
    .await
}

async fn in_time<T>(work: impl Future<Output = HookResult<T>>) -> HookResult<T> {
    let late = |_| Err(ToolError::new(format_args!("it took over {LONGEST_HOOK:?}")));
    tokio::time::timeout(LONGEST_HOOK, work).await.unwrap_or_else(late)
}

/// Nothing has happened yet, so a prompt that cannot be computed stalls the run.
pub(super) async fn system_prompt<'a>(
    scope: &Scope,
    agent: &'a Registered,
    context: &CallContext,
) -> Result<Cow<'a, str>, Fault> {
    let attempt = || in_time(agent.definition.system_prompt(context));
    let judge = |error: &ToolError, _| Retry::when(error.is_transient(), None);
    let tell = |error: &ToolError, wait| scope.emit_retry(error, wait);
    scope.retry_policy(None).run(None, attempt, judge, tell).await.map_err(|why| {
        let label = agent.definition.outline.label;
        Failure::new(
            FailureKind::Hook,
            format_args!("the system prompt of `{label}` failed: {why}"),
        )
        .into()
    })
}

/// `position` is where the next message goes.
pub(super) async fn at_points(
    scope: &Scope,
    step: StepId,
    points: &[HookPoint],
    position: u32,
    sandbox: Option<&SandboxRef>,
    cancel: &CancellationToken,
) -> Result<Finished, Fault> {
    let is_clean_up = cancel.is_cancelled() || matches!(points, [HookPoint::End(_)]);
    if !is_clean_up && let Err(failure) = scope.registry.check_configured() {
        // As with a missing key, a run that has had no reply yet fails.
        let is_first = |point: &HookPoint| {
            use HookPoint::{BeforeMessage, Forked, Start};
            matches!(point, Forked | Start | BeforeMessage { entry: None })
        };
        let recoverable = scope.depth > 0 || !points.iter().any(is_first);
        return Err(Fault { failure, recoverable });
    }
    let agent = scope.registry.agent(&scope.run.agent)?;
    let live = match sandbox {
        None => None,
        Some(sandbox) => match sandbox::get(scope, sandbox).await {
            Err(fault) if fault.is_loss() => None,
            live => Some(live?),
        },
    };
    let only_read = agent.hooks.iter().all(|hooks| hooks.only_reads());
    let may_change = sandbox.filter(|_| live.is_some() && !only_read);
    let recorded = history::Call::begin(scope, may_change).await?;
    let context = &scope.context(agent, step, "", live, cancel);
    context.take_changes(true);
    let (mut writes, mut length, mut rewritten) = (Vec::new(), position, false);
    for point in points {
        if let HookPoint::Forked = point {
            if let Some(messages) = rewrite(scope, agent, context).await? {
                writes.push(Write::Truncate(0));
                writes.extend((0..).zip(messages).map(|(at, message)| Write::Message(at, message)));
                length = u32::try_from(writes.len() - 1).unwrap_or(u32::MAX);
                rewritten = true;
            }
            continue;
        }
        let message = match *point {
            HookPoint::BeforeMessage { entry: None } => Some(Message::from(scope.prompt())),
            HookPoint::BeforeMessage { entry: Some(number) } => scope.sent_message(number),
            HookPoint::AfterMessage { position } => scope.read(position, Clone::clone),
            _ => None,
        };
        let message = &message.unwrap_or_else(|| Message::user(""));
        for hooks in &agent.hooks {
            match point {
                HookPoint::Forked => {}
                HookPoint::BeforeMessage { .. } => {
                    hook("before_message", context, hooks.before_message(message, context)).await?
                }
                HookPoint::AfterMessage { .. } => {
                    hook("after_message", context, hooks.after_message(message, context)).await?
                }
                HookPoint::Start => {
                    hook("run_started", context, hooks.run_started(context)).await?
                }
                HookPoint::TurnEnd { turn } => {
                    hook("turn_ended", context, hooks.turn_ended(*turn, context)).await?
                }
                HookPoint::End(exit) => {
                    hook("run_ended", context, hooks.run_ended(exit, context)).await?
                }
                HookPoint::Finish { answer, answer_start } => {
                    let answer = scope.answer(*answer_start, *answer);
                    if let Some(objection) =
                        hook("before_finish", context, hooks.before_finish(&answer, context))
                            .await?
                    {
                        writes.push(Write::Message(length, Message::user(objection)));
                        length += 1;
                        break;
                    }
                }
            }
        }
    }
    context.take_changes(false);
    let state = if rewritten {
        // The summary and the earlier states may tell of what the hook took out.
        let state = ThreadState { summary: None, ..ThreadState::clone(&context.thread_state()) };
        if state == *scope.state() { Vec::new() } else { scope.replace_state(state, 0) }
    } else {
        let is_for_next = points.iter().any(|it| matches!(it, HookPoint::BeforeMessage { .. }));
        scope.changed_state(context, position + u32::from(is_for_next), None)
    };
    writes.extend(state.into_iter().chain(recorded.end(cancel).await));
    Ok(Finished { result: StepResult::Hooked { length, rewritten, only_read }, writes })
}

/// To fail the run would lose the call that waits, so every error stalls it.
pub(super) async fn call_waits(
    scope: &Scope,
    step: StepId,
    item: &PendingItem,
    cancel: &CancellationToken,
) -> Result<Finished, Fault> {
    scope.registry.check_configured()?;
    let agent = scope.registry.agent(&scope.run.agent)?;
    let context = &scope.context(agent, step, "", None, cancel);
    for hooks in &agent.hooks {
        let attempt = || in_time(hooks.call_waits(item, context));
        let judge = |error: &ToolError, _| Retry::when(error.is_transient(), None);
        let tell = |error: &ToolError, wait| scope.emit_retry(error, wait);
        let told =
            hook("call_waits", context, scope.retry_policy(None).run(None, attempt, judge, tell));
        told.await.map_err(|fault| Fault { recoverable: true, ..fault })?;
    }
    Ok(StepResult::Done.into())
}

/// The forked thread as the hooks leave it, unless that is as it was.
async fn rewrite(
    scope: &Scope,
    agent: &Registered,
    context: &CallContext,
) -> Result<Option<Vec<Message>>, Fault> {
    let copied = scope.transcript();
    let mut messages = copied.messages().to_vec();
    for hooks in &agent.hooks {
        hook("forked", context, hooks.forked(&mut messages, context)).await?;
    }
    if messages == copied.messages() {
        return Ok(None);
    }
    hook("forked", context, async { is_valid(&messages).map_err(ToolError::new) }).await?;
    Ok(Some(messages))
}

/// Lets the hooks shape what is about to go to the model.
pub(super) async fn shape(
    agent: &Registered,
    draft: &mut Draft<'_>,
    context: &CallContext,
) -> Result<(), Fault> {
    for hooks in &agent.hooks {
        hook("before_request", context, hooks.before_request(draft, context)).await?;
    }
    Ok(())
}

/// The names of the tools and subagents that the model is not offered in this turn.
pub(super) async fn disabled(
    agent: &Registered,
    context: &CallContext,
) -> Result<Vec<String>, Fault> {
    let mut disabled = Vec::new();
    for name in agent.callables().filter(|_| !agent.hooks.is_empty()) {
        for hooks in concerned(agent, name, First::Agents) {
            if !hook("enabled", context, hooks.enabled(name, context)).await? {
                disabled.push(name.to_owned());
                break;
            }
        }
    }
    Ok(disabled)
}

/// What the hooks decide together. `call` gets their replacements, so this is never `Replace`.
pub(super) async fn before(
    agent: &Registered,
    call: &mut ToolUse,
    context: &CallContext,
) -> Result<Before<()>, Fault> {
    let mut decided = Before::Run;
    for hooks in concerned(agent, &call.name.clone(), First::Agents) {
        match hook("before_tool", context, hooks.before_tool(call, context)).await? {
            Before::Replace(arguments) => call.arguments = arguments,
            Before::Skip(why) => return Ok(Before::Skip(why)),
            Before::Ask(why) if decided == Before::Run => decided = Before::Ask(why),
            Before::Ask(_) | Before::Run => {}
        }
    }
    Ok(decided)
}

/// Lets the hooks see how a call went, and give an output in place of its error.
pub(super) async fn after(
    agent: &Registered,
    call: &ToolUse,
    outcome: &mut Result<ToolOutput, ToolError>,
    context: &CallContext,
) -> Result<(), Fault> {
    for hooks in concerned(agent, &call.name, First::Tools) {
        match outcome {
            Ok(output) => {
                hook("after_tool", context, hooks.after_tool(call, output, context)).await?
            }
            Err(error) => {
                if let Some(fallback) =
                    hook("tool_failed", context, hooks.tool_failed(call, error, context)).await?
                {
                    *outcome = Ok(fallback);
                    break;
                }
            }
        }
    }
    Ok(())
}

/// Whose hooks are called first.
#[derive(Clone, Copy, PartialEq)]
enum First {
    Agents,
    Tools,
}

/// The agent's hooks and the named tool's own.
fn concerned<'a>(agent: &'a Registered, name: &str, first: First) -> Vec<&'a dyn AnyHooks> {
    let all = agent.hooks.iter().map(AsRef::as_ref);
    let mut concerned: Vec<_> =
        all.filter(|hooks| hooks.scope().is_none_or(|own| own.name == name)).collect();
    concerned.sort_by_key(|hooks| hooks.scope().is_some() != (first == First::Tools));
    concerned
}
