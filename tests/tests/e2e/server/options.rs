//! The application's say in the runs that clients start.

use zeitlich::{Configuration, Error, RequestError, RequestErrorKind, RunLabels};

use super::*;

agent! { Internal { system: "" } }

struct ByPlan;

impl Configuration for ByPlan {
    type Choice = ();
    const LABELS: &[&str] = &["plan"];

    fn choose(&self, _: &RunLabels<'_>) -> Result<(), Error> {
        Ok(())
    }

    async fn configure(&self, builder: RuntimeBuilder, (): &()) -> Result<RuntimeBuilder, Error> {
        Ok(builder)
    }
}

#[tokio::test]
async fn a_client_chooses_neither_a_configuration_nor_an_agent_that_is_not_offered() {
    let set = Set::new();
    let builder = set.builder().agent::<Internal>().configure_runs(ByPlan);
    let runtime = set.stage.world.open(builder).await;
    let api = Api::builder(runtime.clone()).open().agents(["Desk"]).label_runs(|run| {
        if run.fork_turn == Some(0) {
            return Err(RequestError::new(RequestErrorKind::UnknownTurn, "not from there").into());
        }
        let plan = run.earlier.map_or("first", |earlier| earlier.run_id.as_str());
        Ok([("plan".to_owned(), plan.to_owned())].into())
    });
    let Site { ref api, .. } = Site::of(Router::new().nest_service("/agents", api.build())).await;
    assert_eq!(api.get("agents").await.ok()["agents"], json!([{"name": "Desk"}]));

    let mut body = starting("r", []);
    body["metadata"] = json!({"plan": "best"});
    api.post("runs", body).await.refused(400, "invalid_request", "`plan` is the server's to set");
    let body = json!({"prompt": script([]), "agent": "Internal"});
    api.post("runs", body).await.refused(400, "invalid_request", "they are: Desk");
    let run = api.post("runs?wait=true", starting("r", [])).await.ok();
    assert_eq!((&run["agent"], &run["metadata"]), (&json!("Desk"), &json!({"plan": "first"})));
    let body = json!({"prompt": script([]), "turn": 0});
    api.post("runs/r/fork", body).await.refused(400, "invalid_request", "not from there");

    runtime.run::<Internal>(play("own", [])).await.unwrap();
    let next = api.post("runs?wait=true", json!({"prompt": script([]), "thread_id": "own"})).await;
    let next = next.ok();
    assert_eq!((&next["agent"], &next["metadata"]), (&json!("Internal"), &json!({"plan": "own"})));
}

#[tokio::test]
async fn a_fork_keeps_its_sources_labels_but_not_its_configuration() {
    let set = Set::new();
    let runtime = set.stage.world.open(set.builder().configure_runs(ByPlan)).await;
    let source = play("r", []).metadata("plan", "best").metadata("table", "7");
    runtime.start_named("Desk", source).await.unwrap().outcome().await.unwrap();
    let api = Api::open(runtime);
    let Site { ref api, .. } = Site::of(Router::new().nest_service("/agents", api)).await;

    let fork = api.post("runs/r/fork?wait=true", json!({"prompt": script([])})).await.ok();
    assert_eq!(fork["metadata"], json!({"table": "7"}));
}
