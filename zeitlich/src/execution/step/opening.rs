//! Working out a new run's record from its request and its thread. Nothing here writes.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::SystemTime;

use serde_json::Value;

use super::transcript::Transcript;
use crate::agent::Budget;
use crate::error::Error;
use crate::execution::registry::{Registered, Registry};
use crate::execution::replay::MAX_OPEN_STEPS;
use crate::sandbox::SandboxOptions;
use crate::session::origin::{LastSandbox, Past};
use crate::session::{Plan, SandboxPlan, Session};
use crate::store::{
    NewRun, RequestDigests, RunInput, RunKey, RunRecord, RunStore, ThreadKey, ThreadRecord,
    ThreadSource,
};
use crate::types::message::Content;
use crate::types::thread_state::ThreadState;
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
    /// Whether it is a fork with its source's latest state, since that of its end is unknown.
    pub(crate) has_later_state: bool,
    /// The agent that it was last handed over to.
    pub(crate) handed_to: Option<String>,
}

impl FoundThread {
    fn new(source: ThreadSource, length: u32, past: Option<Past>) -> Self {
        Self { source, length, past, has_later_state: false, handed_to: None }
    }
}

/// Refuses the thread of a workflow, in which no agent could go on.
fn handed_to(state: Option<&Value>) -> Result<Option<String>, Error> {
    let state = ThreadState::read(state)?;
    if state.is_of_workflow {
        let why = "the thread holds a workflow's steps, so no agent can continue or fork it; start a new one";
        return Err(Error::request(RequestErrorKind::NotAConversation, why));
    }
    Ok(state.current.handed_to)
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
    agent: &Registered,
) -> Result<FoundThread, Error> {
    let id = thread.id.clone();
    let found = if generated { None } else { read_thread(store, thread).await? };
    let is_new =
        found.is_none() && !matches!(choice, ThreadChoice::Fork { .. } | ThreadChoice::Continue);
    if agent.definition.outline.is_workflow && !is_new && !matches!(choice, ThreadChoice::New) {
        let label = agent.definition.outline.label;
        let why = format!(
            "the workflow `{label}` needs a new thread, and can neither continue nor fork one"
        );
        return Err(Error::request(RequestErrorKind::NotAConversation, why));
    }
    match (choice, found) {
        (ThreadChoice::New | ThreadChoice::Fork { .. }, Some(_)) => Err(Error::ThreadExists(id)),
        (ThreadChoice::Continue, None) => Err(Error::UnknownThread(id)),
        (ThreadChoice::New | ThreadChoice::ContinueOrNew, None) => {
            Ok(FoundThread::new(ThreadSource::New { owner }, 0, None))
        }
        (ThreadChoice::Fork { source, end }, None) => {
            fork(store, &thread.sibling(source.clone()), *end, owner, agent).await
        }
        (_, Some(found)) if found.owner != owner => Err(Error::request(
            RequestErrorKind::SubagentThread,
            format!("the thread `{id}` is a subagent's; fork it instead"),
        )),
        (_, Some(found)) => match found.writer {
            Some(run) => Err(Error::ThreadBusy { thread_id: id, run_id: run }),
            None => {
                let ThreadRecord { version, length, left, state, .. } = found;
                let checkpoint = store.checkpoint(thread, length).await?;
                let past = Past { left, forked: false, has_changed_since: false, checkpoint };
                let thread =
                    FoundThread::new(ThreadSource::Existing { version }, length, Some(past));
                Ok(FoundThread { handed_to: handed_to(state.as_ref())?, ..thread })
            }
        },
    }
}

