//! Keeping a server's program, which runs outside every sandbox, away from what an agent can write.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::{McpError, McpServer};

/// What stands around a path in `--config=PATH`, `PATH:PATH` or a shell's script.
const SEPARATORS: &[char] = &[' ', '\t', '\n', '=', ':', ',', ';', '&', '|', '"', '\''];

/// The directories that a server stays out of.
pub(super) struct Workspaces {
    canonical: Vec<PathBuf>,
    /// Where the server's relative paths start.
    start: PathBuf,
}

impl Workspaces {
    pub(super) fn of(server: &McpServer) -> Result<Self, McpError> {
        let find = |workspace: &PathBuf| {
            workspace.canonicalize().map_err(|why| {
                let how = format!("cannot stay outside `{}`: {why}", workspace.display());
                server.misconfigured(how).with_source(why)
            })
        };
        let named = server.workspaces.iter().filter(|_| !server.trusts_workspace);
        let here = env::current_dir().unwrap_or_default();
        let start = server.directory.as_ref().map_or_else(|| here.clone(), |it| here.join(it));
        Ok(Self { canonical: named.map(find).collect::<Result<_, _>>()?, start })
    }

    /// The message quotes no value, since that may hold a key.
    pub(super) fn check(&self, server: &McpServer, program: &Path) -> Result<(), McpError> {
        let is_path = program.components().count() > 1;
        let setting = if self.hold(&self.start) {
            "cwd"
        } else if is_path && self.hold(program) {
            "command"
        } else if server.args.iter().any(|argument| self.are_named_in(argument)) {
            "args"
        } else if server.env.values().any(|value| self.are_named_in(value)) {
            "env"
        } else if server.env_file.as_ref().is_some_and(|file| self.hold(file)) {
            "envFile"
        } else {
            return Ok(());
        };
        Err(server.misconfigured(format!(
            "has a path into the workspace in its `{setting}`, so the agent could make it run any \
             command outside the sandbox; move that out of the workspace, or accept the risk with \
             `\"trustWorkspace\": true` in its file"
        )))
    }

    /// An active virtual environment or `npm run` puts a part of the workspace on `PATH`.
    pub(super) fn removed_from(&self, search_path: OsString) -> OsString {
        let others = env::split_paths(&search_path).filter(|directory| !self.hold(directory));
        env::join_paths(others).unwrap_or(search_path)
    }

    fn are_named_in(&self, text: &OsStr) -> bool {
        let words = text.to_string_lossy();
        self.hold(Path::new(text)) || words.split(SEPARATORS).any(|word| self.hold(Path::new(word)))
    }

    /// The path need not exist yet. A link in the workspace counts wherever it leads.
    fn hold(&self, path: &Path) -> bool {
        let path = self.start.join(path);
        let mut real = path.ancestors().filter_map(|part| part.canonicalize().ok());
        !self.canonical.is_empty()
            && real.any(|it| self.canonical.iter().any(|own| it.starts_with(own)))
    }
}
