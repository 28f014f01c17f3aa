//! A model that plays the script in its prompt, so that one test can direct a whole tree of runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::watch;
use zeitlich::message::{Message, SubagentRun};
use zeitlich::model::{ModelError, ModelErrorKind};
use zeitlich::prelude::*;
use zeitlich::testing::{Answer, Fake, ScriptedModel};
use zeitlich::{Kept, Outcome, RunId, RuntimeBuilder, ThreadId};
use zeitlich_tests::{World, builder, results, until};

/// One reply. When a script is over, the model says `done`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Act {
    Say(String),
    /// Says this many bytes.
    Ramble(usize),
    Calls(Vec<(String, Value)>),
    /// The service rejects the request.
    Fail,
    /// The service is down until the gate opens, and then says `mended`.
    Outage,
}

pub fn say(text: &str) -> Act {
    Act::Say(text.to_owned())
}

pub fn call(tool: &str, arguments: Value) -> Act {
    Act::Calls(vec![(tool.to_owned(), arguments)])
}

pub fn mark(name: &str) -> Act {
    call("leave_mark", json!({"name": name}))
}

pub fn wait() -> Act {
    call("wait_at_gate", json!({}))
}

pub fn bash(command: &str) -> Act {
    call("Bash", json!({"command": command}))
}

pub fn ask(subagent: &str, acts: impl IntoIterator<Item = Act>) -> Act {
    ask_on(subagent, Value::Null, acts)
}

/// `thread` is an id, or the number of the result in the caller's thread that has the id.
pub fn ask_on(
    subagent: &str,
    thread: impl Into<Value>,
    acts: impl IntoIterator<Item = Act>,
) -> Act {
    let (prompt, thread) = (script(acts), thread.into());
    let task =
        json!({"subagent": subagent, "description": "test", "prompt": prompt, "thread_id": thread});
    call("Subagent", task)
}

/// Makes the calls of several acts in one reply.
pub fn together(acts: impl IntoIterator<Item = Act>) -> Act {
    let calls = acts.into_iter().flat_map(|act| match act {
        Act::Calls(calls) => calls,
        other => panic!("{other:?} makes no call"),
    });
    Act::Calls(calls.collect())
}

pub fn script(acts: impl IntoIterator<Item = Act>) -> String {
    serde_json::to_string(&Vec::from_iter(acts)).unwrap()
}

/// A request for the run `id`, on a new thread of the same name.
pub fn play(id: &str, acts: impl IntoIterator<Item = Act>) -> RunRequest {
    RunRequest::new(script(acts)).id(id).new_thread(id)
}

fn answer(thread: &[Message], gate: &Gate) -> Answer {
    let prompts = thread.iter().enumerate().filter(|(_, it)| matches!(it, Message::User(_)));
    let script = |(at, message): (usize, &Message)| {
        Some((at, serde_json::from_str::<Vec<Act>>(&message.text()).ok()?))
    };
    let (prompt, acts) = prompts.rev().find_map(script).unwrap();
    let turn = thread[prompt..].iter().filter(|it| matches!(it, Message::Assistant(_))).count();
    match acts.into_iter().nth(turn).unwrap_or_else(|| say("done")) {
        Act::Say(text) => Answer::text(text),
        Act::Ramble(bytes) => Answer::text("x".repeat(bytes)),
        Act::Fail => Answer::error(ModelError::new(ModelErrorKind::Rejected, "rejected")),
        Act::Outage if gate.is_open() => Answer::text("mended"),
        Act::Outage => Answer::error(ModelError::new(ModelErrorKind::Transient, "outage")),
        Act::Calls(calls) => {
            calls.into_iter().fold(Answer::text("."), |reply, (tool, mut args)| {
                if let Some(number) = args["thread_id"].as_u64() {
                    args["thread_id"] = returned_thread(thread, number).into();
                }
                reply.and_call(&tool, args)
            })
        }
    }
}

/// Reads the id from the result's text, as a model has to.
fn returned_thread(thread: &[Message], number: u64) -> String {
    let mut results = thread.iter().filter(|it| matches!(it, Message::Tool(_)));
    let text = results.nth(number as usize).unwrap().text();
    text.rsplit_once("thread_id: ").unwrap().1.to_owned()
}

/// Holds the calls of [`wait_at_gate`] until a test opens it.
#[derive(Clone, Default)]
pub struct Gate {
    open: watch::Sender<bool>,
    arrivals: Arc<AtomicUsize>,
}

impl Gate {
    pub fn open(&self) {
        self.open.send_replace(true);
    }

    pub fn is_open(&self) -> bool {
        *self.open.borrow()
    }

