//! Showing the library's warnings, which a program with no `tracing` subscriber would never see.

use std::fmt::{Debug, Write};

use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

use super::args::Command;
use super::terminal;

pub(super) struct Warnings {
    /// A command that follows a run tells of its waits for the store by itself.
    store_waits: LevelFilter,
}

impl Warnings {
    pub(super) fn of(command: &Command) -> Self {
        let is_unattended = matches!(command, Command::Worker { .. } | Command::Serve(_));
        Self { store_waits: if is_unattended { LevelFilter::WARN } else { LevelFilter::OFF } }
    }

    pub(super) fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(self) -> impl Layer<S> {
        let warnings = Targets::new().with_default(LevelFilter::WARN);
        ToStderr.with_filter(warnings.with_target("zeitlich::store::retry", self.store_waits))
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
