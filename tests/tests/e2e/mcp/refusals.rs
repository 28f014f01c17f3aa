//! Calls that an HTTP server turns down.

use std::time::{Duration, Instant};

use serde_json::json;

use super::fake::{CROWD, Fake};
use super::*;
use crate::stage::{call, together};

#[tokio::test]
async fn only_a_call_that_may_have_run_has_an_unknown_outcome() {
    let tools = Fake::start().server().connect().await.unwrap();
    let status = |status: u16| call("http", json!({"status": status, "body": "no"}));
    let began = Instant::now();
    let results = results_of(&tools, [429, 403, 413, 502].map(status)).await;
    assert!(results[0] == "done" && began.elapsed() >= Duration::from_secs(1));
    assert_has(&results[1], &["!the call was not run", "403 Forbidden: no"]);
    assert_has(&results[2], &["!", "refused the call", "413"]);
    assert_has(&results[3], &["!", "502", "outcome is unknown"]);
}

#[tokio::test]
async fn many_calls_are_under_way_at_once() {
    let tools = Fake::start().server().timeout(Duration::from_secs(60)).connect().await.unwrap();
    assert_eq!(
        results_of(&tools, [together((0..CROWD).map(|_| plain("meet")))]).await,
        ["met"; CROWD]
    );
}

#[tokio::test]
async fn a_call_that_has_begun_is_not_begun_again_by_a_retry() {
    let fake = Fake::start();
    fake.state().refuses_state_with = Some(axum::http::StatusCode::TOO_MANY_REQUESTS);
    let begun = r#"{"resultType":"input_required","requestState":"at work"}"#;
    let body = format!(r#"{{"jsonrpc":"2.0","id":ID,"result":{begun}}}"#);
    let tools = fake.server().connect().await.unwrap();
    let results = results_of(&tools, [call("http", json!({"body": body}))]).await;
    assert_has(&results[0], &["!the call began", "429", "outcome is unknown"]);
    assert_eq!(fake.state().calls.len(), 2);
}
