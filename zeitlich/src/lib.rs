//! Durable AI agents whose sandbox needs are checked by the compiler.
//!
//! Declare tools with [`#[tool]`](macro@tool), agents with [`agent!`](macro@agent) and
//! [`subagent!`], code around them with [`#[workflow]`](macro@workflow), and sandbox providers with
//! [`#[sandbox_provider]`](sandbox_provider). Register them on a [`Runtime`], which runs them so
//! that they survive crashes. Most programs import the [`prelude`].
//!
//! # A first program
//!
//! This one needs no key, because a scripted model from the feature `testing` gives the replies.
//!
//! ```
//! use zeitlich::Embedded;
//! use zeitlich::prelude::*;
//! use zeitlich::serde_json::json;
//! use zeitlich::testing::{Answer, ScriptedModel};
//!
//! /// Looks up the price of an item, in cents.
//! #[tool(idempotent)]
//! async fn price(item: String) -> u32 {
//!     if item == "tea" { 350 } else { 420 }
//! }
//!
//! agent! { Clerk { system: "You answer questions about prices.", tools: [price] } }
//!
//! #[tokio::main]
//! async fn main() -> Result<(), zeitlich::Error> {
//!     let model = ScriptedModel::new([
//!         Answer::call("price", json!({"item": "tea"})),
//!         Answer::text("A tea is 350 cents."),
//!     ]);
//!     let builder = Runtime::builder().model(model).agent::<Clerk>();
//!     let runtime = builder.embedded(Embedded::in_memory()).await?;
//!
//!     let outcome = runtime.run::<Clerk>("How much is a tea?").await?;
//!     assert_eq!(outcome.into_output()?, "A tea is 350 cents.");
//!     runtime.shut_down().await;
//!     Ok(())
//! }
//! ```
//!
//! A real program takes a client from [`model`], such as `Anthropic::from_env(name)?`. It also
//! gives `embedded` the path of a SQLite file, so that its runs outlive the process.
//!
//! # The main types
//!
//! A *thread* is a list of messages and one state. A *run* is one agent working on one thread,
//! from a prompt to an exit.
//!
//! | Type | What it is |
//! |---|---|
//! | [`RuntimeBuilder`] | collects agents, models and sandbox providers, and chooses the engine |
//! | [`Runtime`] | starts, resumes, cancels and reads runs |
//! | [`RunRequest`] | a prompt, with the run's id, thread, context and limits |
//! | [`RunHandle`] | a run that has started; it gives each [`Event`], and then the outcome |
//! | [`Outcome`] | what came of a run: its [`Exit`], its output and its [`Usage`] |
//! | [`PendingItem`] | what a run waits for, such as a [`Decision`] |
//! | [`RunInfo`], [`Thread`] | a run and a thread as they are stored |
//! | [`Flow`](workflow::Flow) | gives a workflow its durable steps |
//! | [`Error`] | why a call failed; how a run went is in its exit instead |
//!
//! # Recipes
//!
//! Where a recipe takes a runtime, its agent was added with [`RuntimeBuilder::agent`].
//!
//! ## Give an agent a tool
//!
//! The model reads the function's doc comment and its parameters. It also reads an error, and the
//! run goes on.
//!
//! ```
//! use zeitlich::prelude::*;
//!
//! /// Tells where an order is.
//! #[tool(idempotent)]
//! async fn track(order: u32) -> Result<String, ToolError> {
//!     match order {
//!         17 => Ok("in the van".to_owned()),
//!         _ => Err(ToolError::new("There is no such order.")),
//!     }
//! }
//!
//! agent! { Support { system: "You find parcels.", tools: [track] } }
//!
//! async fn ask(runtime: &Runtime) -> Result<String, zeitlich::Error> {
//!     runtime.run::<Support>("Where is order 17?").await?.into_output()
//! }
//! ```
//!
//! ## Wait for approval
//!
//! A call of a tool with `approval` waits for a person. The run then returns
//! [`Exit::WaitingForInput`]. Another process can [approve](Runtime::approve) or
//! [deny](Runtime::deny) the call later.
//!
//! ```
//! use zeitlich::prelude::*;
//!
//! /// Pays money back.
//! #[tool(approval)]
//! async fn refund(cents: u32) -> String {
//!     format!("paid {cents}")
//! }
//!
//! agent! { Support { system: "You handle complaints.", tools: [refund] } }
//!
//! async fn complain(runtime: &Runtime) -> Result<(), zeitlich::Error> {
//!     let waiting = runtime.run::<Support>("It arrived broken.").await?;
//!     if let Some(item) = waiting.pending.first() {
//!         println!("approving {} with {}", item.tool, item.arguments);
//!         let run = runtime.approve(&waiting.run_id, &item.id).await?;
//!         println!("{}", run.outcome().await?.exit);
//!     }
//!     Ok(())
//! }
//! ```
//!
//! ## Go on after a crash
//!
//! Call [`Runtime::resume_all`] when the program starts. A stored reply or result is not asked for
//! again. An interrupted call runs again only if its tool is `idempotent`.
//!
//! ```
//! async fn go_on(runtime: &zeitlich::Runtime) -> Result<(), zeitlich::Error> {
//!     let resumed = runtime.resume_all().await?;
//!     for (run, error) in resumed.failures {
//!         eprintln!("{run} cannot go on here: {error}");
//!     }
//!     for run in resumed.handles {
//!         println!("{}", run.outcome().await?.exit);
//!     }
//!     Ok(())
//! }
//! ```
//!
//! A server calls [`Runtime::recover`], which also takes over from processes that die later.
//!
//! ## Stream text
//!
//! [`Runtime::start`] gives a handle, which has the run's events. After
//! [`EventKind::DiscardText`], the reply starts again.
//!
//! ```
//! use zeitlich::prelude::*;
//!
//! agent! { Writer { system: "You write short stories." } }
//!
//! async fn stream(runtime: &Runtime) -> Result<String, zeitlich::Error> {
//!     let mut run = runtime.start::<Writer>("One about a lighthouse.").await?;
//!     while let Some(event) = run.next_event().await {
//!         match event.kind {
//!             EventKind::Text(text) => print!("{text}"),
//!             EventKind::DiscardText => println!(" [retrying]"),
//!             _ => {}
//!         }
//!     }
//!     run.outcome().await?.into_output()
//! }
//! ```
//!
//! ## Get a typed answer
//!
//! An agent with an `output` is asked for JSON of that type. An answer that does not parse goes
//! back to the model with the reason. The derives need `serde` and `schemars` 1 as dependencies.
//!
//! ```
//! use zeitlich::prelude::*;
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Invoice {
//!     number: String,
//!     cents: u64,
//! }
//!
//! agent! { Extractor { system: "You read invoices.", output: Invoice } }
//!
//! async fn read(runtime: &Runtime, text: &str) -> Result<Invoice, zeitlich::Error> {
//!     runtime.run::<Extractor>(text).await?.into_output()
//! }
//! ```
//!
//! ## Work in a sandbox
//!
//! An agent names the type of its provider, and the builder gets a value of that type. The agent
//! does not compile if it needs something that the provider cannot do.
//!
//! ```
//! use zeitlich::prelude::*;
//!
//! agent! {
//!     Analyst {
//!         system: "You work out answers with files and commands.",
//!         tools: [FileRead, FileWrite, Bash],
//!         sandbox: Local,
//!     }
//! }
//!
//! async fn analyse(model: Anthropic) -> Result<String, zeitlich::Error> {
//!     let builder = Runtime::builder().model(model).provider(Local::new("sandboxes"));
//!     let runtime = builder.agent::<Analyst>().embedded("runs.db").await?;
//!     runtime.run::<Analyst>("Add up the primes below 100.").await?.into_output()
//! }
//! ```
//!
//! # Features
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
