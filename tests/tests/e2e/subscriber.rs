//! The one `tracing` subscriber of this process, which keeps the spans and logs of all tests.

use std::fmt::{Debug, Write};
use std::sync::{LazyLock, Mutex};

use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::trace::{InMemorySpanExporter, SdkTracerProvider};
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, SubscriberExt};

/// Forcing it installs the subscriber.
pub static EXPORTER: LazyLock<InMemorySpanExporter> = LazyLock::new(|| {
    let exporter = InMemorySpanExporter::default();
    let provider = SdkTracerProvider::builder().with_simple_exporter(exporter.clone()).build();
    let spans = tracing_opentelemetry::layer().with_tracer(provider.tracer("test"));
    let targets = Targets::new().with_targets([("zeitlich", Level::INFO), ("e2e", Level::INFO)]);
    let subscriber = tracing_subscriber::registry().with(spans).with(Logs(())).with(targets);
    tracing::subscriber::set_global_default(subscriber).unwrap();
    // Another test may have reached a span while there was no subscriber yet.
    tracing::callsite::rebuild_interest_cache();
    exporter
});

static LINES: Mutex<Vec<(Level, String)>> = Mutex::new(Vec::new());

/// What the library has logged.
pub struct Logs(());

impl Logs {
    pub fn start() -> Self {
        LazyLock::force(&EXPORTER);
        Self(())
    }

    /// The levels of the lines that have `text` in their message or in a field.
    pub fn levels_of(&self, text: &str) -> Vec<Level> {
        let lines = LINES.lock().unwrap();
        lines.iter().filter(|(_, line)| line.contains(text)).map(|(level, _)| *level).collect()
    }
}

impl<S: Subscriber> Layer<S> for Logs {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = String::new();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            write!(line, "{field}={value:?} ").unwrap();
        });
        LINES.lock().unwrap().push((*event.metadata().level(), line));
    }
}
