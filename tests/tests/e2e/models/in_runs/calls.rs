//! Calls whose ids or arguments are not as they should be.

use serde_json::{Value, json};
use zeitlich::testing::conformance::Received;
use zeitlich_tests::result_texts;

use super::*;
use crate::models::services::nodes;

/// The calls in a request as `[id, arguments]`, and its results as `[id, text]`.
fn calls_and_results(request: &Received) -> [Vec<Value>; 2] {
    let body = request.json();
    let (mut calls, mut results) = (Vec::new(), Vec::new());
    for node in nodes(&body) {
        let ids = ["call_id", "tool_call_id", "tool_use_id", "toolUseId", "id"];
        let Some(id) = ids.iter().find_map(|it| node.get(it)) else { continue };
        let at = |places: &[&str]| places.iter().find_map(|it| node.pointer(it));
        if let Some(json) = at(&["/arguments", "/function/arguments"]).and_then(Value::as_str) {
            calls.push(json!([id, serde_json::from_str::<Value>(json).unwrap()]));
        } else if let Some(arguments) = at(&["/input", "/args"]) {
            calls.push(json!([id, arguments]));
        } else if let Some(text) =
            at(&["/content/0/text", "/content", "/output", "/response/output"])
        {
            results.push(json!([id, text]));
        }
    }
    [calls, results]
}

#[tokio::test]
async fn one_id_twice_gives_two_calls_whose_ids_outlast_a_crash() {
    for &api in Api::ALL {
        let twice = Script::new().call("c1", "add", &[r#"{"a":1,"b":2}"#]);
        let twice = twice.call("c1", "add", &[r#"{"a":3,"b":4}"#]);
        let service = scripted(api, [twice, Script::new().call("c1", "hang_once", &[])]).await;
        crash_and_resume(api.client(service.url())).await;

        let requests = service.take_requests();
        let [before, after] = [1, 2].map(|at| calls_and_results(&requests[at]));
        let (first, second) = (&before[0][0][0], &before[0][1][0]);
        assert_ne!(first, second);
        let calls = [json!([first, { "a": 1, "b": 2 }]), json!([second, { "a": 3, "b": 4 }])];
        let results = [json!([first, "Sum3"]), json!([second, "Sum7"])];
        assert_eq!(before, [calls, results], "{api:?}");
        assert!(after[0].starts_with(&before[0]) && after[1].starts_with(&before[1]), "{after:?}");
    }
}

#[tokio::test]
async fn no_arguments_are_an_empty_object_and_a_missing_field_is_named() {
    for &api in Api::ALL {
        let bare = Script::new().call("a", "now", &[""]).call("b", "now", &[]);
        let (world, service) = (World::new(), scripted(api, [bare.call("c", "add", &[""])]).await);
        let runtime = world.open(clerk(api.client(service.url()))).await;
        assert_eq!(runtime.run::<Clerk>(go()).await.unwrap().text, "Done.");

        let missing = "the required argument `a` is missing";
        assert_eq!(result_texts(&runtime, "t").await, ["Noon", "Noon", &format!("!{missing}")]);
        let request = service.take_requests().remove(1);
        assert_eq!(calls_and_results(&request)[0], ["a", "b", "c"].map(|id| json!([id, {}])));
        assert!(request.body.contains(missing));
    }
}

#[tokio::test]
async fn malformed_arguments_get_an_error_and_the_call_beside_them_runs() {
    for &api in Api::ALL {
        let unclosed = Script::new().call("a", "purge", &[r#"{"filter":"#]).call("b", "now", &[]);
        let (world, service) = (World::new(), scripted(api, [unclosed]).await);
        let runtime = world.open(clerk(api.client(service.url()))).await;
        assert_eq!(runtime.run::<Clerk>(go()).await.unwrap().text, "Done.");

        match &result_texts(&runtime, "t").await[..] {
            // Gemini voids such a reply itself, and the request is made again.
            [] => assert_eq!(api, Api::Gemini),
            [error, noon] => {
                assert!(error.starts_with('!') && error.contains("not a JSON object"), "{error}");
                assert_eq!(noon, "Noon");
            }
            other => panic!("{other:?}"),
        }
        assert_eq!(service.take_requests().len(), 2);
    }
}

#[tokio::test]
async fn json_of_the_right_type_inside_a_string_is_taken() {
    let calls = Script::new().call("a", "add", &[r#"{"a": "1", "b": 2}"#]);
    let calls = calls.call("b", "add", &[r#""{\"a\": 3, \"b\": 4}""#]).call(
        "c",
        "purge",
        &[r#"{"filter": "5"}"#],
    );
    let (service, world) = (scripted(Api::Chat, [calls]).await, World::new());
    let runtime = world.open(clerk(Api::Chat.client(service.url()))).await;
    runtime.run::<Clerk>(go()).await.unwrap();
    assert_eq!(
        zeitlich_tests::result_texts(&runtime, "t").await,
        ["Sum3", "Sum7", r#"Purged Some("5")"#]
    );
}
