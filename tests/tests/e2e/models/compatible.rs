//! Servers that speak OpenAI's dialect, each in its own way.

use std::sync::Mutex;

use serde_json::{Value, json};
use zeitlich::Embedded;
use zeitlich::message::{Message, Part, ToolResult};
use zeitlich::model::ModelErrorKind::{Configuration, ContextOverflow, Rejected, Transient};
use zeitlich::model::{Model, ModelError, OpenAi, Reply, Request};
use zeitlich::prelude::*;
use zeitlich_tests::Dialect;

use super::client::{assert_error, call, said, sent};
use super::fake::{Fake, events, status};
use super::wire::{self, DONE, chunk, event};

fn client(fake: &Fake, model: &str) -> OpenAi {
    OpenAi::new(model, "").base_url(&fake.url)
}

fn stream(deltas: &[Value]) -> String {
    wire::whole(Dialect::OpenAi, &Vec::from_iter(deltas.iter().cloned().map(chunk)))
}

async fn ask(answer: axum::response::Response, prompt: &str) -> Result<Reply, ModelError> {
    let fake = Fake::start().await;
    fake.answer(answer);
    client(&fake, "m").reply(Request::new("", &[Message::user(prompt)], &[])).await
}

#[tokio::test]
async fn thinking_is_never_the_answer_and_goes_back_as_it_came() {
    let listed = json!([{ "type": "thinking", "thinking": [{ "type": "text", "text": "Hm." }] }]);
    let cases = [
        (
            json!({ "reasoning_content": "Hm." }),
            json!({ "reasoning_content": "Hm.", "content": "42" }),
        ),
        (json!({ "reasoning": "Hm." }), json!({ "reasoning": "Hm.", "content": "42" })),
        (
            json!({ "reasoning": "Hm.", "reasoning_content": "Hm." }),
            json!({ "reasoning_content": "Hm.", "content": "42" }),
        ),
        (
            json!({ "content": "<think>Hm.</think>\n\n" }),
            json!({ "content": "<think>Hm.</think>\n\n42" }),
        ),
        (
            json!({ "content": listed }),
            json!({ "content": [listed[0], { "type": "text", "text": "42" }] }),
        ),
    ];
    for (delta, mut expected) in cases {
        let (fake, shown) = (Fake::start().await, Mutex::new([String::new(), String::new()]));
        fake.answer(events(stream(&[delta, json!({ "content": "42" })])));
        let (model, mut thread) = (client(&fake, "m"), vec![Message::user("Hi")]);
        let on_thinking = |text: &str| shown.lock().unwrap()[0] += text;
        let on_text = |text: &str| shown.lock().unwrap()[1] += text;
        let request = Request::new("", &thread, &[]).on_thinking(&on_thinking).on_text(&on_text);
        let parts = model.reply(request).await.unwrap().parts;
        assert_eq!(*shown.lock().unwrap(), ["Hm.", "42"]);

        thread.extend([said("openai:m", parts), Message::user("Go on")]);
        assert_eq!(thread[1].text(), "42");
        expected["role"] = "assistant".into();
        assert_eq!(
            sent(&fake, &model, Request::new("", &thread, &[])).await.body["messages"][1],
            expected
        );
    }
}

/// Tells the time.
#[tool]
async fn now() -> &'static str {
    "Noon"
}

agent! { Clerk { system: "You work.", tools: [now] } }

#[tokio::test]
async fn kimi_gets_its_own_ids_back() {
    let fake = Fake::start().await;
    let calls = wire::call(Dialect::OpenAi, 0, "functions.now:0", "now", &["{}"]);
    fake.answer(events(wire::whole(Dialect::OpenAi, &[calls])));
    fake.answer(events(wire::hello(Dialect::OpenAi)));
    let builder = Runtime::builder().agent::<Clerk>().model(client(&fake, "kimi-k3"));
    builder.embedded(Embedded::in_memory()).await.unwrap().run::<Clerk>("Go.").await.unwrap();
    let messages = &fake.last().body["messages"];
    assert_eq!(
        [&messages[2]["tool_calls"][0]["id"], &messages[3]["tool_call_id"]],
        ["functions.now:0"; 2]
    );
}

/// The body that `model` sends for a thread of another model's, after the server has refused one.
async fn after(code: u16, refusal: Value, set_up: impl Fn(OpenAi) -> OpenAi) -> Value {
    let thread = [
        Message::user("Hi"),
        said("other", [Part::Text("Wait.".into()), call("toolu_01", "now", "{}")]),
        Message::Tool(ToolResult::error("toolu_01", "No.")),
        Message::user("Go on"),
    ];
    let fake = Fake::start().await;
    fake.answer(status(code, &[], refusal.to_string()));
    let model = set_up(client(&fake, "m"));
    sent(&fake, &model, Request::new("You work.", &thread, &[])).await.body
}