    pub fn arrivals(&self) -> usize {
        self.arrivals.load(Ordering::SeqCst)
    }

    pub async fn reached_by(&self, calls: usize) {
        until(async || self.arrivals() >= calls).await;
    }
}

/// Waits for the gate.
#[tool(idempotent)]
pub async fn wait_at_gate(gate: &Resource<Gate>) -> &'static str {
    gate.arrivals.fetch_add(1, Ordering::SeqCst);
    gate.open.subscribe().wait_for(|open| *open).await.unwrap();
    "passed"
}

/// Adds a file, and names those that were there before.
#[tool]
pub async fn leave_mark(files: &mut Files, name: String) -> Result<String, ToolError> {
    let seen = names(files).await;
    files.write(&name, "").await?;
    Ok(format!("[{seen}]"))
}

pub async fn names(files: &Files) -> String {
    let mut names = Vec::from_iter(files.list(".").await.unwrap().into_iter().map(|it| it.name));
    names.sort();
    names.join(" ")
}

pub struct Stage {
    pub world: World,
    pub gate: Gate,
    pub model: ScriptedModel,
}

impl Stage {
    pub fn new() -> Self {
        let gate = Gate::default();
        let seen = gate.clone();
        let model = ScriptedModel::from_fn(move |request| answer(request.messages, &seen));
        Self { world: World::new(), gate, model }
    }

    pub fn builder(&self) -> RuntimeBuilder {
        builder().model(self.model.clone()).resource(self.gate.clone())
    }
}

/// The subagents' runs that have a result in a thread, in call order.
pub async fn children(runtime: &Runtime, thread: impl Into<ThreadId>) -> Vec<SubagentRun> {
    results(runtime, thread).await.into_iter().filter_map(|it| Some(*it.subagent?)).collect()
}

/// What a run's model learnt of its sandbox: each result of [`leave_mark`], and `new` or `restored` for
/// each note.
pub async fn sights(runtime: &Runtime, run: impl Into<RunId>) -> String {
    let run = runtime.run_info(run).await.unwrap();
    let thread = runtime.thread(&run.thread_id).await.unwrap().messages;
    let own = thread.iter().take(run.messages.end as usize).skip(run.messages.start as usize + 1);
    let sights = own.filter_map(|message| match (message, message.text()) {
        (Message::User(_), text) if text.contains("new sandbox") => Some("new".to_owned()),
        (Message::User(_), text) if text.contains("restored") => Some("restored".to_owned()),
        (Message::Tool(_), text) if text.starts_with('[') => Some(text),
        _ => None,
    });
    Vec::from_iter(sights).join(" ")
}

/// The [`sights`] of each subagent that a thread called.
pub async fn sights_of_children(runtime: &Runtime, thread: impl Into<ThreadId>) -> Vec<String> {
    let mut all = Vec::new();
    for child in children(runtime, thread).await {
        all.push(sights(runtime, child.run_id).await);
    }
    all
}

/// How much exists at a provider.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Alive {
    pub running: usize,
    pub paused: usize,
    pub snapshots: usize,
}

impl Alive {
    pub const NOTHING: Self = Self { running: 0, paused: 0, snapshots: 0 };

    pub fn running(running: usize) -> Self {
        Self { running, ..Self::NOTHING }
    }

    pub fn paused(paused: usize) -> Self {
        Self { paused, ..Self::NOTHING }
    }

    pub fn snapshots(snapshots: usize) -> Self {
        Self { snapshots, ..Self::NOTHING }
    }

    pub fn at(fake: &Fake) -> Self {
        let paused = fake.paused().len();
        Self { running: fake.sandboxes().len() - paused, paused, snapshots: fake.snapshots().len() }
    }

    /// The same, after checking that the outcome lists just that, each once and in its true state.
    #[track_caller]
    pub fn listed<T>(fake: &Fake, outcome: &Outcome<T>) -> Self {
        let things = outcome.kept.iter().filter(|kept| !matches!(kept, Kept::Request { .. }));
        let listed = things.map(|kept| match kept {
            Kept::Sandbox { id, paused, .. } => format!("{id}, paused: {paused}"),
            other => other.snapshot().unwrap().data.clone(),
        });
        let sandboxes = fake.sandboxes().into_iter();
        let sandboxes =
            sandboxes.map(|id| format!("{id}, paused: {}", fake.paused().contains(&id)));
        let mut alive =
            Vec::from_iter(sandboxes.chain(fake.snapshots().into_iter().map(|it| it.data)));
        let mut listed = Vec::from_iter(listed);
        alive.sort();
        listed.sort();
        assert_eq!(listed, alive, "{outcome:#?}\nafter {:?}", fake.calls());
        Self::at(fake)
    }
}
