//! Background commands as a model uses them.

use serde_json::{Value, json};
use zeitlich::Outcome;
use zeitlich::message::Message;
use zeitlich::prelude::*;
use zeitlich::testing::{Answer, ScriptedModel};
use zeitlich_tests::{World, builder, result_texts, until};

use crate::providers::jobs::processes_with;
use crate::stage::{Gate, wait_at_gate};

/// Needs a yes.
#[tool(approval)]
async fn ask_first() {}

agent! { InCopy { system: "", tools: [Bash, JobRead, JobWait, JobStop, ask_first], sandbox: Local } }
agent! { InPlace { system: "", tools: [Bash, JobRead, wait_at_gate], sandbox: Workspace } }
agent! { Plain { system: "", tools: [Bash], sandbox: InMemory } }

/// Makes the calls that its prompt lists, with `JOB` for the id of the first job.
fn model() -> ScriptedModel {
    ScriptedModel::from_fn(|request| {
        let texts = Vec::from_iter(request.messages.iter().map(Message::text));
        let job = texts.iter().find_map(|it| it.strip_prefix("job ")?.split(' ').next());
        let calls: Vec<(String, Value)> =
            serde_json::from_str(&texts[0].replace("JOB", job.unwrap_or(""))).unwrap();
        let turn = request.messages.iter().filter(|it| matches!(it, Message::Assistant(_))).count();
        calls
            .get(turn)
            .map_or(Answer::text("done"), |(name, input)| Answer::call(name, input.clone()))
    })
}

fn play(id: &str, calls: Value) -> RunRequest {
    RunRequest::new(calls.to_string()).id(id).new_thread(id)
}

fn background(command: &str) -> Value {
    json!(["Bash", {"command": command, "background": true}])
}

async fn in_copy(world: &World) -> Runtime {
    let local = Local::new(world.path("root")).shell(ShellKind::Host);
    world.open(builder().model(model()).agent::<InCopy>().provider(local)).await
}

/// The results of a thread, with `JOB` for each id.
async fn told(runtime: &Runtime, thread: &str) -> Vec<String> {
    let texts = result_texts(runtime, thread).await.into_iter();
    let plain = |text: String| match text.strip_prefix("job ").and_then(|it| it.split_once(' ')) {
        Some((_, rest)) => format!("job JOB {rest}"),
        None => text,
    };
    texts.map(plain).collect()
}

#[tokio::test]
async fn a_job_is_started_awaited_read_and_stopped() {
    let world = World::new();
    let runtime = in_copy(&world).await;
    let script = "until test -e go; do sleep 0.1; done; echo Ready; until test -e more; do sleep 0.1; done; echo again; echo last; touch said; sleep 600";
    let wait = |line, seconds| json!(["JobWait", {"job": "JOB", "line": line, "timeout_seconds": seconds}]);
    let calls = json!([
        background(script),
        ["Bash", {"command": "touch go"}],
        wait("^ready$", 100),
        wait("ready", 1),
        ["Bash", {"command": "touch more; until test -e said; do sleep 0.1; done; sleep 1"}],
        ["JobRead", {"job": "JOB"}],
        wait("again", 100),
        wait("last", 100),
        wait("(", 1),
        ["JobStop", {"job": "JOB"}],
        ["JobRead", {"job": "../JOB"}],
    ]);
    assert_eq!(runtime.run::<InCopy>(play("r", calls)).await.unwrap().exit, Exit::Completed);
    let told = told(&runtime, "r").await;
    assert_eq!(
        [0, 2, 3, 5, 7, 9].map(|at| &*told[at]),
        [
            "job JOB is running",
            "job JOB is running\n[it has printed the line]\n<output>\nReady\n</output>",
            "job JOB is running\n[the wait ended after 1 second]",
            "job JOB is running\n<output>\nagain\nlast\n</output>",
            "job JOB is running\n[it has printed the line]",
            "job JOB was stopped",
        ]
    );
    assert!(
        told[8].starts_with("!`line` is not") && told[10].starts_with("!there is no job"),
        "{told:?}"
    );
}

#[tokio::test]
async fn a_job_that_fails_at_once_is_reported_at_once() {
    let world = World::new();
    let runtime = in_copy(&world).await;
    runtime.run::<InCopy>(play("r", json!([background("echo taken >&2; exit 3")]))).await.unwrap();
    assert_eq!(
        told(&runtime, "r").await,
        ["job JOB ended with exit code 3\n<output>\ntaken\n</output>"]
    );
}

#[tokio::test]
async fn the_model_is_told_once_which_jobs_a_pause_has_ended() {
    let world = World::new();
    let runtime = in_copy(&world).await;
    let calls = json!([background("sleep 600"), ["ask_first", {}], ["Bash", {"command": "true"}]]);
    let Outcome { pending, .. } = runtime.run::<InCopy>(play("r", calls)).await.unwrap();
    let handle = runtime.approve("r", &pending[0].id).await.unwrap();
    assert_eq!(handle.outcome().await.unwrap().exit, Exit::Completed);

    let thread = runtime.thread("r").await.unwrap().messages;
    let notes = Vec::from_iter(
        thread.iter().map(Message::text).enumerate().filter(|(_, it)| it.contains("are gone")),
    );
    assert!(matches!(&notes[..], [(5, note)] if note.contains("\"sleep 600\"")), "{notes:?}");
}

#[tokio::test]
async fn a_run_in_a_shared_workspace_ends_its_own_jobs_and_no_others() {
    let (world, gate, directory) = (World::new(), Gate::default(), tempfile::tempdir().unwrap());
    let workspace =
        Workspace::new(directory.path()).shell(ShellKind::Host).data_dir(world.path("data"));
    let builder =
        builder().model(model()).agent::<InPlace>().provider(workspace).resource(gate.clone());
    let runtime = world.open(builder).await;
    // The prompt is on no command line.
    let word = |run: &str| format!("{run}-{}", directory.path().display());
    let sleeper = |run: &str| background(&format!("exec -a {} sleep 600", word(run)));

    let long = runtime.run::<InPlace>(play("long", json!([sleeper("long"), ["wait_at_gate", {}]])));
    let short = async {
        gate.reached_by(1).await;
        until(async || processes_with(&word("long")) == 1).await;
        runtime.run::<InPlace>(play("short", json!([sleeper("short")]))).await.unwrap();
        assert_eq!([processes_with(&word("short")), processes_with(&word("long"))], [0, 1]);
        gate.open();
    };
    tokio::join!(long, short).0.unwrap();
    assert_eq!(processes_with(&word("long")), 0);
}

#[tokio::test]
async fn a_sandbox_without_jobs_says_so() {
    let world = World::new();
    let runtime =
        world.open(builder().model(model()).agent::<Plain>().provider(InMemory::new())).await;
    runtime.run::<Plain>(play("r", json!([background("true")]))).await.unwrap();
    assert!(
        told(&runtime, "r").await[0]
            .starts_with("!this sandbox cannot run a command in the background")
    );
}
