//! How long a tool waits for a command.

use std::time::Duration;

use super::within;
use crate::tool::ToolError;

const DEFAULT_SECONDS: usize = 120;
pub(super) const MAX_SECONDS: usize = 1800;
/// Longer than any command, so that the command's time-out comes first and its output is kept.
pub(super) const CALL_TIMEOUT: Duration = Duration::from_secs(MAX_SECONDS as u64 + 60);

pub(super) fn seconds_to_wait(asked: Option<usize>) -> Result<usize, ToolError> {
    within("timeout_seconds", asked.unwrap_or(DEFAULT_SECONDS), 1..=MAX_SECONDS)
}
