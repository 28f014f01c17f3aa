//! `run` with no prompt.

use serde_json::{Value, json};
use zeitlich_tests::script;

use super::process::{assert_has, eventually};
use super::scene::{AGENTS, CODER, Scene, messages};
use super::steps::{bash, then_done};
use super::terminal::{CTRL_C, CTRL_D, Terminal};

const YOU: &str = "you: ";

fn talk(scene: &Scene, flags: &[&str]) -> Terminal {
    scene.command(&["run"]).args(flags).env("ZEITLICH_MODEL", "anthropic:scripted").on_terminal()
}

/// Oldest first.
fn runs(scene: &Scene) -> Vec<Value> {
    scene.done(&["runs", "--json"]).json().as_array().unwrap().iter().rev().cloned().collect()
}

#[test]
#[ignore = "needs Node.js"]
fn each_message_is_a_run_on_one_thread_and_one_copy() {
    let scene = Scene::new(CODER);
    scene.write("project/log", "0");
    let mut terminal = talk(&scene, &["--copy", "project", "--shell", "virtual"]);
    assert_has(&terminal.answers(YOU, ""), &["working on a copy of", "Ctrl-D"]);
    terminal.answers(YOU, &then_done([bash("printf 1 >> log")]));
    terminal.answers(YOU, &then_done([bash("cat log")]));
    assert_has(&terminal.shows(YOU), &["| 01\n", "\ndone\n"]);
    terminal.types(CTRL_D);
    assert_has(&terminal.exits(0), &["run --continue"]);

    let mut terminal = talk(&scene, &["--continue"]);
    terminal.answers(YOU, &then_done([bash("cat log")]));
    assert_has(&terminal.shows(YOU), &["| 01\n"]);
    terminal.types(CTRL_C);
    terminal.exits(130);
    let runs = runs(&scene);
    assert!(runs.len() == 3 && runs.iter().all(|run| run["thread_id"] == runs[0]["thread_id"]));
    scene.service().assert_nothing_refused();
}

#[test]
#[ignore = "needs Node.js"]
fn a_copy_that_the_first_run_did_not_get_is_made_for_the_next() {
    let scene = Scene::new(CODER);
    scene.write("project/log", "copied");
    let mut terminal = talk(&scene, &["--copy", "project", "--shell", "virtual"]);
    terminal.shows(YOU);
    std::fs::rename(scene.path("project"), scene.path("away")).unwrap();
    terminal.types("hi\r");
    assert_has(&terminal.shows(YOU), &["cannot copy"]);
    std::fs::rename(scene.path("away"), scene.path("project")).unwrap();
    terminal.types(&format!("{}\r", then_done([bash("cat log")])));
    assert_has(&terminal.shows(YOU), &["| copied\n"]);
    terminal.types(CTRL_D);
    terminal.exits(0);
}

#[test]
#[ignore = "needs Node.js"]
fn ctrl_c_stops_only_the_run_and_a_stall_ends_the_conversation() {
    let scene = Scene::new(CODER);
    let mut terminal = talk(&scene, &["--workspace", "project", "--shell", "host"]);
    for name in ["first", "second"] {
        terminal.answers(YOU, &then_done([bash(&format!("touch {name}; sleep 600"))]));
        eventually(|| scene.path("project").join(name).exists());
        terminal.types(CTRL_C);
        terminal.shows("cancelled");
    }
    terminal.answers(YOU, &script(json!([bash("true"), {"fail": [401]}])));
    assert_has(&terminal.exits(5), &["mend that, then `resume"]);
}

#[test]
fn a_paste_is_one_message_and_a_line_that_the_terminal_cut_is_none() {
    let scene = Scene::offline(AGENTS);
    let mut terminal = talk(&scene, &["--agent", "Clerk"]);
    terminal.answers(YOU, &"x".repeat(5000));
    terminal.shows("nothing was sent");
    terminal.answers(YOU, "one\r\rtwo");
    terminal.shows(YOU);
    terminal.types("three\\\r");
    std::thread::sleep(std::time::Duration::from_millis(300));
    terminal.types("four\rfi");
    std::thread::sleep(std::time::Duration::from_millis(300));
    terminal.types(&format!("ve\r{CTRL_D}"));
    terminal.exits(0);
    let prompt =
        |run: &Value| messages(&scene.show(run["run_id"].as_str().unwrap()))[0]["text"].clone();
    assert_eq!(
        Vec::from_iter(runs(&scene).iter().map(prompt)),
        ["one\n\ntwo", "three\nfour\nfive"]
    );
}

#[test]
fn what_stands_in_the_way_is_said_before_anything_is_typed() {
    let scene = Scene::offline(CODER);
    scene.command(&["run"]).exits(2).says(&["give a prompt", "needs a terminal"]);
    assert_has(&talk(&scene, &["--json"]).exits(2), &["give a prompt"]);
    assert_has(&scene.command(&["run"]).on_terminal().exits(2), &["--model", "ZEITLICH_MODEL"]);
}
