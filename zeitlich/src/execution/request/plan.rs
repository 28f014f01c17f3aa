//! Checks a request against its agent, its thread and its provider. Nothing here writes.

use std::sync::Arc;

use super::{History, RunRequest, check_repeated_message};
use crate::agent::rules::SandboxSource;
use crate::agent::{Mode, Shutdown};
use crate::error::Error;
use crate::execution::registry::{Registered, Registries, Registry, RunLabels};
use crate::execution::step::opening;
use crate::execution::step::opening::{ForkEnd, Opening, ThreadChoice};
use crate::execution::trace;
use crate::sandbox::SandboxOptions;
use crate::session::origin::{Given, LastSandbox, Past, ProviderOffer};
use crate::session::{BaseSnapshot, ProviderRef, SandboxPlan, origin};
use crate::store::{Catalog, Key, NewRun, RunRecord};
use crate::types::inbox::InboxEntry;
use crate::types::{ForkPoint, RequestError, RequestErrorKind, RunContext, journal};
use crate::util::random::random;

pub(crate) enum Planned {
    New(Box<NewRun>),
    /// The run that already has the request's id, or its message.
    Existing(Box<RunRecord>),
}

/// Who has the request in hand.
#[derive(Clone, Copy)]
pub(crate) enum Planner {
    /// The program that made it, which gets an error if the run could not work.
    Caller,
    /// A worker. It stores the run even if it cannot configure it, so that the run shows why.
    #[cfg(feature = "temporal")]
    Worker,
}

/// `agent` is the name of one that is no subagent.
pub(crate) async fn plan(
    registries: &Registries,
    store: &dyn Catalog,
    namespace: &Arc<str>,
    agent: &str,
    request: &RunRequest,
    planner: Planner,
) -> Result<Planned, Error> {
    // This comes first, since a run that takes the id meanwhile also takes the thread.
    let new = new_run(registries, store, namespace, agent, request, planner).await;
    let recipient = match request.thread_id.as_ref().zip(request.message_id.as_ref()) {
        Some((thread, message)) => {
            store
                .recipient(&Key::new(namespace, thread.clone()), &InboxEntry::message_key(message))
                .await?
        }
        None => None,
    };
    if let Some(id) = recipient.as_ref().or(request.id.as_ref())
        && let Some(run) = store.run(&Key::new(namespace, id.clone())).await?
    {
        let owner = &run.session.plan().agent;
        // A message may have been sent to the agent that the run was handed over to.
        let speakers = recipient.iter().flat_map(|_| registries.base().speakers_of(owner));
        if run.parent.is_none()
            && !registries.base().top_level(agent)?.definition.outline.is_called(owner)
            && !speakers.into_iter().any(|it| it.definition.outline.is_called(agent))
        {
            return Err(Error::request(
                RequestErrorKind::RunIdTaken,
                format!("the run `{id}` is one of `{owner}`; choose another id"),
            ));
        }
        let run = root(run)?;
        match recipient {
            Some(_) => check_repeated_message(store, &run, &request.entry()).await?,
            None => request.check_repeats(&run)?,
        }
        return Ok(Planned::Existing(Box::new(run)));
    }
    if let Some(expired) = recipient {
        return Err(Error::RunEnded(expired));
    }
    let mut new = new?;
    let input = &mut new.record.input;
    input.request = request.digests();
    if let History::OfRun { source, turn } = &request.history {
        input.forked_from = Some(ForkPoint { run_id: source.clone(), turn: *turn });
    }
    if let Some(time) = request.start.map(|start| start.time(new.record.started_at)).transpose()? {
        new.record.session.delay_until(time);
    }
    new.record.is_queued = request.is_queued;
    trace::begin(&mut new.record, None);
    Ok(Planned::New(Box::new(new)))
}

/// Refuses a subagent's run, which only its parent starts, resumes and cancels.
pub(crate) fn root(run: RunRecord) -> Result<RunRecord, Error> {
    let (id, root) = (&run.key.id, &run.root);
    match run.parent {
        Some(_) => Err(Error::request(
            RequestErrorKind::SubagentRun,
            format!("`{id}` is a subagent's run; name its root, `{root}`"),
        )),
        None => Ok(run),
    }
}

