//! What `--ask` shows, `--allow`, the answer "always" and `--no-ask`.

use serde_json::{Value, json};

use super::process::assert_has;
use super::scene::{CODER, Scene, results};
use super::steps::{bash, call, then_done};
use super::terminal::CTRL_D;

const IN_PLACE: [&str; 4] = ["--workspace", "project", "--shell", "virtual"];
const PROMPT: &str = "or why not] ";

fn write(path: &str, content: &str) -> Value {
    call("FileWrite", json!({"path": path, "content": content}))
}

#[test]
#[ignore = "needs Node.js"]
fn edits_are_shown_as_diffs_against_the_file() {
    for place in ["--workspace", "--copy"] {
        let scene = Scene::new(CODER);
        scene.write("project/a", "one\r\ntwo\r\nthree\r\n");
        let edit = |old, new| json!({"old_string": old, "new_string": new});
        let prompt = then_done([
            call("FileRead", json!({"path": "a"})),
            call("FileEdit", json!({"path": "a", "old_string": "two", "new_string": "2\u{1b}[2K"})),
            call(
                "FileMultiEdit",
                json!({"path": "a", "edits": [edit("one", "1"), edit("1", "I")]}),
            ),
            call("FileEdit", json!({"path": "a", "old_string": "absent", "new_string": "x"})),
            write("a", "I\r\n"),
            write("new", "text\n"),
        ]);
        let run = scene.run("r", &prompt).args(&["--ask", place, "project", "--shell", "virtual"]);
        let mut terminal = run.on_terminal();
        for (diff, answer) in [
            ("--- a\n+++ a\n@@ -1,3 +1,3 @@\n one\n-two\n+2\\u{1b}[2K\n three\n", "not that"),
            ("-one\n+I\n two\n", "y"),
            ("@@ once @@\n-absent\n+x\n", "n"),
            (" I\n-two\n-three\n", "n"),
            ("+++ new\n@@ -0,0 +1 @@\n+text\n", "n"),
        ] {
            assert_has(&terminal.answers(PROMPT, answer), &[diff]);
        }
        terminal.exits(0);
        let shown = scene.show("r");
        assert_has(&results(&shown)[1], &["denied: not that"]);
        let file = format!("{}/a", shown["files"].as_str().unwrap());
        assert_eq!(scene.read(file), "I\r\ntwo\r\nthree\r\n");
    }
}

#[test]
#[ignore = "needs Node.js"]
fn a_diff_has_colours_only_on_a_terminal_and_shows_no_file_outside() {
    let scene = Scene::new(CODER);
    scene.write("outside", "private\n");
    let prompt = then_done([write("../outside", "text\n")]);
    let waiting = scene.run("r", &prompt).args(&["--ask"]).args(&IN_PLACE).env("TERM", "xterm");
    let said = waiting.exits(3).says(&["whatever it holds", "\n+text\n", "approve r"]).stderr;
    assert!(!said.contains("private"));
    scene.done(&["show", "r"]).prints(&["\n+text\n"]);

    let mut terminal = scene.command(&["resume", "r"]).env("TERM", "xterm").on_terminal();
    assert_has(&terminal.shows(PROMPT), &["\u{1b}[32m+text\u{1b}[0m"]);
    terminal.types(CTRL_D);
    terminal.exits(3);
}

