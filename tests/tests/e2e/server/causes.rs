//! What callers are told of the server's own failures.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use zeitlich::Error;
use zeitlich::model::{ModelError, ModelErrorKind};
use zeitlich::testing::{Answer, ScriptedModel};

use super::*;

const ADDRESS: &str = "models.internal:8443";

#[tokio::test]
async fn callers_get_a_code_and_an_id_and_the_log_gets_the_cause_once() {
    let set = Set::new();
    let model = ScriptedModel::from_fn(move |request| {
        let error = |kind| Answer::error(ModelError::new(kind, format!("{ADDRESS} says no")));
        match request.messages {
            [prompt] if prompt.text() == "Help." => error(ModelErrorKind::Rejected),
            [_] => Answer::subagent("Helper", "Help."),
            _ => error(ModelErrorKind::Transient).delay(Duration::from_millis(50)),
        }
    });
    let runtime = set.stage.world.open(set.builder().model(model)).await;
    let log = Arc::new(Mutex::new(Vec::new()));
    let lines = Arc::clone(&log);
    let api = Api::builder(runtime)
        .open()
        .log_causes(move |id, cause| lines.lock().unwrap().push(format!("{id} {cause}")))
        .label_runs(|run| match run.fork_turn {
            Some(_) => Err(Error::Setup(format!("{ADDRESS} has no key"))),
            None => Ok([].into()),
        });
    let Site { ref api, .. } = Site::of(Router::new().nest_service("/agents", api.build())).await;

    api.post("runs", json!({"run_id": "r", "prompt": "Go."})).await.ok();
    let mut events = api.follow("r", 0).await;
    let mut told = events.through("result").await;
    // A retry is only seen by those who are listening by then.
    let resuming = async {
        loop {
            api.post("runs/r/resume?wait=true", json!({})).await.ok();
        }
    };
    told.extend(
        tokio::select! { more = events.through("retrying") => more, never = resuming => never },
    );
    told.extend(events.through("stopped").await);
    let run = api.once("r", "stalled").await;
    for path in ["runs", "runs?parent=r", "runs/r", "runs/r/messages", "runs/r/timeline"] {
        told.push(api.get(path).await.ok());
    }
    let refusal = api.post("runs/r/fork", json!({"prompt": "Again."})).await;
    assert_eq!((refusal.status, &run["error"]["code"]), (500, &json!("model")));
    for error in [&run["error"], &refusal.body["error"]] {
        let id = error["id"].as_str().unwrap();
        let logged = log
            .lock()
            .unwrap()
            .iter()
            .filter(|it| it.starts_with(&format!("{id} {ADDRESS}")))
            .count();
        assert!(logged == 1 && error["message"].as_str().unwrap().ends_with(id), "{error}");
    }
    let told = json!([told, refusal.body]).to_string();
    assert!(told.contains("the subagent failed") && !told.contains(ADDRESS), "{told}");
}
