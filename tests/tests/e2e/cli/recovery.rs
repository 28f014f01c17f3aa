//! `resume`, and replies that break off.

use serde_json::json;
use zeitlich_tests::{Dialect, on_temporal, script};

use super::process::{assert_has, eventually};
use super::scene::{AGENTS, Scene, messages, model, results};
use super::steps::{call, slow_charge, then_done};

const CLERK: &[&str] = &["--agent", "Clerk", "--lease", "2s"];

#[test]
#[ignore = "needs Node.js"]
fn resume_with_no_flags_goes_on_with_every_run_that_needs_it() {
    let scene = Scene::new(AGENTS);
    let stalls =
        script(json!([call("charge", json!({"item": "x"})), {"fail": [401], "text": "ok"}]));
    let run = ["run", &stalls, "--id", "stalled", "--model", model(Dialect::OpenAi)];
    scene.command(&run).args(CLERK).exits(5).says(&["OPENAI_API_KEY", "resume stalled"]);
    let calls = [json!({"item": "fast"}), json!({"item": "slow", "gate": "gate"})];
    let calls = calls.map(|input| json!({"name": "charge", "input": input}));
    let killed = scene.run("killed", &then_done([json!({"calls": calls})])).args(CLERK).start();
    eventually(|| scene.read("ledger").lines().count() == 3);
    eventually(|| results(&scene.show("killed")) == ["charged fast"]);
    drop(killed);
    assert_eq!(
        scene.show("killed")["status"],
        if on_temporal() { "running" } else { "interrupted" }
    );
    scene.done(&["show", "killed"]).prints(&["(no result yet)"]);

    let without_a_key = scene.command(&["resume", "killed"]).env("ANTHROPIC_API_KEY", "");
    without_a_key.exits(1).says(&["set ANTHROPIC_API_KEY"]);
    assert_eq!(scene.done(&["resume"]).stdout, "ok\ndone\n");
    let results = results(&scene.show("killed"));
    assert_eq!(results[0], "charged fast");
    assert_has(&results[1], &["!", "outcome is unknown"]);
    assert_eq!(scene.read("ledger").lines().count(), 3);
    scene.service().assert_nothing_refused();
}

#[test]
#[ignore = "needs Node.js"]
fn thinking_survives_a_kill_and_goes_to_no_other_service() {
    for dialect in Dialect::BOTH {
        let scene = Scene::new(AGENTS);
        let mut step = slow_charge("tea");
        step["thinking"] = json!(" é \"pondering\"\n");
        let running = scene.run("r", &then_done([step])).args(CLERK).start();
        scene.wait_for("ledger", "tea\n");
        drop(running);

        scene.done(&["resume", "r", "--model", model(dialect)]);
        // The stand-in refuses a block that is dropped or altered.
        scene.service().assert_nothing_refused();
        let sent = scene.service().last_request().to_string();
        assert_eq!(sent.contains("signature"), dialect == Dialect::Anthropic);
    }
}

#[test]
#[ignore = "needs Node.js"]
fn nothing_of_a_reply_that_breaks_off_is_run_or_kept() {
    for dialect in Dialect::BOTH {
        let scene = Scene::new(AGENTS);
        // The stream breaks half-way: after the text and the first call, inside the second.
        let items = ["short".to_owned(), "long".repeat(2000)];
        let calls = items.each_ref().map(|item| json!({"name": "charge", "input": {"item": item}}));
        let prompt = then_done([json!({"text": "Charging.", "calls": calls, "cut": 1})]);
        let run = scene.command(&["run", &prompt, "--id", "r", "--model", model(dialect)]);
        let ran =
            run.args(CLERK).exits(0).says(&["Charging.\n[that reply was cut off", "again in"]);
        assert_eq!(ran.stdout, "done\n");
        assert_eq!(scene.read("ledger").lines().count(), 2);
        let shown = scene.show("r");
        assert_eq!(
            (messages(&shown).len(), messages(&shown)[1]["text"].as_str()),
            (5, Some("Charging."))
        );
        scene.service().assert_nothing_refused();
    }
}