async fn new_run(
    registries: &Registries,
    store: &dyn Catalog,
    namespace: &Arc<str>,
    name: &str,
    request: &RunRequest,
    planner: Planner,
) -> Result<NewRun, Error> {
    let run_id = request.id.clone().unwrap_or_else(|| random().into());
    let labels = RunLabels::new(namespace, Some(&run_id), &request.metadata);
    let registry = &match planner {
        Planner::Caller => {
            let registry = registries.for_work(labels).await?;
            registry.check_models(name)?;
            registry
        }
        #[cfg(feature = "temporal")]
        Planner::Worker => {
            let registry = registries.for_work_or_stall(labels).await;
            if registry.check_configured().is_ok() {
                registry.check_models(name)?;
            }
            registry
        }
    };
    let agent = registry.top_level(name)?;
    let thread_id = request.thread_id.clone().unwrap_or_else(|| random().into());
    let (thread, generated) = (Key::new(namespace, thread_id.clone()), request.thread_id.is_none());
    let choice = choice(store, namespace, &request.history).await?;
    let thread = opening::find_thread(store, &thread, generated, &choice, None, agent).await?;
    if thread.has_later_state && !request.is_inexact {
        return Err(Error::request(
            RequestErrorKind::InexactFork,
            "the state and the tasks of that turn were not recorded; fork the whole thread, or \
             accept its latest ones with the option `inexact`",
        ));
    }
    // The thread stays with the agent that it was handed over to, as long as this one leads there.
    let handed_to = thread.handed_to.as_deref().and_then(|handed_to| {
        let mut others = registry.speakers_of(name).into_iter().skip(1);
        others.find(|other| other.definition.outline.is_called(handed_to))
    });
    request.check_input(&handed_to.unwrap_or(agent).definition.outline)?;
    let context = request.context_for(agent, store, namespace).await?;
    let opening = Opening {
        key: Key::new(namespace, run_id.clone()),
        agent,
        context: RunContext {
            namespace: namespace.to_string(),
            run_id,
            thread_id,
            agent: agent.definition.outline.name.to_owned(),
            metadata: request.metadata.clone(),
            context,
        },
        prompt: request.prompt.clone(),
        max_turns: request.max_turns,
        budget: Some(
            request.budget.unwrap_or(agent.definition.budget).with_cost_of(request.max_cost),
        ),
        budgets_above: Vec::new(),
        sandbox: sandbox_plan(registry, agent, request, thread.past.as_ref())?,
        sandbox_options: request.sandbox_options.clone(),
        parent: None,
    };
    let inbox_key = request.message_id.as_deref().map(InboxEntry::message_key);
    let mut run = NewRun { inbox_key, ..opening.on(thread, registry) };
    let tools = registry.check_caller_tools(name, &request.caller_tools);
    tools.map_err(|why| Error::request(RequestErrorKind::InvalidInput, why))?;
    run.record.input.caller_tools.clone_from(&request.caller_tools);
    registry.check_prices(&run.record.input).map_err(|why| {
        match request.max_cost.limits_cost() {
            true => Error::request(RequestErrorKind::InvalidInput, why.to_string()),
            false => Error::Setup(why.to_string()),
        }
    })?;
    if let Some(handed_to) = handed_to {
        run.record.session.begin_with(handed_to.definition.outline.name);
    }
    Ok(run)
}

async fn choice(
    store: &dyn Catalog,
    namespace: &Arc<str>,
    history: &History,
) -> Result<ThreadChoice, Error> {
    Ok(match history {
        History::None => ThreadChoice::New,
        History::Own => ThreadChoice::Continue,
        History::OwnIfAny => ThreadChoice::ContinueOrNew,
        History::OfThread { source, length } => {
            ThreadChoice::Fork { source: source.clone(), end: ForkEnd::Length(*length) }
        }
        History::OfRun { source, turn } => {
            let run = store.run(&Key::new(namespace, source.clone())).await?;
            let run = run.ok_or_else(|| Error::UnknownRun(source.clone()))?;
            let end = ForkEnd::Length(end_of_turn(store, &run, *turn).await?);
            ThreadChoice::Fork { source: run.thread().id, end }
        }
    })
}

