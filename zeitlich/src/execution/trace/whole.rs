//! An exporter that gives each run one `invoke_agent` from its start to its end.
//!
//! OpenTelemetry lets no span take a given id or outlive its process, but an exporter can write any
//! id. This one drops an `invoke_agent` that closed before its run ended, and exports the run's
//! `end_run` in its place. So the parent of a run's spans is exported even after `kill -9`.

use std::sync::atomic::Ordering;
use std::time::Duration;

use opentelemetry::trace::{SpanContext, SpanId, TraceContextExt};
use opentelemetry::{KeyValue, Value};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SpanData, SpanExporter};

use super::otel::context_of;
use super::run;
use crate::util::time::time;

/// Wraps a span exporter, so that each run has one `invoke_agent` span from its start to its end,
/// across waits, crashes and processes. The span is exported when the run ends.
#[derive(Debug)]
pub struct WholeRuns<E>(E);

impl<E> WholeRuns<E> {
    /// Wraps `exporter`. All of this process's spans must pass through the result from now on.
    pub fn install(exporter: E) -> Self {
        run::HOLDS_BACK.store(true, Ordering::Relaxed);
        Self(exporter)
    }
}

impl<E: SpanExporter> SpanExporter for WholeRuns<E> {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let batch: Vec<_> = batch.into_iter().filter_map(mend).collect();
        if batch.is_empty() { Ok(()) } else { self.0.export(batch).await }
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.0.shutdown_with_timeout(timeout)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.0.set_resource(resource);
    }
}

fn mend(mut span: SpanData) -> Option<SpanData> {
    let mut take = |name: &str| {
        let at = span.attributes.iter().position(|it| it.key.as_str() == name)?;
        Some(span.attributes.remove(at).value)
    };
    let is_whole = take("zeitlich.span.whole") == Some(Value::Bool(true));
    let Some(parent) = take("zeitlich.span.stands_in_below") else {
        let is_run =
            matches!(span.name.split_once(' '), Some(("invoke_agent" | "invoke_workflow", _)));
        return (is_whole || !is_run).then_some(span);
    };
    if let Some(Value::I64(started_at)) = take("zeitlich.run.started_at") {
        span.start_time = time(started_at);
    }
    let parent = context_of(&parent.as_str()).map(|it| it.span().span_context().span_id());
    let (old, id) = (&span.span_context, span.parent_span_id);
    span.span_context =
        SpanContext::new(old.trace_id(), id, old.trace_flags(), false, old.trace_state().clone());
    (span.parent_span_id, span.parent_span_is_remote) =
        (parent.unwrap_or(SpanId::INVALID), parent.is_some());
    let is_workflow =
        span.attributes.iter().any(|it| it.key.as_str() == "zeitlich.run.is_workflow");
    let operation = if is_workflow { "invoke_workflow" } else { "invoke_agent" };
    span.name = span.name.replacen("end_run", operation, 1).into();
    span.attributes.push(KeyValue::new("gen_ai.operation.name", operation));
    Some(span)
}
