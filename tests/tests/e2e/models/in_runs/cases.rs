//! What has gone wrong in other agent libraries, for every client.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use zeitlich::message::Message;
use zeitlich::model::SchemaStyle;
use zeitlich::testing::conformance::{Dialect, Trouble};
use zeitlich::{Error, RetryPolicy};
use zeitlich_tests::{result_texts, results};

use super::*;
use crate::models::client::{Client, set};
use crate::models::schemas::{Colour, Tree};

#[tokio::test]
async fn repeated_ids_and_absent_or_malformed_arguments_leave_a_valid_thread() {
    for &api in Api::ALL {
        let twice = Script::new().call("c1", "add", &[r#"{"a":1,"b":2}"#]).call(
            "c1",
            "add",
            &[r#"{"a":3,"b":4}"#],
        );
        let bare =
            Script::new().call("c1", "now", &[""]).call("", "now", &[]).call("c", "add", &[""]);
        let unclosed = Script::new().call("d", "purge", &[r#"{"filter":"#]).call("e", "now", &[]);
        let (world, service) = (World::new(), scripted(api, [twice, bare, unclosed]).await);
        let runtime = world.open(clerk(api.client(service.url()))).await;
        assert_eq!(runtime.run::<Clerk>(go()).await.unwrap().text, "Done.");

        let texts = result_texts(&runtime, "t").await;
        assert_eq!(
            texts[..5],
            ["Sum3", "Sum7", "Noon", "Noon", "!the required argument `a` is missing"]
        );
        // Gemini voids a reply with malformed arguments itself, and the request is made again.
        match &texts[5..] {
            [] => assert_eq!(api, Api::Gemini),
            rest => assert!(rest[0].contains("not a JSON object") && rest[1] == "Noon", "{rest:?}"),
        }
        let (last, results) =
            (service.take_requests().pop().unwrap(), results(&runtime, "t").await);
        assert_ne!(results[0].call_id, results[1].call_id);
        assert!(last.body.find("Sum3").unwrap() < last.body.find("Sum7").unwrap());
    }
}

#[tokio::test]
async fn signatures_outlast_a_crash_and_stay_behind_when_the_run_falls_back() {
    for (&api, &other) in Api::ALL.iter().zip(Api::ALL.iter().cycle().skip(1)) {
        let sum = [r#"{"a":1,"b":2}"#];
        let calls =
            Script::new().signed("Sealed").call("a", "hang_once", &[]).call("b", "add", &sum);
        let first = scripted(api, [calls.call("c", "add", &sum), Trouble::Overload.into()]).await;
        let (world, second, has_hung) =
            (World::new(), scripted(other, []).await, Arc::<AtomicBool>::default());
        let builder = || {
            let list = Fallback::new(api.client(first.url())).or(other.client(second.url()));
            zeitlich_tests::builder().agent::<Sleeper>().model(list).resource(Arc::clone(&has_hung))
        };
        world.crash::<Sleeper>(builder(), go(), async || has_hung.load(Ordering::SeqCst)).await;
        let runtime = world.open(builder()).await;
        assert_eq!(runtime.resume("r").await.unwrap().outcome().await.unwrap().text, "Done.");

        assert_eq!([first.refusals(), second.refusals()].concat(), [""; 0]);
        let (own, foreign) = (first.take_requests().remove(1), second.take_requests().remove(0));
        assert_eq!([&own, &foreign].map(|it| it.body.matches("Sealed").count()), [1, 0], "{api:?}");
        assert!([&own, &foreign].iter().all(|it| it.body.matches("Sum3").count() == 2));
    }
}

#[tokio::test]
async fn a_stream_that_just_ends_is_retried_and_leaves_no_trace() {
    for &api in Api::ALL {
        let partial = Script::new().signed("Sealed").say("Half ").say("a thought");
        let partial = partial.call("a", "purge", &[r#"{"filter":"#, r#""all"}"#]);
        let probe = [Message::user("Go.")];
        let probe = api
            .accepted(|url| api.client(url), zeitlich::model::Request::new("", &probe, &[]))
            .await;
        let stream = api.stream(&probe, &partial).unwrap();
        // Within the thinking, the text and the arguments, and after the whole call.
        let cuts = ["Sealed", "a thought", "all", "usage"].map(|mark| {
            let mut places =
                (0..stream.len()).filter(|&at| stream[at..].starts_with(mark.as_bytes()));
            let at =
                if matches!(mark, "all" | "usage") { places.next_back() } else { places.next() };
            partial.clone().cut(stream.len() - at.unwrap())
        });
        let (world, service) = (World::new(), scripted(api, cuts).await);
        let retry = RetryPolicy::new().waits(Duration::ZERO, Duration::ZERO);
        let runtime = world.open(clerk(api.client(service.url())).retry(retry)).await;
        let (outcome, events) = watched(&runtime).await;

        assert_eq!(
            (&*outcome.text, &*shown(&events), service.take_requests().len()),
            ("Done.", "Done.", 5)
        );
        assert!(events.iter().any(|it| matches!(it, EventKind::DiscardText)));
        let thread = runtime.thread("t").await.unwrap().messages;
        assert_eq!(thread.iter().map(Message::text).collect::<Vec<_>>(), ["Go.", "Done."]);
    }
}

/// Plants a tree.
#[tool]
async fn plant(_tree: Tree, colour: Option<Colour>) -> bool {
    colour.is_none()
}

/// Labels a bed.
#[tool]
async fn label(_labels: BTreeMap<String, u32>) {}

#[derive(Debug, PartialEq, Deserialize, schemars::JsonSchema)]
struct Report {
    planted: u32,
}

subagent! {
    /// Labels beds.
    Labeller { system: "", tools: [label] }
}

agent! { Gardener { system: "", tools: [plant], output: Report } }

agent! { Foreman { system: "", subagents: [Labeller] } }

#[tokio::test]
async fn nested_types_work_or_are_refused_before_the_run_starts() {
    for &api in Api::ALL {
        let tree =
            r#"{"tree":{"colour":null,"children":[{"colour":"Red","children":[]}]},"colour":null}"#;
        let scripts = [
            Script::new().call("a", "plant", &[tree]),
            Script::new().say("{\"planted\"").say(":2}"),
        ];
        let (world, service) = (World::new(), scripted(api, scripts).await);
        let model = set!(api.client(service.url()), schema_style(SchemaStyle::Closed));
        let runtime = world
            .open(zeitlich_tests::builder().agent::<Gardener>().agent::<Foreman>().model(model))
            .await;

        let error = runtime.run::<Foreman>(go()).await.unwrap_err();
        let names = "the tool `label`: its field `labels` is a map";
        assert!(matches!(&error, Error::Setup(why) if why.contains(names)), "{error}");
        assert!(service.take_requests().is_empty());

        let outcome = runtime.run::<Gardener>(go()).await.unwrap();
        assert_eq!(outcome.into_output().unwrap(), Report { planted: 2 });
        assert_eq!(result_texts(&runtime, "t").await, ["true"]);
    }
}

#[tokio::test]
async fn each_request_starts_with_the_bytes_of_the_last_across_runs_and_restarts() {
    for &api in Api::ALL {
        let turn = |text| Script::new().signed("Sealed").say(text);
        let calls = turn("So.").call("a", "add", &[r#"{"b": 2, "a": 1}"#]).call("b", "now", &[]);
        let (world, service) =
            (World::new(), scripted(api, [calls.clone(), turn("One."), calls]).await);
        for _ in 0..3 {
            let runtime = world.open(clerk(api.client(service.url()))).await;
            runtime.run::<Clerk>(RunRequest::new("Go.").thread("t")).await.unwrap();
            runtime.shut_down().await;
        }
        let marks =
            [r#","cache_control":{"type":"ephemeral"}"#, r#",{"cachePoint":{"type":"default"}}"#];
        let unmarked = |body: String| marks.iter().fold(body, |body, mark| body.replace(mark, ""));
        let bodies: Vec<_> =
            service.take_requests().into_iter().map(|it| unmarked(it.body)).collect();
        assert_eq!(bodies.len(), 5);
        for pair in bodies.windows(2) {
            assert!(pair[1].starts_with(pair[0].strip_suffix("]}").unwrap()), "{pair:#?}");
        }
    }
}