/// How long a run's thread was when the reply after `turn` was asked for.
async fn end_of_turn(store: &dyn Catalog, run: &RunRecord, turn: u32) -> Result<u32, Error> {
    let refuse =
        |kind, why: &str| Err(Error::request(kind, format!("the run `{}` {why}", run.key.id)));
    let entries = store.journal(&run.key.sibling(run.root.clone()), 0, u32::MAX).await?;
    let turns = journal::turns(&entries, run.parent.as_ref().and(Some(&run.key.id)));
    let left = run.messages();
    let mut turns = turns.range(left.clone());
    let last = match run.cut_at.filter(|cut| *cut < run.session.position()) {
        None => run.session.turns(),
        Some(_) if left.is_empty() => {
            return refuse(
                RequestErrorKind::RunTruncated,
                "has been cut from its thread; fork the thread instead",
            );
        }
        Some(_) => turns.clone().next_back().map_or(0, |(_, last)| *last),
    };
    if turn > last {
        return refuse(
            RequestErrorKind::UnknownTurn,
            &format!("has no turn {turn}; choose one from 0 to {last}"),
        );
    }
    Ok(turns.find(|(_, next)| **next > turn).map_or(left.end, |(position, _)| *position))
}

fn sandbox_plan(
    registry: &Registry,
    agent: &Registered,
    request: &RunRequest,
    past: Option<&Past>,
) -> Result<Option<SandboxPlan>, RequestError> {
    let mismatch = |why| RequestError::new(RequestErrorKind::SandboxMismatch, why);
    let (label, named) = (agent.definition.outline.label, agent.definition.outline.provider());
    let (Some(lifecycle), Some(named)) = (agent.lifecycle, named) else {
        let has_options = request.sandbox_options != SandboxOptions::new();
        if has_options || request.given.is_some() || request.base_snapshot {
            return Err(mismatch(format!(
                "`{label}` has no sandbox, so the request cannot set one up"
            )));
        }
        return Ok(None);
    };
    let SandboxSource::Agent(mode) = lifecycle.start else { return Ok(None) };
    if request.base_snapshot && lifecycle.if_created != Shutdown::Snapshot {
        return Err(mismatch(format!(
            "a base snapshot needs `shutdown: snapshot`, which `{label}` lacks"
        )));
    }
    let wish = origin::Wish {
        agent: &agent.definition.outline,
        given: request.given.clone(),
        options: request.sandbox_options_digest().unwrap_or_default(),
        is_inexact: request.is_inexact,
    };
    let id = match registry.providers.get(named.info.id) {
        Some(provider) => {
            let checked = provider.manager.check(&request.sandbox_options);
            checked.map_err(|error| mismatch(error.to_string()).with_source(error))?;
            provider.reference().id
        }
        None => holder_of_files(request, past)
            .filter(|_| mode != Mode::New || lifecycle.checkpoint.is_some() || wish.takes_up(past))
            .unwrap_or_default(),
    };
    let offer = ProviderOffer { provider: &id, capabilities: named.info.capabilities };
    let origins = origin::for_agent(mode, lifecycle, offer, wish, past)?;
    let base_snapshot =
        if request.base_snapshot { BaseSnapshot::Requested } else { BaseSnapshot::No };
    let can_pause = offer.can_pause();
    let provider = ProviderRef::new(named.info.id, &id);
    let lifecycle = lifecycle.on(named.info.capabilities);
    Ok(Some(SandboxPlan { provider, lifecycle, origins, base_snapshot, can_pause }))
}

/// A client has no providers, so it takes the one that has the files. A worker checks that.
fn holder_of_files(request: &RunRequest, past: Option<&Past>) -> Option<String> {
    let provider = match (&request.given, past) {
        (Some(Given::Snapshot(snapshot)), _)
        | (
            None,
            Some(
                Past { checkpoint: Some(snapshot), .. }
                | Past { left: LastSandbox::Snapshot(snapshot), .. },
            ),
        ) => &snapshot.provider,
        (None, Some(Past { left: LastSandbox::Sandbox { provider, .. }, .. })) => provider,
        _ => return None,
    };
    Some(provider.clone())
}
