//! Running one tool call.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

use super::{Fault, Finished, Scope, reply, result, sandbox, scope};
use crate::message::{ToolCall, ToolResult};
use crate::sandbox::Sandbox;
use crate::session::{CallRef, Receipt, SandboxRef, Start};
use crate::store::Write;
use crate::tool::{Access, AnyTool, Arguments, CallContext, ToolError, ToolOutput, ToolSpec};
use crate::{EventKind, FailureKind, Usage};

/// How long a tool that watches its cancellation has to react to it.
const GRACE: Duration = Duration::from_secs(2);

const UNKNOWN: &str = "the process was interrupted during this call, so its outcome is unknown: it \
    may have had all of its effect, some or none; check before you repeat it";
const CANCELLED: &str = "the call was cancelled while it ran, so its outcome is unknown";
const LOST: &str = "the sandbox no longer exists, so the call was not run";

pub(super) async fn run(
    scope: &Scope,
    start: &Start,
    at: CallRef,
    sandbox: &Option<SandboxRef>,
    cancel: &CancellationToken,
) -> Result<Finished, Fault> {
    let call = scope.call(at)?;
    let refuse = |why: &str, sandbox_lost| Finished {
        receipt: Receipt::Answered { usage: Usage::default(), sandbox_lost },
        writes: vec![result::store(scope, at, &call, ToolResult::error(&call.id, why))],
    };
    let unstarted = if start.interrupted { UNKNOWN } else { result::NOT_RUN };
    if cancel.is_cancelled() {
        return Ok(refuse(unstarted, false));
    }
    let agent = scope.registry.agent(&scope.run.agent)?;
    let (spec, tool) = match agent.tool(&call.name) {
        Some((spec, tool)) if spec.idempotent || !start.interrupted => (spec, tool),
        _ if start.interrupted => return Ok(refuse(UNKNOWN, false)),
        _ => return Ok(refuse(&reply::unknown_tool(agent, &call.name).to_string(), false)),
    };
    let sandbox = match sandbox {
        None => None,
        Some(sandbox) => match cancel.run_until_cancelled(sandbox::get(scope, sandbox)).await {
            None => return Ok(refuse(unstarted, false)),
            Some(Err(fault)) if fault.failure.kind() == FailureKind::SandboxLost => {
                return Ok(refuse(LOST, true));
            }
            Some(live) => Some(live?),
        },
    };

    scope.emit(|| EventKind::ToolStarted(call.clone()));
    let state = scope.inspect(|transcript| transcript.state.clone());
    let mut failed = 0;
    let (context, outcome) = loop {
        let context = context(scope, start, &call, sandbox.clone(), state.clone(), cancel);
        let outcome = attempt(spec, tool.as_ref(), &call, &context, cancel).await;
        failed += 1;
        if let Err(error) = &outcome
            && error.is_transient()
            && cancel
                .run_until_cancelled(scope.back_off(Some(&call.name), failed, error, None))
                .await
                == Some(true)
        {
            continue;
        }
        break (context, outcome);
    };

    let (mut writes, mut usage) = (Vec::new(), Usage::default());
    let result = match outcome {
        Ok(output) => {
            let changed = context.state_json().filter(|now| Some(now) != state.as_ref());
            writes.extend(changed.filter(|_| spec.needs.state == Access::Write).map(Write::State));
            usage = output.usage;
            ToolResult::new(&call.id, output.content)
        }
        Err(error) => ToolResult::error(&call.id, error.to_string()),
    };
    writes.push(result::store(scope, at, &call, result));
    Ok(Finished { receipt: Receipt::Answered { usage, sandbox_lost: false }, writes })
}

fn context(
    scope: &Scope,
    start: &Start,
    call: &ToolCall,
    sandbox: Option<Sandbox>,
    state: Option<Arc<serde_json::Value>>,
    cancel: &CancellationToken,
) -> CallContext {
    // A tool may keep its context, which must not keep the run's event stream open.
    let events = scope.events.as_ref().map(|events| events.downgrade());
    let (run, depth, call_id) = (Arc::clone(&scope.run), scope.depth, call.id.clone());
    CallContext {
        run: Arc::clone(&scope.run),
        call_id: call.id.clone(),
        key: scope.step_key(start.id),
        sandbox,
        resources: Arc::clone(&scope.registry.resources),
        state: Arc::new(Mutex::new(state)),
        cancellation: cancel.child_token(),
        watches_cancellation: Arc::default(),
        progress: Arc::new(move |message| {
            let events = events.as_ref().and_then(|events| events.upgrade());
            let call_id = call_id.clone();
            scope::emit(&events, &run, depth, || EventKind::ToolProgress { call_id, message });
        }),
    }
}

async fn attempt(
    spec: &ToolSpec,
    tool: &dyn AnyTool,
    call: &ToolCall,
    context: &CallContext,
    cancel: &CancellationToken,
) -> Result<ToolOutput, ToolError> {
    // A panic's message is for the program's log. It may hold what the model must not see.
    let panicked = |_| Err(ToolError::new("the tool failed with an internal error"));
    let work = AssertUnwindSafe(tool.call(Arguments::of(call)?, context)).catch_unwind();
    let mut work = pin!(work.map(|outcome| outcome.unwrap_or_else(panicked)));
    let why = tokio::select! {
        biased;
        outcome = &mut work => return outcome,
        () = cancel.cancelled() => CANCELLED.to_owned(),
        () = tokio::time::sleep(spec.timeout) => {
            format!("the call was stopped after {:?}, so its outcome is unknown", spec.timeout)
        }
    };
    context.cancellation.cancel();
    if context.watches_cancellation.load(Ordering::Relaxed)
        && let Ok(outcome) = tokio::time::timeout(GRACE, work).await
    {
        return outcome;
    }
    Err(ToolError::new(why))
}
