//! A write never replaces a change that the agent has not seen.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use zeitlich::Exit;
use zeitlich::message::Message;
use zeitlich::prelude::*;
use zeitlich::sandbox::{Files, ShellKind, Workspace};
use zeitlich::testing::{Answer, ScriptedModel};
use zeitlich::tool::builtin::{Bash, FileEdit, FileRead, FileWrite};
use zeitlich_tests::{World, builder, result_texts};

/// Makes the run wait for a person.
#[tool(approval)]
async fn pause() {}

/// Writes, and the first time does not return.
#[tool(idempotent)]
async fn stuck(files: &mut Files, written: &Resource<AtomicBool>) -> Result<String, ToolError> {
    let report = FileWrite(files, "f".into(), "agent".into()).await?;
    if !written.swap(true, Ordering::SeqCst) {
        std::future::pending::<()>().await;
    }
    Ok(report)
}

agent! {
    Coder { system: "", tools: [FileRead, FileWrite, FileEdit, Bash, pause, stuck], sandbox: Workspace }
}

agent! { Blind { system: "", tools: [FileWrite, Bash], sandbox: Workspace } }

const CHANGED: &str = "!`f` was not written: it has changed since you last read or wrote it";
const UNREAD: &str = "!`f` was not written: it has changed during this conversation";
const WRITTEN: &str = "wrote 5 bytes";

