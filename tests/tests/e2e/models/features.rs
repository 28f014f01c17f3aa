//! Thinking, receipts, caching and web search, in whole runs against each fake.

use serde_json::json;
use zeitlich::message::{AssistantMessage, Citation, Message};
use zeitlich::model::{Model, OpenAi};
use zeitlich::prelude::*;
use zeitlich::testing::conformance::{FakeService, Received, Script};
use zeitlich::{Embedded, Usage};

use super::client::{Client, KEY, set};
use super::services::{Api, OpenAiServer, PAGE};

const TEXT: &str = "Grüße, 🦀";

/// Tells the time.
#[tool]
async fn now() -> &'static str {
    "Noon"
}

agent! { Clerk { system: "You work.", tools: [now] } }

fn script(_: &Received) -> Script {
    Script::new().signed("Sealed").say("Grüße, ").say("🦀")
}

struct Seen {
    events: Vec<EventKind>,
    reply: AssistantMessage,
    requests: Vec<Received>,
}

/// Two runs on one thread, of which the service must refuse nothing. The events are the last one's.
async fn twice(service: &FakeService, model: impl Model) -> Seen {
    let builder = Runtime::builder().agent::<Clerk>().model(model);
    let runtime = builder.embedded(Embedded::in_memory()).await.unwrap();
    let mut events = Vec::new();
    for _ in 0..2 {
        let mut run = runtime.start::<Clerk>(RunRequest::new("Go.").thread("ann")).await.unwrap();
        events.clear();
        while let Some(event) = run.next_event().await {
            events.push(event.kind);
        }
        let outcome = run.outcome().await.unwrap();
        assert_eq!((outcome.exit, &*outcome.text, outcome.turns), (Exit::Completed, TEXT, 1));
    }
    assert_eq!(service.refusals(), [""; 0]);
    let Some(Message::Assistant(reply)) = runtime.thread("ann").await.unwrap().messages.pop()
    else {
        panic!()
    };
    Seen { events, reply, requests: service.take_requests() }
}

async fn with(api: Api, change: impl Fn(Client) -> Client) -> Seen {
    let service = api.serve(script).await;
    twice(&service, change(api.newest(service.url()))).await
}

#[tokio::test]
async fn thinking_is_asked_for_streamed_and_kept() {
    for &api in Api::ALL {
        let Seen { events, reply, requests } = with(api, |it| it).await;
        assert_eq!(reply.thinking(), "Hm, é", "{api:?}");
        let (path, value) = match api {
            // OpenAI shows none there.
            Api::Chat => continue,
            Api::Anthropic => ("/thinking/display", json!("summarized")),
            Api::Responses => ("/reasoning/summary", json!("auto")),
            Api::Gemini => ("/generationConfig/thinkingConfig/includeThoughts", json!(true)),
            #[cfg(feature = "bedrock")]
            Api::Bedrock => ("/additionalModelRequestFields/thinking/display", json!("summarized")),
        };
        assert_eq!(requests[0].json().pointer(path), Some(&value), "{api:?}");
        assert!(
            matches!(&events[..2], [EventKind::Thinking(it), EventKind::Text(_)] if it == "Hm, é"),
            "{events:?}"
        );
    }
}

#[tokio::test]
async fn a_field_that_the_user_has_removed_is_not_added() {
    let seen = with(Api::Anthropic, |it| set!(it, body_field("thinking", json!(null)))).await;
    assert!(seen.requests[0].json().get("thinking").is_none());
}

#[tokio::test]
async fn a_reply_keeps_who_answered_its_id_and_its_cost() {
    for (api, model, id) in [
        (Api::Anthropic, "claude-opus-5-6-20261201", "msg_1"),
        (Api::Chat, "gpt-5.5-20261201", "c"),
        (Api::Responses, "gpt-6.2-sol-20261201", "resp_1"),
        (Api::Gemini, "gemini-3.8-flash-20261201", "r1"),
    ] {
        let receipt = with(api, |it| it).await.reply.receipt.unwrap();
        assert_eq!(
            (receipt.model.unwrap(), receipt.id.unwrap()),
            (model.to_owned(), id.to_owned())
        );
        assert_eq!(receipt.usage, Usage::new(10, 5));
    }
}

