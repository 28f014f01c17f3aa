//! A real shell that is ready to start, and the programs that it takes.

use std::fmt::Display;
use std::fs::File;
use std::path::{Path, PathBuf};

use super::{Environment, ShellKind};
use crate::sandbox::SandboxError;
use crate::sandbox::providers::machine::misconfigured;
use crate::sandbox::providers::machine::programs::system_program;

/// How to start one command.
pub(super) struct Launch {
    /// It lacks only `bash`'s own arguments. It is given none of the sandbox's variables, since one
    /// such as `LD_PRELOAD` would act on the confining program, outside the confinement.
    pub(super) bash: tokio::process::Command,
    /// The variables that a sandbox starts with.
    pub(super) env: Environment,
    /// What must stay open until it has started.
    pub(super) _held: Vec<File>,
}

/// A program that isolation needs.
pub(super) fn find(name: &str, workspace: Option<&Path>) -> Result<PathBuf, SandboxError> {
    let cause = || format!("`{name}` is in no system directory outside the workspace");
    system_program(name, workspace).ok_or_else(|| cannot_start(ShellKind::Isolated, cause()))
}

pub(super) fn cannot_start(kind: ShellKind, cause: impl Display) -> SandboxError {
    let fix = if kind == ShellKind::Isolated && cfg!(target_os = "linux") {
        "install bubblewrap, bash and util-linux (`apt install bubblewrap`, `dnf install bubblewrap`) \
         and allow unprivileged user namespaces"
    } else {
        "install bash"
    };
    misconfigured(format_args!(
        "the {kind} shell cannot start ({cause}); {fix}, or use the virtual shell"
    ))
}
