//! One way to run a command in any shell, for calls that wait and for jobs.

use std::sync::Arc;

use super::hint::Withheld;
use super::interpreter::Interpreter;
use super::isolation::Network;
use super::process::Processes;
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

impl Exec for Runner {
    async fn exec(&self, command: &Command) -> Result<CommandOutput, SandboxError> {
        self.run(command, std::future::pending()).await
    }
}
