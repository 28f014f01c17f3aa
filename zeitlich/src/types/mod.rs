//! The plain data that every layer shares. Most of it is stored.

mod access;
mod activity;
mod budget;
mod capabilities;
mod changes;
#[cfg_attr(not(feature = "testing"), allow(unreachable_pub, reason = "`testing` exports it"))]
mod clock;
mod context;
mod event;
mod exit;
mod flow_error;
mod fork_point;
mod form;
mod home;
pub(crate) mod id;
pub(crate) mod inbox;
pub(crate) mod journal;
pub mod message;
mod open_request;
mod pending;
mod request_error;
pub(crate) mod retry;
mod run_trace;
pub(crate) mod seen;
mod snapshot;
pub(crate) mod state_history;
mod store_error;
pub(crate) mod thread_state;
mod usage;

pub use access::Access;
pub use activity::Activity;
pub use budget::Budget;
pub(crate) use budget::Spent;
pub use capabilities::{Capabilities, Features};
pub use changes::{Applied, ChangeKind, Conflict, Diff, FileChange};
#[cfg_attr(not(feature = "testing"), allow(unreachable_pub))]
pub use clock::Clock;
pub use context::RunContext;
pub(crate) use context::is_setting;
pub use event::{Event, EventKind};
pub use exit::{Exit, Failure, FailureKind, Kept};
pub use flow_error::{FlowError, FlowErrorKind};
pub use fork_point::ForkPoint;
pub(crate) use home::Home;
pub use id::{RunId, SandboxId, ThreadId};
pub(crate) use open_request::Asks;
pub use open_request::OpenRequest;
pub use pending::{PendingItem, PendingKind};
pub use request_error::{RequestError, RequestErrorKind};
pub use retry::RetryPolicy;
pub(crate) use run_trace::RunTrace;
pub use snapshot::SandboxSnapshot;
pub(crate) use store_error::Remedy;
pub use store_error::{StoreError, StoreErrorKind};
pub use thread_state::{Task, TaskStatus};
pub use usage::Usage;
