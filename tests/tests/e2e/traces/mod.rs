//! The spans of runs, as an exporter in this process gets them.

mod across;
mod conventions;
mod models;

use std::sync::LazyLock;

use opentelemetry::trace::SpanId;
use opentelemetry_sdk::trace::SpanData;
use zeitlich::RuntimeBuilder;
use zeitlich::prelude::*;
use zeitlich_tests::until;

use crate::stage::*;
use crate::subscriber::EXPORTER;

zeitlich::testing::fake_provider!(Traced, caps = [snapshot], features = [files, exec, persistent]);

/// Opens a span of its own, and fails on request.
#[tool]
async fn echo(text: String, fails: bool) -> Result<String, ToolError> {
    tracing::info_span!("inside the tool")
        .in_scope(|| if fails { Err(ToolError::new(text)) } else { Ok(text) })
}

/// Waits for approval.
#[tool(approval)]
async fn sign() -> &'static str {
    "signed"
}

fn echoes(text: &str, fails: bool) -> Act {
    call("echo", zeitlich::serde_json::json!({"text": text, "fails": fails}))
}

subagent! {
    /// Helps.
    Helper { system: "", tools: [echo, wait_at_gate] }
}

agent! {
    Chief { system: "private orders", tools: [echo, sign], subagents: [Helper], sandbox: Traced { shutdown: snapshot } }
}

fn chief(stage: &Stage, fake: &Traced) -> RuntimeBuilder {
    LazyLock::force(&EXPORTER);
    stage.builder().agent::<Chief>().provider(fake.clone())
}

fn attribute(span: &SpanData, name: &str) -> String {
    let values = span.attributes.iter().filter(|it| it.key.as_str() == name);
    Vec::from_iter(values.map(|it| it.value.to_string())).join(" and ")
}

/// The spans of one trace, in the order of their starts.
struct Trace(Vec<SpanData>);

impl Trace {
    /// Waits until the trace of a root run has the run's end, and every span in it has its parent.
    async fn of(run: &str) -> Self {
        let mut trace = Vec::new();
        until(async || {
            let all = EXPORTER.get_finished_spans().unwrap();
            let ends = |it: &&SpanData| {
                attribute(it, "zeitlich.run.id") == run
                    && ["completed", "failed"]
                        .contains(&attribute(it, "zeitlich.run.exit").as_str())
            };
            let id = all.iter().find(ends).map(|it| it.span_context.trace_id());
            trace = all.into_iter().filter(|it| Some(it.span_context.trace_id()) == id).collect();
            let has = |id| {
                id == SpanId::INVALID || trace.iter().any(|it| it.span_context.span_id() == id)
            };
            id.is_some() && trace.iter().all(|it| has(it.parent_span_id))
        })
        .await;
        trace.sort_by_key(|it| it.start_time);
        Self(trace)
    }

    fn all(&self, name: &str) -> Vec<&SpanData> {
        self.0.iter().filter(|it| it.name == name).collect()
    }

    /// One indented line for each span, apart from `end_run`, which depends on the engine.
    fn outline(&self) -> Vec<String> {
        self.below(SpanId::INVALID)
    }

    fn below(&self, parent: SpanId) -> Vec<String> {
        let children = self
            .0
            .iter()
            .filter(|it| it.parent_span_id == parent && !it.name.starts_with("end_run"));
        let lines = |span: &SpanData| {
            let below =
                self.below(span.span_context.span_id()).into_iter().map(|line| format!("  {line}"));
            [span.name.to_string()].into_iter().chain(below)
        };
        children.flat_map(lines).collect()
    }
}

#[workflow]
async fn relay(flow: &Flow) -> Result<String, FlowError> {
    flow.call("say", echo::with("hello".into(), false)).await
}

#[tokio::test]
async fn a_workflow_has_a_span_around_its_calls() {
    LazyLock::force(&EXPORTER);
    let stage = Stage::new();
    let runtime = stage.world.open(stage.builder().workflow::<relay>()).await;
    let outcome = runtime.run::<relay>(relay::request().id("traced-workflow")).await.unwrap();
    assert_eq!(outcome.exit, Exit::Completed);
    assert_eq!(
        Trace::of("traced-workflow").await.outline(),
        ["invoke_workflow relay", "  execute_tool echo", "    inside the tool"]
    );
}
