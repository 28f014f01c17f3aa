//! The command line, for the built-in coding agent and for a program's own agents.

mod access;
mod allow;
mod approval;
mod args;
mod backup;
mod changes;
mod check;
mod coder;
mod command_result;
mod database;
mod decide;
mod describe;
mod earlier;
mod error;
mod flags;
mod form;
mod hosted;
mod housekeeping;
mod import;
mod inspect;
mod instructions;
mod keyboard;
mod mcp;
mod models;
mod money;
mod new_runs;
mod places;
mod postgres;
mod preview;
mod program;
mod progress;
mod report;
mod rights;
mod serve;
mod servers;
mod settings;
mod setup;
mod terminal;
mod traces;
mod tuning;
mod usage;
mod warnings;
mod watch;
mod work;
mod worker;

use std::process::ExitCode;

use access::Offer;
use args::{Args, Command};
use error::CliError;
use models::ModelChoice;
use program::Program;
pub use traces::with_traces;

use crate::{Decision, RuntimeBuilder};

/// Gives a program the commands of `zeitlich`, for the agents in `builder`.
///
/// It reads the program's arguments. `--model` replaces the builder's default model, and `--agent`
/// chooses among several agents.
///
/// ```no_run
/// use zeitlich::prelude::*;
///
/// agent! { Poet { system: "You answer in verse." } }
///
/// #[tokio::main]
/// async fn main() -> std::process::ExitCode {
///     zeitlich::cli::main(Runtime::builder().agent::<Poet>()).await
/// }
/// ```
pub async fn main(builder: RuntimeBuilder) -> ExitCode {
    run(Some(builder)).await
}

/// The `zeitlich` command itself, with its coding agent.
pub async fn coder() -> ExitCode {
    run(None).await
}

async fn run(own: Option<RuntimeBuilder>) -> ExitCode {
    let Args { json, command, engine } = match args::parse(own.as_ref()) {
        Ok(args) => args,
        Err(error) => {
            let _ = error.print();
            return if error.use_stderr() { error::USAGE } else { 0 }.into();
        }
    };
    let warnings = warnings::Warnings { except: command.words_warnings_of() };
    let done = async {
        let program = Program::new(own, engine, command.creates_database())?;
        match command {
            Command::Run(run) => new_runs::run(&program, run, json).await,
            Command::Fork(fork) => new_runs::fork(&program, fork, json).await,
            Command::Resume { run, model, env } => {
                let program = program.offering(Offer::of(&env.into())?)?;
                work::resume(&program, run, ModelChoice::of(&model), json).await
            }
            Command::Answer { on, text } => {
                work::decide(&program, on, Decision::answer(text), json).await
            }
            Command::Approve { on, arguments } => {
                let approval = arguments.map_or_else(Decision::approve, Decision::approve_with);
                work::decide(&program, on, approval, json).await
            }
            Command::Deny { on, reason } => {
                work::decide(&program, on, Decision::deny(reason.unwrap_or_default()), json).await
            }
            Command::Signal { run, name, value } => {
                work::signal(&program, &run, &name, &new_runs::read_prompt(value)?, json).await
            }
            Command::SignIn(flags) => work::sign_in(&program, flags, json).await,
            Command::Cancel { run } => work::cancel(&program, &run, json).await,
            Command::Runs { limit } => inspect::runs(&program, limit, json).await,
            Command::Show { run } => inspect::show(&program, &run, json).await,
            Command::Usage(period) => usage::list(&program, period, json).await,
            Command::Changes(command) => changes::run(&program, command, json).await,
            Command::Worker { model, rights, access } => {
                let program = program.offering(Offer::of(&access)?)?.granting(rights)?;
                worker::serve(&program, ModelChoice::of(&model)).await
            }
            Command::Serve(serve) => serve::run(&program, serve, json).await,
            Command::Import(import) => import::run(&program, import, json).await,
            Command::Housekeeping(command) => housekeeping::run(&program, command, json).await,
            Command::Backups(command) => backup::run(&program, command, json).await,
            Command::Postgres(command) => postgres::run(&program, command, json).await,
            Command::Check { model } => check::run(&program, ModelChoice::of(&model), json).await,
            Command::Record { run } => inspect::record(&program, &run).await,
            Command::Describe => describe::print(&program, json),
        }
    };
    let status = traces::subscribed(done, Some(warnings))
        .await
        .unwrap_or_else(|error| report::error(&error, json));
    crate::sandbox::commands_cancelled().await;
    status.into()
}
