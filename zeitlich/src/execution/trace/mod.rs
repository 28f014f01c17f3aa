//! Spans by the OpenTelemetry conventions for generative AI. `docs/traces.md` lists them.

mod content;
#[cfg(feature = "opentelemetry")]
mod otel;
#[cfg(not(feature = "opentelemetry"))]
#[path = "no_otel.rs"]
mod otel;
mod run;
mod steps;
#[cfg(feature = "opentelemetry")]
mod whole;

pub(crate) use run::{RunSpan, begin};
use tracing::Span;
#[cfg(feature = "opentelemetry")]
pub use whole::WholeRuns;

use crate::types::Usage;

/// The target of every span.
pub(crate) const TARGET: &str = "zeitlich::trace";

/// A span of the run `$run`, below the `tracing` span `$parent` if there is one. With no subscriber
/// none of its arguments is evaluated.
macro_rules! span {
    ($parent:expr, $run:expr, $name:literal, $($fields:tt)*) => {
        tracing::info_span!(
            target: $crate::execution::trace::TARGET,
            parent: $parent,
            $name,
            $($fields)*,
            "gen_ai.agent.name" = $run.agent(),
            "gen_ai.conversation.id" = $run.thread_id().as_str(),
            "zeitlich.run.id" = $run.run_id().as_str(),
            "gen_ai.usage.input_tokens" = tracing::field::Empty,
            "gen_ai.usage.output_tokens" = tracing::field::Empty,
            "gen_ai.usage.reasoning.output_tokens" = tracing::field::Empty,
            "zeitlich.cost_usd" = tracing::field::Empty,
            "error.type" = tracing::field::Empty,
            "otel.status_code" = tracing::field::Empty,
            "otel.status_description" = tracing::field::Empty,
        )
    };
}
use span;

fn record_usage(span: &Span, usage: Usage) {
    let input = usage.total_tokens().saturating_sub(usage.output_tokens);
    record_count(span, "gen_ai.usage.input_tokens", input);
    record_count(span, "gen_ai.usage.output_tokens", usage.output_tokens);
    record_count(span, "gen_ai.usage.reasoning.output_tokens", usage.reasoning_tokens);
    span.record("zeitlich.cost_usd", usage.cost_usd());
    // Only a `chat` has these fields.
    record_count(span, "gen_ai.usage.cache_read.input_tokens", usage.cache_read_tokens);
    record_count(span, "gen_ai.usage.cache_write.input_tokens", usage.cache_write_tokens);
}

fn record_count(span: &Span, name: &str, count: u64) {
    // An unsigned number would be exported as text.
    span.record(name, i64::try_from(count).unwrap_or(i64::MAX));
}

/// A message can quote a prompt or a result, so it counts as content.
fn record_error(span: &Span, kind: &str, message: Option<&dyn std::fmt::Display>) {
    span.record("error.type", kind);
    match message {
        Some(message) => {
            span.record("otel.status_description", content::text(&message.to_string()))
        }
        None => span.record("otel.status_code", "error"),
    };
}

/// `ContextOverflow` as `context_overflow`.
fn name_of(kind: impl std::fmt::Debug) -> String {
    let mut name = String::new();
    for entry in format!("{kind:?}").chars() {
        name.extend((entry.is_uppercase() && !name.is_empty()).then_some('_'));
        name.push(entry.to_ascii_lowercase());
    }
    name
}
