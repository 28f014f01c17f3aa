//! How a sandbox's commands are run.

mod capture;
mod interpreter;
mod interpreter_files;
mod interpreter_guard;
mod kind;
mod launcher;
mod process;
mod scratch;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) use interpreter::Interpreter;
pub use kind::{ParseShellKindError, ShellKind};
use launcher::Launcher;
use process::Processes;
pub(super) use scratch::Scratch;
use serde::{Deserialize, Serialize};

use super::disk::{Directory, Mount};
use super::{WORKSPACE, misconfigured};
use crate::SandboxId;
pub(super) use crate::sandbox::script::{Environment, check_environment};
use crate::sandbox::{Sandbox, SandboxError};

/// A provider's choice of shell for its directories.
#[derive(Clone, Debug)]
pub(super) struct ShellSetup {
    pub(super) kind: ShellKind,
    pub(super) read_only: Vec<PathBuf>,
}

/// What all commands of one sandbox get.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Conditions {
    pub(super) env: Environment,
    pub(super) internet: Option<bool>,
}

impl Conditions {
    /// These conditions, with `defaults` for what they leave open.
    pub(super) fn or(self, defaults: &Self) -> Self {
        let env = defaults.env.clone().into_iter().chain(self.env).collect();
        Self { env, internet: self.internet.or(defaults.internet) }
    }
}

/// Shows the names of the variables, since their values may be secrets.
impl fmt::Debug for Conditions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Conditions")
            .field("env", &self.env.keys())
            .field("internet", &self.internet)
            .finish()
    }
}

/// Where commands should see a directory.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum View {
    /// Where it is.
    InPlace,
    /// At [`WORKSPACE`], if the shell can arrange that.
    Neutral,
}

impl ShellSetup {
    pub(super) fn new(kind: ShellKind) -> Self {
        Self { kind, read_only: Vec::new() }
    }

    /// A handle of the sandbox whose files are in `directory`, a canonical path.
    pub(super) fn open(
        &self,
        id: SandboxId,
        directory: PathBuf,
        scratch: Scratch,
        view: View,
        conditions: Conditions,
    ) -> Result<Sandbox, SandboxError> {
        self.check(&conditions)?;
        scratch.create()?;
        let movable = self.kind == ShellKind::Virtual
            || self.kind == ShellKind::Isolated && cfg!(target_os = "linux");
        // A virtual shell understands only Unix paths.
        let neutral = movable && (view == View::Neutral || cfg!(not(unix)));
        let point = if neutral { WORKSPACE } else { as_text(&directory)? };
        let mount = Mount::new(Arc::new(Directory(directory.clone())), point);
        let sandbox = Sandbox::new(&id).with_files(mount.clone());

        let (env, internet) = (conditions.env, conditions.internet == Some(true));
        if self.kind == ShellKind::Virtual {
            return Ok(sandbox.with_exec(Interpreter { id, mount, env }));
        }
        let launcher = Launcher::new(self, Some((&directory, point)), internet)?;
        Ok(sandbox.with_exec(Processes { id, mount, env, launcher }))
    }

    /// Tries the shell, so that a fault in the machine's set-up shows before anything is made.
    pub(super) async fn probe(&self, internet: Option<bool>) -> Result<(), SandboxError> {
        if self.kind == ShellKind::Virtual {
            return Ok(());
        }
        process::probe(&Launcher::new(self, None, internet == Some(true))?).await
    }

    /// Refuses conditions that this shell cannot give.
    pub(super) fn check(&self, conditions: &Conditions) -> Result<(), SandboxError> {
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
