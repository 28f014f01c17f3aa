//! `--thread`, `--continue`, `--id` and `--namespace`.

use serde_json::json;
use zeitlich_tests::Dialect;

use super::process::assert_has;
use super::scene::{AGENTS, CODER, Scene, messages, model, results};
use super::steps::{bash, then_done};

#[test]
#[ignore = "needs Node.js"]
fn a_thread_keeps_its_messages_files_and_flags() {
    for flags in [&[][..], &["--workspace", "project", "--shell", "host"]] {
        let scene = Scene::new(CODER);
        let first = scene.run("first", &then_done([bash("echo kept > file")])).args(flags);
        let first = first.args(&["--max-turns", "1", "--json"]).exits(4);
        let thread = first.json()["thread_id"].as_str().unwrap().to_owned();
        first.says(&[&format!("run PROMPT --thread {thread}")]);
        scene.run("newer", &then_done([])).exits(0);

        let prompt = then_done([bash("cat file")]);
        scene.done(&["run", &prompt, "--id", "second", "--thread", &thread]);
        let other = ["--model", model(Dialect::OpenAi)];
        scene
            .command(&["run", &prompt, "--id", "third", "--thread", &thread])
            .args(&other)
            .exits(0);
        for run in ["second", "third"] {
            assert_has(&results(&scene.show(run))[0], &["exit code 0", "kept"]);
        }
        let request = scene.service().last_request();
        assert_eq!(request["messages"][0]["role"], "system");
        assert_has(&request.to_string(), &["echo kept"]);
        scene.service().assert_nothing_refused();
    }
}

#[test]
#[ignore = "needs Node.js"]
fn the_same_id_gives_the_same_run_and_needs_no_key() {
    let scene = Scene::new(CODER);
    let prompt = then_done([bash("true")]);
    let flags = ["--json", "--copy", "project", "--shell", "virtual", "--allow", "Bash"];
    let flags = [&flags[..], &["--env", "A=1", "--max-tokens", "900", "--max-turns", "9"]].concat();
    let first = scene.run("r", &prompt).args(&flags).exits(0).json();
    let again = scene.run("r", &prompt).args(&flags);
    assert_eq!(again.env("ANTHROPIC_API_KEY", "").exits(0).json(), first);
    scene.run("r", "something else").args(&flags).exits(2).says(&["`prompt`", "another id"]);
    scene.run("r", &prompt).args(&flags).args(&["--env", "B=2"]).exits(2).says(&["`metadata`"]);
    scene
        .run("r", &prompt)
        .args(&["--max-turns", "9", "--thread", "r"])
        .exits(2)
        .says(&["`thread`"]);
    assert_eq!(scene.done(&["resume", "r", "--json"]).json(), first);
    assert_eq!(scene.requests(), 2);
}

#[test]
#[ignore = "needs Node.js"]
fn the_same_id_goes_on_with_the_flags_of_the_first_start() {
    let scene = Scene::new(CODER);
    let prompt =
        then_done([bash("true"), json!({"fail": [401], "calls": bash("touch made")["calls"]})]);
    scene.run("r", &prompt).args(&["--workspace", "project", "--shell", "host"]).exits(5);
    scene.done(&["run", &prompt, "--id", "r"]);
    assert!(scene.path("project/made").exists());
}

#[test]
fn a_namespace_has_runs_and_threads_of_its_own() {
    let scene = Scene::offline(AGENTS);
    let other = format!("{}::other", scene.name);
    let elsewhere = |args| scene.command(args).args(&["--namespace", &other]);
    let first = scene.done(&["run", "here", "--id", "r", "--agent", "Clerk", "--json"]).json();
    elsewhere(&["show", "r"]).exits(1).says(&["no run `r`"]);
    let continued = ["run", "hi", "--thread", first["thread_id"].as_str().unwrap()];
    elsewhere(&continued).exits(1).says(&["no thread"]);

    elsewhere(&["run", "there", "--id", "r", "--agent", "Clerk"]).exits(0);
    assert_eq!(messages(&elsewhere(&["show", "r", "--json"]).exits(0).json())[0]["text"], "there");
    assert_eq!(messages(&scene.show("r"))[0]["text"], "here");
}

#[test]
#[ignore = "needs Node.js"]
fn a_run_s_id_stands_for_its_thread_which_runs_lists() {
    let scene = Scene::new(CODER);
    let first = scene.run("first", "hi").args(&["--json"]).exits(0).json();
    let second = scene.done(&["run", "again", "--thread", "first", "--json"]).json();
    assert_eq!(first["thread_id"], second["thread_id"]);
    let table = scene.done(&["runs"]).prints(&["THREAD"]).stdout;
    assert_eq!(table.matches(first["thread_id"].as_str().unwrap()).count(), 2);
    scene.command(&["run", "hi", "--thread", "neither"]).exits(1).says(&["no thread `neither`"]);
}

#[test]
#[ignore = "needs Node.js"]
fn continue_finds_the_last_thread_of_its_directory() {
    let mut scene = Scene::new(CODER);
    scene.database = None;
    for name in ["copied", "typed-in", "unused"] {
        std::fs::create_dir(scene.path(name)).unwrap();
    }
    let run = |directory: &str, flags: &[&str]| {
        let launch = scene.command(&["run", "hi", "--json", "--shell", "virtual"]).args(flags);
        launch.env("ZEITLICH_MODEL", "anthropic:scripted").current_dir(&scene.path(directory))
    };
    let thread =
        |directory, flags: &[&str]| run(directory, flags).exits(0).json()["thread_id"].take();
    let older = thread("", &["--workspace", "project"]);
    let in_place = thread("", &["--workspace", "project"]);
    let copy = thread("", &["--copy", "copied"]);
    let empty = thread("typed-in", &[]);
    assert_ne!(older, in_place);

    assert_eq!(thread("", &["--continue"]), copy);
    assert_eq!(thread("project", &["--continue"]), in_place);
    assert_eq!(thread("copied", &["--continue"]), copy);
    assert_eq!(thread("typed-in", &["-c"]), empty);
    assert_eq!(thread("", &["--continue", "--workspace", "project"]), in_place);
    assert_eq!(thread("", &["--continue", "--copy", "copied"]), copy);
    run("unused", &["--continue"]).exits(2).says(&["no thread to continue in", "unused"]);
}