#[tokio::test]
async fn what_a_server_names_is_mended_at_the_first_try() {
    let roles = |body: &Value| {
        String::from_iter(
            body["messages"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| &it["role"].as_str().unwrap()[..1]),
        )
    };
    let error = |message: &str| json!({ "error": { "message": message } });

    let kimi = error(
        "thinking is enabled but reasoning_content is missing in assistant tool call message",
    );
    assert_eq!(after(400, kimi, |it| it).await["messages"][2]["reasoning_content"], " ");

    let order = json!({ "object": "error", "message": "Unexpected role 'user' after role 'tool'", "code": "3230" });
    assert_eq!(roles(&after(400, order, |it| it).await), "suatau");
    let template = error("Jinja Exception: Conversation roles must alternate user/assistant");
    assert_eq!(roles(&after(500, template, |it| it).await), "suatau");
    let gemma = after(400, error("System role not supported"), |it| it).await;
    assert_eq!(
        (&*roles(&gemma), &gemma["messages"][0]["content"]),
        ("uatu", &json!("You work.\nHi"))
    );

    let ids =
        after(400, error("Tool call id was toolu_01 but must have a length of 9."), |it| it).await;
    let id = ids["messages"][2]["tool_calls"][0]["id"].as_str().unwrap();
    assert!(id.len() == 9 && ids["messages"][3]["tool_call_id"] == id);

    let forbidden = |field| json!({ "message": { "detail": [{ "type": "extra_forbidden", "loc": ["body", field] }] } });
    let limited = after(422, forbidden("max_completion_tokens"), |it| it.max_tokens(9)).await;
    assert_eq!((limited.get("max_completion_tokens"), &limited["max_tokens"]), (None, &json!(9)));
    assert!(after(422, forbidden("stream_options"), |it| it).await.get("stream_options").is_none());
}

#[tokio::test]
async fn a_limit_and_a_wish_for_caching_reach_the_model_that_needs_them() {
    let (fake, thread) = (Fake::start().await, [Message::user("Hi")]);
    for (model, expected) in [
        ("deepseek-v4-pro", [true, true, false]),
        ("openai/gpt-6.2-sol", [true, false, false]),
        ("anthropic/claude-opus-5.6", [true, true, true]),
    ] {
        let body = sent(&fake, &client(&fake, model).max_tokens(9), Request::new("", &thread, &[]))
            .await
            .body;
        let fields = ["max_completion_tokens", "max_tokens", "cache_control"];
        assert_eq!(fields.map(|it| body.get(it).is_some()), expected, "{model}");
    }
}

#[tokio::test]
async fn usage_is_read_wherever_it_stands() {
    let counts = |name: &str| json!({ "prompt_tokens": 10, "completion_tokens": 2, name: 7 });
    for last in [
        json!({ "usage": counts("prompt_cache_hit_tokens") }),
        json!({ "choices": [{ "index": 0, "delta": {}, "usage": counts("cached_tokens") }] }),
        json!({ "x_groq": { "id": "req_1", "usage": counts("cached_tokens") } }),
    ] {
        let usage =
            ask(events(wire::whole(Dialect::OpenAi, &[event(last)])), "Hi").await.unwrap().usage;
        assert_eq!((usage.input_tokens, usage.cache_read_tokens, usage.output_tokens), (3, 7, 2));
    }
}

#[tokio::test]
async fn errors_are_told_apart() {
    let hidden = |raw: Value| json!({ "message": "Provider returned error", "code": 400, "metadata": { "raw": raw.to_string() } });
    let cases = [
        (
            400,
            hidden(json!({ "error": { "message": "at most 8 tools" } })),
            Rejected,
            "at most 8 tools",
        ),
        (
            400,
            hidden(json!({ "error": { "code": "context_length_exceeded" } })),
            ContextOverflow,
            "",
        ),
        (
            400,
            json!({ "code": "tool_use_failed", "message": "Failed to call a function." }),
            Transient,
            "Failed",
        ),
        (
            400,
            json!("The number of tokens to keep is greater than the context length"),
            ContextOverflow,
            "keep",
        ),
        (500, json!({ "message": "no user query found in messages" }), ContextOverflow, "query"),
        (
            429,
            json!({ "code": "1113", "message": "Insufficient balance" }),
            Configuration,
            "add credit",
        ),
        (429, json!({ "code": "1302", "message": "Rate limit" }), Transient, "later"),
        (
            429,
            json!({ "type": "exceeded_current_quota_error", "message": "Suspended" }),
            Configuration,
            "add credit",
        ),
    ];
    for (code, error, kind, word) in cases {
        let fake = Fake::start().await;
        (0..2).for_each(|_| {
            fake.answer(status(
                code,
                &[("x-request-id", "req_7")],
                json!({ "error": error }).to_string(),
            ))
        });
        let error = client(&fake, "m")
            .reply(Request::new("", &[Message::user("Hi")], &[]))
            .await
            .unwrap_err();
        assert_error(&error, kind, &[word, "(request req_7)"]);
        assert_eq!(error.request_id(), Some("req_7"));
    }
}

#[tokio::test]
async fn a_thread_that_ollama_has_cut_is_an_overflow() {
    let answer = |fingerprint| {
        let last = json!({ "system_fingerprint": fingerprint, "usage": { "prompt_tokens": 4096 } });
        events(
            [
                chunk(json!({ "content": "Hi" })),
                wire::stop(Dialect::OpenAi, "stop"),
                event(last),
                DONE.into(),
            ]
            .concat(),
        )
    };
    let error = ask(answer("fp_ollama"), &"word ".repeat(10_000)).await.unwrap_err();
    assert_error(&error, ContextOverflow, &["OLLAMA_CONTEXT_LENGTH"]);
    ask(answer("fp_ollama"), &"word ".repeat(4000)).await.unwrap();
    ask(answer("other"), &"word ".repeat(10_000)).await.unwrap();
}
