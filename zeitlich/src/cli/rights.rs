//! What a process lets runs use of its machine.
//!
//! On Temporal and PostgreSQL, whoever can start a run writes its settings. So those only ask,
//! and flags grant.

use std::path::{Path, PathBuf};

use super::settings::Settings;
use crate::sandbox::ShellKind;

#[derive(Debug, clap::Args)]
pub(super) struct RightsFlags {
    /// Lets runs work in this directory or one below it, or on a copy of those
    #[arg(long, value_name = "DIR")]
    pub(super) workspace: Vec<PathBuf>,
    /// With host, lets runs have the host shell; the others need no flag
    #[arg(long, value_name = "KIND")]
    pub(super) shell: Option<ShellKind>,
    /// Lets runs have the servers in this mcpServers file
    #[arg(long, value_name = "FILE", value_parser = super::mcp::file)]
    pub(super) mcp: Vec<String>,
    /// Lets runs have the skills in this directory
    #[arg(long, value_name = "DIR")]
    pub(super) skills: Vec<PathBuf>,
}

/// All paths are canonical.
#[derive(Clone, Default)]
pub(super) struct Rights {
    pub(super) host_shell: bool,
    pub(super) directories: Vec<String>,
    pub(super) mcp_files: Vec<String>,
    pub(super) skills: Vec<String>,
}

impl Rights {
    /// Also grants all that `settings` ask for.
    pub(super) fn widen_to(&mut self, settings: &Settings) {
        self.host_shell |= settings.shell == Some(ShellKind::Host);
        self.directories.extend(settings.workspace.iter().chain(&settings.copy_of).cloned());
        self.mcp_files.extend(settings.mcp.clone());
        self.skills.extend(settings.skills.clone());
    }

    /// The flags of a worker that would grant the rest of what `settings` ask for.
    pub(super) fn lacking(&self, settings: &Settings) -> Vec<String> {
        let directories = settings.workspace.iter().chain(&settings.copy_of);
        let directories = directories.filter(|path| !self.has_directory(path));
        let mcp = settings.mcp.iter().filter(|file| !self.mcp_files.contains(file));
        let skills = settings.skills.iter().filter(|path| !self.skills.contains(path));
        let lacks_shell = settings.shell == Some(ShellKind::Host) && !self.host_shell;
        directories
            .map(|path| format!("--workspace {path}"))
            .chain(lacks_shell.then(|| "--shell host".to_owned()))
            .chain(mcp.map(|file| format!("--mcp {file}")))
            .chain(skills.map(|path| format!("--skills {path}")))
            .collect()
    }

    /// Refuses rights that add up to the host shell without naming it.
    pub(super) fn check_together(&self) -> Result<(), String> {
        let is_writable = |file: &&String| self.has_directory(file) && !self.host_shell;
        match self.mcp_files.iter().find(is_writable) {
            Some(file) => Err(format!(
                "an agent could rewrite {file}, and so run any command; copy it out of the workspace"
            )),
            None => Ok(()),
        }
    }

    /// A path below a directory must be canonical, since a link or `..` could lead out of it.
    fn has_directory(&self, path: &str) -> bool {
        let path = Path::new(path);
        self.directories.iter().map(Path::new).any(|directory| {
            path == directory
                || path.starts_with(directory) && path.canonicalize().is_ok_and(|it| it == path)
        })
    }
}
