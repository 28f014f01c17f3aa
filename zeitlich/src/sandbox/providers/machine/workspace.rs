use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use zeitlich_macros::sandbox_provider;

use super::local::history::{OF_WORKSPACE, RecordedDirectory, WORKSPACES};
use super::shell::{self, CommandSettings, Location, Scratch, ShellKind, ShellSetup, as_text};
use super::{misconfigured, unblock};
use crate::sandbox::directory::ProviderDirectory;
use crate::sandbox::history::History;
use crate::sandbox::{JobOwner, Locality, Sandbox, SandboxError, SandboxProvider, SandboxRequest};
use crate::types::SandboxId;
use crate::util::disk::real_path;
use crate::util::text::hex;

/// Lends agents a directory of the user's, which it never deletes and keeps nothing of its own in.
///
/// There is only this one sandbox, and its id is the directory's canonical path. It refuses
/// all options; use the setters. Commands run in the
/// [isolated](ShellKind::Isolated) shell unless another is chosen.
///
/// ```
/// use zeitlich::sandbox::Workspace;
///
/// let project = Workspace::new(".").env("CI", "true").internet(true).read_only("/opt/node");
/// ```
#[sandbox_provider(caps = [], features = [files, exec, persistent, jobs])]
#[derive(Clone, Debug)]
pub struct Workspace {
    directory: PathBuf,
    data_dir: Option<PathBuf>,
    shell: ShellSetup,
    conditions: CommandSettings,
    keeps_history: bool,
}

impl Workspace {
    /// A provider for this directory, which must exist by the time it is used.
    pub fn new(directory: impl Into<PathBuf>) -> Self {
        let shell = ShellSetup::new(ShellKind::Isolated);
        Self {
            directory: directory.into(),
            data_dir: None,
            shell,
            conditions: CommandSettings::default(),
            keeps_history: true,
        }
    }

    /// Chooses where to keep what does not belong in the directory, such as the commands' `/tmp`.
    /// The default is `zeitlich/workspaces` in the user's data directory. Workspaces can share one.
    #[must_use]
    pub fn data_dir(mut self, path: impl Into<PathBuf>) -> Self {
        self.data_dir = Some(path.into());
        self
    }

    /// Sets whether to record what runs change, which [`Runtime::diff`](crate::Runtime::diff) and
    /// [`undo`](crate::Runtime::undo) need. By default it is recorded, in the
    /// [data directory](Self::data_dir), until the run is deleted.
    #[must_use]
    pub fn keep_history(mut self, keep: bool) -> Self {
        self.keeps_history = keep;
        self
    }

    /// Chooses how commands are run.
    #[must_use]
    pub fn shell(mut self, kind: ShellKind) -> Self {
        self.shell.kind = kind;
        self
    }

    /// Lets isolated commands read one more path of the host. If it has a `bin` directory, that is
    /// put on their `PATH`. A path inside the workspace becomes read-only.
    #[must_use]
    pub fn read_only(mut self, path: impl Into<PathBuf>) -> Self {
        self.shell.read_only.push(path.into());
        self
    }

    /// Sets a variable for every command.
    #[must_use]
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.conditions.env.insert(name.into(), value.into());
        self
    }

    /// Allows or forbids the network. A shell that cannot comply refuses to work.
    #[must_use]
    pub fn internet(mut self, allowed: bool) -> Self {
        self.conditions.internet = Some(allowed);
        self
    }

    /// Where on the host to find what commands have left in their `/tmp` and `HOME`, apart from
    /// programs' caches. It stays there for later runs, and goes when the last run that
    /// has a history here is deleted.
    ///
    /// # Errors
    ///
    /// If the directory does not exist, or there is no [data directory](Self::data_dir).
    pub fn scratch_files(&self) -> Result<Vec<PathBuf>, SandboxError> {
        Ok(Scratch::beside_workspace(&self.data(&canonical(&self.directory)?)?).files())
    }

    /// This workspace's own part of the data directory. `directory` is canonical.
    fn data(&self, directory: &Path) -> Result<PathBuf, SandboxError> {
        let default = || Some(dirs::data_local_dir()?.join("zeitlich/workspaces"));
        let shared = self.data_dir.clone().or_else(default).ok_or_else(|| {
            misconfigured("this user has no data directory; name one with `Workspace::data_dir`")
        })?;
        let digest = Sha256::digest(directory.as_os_str().as_encoded_bytes());
        Ok(shared.join(hex(&digest[..8])))
    }

    /// Ends the jobs of one run, or of all. The files stay, also those in `/tmp` and `HOME`.
    async fn give_back(&self, id: &SandboxId, run: Option<&JobOwner>) -> Result<(), SandboxError> {
        let scratch = Scratch::beside_workspace(&self.data(id.as_str().as_ref())?);
        shell::end_jobs(&scratch, run).await?;
        shell::forget_repositories(&scratch);
        Ok(())
    }

    async fn open(&self) -> Result<Sandbox, SandboxError> {
        let this = self.clone();
        unblock(move || {
            let directory = canonical(&this.directory)?;
            let id = as_text(&directory)?.into();
            let data = this.data(&directory)?;
            let location = Location {
                point: directory.clone(),
                directory,
                scratch: Scratch::beside_workspace(&data),
                private: data.parent().unwrap_or(&data).to_owned(),
                origin: None,
                is_lent: true,
            };
            this.shell.open(id, location, this.conditions)
        })
        .await
        .map(Sandbox::lent)
    }
}

/// A missing directory is not a sandbox that is gone: a person can mount or move it back.
fn canonical(directory: &Path) -> Result<PathBuf, SandboxError> {
    directory.read_dir().and_then(|_| directory.canonicalize()).map_err(|error| {
        misconfigured(format_args!(
            "cannot work in `{}`: {error}; name a directory that exists",
            directory.display()
        ))
    })
}

#[diagnostic::do_not_recommend]
impl SandboxProvider for Workspace {
    fn locality(&self) -> Locality {
        Locality::Directory(self.directory.clone())
    }

    async fn create(&self, _: &SandboxRequest) -> Result<Sandbox, SandboxError> {
        let sandbox = self.open().await?;
        self.shell.probe(self.conditions.internet).await?;
        Ok(sandbox)
    }

    fn directory(&self) -> Option<ProviderDirectory> {
        let data = self.data(&real_path(&self.directory)).ok()?;
        let in_backup = Path::new(WORKSPACES).join(data.file_name()?).join(OF_WORKSPACE);
        Some(ProviderDirectory { path: data.join(OF_WORKSPACE), has_sandboxes: false, in_backup })
    }

    fn history(&self, id: &SandboxId, key: &str) -> Option<History> {
        let directory = PathBuf::from(id.as_str());
        let data = self.data(&directory).ok()?;
        Some(RecordedDirectory::of_workspace(directory, &data).history(key, self.keeps_history))
    }

    async fn get(&self, id: &SandboxId) -> Result<Sandbox, SandboxError> {
        let sandbox = self.open().await?;
        if sandbox.id() != id {
            return Err(misconfigured(format_args!(
                "the sandbox `{id}` is not the workspace `{}`; use the directory that the work \
                 began in",
                sandbox.id()
            )));
        }
        Ok(sandbox)
    }

    async fn destroy(&self, id: &SandboxId) -> Result<(), SandboxError> {
        self.give_back(id, None).await
    }

    async fn release(&self, id: &SandboxId, run: &JobOwner) -> Result<(), SandboxError> {
        self.give_back(id, Some(run)).await
    }
}
