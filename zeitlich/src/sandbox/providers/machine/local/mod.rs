#[cfg(feature = "sqlite")]
pub(super) mod backup;
mod entry;
mod folder_lock;
pub(super) mod history;
mod ignores;
mod json;
mod layout;
mod manifest;
mod objects;
mod page;
mod parallel;
mod root_id;
mod scan;
mod settings;
mod sparse;
mod store;
mod tree;
mod walk;

use std::path::{Path, PathBuf};
use std::time::Duration;

use history::RecordedDirectory;
use layout::Layout;
use settings::Settings;
use store::Store;
use zeitlich_macros::sandbox_provider;

use super::shell::{CommandSettings, Location, Scratch, ShellKind, ShellSetup, end_jobs};
use super::{WORKSPACE, paused, refuse_time_to_live, unblock};
use crate::sandbox::directory::ProviderDirectory;
use crate::sandbox::history::History;
use crate::sandbox::{
    Fork, Locality, OptionName, Pause, Restore, Resume, Sandbox, SandboxError, SandboxOptions,
    SandboxProvider, SandboxRequest, Snapshot,
};
use crate::types::{SandboxId, SandboxSnapshot};

type Result<T> = std::result::Result<T, SandboxError>;

const COPY_OF: &str = "copy_of";

/// Sandboxes in directories that the library owns.
///
/// Everything is kept under one root, so it survives a crash and is shared by all processes that
/// use that root. Snapshots share the files that they have in common. Commands run in the
/// [virtual](ShellKind::Virtual) shell unless another is chosen.
///
/// It honours the options `env`, `metadata` and [`copy_of`](Self::copy_of), and with the isolated
/// shell `internet`. They are written under the root, where only its owner can read them.
///
/// ```
/// use zeitlich::sandbox::{Local, SandboxManager, SandboxOptions};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let root = tempfile::tempdir()?;
/// let local = Local::new(root.path());
/// let manager = SandboxManager::new(local.clone());
/// let sandbox = manager.create(SandboxOptions::new()).await?.ok_or("skipped")?;
///
/// sandbox.shell()?.exec("echo hello > greeting").await?;
/// assert_eq!(std::fs::read(local.path(sandbox.id()).join("greeting"))?, b"hello\n");
/// # Ok(()) }
/// ```
#[sandbox_provider(
    caps = [pause, resume, snapshot, restore, fork],
    features = [files, exec, persistent, jobs]
)]
#[derive(Clone, Debug)]
pub struct Local {
    layout: Layout,
    shell: ShellSetup,
    /// What holds for every sandbox, unless its options say otherwise. It is never stored.
    conditions: CommandSettings,
    keeps_history: bool,
}

impl Local {
    /// Where commands see a sandbox's files in the virtual shell, and in the isolated shell on Linux.
    pub const WORKSPACE: &'static str = WORKSPACE;

    /// A provider that keeps everything under `root`, which is created when it is first needed.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        let shell = ShellSetup::new(ShellKind::Virtual);
        Self {
            layout: Layout::new(root.into()),
            shell,
            conditions: CommandSettings::default(),
            keeps_history: true,
        }
    }

    /// Chooses how commands are run.
    #[must_use]
    pub fn shell(mut self, kind: ShellKind) -> Self {
        self.shell.kind = kind;
        self
    }

    /// Does what [`Workspace::read_only`](super::Workspace::read_only) does.
    #[must_use]
    pub fn read_only(mut self, path: impl Into<PathBuf>) -> Self {
        self.shell.read_only.push(path.into());
        self
    }

    /// Sets a variable for every command. Unlike the option `env`, it is not written to disk.
    #[must_use]
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.conditions.env.insert(name.into(), value.into());
        self
    }

    /// Allows or forbids the network, in each sandbox that was made without the option `internet`.
    #[must_use]
    pub fn internet(mut self, allowed: bool) -> Self {
        self.conditions.internet = Some(allowed);
        self
    }

    /// Where on the host to find what commands have left in a sandbox's `/tmp` and `HOME`, apart
    /// from programs' caches. It goes with the sandbox, and is in no snapshot or fork.
    pub fn scratch_files(&self, id: &SandboxId) -> Vec<PathBuf> {
        self.scratch(id).files()
    }

    /// Does what [`Workspace::keep_history`](super::Workspace::keep_history) does. A history is
    /// kept under the root. Only that of a copy outlives its sandbox.
    #[must_use]
    pub fn keep_history(mut self, keep: bool) -> Self {
        self.keeps_history = keep;
        self
    }

    /// Where a sandbox's files are on the host.
    pub fn path(&self, id: &SandboxId) -> PathBuf {
        self.layout.sandbox(id).files()
    }

    /// Options that make a created sandbox start as a copy of `directory`, whose path must be
    /// UTF-8. A fork or a restored one has its source's files.
    pub fn copy_of(directory: impl AsRef<Path>) -> SandboxOptions {
        SandboxOptions::new().custom(COPY_OF, directory.as_ref().to_str())
    }

    fn scratch(&self, id: &SandboxId) -> Scratch {
        Scratch::within(&self.layout.sandbox(id).path)
    }

    fn open(&self, store: Store<'_>, id: SandboxId) -> Result<Sandbox> {
        let (files, settings) = store.find(&id)?;
        let location = Location {
            directory: files,
            point: WORKSPACE.into(),
            scratch: self.scratch(&id),
            private: self.layout.root.clone(),
            origin: settings.copy_of.map(|it| it.directory.into()),
            is_lent: false,
        };
        self.shell.open(id, location, settings.conditions.or(&self.conditions))
    }

    async fn with_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(Store<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let layout = self.layout.clone();
        unblock(move || work(Store(&layout))).await
    }

    /// The sandbox of the request's key. If there is none, `fill` makes its files and gives the
    /// settings that it inherits.
    async fn adopt_or_make(
        &self,
        request: &SandboxRequest,
        fill: impl FnOnce(Store<'_>, &Path) -> Result<Settings> + Send + 'static,
    ) -> Result<Sandbox> {
        self.shell.probe(request.options.internet).await?;
        let key = request.key.clone();
        let this = self.clone();
        let options = request.options.clone();
        self.with_store(move |store| {
            let id = store.make_sandbox(&key, |files| {
                let settings = fill(store, files)?.with(options)?;
                this.shell.check(&settings.conditions.clone().or(&this.conditions))?;
                Ok(settings)
            })?;
            this.open(store, id)
        })
        .await
    }

    async fn set_paused(&self, id: &SandboxId, paused: bool) -> Result<()> {
        let id = id.clone();
        self.with_store(move |store| store.set_paused(&id, paused)).await
    }
}

