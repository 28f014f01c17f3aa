//! Durable AI agents whose sandbox needs are checked by the compiler.
//!
//! Declare tools with [`#[tool]`](macro@tool), agents with [`agent!`](macro@agent) and
//! [`subagent!`], code around them with [`#[workflow]`](macro@workflow), and sandbox providers with
//! [`#[sandbox_provider]`](sandbox_provider). Register them on a [`Runtime`], which runs them so
//! that they survive crashes. Most programs import the [`prelude`].
//!
//! | Feature | Adds | Default |
//! |---|---|---|
//! | `sqlite` | the embedded engine | yes |
//! | `anthropic`, `openai`, `openai-responses` | those clients in [`model`] | yes |
//! | `gemini`, `bedrock` | the other clients | |
//! | `vertex` | Google's default credentials, for Claude and Gemini on Vertex AI | |
//! | `http-model` | the clients' transport, for a service of your own | yes |
//! | `local` | the providers in [`sandbox`] | yes |
//! | `tools` | `tool::builtin` | yes |
//! | `skills` | loading a [`skill`] from `SKILL.md` | yes |
//! | `schedules` | starting runs by a cron line | yes |
//! | `prices` | the list prices of models | yes |
//! | `postgres` | PostgreSQL as the store of either engine | |
//! | `temporal`, `redis`, `s3` | the Temporal engine, Redis as its store, and that store's cold tier | |
//! | `e2b`, `daytona`, `bedrock-code-interpreter`, `bedrock-runtime` | the hosted providers in [`sandbox`] | |
//! | `import` | reading the threads of the TypeScript package | |
//! | `mcp` | the tools of MCP servers | |
//! | `server` | the HTTP API and the inspector | |
//! | `opentelemetry` | one trace for a run, across processes | |
//! | `cli` | the command line | |
//! | `testing` | a scripted model, fake providers, a crash test, replays and conformance suites | |
//!
//! # Outside the promise of compatibility
//!
//! A later release may change these:
//!
//! - What the macros expand to, and every item that is hidden from these pages.
//! - The versions that the feature `opentelemetry` works with, now `opentelemetry` 0.33 and
//!   `tracing-opentelemetry` 0.34. A program with other versions gets no joined traces.
//! - The names that `Archive::setting` takes, apart from those that start with `AWS_`.
//! - The conformance suites, which gain checks.
//! - Which other features `cli` turns on. Name each feature whose items you use.
//! - The oldest Rust version that works, which stays at least six months old.

#![cfg_attr(docsrs, feature(doc_cfg))]

// Lets the library use its own macros, which name it `::zeitlich`.
extern crate self as zeitlich;

// Hidden from rustdoc alone, or the compiler would spell this path out in its errors.
#[cfg_attr(doc, doc(hidden))]
pub mod __private;
pub mod agent;
#[cfg(feature = "cli")]
pub mod cli;
// In a build without an engine, nothing calls the five modules that run agents.
#[cfg_attr(not(any(feature = "sqlite", feature = "temporal")), allow(dead_code, unused_imports))]
mod engine;
mod error;
#[cfg_attr(not(any(feature = "sqlite", feature = "temporal")), allow(dead_code))]
mod execution;
pub mod hook;
#[cfg(feature = "import")]
pub mod import;
#[cfg(feature = "mcp")]
pub mod mcp;
pub mod model;
pub mod prelude;
#[cfg_attr(not(any(feature = "sqlite", feature = "temporal")), allow(dead_code))]
mod runtime;
pub mod sandbox;
#[cfg(feature = "server")]
pub mod server;
#[cfg_attr(not(any(feature = "sqlite", feature = "temporal")), allow(dead_code, unused_imports))]
mod session;
pub mod skill;
#[cfg_attr(not(any(feature = "sqlite", feature = "temporal")), allow(dead_code, unused_imports))]
mod store;
#[cfg(feature = "testing")]
pub mod testing;
pub mod tool;
mod types;
mod util;
pub mod workflow;

#[cfg(feature = "temporal")]
pub use engine::temporal::{StepLimits, StoreSettings, Temporal};
pub use error::Error;
pub use execution::fit::ProblemKind;
pub use execution::registry::{Purpose, RunLabels};
pub use execution::request::RunRequest;
#[cfg(feature = "opentelemetry")]
pub use execution::trace::WholeRuns;
#[cfg(feature = "sqlite")]
pub use runtime::Embedded;
pub use runtime::{
    AgentInfo, Check, Configuration, Description, Feed, JobInfo, KeptInfo, Outcome, Problem, Prune,
    Pruned, Recording, Recovery, Resumed, RunFilter, RunHandle, RunInfo, RunStatus, Runtime,
    RuntimeBuilder, SentMessage, Thread, ThreadFilter, ThreadInfo, Update, journal,
};
pub use schemars;
pub use serde;
pub use serde_json;
#[cfg(feature = "postgres")]
pub use store::postgres::Copied;
#[cfg(feature = "postgres")]
pub use store::postgres::Postgres;
#[cfg(feature = "s3")]
pub use store::redis::Archive;
#[cfg(feature = "redis")]
pub use store::redis::Redis;
pub use types::{
    Applied, ChangeKind, Conflict, Decision, DecisionInfo, Diff, Event, EventKind, Exit, Failure,
    FailureKind, FileChange, ForkPoint, Kept, OpenRequest, PendingItem, PendingKind, RequestError,
    RequestErrorKind, RetryPolicy, RunContext, RunId, SandboxId, Spending, StoreError,
    StoreErrorKind, Task, TaskStatus, TenantBudget, ThreadId, Usage, Verdict, message,
};
#[doc = include_str!("../docs/agent.md")]
pub use zeitlich_macros::agent;
#[doc = include_str!("../docs/sandbox_provider.md")]
pub use zeitlich_macros::sandbox_provider;
#[doc = include_str!("../docs/sandbox_slot.md")]
pub use zeitlich_macros::sandbox_slot;
#[doc = include_str!("../docs/subagent.md")]
pub use zeitlich_macros::subagent;
#[doc = include_str!("../docs/tool.md")]
pub use zeitlich_macros::tool;
#[doc = include_str!("../docs/workflow.md")]
pub use zeitlich_macros::workflow;
