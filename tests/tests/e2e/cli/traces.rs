//! Exporting by OTLP, to a receiver on loopback.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::HeaderMap;
use serde_json::{Value, json};

use super::process::{Launch, eventually};
use super::scene::{AGENTS, KEY, Scene};
use super::steps::{call, slow_charge, then_done};

const CALLER: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

struct Receiver {
    url: String,
    requests: Arc<Mutex<Vec<(HeaderMap, Bytes)>>>,
    _serving: tokio::runtime::Runtime,
}

impl Receiver {
    fn start() -> Self {
        let serving = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let listener = serving.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (url, requests) =
            (format!("http://{}", listener.local_addr().unwrap()), Arc::<Mutex<Vec<_>>>::default());
        let seen = Arc::clone(&requests);
        let take =
            async move |headers: HeaderMap, body: Bytes| seen.lock().unwrap().push((headers, body));
        let routes = axum::Router::new().route("/v1/traces", axum::routing::post(take));
        serving.spawn(async { axum::serve(listener, routes).await });
        Self { url, requests, _serving: serving }
    }

    fn as_json(&self, launch: Launch) -> Launch {
        launch
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", &self.url)
            .env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
    }

    fn text(&self) -> String {
        self.requests
            .lock()
            .unwrap()
            .iter()
            .map(|(_, body)| String::from_utf8_lossy(body))
            .collect()
    }

    fn spans(&self) -> Vec<Value> {
        let spans = |(_, body): &(_, Bytes)| {
            let batch: Value = serde_json::from_slice(body).unwrap();
            batch["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap().clone()
        };
        self.requests.lock().unwrap().iter().flat_map(spans).collect()
    }

    /// Each span's name after its parent's, once all are known to be in one trace and inside their parents.
    fn links(&self) -> Vec<String> {
        let spans = self.spans();
        let time = |span: &Value, end: &str| span[end].as_str().unwrap().parse::<u64>().unwrap();
        let link = |span: &Value| {
            assert_eq!(span["traceId"], spans[0]["traceId"]);
            let Some(parent) = spans.iter().find(|it| it["spanId"] == span["parentSpanId"]) else {
                return format!("{} > {}", span["parentSpanId"], span["name"]).replace('"', "");
            };
            assert!(time(parent, "startTimeUnixNano") <= time(span, "startTimeUnixNano"));
            assert!(time(parent, "endTimeUnixNano") >= time(span, "endTimeUnixNano"));
            format!("{} > {}", parent["name"], span["name"]).replace('"', "")
        };
        let mut links: Vec<_> = spans.iter().map(link).collect();
        links.sort();
        links
    }
}

fn by_cashier() -> String {
    let task = json!({"subagent": "Cashier", "description": "pay", "prompt": then_done([slow_charge("tea")])});
    then_done([call("Subagent", task)])
}

const LINKS: [&str; 5] = [
    "invoke_agent Cashier > chat scripted",
    "invoke_agent Cashier > chat scripted",
    "invoke_agent Clerk > chat scripted",
    "invoke_agent Clerk > chat scripted",
    "invoke_agent Clerk > invoke_agent Cashier",
];

#[test]
#[ignore = "needs Node.js"]
fn spans_are_sent_before_the_exit_and_only_on_request() {
    let (scene, receiver) = (Scene::new(AGENTS), Receiver::start());
    let run = |id| scene.run(id, "private words").args(&["--agent", "Clerk"]);
    let sending = |id| run(id).env("OTEL_EXPORTER_OTLP_ENDPOINT", &receiver.url);
    sending("a").env("OTEL_SDK_DISABLED", "true").exits(0);
    sending("b").env("OTEL_TRACES_EXPORTER", "none").exits(0);
    sending("c").env("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc").exits(0).says(&["http/protobuf"]);
    assert!(!run("d").exits(0).stderr.contains("traces"));
    let wrong = format!("{}/nowhere", receiver.url);
    run("e")
        .env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &wrong)
        .exits(0)
        .says(&["did not take them"]);
    assert_eq!(receiver.text(), "");

    sending("f").env("OTEL_EXPORTER_OTLP_HEADERS", "x-team=blue").exits(0);
    let sent = receiver.text();
    let headers = receiver.requests.lock().unwrap()[0].0.clone();
    assert_eq!([&headers["content-type"], &headers["x-team"]], ["application/x-protobuf", "blue"]);
    assert!(sent.contains("invoke_agent Clerk") && sent.contains("anthropic"), "{sent:?}");
    assert!(!sent.contains("private"), "{sent:?}");
    sending("g").env("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true").exits(0);
    assert!(receiver.text().contains("private words") && !receiver.text().contains(KEY));
}

#[test]
#[ignore = "needs Node.js"]
fn a_killed_run_has_one_whole_trace_once_it_has_ended() {
    let (scene, receiver) = (Scene::new(AGENTS), Receiver::start());
    let run = receiver
        .as_json(scene.run("r", &by_cashier()).args(&["--agent", "Clerk", "--lease", "1s"]));
    let doomed = run.env("OTEL_BSP_SCHEDULE_DELAY", "10").env("TRACEPARENT", CALLER).start();
    scene.wait_for("ledger", "tea\n");
    eventually(|| receiver.spans().len() == 2);
    drop(doomed);
    receiver.as_json(scene.command(&["resume", "r"])).exits(0);

    assert_eq!(receiver.links(), [&["b7ad6b7169203331 > invoke_agent Clerk"], &LINKS[..]].concat());
    assert_eq!(receiver.spans()[0]["traceId"], CALLER[3..35]);
}

#[cfg(feature = "temporal")]
#[test]
#[ignore = "needs Node.js, Temporal and Redis"]
fn workers_in_different_processes_share_a_trace() {
    let (scene, receiver) = (Scene::new(AGENTS).temporal(), Receiver::start());
    let worker = |name| {
        let worker = receiver.as_json(scene.command(&["worker", "--model", "anthropic:scripted"]));
        worker.env("OTEL_SERVICE_NAME", name).start()
    };
    let (first, input) = (worker("first-worker"), json!(by_cashier()).to_string());
    scene.workflow(
        "start",
        "r",
        &["--type", "Clerk", "--task-queue", &scene.name, "--input", &input],
    );
    scene.wait_for("ledger", "tea\n");
    first.signal(rustix::process::Signal::TERM);
    first.wait_until_it_says("finishing the steps");
    scene.write("gate", "");
    first.exits(0);
    let second = worker("second-worker");
    eventually(|| scene.show("r")["status"] == "completed");
    second.signal(rustix::process::Signal::TERM);
    second.exits(0);

    let mut expected =
        [&[" > invoke_agent Clerk", "invoke_agent Cashier > execute_tool charge"], &LINKS[..]]
            .concat();
    expected.sort_unstable();
    assert_eq!(receiver.links(), expected);
    assert!(receiver.text().contains("first-worker") && receiver.text().contains("second-worker"));
}

#[test]
#[ignore = "needs Node.js"]
fn a_run_that_began_untraced_gets_one_trace_too() {
    let (scene, receiver) = (Scene::new(AGENTS), Receiver::start());
    let doomed = scene.run("r", &by_cashier()).args(&["--agent", "Clerk", "--lease", "1s"]).start();
    scene.wait_for("ledger", "tea\n");
    drop(doomed);
    receiver.as_json(scene.command(&["resume", "r"])).exits(0);
    assert_eq!(receiver.links(), [" > invoke_agent Clerk", LINKS[0], LINKS[2], LINKS[4]]);
}
