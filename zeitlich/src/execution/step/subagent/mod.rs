//! A call of a subagent: planning it, and opening its run.

mod around;

pub(crate) use around::conclude;
pub(super) use around::run_before_hooks;

use super::opening::{self, ForkEnd, Opening, ThreadChoice};
use super::transcript::Transcript;
use super::{Fault, Finished, Scope, result};
use crate::agent::rules::SandboxSource;
use crate::agent::subagent_tool::SubagentArguments;
use crate::agent::{Continuation, Outline, ThreadMode};
use crate::error::Error;
use crate::execution::registry::Registered;
use crate::execution::replay::MAX_STEPS;
use crate::execution::{fit, trace};
use crate::sandbox::SandboxOptions;
use crate::session::origin::Past;
use crate::session::{
    BaseSnapshot, CallRef, PlannedCall, SandboxPlan, StepId, StepResult, SubagentCall,
    SubagentStep, origin,
};
use crate::store::{NewRun, RunKey, RunStore};
use crate::tool::{Access, ToolError};
use crate::types::message::{Content, ToolCall};
use crate::types::{Failure, FailureKind, RunContext, RunId, StoreError, ThreadId, Usage};
use crate::util::text::excerpt;

/// Checks a call as the model sent it, and says what it must wait for.
pub(super) fn plan(
    scope: &Scope,
    parent: &Registered,
    disabled: &[String],
    transcript: &Transcript,
    call: &ToolCall,
    at: CallRef,
) -> Result<PlannedCall, ToolError> {
    let arguments = SubagentArguments::parse(call)?;
    let is_offered = |child: &&Outline| !disabled.iter().any(|it| it == child.name);
    let Some(outline) = parent.subagent(&arguments.subagent).filter(is_offered) else {
        let offered = parent.definition.subagents.iter().map(|it| &it.outline).filter(is_offered);
        let names = Vec::from_iter(offered.map(|it| it.name)).join(", ");
        let name = excerpt(&arguments.subagent, 100);
        return Err(ToolError::new(format_args!(
            "there is no subagent `{name}`; they are: {names}"
        )));
    };
    arguments.task(outline)?;
    let (name, thread) = (outline.name.to_owned(), arguments.thread);
    let child = scope.registry.agent(&name)?;
    if scope.depth >= scope.registry.limits.subagent_depth {
        return Err(ToolError::new("subagents cannot be nested any deeper; do the task yourself"));
    }
    if let Some(thread) = &thread
        && !(outline.thread_goes_on() && transcript.last_run_on(outline, thread).is_some())
    {
        return Err(ToolError::new(format_args!(
            "`{}` is not a thread_id that `{name}` returned here; leave it out to start afresh",
            excerpt(thread.as_str(), 100)
        )));
    }
    let start = child.lifecycle_as_subagent.map(|lifecycle| lifecycle.start);
    let sandbox = match start {
        Some(SandboxSource::ForkOfParent) => Access::Read,
        Some(SandboxSource::Parent) if child.definition.entries().next().is_none() => {
            child.specs.iter().map(|spec| spec.needs.sandbox).fold(Access::Read, Access::max)
        }
        Some(SandboxSource::Parent) => Access::Write,
        _ => Access::None,
    };
    let in_place = thread.is_some() && outline.thread == ThreadMode::Continue;
    let subagent = Some(SubagentCall {
        name,
        former_names: outline.former_names.iter().map(ToString::to_string).collect(),
        start,
        thread,
        in_place,
        checked: parent.hooks.is_empty(),
        prompt: None,
    });
    Ok(PlannedCall {
        call: at,
        sandbox,
        state: Access::None,
        was_valid: true,
        subagent,
        adopts: None,
    })
}

/// The run of a step's child. A later attempt finds it under the same key.
pub(crate) fn child_key(scope: &Scope, step: StepId) -> RunKey {
    scope.key.sibling(scope.step_key(step).into())
}

/// [`child_key`], for a parent that has no scope here.
pub(crate) fn child_key_of(parent: &crate::store::RunRecord, step: StepId) -> RunKey {
    parent.key.sibling(super::scope::step_key(&parent.input.nonce, step).into())
}

/// The step of its parent's that a child's id names.
pub(crate) fn step_of_child(child: &RunId) -> Option<StepId> {
    child.as_str().rsplit_once('-')?.1.parse().ok()
}

/// Why a child is not to be started.
pub(crate) enum Unopened {
    /// The step is over without one.
    Finished(Box<Finished>),
    Store(StoreError),
}

impl<F: Into<Fault>> From<F> for Unopened {
    fn from(fault: F) -> Self {
        Self::Finished(Box::new(fault.into().into()))
    }
}

