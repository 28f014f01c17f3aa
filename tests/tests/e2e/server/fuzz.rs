//! Damaged requests to start a run.

use reqwest::Method;
use zeitlich::RunFilter;
use zeitlich::testing::{Answer, ScriptedModel};
use zeitlich_tests::Fuzzer;

use super::*;

#[tokio::test]
async fn a_start_is_refused_as_the_clients_fault_or_its_run_completes() {
    let set = Set::new();
    let model = ScriptedModel::from_fn(|_| Answer::text("Done."));
    let runtime = set.stage.world.open(set.builder().model(model)).await;
    let Site { ref api, .. } = Site::serving(&runtime).await;
    let attachments = json!([
        {"type": "image", "media_type": "image/png", "data": "cG5n"},
        {"type": "pdf", "name": "a", "data": "JVBERi0xLjclJUVPRg=="},
        {"type": "text", "name": "b", "text": "Notes."},
    ]);
    let mut accepted = 0;
    for (number, mut fuzzer) in Fuzzer::rounds(100).enumerate() {
        let body = fuzzer.json_text(&json!({
            "prompt": "Go.", "agent": "Desk", "run_id": format!("run {number}"), "max_turns": 2,
            "thread_id": format!("thread {number}"), "metadata": {"k": "v"}, "attachments": attachments,
        }));
        let request = api.request(Method::POST, "runs?wait=true").body(body.clone());
        let reply = request.header("content-type", "application/json").send().await.unwrap();
        if !reply.status().is_client_error() {
            let run: Value = reply.json().await.unwrap();
            assert!(run["status"] == "completed" || run["status"] == "max_turns", "{body}: {run}");
            runtime.thread(run["thread_id"].as_str().unwrap()).await.unwrap();
            accepted += 1;
        }
    }
    let stored = runtime.runs(RunFilter::new().limit(u32::MAX)).await.unwrap().len();
    assert!((10..=accepted).contains(&stored), "{stored} of {accepted}");
}
