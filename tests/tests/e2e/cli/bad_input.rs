//! Wrong flags, ids, keys and addresses: each message names the cause and the fix.

use serde_json::json;
use zeitlich_tests::{Dialect, script};

use super::process::assert_has;
use super::scene::{CODER, KEY, Scene, model, results};
use super::steps::bash;

#[test]
fn a_wrong_flag_is_a_usage_error_and_starts_no_run() {
    let scene = Scene::offline(CODER);
    scene.write("file", "");
    let forms = "anthropic:NAME or openai:NAME or openai-responses:NAME or gemini:NAME";
    scene.command(&[]).exits(2).says(&["Usage"]);
    scene.command(&["run", "hi"]).exits(2).says(&["--model", forms]);
    for model in ["sonnet", "acme:large", "openai:", "", "openai:a,", "openai:a,b"] {
        scene.command(&["run", "hi", "--model", model]).exits(2).says(&[forms]);
    }
    for (flags, parts) in [
        (&["--workspace", "absent"][..], ["absent", "name a directory"]),
        (&["--copy", "file"], ["file", "name a directory"]),
        (&["--copy", "project", "--workspace", "project"], ["--copy", "cannot be used with"]),
        (&["--shell", "zsh"], ["zsh", "isolated"]),
        (&["--max-turns", "many"], ["many", "--max-turns"]),
        (&["--lease", "5"], ["--lease", "unit"]),
        (&["--agent", "Coder"], ["--agent", "own agents"]),
        (&["--id", " "], ["id", "1 to 200 bytes"]),
    ] {
        let run = scene.command(&["run", "hi", "--model", "openai:any"]).args(flags);
        assert_eq!(run.exits(2).says(&parts).stdout, "");
    }
    scene.assert_no_run_is_stored();
}

#[test]
fn an_unknown_run_or_thread_is_named() {
    let mut scene = Scene::offline(CODER);
    scene.database = None;
    scene.command(&["run", "hi", "--thread", "x"]).exits(1).says(&["no thread `x`", "check"]);
    for args in [&["show", "x"][..], &["resume", "x"], &["cancel", "x"], &["fork", "x", "hi"]] {
        let ended = scene.command(args).args(&["--json"]).exits(1).says(&["no run `x`", "list"]);
        assert_eq!(ended.json()["error"]["code"], "unknown_run");
        assert_has(ended.json()["error"]["message"].as_str().unwrap(), &["no run `x`"]);
    }
}

#[test]
fn a_missing_key_is_named_before_anything_is_stored() {
    let scene = Scene::offline(CODER);
    let run = scene.command(&["run", "hi", "--model", "anthropic:any"]);
    run.env("ANTHROPIC_API_KEY", " ").exits(1).says(&["no key", "set ANTHROPIC_API_KEY"]);
    assert!(scene.files("").is_empty());
    scene.assert_no_run_is_stored();
}

#[test]
fn an_unreachable_endpoint_fails_the_run_after_three_attempts() {
    let scene = Scene::offline(CODER);
    let parts = [&scene.url(), "cannot be reached", "ANTHROPIC_BASE_URL"];
    let ended = scene.run("r", "hi").exits(1).says(&parts);
    assert_eq!(ended.stderr.matches("trying again").count(), 2);
    scene.done(&["show", "r"]).prints(&parts).prints(&["user\n  hi"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_missing_bubblewrap_is_named_before_the_model_is_asked() {
    let scene = Scene::offline(CODER);
    let hidden = r#"exec bwrap --dev-bind / / --ro-bind /dev/null "$(command -v bwrap)" "$@""#;
    for place in ["--workspace", "--copy"] {
        let run = scene.wrapped(&["sh", "-c", hidden, "sh"]).args(&["run", "hi", place, "project"]);
        let run = run.args(&["--model", "anthropic:scripted"]);
        run.exits(1).says(&["install bubblewrap", "virtual shell"]);
    }
}

#[test]
#[ignore = "needs Node.js"]
fn a_model_that_the_service_does_not_know_is_named() {
    for dialect in Dialect::BOTH {
        let scene = Scene::new(CODER);
        let run = ["run", &script(json!([{"fail": [404]}])), "--model", model(dialect)];
        scene.command(&run).exits(1).says(&["404", "check the model's name, `scripted`"]);
        assert_eq!(scene.requests(), 1);
    }
}

#[test]
#[ignore = "needs Node.js"]
fn a_key_reaches_no_command_output_or_file() {
    for dialect in Dialect::BOTH {
        let scene = Scene::new(CODER);
        let prompt = script(json!([bash("env | tee variables"), {"fail": [401]}]));
        let run = ["run", &prompt, "--id", "r", "--model", model(dialect), "--shell", "host"];
        let ended = scene.command(&run).exits(5).says(&["check the key"]);
        assert_has(&results(&scene.show("r"))[0], &["PATH="]);
        let stored = scene.stored("r");
        assert_has(&stored, &["check the key", "env | tee variables"]);
        assert!(!(stored + &ended.stderr + &ended.stdout).contains(KEY));
    }
}
