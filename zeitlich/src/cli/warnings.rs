//! Showing the library's warnings, which a program with no `tracing` subscriber would never see.

use std::fmt::{Debug, Write};

use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

use super::terminal;

pub(super) struct Warnings {
    /// The module whose warnings the command words itself.
    pub(super) except: Option<&'static str>,
}

impl Warnings {
    pub(super) fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(self) -> impl Layer<S> {
        let except = self.except.map(|module| (module, LevelFilter::OFF));
        ToStderr.with_filter(Targets::new().with_default(LevelFilter::WARN).with_targets(except))
    }
}

struct ToStderr;

impl<S: Subscriber> Layer<S> for ToStderr {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let (mut message, mut details) = (String::new(), String::new());
        event.record(&mut |field: &Field, value: &dyn Debug| {
            _ = match field.name() {
                "message" => write!(message, "{value:?}"),
                name => write!(details, "; {name}: {value:?}"),
            };
        });
        terminal::note(format_args!("warning: {message}{details}\n"));
    }
}