pub(crate) async fn open(
    scope: &Scope,
    store: &dyn RunStore,
    key: RunKey,
    step: &SubagentStep,
    cancelled: bool,
) -> Result<NewRun, Unopened> {
    let call = scope.call(step.call)?;
    let refuse = |why: ToolError| {
        let refusal = result::of_outcome(scope, &call, Err(why));
        let result = StepResult::ChildEnded {
            usage: Usage::default(),
            for_parent: Box::default(),
            then: None,
        };
        let finished =
            Finished { result, writes: vec![result::store(scope, step.call, &call, refusal)] };
        Unopened::Finished(Box::new(finished))
    };
    if cancelled {
        return Err(refuse(result::not_run(scope)));
    }
    scope.registry.check_configured()?;
    let child = scope.registry.agent(&step.subagent.name)?;
    let task =
        fit::task(&child.definition.outline, &call, &step.subagent).map_err(Failure::from)?;
    let started = store.subagents(&key.sibling(scope.root.clone())).await;
    // The limit is there to stop models. Code says how many children it wants.
    let for_code = if scope.is_in_workflow { MAX_STEPS } else { 0 };
    let most_subagents = scope.registry.limits.total_subagents.saturating_add(for_code);
    if started.map_err(Unopened::Store)? >= most_subagents {
        return Err(refuse(
            "this run has called as many subagents as it may; do the task yourself".into(),
        ));
    }
    let owner = scope.run.thread_id.clone();
    let (thread_id, choice) = choose_thread(scope, store, &key, step, child).await?;
    let (thread, generated) =
        (key.sibling(thread_id.clone()), thread_id.as_str() == key.id.as_str());
    let thread = match opening::find_thread(store, &thread, generated, &choice, Some(owner), child)
        .await
    {
        Ok(thread) => thread,
        Err(Error::Store(error)) => return Err(Unopened::Store(error)),
        Err(_) => return Err(refuse("that thread is gone or in use; leave out thread_id".into())),
    };
    let (run_id, agent) = (key.id.clone(), child.definition.outline.name.to_owned());
    let opening = Opening {
        sandbox: sandbox_plan(scope, child, step, thread.past.as_ref())?,
        context: RunContext { run_id, thread_id, agent, ..RunContext::clone(&scope.run) },
        key,
        agent: child,
        prompt: vec![Content::Text(task)],
        max_turns: None,
        budget: None,
        budgets_above: scope.budgets.to_vec(),
        sandbox_options: SandboxOptions::new(),
        parent: Some((scope.key.id.clone(), scope.depth, scope.root.clone())),
    };
    let mut run = NewRun { most_subagents, ..opening.on(thread, &scope.registry) };
    run.record.input.is_below_workflow = scope.is_in_workflow;
    run.record.session.keep_alive_for_parent(step.running.clone());
    trace::begin(&mut run.record, Some(&scope.trace));
    Ok(run)
}

async fn choose_thread(
    scope: &Scope,
    store: &dyn RunStore,
    key: &RunKey,
    step: &SubagentStep,
    child: &Registered,
) -> Result<(ThreadId, ThreadChoice), Unopened> {
    let (parent, fresh) = (&scope.run.thread_id, ThreadId::from(key.id.as_str()));
    let Some(earlier) = step.subagent.thread.clone() else {
        let end = ForkEnd::BeforeCall(step.call.reply);
        return Ok(match child.definition.outline.from_parent {
            true => (fresh, ThreadChoice::Fork { source: parent.clone(), end }),
            false => (fresh, ThreadChoice::New),
        });
    };
    let found = store.thread(&key.sibling(earlier.clone())).await;
    let found = found.map_err(Unopened::Store)?;
    // A forked parent knows its source's children, and must leave those as they are.
    if step.subagent.in_place && found.is_some_and(|found| found.owner.as_ref() == Some(parent)) {
        return Ok((earlier, ThreadChoice::Continue));
    }
    // That source may have gone on with the child since.
    let mut length = u32::MAX;
    if let Some(run) = scope.inspect(|it| it.last_run_on(&child.definition.outline, &earlier))
        && let Some(run) = store.run(&key.sibling(run)).await.map_err(Unopened::Store)?
    {
        length = run.messages().end;
    }
    Ok((fresh, ThreadChoice::Fork { source: earlier, end: ForkEnd::Length(length) }))
}

fn sandbox_plan(
    scope: &Scope,
    child: &Registered,
    step: &SubagentStep,
    past: Option<&Past>,
) -> Result<Option<SandboxPlan>, Fault> {
    let Some(lifecycle) = child.lifecycle_as_subagent else { return Ok(None) };
    let outline = &child.definition.outline.as_subagent();
    let provider = match (outline.inherits(), &step.parent_provider, outline.provider()) {
        (true, Some(parents), _) => Some(scope.registry.provider(parents)?),
        (false, _, Some(own)) => scope.registry.providers.get(own.info.id),
        _ => None,
    };
    let provider = provider.ok_or_else(|| {
        let message =
            format!("`{}` inherits a sandbox, but this run began without one", outline.label);
        Fault::fatal(FailureKind::Program, message)
    })?;
    let (parent, base) = (step.parent_sandbox.clone(), step.base.clone());
    Ok(Some(SandboxPlan {
        provider: provider.reference(),
        can_pause: provider.offer().can_pause(),
        lifecycle,
        origins: origin::for_subagent(lifecycle.start, provider.offer(), parent, base, past),
        base_snapshot: match lifecycle.start {
            SandboxSource::Once(Continuation::Snapshot) => BaseSnapshot::IfCreated,
            _ => BaseSnapshot::No,
        },
    }))
}
