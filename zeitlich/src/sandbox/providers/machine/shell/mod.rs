//! How a sandbox's commands are run.

mod capture;
mod hint;
mod interpreter;
mod isolation;
mod job_record;
mod jobs;
mod kind;
mod launch;
mod launcher;
mod location;
mod process;
mod runner;
mod scratch;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) use interpreter::Interpreter;
pub(super) use isolation::forget_repositories;
use jobs::LocalJobs;
pub(super) use jobs::{end_jobs, has_running_job};
pub use kind::{ParseShellKindError, ShellKind};
use launcher::Launcher;
pub(super) use location::Location;
use process::Processes;
use runner::{Foreground, Runner};
pub(super) use scratch::Scratch;
use serde::{Deserialize, Serialize};

use super::disk::{Directory, Guarded, Mount};
use super::{WORKSPACE, misconfigured};
pub(super) use crate::sandbox::providers::script::{Environment, check_environment};
use crate::sandbox::{Sandbox, SandboxError};
use crate::types::SandboxId;

/// A provider's choice of shell for its directories.
#[derive(Clone, Debug)]
pub(super) struct ShellSetup {
    pub(super) kind: ShellKind,
    pub(super) read_only: Vec<PathBuf>,
}

/// What all commands of one sandbox get.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct CommandSettings {
    pub(super) env: Environment,
    pub(super) internet: Option<bool>,
}

impl CommandSettings {
    /// These conditions, with `defaults` for what they leave open.
    pub(super) fn or(self, defaults: &Self) -> Self {
        let env = defaults.env.clone().into_iter().chain(self.env).collect();
        Self { env, internet: self.internet.or(defaults.internet) }
    }
}

/// Shows the names of the variables, since their values may be secrets.
impl fmt::Debug for CommandSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Conditions")
            .field("env", &self.env.keys())
            .field("internet", &self.internet)
            .finish()
    }
}

impl ShellSetup {
    pub(super) fn new(kind: ShellKind) -> Self {
        Self { kind, read_only: Vec::new() }
    }

    /// A handle of the sandbox at `location`.
    pub(super) fn open(
        &self,
        id: SandboxId,
        mut location: Location,
        conditions: CommandSettings,
    ) -> Result<Sandbox, SandboxError> {
        self.check(&conditions)?;
        let scratch = location.scratch.clone();
        scratch.create()?;
        match self.kind {
            // It understands only Unix paths.
            ShellKind::Virtual if cfg!(not(unix)) => location.point = WORKSPACE.into(),
            ShellKind::Virtual => {}
            ShellKind::Isolated if cfg!(target_os = "linux") => {}
            _ => location.point = location.directory.clone(),
        }
        let directory = || Directory(location.directory.clone());
        let point = as_text(&location.point)?;
        let guarded = Guarded::new(directory(), self.read_only.clone(), location.private.clone());
        let mount = Mount::new(Arc::new(guarded), point);
        let sandbox = Sandbox::new(&id).with_files(mount.clone());
        let sandbox = sandbox.with_unguarded_files(Mount::new(Arc::new(directory()), point));

        let directories = [location.directory.clone(), scratch.tmp(), scratch.home()];
        let env = conditions.env;
        let internet = conditions.internet == Some(true);
        let runner = if self.kind == ShellKind::Virtual {
            let tmp = Arc::new(Directory(scratch.tmp()));
            let home = Arc::new(Directory(scratch.home()));
            Runner::Virtual(Arc::new(Interpreter { id, mount, tmp, home, env }))
        } else {
            let launcher = Launcher::new(self, Some(location), internet)?;
            Runner::Processes(Arc::new(Processes { id, mount, env, launcher }))
        };
        let foreground = Foreground { runner: runner.clone(), directories };
        Ok(sandbox.with_exec(foreground).with_jobs(LocalJobs { scratch, runner }))
    }

    /// Tries the shell, so that a fault in the machine's set-up shows before anything is made.
    pub(super) async fn probe(&self, internet: Option<bool>) -> Result<(), SandboxError> {
        if self.kind == ShellKind::Virtual {
            return Ok(());
        }
        process::probe(&Launcher::new(self, None, internet == Some(true))?).await
    }

    /// Refuses conditions that this shell cannot give.
    pub(super) fn check(&self, conditions: &CommandSettings) -> Result<(), SandboxError> {
        check_environment(&conditions.env)?;
        let cannot = match (self.kind, conditions.internet) {
            (ShellKind::Virtual, Some(true)) => "the virtual shell cannot reach the internet",
            (ShellKind::Host, Some(false)) => "the host shell cannot be kept from the internet",
            _ => return Ok(()),
        };
        Err(SandboxError::unsupported(format_args!("{cannot}; use the isolated shell")))
    }
}

pub(super) fn as_text(directory: &Path) -> Result<&str, SandboxError> {
    directory.to_str().ok_or_else(|| {
        let directory = directory.display();
        misconfigured(format_args!("the path `{directory}` is not UTF-8; use another directory"))
    })
}
