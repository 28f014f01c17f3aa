//! The protocol's own reference server, on every transport.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::process::{Child, Command};
use zeitlich::message::Content;
use zeitlich_tests::{results, server};

use super::*;
use crate::stage::{call, together};

const SLOW: &str = "trigger-long-running-operation";

/// The server on HTTP, and its port. Port 0 is any.
async fn listen(port: &str) -> (Child, String) {
    listen_with("streamableHttp", port).await
}

async fn listen_with(transport: &str, port: &str) -> (Child, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut node = Command::new("node");
    node.arg("--require").arg(tool_file("on-loopback.cjs"));
    node.args([&server("MCP_EVERYTHING"), transport]);
    node.env_clear().env("PATH", std::env::var("PATH").unwrap());
    node.env("PORT", port).env("PORT_FILE", file.path());
    let child =
        node.stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    let written = || std::fs::read_to_string(file.path()).unwrap();
    until(async || written().ends_with('\n')).await;
    (child, written().trim().to_owned())
}

fn at(port: &str) -> McpServer {
    McpServer::url(format!("http://127.0.0.1:{port}/mcp"))
}

fn as_child() -> McpServer {
    McpServer::command("node").args([server("MCP_EVERYTHING")])
}

fn echo(message: &str) -> Act {
    call("echo", json!({"message": message}))
}

