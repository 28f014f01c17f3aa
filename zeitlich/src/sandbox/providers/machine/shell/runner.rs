//! One way to run a command in any shell, for calls that wait and for jobs.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use super::hint::Withheld;
use super::interpreter::Interpreter;
use super::isolation::Network;
use super::process::Processes;
use crate::sandbox::providers::machine::{absent_is_fine, durable, unblock};
use crate::sandbox::{Command, CommandOutput, Exec, SandboxError};

#[derive(Clone)]
pub(super) enum Runner {
    Virtual(Arc<Interpreter>),
    Processes(Arc<Processes>),
}

impl Runner {
    /// Runs a command. When `stop` is ready, it ends as if its time were up.
    pub(super) async fn run(
        &self,
        command: &Command,
        stop: impl Future<Output = ()>,
    ) -> Result<CommandOutput, SandboxError> {
        let (mut output, withheld) = match self {
            Self::Processes(it) => (it.run(command, stop).await?, it.launcher.withholds()),
            Self::Virtual(it) => tokio::select! {
                output = it.exec(command) => (output?, Withheld::RealPrograms),
                () = stop => return Ok(CommandOutput::timed_out(String::new(), String::new())),
            },
        };
        output.hint = output.hint.take().or_else(|| withheld.hint(&command.script, &output));
        Ok(output)
    }

    /// It blocks.
    pub(super) fn network_for_job(&self) -> Result<Option<Network>, SandboxError> {
        match self {
            Self::Virtual(_) => Ok(None),
            Self::Processes(it) => it.launcher.network_for_job(),
        }
    }
}

/// Runs the commands that a call waits for. Its result is stored, so what they wrote must be too.
pub(super) struct Foreground {
    pub(super) runner: Runner,
    /// Those that commands write to.
    pub(super) directories: [PathBuf; 3],
}

impl Exec for Foreground {
    async fn exec(&self, command: &Command) -> Result<CommandOutput, SandboxError> {
        let (began, directories) = (SystemTime::now(), self.directories.clone());
        let output = self.runner.run(command, std::future::pending()).await?;
        let sync = |it: &PathBuf, began| absent_is_fine(durable::sync_changes(it, began));
        let synced = unblock(move || directories.iter().try_for_each(|it| sync(it, began))).await;
        // The command has had its effect, so its output must not be lost.
        if let Err(error) = synced {
            tracing::warn!(%error, "cannot sync what a command has written");
        }
        Ok(output)
    }
}
