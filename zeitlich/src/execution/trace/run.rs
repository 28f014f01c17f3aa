//! The span of a run, which may outlive the process that opened it.
//!
//! `invoke_agent` is opened once, by whoever stores the run, and its identity is stored with the
//! run. Every later span is its child, in whichever process. A span cannot be reopened, so a run
//! that ends elsewhere reports how in `end_run`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use tracing::Span;
use tracing::field::Empty;

use super::{name_of, otel, record_error, record_usage, span};
use crate::session::Session;
use crate::store::{RunInput, RunRecord};
use crate::types::{RunContext, RunTrace};
use crate::util::time::timestamp;

/// Whether this process's exporter holds back an `invoke_agent` that lacks its run's end.
pub(super) static HOLDS_BACK: AtomicBool = AtomicBool::new(false);

/// Opens the span of a run that is about to be stored, below its parent's or else the caller's.
pub(crate) fn begin(run: &mut RunRecord, parent: Option<&RunSpan>) {
    let (operation, run) = (operation(&run.session), &mut run.input);
    let context = &run.context;
    let (above, parent) = match parent {
        Some(parent) => (parent.open.id(), Some(parent.id.to_string())),
        // A `tracing` child would keep the caller's span from being exported until the run ends.
        None => otel::caller().map_or_else(|| (Span::current().id(), None), |id| (None, Some(id))),
    };
    let span = span!(
        above.clone(),
        context,
        "invoke_agent",
        "otel.name" = format!("{operation} {}", context.agent()),
        "gen_ai.operation.name" = operation,
        "zeitlich.run.exit" = Empty,
        "zeitlich.run.turns" = Empty,
        "zeitlich.span.whole" = Empty
    );
    if let (None, Some(parent)) = (above, &parent) {
        otel::set_parent(&span, parent);
    }
    let own = otel::id_of(&span);
    let is_exported = own.is_some() && !HOLDS_BACK.load(Ordering::Relaxed);
    run.trace = RunTrace { parent, own, is_exported, open: Some(span) };
}

/// What makes the spans of one run in this process.
#[derive(Clone)]
pub(crate) struct RunSpan {
    /// Disabled unless this process opened it.
    pub(super) open: Span,
    id: Arc<str>,
    /// Set if `end_run` may stand in for `invoke_agent`: that one's parent, or nothing.
    stands_in_below: Option<Arc<str>>,
    started_at: SystemTime,
    pub(crate) run: Arc<RunContext>,
    pub(super) with_content: bool,
}

impl RunSpan {
    /// Takes the open span out of `record`, so that it closes with this.
    pub(crate) fn take(record: &mut RunRecord, with_content: bool) -> Self {
        let RunInput { trace, nonce, context, .. } = &mut record.input;
        let RunTrace { parent, own, is_exported, open } = trace;
        let id = own.clone().unwrap_or_else(|| made_up(parent.as_deref(), nonce));
        Self {
            open: open.take().unwrap_or_else(Span::none),
            id: id.into(),
            stands_in_below: (!*is_exported).then(|| parent.as_deref().unwrap_or_default().into()),
            started_at: record.started_at,
            run: Arc::new(context.clone()),
            with_content,
        }
    }

    /// Makes a span that was made with `self.open` as its parent a child of the run in any process.
    pub(super) fn adopt(&self, span: Span) -> Span {
        if self.open.is_disabled() && !span.is_disabled() {
            otel::set_parent(&span, &self.id);
        }
        span
    }

    /// Reports the exit of a run, if this process has just brought it to a stop.
    pub(crate) fn stopped(&self, session: &Session) {
        // A field that is recorded twice is exported twice.
        if session.stop_reason().is_none() {
            return;
        }
        if !self.open.is_disabled() {
            self.open.record("zeitlich.span.whole", session.has_ended());
            self.record_exit(&self.open, session);
        } else if session.has_ended() {
            let span = span!(
                None::<tracing::Id>,
                self.run,
                "end_run",
                "otel.name" = format!("end_run {}", self.run.agent()),
                "zeitlich.run.exit" = Empty,
                "zeitlich.run.turns" = Empty,
                "zeitlich.run.started_at" = timestamp(self.started_at),
                "zeitlich.span.stands_in_below" = self.stands_in_below.as_deref(),
                "zeitlich.run.is_workflow" = session.plan().is_workflow.then_some(true)
            );
            self.record_exit(&self.adopt(span), session);
        }
    }

    /// Reports the exit of a run that this process opened, and workers have brought to a stop.
    #[cfg(feature = "temporal")]
    pub(crate) fn followed(&self, session: &Session) {
        self.record_exit(&self.open, session);
    }

    fn record_exit(&self, span: &Span, session: &Session) {
        if span.is_disabled() {
            return;
        }
        let Some(exit) = session.stop_reason() else { return };
        span.record("zeitlich.run.exit", exit.reason());
        span.record("zeitlich.run.turns", i64::from(session.turns()));
        record_usage(span, session.usage());
        if let Some(failure) = exit.failure() {
            record_error(span, &name_of(failure.kind()), self.with_content.then_some(failure));
        }
    }
}

fn operation(session: &Session) -> &'static str {
    if session.plan().is_workflow { "invoke_workflow" } else { "invoke_agent" }
}

/// An identity that every process arrives at, for a run that was started without one.
fn made_up(parent: Option<&str>, nonce: &str) -> String {
    let part = |at| parent.and_then(|it| it.split('-').nth(at));
    let (trace, span, flags) = (part(1).unwrap_or(nonce), nonce.get(..16), part(3).unwrap_or("01"));
    format!("00-{trace}-{}-{flags}", span.unwrap_or_default())
}
