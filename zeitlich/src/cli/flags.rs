//! The flags of the commands that start runs, and those that all commands share.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::access::{AccessFlags, EnvFlag};
use super::allow::Pattern;
use super::hosted::SandboxChoice;
use super::models::ModelChoice;
use super::tuning::Tuning;
use crate::sandbox::ShellKind;

/// Where runs are kept, and what drives them.
#[derive(clap::Args)]
#[command(next_help_heading = "Engine")]
pub(super) struct EngineFlags {
    #[command(flatten)]
    pub(super) database: DatabaseFlags,
    /// Keeps runs and threads apart from those of other namespaces
    #[arg(long, global = true, env = "ZEITLICH_NAMESPACE", value_name = "NAME")]
    pub(super) namespace: Option<String>,
    /// How many requests this process sends to each --model at once
    #[arg(
        long,
        global = true,
        env = "ZEITLICH_MAX_REQUESTS",
        value_name = "N",
        default_value = "64"
    )]
    pub(super) max_requests: NonZeroUsize,
    #[command(flatten)]
    pub(super) servers: ServerFlags,
}

/// Not `Debug`, since the URL of PostgreSQL may hold a password.
#[derive(Clone, clap::Args)]
pub(super) struct DatabaseFlags {
    /// The SQLite file, or a postgres:// URL; put a URL with a password in the variable
    /// [default: a file in your data directory]
    #[arg(
        long,
        global = true,
        env = "ZEITLICH_DB",
        hide_env_values = true,
        value_name = "FILE|URL"
    )]
    pub(super) db: Option<PathBuf>,
    /// The schema in PostgreSQL that has the tables [default: zeitlich]
    #[arg(long, global = true, env = "ZEITLICH_SCHEMA", value_name = "NAME")]
    pub(super) schema: Option<String>,
    /// How many connections to PostgreSQL to open at most [default: 10]
    #[arg(long, global = true, env = "ZEITLICH_CONNECTIONS", value_name = "N")]
    pub(super) connections: Option<NonZeroUsize>,
    /// Where the coding agent's sandboxes go, on PostgreSQL [default: in your data directory]
    #[arg(long, global = true, env = "ZEITLICH_FILES", value_name = "DIR")]
    pub(super) files: Option<PathBuf>,
    /// How long this process may be frozen before another can take its runs
    /// [default: 30s on SQLite, 10s on PostgreSQL, and 5s on Temporal]
    #[arg(long, global = true, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub(super) lease: Option<Duration>,
    /// How many runs this process works on at once; further ones are queued
    /// [default: all that it starts, and 100 from the queue]
    #[arg(long, global = true, env = "ZEITLICH_RUNS_PER_PROCESS", value_name = "N")]
    pub(super) runs_per_process: Option<u32>,
    /// How many runs of one namespace all processes work on at once [default: no limit]
    #[arg(long, global = true, env = "ZEITLICH_RUNS_PER_NAMESPACE", value_name = "N")]
    pub(super) runs_per_namespace: Option<NonZeroU32>,
}

/// Not `Debug`, since the URL of Redis may hold a password.
#[derive(clap::Args)]
pub(super) struct ServerFlags {
    /// Runs on the Temporal server at HOST:PORT; needs --db postgres://… or --redis
    #[arg(long, global = true, env = "ZEITLICH_TEMPORAL", value_name = "ADDRESS")]
    pub(super) temporal: Option<String>,
    /// Where runs and threads are kept on Temporal; put a URL with a password in the variable
    #[arg(long, global = true, env = "ZEITLICH_REDIS", hide_env_values = true, value_name = "URL")]
    pub(super) redis: Option<String>,
    /// Moves idle threads from Redis to s3://BUCKET/PREFIX
    #[arg(long, global = true, env = "ZEITLICH_ARCHIVE", value_name = "URL")]
    pub(super) archive: Option<String>,
    #[command(flatten)]
    pub(super) store: StoreFlags,
    /// The Temporal queue to start runs on and to take steps from [default: zeitlich]
    #[arg(long, global = true, env = "ZEITLICH_TASK_QUEUE", value_name = "NAME")]
    pub(super) task_queue: Option<String>,
    /// This machine's name, for the runs whose files are on its disk [default: from its host name]
    #[arg(long, global = true, env = "ZEITLICH_MACHINE", value_name = "NAME")]
    pub(super) machine: Option<String>,
    /// Declares that this machine has the files of all others, at the same paths
    #[arg(long, global = true, env = "ZEITLICH_SHARED_DISK", value_parser = clap::builder::FalseyValueParser::new())]
    pub(super) shared_disk: bool,
}

