//! What a service's errors lead to.

use std::time::Duration;

use serde_json::{Value, json};
use zeitlich::model::ModelErrorKind::{Configuration, ContextOverflow, Rejected, Transient};
use zeitlich::model::{
    HttpModel, Model, ModelError, PartialReply, Protocol, Request, StopReason, Target,
};
use zeitlich_tests::Dialect;

use super::client::{Client, assert_error, read};
use super::fake::{Fake, events, status};
use super::services::Api;
use super::wire;

/// Each client's error for this answer.
async fn errors(code: u16, headers: &[(&str, &str)], body: impl ToString) -> Vec<ModelError> {
    let mut errors = Vec::new();
    for &api in Api::ALL {
        let fake = Fake::start().await;
        fake.answer(status(code, headers, body.to_string()));
        errors.push(api.plain_client(&fake.url).ask().await.unwrap_err());
        assert_eq!(fake.seen().len(), 1, "a client makes one attempt");
    }
    errors
}

fn error(label: &str, message: &str) -> Value {
    json!({ "type": "error", "error": { "type": label, "message": message } })
}

#[tokio::test]
async fn a_message_names_the_service_the_status_its_words_and_the_fix() {
    let fake = Fake::start().await;
    fake.answer(status(401, &[], error("authentication_error", "Invalid key.").to_string()));
    assert_eq!(
        Client::new(Dialect::Anthropic, &fake.url).ask().await.unwrap_err().to_string(),
        format!(
            "anthropic at {} answered 401: Invalid key; check the key (ANTHROPIC_API_KEY)",
            fake.url
        )
    );
}

#[tokio::test]
async fn statuses_and_bodies_are_classified() {
    let invalid = "invalid_request_error";
    for (code, label, message, kind, fix) in [
        (400, invalid, "messages: bad", Rejected, "check"),
        (422, "", "unprocessable", Rejected, "check"),
        (400, invalid, "prompt is too long: 9 > 8", ContextOverflow, "shorten"),
        (400, invalid, "input and `max_tokens` exceed context limit", ContextOverflow, "shorten"),
        (400, "BadRequestError", "The maximum context length is 8", ContextOverflow, "shorten"),
        (400, "context_length_exceeded", "no room", ContextOverflow, "shorten"),
        (500, "exceed_context_size_error", "no room", ContextOverflow, "shorten"),
        (413, "request_too_large", "too many bytes", ContextOverflow, "shorten"),
        (401, invalid, "who are you", Configuration, "check the key"),
        (403, "permission_error", "not for you", Configuration, "may use `"),
        (402, "", "pay", Configuration, "add credit"),
        (400, invalid, "Your credit balance is too low", Configuration, "add credit"),
        (429, "insufficient_quota", "all spent", Configuration, "add credit"),
        (404, "not_found_error", "model: m", Configuration, "the model's name, `"),
        (400, "model_not_found", "no such model", Configuration, "the model's name, `"),
        (408, "", "too slow", Transient, "try again"),
        (409, "", "locked", Transient, "try again"),
        (429, "rate_limit_error", "maximum context length a minute", Transient, "try again"),
        (500, invalid, "oops", Transient, "try again"),
        (529, "overloaded_error", "Overloaded", Transient, "try again"),
    ] {
        let by_code = json!({ "error": { "code": label, "type": invalid, "message": message } });
        for body in [error(label, message), by_code] {
            for error in errors(code, &[], body).await {
                assert_error(&error, kind, &[&format!("answered {code}: {message}; "), fix]);
            }
        }
    }
}

#[tokio::test]
async fn the_message_is_found_in_any_shape_of_body() {
    for body in [
        r#"{"error": "no luck"}"#,
        r#"{"message": "no luck", "code": 7}"#,
        r#"{"detail": "no luck"}"#,
        r#"[{"error": {"message": "no luck"}}]"#,
        "no\nluck\n",
    ] {
        for error in errors(503, &[], body).await {
            assert_error(&error, Transient, &["answered 503: no luck; "]);
        }
    }
}

#[tokio::test]
async fn x_should_retry_overrides_the_status() {
    for (code, advice, kind) in
        [(400, "true", Transient), (503, "false", Configuration), (400, "false", Rejected)]
    {
        for error in errors(code, &[("x-should-retry", advice)], "").await {
            assert_error(&error, kind, &[]);
        }
    }
}

