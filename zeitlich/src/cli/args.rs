//! The commands.

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use super::access::{AccessFlags, EnvFlag};
use super::flags::{EngineFlags, Fork, Item, Run, SignIn};
use super::models::ModelChoice;
use crate::RuntimeBuilder;

const EXIT_STATUS: &str = "Exit status: 0 completed, 1 failed, 2 usage error, 3 waiting_for_input or sleeping, 4 max_turns or budget, 5 stalled, 130 cancelled";

/// Runs a coding agent that survives crashes
#[derive(Parser)]
#[command(version, after_help = EXIT_STATUS)]
pub(super) struct Args {
    /// Prints JSON on stdout
    #[arg(long, global = true)]
    pub(super) json: bool,
    #[command(subcommand)]
    pub(super) command: Command,
    #[command(flatten)]
    pub(super) engine: EngineFlags,
}

#[derive(Debug, Subcommand)]
pub(super) enum Command {
    /// Starts a run and waits for its answer; with no prompt, holds a conversation
    Run(Run),
    /// Goes on with a run, or with all that were interrupted or have stalled
    Resume {
        /// The run's id
        run: Option<String>,
        /// Replaces the model that the run was started with
        #[arg(long, value_name = "SERVICE:NAME")]
        model: Vec<ModelChoice>,
        #[command(flatten)]
        env: EnvFlag,
    },
    /// Answers a question or a form, and goes on with the run
    Answer {
        #[command(flatten)]
        on: Item,
        /// The answer; for a form, a JSON object
        text: String,
    },
    /// Approves a call, and goes on with the run
    Approve {
        #[command(flatten)]
        on: Item,
        /// Runs the call with these arguments, in place of all that are shown
        #[arg(long, value_name = "JSON", value_parser = |json: &str| serde_json::from_str::<serde_json::Value>(json))]
        arguments: Option<serde_json::Value>,
    },
    /// Denies a call or a question, and goes on with the run
    Deny {
        #[command(flatten)]
        on: Item,
        /// What to tell the model
        reason: Option<String>,
    },
    /// Sends a workflow a signal, and goes on with its run
    Signal {
        /// The run's id
        run: String,
        /// The signal's name
        name: String,
        /// Its value, or - to read that from stdin
        #[arg(value_name = "JSON", default_value = "null", allow_negative_numbers = true)]
        value: String,
    },
    /// Signs in to an MCP server for a run that waits, or to the servers of a file
    SignIn(SignIn),
    /// Branches off a run after one of its turns, with the files as they were then
    Fork(Fork),
    /// Lists runs, newest first
    Runs {
        /// How many to list
        #[arg(long, value_name = "N", default_value_t = 50)]
        limit: u32,
    },
    /// Shows a run with its messages
    Show {
        /// The run's id
        run: String,
    },
    /// Lists the tokens and their cost, by day and model
    Usage(super::usage::Period),
    #[command(flatten)]
    Changes(super::changes::Changes),
    /// Cancels a run and waits until it has cleaned up
    Cancel {
        /// The run's id
        run: String,
    },
    /// Works on queued and interrupted runs, or on those of Temporal, until it is stopped
    Worker {
        /// The model of the runs that name none [default: ZEITLICH_MODEL]
        #[arg(long, value_name = "SERVICE:NAME")]
        model: Vec<ModelChoice>,
        #[command(flatten, next_help_heading = "What runs may ask for")]
        rights: super::rights::RightsFlags,
        #[command(flatten)]
        access: AccessFlags,
    },
    /// Serves the HTTP API and the inspector, and resumes interrupted runs
    Serve(super::serve::Serve),
    /// Imports a thread that the TypeScript package stored
    Import(super::import::Import),
    #[command(flatten)]
    Housekeeping(super::housekeeping::Housekeeping),
    #[command(flatten)]
    Backups(super::backup::Backups),
    #[command(flatten)]
    Postgres(super::postgres::PostgresCommand),
    /// Names the open runs and the threads that would not go on in this build, and changes nothing
    Check {
        /// The model of the runs that name none [default: ZEITLICH_MODEL]
        #[arg(long, value_name = "SERVICE:NAME")]
        model: Vec<ModelChoice>,
    },
    /// Prints a run that has ended as a recording, which a test can replay
    Record {
        /// The run's id
        run: String,
    },
    /// Lists the agents, their tools and the sandbox providers
    Describe,
}

impl Command {
    /// The others would only hide a mistyped `--db` by creating it.
    pub(super) fn creates_database(&self) -> bool {
        match self {
            Self::Run(run) => run.thread.is_none() && !run.continues,
            _ => matches!(self, Self::Serve(_) | Self::Worker { .. } | Self::Import(_)),
        }
    }

    /// The module whose warnings it puts in its own words.
    pub(super) fn words_warnings_of(&self) -> Option<&'static str> {
        match self {
            Self::Worker { .. } => None,
            Self::Serve(_) => Some("zeitlich::runtime::recovery"),
            _ => Some("zeitlich::store::retry"),
        }
    }
}

/// The help shows only the flags that apply to the program.
pub(super) fn parse(own: Option<&RuntimeBuilder>) -> Result<Args, clap::Error> {
    let hide = |flags: &'static [&str]| {
        move |command: clap::Command| {
            command.mut_args(|arg| {
                if flags.contains(&arg.get_id().as_str()) { arg.hide(true) } else { arg }
            })
        }
    };
    let command = match own {
        None => Args::command().mut_subcommands(hide(&["agent", "context"])),
        Some(_) => Args::command()
            .about("Runs agents that survive crashes")
            .mut_subcommand("run", hide(&["workspace", "sandbox", "copy"]))
            .mut_subcommand("worker", hide(&["workspace"]))
            .mut_subcommand("serve", hide(&["workspace", "sandbox"]))
            .mut_subcommands(hide(&[
                "shell",
                "read_only",
                "internet",
                "no_internet",
                "env",
                "files",
            ])),
    };
    Args::from_arg_matches(&command.try_get_matches().map_err(without_urls)?)
}

/// A URL in the wrong place may hold a password.
fn without_urls(mut error: clap::Error) -> clap::Error {
    let with_url = error.context().filter(|(_, value)| value.to_string().contains("://"));
    for kind in Vec::from_iter(with_url.map(|(kind, _)| kind)) {
        error.insert(kind, clap::error::ContextValue::String("<URL>".to_owned()));
    }
    error
}