async fn fork(
    store: &dyn RunStore,
    key: &ThreadKey,
    end: ForkEnd,
    owner: Option<ThreadId>,
    agent: &Registered,
) -> Result<FoundThread, Error> {
    let found =
        read_thread(store, key).await?.ok_or_else(|| Error::UnknownThread(key.id.clone()))?;
    handed_to(found.state.as_ref())?;
    let (source, version) = (key.id.clone(), found.version);
    let copy = |state, left| ThreadSource::Fork { owner, source, version, state, left };
    let most = match end {
        ForkEnd::BeforeCall(position) => {
            return Ok(FoundThread::new(copy(None, LastSandbox::Nothing), position, None));
        }
        ForkEnd::Length(most) => most,
    };
    let transcript = Transcript::load(store, key).await?;
    let length = transcript.whole_turns(most);
    // What the source has left is from before the run that has it now.
    let mut left_at = length;
    if let Some(run) = found.writer
        && let Some(RunRecord { session, .. }) = store.run(&key.sibling(run.clone())).await?
    {
        if session.checkpoint_is_due() && length >= session.position() {
            return Err(Error::ThreadBusy { thread_id: key.id.clone(), run_id: run });
        }
        left_at = length.min(session.plan().first_position);
    }
    let history = store.state_history(key).await?;
    let is_quiet = agent.hooks.is_empty()
        && !transcript.calls_from(length).any(|call| agent.may_change_state(call));
    let exact = history.at(length, is_quiet || length == transcript.length())?;
    let has_later_state = exact.is_none();
    let state = exact.unwrap_or_else(|| history.without_changes());
    // Until the fork's first run has a sandbox of its own, it must not pass for having the files.
    let has_files = found.left != LastSandbox::Nothing;
    let left = if has_files { LastSandbox::Lost } else { LastSandbox::Nothing };
    let past = Past {
        left: found.left,
        forked: true,
        has_changed_since: transcript.calls_from(left_at).any(|call| agent.may_change_files(call)),
        checkpoint: store.checkpoint(key, length).await?,
    };
    let handed_to = handed_to(state.state.as_ref())?;
    Ok(FoundThread {
        source: copy(Some(state), left),
        length,
        past: Some(past),
        has_later_state,
        handed_to,
    })
}

pub(crate) fn title(prompt: &[Content]) -> String {
    excerpt(message::text_of(prompt).trim(), 100).into_owned()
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
        let speakers = registry.speakers_of(definition.outline.name);
        let has_hooks = speakers.iter().any(|agent| !agent.hooks.is_empty());
        let is_workflow = definition.outline.is_workflow;
        let session = Session::new(
            Plan {
                version: Plan::VERSION,
                agent: definition.outline.name.to_owned(),
                thread: self.context.thread_id.clone(),
                first_position: thread.length,
                max_turns: self.max_turns.unwrap_or(definition.max_turns),
                depth: self.parent.as_ref().map_or(0, |(_, depth, _)| depth + 1),
                parallel_subagents: if is_workflow {
                    MAX_OPEN_STEPS
                } else {
                    registry.limits.parallel_subagents.max(1)
                },
                // A configuration that cannot be made here may bring hooks at another worker.
                has_hooks: !is_workflow && (has_hooks || registry.check_configured().is_err()),
                is_workflow,
                has_hooks_on_calls: is_workflow
                    && (has_hooks || registry.check_configured().is_err()),
                sandbox: self.sandbox,
            },
            matches!(thread.source, ThreadSource::Fork { .. }),
        );
        let mut budgets = self.budgets_above;
        let own = Some(self.budget.unwrap_or(definition.budget)).filter(|it| *it != Budget::new());
        budgets.extend(own.map(|budget| (self.key.id.clone(), budget)));
        let input = RunInput {
            nonce: crate::util::random::token(),
            title: title(&self.prompt),
            context: self.context,
            budgets,
            trace: Default::default(),
            request: RequestDigests::new(),
            forked_from: None,
            sandbox_options: self.sandbox_options,
            time_limit: (self.parent.is_some() && !is_workflow).then_some(definition.timeout),
            is_below_workflow: false,
            caller_tools: Vec::new(),
        };
        let (parent, root) = self.parent.map(|(id, _, root)| (id, root)).unzip();
        let record = RunRecord {
            root: root.unwrap_or_else(|| self.key.id.clone()),
            fence: first_fence(),
            key: self.key,
            parent,
            driver: None,
            is_queued: false,
            input,
            prompt: self.prompt,
            session,
            cancel_requested: false,
            inbox_len: 0,
            started_at: registry.limits.clock.now(),
            text: String::new(),
            cut_at: None,
        };
        let most_subagents = registry.limits.total_subagents;
        NewRun { record, thread: thread.source, fence: None, inbox_key: None, most_subagents }
    }
}

/// A fence that no earlier run with the same id has had. So neither a late driver of a deleted run
/// nor the release after a failed start has a right to the new one, even within a millisecond.
fn first_fence() -> i64 {
    static LATEST: AtomicI64 = AtomicI64::new(0);
    LATEST.fetch_max(crate::util::time::timestamp(SystemTime::now()), Ordering::Relaxed);
    LATEST.fetch_add(1, Ordering::Relaxed)
}

#[cfg(test)]
mod tests {
    #[test]
    fn runs_that_start_at_once_have_different_fences() {
        assert!(Vec::from_iter((0..100).map(|_| super::first_fence())).is_sorted_by(|a, b| a < b));
    }
}
