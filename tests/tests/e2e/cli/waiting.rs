//! `--ask`, `answer`, `approve` and `deny`.

use serde_json::json;

use super::process::assert_has;
use super::scene::{CODER, Scene, results};
use super::steps::{bash, call, then_done};

#[test]
#[ignore = "needs Node.js"]
fn with_ask_only_what_writes_or_executes_waits() {
    let scene = Scene::new(CODER);
    let command = |text: &str| json!({"name": "Bash", "input": {"command": text}});
    let steps = [
        call("Glob", json!({"pattern": "*"})),
        json!({"calls": [command("echo a > a"), command("echo b > b")]}),
        bash("ls"),
    ];
    let waiting = scene.run("r", &then_done(steps)).args(&["--ask", "--json"]).exits(3);
    assert_eq!(waiting.json()["exit_reason"], "waiting_for_input");
    let item = waiting.json()["pending"][0]["id"].as_str().unwrap().to_owned();
    waiting.says(&["echo a > a", &format!("approve r --item {item}")]);

    scene.command(&["answer", "r", "yes"]).exits(2).says(&["something else"]);
    for (wrong, code) in [
        (&["answer", "r", "yes"][..], "wrong_decision"),
        (&["answer", "r", "yes", "--item", &item], "wrong_decision"),
        (&["approve", "r", "--item", "nope"], "not_pending"),
    ] {
        let refused = scene.command(wrong).args(&["--json"]).exits(2);
        assert_eq!(refused.json()["error"]["code"], code);
    }
    scene.command(&["resume"]).exits(0).says(&["no run is"]);
    scene.command(&["approve", "r", "--item", &item]).exits(3).says(&["echo b > b"]);
    scene.command(&["deny", "r", "not b"]).exits(3);
    assert_eq!(scene.command(&["approve", "r"]).exits(0).stdout, "done\n");
    let results = results(&scene.show("r"));
    assert_has(&results[2], &["denied: not b"]);
    assert_has(&results[3], &["<stdout>\na\n</stdout>"]);
    scene.command(&["approve", "r"]).exits(2).says(&["waits for nothing"]);
    scene.service().assert_nothing_refused();
}

#[test]
#[ignore = "needs Node.js"]
fn questions_are_shown_and_answered_one_by_one() {
    let scene = Scene::new(CODER);
    let question = |text: &str| {
        let options = json!([{"label": "Tea", "description": "hot"}]);
        json!({"name": "AskUserQuestion", "input": {"questions": [{"question": text, "options": options}]}})
    };
    let prompt = then_done([json!({"calls": [question("First?"), question("Second?")]})]);
    scene.run("r", &prompt).exits(3).says(&["asks: First?", "- Tea: hot", "asks: Second?"]);
    scene.command(&["answer", "r", "x"]).exits(2).says(&["choose with --item"]);
    let second = scene.show("r")["pending"][1]["id"].as_str().unwrap().to_owned();
    scene.command(&["answer", "r", "two", "--item", &second]).exits(3);
    scene.done(&["answer", "r", "one"]);
    assert_eq!(results(&scene.show("r")), ["one", "two"]);
}