/// How Redis and the archive are used.
#[derive(clap::Args)]
#[cfg_attr(not(feature = "temporal"), allow(dead_code))]
pub(super) struct StoreFlags {
    /// How long Redis keeps idle threads and ended runs, such as 30d [default: never]
    #[arg(long, global = true, env = "ZEITLICH_EXPIRY", value_name = "TIME", value_parser = expiry)]
    pub(super) expiry: Option<Expiry>,
    /// Uses a Redis that keeps no log, or that evicts
    #[arg(
        long,
        global = true,
        env = "ZEITLICH_ACCEPT_DATA_LOSS",
        value_parser = clap::builder::FalseyValueParser::new()
    )]
    pub(super) accept_data_loss: bool,
    /// Makes this command's --expiry and --archive those that all processes must have
    #[arg(long, global = true)]
    pub(super) change_settings: bool,
    /// Takes the --archive from the Redis that it belongs to, as after the loss of that
    #[arg(long, global = true)]
    pub(super) take_over_archive: bool,
}

/// None is never.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "temporal"), allow(dead_code))]
pub(super) struct Expiry(pub(super) Option<Duration>);

fn expiry(text: &str) -> Result<Expiry, &'static str> {
    match text.trim() {
        "" | "never" => Ok(Expiry(None)),
        time => match humantime::parse_duration(time) {
            Ok(time) if !time.is_zero() => Ok(Expiry(Some(time))),
            _ => Err("write a time above zero, such as 30d, or never"),
        },
    }
}

/// Something that a run waits for.
#[derive(Debug, clap::Args)]
pub(super) struct Item {
    /// The run's id
    pub(super) run: String,
    /// Which item, if the run waits for several
    #[arg(long, value_name = "ID")]
    pub(super) item: Option<String>,
    /// A note for the record, which the model does not get
    #[arg(long, value_name = "TEXT")]
    pub(super) note: Option<String>,
    #[command(flatten)]
    pub(super) env: EnvFlag,
}

#[derive(clap::Args)]
pub(super) struct SignIn {
    /// The run's id
    #[arg(required_unless_present = "mcp")]
    pub(super) run: Option<String>,
    /// Signs in to the servers in this file that list their tools only then
    #[arg(long, value_name = "FILE", value_parser = super::mcp::file, conflicts_with = "run")]
    pub(super) mcp: Option<String>,
    /// The address at which the browser ended, if it is on another machine
    #[arg(long, value_name = "URL")]
    pub(super) address: Option<String>,
    #[command(flatten)]
    pub(super) env: EnvFlag,
}

/// The address holds a code.
impl std::fmt::Debug for SignIn {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SignIn").field("run", &self.run).finish_non_exhaustive()
    }
}

/// What `run` and `fork` share.
#[derive(Debug, clap::Args)]
pub(super) struct RunFlags {
    #[command(flatten)]
    pub(super) agent: AgentFlags,
    /// Goes on without the thread's --ask
    #[arg(long, conflicts_with_all = ["ask", "allow"])]
    pub(super) no_ask: bool,
    /// Goes on without the thread's --internet
    #[arg(long, conflicts_with = "internet")]
    pub(super) no_internet: bool,
    /// Starts at this time, such as 2027-03-01T09:00:00+01:00; `cancel` withdraws the run
    #[arg(long, value_name = "TIME", value_parser = crate::util::time::parse, requires = "prompt")]
    pub(super) at: Option<SystemTime>,
    /// Starts after this long, such as 2h
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration, requires = "prompt", conflicts_with = "at")]
    pub(super) after: Option<Duration>,
    /// Stores the run for a worker to take, and does not wait for it
    #[arg(long, requires = "prompt")]
    pub(super) queue: bool,
    /// The new run's id; the same id again gives the same run
    #[arg(long, value_name = "RUN")]
    pub(super) id: Option<String>,
    /// How often the model may be called
    #[arg(long, value_name = "N")]
    pub(super) max_turns: Option<u32>,
    /// Ends the run once it has cost this many US dollars
    #[arg(long, value_name = "USD", value_parser = super::money::usd)]
    pub(super) max_cost: Option<f64>,
    /// What the agent's tools take as its context [default: the thread's]
    #[arg(long, value_name = "JSON", value_parser = |json: &str| serde_json::from_str::<serde_json::Value>(json))]
    pub(super) context: Option<serde_json::Value>,
}

