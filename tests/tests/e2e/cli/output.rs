//! What the commands print, where, and with which exit status.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;
use zeitlich::prelude::*;
use zeitlich::testing::{Answer, ScriptedModel};
use zeitlich_tests::script;

use super::process::eventually;
use super::scene::{CODER, Scene};
use super::steps::{bash, call, text, then_done};

#[test]
#[ignore = "needs Node.js"]
fn the_answer_goes_to_stdout_and_progress_to_stderr() {
    let scene = Scene::new(CODER);
    let mut first = bash("echo hello");
    first["text"] = json!("Let me see.");
    let prompt = then_done([first, call("FileRead", json!({"path": "absent"}))]);
    let ended = scene.run("r", &prompt).exits(0);
    assert_eq!(ended.stdout, "done\n");
    ended.says(&["run r on thread ", "Let me see.\n> Bash {", "\n  error: ", "run r completed"]);

    let facts = ["status   completed", "model    anthropic:scripted", "turns    3"];
    let transcript = ["turn 1\n  Let me see.\n  > Bash", "hello", "(failed)", "turn 3\n  done"];
    scene.done(&["show", "r"]).prints(&facts).prints(&transcript);
}

#[test]
#[ignore = "needs Node.js"]
fn each_exit_has_its_status_and_one_json_object() {
    let scene = Scene::new(CODER);
    let exits = [
        ("completed", 0, 2, json!([bash("true"), text("done")])),
        ("failed", 1, 0, json!([{"fail": [401]}])),
        ("max_turns", 4, 2, json!([bash("true"), bash("true")])),
        ("stalled", 5, 1, json!([bash("true"), {"fail": [401]}])),
    ];
    for (reason, status, turns, steps) in exits {
        let run = scene.run(reason, &script(steps));
        let printed = run.args(&["--json", "--max-turns", "2"]).exits(status).json();
        assert_eq!(printed["run_id"], reason);
        assert_eq!(printed["exit_reason"], reason);
        assert_eq!(printed["turns"], turns);
        assert_eq!(printed["usage"]["output_tokens"], 10 * turns);
        assert_eq!(printed["text"], if status == 0 { "done" } else { "" });
        assert_eq!(printed["error"]["code"].is_string(), matches!(status, 1 | 5));
        assert_eq!(printed["thread_id"], scene.show(reason)["thread_id"]);
    }

    let listed = scene.done(&["runs", "--json", "--limit", "3"]).json();
    let statuses: Vec<_> = listed.as_array().unwrap().iter().map(|run| &run["status"]).collect();
    assert_eq!(statuses, ["stalled", "max_turns", "failed"]);
    let table = scene.done(&["runs"]).prints(&["RUN", "completed  completed", "SCRIPT ["]);
    assert_eq!(table.stdout.lines().count(), 5);
}

#[test]
#[ignore = "needs Node.js"]
fn control_characters_from_a_model_are_shown_as_escapes() {
    const ANSWER: &str =
        "a\u{1b}[2J\u{7}\u{9b}31m\u{7f}\rz\u{202e}\u{2067}\u{61c}\u{200b}\u{e0041}";
    let scene = Scene::new(CODER);
    let steps = [bash(r"printf '\033[2J'"), call(ANSWER, json!({"a": ANSWER})), text(ANSWER)];
    let ran = scene.run("r", &format!("{ANSWER} {}", script(json!(steps)))).exits(0);
    assert_eq!(ran.stdout, format!("{ANSWER}\n"), "a file gets the answer as it is");

    let shown = scene.done(&["show", "r"]).prints(&[r"a\u{1b}[2J", r"z\u{202e}\u{2067}"]);
    let as_json = scene.done(&["show", "r", "--json"]);
    assert_eq!(as_json.json()["text"], ANSWER);
    for text in [ran.stderr, shown.stdout, as_json.stdout, scene.done(&["runs"]).stdout] {
        assert!(
            !text.contains(|it: char| ANSWER.contains(it) && !it.is_ascii_graphic()),
            "{text:?}"
        );
    }
}

