//! Keys go to the service and nowhere else.

use std::error::Error as _;

use serde_json::json;
use zeitlich::model::ModelErrorKind::Configuration;
use zeitlich_tests::Dialect;

use super::client::{Client, KEY, assert_error, set};
use super::fake::{Fake, events, status, then_reset};
use super::services::Api;
use super::wire;

/// `ann:p@ss-word`, as HTTP's basic scheme writes it.
const BASIC: &str = "YW5uOnBAc3Mtd29yZA==";
const SECRETS: [&str; 6] = [KEY, "p%40ss-word", "p@ss-word", BASIC, "query-token", "header-token"];

fn laden(api: impl Into<Api>, origin: &str) -> Client {
    let url = origin.replace("//", "//ann:p%40ss-word@") + "/v1?key=query-token";
    set!(Client::new(api, origin), base_url(url).header("x-gateway", "Token header-token"))
}

#[track_caller]
fn assert_clean(shown: impl std::fmt::Debug) {
    let shown = format!("{shown:?}");
    assert!(SECRETS.iter().all(|secret| !shown.contains(&secret[..8])), "{shown}");
}

#[tokio::test]
async fn an_echoed_secret_is_redacted_wherever_it_turns_up() {
    let fake = Fake::start().await;
    let echo = SECRETS.join("x");
    let error = json!({ "error": { "message": echo } });
    for dialect in Dialect::BOTH {
        for answer in [
            status(401, &[], error.to_string()),
            status(500, &[], echo.clone()),
            status(200, &[("content-type", "text/html")], echo.clone()),
            events(wire::event(error.clone())),
            events(wire::event(json!({ "usage": echo }))),
            status(500, &[], "a".repeat(990) + KEY),
            status(500, &[], then_reset(format!("{KEY} {}", &KEY[..12]))),
        ] {
            fake.answer(answer);
            let error = laden(dialect, &fake.url).ask().await.unwrap_err();
            assert!(error.to_string().contains("[redacted]"), "{error}");
            assert_clean(error);
        }
        fake.answer(events(then_reset(String::new())));
        let error = laden(dialect, &fake.url).ask().await.unwrap_err();
        assert!(error.source().is_some_and(|source| source.is::<reqwest::Error>()), "{error:?}");
        assert_clean(error);
    }
}

#[tokio::test]
async fn a_short_key_is_redacted_without_garbling_other_words() {
    let fake = Fake::start().await;
    fake.answer(status(401, &[], "expected more than 'x'"));
    let error = Client::with_key(Dialect::OpenAi, &fake.url, "x").ask().await.unwrap_err();
    assert_error(&error, Configuration, &["expected more than '[redacted]'"]);
}

#[tokio::test]
async fn debug_and_errors_about_settings_show_no_secret() {
    let fake = Fake::start().await;
    for &api in Api::ALL {
        let model = laden(api, &fake.url);
        assert!(format!("{model:?}").contains("x-gateway"));
        assert_clean(&model);
        for broken in [
            set!(model.clone(), base_url("ann:p@ss-word@")),
            set!(model.clone(), header(format!("authorization: {KEY}"), "")),
            set!(model.clone(), header("x-key", format!("{KEY}\0"))),
        ] {
            assert_clean((broken.ask().await.unwrap_err(), broken));
        }
    }
}

#[tokio::test]
async fn the_key_goes_in_one_header() {
    let fake = Fake::start().await;
    for dialect in Dialect::BOTH {
        let sent = async |model: Client, name| {
            fake.answer(events(wire::hello(dialect)));
            model.ask().await.unwrap();
            let headers = fake.last().headers;
            headers
                .get_all(name)
                .iter()
                .map(|it| it.to_str().unwrap())
                .collect::<Vec<_>>()
                .join("|")
        };
        let model = || laden(dialect, &fake.url);
        assert_eq!(sent(model(), "authorization").await, format!("Bearer {KEY}"));
        assert_eq!(fake.last().uri.query(), Some("key=query-token"));
        assert_eq!(
            sent(set!(model(), header("Authorization", "Own")), "authorization").await,
            "Own"
        );
        let bare = || set!(model(), key_header("x-api-key"));
        assert_eq!(sent(bare(), "x-api-key").await, KEY);
        assert_eq!(sent(bare(), "authorization").await, format!("Basic {BASIC}"));
        assert_eq!(sent(Client::with_key(dialect, &fake.url, ""), "authorization").await, "");
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let (fake, elsewhere) = (Fake::start().await, Fake::start().await);
    for &api in Api::ALL {
        fake.answer(status(307, &[("location", &elsewhere.url)], ""));
        let error = laden(api, &fake.url).ask().await.unwrap_err();
        assert_error(&error, Configuration, &["307", "redirects are not followed"]);
    }
    assert_eq!(elsewhere.seen().len(), 0);
}