/// The settings that a fork can change too.
#[derive(Debug, clap::Args)]
pub(super) struct AgentFlags {
    /// SERVICE is anthropic, openai (also for compatible servers), openai-responses, gemini,
    /// vertex, bedrock, azure or azure-responses; with several, each falls back on the next
    /// [default: the thread's, or ZEITLICH_MODEL]
    #[arg(long, value_name = "SERVICE:NAME")]
    pub(super) model: Vec<ModelChoice>,
    #[command(flatten)]
    pub(super) tuning: Tuning,
    /// Has the calls that write or execute wait for approval
    #[arg(long)]
    pub(super) ask: bool,
    /// Like --ask, but these need no approval: a command such as 'cargo test*', a tool such as
    /// FileEdit, or a tool on some paths such as 'FileEdit(src/*)'
    #[arg(long, value_name = "PATTERN")]
    pub(super) allow: Vec<Pattern>,
    /// How commands run: virtual, isolated or host [default: isolated with --workspace, --copy,
    /// --read-only or --internet, else virtual]
    #[arg(long)]
    pub(super) shell: Option<ShellKind>,
    #[command(flatten)]
    pub(super) access: AccessFlags,
}

#[derive(Debug, clap::Args)]
pub(super) struct Run {
    /// What to do, or - to read it from stdin
    pub(super) prompt: Option<String>,
    #[command(flatten)]
    pub(super) flags: RunFlags,
    /// Continues this thread, or this run's, with the flags of its last run unless given
    #[arg(long, value_name = "ID")]
    pub(super) thread: Option<String>,
    /// Continues this directory's last thread, as --thread does
    #[arg(long = "continue", short, conflicts_with = "thread")]
    pub(super) continues: bool,
    #[command(flatten)]
    pub(super) place: PlaceFlags,
    /// Works on a copy of this directory, which can be forked at any turn
    #[arg(long, value_name = "DIR", conflicts_with_all = ["workspace", "thread"])]
    pub(super) copy: Option<PathBuf>,
    /// Which agent to run, if there are several
    #[arg(long, value_name = "NAME")]
    pub(super) agent: Option<String>,
}

/// Where a run works, and with what.
#[derive(Debug, Default, clap::Args)]
pub(super) struct PlaceFlags {
    /// Works in this directory itself
    #[arg(long, value_name = "DIR")]
    pub(super) workspace: Option<PathBuf>,
    /// Where to work: local, e2b[:TEMPLATE], daytona[:IMAGE], bedrock-code-interpreter[:ID] or
    /// bedrock-runtime:ARN[,MOUNT] [default: local]
    #[arg(long, value_name = "NAME", conflicts_with = "workspace")]
    pub(super) sandbox: Option<SandboxChoice>,
    /// Gives the agent the skills in this directory
    #[arg(long, value_name = "DIR")]
    pub(super) skills: Option<PathBuf>,
    /// Adds the tools of the servers in this mcpServers file
    #[arg(long, value_name = "FILE", value_parser = super::mcp::file)]
    pub(super) mcp: Option<String>,
}

#[derive(Debug, clap::Args)]
pub(super) struct Fork {
    /// The run to branch off
    pub(super) run: String,
    /// What to do, or - to read it from stdin
    pub(super) prompt: String,
    /// The last turn to keep; 0 keeps only the prompt [default: all]
    #[arg(long, value_name = "N")]
    pub(super) turn: Option<u32>,
    /// Forks even if the tasks or files of that turn cannot be had, with the latest ones
    #[arg(long)]
    pub(super) inexact: bool,
    #[command(flatten)]
    pub(super) flags: RunFlags,
}
