//! AG-UI, with its official client. `tools/web/ag-ui.mjs` has the scenarios.

use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, BufReader};
use zeitlich::message::{Message, Part, ToolCall};
use zeitlich::model::{Model, ModelError, ModelErrorKind, Reply, Request, StopReason};

use super::*;

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
struct Visits {
    count: u32,
}

/// Counts a visit.
#[tool]
async fn count(visits: &mut State<Visits>) -> u32 {
    visits.count += 1;
    visits.count
}

subagent! {
    /// Pays.
    Cashier { system: "", tools: [pay] }
}

agent! { Front { system: "", state: Visits, tools: [pay, count, object, wait_at_gate, AskUserQuestion], subagents: [Cashier] } }

/// Does what the last message says, and repeats a result.
#[derive(Default)]
struct Clerk {
    has_failed: AtomicBool,
}

impl Model for Clerk {
    fn name(&self) -> &str {
        "clerk"
    }

    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        let pause = || tokio::time::sleep(Duration::from_millis(400));
        let say = async |text: &str| {
            for word in text.split_inclusive(' ') {
                request.stream_text(word);
            }
            vec![Part::Text(text.to_owned())]
        };
        let call = |name, arguments: Value| {
            vec![Part::Call(ToolCall::new("", name, &arguments.to_string()))]
        };
        let last = request.messages.last().unwrap();
        let parts = match last.text().as_str() {
            text if matches!(last, Message::Tool(_)) => say(&format!("Got: {text}")).await,
            "think" => {
                pause().await;
                request.stream_thinking("Hm.");
                let said = say("I have thought.").await;
                pause().await;
                [vec![Part::Native(json!({"thinking": "Hm."}))], said].concat()
            }
            "stumble" if !self.has_failed.swap(true, Ordering::SeqCst) => {
                tokio::time::sleep(Duration::from_secs(2)).await;
                say("Bad text").await;
                pause().await;
                return Err(ModelError::new(ModelErrorKind::Transient, "cut off"));
            }
            "fail" => return Err(ModelError::new(ModelErrorKind::Rejected, "at 10.0.0.7")),
            "pay" => call("pay", json!({"to": "ann"})),
            "ask" => call("AskUserQuestion", json!({"questions": [{"question": "Which?"}]})),
            "delegate" => {
                call("Subagent", json!({"subagent": "Cashier", "description": "", "prompt": "pay"}))
            }
            "paint" => call("set_colour", json!({"colour": "red"})),
            tool @ ("count" | "object" | "wait_at_gate") => call(tool, json!({})),
            _ => say(&format!("I have read {} messages.", request.messages.len())).await,
        };
        Ok(Reply::new(parts, StopReason::Finished, zeitlich::Usage::new(1, 1)))
    }
}

fn builder(stage: &Stage) -> RuntimeBuilder {
    stage.builder().model(Clerk::default()).agent::<Front>()
}

fn client(scenario: &str, url: &str) -> tokio::process::Child {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tools/web/ag-ui.mjs");
    let mut node = tokio::process::Command::new("node");
    node.args([script, scenario, &format!("{url}/api/ag-ui?agent=Front")]).stdout(Stdio::piped());
    node.kill_on_drop(true).spawn().expect("this test needs Node.js and `npm ci` in tools/web")
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Node.js"]
async fn the_official_client_holds_a_conversation() {
    let stage = Stage::new();
    let runtime = stage.world.open(builder(&stage)).await;
    let site = Site::serving(&runtime).await;
    assert!(client("conversation", &site.api.url).wait().await.unwrap().success());
    runtime.shut_down().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Node.js"]
async fn the_official_client_attaches_again_after_a_restart() {
    let stage = Stage::new();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let serve = || {
        let (runtime, listener) =
            (stage.world.connect(builder(&stage), true), listener.try_clone().unwrap());
        async move {
            zeitlich::server::serve(
                TcpListener::from_std(listener).unwrap(),
                Api::open(runtime.await.unwrap()),
            )
            .await
        }
    };
    let doomed =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    doomed.spawn(serve());
    let mut client = client("restart", &format!("http://{}", listener.local_addr().unwrap()));
    let mut said = BufReader::new(client.stdout.take().unwrap()).lines();
    assert_eq!(said.next_line().await.unwrap().unwrap(), "the call has begun");
    stage.gate.reached_by(1).await;
    tokio::task::spawn_blocking(move || drop(doomed)).await.unwrap();
    stage.gate.open();
    let server = tokio::spawn(serve());
    assert!(client.wait().await.unwrap().success());
    server.abort();
}
