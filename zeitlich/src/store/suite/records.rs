//! The only place where the suite spells out records.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::sandbox::SandboxOptions;
use crate::session::origin::LastSandbox;
use crate::session::{KeptId, KeptResource, Plan, ProviderRef, Session};
use crate::store::{
    Commit, Fence, KeptRecord, RunInput, RunKey, RunQuery, RunRecord, ThreadSource, Write,
};
use crate::types::journal::{Entry, Fact};
use crate::types::message::{Content, Message};
use crate::types::state_history::StateHistory;
use crate::types::{
    Event, EventKind, Kept, PendingItem, PendingKind, RunContext, RunId, SandboxSnapshot,
};

pub(crate) const MOST_SUBAGENTS: u32 = 40;
pub(crate) const NEW: ThreadSource = ThreadSource::New { owner: None };

pub(crate) fn owned_by(owner: &str) -> ThreadSource {
    ThreadSource::New { owner: Some(owner.into()) }
}

pub(crate) fn fork(source: &str, version: u64, state: Option<StateHistory>) -> ThreadSource {
    ThreadSource::Fork {
        owner: None,
        source: source.into(),
        version,
        state,
        left: LastSandbox::Lost,
    }
}

/// A session whose next message goes to `position`.
pub(crate) fn session(thread: &str, position: u32) -> Session {
    Session::new(
        Plan {
            version: Plan::VERSION,
            agent: "agent".to_owned(),
            thread: thread.into(),
            first_position: position,
            max_turns: 10,
            depth: 0,
            parallel_subagents: 1,
            has_hooks: false,
            is_workflow: false,
            has_hooks_on_calls: false,
            sandbox: None,
        },
        false,
    )
}

pub(crate) fn run(key: RunKey, parent: Option<&RunRecord>, session: Session) -> RunRecord {
    RunRecord {
        parent: parent.map(|parent| parent.key.id.clone()),
        root: parent.map_or(&key.id, |parent| &parent.root).clone(),
        key,
        fence: 1,
        driver: None,
        is_queued: false,
        input: RunInput {
            nonce: "nonce".to_owned(),
            title: "title".to_owned(),
            context: RunContext::detached(),
            sandbox_options: SandboxOptions::default(),
            time_limit: None,
            budgets: Vec::new(),
            caller_tools: Vec::new(),
            trace: Default::default(),
            request: Default::default(),
            forked_from: None,
            is_below_workflow: false,
        },
        prompt: vec![Content::Text("prompt".to_owned())],
        session,
        cancel_requested: false,
        inbox_len: 0,
        started_at: UNIX_EPOCH + Duration::from_secs(1),
        text: String::new(),
        cut_at: None,
    }
}

pub(crate) fn commit(run: &RunRecord, fence: &Fence, writes: Vec<Write>) -> Commit {
    let ids = (&run.key.id, run.parent.as_ref(), &run.root);
    Commit::new(ids, fence.clone(), &run.session, writes, SystemTime::now()).unwrap()
}

pub(crate) fn roots() -> RunQuery {
    RunQuery { parent: None, thread: None, only_open: false, before: None, limit: u32::MAX }
}

pub(crate) fn children(parent: impl Into<RunId>) -> RunQuery {
    RunQuery { parent: Some(parent.into()), ..roots() }
}

pub(crate) fn message(position: u32, text: &str) -> Write {
    Write::Message(position, Message::user(text))
}

pub(crate) fn end() -> Write {
    Write::End { text: "answer".to_owned(), left: None }
}

/// A checkpoint whose snapshot has this `data`, or one that says that the files are unknown.
pub(crate) fn checkpoint(position: u32, data: Option<&str>) -> Write {
    let record = |data| {
        let snapshot = SandboxSnapshot::new("provider", &"sandbox".into(), data);
        let kept = Kept::Checkpoint { agent: "agent".to_owned(), turn: position, snapshot };
        kept_record(kept)
    };
    Write::Checkpoint { position, taken: data.map(record) }
}

/// Lists a sandbox as kept by `agent`.
pub(crate) fn keep(sandbox: &str, agent: &str) -> Write {
    let (agent, provider) = (agent.to_owned(), "provider".to_owned());
    Write::Keep(kept_record(Kept::Sandbox { agent, provider, id: sandbox.into(), paused: false }))
}

pub(crate) fn kept_id(sandbox: &str) -> KeptId {
    KeptId::of_sandbox("provider", &sandbox.into())
}

fn kept_record(kept: Kept) -> Box<KeptRecord> {
    let provider = ProviderRef::new("provider", "provider");
    KeptRecord::new(KeptResource::new(kept, provider), &RunContext::detached(), &[]).into()
}

/// An entry of a journal, which its time tells from others.
pub(crate) fn entry(at: i64) -> Entry {
    Entry { run: None, at, took: 0, fact: Fact::Pending }
}

pub(crate) fn item(deadline: Option<SystemTime>) -> PendingItem {
    PendingItem {
        id: "item".to_owned(),
        kind: PendingKind::Approval,
        run_id: "run".into(),
        agent: "agent".to_owned(),
        tool: "tool".to_owned(),
        arguments: "{}".to_owned(),
        reason: None,
        url: None,
        form: None,
        progress: None,
        call_id: None,
        deadline,
    }
}

pub(crate) fn text_event(text: &str) -> Event {
    let kind = EventKind::Text(text.to_owned());
    Event { run_id: "r".into(), agent: "agent".to_owned(), depth: 0, kind }
}
