//! How a real shell is started, isolated or not.

use std::env;
use std::fmt::Display;
use std::path::PathBuf;

use super::hint::Withheld;
use super::isolation::{self, Cleanup, Isolation, Network};
use super::job_record::JobRecord;
use super::launch::{Launch, cannot_start};
use super::{Location, ShellKind, ShellSetup};
use crate::sandbox::SandboxError;

/// All that a host shell gets of this process's environment.
const INHERITED: &[&str] =
    &["PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR"];

#[derive(Clone)]
pub(super) enum Launcher {
    /// In this directory.
    Host(PathBuf),
    Isolated(Isolation),
}

impl Launcher {
    /// Without a location, it serves only to try whether the shell starts.
    pub(super) fn new(
        setup: &ShellSetup,
        location: Option<Location>,
        internet: bool,
    ) -> Result<Self, SandboxError> {
        match (setup.kind, env::consts::OS) {
            (ShellKind::Host, _) if cfg!(unix) => {
                Ok(Self::Host(location.map_or_else(|| "/".into(), |location| location.directory)))
            }
            (ShellKind::Isolated, "linux" | "macos") => {
                let read_only = setup.read_only.iter().map(|path| isolation::existing(path));
                Ok(Self::Isolated(Isolation {
                    location,
                    read_only: read_only.collect::<Result<_, _>>()?,
                    internet,
                }))
            }
            (kind, system) => Err(SandboxError::unsupported(format_args!(
                "there is no {kind} shell on {system}; use the virtual shell"
            ))),
        }
    }

    /// How to start one command, and what to do after it. It blocks.
    pub(super) fn prepare(&self) -> Result<(Launch, Option<Cleanup>), SandboxError> {
        match self {
            Self::Isolated(isolation) => isolation.prepare(
                self.offline_location()
                    .and_then(|location| JobRecord::shared_network(&location.scratch)),
            ),
            Self::Host(directory) => {
                let mut bash = tokio::process::Command::new("/bin/sh");
                bash.args(["-c", r#"exec bash "$@""#, "sh"]).current_dir(directory);
                bash.env_clear().envs(isolation::inherited(&["PATH"]));
                let env = isolation::inherited(INHERITED);
                Ok((Launch { bash, env, _held: Vec::new() }, None))
            }
        }
    }

    /// The network for a new job, if commands would otherwise each have their own. It blocks.
    pub(super) fn network_for_job(&self) -> Result<Option<Network>, SandboxError> {
        let shared = |location: &Location| {
            JobRecord::shared_network(&location.scratch)
                .map_or_else(|| Network::new(&location.directory), Ok)
        };
        self.offline_location().map(shared).transpose()
    }

    fn offline_location(&self) -> Option<&Location> {
        match self {
            Self::Isolated(Isolation { location, internet: false, .. })
                if cfg!(target_os = "linux") =>
            {
                location.as_ref()
            }
            _ => None,
        }
    }

    pub(super) fn withholds(&self) -> Withheld {
        match self {
            Self::Host(_) => Withheld::Nothing,
            Self::Isolated(Isolation { internet: true, .. }) => Withheld::Files,
            Self::Isolated(_) => Withheld::FilesAndNetwork,
        }
    }

    pub(super) fn cannot_start(&self, cause: impl Display) -> SandboxError {
        match self {
            Self::Host(_) => cannot_start(ShellKind::Host, cause),
            Self::Isolated(_) => cannot_start(ShellKind::Isolated, cause),
        }
    }
}
