//! Whatever a service sends gives an error, or a reply that can be stored and sent back.

use std::sync::{Arc, Mutex};

use fastrand::Rng;
use serde_json::{Value, json};
use zeitlich::message::Message;
use zeitlich::model::ModelErrorKind::Rejected;
use zeitlich::model::{Model, Request};
use zeitlich::testing::conformance::{Dialect, FakeService, Received, Refusal, Script, Trouble};
use zeitlich_tests::Dialect::OpenAi;

use super::mutate;
use crate::models::client::{assert_error, said};
use crate::models::fake::pieces;
use crate::models::services::{Api, Event};
use crate::models::wire;

const NAMES: &str = "type index id name text content error message usage delta input arguments \
    signature thinking refusal reasoning_details extra_content tool_calls output item response \
    args thought thoughtSignature functionCall parts toolUse reasoningContent redactedContent";

/// Answers any request with the bytes that it holds.
struct Replay(Arc<Mutex<Vec<u8>>>);

impl Dialect for Replay {
    fn stream(&self, _: &Received, _: &Script) -> Result<Vec<u8>, String> {
        Ok(self.0.lock().unwrap().clone())
    }

    fn refuse(&self, trouble: &Trouble) -> Refusal {
        panic!("{trouble:?}")
    }
}

fn damaged(random: &mut Rng, api: Api, whole: &[Event]) -> Vec<u8> {
    let (mut events, donor) = (whole.to_vec(), whole.iter().map(|it| it.data.clone()).collect());
    for _ in 0..random.usize(1..4) {
        let (at, other) = (random.usize(..events.len()), random.usize(..events.len()));
        match random.usize(..8) {
            0 => events.swap(at, other),
            1 => events.insert(at, events[other].clone()),
            2 => drop(events.remove(at)),
            _ => mutate(random, &mut events[at].data, &donor, NAMES),
        }
    }
    let mut bytes = api.join(&events);
    if random.usize(..4) == 0 {
        let at = random.usize(..bytes.len());
        bytes[at] = [b'\n', b'\r', b':', b'"', 0, 0xff, random.u8(..)][random.usize(..7)];
    }
    bytes
}

#[tokio::test]
async fn a_damaged_stream_gives_an_error_or_a_sound_reply() {
    let script = Script::new().signed("Sealed").say("Grüße, ").say("🦀");
    let script = script.call("a", "add", &["{\"a\":", "1}"]).call("b", "now", &[]);
    for &api in Api::ALL {
        let (events, stream) = (api.events(&script).await, Arc::<Mutex<Vec<u8>>>::default());
        let service = FakeService::start(Replay(Arc::clone(&stream)), |_| Script::new()).await;
        let service = service.unwrap();
        let (model, mut thread, mut replies) = (api.client(service.url()), Vec::new(), 0);
        for seed in 0..500 {
            let bytes = damaged(&mut Rng::with_seed(seed), api, &events);
            stream.lock().unwrap().clone_from(&bytes);
            thread.push(Message::user("Go."));
            let reply = model.reply(Request::new("", &thread, &[])).await;
            assert_eq!(service.take_requests().len(), 1, "{api:?}, seed {seed}: {reply:?}");
            thread.truncate(1);
            match reply {
                Ok(reply) => {
                    let reply = said(model.name(), reply.parts);
                    let stored = serde_json::to_string(&reply).unwrap();
                    assert!(stored.len() < 2 * bytes.len(), "{api:?}, seed {seed}");
                    match serde_json::from_str::<Message>(&stored) {
                        Ok(read) => assert_eq!(read, reply, "{api:?}, seed {seed}"),
                        // A run leaves such a block out before it stores the reply.
                        Err(error) => assert!(error.to_string().contains("recursion limit")),
                    }
                    thread.push(reply);
                    replies += 1;
                }
                Err(error) => assert!(error.to_string().len() < 1300, "{api:?}, seed {seed}"),
            }
        }
        assert!((50..450).contains(&replies), "{api:?} gave {replies} replies");
    }
}

#[tokio::test]
async fn endless_text_or_arguments_are_refused() {
    let long = "a".repeat(1 << 20);
    let call = Script::new().call("a", "add", &[&json!({ "a": long }).to_string()]);
    for &api in Api::ALL {
        for script in [&Script::new().say(&long), &call] {
            let events = api.events(script).await;
            let at = events.iter().position(|it| it.data.to_string().len() > long.len()).unwrap();
            let [start, again] = [&events[..at], &events[at..=at]].map(|it| api.join(it));
            let endless = [start].into_iter().chain(std::iter::repeat(again));
            let body = pieces(futures_util::stream::iter(endless.map(|it| Ok(it.into()))));
            let error = api.read(body).await.unwrap_err();
            assert_error(&error, Rejected, &["a reply of more than 16 MiB"]);
        }
    }
}

#[tokio::test]
async fn the_closing_event_cannot_bring_any_number_of_parts() {
    let response = json!({ "output": vec![json!({}); 70_000] });
    let stream = wire::event(json!({ "type": "response.completed", "response": response }));
    let error = Api::Responses.read(stream).await.unwrap_err();
    assert_error(&error, Rejected, &["a reply of more than 16 MiB"]);
}

#[tokio::test]
async fn a_long_id_is_not_copied_for_each_call_that_follows() {
    let fragment = |id: Value| {
        let function = json!({ "name": "f", "arguments": "{}" });
        wire::chunk(json!({ "tool_calls": [{ "id": id, "function": function }] }))
    };
    let chunks = [fragment("a".repeat(10_000).into()), fragment(Value::Null).repeat(100)];
    let stream = wire::whole(OpenAi, &chunks);
    let parts = Api::Chat.read(stream.clone()).await.unwrap().parts;
    assert!(parts.len() == 101 && serde_json::to_string(&parts).unwrap().len() < stream.len());
}
