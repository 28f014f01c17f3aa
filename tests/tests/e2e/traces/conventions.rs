//! Names, attributes, kinds and statuses.

use opentelemetry::trace::{SpanKind, Status};
use opentelemetry::{KeyValue, Value};
use serde_json::json;
use tracing::Instrument;
use zeitlich::sandbox::{SandboxError, SandboxOptions};
use zeitlich::testing::Operation;

use super::*;

#[tokio::test]
async fn a_run_and_its_subagents_are_one_tree_in_the_callers_trace() {
    let stage = Stage::new();
    let (runtime, id) = (stage.world.open(chief(&stage, &Traced::new())).await, &stage.world.name);
    let request = play(id, [echoes("a", false), ask("Helper", [echoes("b", false)])]);
    runtime.run::<Chief>(request).instrument(tracing::info_span!("request")).await.unwrap();

    let trace = Trace::of(id).await;
    let expected = [
        "request",
        "  invoke_agent Chief",
        "    sandbox acquire",
        "    chat scripted",
        "    execute_tool echo",
        "      inside the tool",
        "    chat scripted",
        "    invoke_agent Helper",
        "      chat scripted",
        "      execute_tool echo",
        "        inside the tool",
        "      chat scripted",
        "    chat scripted",
        "    sandbox snapshot",
        "    sandbox destroy",
    ];
    assert_eq!(trace.outline(), expected);

    let [run, chat, tool, sandbox] =
        ["invoke_agent Chief", "chat scripted", "execute_tool echo", "sandbox acquire"]
            .map(|it| trace.all(it)[0]);
    assert!(
        trace.0[2..].iter().all(|it| it.end_time <= run.end_time && it.status == Status::Unset)
    );
    assert_eq!(
        [&run.span_kind, &chat.span_kind, &tool.span_kind],
        [&SpanKind::Internal, &SpanKind::Client, &SpanKind::Internal]
    );
    for (span, name, value) in [
        (run, "gen_ai.operation.name", "invoke_agent"),
        (run, "gen_ai.agent.name", "Chief"),
        (run, "gen_ai.usage.input_tokens", "50"),
        (run, "zeitlich.run.exit", "completed"),
        (chat, "gen_ai.operation.name", "chat"),
        (chat, "gen_ai.provider.name", "scripted"),
        (chat, "gen_ai.request.model", "scripted"),
        (chat, "gen_ai.conversation.id", id),
        (chat, "gen_ai.response.finish_reasons", r#"["tool_call"]"#),
        (tool, "gen_ai.operation.name", "execute_tool"),
        (tool, "gen_ai.tool.name", "echo"),
        (tool, "gen_ai.tool.call.id", &zeitlich_tests::results(&runtime, id).await[0].call_id),
        (sandbox, "zeitlich.sandbox.provider", "traced"),
        (
            sandbox,
            "zeitlich.sandbox.id",
            &attribute(trace.all("sandbox destroy")[0], "zeitlich.sandbox.id"),
        ),
    ] {
        assert_eq!(attribute(span, name), value, "{name}");
    }
    assert!(chat.attributes.contains(&KeyValue::new("gen_ai.usage.output_tokens", Value::I64(5))));
}

#[tokio::test]
async fn errors_have_a_status_and_content_is_there_only_on_request() {
    for with_content in [false, true] {
        let (stage, fake) = (Stage::new(), Traced::new());
        fake.fail(Operation::Snapshot, 1, SandboxError::other("private fault"));
        let runtime = stage.world.open(chief(&stage, &fake).trace_content(with_content)).await;
        let acts = [echoes("private answer", false), echoes("private error", true), Act::Fail];
        let request = play(&stage.world.name, acts).context(&"secret").metadata("key", "secret");
        let request = request.sandbox_options(SandboxOptions::new().env("KEY", "secret"));
        runtime.run::<Chief>(request).await.unwrap();

        let trace = Trace::of(&stage.world.name).await;
        for (name, kind) in [
            ("execute_tool echo", "tool_error"),
            ("chat scripted", "rejected"),
            ("sandbox snapshot", "sandbox"),
            ("invoke_agent Chief", "model"),
        ] {
            let span = trace.all(name).pop().unwrap();
            assert_eq!(attribute(span, "error.type"), kind);
            assert!(
                matches!(&span.status, Status::Error { description } if description.is_empty() != with_content)
            );
        }
        let all = format!("{:?}", trace.0);
        assert_eq!((all.contains("private"), all.contains("secret")), (with_content, false));
        if with_content {
            let (chat, tool) = (trace.all("chat scripted")[1], trace.all("execute_tool echo")[0]);
            let read =
                |name| serde_json::from_str::<serde_json::Value>(&attribute(chat, name)).unwrap();
            assert_eq!(
                read("gen_ai.system_instructions"),
                json!([{"type": "text", "content": "private orders"}])
            );
            assert_eq!(read("gen_ai.input.messages")[2]["parts"][0]["response"], "private answer");
            assert_eq!(
                read("gen_ai.output.messages")[0]["parts"][1]["arguments"]["text"],
                "private error"
            );
            assert_eq!(attribute(tool, "gen_ai.tool.call.result"), "private answer");
        }
    }
}

#[tokio::test]
async fn content_does_not_grow_with_the_thread() {
    let stage = Stage::new();
    let runtime = stage.world.open(chief(&stage, &Traced::new()).trace_content(true)).await;
    let acts = vec![echoes(&"x".repeat(40_000), false); 6];
    runtime.run::<Chief>(play(&stage.world.name, acts)).await.unwrap();

    let trace = Trace::of(&stage.world.name).await;
    let input = attribute(trace.all("chat scripted")[6], "gen_ai.input.messages");
    let messages: Vec<serde_json::Value> = serde_json::from_str(&input).unwrap();
    assert!(input.len() < 85_000 && messages.last().unwrap()["role"] == "tool");
}

struct Greeter;

impl Hooks for Greeter {
    async fn run_started(&self, _: &zeitlich::tool::CallContext) -> zeitlich::hook::HookResult {
        tracing::info_span!("inside the hook").in_scope(|| Ok(()))
    }
}

#[tokio::test]
async fn the_spans_of_a_hook_are_in_its_runs_trace() {
    let stage = Stage::new();
    let runtime = stage.world.open(chief(&stage, &Traced::new()).hooks::<Chief>(Greeter)).await;
    runtime.run::<Chief>(play(&stage.world.name, [])).await.unwrap();
    let outline = Trace::of(&stage.world.name).await.outline().join("\n");
    assert!(outline.contains("\n  hooks\n    inside the hook\n"), "{outline}");
}
