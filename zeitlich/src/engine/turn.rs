//! Keeps the queue's order among runs that are read side by side.

use std::time::Duration;

use tokio_util::sync::{CancellationToken, DropGuard};

/// The run ahead may be slow to get its configuration.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// A run's place in a line. Dropping it lets the next run go.
pub(crate) struct Turn {
    ahead: Option<CancellationToken>,
    _passed: DropGuard,
}

/// Gives out turns, each behind the last.
#[derive(Default)]
pub(crate) struct Line(Option<CancellationToken>);

impl Line {
    pub(crate) fn join(&mut self) -> Turn {
        let passed = CancellationToken::new();
        Turn { ahead: self.0.replace(passed.clone()), _passed: passed.drop_guard() }
    }
}

impl Turn {
    #[cfg_attr(not(feature = "sqlite"), allow(dead_code))]
    pub(crate) async fn come(&self) {
        if let Some(ahead) = &self.ahead {
            let _ = tokio::time::timeout(LONGEST_WAIT, ahead.cancelled()).await;
        }
    }
}
