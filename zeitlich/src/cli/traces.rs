//! Exporting spans by OTLP, if the usual variables ask for that.

use std::collections::HashMap;

use opentelemetry::context::FutureExt;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::Level;
use tracing_subscriber::Registry;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Layer, SubscriberExt};

use super::terminal;
use super::warnings::Warnings;
use crate::WholeRuns;

/// The target of the library's spans.
const TARGET: &str = "zeitlich::trace";

/// Exports the spans of all runs by OTLP while `work` goes on, as the `OTEL_*` variables say, and
/// then sends those that are still waiting. The commands do this by themselves.
///
/// It sets the process's `tracing` subscriber, so it works once. Without those variables, or if
/// there is a subscriber, it only does `work`. A fault in exporting is a warning on stderr.
pub async fn with_traces<T>(work: impl Future<Output = T>) -> T {
    subscribed(work, None).await
}

/// [`with_traces`], with a subscriber that also shows `warnings`.
pub(super) async fn subscribed<T>(work: impl Future<Output = T>, warnings: Option<Warnings>) -> T {
    let warn = |problem: &str| {
        terminal::note(format_args!("warning: traces are not exported: {problem}\n"))
    };
    let provider = start().unwrap_or_else(|problem| {
        warn(problem);
        None
    });
    if provider.is_some() || warnings.is_some() {
        let layers = tracing_subscriber::registry().with(provider.as_ref().map(spans));
        let layers = layers.with(warnings.map(Warnings::layer));
        // What other crates log is not known to be free of keys.
        let only_ours = Targets::new().with_target("zeitlich::", Level::WARN);
        let only_ours = only_ours.with_targets(provider.as_ref().map(|_| (TARGET, Level::INFO)));
        // A program with a subscriber of its own gets the spans and the warnings there.
        _ = tracing::subscriber::set_global_default(layers.with(only_ours));
    }
    let Some(provider) = provider else { return work.await };
    let header = variable("TRACEPARENT").map(|value| ("traceparent".to_owned(), value));
    let caller = TraceContextPropagator::new().extract(&HashMap::<_, _>::from_iter(header));
    let result = work.with_context(caller).await;
    // The cause would show the address, which may hold a password.
    let flush = move || provider.force_flush().and(provider.shutdown());
    if !matches!(tokio::task::spawn_blocking(flush).await, Ok(Ok(()))) {
        warn("the collector did not take them; check OTEL_EXPORTER_OTLP_ENDPOINT and its headers");
    }
    result
}

pub(super) fn wants_content() -> bool {
    variable("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT")
        .is_some_and(|it| ["true", "span_only", "span_and_event"].contains(&it.as_str()))
}

fn start() -> Result<Option<SdkTracerProvider>, &'static str> {
    let is_wanted = match variable("OTEL_TRACES_EXPORTER") {
        Some(exporters) => exporters.split(',').any(|it| it.trim() == "otlp"),
        None => otlp("ENDPOINT").is_some(),
    };
    if !is_wanted
        || variable("OTEL_SDK_DISABLED").as_deref() == Some("true")
        || tracing::dispatcher::has_been_set()
    {
        return Ok(None);
    }
    let protocol = match otlp("PROTOCOL").as_deref() {
        None | Some("http/protobuf") => Protocol::HttpBinary,
        Some("http/json") => Protocol::HttpJson,
        Some(_) => return Err("set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf or http/json"),
    };
    let exporter = SpanExporter::builder().with_http().with_protocol(protocol).build();
    let exporter =
        exporter.map_err(|_| "check OTEL_EXPORTER_OTLP_ENDPOINT, and ask for no compression")?;
    let is_named = variable("OTEL_SERVICE_NAME").is_some()
        || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|it| it.contains("service.name="));
    let resource = Resource::builder();
    let resource = if is_named { resource } else { resource.with_service_name("zeitlich") };
    let provider = SdkTracerProvider::builder()
        .with_resource(resource.build())
        .with_batch_exporter(WholeRuns::install(exporter))
        .build();
    Ok(Some(provider))
}

fn spans(provider: &SdkTracerProvider) -> impl Layer<Registry> + use<> {
    tracing_opentelemetry::layer()
        .with_tracer(provider.tracer("zeitlich"))
        .with_location(false)
        .with_threads(false)
        .with_target(false)
        .with_tracked_inactivity(false)
        .with_filter(Targets::new().with_target(TARGET, Level::INFO))
}

/// A setting for traces, or else the one for all signals.
fn otlp(setting: &str) -> Option<String> {
    let of = |signal| variable(&format!("OTEL_EXPORTER_OTLP_{signal}{setting}"));
    of("TRACES_").or_else(|| of(""))
}

/// In lower case. One that is set to nothing counts as unset.
fn variable(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_lowercase()).filter(|it| !it.is_empty())
}
