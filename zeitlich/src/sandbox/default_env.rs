//! The variables of a manager's defaults and hook, which travel with each command and are not stored.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::exec::AnyExec;
use super::jobs::AnyBackground;
use super::{Command, CommandOutput, JobReport, JobRequest, SandboxError, check_variable_name};

#[derive(Clone, Default)]
pub(crate) struct DefaultEnv(Arc<BTreeMap<String, String>>);

impl DefaultEnv {
    pub(super) fn new(variables: BTreeMap<String, String>) -> Result<Self, SandboxError> {
        variables.keys().try_for_each(|name| check_variable_name(name))?;
        Ok(Self(Arc::new(variables)))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn add_to(&self, command: &Command) -> Command {
        let mut command = command.clone();
        command.default_env.clone_from(&self.0);
        command
    }
}

/// Shows the names, since the values may be secrets.
impl fmt::Debug for DefaultEnv {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

/// A shell, or a sandbox's jobs, whose every command has the variables.
pub(super) struct WithEnv<T: ?Sized>(pub(super) Arc<T>, pub(super) DefaultEnv);

#[async_trait::async_trait]
impl AnyExec for WithEnv<dyn AnyExec> {
    async fn exec(&self, command: &Command) -> Result<CommandOutput, SandboxError> {
        self.0.exec(&self.1.add_to(command)).await
    }
}

#[async_trait::async_trait]
impl AnyBackground for WithEnv<dyn AnyBackground> {
    async fn start(&self, request: &JobRequest) -> Result<(), SandboxError> {
        let command = self.1.add_to(&request.command);
        self.0.start(&JobRequest { command, ..request.clone() }).await
    }

    async fn read(&self, id: &str, from: u64) -> Result<JobReport, SandboxError> {
        self.0.read(id, from).await
    }

    async fn stop(&self, id: &str) -> Result<(), SandboxError> {
        self.0.stop(id).await
    }
}
