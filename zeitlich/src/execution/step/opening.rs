//! Working out a new run's record from its request and its thread. Nothing here writes.

use std::time::SystemTime;

use super::transcript::Transcript;
use crate::agent::Budget;
use crate::error::Error;
use crate::execution::registry::{Registered, Registry};
use crate::sandbox::SandboxOptions;
use crate::session::origin::{LastSandbox, Past};
use crate::session::{Plan, SandboxPlan, Session};
use crate::store::{
    NewRun, RunInput, RunKey, RunRecord, RunStore, ThreadKey, ThreadRecord, ThreadSource,
};
use crate::types::message::Content;
use crate::types::{RequestErrorKind, RunContext, RunId, ThreadId, message};
use crate::util::text::excerpt;

/// Which thread a run is to work on.
#[derive(Clone, Debug)]
pub(crate) enum ThreadChoice {
    New,
    Continue,
    ContinueOrNew,
    Fork { source: ThreadId, end: ForkEnd },
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum ForkEnd {
    /// At most this many messages.
    Length(u32),
    /// Before the reply at this position, for a subagent that gets its parent's messages alone.
    BeforeCall(u32),
}

/// A thread as a new run will find it.
#[derive(Debug)]
pub(crate) struct FoundThread {
    source: ThreadSource,
    length: u32,
    pub(crate) past: Option<Past>,
}

/// Refuses a thread that has expired, so that no blank one takes its place.
pub(crate) async fn read_thread(
    store: &dyn RunStore,
    thread: &ThreadKey,
) -> Result<Option<ThreadRecord>, Error> {
    let found = store.thread(thread).await?;
    if found.is_none() && store.has_expired(thread).await? {
        return Err(Error::request(
            RequestErrorKind::ThreadExpired,
            format!(
                "the thread `{}` has expired; choose another id, or delete it to free its id",
                thread.id
            ),
        ));
    }
    Ok(found)
}

/// An id that was `generated` just now is not looked up, which spares the cold tier a request.
pub(crate) async fn find_thread(
    store: &dyn RunStore,
    thread: &ThreadKey,
    generated: bool,
    choice: &ThreadChoice,
    owner: Option<ThreadId>,
) -> Result<FoundThread, Error> {
    let id = thread.id.clone();
    let found = if generated { None } else { read_thread(store, thread).await? };
    match (choice, found) {
        (ThreadChoice::New | ThreadChoice::Fork { .. }, Some(_)) => Err(Error::ThreadExists(id)),
        (ThreadChoice::Continue, None) => Err(Error::UnknownThread(id)),
        (ThreadChoice::New | ThreadChoice::ContinueOrNew, None) => {
            Ok(FoundThread { source: ThreadSource::New { owner }, length: 0, past: None })
        }
        (ThreadChoice::Fork { source, end }, None) => {
            fork(store, &thread.sibling(source.clone()), *end, owner).await
        }
        (_, Some(found)) if found.owner != owner => Err(Error::request(
            RequestErrorKind::SubagentThread,
            format!("the thread `{id}` is a subagent's; fork it instead"),
        )),
        (_, Some(found)) => match found.writer {
            Some(run) => Err(Error::ThreadBusy { thread_id: id, run_id: run }),
            None => Ok(FoundThread {
                source: ThreadSource::Existing { version: found.version },
                length: found.length,
                past: Some(Past {
                    left: found.left,
                    forked: false,
                    checkpoint: store.checkpoint(thread, found.length).await?,
                }),
            }),
        },
    }
}

async fn fork(
    store: &dyn RunStore,
    source: &ThreadKey,
    end: ForkEnd,
    owner: Option<ThreadId>,
) -> Result<FoundThread, Error> {
    let found =
        read_thread(store, source).await?.ok_or_else(|| Error::UnknownThread(source.id.clone()))?;
    let length = match end {
        ForkEnd::BeforeCall(position) => position,
        ForkEnd::Length(length) => Transcript::load(store, source).await?.whole_turns(length),
    };
    let whole = !matches!(end, ForkEnd::BeforeCall(_));
    if let Some(run) = found.writer.filter(|_| whole)
        && let Some(RunRecord { session, .. }) = store.run(&source.sibling(run.clone())).await?
        && session.checkpoint_is_due()
        && length >= session.position()
    {
        return Err(Error::ThreadBusy { thread_id: source.id.clone(), run_id: run });
    }
    // Until the fork's first run has a sandbox of its own, it must not pass for having the files.
    let left = if whole && found.left != LastSandbox::Nothing {
        LastSandbox::Lost
    } else {
        LastSandbox::Nothing
    };
    let checkpoint = store.checkpoint(source, length).await?;
    Ok(FoundThread {
        source: ThreadSource::Fork {
            owner,
            source: source.id.clone(),
            version: found.version,
            with_state: whole,
            left,
        },
        length,
        past: whole.then_some(Past { left: found.left, forked: true, checkpoint }),
    })
}

/// All that goes into a new run, apart from its thread.
pub(crate) struct Opening<'a> {
    pub(crate) key: RunKey,
    pub(crate) agent: &'a Registered,
    pub(crate) context: RunContext,
    pub(crate) prompt: Vec<Content>,
    pub(crate) max_turns: Option<u32>,
    pub(crate) budget: Option<Budget>,
    pub(crate) budgets_above: Vec<(RunId, Budget)>,
    pub(crate) sandbox: Option<SandboxPlan>,
    pub(crate) sandbox_options: SandboxOptions,
    /// Its id, its depth and its root.
    pub(crate) parent: Option<(RunId, u32, RunId)>,
}

impl Opening<'_> {
    pub(crate) fn on(self, thread: FoundThread, registry: &Registry) -> NewRun {
        let definition = &self.agent.definition;
        let session = Session::new(
            Plan {
                version: Plan::VERSION,
                agent: definition.outline.name.to_owned(),
                thread: self.context.thread_id.clone(),
                first_position: thread.length,
                max_turns: self.max_turns.unwrap_or(definition.max_turns),
                depth: self.parent.as_ref().map_or(0, |(_, depth, _)| depth + 1),
                parallel_subagents: registry.limits.parallel_subagents.max(1),
                has_hooks: !self.agent.hooks.is_empty(),
                sandbox: self.sandbox,
            },
            matches!(thread.source, ThreadSource::Fork { .. }),
        );
        let mut budgets = self.budgets_above;
        let own = Some(self.budget.unwrap_or(definition.budget)).filter(|it| *it != Budget::new());
        budgets.extend(own.map(|budget| (self.key.id.clone(), budget)));
        let input = RunInput {
            nonce: crate::util::random::token(),
            title: excerpt(message::text_of(&self.prompt).trim(), 100).into_owned(),
            context: self.context,
            budgets,
            trace: Default::default(),
            sandbox_options: self.sandbox_options,
            time_limit: self.parent.is_some().then_some(definition.timeout),
        };
        let (parent, root) = self.parent.map(|(id, _, root)| (id, root)).unzip();
        let record = RunRecord {
            root: root.unwrap_or_else(|| self.key.id.clone()),
            // So that a late driver of a deleted run with this id has no right to this one.
            fence: crate::util::time::timestamp(SystemTime::now()),
            key: self.key,
            parent,
            driver: None,
            input,
            prompt: self.prompt,
            session,
            cancel_requested: false,
            inbox_len: 0,
            started_at: registry.limits.clock.now(),
            text: String::new(),
            cut_at: None,
        };
        NewRun { record, thread: thread.source, fence: None, inbox_key: None }
    }
}
