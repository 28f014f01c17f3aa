//! Threads that the package itself wrote, continued against the strict stand-in.

use serde_json::{Value, json};
use zeitlich::import::TypeScriptThread;
use zeitlich::message::Message;
use zeitlich::prelude::*;
use zeitlich::{Error, ThreadFilter};
use zeitlich_tests::{Dialect, Service, World, builder, result_texts, script};

use super::{ADAPTERS, ARCHIVE, read, stored};

agent! { Heir { system: "You go on." } }

async fn open(world: &World, service: &Service, dialect: Dialect, model: &str) -> Runtime {
    let (builder, url) = (builder().agent::<Heir>(), &service.url);
    let builder = match dialect {
        Dialect::Anthropic => builder.model(Anthropic::new(model, "key").base_url(url)),
        Dialect::OpenAi => builder.model(OpenAi::new(model, "key").base_url(format!("{url}/v1"))),
    };
    world.open(builder).await
}

/// Imports and continues a thread, and returns the request that the model got.
async fn go_on(runtime: &Runtime, service: &Service, id: &str, thread: &TypeScriptThread) -> Value {
    runtime.import_thread(id, thread).await.unwrap();
    let request = RunRequest::new(script(json!([{ "text": "Onward" }]))).continue_thread(id);
    runtime.run::<Heir>(request).await.unwrap();
    service.assert_nothing_refused();
    let messages = runtime.thread(id).await.unwrap().messages;
    assert_eq!(messages[..messages.len() - 2], *thread.messages());
    assert_eq!(messages.last().unwrap().text(), "Onward");
    service.last_request()
}

/// The stand-in checks signatures, and that of the LangChain sample is made up.
fn signed(adapter: &str) -> Vec<String> {
    let real = "sAqgXCNHZuYKGCEGWHI7/z6yq4cbjWk9P9GFm51jU/E=";
    stored(adapter).iter().map(|message| message.replace("c2lnbmF0dXJl", real)).collect()
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn every_sample_goes_on_in_both_dialects_wherever_it_was_cut() {
    for dialect in Dialect::BOTH {
        let (world, service) = (World::new(), Service::start());
        let runtime = open(&world, &service, dialect, "scripted").await;
        go_on(&runtime, &service, "archive", &TypeScriptThread::from_archive(ARCHIVE).unwrap())
            .await;
        for adapter in ADAPTERS {
            let all = signed(adapter);
            for (from, to) in [(0, all.len()), (0, 1), (0, 3), (0, 4), (2, 6), (4, all.len())] {
                let (id, thread) =
                    (format!("{adapter}-{from}-{to}"), read(&all[from..to]).unwrap());
                let request = go_on(&runtime, &service, &id, &thread).await;
                assert!(!request.to_string().contains("helpful assistant"));
            }
        }
    }
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn signatures_go_back_to_their_own_service_alone() {
    let models = [
        (Dialect::Anthropic, "any", &["anthropic", "langChain"][..]),
        (Dialect::OpenAi, "gemini-3", &["googleGenAI"]),
        (Dialect::OpenAi, "other", &[]),
    ];
    let stored: Value = serde_json::from_str(&stored("anthropic")[2]).unwrap();
    let thinking = &stored["message"]["content"][0];
    for (dialect, model, own) in models {
        let (world, service) = (World::new(), Service::start());
        let runtime = open(&world, &service, dialect, model).await;
        for adapter in ADAPTERS {
            let request =
                go_on(&runtime, &service, adapter, &read(&signed(adapter)).unwrap()).await;
            let is_sent = request.to_string().contains(thinking["signature"].as_str().unwrap());
            assert_eq!(is_sent, own.contains(&adapter), "{adapter} to {model}");
            if is_sent && dialect == Dialect::Anthropic {
                assert_eq!(request["messages"][1]["content"][0], *thinking);
            }
        }
    }
}

#[tokio::test]
async fn results_follow_their_calls_in_order() {
    let world = World::new();
    let runtime = world.client(builder()).await;
    let boom = r#"{"error":"boom failed"}"#;
    let expected: [&[&str]; 3] =
        [&["one", boom, "two", "three"], &["one", boom, r#"{"n":"two"}"#], &["one", boom, "two"]];
    for (adapter, results) in ADAPTERS.into_iter().zip(expected) {
        runtime.import_thread(adapter, &read(&stored(adapter)).unwrap()).await.unwrap();
        assert_eq!(result_texts(&runtime, adapter).await[..results.len()], *results);
        let messages = runtime.thread(adapter).await.unwrap().messages;
        let Message::Assistant(reply) = &messages[1] else { panic!("{messages:?}") };
        let calls: Vec<_> = reply.calls().map(|call| (&*call.name, call.arguments())).collect();
        assert_eq!((calls.len(), calls[0]), (3, ("echo", r#"{"n":"one"}"#)));
        assert_eq!(messages.last().unwrap().text(), "All done.");
    }
}

#[tokio::test]
async fn an_id_must_be_fit_and_free() {
    let world = World::new();
    let runtime = world.client(builder()).await;
    runtime.import_thread("t", &TypeScriptThread::from_archive(ARCHIVE).unwrap()).await.unwrap();
    let empty = read(&[""; 0]).unwrap();
    assert!(matches!(runtime.import_thread("t", &empty).await, Err(Error::ThreadExists(_))));
    assert!(matches!(runtime.import_thread(" ", &empty).await, Err(Error::Request(_))));
    let thread = runtime.thread("t").await.unwrap();
    assert_eq!((thread.messages.len(), thread.state_version), (9, 1));
    assert_eq!(zeitlich_tests::thread_ids(&runtime, ThreadFilter::new()).await, ["t".into()]);
}