#[tokio::test]
async fn the_wait_comes_from_the_most_exact_valid_header() {
    let (ms, after) = ("retry-after-ms", "retry-after");
    let cases: [(&[_], _); 9] = [
        (&[], None),
        (&[(after, "3")], Some(3000)),
        (&[(after, "1.5")], Some(1500)),
        (&[(ms, "250"), (after, "3")], Some(250)),
        (&[(ms, "soon"), (after, "3")], Some(3000)),
        (&[(after, "Sun, 06 Nov 1994 08:49:37 GMT")], Some(0)),
        (&[(after, "-1")], None),
        (&[(after, "NaN")], None),
        (&[(after, "1e300")], None),
    ];
    for (headers, wait) in cases {
        for error in errors(429, headers, "").await {
            assert_eq!(error.retry_after(), wait.map(Duration::from_millis), "{headers:?}");
        }
    }

    let year_2100 = std::time::UNIX_EPOCH + Duration::from_secs(4_102_444_800);
    for error in errors(429, &[(after, "Fri, 01 Jan 2100 00:00:00 GMT")], "").await {
        let left = year_2100.duration_since(std::time::SystemTime::now()).unwrap();
        assert!(error.retry_after().unwrap().abs_diff(left) < Duration::from_secs(600));
    }
}

#[tokio::test]
async fn an_error_in_mid_stream_voids_the_reply() {
    for (body, kind) in [
        (error("overloaded_error", "no luck"), Transient),
        (error("server_error", "no luck"), Transient),
        (error("a_new_error", "no luck"), Transient),
        (error("invalid_request_error", "no luck"), Rejected),
        (error("billing_error", "no luck"), Configuration),
        (json!({ "error": { "code": 401, "message": "no luck" } }), Configuration),
        (
            json!({ "error": { "code": "context_length_exceeded", "message": "no luck" } }),
            ContextOverflow,
        ),
        (json!({ "error": "no luck" }), Transient),
    ] {
        for dialect in Dialect::BOTH {
            let content = [wire::text(dialect, 0, &["So"]), wire::event(body.clone())];
            let error = read(dialect, wire::whole(dialect, &content)).await.unwrap_err();
            assert_error(&error, kind, &["mid-stream: no luck; "]);
        }
    }
}

#[tokio::test]
async fn a_rate_limit_in_mid_stream_is_no_overflow_however_it_is_worded() {
    let event = wire::event(error("rate_limit_error", "Too many input tokens a minute"));
    assert_error(&read(Dialect::Anthropic, event).await.unwrap_err(), Transient, &["a minute"]);
}

/// Each of its events has a stop reason, and perhaps an error.
#[derive(Clone)]
struct Terse;

impl Protocol for Terse {
    const SERVICE: &str = "terse";

    fn body(&self, _: Target<'_>, _: Request<'_>) -> Result<impl serde::Serialize, ModelError> {
        Ok(json!({}))
    }

    fn read(&mut self, data: &str, reply: &mut PartialReply) -> serde_json::Result<()> {
        if let Some(error) = serde_json::from_str::<Value>(data)?.get("error") {
            reply.fail(error.clone());
        }
        reply.stop(StopReason::Finished, zeitlich::Usage::default());
        Ok(())
    }
}

#[tokio::test]
async fn a_protocols_stop_does_not_undo_its_failure() {
    let fake = Fake::start().await;
    fake.answer(events(wire::event(json!({ "error": "no luck" }))));
    let reply = HttpModel::new(Terse, "m", &fake.url, "").reply(Request::new("", &[], &[])).await;
    assert_error(&reply.unwrap_err(), Transient, &["no luck"]);
}

#[tokio::test]
async fn a_document_with_status_200_is_an_error() {
    let json = [("content-type", "application/json; charset=utf-8")];
    for error in errors(200, &json, error("overloaded_error", "Overloaded")).await {
        assert_error(&error, Transient, &["answered 200: Overloaded"]);
    }
    for error in errors(200, &[("content-type", "text/html")], "<h1>Sign in</h1>").await {
        assert_error(&error, Configuration, &["without an event stream", "Sign in", "base URL"]);
    }
}
