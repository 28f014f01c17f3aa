//! Subagents as durable child runs.

mod calls;
mod cancellation;
mod failures;
mod threads;
mod working_time;
