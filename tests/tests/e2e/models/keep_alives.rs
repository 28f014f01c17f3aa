//! Services that keep a connection alive and add nothing to their reply.

use std::time::Duration;

use axum::body::Body;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use serde_json::json;
use zeitlich::model::ModelErrorKind::Transient;
use zeitlich::prelude::*;
use zeitlich_tests::World;

use super::client::{Client, assert_error, set};
use super::fake::{Fake, events, pieces, status};
use super::services::Api;
use super::wire::{chunk, delta, event};

const COMMENT: &str = ": processing\n\n";

fn dripping(start: &str, repeated: impl Into<Vec<u8>>) -> Body {
    let rest = stream::repeat(repeated.into()).then(|piece| async {
        tokio::time::sleep(Duration::from_millis(20)).await;
        piece
    });
    pieces(stream::iter([start.into()]).chain(rest).map(|piece| Ok(piece.into())))
}

fn impatient(api: Api, fake: &Fake) -> Client {
    set!(api.client(&fake.url), idle_timeout(Duration::from_secs(2)))
}

fn block_start(kind: &str) -> String {
    event(json!({ "type": "content_block_start", "index": 0, "content_block": { "type": kind } }))
}

#[tokio::test]
async fn every_client_gives_up_and_waits_longest_for_a_model_that_thinks() {
    let ping = event(json!({ "type": "ping" }));
    let gemini = |part| event(json!({ "candidates": [{ "content": { "parts": [part] } }] }));
    let named = json!({ "tool_calls": [{ "index": 0, "id": "a", "function": { "name": "f" } }] });
    let reasoning =
        json!({ "type": "response.output_item.added", "item": { "type": "reasoning" } });
    let no_text = event(json!({ "type": "response.output_text.delta", "delta": "" }));
    let stream = |start: &str, repeated: &str| events(dripping(start, repeated));
    let cases = [
        (Api::Anthropic, stream("", &ping), 6),
        (Api::Anthropic, stream(&block_start("text"), &delta(0, json!({ "text": "" }))), 6),
        (Api::Anthropic, stream(&block_start("thinking"), &ping), 10),
        (Api::Chat, stream("", COMMENT), 6),
        (Api::Chat, stream("", &chunk(json!({ "content": "", "reasoning": "" }))), 6),
        (Api::Chat, stream("", &chunk(named)), 6),
        (Api::Chat, status(200, &[("content-type", "application/json")], dripping("", " ")), 6),
        (Api::Responses, stream("", &no_text), 6),
        (Api::Responses, stream(&event(reasoning), COMMENT), 10),
        (Api::Gemini, stream("", &gemini(json!({ "text": "", "thought": true }))), 6),
        (Api::Gemini, stream("", &gemini(json!({}))), 6),
        #[cfg(feature = "bedrock")]
        (
            Api::Bedrock,
            {
                let empty = json!({ "delta": { "text": "" } });
                events(dripping("", super::services::frame("contentBlockDelta", &empty)))
            },
            6,
        ),
    ];
    join_all(cases.into_iter().map(|(api, answer, seconds)| async move {
        let fake = Fake::start().await;
        fake.answer(answer);
        let error = impatient(api, &fake).ask().await.unwrap_err();
        assert_error(&error, Transient, &[&format!("added nothing to its reply for {seconds}s")]);
    }))
    .await;
}

agent! { Asker { system: "" } }

#[tokio::test]
async fn a_run_does_not_wait_that_long_again() {
    let (world, fake) = (World::new(), Fake::start().await);
    fake.answer(events(dripping("", COMMENT)));
    let model = Fallback::new(impatient(Api::Chat, &fake));
    let runtime = world.open(zeitlich_tests::builder().agent::<Asker>().model(model)).await;
    let exit = runtime.run::<Asker>("Go.").await.unwrap().exit;
    assert!(exit.to_string().contains("added nothing") && fake.seen().len() == 1, "{exit}");
}
