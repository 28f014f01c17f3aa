//! A program's own agents behind `cli::main`.

use serde_json::json;

use super::scene::{AGENTS, Scene};
use super::steps::{call, then_done};

#[test]
fn the_program_s_model_is_the_default() {
    let scene = Scene::offline(AGENTS);
    let ran = scene.done(&["run", "hi", "--agent", "Clerk", "--id", "r"]);
    assert_eq!(ran.stdout, "the default model\n");
    assert_eq!(scene.done(&["fork", "r", "again", "--json"]).json()["text"], "the default model");
}

#[test]
fn the_program_s_name_places_the_database() {
    let mut scene = Scene::offline(AGENTS).embedded();
    scene.database = None;
    scene.done(&["run", "hi", "--agent", "Clerk"]);
    assert_eq!(scene.files(""), [scene.path("home/.local/share/agents/zeitlich.db")]);
}

#[test]
fn a_wrong_agent_or_a_flag_of_the_coding_agent_is_a_usage_error() {
    let scene = Scene::offline(AGENTS);
    scene.command(&["run", "hi"]).exits(2).says(&["--agent", "Builder, Clerk"]);
    for agent in ["Nobody", "Cashier"] {
        scene.command(&["run", "hi", "--agent", agent]).exits(2).says(&[agent, "Builder, Clerk"]);
    }
    for args in [
        &["run", "hi", "--workspace", "project"][..],
        &["run", "hi", "--copy", "project"],
        &["fork", "r", "hi", "--shell", "host"],
    ] {
        scene.command(args).exits(2).says(&["for the built-in coding agent"]);
    }
    assert!(!scene.done(&["run", "--help"]).prints(&["--agent"]).stdout.contains("--workspace"));
}

#[test]
fn describe_lists_the_program_s_agents() {
    let parts = ["agent Clerk\n  Keeps the books.", "subagent Cashier", "provider local"];
    let described = Scene::offline(AGENTS).done(&["describe"]).prints(&parts);
    assert!(!described.stdout.contains("Coder"));
}

#[test]
#[ignore = "needs Node.js"]
fn a_subagent_shows_in_the_progress_and_below_its_parent() {
    let scene = Scene::new(AGENTS);
    let task = then_done([call("charge", json!({"item": "tea"}))]);
    let prompt = then_done([call("Subagent", json!({"subagent": "Cashier", "prompt": task}))]);
    scene.run("r", &prompt).args(&["--agent", "Clerk"]).exits(0).says(&["\n  Cashier: > charge"]);

    let shown = scene.show("r");
    let child = shown["subagents"][0]["run_id"].as_str().unwrap();
    scene.done(&["show", "r"]).prints(&[child]);
    scene.done(&["show", child]).prints(&["parent   r", "charged tea"]);
    scene.command(&["cancel", child]).exits(2).says(&["name its root, `r`"]);
    let refused = scene.command(&["approve", child, "--item", "any", "--json"]).exits(2);
    assert_eq!(refused.json()["error"]["code"], "invalid_request");
    assert_eq!(scene.done(&["runs", "--json"]).json().as_array().unwrap().len(), 1);
}
