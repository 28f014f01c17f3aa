//! What `tracing` alone cannot say. A span's identity travels as a W3C `traceparent`.

use opentelemetry::trace::{SpanContext, SpanId, TraceContextExt, TraceFlags, TraceId, TraceState};
use opentelemetry::{Array, Context, Value};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

/// None unless a subscriber exports it.
pub(super) fn id_of(span: &Span) -> Option<String> {
    write(&span.context())
}

/// The span that the caller is in, whether it was made with `tracing` or with OpenTelemetry.
pub(super) fn caller() -> Option<String> {
    id_of(&Span::current()).or_else(|| write(&Context::current()))
}

pub(super) fn set_parent(span: &Span, parent: &str) {
    if let Some(parent) = context_of(parent) {
        // This fails only where no subscriber exports the span.
        let _ = span.set_parent(parent);
    }
}

pub(super) fn set_list(span: &Span, name: &'static str, only: &'static str) {
    span.set_attribute(name, Value::Array(Array::String(vec![only.into()])));
}

/// Recording `otel.name` has no effect once the span has started.
pub(super) fn rename(span: &Span, name: String) {
    span.context().span().update_name(name);
}

fn write(context: &Context) -> Option<String> {
    let span = context.span();
    let it = Some(span.span_context()).filter(|it| it.is_valid())?;
    Some(format!("00-{}-{}-{:02x}", it.trace_id(), it.span_id(), it.trace_flags()))
}

pub(super) fn context_of(traceparent: &str) -> Option<Context> {
    let ["00", trace, span, flags] = traceparent.split('-').collect::<Vec<_>>()[..] else {
        return None;
    };
    let (trace, span) = (TraceId::from_hex(trace).ok()?, SpanId::from_hex(span).ok()?);
    let flags = TraceFlags::new(u8::from_str_radix(flags, 16).ok()?);
    let remote = SpanContext::new(trace, span, flags, true, TraceState::NONE);
    remote.is_valid().then(|| Context::new().with_remote_span_context(remote))
}