#[test]
#[ignore = "needs Node.js"]
fn a_command_shows_the_end_of_its_output_and_its_exit_code() {
    let scene = Scene::new(CODER);
    let prompt = then_done([bash("seq 100"), bash("echo broken >&2; exit 7")]);
    let ended = scene.run("r", &prompt).exits(0);
    assert!(!ended.stderr.contains("| 50\n"));
    ended.says(&["  | 99\n  | 100\n  exit code 0\n", "  | broken\n  exit code 7\n"]);
}

#[test]
#[ignore = "needs bubblewrap and Node.js"]
fn a_job_shows_its_output_and_its_state() {
    let scene = Scene::new(CODER);
    let start = |command| call("Bash", json!({"command": command, "background": true}));
    let prompt = script(json!([
        start("echo refused; exit 3"),
        start("echo serving; sleep 600"),
        call("JobStop", json!({"job": "wrong"})),
        text("done")
    ]));
    let ended = scene.run("r", &prompt).args(&["--workspace", "project"]).exits(0);
    ended.says(&[
        "  | refused\n  job j",
        "with exit code 3\n",
        "  | serving\n  job j",
        "is running\n",
        "there is no job",
    ]);
    eventually(|| scene.processes() == 0);
}

/// Rejects its turn.
#[tool]
async fn reject() -> Result<(), ToolError> {
    Err(ToolError::rewind("no"))
}

agent! { Fussy { system: "", tools: [reject] } }

#[tokio::test]
async fn show_numbers_turns_as_fork_takes_them() {
    let scene = Scene::offline(CODER).embedded();
    let was_asked = AtomicBool::new(false);
    let model = ScriptedModel::from_fn(move |_| match was_asked.swap(true, Ordering::Relaxed) {
        false => Answer::call("reject", json!({})),
        true => Answer::text("kept"),
    });
    let builder = Runtime::builder().agent::<Fussy>().model(model);
    let runtime = builder.embedded(scene.path("runs.db")).await.unwrap().namespace(&scene.name);
    runtime.run::<Fussy>(RunRequest::new("Go.").id("r")).await.unwrap();
    scene.done(&["show", "r"]).prints(&["turn 2\n  kept"]);
}

#[test]
fn output_that_cannot_be_written_is_an_error() {
    let full = Scene::offline(CODER);
    let describe = full.wrapped(&["sh", "-c", r#""$@" describe >/dev/full"#, "sh"]);
    describe.exits(1).says(&["cannot write the output"]);
}

#[test]
fn describe_lists_agents_tools_and_providers_without_a_database() {
    let scene = Scene::offline(CODER);
    let parts = ["agent Coder", "Grep, Bash", "provider inMemory", "provider workspace", "fork"];
    scene.done(&["describe"]).prints(&parts);
    let described = scene.done(&["describe", "--json"]).json();
    assert_eq!(described["agents"][0]["tools"].as_array().unwrap().len(), 15);
    let providers = if cfg!(feature = "bedrock") { 7 } else { 5 };
    assert_eq!(described["providers"].as_array().unwrap().len(), providers);
    assert!(scene.files("").is_empty());
}

#[test]
fn help_and_version_go_to_stdout() {
    let scene = Scene::offline(CODER);
    scene.done(&["--help"]).prints(&["resume", "Exit status"]);
    scene.done(&["--version"]).prints(&[env!("CARGO_PKG_VERSION")]);
    assert!(!scene.done(&["run", "--help"]).prints(&["--workspace"]).stdout.contains("--agent"));
}

#[test]
fn the_database_is_in_the_data_directory_unless_it_is_named() {
    let mut scene = Scene::offline(CODER).embedded();
    scene.database = None;
    assert_eq!(scene.done(&["runs"]).says(&["no runs yet"]).stdout, "");
    assert_eq!(scene.files(""), [scene.path("home/.local/share/zeitlich/zeitlich.db")]);
    scene
        .run("r", "hi")
        .args(&["--workspace", "home"])
        .exits(2)
        .says(&["default database", "--db"]);

    let run = scene.command(&["run", "hi", "--thread", "x"]).env("ZEITLICH_DB", "new/named.db");
    run.exits(1).says(&["new/named.db", "does not exist"]);
}