#[test]
#[ignore = "needs Node.js"]
fn always_covers_the_same_command_or_all_edits_until_the_process_ends() {
    let scene = Scene::new(CODER);
    let count = || bash("printf x >> count");
    let edit = call("FileEdit", json!({"path": "a", "old_string": "1", "new_string": "2"}));
    let run = scene.command(&["run", "--ask", "--model", "anthropic:scripted"]).args(&IN_PLACE);
    let mut terminal = run.on_terminal();
    terminal.answers("you: ", &then_done([count(), count(), write("a", "1"), edit]));
    assert_has(&terminal.answers(PROMPT, "a"), &["  $ printf x >> count\n", "allow this command"]);
    assert_has(&terminal.answers(PROMPT, "always"), &["+++ a", "allow file edits"]);
    terminal.answers("you: ", &then_done([count(), bash("printf x >> count; rm a")]));
    assert_has(&terminal.answers(PROMPT, "n"), &["$ printf x >> count; rm a"]);
    terminal.shows("you: ");
    terminal.types(CTRL_D);
    terminal.exits(0);
    assert_eq!([scene.read("project/count"), scene.read("project/a")], ["xxx", "2"]);
    scene.command(&["run", &then_done([count()]), "--continue"]).exits(3);
}

#[test]
#[ignore = "needs Node.js"]
fn allow_lets_only_what_fits_run_and_stays_with_the_thread() {
    let scene = Scene::new(CODER);
    scene.write("project/x", "kept");
    let steps =
        [bash("echo one"), write("src/a", "a"), bash("echo two; rm -rf x"), bash("echo three")];
    let allowed = ["--allow", "echo *", "--allow", "FileWrite(src/*)"];
    let waiting = scene.run("r", &then_done(steps)).args(&IN_PLACE).args(&allowed).exits(3);
    waiting.says(&["| one", "$ echo two; rm -rf x"]);
    scene.done(&["deny", "r"]).says(&["| three"]);
    assert_eq!([scene.read("project/x"), scene.read("project/src/a")], ["kept", "a"]);

    let next = |id, command, flags: &[&str]| {
        scene
            .command(&["run", &then_done([bash(command)]), "--thread", "r", "--id", id])
            .args(flags)
    };
    next("allowed", "echo four", &[]).exits(0);
    next("asks", "ls", &[]).exits(3);
    scene.done(&["cancel", "asks"]);
    next("strict", "echo five", &["--ask"]).exits(3);
    scene.done(&["cancel", "strict"]);
    next("free", "ls", &["--no-ask"]).exits(0);
    next("still-free", "ls", &[]).exits(0);
    next("bad", "ls", &["--allow", "ls* | sh"]).exits(2).says(&["one plain command"]);
}

#[test]
#[ignore = "needs Node.js"]
fn an_allowed_path_does_not_lead_through_a_link() {
    let scene = Scene::new(CODER);
    scene.write("project/build.rs", "kept");
    std::fs::create_dir(scene.path("project/docs")).unwrap();
    std::os::unix::fs::symlink("../build.rs", scene.path("project/docs/a")).unwrap();
    let run = scene.run("r", &then_done([write("docs/a", "changed")])).args(&IN_PLACE);
    run.args(&["--allow", "FileWrite(docs/*)"]).exits(3);
    assert_eq!(scene.read("project/build.rs"), "kept");
}

#[test]
fn a_pattern_for_a_tool_that_is_not_there_starts_no_run() {
    let scene = Scene::new(CODER);
    let run = scene.run("r", "hello").args(&["--allow", "Edit(src/*)"]);
    run.exits(1).says(&["no tool `Edit`", "FileEdit"]);
    assert_eq!(scene.requests(), 0);
}

#[test]
#[ignore = "needs Node.js"]
fn an_approval_changes_the_arguments_and_leaves_a_note() {
    let scene = Scene::new(CODER);
    scene.write("project/a", "");
    scene.run("r", &then_done([write("b", "old")])).args(&IN_PLACE).args(&["--ask"]).exits(3);
    scene.command(&["approve", "r", "--arguments", "{"]).exits(2).says(&["--arguments"]);
    let changed = r#"{"path": "b", "content": "new"}"#;
    let approve = ["approve", "r", "--arguments", changed, "--note", "reworded"];
    scene.command(&approve).env("USER", "lead").exits(0);
    assert_eq!(scene.read("project/b"), "new");
    scene.done(&["show", "r"]).prints(&["lead", "reworded"]);
}
