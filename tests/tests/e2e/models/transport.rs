//! Connections, time-outs and limits.

use std::time::Duration;

use axum::body::Body;
use futures_util::{StreamExt, stream};
use serde_json::json;
use zeitlich::model::ModelErrorKind::{Configuration, Rejected, Transient, Unreachable};
use zeitlich_tests::Dialect;

use super::client::{Client, assert_error, set, text};
use super::fake::{Fake, events, pieces, status, then_forever, then_reset, then_silence};
use super::services::Api;
use super::wire;

const MIB: usize = 1 << 20;

#[tokio::test]
async fn clones_reuse_one_connection_after_replies_and_errors() {
    for dialect in Dialect::BOTH {
        let fake = Fake::start().await;
        let model = Client::new(dialect, &fake.url);
        for _ in 0..3 {
            // The body ends some time after its closing event.
            let late = stream::once(tokio::time::sleep(Duration::from_millis(5)));
            let body = stream::iter([wire::hello(dialect)]).chain(late.map(|()| "\n".to_owned()));
            fake.answer(events(pieces(body.map(|piece| Ok(piece.into())))));
            model.clone().ask().await.unwrap();
            fake.answer(status(503, &[], "busy"));
            model.clone().ask().await.unwrap_err();
        }
        assert!(fake.seen().iter().all(|seen| seen.peer == fake.last().peer));
    }
}

#[tokio::test]
async fn a_setter_changes_only_the_clone_that_it_is_called_on() {
    let (first, second) = (Fake::start().await, Fake::start().await);
    for dialect in Dialect::BOTH {
        for fake in [&first, &first, &second] {
            fake.answer(events(wire::hello(dialect)));
        }
        let model = Client::new(dialect, &first.url);
        model.ask().await.unwrap();
        set!(model.clone(), base_url(&second.url)).ask().await.unwrap();
        model.ask().await.unwrap();
    }
    assert_eq!((first.seen().len(), second.seen().len()), (4, 2));
}

#[tokio::test]
async fn a_port_without_a_listener_is_unreachable() {
    // Bound but not listening, so that nobody else can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    for dialect in Dialect::BOTH {
        let error = Client::new(dialect, &url).ask().await.unwrap_err();
        assert_error(&error, Unreachable, &[&url, "refused", "_BASE_URL"]);
    }
}

#[tokio::test]
async fn silence_before_the_stream_times_out() {
    let mute = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", mute.local_addr().unwrap());
    for api in Api::ALL {
        let model = set!(api.client(&url), idle_timeout(Duration::from_millis(100)));
        assert_error(&model.ask().await.unwrap_err(), Transient, &["silent for 100ms"]);
    }
}

#[tokio::test]
async fn a_lost_connection_matters_only_before_the_closing_event() {
    let fake = Fake::start().await;
    for dialect in Dialect::BOTH {
        let model = set!(Client::new(dialect, &fake.url), idle_timeout(Duration::MAX));
        fake.answer(events(then_reset(wire::opening(dialect))));
        assert_error(&model.ask().await.unwrap_err(), Transient, &["lost the connection"]);
        for ending in [then_reset, then_silence] {
            fake.answer(events(ending(wire::hello(dialect))));
            assert_eq!(model.ask().await.unwrap().parts, [text("Hello")]);
        }
    }
}

#[tokio::test]
async fn endless_answers_are_refused() {
    let fake = Fake::start().await;
    for dialect in Dialect::BOTH {
        let model = Client::new(dialect, &fake.url);
        let refused = async |body: Body, words| {
            fake.answer(events(body));
            assert_error(&model.ask().await.unwrap_err(), Rejected, &[words]);
        };
        refused(then_forever("data: ", "a".repeat(MIB)), "an event of more than 8 MiB").await;
        let prose = wire::text(dialect, 0, &[&"a".repeat(MIB)]);
        refused(then_forever("", prose), "a reply of more than 16 MiB").await;

        fake.answer(status(502, &[], then_forever("", "gateway ".repeat(1000))));
        let error = model.ask().await.unwrap_err();
        assert_error(&error, Transient, &["answered 502: gateway gateway"]);
        assert!(error.to_string().len() < 1200);
    }
}

#[tokio::test]
async fn an_endless_stream_that_adds_nothing_is_refused() {
    let fake = Fake::start().await;
    let padded_ping = format!(":{}\n{}", "a".repeat(MIB), wire::event(json!({ "type": "ping" })));
    fake.answer(events(then_forever("", padded_ping)));
    let error = Client::new(Dialect::Anthropic, &fake.url).ask().await.unwrap_err();
    assert_error(&error, Rejected, &["a stream of more than 256 MiB"]);
}

#[tokio::test]
async fn invalid_settings_are_reported_before_anything_is_sent() {
    let fake = Fake::start().await;
    for dialect in Dialect::BOTH {
        let model = || Client::new(dialect, &fake.url);
        for (model, words) in [
            (set!(model(), base_url("")), "_BASE_URL"),
            (set!(model(), base_url(fake.url.replace("http://", ""))), "not an http or https URL"),
            (set!(model(), base_url(fake.url.replace("http", "ftp"))), "not an http or https URL"),
            (set!(model(), header("a b", "c")), "a header name"),
            (set!(model(), header("x-a", "b\r\nx-c: d")), "`x-a`"),
            (set!(model(), body_field("stream", false)), "`stream`"),
            (Client::with_key(dialect, &fake.url, "a\nb"), "_API_KEY"),
        ] {
            assert_error(&model.ask().await.unwrap_err(), Configuration, &[words]);
        }
    }
    assert_eq!(fake.seen().len(), 0);
}
