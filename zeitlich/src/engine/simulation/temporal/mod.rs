//! Temporal's part around the real activities: its server, the workflow and a client.
//!
//! The real workflow runs only in the SDK's worker, so [`workflow`] hands steps out as that does.

mod attempts;
mod client;
mod server;
mod workflow;

use std::time::Duration;

pub(super) use attempts::Attempts;
pub(super) use server::Server;

/// How long a worker may be silent in an activity that is no step.
pub(super) const CONTROL_HEARTBEAT: Duration = Duration::from_secs(5);
