//! `ZEITLICH_MODEL`, `--max-tokens`, `--effort` and `--body-field`.

use serde_json::json;

use super::scene::{AGENTS, CODER, Scene};
use super::steps::{bash, then_done};

#[test]
#[ignore = "needs Node.js"]
fn the_variable_names_the_model_when_no_flag_thread_or_program_does() {
    let scene = Scene::new(CODER);
    let model = |default, flags: &[&str]| {
        scene.command(&["run", "hi"]).args(flags).env("ZEITLICH_MODEL", default).exits(0);
        scene.service().last_request()["model"].take()
    };
    assert_eq!(model("anthropic:first", &["--id", "r"]), "first");
    assert_eq!(model("anthropic:second", &["--thread", "r"]), "first");
    assert_eq!(model("nonsense", &["--model", "openai:flag"]), "flag");
    for (value, words) in [("nonsense", "ZEITLICH_MODEL names no model"), (" ", "choose a model")] {
        scene.command(&["run", "hi"]).env("ZEITLICH_MODEL", value).exits(2).says(&[words]);
    }
    let own = Scene::offline(AGENTS);
    let run = own.command(&["run", "hi", "--agent", "Clerk"]).env("ZEITLICH_MODEL", "openai:x");
    assert_eq!(run.exits(0).stdout, "the default model\n");
}

#[test]
#[ignore = "needs Node.js"]
fn a_model_s_settings_reach_its_requests_and_stay_with_that_model() {
    let scene = Scene::new(CODER);
    let sent = || {
        let request = scene.service().last_request();
        let fields = ["/max_tokens", "/output_config/effort", "/metadata/user_id", "/top_k"];
        json!(fields.map(|it| request.pointer(it)))
    };
    let run = scene.run("r", &then_done([bash("true")])).args(&["--ask", "--max-tokens", "777"]);
    let fields = ["--body-field", "metadata.user_id=me", "--body-field", "top_k=5"];
    run.args(&["--effort", "High"]).args(&fields).exits(3);
    scene.done(&["approve", "r"]);
    assert_eq!(sent(), json!([777, "high", "me", 5]));

    let next = ["run", &then_done([]), "--thread", "r"];
    scene.command(&next).args(&["--effort", "low", "--body-field", "top_k=null"]).exits(0);
    assert_eq!(sent(), json!([777, "low", "me", null]));
    scene.command(&next).args(&["--model", "anthropic:other"]).exits(0);
    assert!(sent()[0] != 777 && sent()[1].is_null() && sent()[2].is_null());
}

#[test]
fn bad_settings_are_refused() {
    let scene = Scene::offline(CODER);
    for (flag, value, words) in [
        ("--max-tokens", "0", "--max-tokens"),
        ("--effort", "hard", "xhigh"),
        ("--body-field", "temperature", "NAME=VALUE"),
        ("--body-field", "a..b=1", "NAME=VALUE"),
        ("--body-field", "a={b: 1}", "not valid JSON"),
    ] {
        scene.run("r", "hi").args(&[flag, value]).exits(2).says(&[words]);
    }
    let own = Scene::offline(AGENTS);
    own.command(&["run", "hi", "--effort", "low"]).exits(2).says(&["need --model"]);
}
