//! Tokens that renew, and Vertex AI.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::json;
use zeitlich::message::Message;
use zeitlich::model::ModelErrorKind::{Configuration, Unreachable};
use zeitlich::model::{Anthropic, Gemini, Model, OpenAi, Request, TokenSource};
use zeitlich_tests::Dialect;

use super::client::{Client, KEY, assert_error, set};
use super::fake::{Fake, events, status};
use super::services::Api;
use super::wire;

fn fixed(token: &'static str) -> TokenSource {
    TokenSource::new(move || async move { Ok::<_, String>(token.to_owned()) })
}

fn on_azure(fake: &Fake) -> Client {
    let count = Arc::new(AtomicU32::new(0));
    let source = TokenSource::new(move || {
        let token = format!("secret-token-{}\n", count.fetch_add(1, Ordering::SeqCst));
        async { Ok::<_, String>(token) }
    });
    Client::OpenAi(OpenAi::azure("m", &fake.url, "old-key").token_source(source))
}

fn expired(token: u32) -> axum::response::Response {
    status(
        401,
        &[],
        json!({ "error": { "message": format!("secret-token-{token} expired") } }).to_string(),
    )
}

#[tokio::test]
async fn each_request_gets_a_token_and_one_that_expired_is_renewed() {
    let fake = Fake::start().await;
    let hello = || events(wire::hello(Dialect::OpenAi));
    [hello(), expired(1), hello()].into_iter().for_each(|it| fake.answer(it));
    let model = on_azure(&fake);
    model.ask().await.unwrap();
    model.ask().await.unwrap();
    for (number, seen) in fake.seen().into_iter().enumerate() {
        assert_eq!(seen.headers["authorization"], format!("Bearer secret-token-{number}"));
        assert!(!seen.headers.contains_key("api-key"));
    }
    assert_eq!(fake.seen().len(), 3);
}

#[tokio::test]
async fn a_token_that_stays_refused_stalls_and_is_not_shown() {
    let fake = Fake::start().await;
    [0, 1].into_iter().for_each(|token| fake.answer(expired(token)));
    let error = on_azure(&fake).ask().await.unwrap_err();
    assert_error(&error, Configuration, &["[redacted] expired", "check the token"]);
}

#[tokio::test]
async fn a_source_that_fails_or_gives_no_token_is_named() {
    let fake = Fake::start().await;
    let failing = TokenSource::new(|| async { Err::<String, _>("the vault is sealed") });
    for &api in Api::ALL {
        let error = set!(api.client(&fake.url), token_source(failing.clone())).ask().await;
        assert_error(&error.unwrap_err(), Unreachable, &["the vault is sealed"]);
        for bad in [" ", "two\nlines"] {
            let error = set!(api.client(&fake.url), token_source(fixed(bad))).ask().await;
            assert_error(&error.unwrap_err(), Configuration, &["check the token source"]);
        }
    }
    assert!(fake.seen().is_empty());
}

#[tokio::test]
async fn a_gateway_can_have_the_token_in_a_header_of_its_own() {
    let thread = [Message::user("Hi")];
    let connect = |url: &str| {
        Gemini::new("m", "").base_url(url).token_source(fixed(KEY)).key_header("x-goog-api-key")
    };
    let sent = Api::Gemini.accepted(connect, Request::new("", &thread, &[])).await;
    assert_eq!(sent.header("authorization"), None);
}

#[tokio::test]
async fn vertex_serves_claude_and_gemini_under_its_own_name() {
    let thread = [Message::user("Hi")];
    let claude = Anthropic::vertex("claude-haiku-4-5@20251001", "p", "global", fixed(KEY));
    let gemini = Gemini::vertex("gemini-3.8-flash", "p", "global", fixed(KEY));
    assert_eq!(
        [claude.name(), gemini.name()],
        ["vertex:claude-haiku-4-5@20251001", "vertex:gemini-3.8-flash"]
    );
    let request = Request::new("", &thread, &[]);
    let sent = Api::Anthropic.accepted(|url| claude.base_url(format!("{url}/v1")), request).await;
    assert!(sent.target.ends_with("/anthropic/models/claude-haiku-4-5@20251001:streamRawPredict"));
    let sent = Api::Gemini.accepted(|url| gemini.base_url(url), request).await;
    assert!(sent.target.starts_with("/v1beta1/projects/p/"));
}