type Call = (&'static str, Value);

fn read(path: &str) -> Call {
    ("FileRead", json!({"path": path}))
}

fn write(content: &str) -> Call {
    ("FileWrite", json!({"path": "f", "content": content}))
}

fn edit(old: &str, new: &str) -> Call {
    ("FileEdit", json!({"path": "f", "old_string": old, "new_string": new}))
}

fn bash(command: &str) -> Call {
    ("Bash", json!({"command": command}))
}

fn wait() -> Call {
    ("pause", json!({}))
}

/// A workspace whose file `f` holds `first`, and a model that makes these calls, a reply at a time.
struct Desk {
    world: World,
    replies: Vec<Vec<Call>>,
}

impl Desk {
    fn new<const N: usize>(replies: [Vec<Call>; N]) -> Self {
        let desk = Self { world: World::new(), replies: replies.into() };
        fs::create_dir(desk.world.path("w")).unwrap();
        desk.save("first", SystemTime::now() - Duration::from_secs(60));
        desk
    }

    fn save(&self, text: &str, time: SystemTime) {
        fs::write(self.world.path("w/f"), text).unwrap();
        fs::File::open(self.world.path("w/f")).unwrap().set_modified(time).unwrap();
    }

    fn text(&self) -> String {
        fs::read_to_string(self.world.path("w/f")).unwrap()
    }

    fn builder(&self, written: bool) -> zeitlich::RuntimeBuilder {
        let replies = self.replies.clone();
        let model = ScriptedModel::from_fn(move |request| {
            let turn = request.messages.iter().filter(|it| matches!(it, Message::Assistant(_)));
            let calls = replies.get(turn.count()).cloned().unwrap_or_default().into_iter();
            calls.fold(Answer::text("ok"), |answer, (tool, with)| answer.and_call(tool, with))
        });
        let workspace = Workspace::new(self.world.path("w")).shell(ShellKind::Virtual);
        let builder = builder().agent::<Coder>().agent::<Blind>().model(model);
        builder.provider(workspace).resource(AtomicBool::new(written))
    }

    /// The results of a run. If it waits, a person saves `f`, and another runtime goes on.
    async fn run<A: zeitlich::agent::Agent<Output = String>>(&self) -> Vec<String> {
        let mut runtime = self.world.open(self.builder(false)).await;
        let mut outcome =
            runtime.run::<A>(RunRequest::new("Go.").id("r").new_thread("r")).await.unwrap();
        if let Some(item) = outcome.pending.pop() {
            runtime.shut_down().await;
            // With an old time of modification, as `cp -p` and `mv` leave it.
            self.save("first person", SystemTime::UNIX_EPOCH);
            runtime = self.world.open(self.builder(false)).await;
            outcome = runtime.approve("r", &item.id).await.unwrap().outcome().await.unwrap();
        }
        assert_eq!(outcome.exit, Exit::Completed);
        result_texts(&runtime, "r").await
    }
}

#[track_caller]
fn assert_last(results: &[String], starts: &[&str]) {
    let last = &results[results.len() - starts.len()..];
    assert!(last.iter().zip(starts).all(|(it, start)| it.starts_with(start)), "{results:#?}");
}

#[tokio::test]
async fn a_change_during_a_wait_is_kept_however_the_agent_knew_the_file() {
    for (look, refusal) in [
        (read("./f"), CHANGED),
        (write("older"), CHANGED),
        (edit("first", "1st"), CHANGED),
        (bash("cat f"), UNREAD),
    ] {
        let desk =
            Desk::new([vec![look], vec![wait()], vec![write("agent")], vec![write("again")]]);
        assert_last(&desk.run::<Coder>().await, &[refusal, refusal]);
        assert_eq!(desk.text(), "first person");
    }
}

#[tokio::test]
async fn a_read_counts_once_the_model_has_its_result() {
    let late = vec![read("f"), write("early")];
    let desk = Desk::new([vec![read("f")], vec![wait()], late, vec![write("agent")]]);
    let shown = "1\tfirst person\n[it has changed since you last saw it]";
    assert_last(&desk.run::<Coder>().await, &[shown, CHANGED, WRITTEN]);
    assert_eq!(desk.text(), "agent");
}

#[tokio::test]
async fn an_edit_keeps_the_change_and_does_not_count_as_seeing_it() {
    let edit = vec![edit("first", "1st")];
    let desk = Desk::new([vec![read("f")], vec![wait()], edit, vec![write("agent")]]);
    let results = desk.run::<Coder>().await;
    assert!(results[2].contains("other changes since you last saw it"), "{results:#?}");
    assert_last(&results, &[CHANGED]);
    assert_eq!(desk.text(), "1st person");
}

#[tokio::test]
async fn its_own_writes_and_edits_need_no_read() {
    let calls = vec![write("one.."), edit("one", "two"), write("three")];
    let desk = Desk::new([calls, vec![bash("touch f")], vec![write("agent")]]);
    assert_last(&desk.run::<Coder>().await, &[WRITTEN, "made 1", WRITTEN, "exit code 0", WRITTEN]);
}

#[tokio::test]
async fn its_own_command_costs_one_read() {
    let format = || vec![write("older"), bash("echo formatted > f")];
    let desk = Desk::new([format(), vec![write("agent")], vec![read("f")], vec![write("agent")]]);
    assert_last(&desk.run::<Coder>().await, &[CHANGED, "1\tformatted", WRITTEN]);

    let cat = vec![bash("cat f")];
    let desk = Desk::new([format(), vec![write("agent")], cat, vec![write("agent")]]);
    assert_last(&desk.run::<Blind>().await, &[CHANGED, "exit code 0", WRITTEN]);
}

#[tokio::test]
async fn a_removed_file_is_made_again_with_a_remark() {
    let desk = Desk::new([vec![read("f")], vec![bash("rm f"), write("agent")]]);
    assert_last(&desk.run::<Coder>().await, &["wrote 5 bytes to `f`\n[it had been removed"]);
}

#[tokio::test]
async fn a_change_between_two_runs_of_a_thread_is_kept() {
    for (look, refusal) in [(read("f"), CHANGED), (bash("cat f"), UNREAD)] {
        let desk = Desk::new([vec![look], vec![], vec![write("agent")]]);
        desk.run::<Coder>().await;
        desk.save("person", SystemTime::now());
        let runtime = desk.world.open(desk.builder(false)).await;
        runtime.run::<Coder>(RunRequest::new("More.").continue_thread("r")).await.unwrap();
        assert_last(&result_texts(&runtime, "r").await, &[refusal]);
    }
}

#[tokio::test]
async fn after_a_crash_a_write_knows_its_own_work_from_a_persons() {
    for (text, result) in [("agent", WRITTEN), ("agent person", CHANGED)] {
        let desk = Desk::new([vec![read("f")], vec![("stuck", json!({}))]]);
        let request = RunRequest::new("Go.").id("r").new_thread("r");
        desk.world
            .crash::<Coder>(desk.builder(false), request, async || desk.text() == "agent")
            .await;
        desk.save(text, SystemTime::now());
        let runtime = desk.world.open(desk.builder(true)).await;
        runtime.resume("r").await.unwrap().outcome().await.unwrap();
        assert_last(&result_texts(&runtime, "r").await, &[result]);
        assert_eq!(desk.text(), text);
    }
}
