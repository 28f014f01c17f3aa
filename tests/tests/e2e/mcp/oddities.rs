//! Older servers, and tools and results that break the rules.

use std::sync::{Arc, Mutex};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use zeitlich::message::Content;
use zeitlich::model::{Model, ModelError, ModelErrorKind, Reply, Request};
use zeitlich::testing::{Answer, ScriptedModel};
use zeitlich::tool::ToolSpec;

use super::fake::Fake;
use super::*;
use crate::stage::call;

#[tokio::test]
#[ignore = "needs Node.js"]
async fn a_server_that_ends_at_the_probe_is_started_without_it_from_then_on() {
    let odd = Odd::new();
    let tools = odd.server().args(["strict"]).connect().await.unwrap();
    assert_eq!(results_of(&tools, [plain("die_once"), plain("files_read")]).await[1], "underscore");
    assert_eq!(odd.logged("start").len(), 3);
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn an_odd_tool_is_converted_or_left_out_and_the_others_stay() {
    let offered = json!([
        {"name": "odata", "inputSchema": {"properties": {"$filter": {}, "filter": {}}}},
        {"name": "bare", "description": 7},
        {"name": "listed", "inputSchema": {"type": "array"}},
        {"description": "It has no name."},
    ]);
    let odd = Odd::new();
    let server = odd.server().env("TOOLS", offered.to_string()).only(["odata", "bare", "listed"]);
    let tools = server.connect().await.unwrap();
    let specs =
        Vec::from_iter(tools.specs().map(|spec| (spec.name(), &spec.schema()["properties"])));
    assert_eq!(specs, [("bare", &json!({})), ("odata", &json!({"filter": {}, "filter_2": {}}))]);
    let results = results_of(&tools, [call("odata", json!({"filter": 1, "filter_2": 2}))]).await;
    assert_eq!(
        serde_json::from_str::<Value>(&results[0]).unwrap(),
        json!({"filter": 1, "$filter": 2})
    );
}

/// Refuses the tool `hang`.
struct Picky(ScriptedModel);

impl Model for Picky {
    fn name(&self) -> &str {
        "picky"
    }

    fn check(&self, tools: &[ToolSpec]) -> Result<(), ModelError> {
        let refused = tools.iter().find(|tool| tool.name() == "hang");
        refused.map_or(Ok(()), |_| Err(ModelError::new(ModelErrorKind::Rejected, "no")))
    }

    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        self.0.reply(request).await
    }
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn the_model_gets_the_instructions_and_the_tools_that_it_takes() {
    for (takes_instructions, end) in
        [(true, "(answer, hang):\n> Be brief.\n> Be kind. 1"), (false, " 1")]
    {
        let (odd, stage, seen) = (Odd::new(), Stage::new(), Arc::new(Mutex::new(String::new())));
        let noted = Arc::clone(&seen);
        let model = ScriptedModel::from_fn(move |request| {
            *noted.lock().unwrap() = format!("{} {}", request.system, request.tools.len());
            Answer::text("done")
        });
        let server = odd.server().only(["answer", "hang"]).instructions(takes_instructions);
        let builder = stage.builder().model(Picky(model)).agent::<User>();
        let runtime = stage.world.open(builder.mcp::<User>(&server.connect().await.unwrap())).await;
        runtime.run::<User>("Go.").await.unwrap().into_output().unwrap();
        let seen = seen.lock().unwrap();
        assert!(seen.ends_with(end) && seen.contains("brief") == takes_instructions, "{seen}");
    }
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn a_result_that_is_not_quite_json_arrives_by_every_transport() {
    let says = |text: &str| format!(r#"{{"content":[{{"type":"text","text":"{text}"}}]}}"#);
    let cases = [
        (says(r"cut \ud83d"), "cut \u{fffd}"),
        (says("café"), "caf\u{fffd}"),
        (says("a\tb"), "a\tb"),
        (says("no error") + r#","error":null"#, "no error"),
        (says("no list").replacen('{', r#"{"resources":[],"#, 1), "no list"),
        (r#"{"structuredContent":{"mean":NaN}}"#.to_owned(), r#"{"mean":"NaN"}"#),
        (
            format!(r#"{{"structuredContent":{}{}}}"#, "[".repeat(200), "]".repeat(200)),
            "cannot be read",
        ),
    ];
    let (odd, fake) = (Odd::new(), Fake::start());
    let message = |result: &str| format!(r#"{{"jsonrpc":"2.0","id":ID,"result":{result}}}"#);
    let piped = |result: &str| call("write_bytes", json!({"result": result}));
    let whole = |result: &str| call("http", json!({"body": message(result)}));
    let streamed = |result: &str| {
        call(
            "http",
            json!({"body": format!("data: {}\n\n", message(result)), "type": "text/event-stream"}),
        )
    };
    type Way<'a> = &'a dyn Fn(&str) -> Act;
    let ways: [(_, Way<'_>); 3] =
        [(odd.server(), &piped), (fake.server(), &whole), (fake.server(), &streamed)];
    for (server, way) in ways {
        let acts = Vec::from_iter(cases.iter().map(|(result, _)| way(result)));
        let results = results_of(&server.connect().await.unwrap(), acts).await;
        cases.iter().zip(&results).for_each(|((_, told), result)| assert_has(result, &[told]));
    }
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn an_error_keeps_its_files() {
    let (odd, stage) = (Odd::new(), Stage::new());
    let runtime = open(&stage, &odd.server().connect().await.unwrap()).await;
    let pdf = json!({"uri": "file:///logs/report.pdf", "blob": STANDARD.encode("%PDF-1.7\n%%EOF")});
    let content =
        json!([{"type": "text", "text": "failed"}, {"type": "resource", "resource": pdf}]);
    let acts = [call("answer", json!({"result": {"content": content, "isError": true}}))];
    runtime.run::<User>(play("r", acts)).await.unwrap();
    let result = &zeitlich_tests::results(&runtime, "r").await[0];
    assert_eq!((result.text().as_str(), result.is_error), ("the call failed: failed", false));
    assert!(matches!(&result.content[1], Content::Document(it) if it.name() == "report.pdf"));
}
