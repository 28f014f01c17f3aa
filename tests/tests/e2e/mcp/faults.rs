//! Servers that die, hang or answer oddly.

use std::time::Duration;

use serde_json::{Value, json};

use super::*;
use crate::stage::{call, together};

#[tokio::test]
#[ignore = "needs Node.js"]
async fn a_call_that_its_server_dies_in_is_not_repeated_and_one_new_server_takes_over() {
    let odd = Odd::new();
    let tools = odd.server().connect().await.unwrap();
    let acts = [plain("die_once"), together([plain("files_read"), plain("files_read")])];
    let results = results_of(&tools, acts).await;
    assert_has(&results[0], &["!", "its outcome is unknown"]);
    assert_eq!(results[1..], ["underscore"; 2]);
    assert_eq!((odd.logged("call die_once").len(), odd.logged("start").len()), (1, 2));
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn it_is_repeated_if_the_user_says_so_or_trusts_the_hints() {
    for allow in [McpServer::trust_hints, |it: McpServer| it.idempotent(["die_once"])] {
        let odd = Odd::new();
        let tools = allow(odd.server()).connect().await.unwrap();
        assert_eq!(results_of(&tools, [plain("die_once")]).await, ["alive"]);
    }
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn a_call_that_a_crash_interrupts_is_not_repeated() {
    let (odd, stage) = (Odd::new(), Stage::new());
    let tools = odd.server().connect().await.unwrap();
    let builder = stage.builder().agent::<User>().mcp::<User>(&tools);
    let called = async || !odd.logged("call").is_empty();
    stage.world.crash::<User>(builder, play("r", [plain("hang")]), called).await;
    let runtime = open(&stage, &tools).await;
    runtime.resume("r").await.unwrap().outcome().await.unwrap();
    assert_has(&result_texts(&runtime, "r").await[0], &["!", "its outcome is unknown"]);
    assert_eq!(odd.logged("call"), ["hang"]);
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn the_server_hears_of_a_cancel() {
    let (odd, stage) = (Odd::new(), Stage::new());
    let runtime = open(&stage, &odd.server().connect().await.unwrap()).await;
    let run = runtime.start::<User>(play("r", [plain("hang")])).await.unwrap();
    odd.logs("call hang").await;
    run.cancel().await.unwrap();
    assert_eq!(run.outcome().await.unwrap().exit, Exit::Cancelled);
    odd.logs("cancelled").await;
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn the_server_hears_of_a_time_out() {
    let odd = Odd::new();
    let tools = odd.server().timeout(Duration::from_millis(300)).connect().await.unwrap();
    assert_has(&results_of(&tools, [plain("hang")]).await[0], &["!", "stopped after 300ms"]);
    odd.logs("cancelled").await;
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn odd_answers_are_told_as_they_are() {
    let odd = Odd::new();
    let tools = odd.server().connect().await.unwrap();
    let block = |block: Value| json!({"result": {"content": [block]}});
    let data = |text: &str, data: Value| json!({"result": {"content": [{"type": "text", "text": text}], "structuredContent": data}});
    let long = "word ".repeat(50);
    let shortened = format!("{long}\n{}", json!({"body": "[given separately]", "id": 1}));
    let cases = [
        (json!({"result": {"content": []}}), "done"),
        (json!({"result": {}}), "done"),
        (
            json!({"result": {"content": [], "isError": true}}),
            "!the tool failed, and did not say why",
        ),
        (json!({"result": {"structuredContent": {"a": 1}}}), r#"{"a":1}"#),
        (data("one row", json!({"a": 1})), "one row\n{\"a\":1}"),
        (data("same", json!({"result": "same"})), "same"),
        (data("same", json!({"content": "same"})), "same"),
        (data(&long, json!({"body": long, "id": 1})), &shortened),
        (json!({"result": {"content": "bare"}}), "bare"),
        (json!({"result": {"toolResult": 7}}), r#"{"toolResult":7}"#),
        (
            json!({"result": {"resultType": "complete", "content": [{"type": "chart"}, {"type": "text", "text": 7}]}}),
            "{\"type\":\"chart\"}\n7",
        ),
        (
            block(json!({"type": "resource", "resource": {"uri": "a:b", "blob": "aGk="}})),
            "a:b:\nhi",
        ),
        (
            json!({"error": {"code": 403, "message": "not yours"}}),
            "!the MCP server `node` gave an error: not yours",
        ),
        (
            block(json!({"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="})),
            "[left out, since it is not a whole PNG, JPEG, GIF or WebP image]",
        ),
        (
            block(json!({"type": "audio", "mimeType": "audio/wav", "data": ""})),
            "[left out, since it is audio]",
        ),
        (
            json!({"error": {"code": -32602, "message": "no `a`"}}),
            "!the MCP server `node` refused the call: no `a`",
        ),
    ];
    let unknown =
        [json!({"error": {"code": -32603, "message": "bug"}}), json!({"error": "no object"})];
    let replies = cases.iter().map(|(reply, _)| reply.clone()).chain(unknown);
    let results = results_of(&tools, replies.map(|reply| call("answer", reply))).await;
    let (known, unknown) = results.split_at(cases.len());
    assert_eq!(known, cases.map(|(_, told)| told));
    assert_has(&unknown[0], &["!", "(bug)", "outcome is unknown"]);
    assert_has(&unknown[1], &["!", "cannot be read", "outcome is unknown"]);
    assert_eq!(odd.logged("start").len(), 1);
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn a_server_without_the_handshake_works() {
    let odd = Odd::new();
    let tools = odd.server().args(["modern"]).connect().await.unwrap();
    assert_eq!(results_of(&tools, [plain("files_read")]).await, ["underscore"]);
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn a_dropped_server_is_asked_to_end_and_then_ended_with_its_children() {
    let odd = Odd::new();
    let tools = odd.server().args(["stubborn"]).connect().await.unwrap();
    let command = |id: &String| std::fs::read(format!("/proc/{id}/cmdline")).unwrap_or_default();
    let alive = || odd.logged("start").iter().filter(|id| !command(id).is_empty()).count();
    assert_eq!(alive(), 2);
    drop(tools);
    odd.logs("closed").await;
    until(async || alive() == 0).await;
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn an_answer_past_the_limit_is_an_error_and_the_next_call_works() {
    let odd = Odd::new();
    let tools = odd.server().connect().await.unwrap();
    let says = |text: &str| json!({"result": {"content": [{"type": "text", "text": text}]}});
    let replies = [says(&"x".repeat(16 << 20)), says("next")];
    let results = results_of(&tools, replies.map(|reply| call("answer", reply))).await;
    assert_has(&results[0], &["!", "larger than 16 MiB"]);
    assert_eq!(results[1], "next");
}
