//! `check` and `record`.

use serde_json::json;
use zeitlich::prelude::*;
use zeitlich::testing::{Answer, ScriptedModel};

use super::scene::{AGENTS, CODER, Scene};
use super::steps::{bash, then_done};

#[tool(approval)]
async fn charge(amount: u32) -> u32 {
    amount
}

agent! { Clerk { system: "", tools: [charge] } }

#[tokio::test]
async fn a_check_names_each_run_that_would_not_go_on_and_changes_nothing() {
    let scene = Scene::offline(AGENTS).embedded();
    scene.command(&["check"]).exits(1).says(&["runs.db"]);
    assert!(!scene.has_store());
    scene.done(&["run", "hi", "--agent", "Clerk"]);
    scene.done(&["check"]).says(&["open runs: 0, threads: 1, problems: 0"]);
    assert_eq!(
        scene.done(&["check", "--json"]).json(),
        json!({"problems": [], "runs": 0, "threads": 1})
    );

    // An earlier build, whose tool had other arguments.
    let model = ScriptedModel::new([Answer::call("charge", json!({"amount": 5}))]);
    let earlier = Runtime::builder().model(model).agent::<Clerk>();
    let earlier = earlier.embedded(scene.path("runs.db")).await.unwrap();
    for tenant in ["north", "south"] {
        earlier.namespace(tenant).run::<Clerk>(RunRequest::new("pay").id("r")).await.unwrap();
    }
    let stored = || ["runs.db", "runs.db-wal"].map(|it| std::fs::read(scene.path(it)).unwrap());
    let before = stored();

    scene.command(&["check"]).exits(1).prints(&["run `r`", "`north`", "`south`", "`charge`"]);
    let found = scene.command(&["check", "--json"]).exits(1).json();
    assert_eq!((&found["runs"], &found["problems"][1]["kind"]), (&json!(2), &json!("arguments")));
    assert!(stored() == before);
}

#[test]
#[ignore = "needs Node.js"]
fn a_check_needs_no_key_and_a_run_can_be_recorded() {
    let scene = Scene::new(CODER).embedded();
    let asks = ["--workspace", "project", "--shell", "host", "--ask"];
    scene.run("r", &then_done([bash("true")])).args(&asks).exits(3);
    let requests = scene.requests();
    scene.command(&["check"]).env("ANTHROPIC_API_KEY", "").exits(0).says(&["open runs: 1"]);
    assert_eq!(scene.requests(), requests);

    scene.command(&["record", "r"]).exits(2);
    scene.done(&["approve", "r"]);
    let recording = scene.done(&["record", "r"]).json();
    assert_eq!(recording["runs"][0]["exit"], "completed");
}
