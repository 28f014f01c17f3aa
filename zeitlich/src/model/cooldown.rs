use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;

use super::{ModelError, ModelErrorKind};
use crate::types::retry::LONGEST_RETRY_AFTER;
use crate::util::sync::lock;

/// A time in which a model is left alone, by all the runs that share it.
#[derive(Debug, Default)]
pub(super) struct Cooldown(Mutex<Option<Instant>>);

impl Cooldown {
    pub(super) fn extend(&self, wait: Duration) {
        let mut end = lock(&self.0);
        *end = (*end).max(Some(Instant::now() + wait.min(LONGEST_RETRY_AFTER)));
    }

    pub(super) fn left(&self) -> Option<Duration> {
        let end = (*lock(&self.0))?;
        end.checked_duration_since(Instant::now()).filter(|left| !left.is_zero())
    }

    /// Fails in the name of `model` if more than `longest_wait` is left.
    pub(super) fn check(&self, model: &str, longest_wait: Duration) -> Result<(), ModelError> {
        let Some(left) = self.left().filter(|left| *left > longest_wait) else { return Ok(()) };
        let message = format!("{model} has asked for a pause; try again later");
        Err(ModelError::new(ModelErrorKind::Transient, message).with_retry_after(left))
    }
}