async fn every_kind_of_result_arrives(server: McpServer) {
    let (stage, tools) = (Stage::new(), server.name("all").connect().await.unwrap());
    let runtime = open(&stage, &tools).await;
    let acts = [
        together([echo("héllo\n"), call("get-sum", json!({"a": 2, "b": 3}))]),
        call("get-tiny-image", json!({})),
        call("get-structured-content", json!({"location": "Chicago"})),
        call("get-sum", json!({"a": "two"})),
        call("get-resource-links", json!({"count": 1})),
        call("get-resource-reference", json!({})),
        call(SLOW, json!({"duration": 3, "steps": 2})),
        call("ListMcpResources", json!({"server": "all"})),
        call("ListMcpResources", json!({"server": "all", "templates": true})),
        call("ReadMcpResource", json!({"server": "all", "uri": "demo://resource/dynamic/blob/2"})),
        call("ReadMcpResource", json!({"server": "all", "uri": "demo://none"})),
    ];
    let mut run = runtime.start::<User>(play("r", acts)).await.unwrap();
    let mut progress = Vec::new();
    while let Some(event) = run.next_event().await {
        if let EventKind::ToolProgress { message, .. } = event.kind {
            progress.push(message);
        }
    }
    run.outcome().await.unwrap();

    let texts = result_texts(&runtime, "r").await;
    assert_eq!(texts[..2], ["Echo: héllo\n", "The sum of 2 and 3 is 5."]);
    let image = &results(&runtime, "r").await[2].content[1];
    assert!(matches!(image, Content::Image(it) if it.media_type() == "image/png"), "{image:?}");
    assert!(serde_json::from_str::<Value>(&texts[3]).unwrap()["temperature"].is_number());
    assert!(texts[4].starts_with('!') && texts[4].contains("expected number"), "{}", texts[4]);
    assert_has(&texts[5], &["](demo://resource/"]);
    assert_has(&texts[6], &["demo://resource/dynamic/text/1:\nResource 1"]);
    assert_has(&texts[7], &["completed"]);
    if !zeitlich_tests::on_temporal() {
        assert_eq!(progress[0], "1 of 2");
    }
    assert_has(&texts[8], &["](demo://resource/static/"]);
    assert_has(&texts[9], &["{resourceId}"]);
    assert_has(&texts[10], &["demo://resource/dynamic/blob/2:\nResource 2"]);
    assert_has(&texts[11], &["!", "refused the call"]);

    let form =
        runtime.run::<User>(play("form", [plain("trigger-elicitation-request")])).await.unwrap();
    let run = runtime.answer("form", &form.pending[0].id, r#"{"name": "Ada"}"#).await.unwrap();
    run.outcome().await.unwrap();
    assert_has(&result_texts(&runtime, "form").await[0], &["Ada", "a dark and stormy night"]);
}

#[tokio::test]
#[ignore = "needs the MCP reference server"]
async fn every_kind_of_result_arrives_from_a_child() {
    every_kind_of_result_arrives(as_child()).await;
}

#[tokio::test]
#[ignore = "needs the MCP reference server"]
async fn every_kind_of_result_arrives_over_http() {
    let (_server, port) = listen("0").await;
    every_kind_of_result_arrives(at(&port)).await;
}

#[tokio::test]
#[ignore = "needs the MCP reference server"]
async fn every_kind_of_result_arrives_over_sse() {
    let (_server, port) = listen_with("sse", "0").await;
    every_kind_of_result_arrives(McpServer::url(format!("http://127.0.0.1:{port}/sse"))).await;
}

#[tokio::test]
#[ignore = "needs the MCP reference server"]
async fn a_call_waits_for_the_visits_that_an_error_and_a_request_ask_for() {
    let stage = Stage::new();
    let runtime = open(&stage, &as_child().connect().await.unwrap()).await;
    let act =
        call("trigger-url-elicitation", json!({"url": "https://a.example/", "errorPath": true}));
    let (mut outcome, mut visited) =
        (runtime.run::<User>(play("r", [act])).await.unwrap(), Vec::new());
    while let Some(item) = outcome.pending.pop() {
        visited.extend(item.url);
        outcome = runtime.approve("r", &item.id).await.unwrap().outcome().await.unwrap();
    }
    assert_eq!(visited, ["https://modelcontextprotocol.io/", "https://a.example/"]);
    assert_has(&result_texts(&runtime, "r").await[0], &["accept"]);
}

#[tokio::test]
#[ignore = "needs the MCP reference server"]
async fn resources_are_left_out_with_only_unless_they_are_asked_for() {
    for (server, is_offered) in [(as_child(), false), (as_child().resources(true), true)] {
        let tools = server.only(["echo"]).connect().await.unwrap();
        let listed =
            results_of(&tools, [call("ListMcpResources", json!({"server": "node"}))]).await;
        assert_eq!(listed[0].contains("demo://"), is_offered, "{}", listed[0]);
    }
}

#[tokio::test]
#[ignore = "needs the MCP reference server"]
async fn a_child_gets_only_what_it_is_given_and_the_bare_minimum() {
    let tools = as_child().env("GIVEN", "a b").connect().await.unwrap();
    let seen = results_of(&tools, [call("get-env", json!({}))]).await;
    let seen: serde_json::Map<String, Value> = serde_json::from_str(&seen[0]).unwrap();
    assert_eq!(seen["GIVEN"], "a b");
    let allowed = "GIVEN HOME LANG LOGNAME PATH SHELL TMPDIR USER ZEITLICH_COMMAND";
    let others: Vec<_> = seen.keys().filter(|it| !allowed.split(' ').any(|ok| ok == *it)).collect();
    assert!(others.is_empty(), "{others:?}");
}

#[tokio::test]
#[ignore = "needs the MCP reference server"]
async fn a_server_that_restarts_between_calls_is_not_noticed() {
    let held = zeitlich_tests::HeldPort::new();
    let (mut first, port) = listen(&held.to_string()).await;
    let tools = at(&port).connect().await.unwrap();
    first.kill().await.unwrap();
    let (mut second, _) = listen(&port).await;
    assert_eq!(results_of(&tools, [echo("a")]).await, ["Echo: a"]);
    second.kill().await.unwrap();
    assert_has(&results_of(&tools, [echo("b")]).await[0], &["!the call was not run", "refused"]);
}

#[tokio::test]
#[ignore = "needs the MCP reference server"]
async fn a_call_during_which_an_http_server_dies_has_an_unknown_outcome() {
    // A test sees that the call has arrived only by its progress, which Temporal does not carry.
    let held = zeitlich_tests::HeldPort::new();
    let ((mut first, port), stage) = (listen(&held.to_string()).await, Stage::new());
    let tools = at(&port).connect().await.unwrap();
    let builder = stage.builder().agent::<User>().mcp::<User>(&tools);
    let runtime = builder.embedded(stage.world.database()).await.unwrap();
    let slow = call(SLOW, json!({"duration": 600, "steps": 6000}));
    let mut run = runtime.start::<User>(play("r", [slow])).await.unwrap();
    while !matches!(run.next_event().await.unwrap().kind, EventKind::ToolProgress { .. }) {}
    first.kill().await.unwrap();
    let _second = listen(&port).await;
    run.outcome().await.unwrap();
    assert_has(&result_texts(&runtime, "r").await[0], &["!", "its outcome is unknown"]);
    assert_eq!(results_of(&tools, [echo("a")]).await, ["Echo: a"]);
}