#[diagnostic::do_not_recommend]
impl SandboxProvider for Local {
    fn locality(&self) -> Locality {
        Locality::Machine
    }

    async fn create(&self, request: &SandboxRequest) -> Result<Sandbox> {
        let source = request.options.custom.get(COPY_OF).map(|path| {
            let message = "the option `copy_of` must be the path of a directory, in UTF-8";
            path.as_str().map(PathBuf::from).ok_or_else(|| SandboxError::other(message))
        });
        let source = source.transpose()?;
        self.adopt_or_make(request, move |store, files| {
            source.map_or_else(|| Ok(Settings::default()), |source| store.import(&source, files))
        })
        .await
    }

    async fn get(&self, id: &SandboxId) -> Result<Sandbox> {
        let (id, this) = (id.clone(), self.clone());
        self.with_store(
            move |store| {
                if store.is_paused(&id)? { Err(paused(&id)) } else { this.open(store, id) }
            },
        )
        .await
    }

    async fn destroy(&self, id: &SandboxId) -> Result<()> {
        end_jobs(&self.scratch(id), None).await?;
        let files = self.scratch_files(id);
        if !files.is_empty() {
            tracing::warn!(sandbox = %id, ?files, "files in /tmp and HOME go with their sandbox");
        }
        let (sandbox, id) = (self.layout.sandbox(id), id.clone());
        self.with_store(move |store| {
            store.check_is_here(&sandbox, &id)?;
            history::delete_with(store.0, &id)?;
            store.remove(&sandbox)
        })
        .await
    }

    fn applies_default_env(&self) -> bool {
        true
    }

    fn supports(&self, option: OptionName<'_>) -> bool {
        match option {
            OptionName::Env | OptionName::Metadata | OptionName::Custom(COPY_OF) => true,
            OptionName::Internet => self.shell.kind == ShellKind::Isolated,
            _ => false,
        }
    }

    async fn find(&self, key: &str) -> Result<Option<SandboxId>> {
        let key = key.to_owned();
        self.with_store(move |store| Ok(root_id::find(store.0, &key))).await
    }

    fn directory(&self) -> Option<ProviderDirectory> {
        Some(ProviderDirectory {
            path: self.layout.root.clone(),
            has_sandboxes: true,
            in_backup: PathBuf::new(),
        })
    }

    fn history(&self, id: &SandboxId, key: &str) -> Option<History> {
        Some(RecordedDirectory::of_sandbox(&self.layout, id).history(key, self.keeps_history))
    }
}

impl Pause for Local {
    async fn pause(&self, id: &SandboxId, time_to_live: Option<Duration>) -> Result<()> {
        refuse_time_to_live(time_to_live)?;
        self.set_paused(id, true).await?;
        end_jobs(&self.scratch(id), None).await
    }
}

impl Resume for Local {
    async fn resume(&self, id: &SandboxId) -> Result<()> {
        self.set_paused(id, false).await
    }
}

impl Snapshot for Local {
    async fn snapshot(&self, id: &SandboxId, request: &SandboxRequest) -> Result<SandboxSnapshot> {
        let (id, request) = (id.clone(), request.clone());
        self.with_store(move |store| store.snapshot(&id, request)).await
    }

    async fn delete_snapshot(&self, snapshot: &SandboxSnapshot) -> Result<()> {
        let (folder, source) = (self.layout.snapshot(&snapshot.data), snapshot.sandbox_id.clone());
        self.with_store(move |store| {
            store.check_is_here(&folder, &source).and_then(|()| store.remove(&folder))
        })
        .await
    }
}

impl Restore for Local {
    async fn restore(&self, from: &SandboxSnapshot, request: &SandboxRequest) -> Result<Sandbox> {
        let from = from.clone();
        self.adopt_or_make(request, move |store, files| store.unpack(&from, files)).await
    }
}

impl Fork for Local {
    async fn fork(&self, source: &SandboxId, request: &SandboxRequest) -> Result<Sandbox> {
        let source = source.clone();
        self.adopt_or_make(request, move |store, files| store.duplicate(&source, files)).await
    }
}
