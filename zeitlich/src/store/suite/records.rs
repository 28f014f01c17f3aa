//! The only place where the suite spells out records.

use std::time::{Duration, UNIX_EPOCH};

use crate::sandbox::SandboxOptions;
use crate::session::origin::LastSandbox;
use crate::session::{KeptResource, Plan, ProviderRef, Session};
use crate::store::{
    Commit, Fence, KeptRecord, RunInput, RunKey, RunQuery, RunRecord, ThreadSource, Write,
};
use crate::types::message::{Content, Message};
use crate::types::{Kept, RunContext, RunId, SandboxSnapshot};

pub(crate) const NEW: ThreadSource = ThreadSource::New { owner: None };

pub(crate) fn owned_by(owner: &str) -> ThreadSource {
    ThreadSource::New { owner: Some(owner.into()) }
}

pub(crate) fn fork(source: &str, version: u64, with_state: bool) -> ThreadSource {
    ThreadSource::Fork {
        owner: None,
        source: source.into(),
        version,
        with_state,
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
        input: RunInput {
            nonce: "nonce".to_owned(),
            title: "title".to_owned(),
            context: RunContext::detached(),
            sandbox_options: SandboxOptions::default(),
            time_limit: None,
            budgets: Vec::new(),
            trace: Default::default(),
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
    Commit::new(ids, fence.clone(), &run.session, writes, std::time::SystemTime::now()).unwrap()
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
        let provider = ProviderRef { name: "provider".to_owned(), id: "provider".to_owned() };
        KeptRecord::new(KeptResource { kept, provider }, &RunContext::detached()).into()
    };
    Write::Checkpoint { position, taken: data.map(record) }
}
