//! Without the feature `opentelemetry`, a span has no identity beyond its process.

use tracing::Span;

pub(super) fn id_of(_: &Span) -> Option<String> {
    None
}

pub(super) fn caller() -> Option<String> {
    None
}

pub(super) fn set_parent(_: &Span, _: &str) {}

pub(super) fn set_list(_: &Span, _: &'static str, _: &'static str) {}

pub(super) fn rename(_: &Span, _: String) {}