#[tokio::test]
async fn caching_is_asked_for_by_default_and_for_longer_on_request() {
    let cases = [
        (Api::Anthropic, "cache_control", r#""ttl":"1h""#),
        (Api::Chat, "prompt_cache_key", r#""prompt_cache_retention":"24h""#),
        (Api::Responses, "prompt_cache_key", r#""prompt_cache_options":{"ttl":"12h"}"#),
        #[cfg(feature = "bedrock")]
        (Api::Bedrock, "cachePoint", r#""ttl":"1h""#),
    ];
    for (api, mark, longer) in cases {
        let has = |seen: Seen| [mark, longer].map(|it| seen.requests[1].body.contains(it));
        assert_eq!(has(with(api, |it| it).await), [true, false], "{api:?}");
        assert_eq!(
            has(with(api, |it| set!(it, long_caching(true))).await),
            [true, true],
            "{api:?}"
        );
        assert_eq!(
            has(with(api, |it| set!(it, prompt_caching(false))).await),
            [false, false],
            "{api:?}"
        );
    }
}

#[tokio::test]
async fn gpt_gets_one_cache_key_for_a_thread_and_its_system_prompt_first() {
    let requests = with(Api::Responses, |it| it).await.requests;
    let [first, second] = [0, 1].map(|at| requests[at].json());
    assert_eq!(first["prompt_cache_key"], second["prompt_cache_key"]);
    assert!(!requests[0].body.contains("ann"));
    assert_eq!(
        (&first["input"][0]["role"], first.get("instructions")),
        (&json!("developer"), None)
    );
}

fn assert_cited(Seen { events, reply, .. }: &Seen) {
    let expected = [Citation::new(PAGE.0, PAGE.1, 0..TEXT.len())];
    assert_eq!((&*reply.citations, reply.calls().count()), (&expected[..], 0));
    assert!(
        events
            .iter()
            .any(|it| matches!(it, EventKind::Replied { citations, .. } if *citations == expected))
    );
}

#[tokio::test]
async fn a_search_gives_citations_and_the_thread_goes_on() {
    for api in [Api::Anthropic, Api::Responses, Api::Gemini] {
        assert_cited(&with(api, |it| set!(it, web_search(true))).await);
    }
    let service = FakeService::start(OpenAiServer, script).await.unwrap();
    let model = OpenAi::new("gpt-5.5", KEY).base_url(format!("{}/v1", service.url()));
    assert_cited(&twice(&service, model.web_search(true)).await);
}

#[tokio::test]
async fn a_paused_turn_is_one_reply_and_its_search_goes_back() {
    let Seen { reply, requests, .. } = with(Api::Anthropic, |it| set!(it, web_search(true))).await;
    assert_eq!((requests.len(), reply.receipt.unwrap().usage), (4, Usage::new(20, 10)));
    let sent = requests[2].json();
    let kinds = sent["messages"][1]["content"].as_array().unwrap().iter().map(|it| &it["type"]);
    assert!(kinds.eq(["thinking", "server_tool_use", "web_search_tool_result", "text"]));
    assert!(requests[2].body.contains("encrypted_index"));
}

#[cfg(feature = "bedrock")]
#[tokio::test]
async fn at_bedrock_only_nova_searches() {
    let service = Api::Bedrock.serve(|_| Script::new().say(TEXT)).await;
    let model = |id| {
        zeitlich::model::Bedrock::new(id, "us-east-1", KEY).base_url(service.url()).web_search(true)
    };
    assert_cited(&twice(&service, model("us.amazon.nova-2-lite-v1:0")).await);
    let error = model("us.anthropic.claude-opus-5-6").check(&[]).unwrap_err();
    assert!(error.to_string().contains("only for Nova"), "{error}");
}
