//! The many ways in which compatible servers stream tool calls.

use serde_json::{Value, json};
use zeitlich::message::Part;
use zeitlich_tests::Dialect::OpenAi;

use super::client::{call, read};
use super::wire;

async fn parts_of(fragments: impl IntoIterator<Item = Value>) -> Vec<Part> {
    let chunks = fragments.into_iter().map(|it| wire::chunk(json!({ "tool_calls": [it] })));
    read(OpenAi, wire::whole(OpenAi, &chunks.collect::<Vec<_>>())).await.unwrap().parts
}

#[tokio::test]
async fn calls_are_told_apart_whatever_the_server_does_with_indexes_ids_and_names() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..300 {
        let (index_style, id_style) = (random.usize(..3), random.usize(..3));
        let (repeats_id, repeats_name) = (random.bool(), random.bool());
        let (mut fragments, mut expected) = (Vec::new(), Vec::new());
        for number in 0..random.usize(1..5) {
            let index = [Some(number), Some(0), None][index_style];
            let id = [Some(format!("c{number}")), Some("same".to_owned()), None][id_style].clone();
            let name = ["add", "put"][random.usize(..2)];
            let arguments = json!({ "n": number, "code": "}{}{", "in": [{}, {}] }).to_string();
            // Calls that share an id get new ones from the library.
            expected.push(call(
                id.as_deref().filter(|it| *it != "same").unwrap_or(""),
                name,
                &arguments,
            ));

            let (mut rest, mut first) = (arguments.as_str(), true);
            while !rest.is_empty() || random.bool() {
                let piece;
                (piece, rest) = rest.split_at(random.usize(..30).min(rest.len()));
                let name = (first || repeats_name).then_some(name);
                fragments.push(json!({
                    "index": index,
                    "id": id.as_ref().filter(|_| first || repeats_id),
                    "function": { "name": name, "arguments": piece },
                }));
                first = false;
            }
        }
        let mut parts = parts_of(fragments.clone()).await;
        for part in &mut parts {
            if let Part::Call(call) = part {
                call.id = call.id.replace("same", "");
            }
        }
        assert_eq!(parts, expected, "{}", Value::from(fragments));
    }
}

#[tokio::test]
async fn interleaved_calls_are_joined_by_index() {
    let parts = parts_of([
        json!({ "index": 0, "id": "a", "function": { "name": "f", "arguments": "{\"a\"" } }),
        json!({ "index": 4_000_000_000_u64, "id": "b", "function": { "name": "f" } }),
        json!({ "index": 0, "id": "", "function": { "name": "", "arguments": ":1}" } }),
        json!({ "index": 4_000_000_000_u64, "function": { "arguments": "{\"b\":2}" } }),
    ]);
    assert_eq!(parts.await, [call("a", "f", "{\"a\":1}"), call("b", "f", "{\"b\":2}")]);
}

#[tokio::test]
async fn arguments_may_be_an_object_in_place_of_a_string() {
    let parts = parts_of([json!({ "function": { "name": "f", "arguments": { "a": 1 } } })]);
    assert_eq!(parts.await, [call("", "f", "{\"a\":1}")]);
}

#[tokio::test]
async fn two_objects_under_one_name_are_one_malformed_call() {
    let parts = parts_of([
        json!({ "index": 0, "id": "a", "function": { "name": "purge", "arguments": "{}" } }),
        json!({ "index": 0, "function": { "arguments": "{\"a\":1}" } }),
    ]);
    assert_eq!(parts.await, [call("a", "purge", "{}{\"a\":1}")]);
}
