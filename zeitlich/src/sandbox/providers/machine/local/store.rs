//! The provider's operations on disk. Each blocks, and may be cut short at any point.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::folder_lock::{self, FolderLock};
use super::json::{load, save};
use super::layout::{FILES, Folder, LAST_SNAPSHOT, Layout, MANIFEST, OBJECTS, PAUSED, SETTINGS};
use super::manifest::{Manifest, Tree};
use super::objects::Objects;
use super::scan::Scan;
use super::walk::Walk;
use super::{Local, Result, Settings, root_id, tree};
use crate::sandbox::providers::machine::{absent_is_fine, durable, git, misconfigured, open};
use crate::sandbox::{ProviderOrSlot, SandboxError, SandboxRequest};
use crate::types::{SandboxId, SandboxSnapshot};
use crate::util::disk::sync_directory;

#[derive(Clone, Copy)]
pub(super) struct Store<'a>(pub(super) &'a Layout);

impl<'a> Store<'a> {
    /// Makes the sandbox of a key unless it exists. `fill` is given the empty directory for its files.
    pub(super) fn make_sandbox(
        self,
        key: &str,
        fill: impl FnOnce(&Path) -> Result<Settings>,
    ) -> Result<SandboxId> {
        self.create_root()?;
        let id = root_id::sandbox_id(self.0, key)?;
        self.make(&self.0.sandbox(&id), |place| {
            fs::create_dir(place.join(FILES))?;
            Ok(save(&place.join(SETTINGS), &fill(&place.join(FILES))?)?)
        })?;
        Ok(id)
    }

    /// The canonical path of a sandbox's files, and its settings.
    pub(super) fn find(self, id: &SandboxId) -> Result<(PathBuf, Settings)> {
        let sandbox = self.0.sandbox(id);
        self.using(&sandbox, id, id, || {
            Ok((sandbox.files().canonicalize()?, load(&sandbox.join(SETTINGS))?))
        })
    }

    pub(super) fn is_paused(self, id: &SandboxId) -> Result<bool> {
        Ok(self.0.sandbox(id).join(PAUSED).try_exists()?)
    }

    pub(super) fn set_paused(self, id: &SandboxId, paused: bool) -> Result<()> {
        let sandbox = self.0.sandbox(id);
        let marker = sandbox.join(PAUSED);
        self.using(&sandbox, id, id, || {
            let set = if paused {
                fs::write(marker, "")
            } else {
                absent_is_fine(fs::remove_file(marker))
            };
            Ok(set.and_then(|()| sync_directory(&sandbox.path))?)
        })
    }

    /// Copies a directory of the user's, without this provider's folders if they lie inside it.
    pub(super) fn import(self, source: &Path, to: &Path) -> Result<Settings> {
        let opened = source.canonicalize().and_then(|path| Ok((open::directory(&path)?, path)));
        let (from, path) = opened.map_err(|error| {
            let source = source.display();
            misconfigured(format_args!("cannot copy `{source}`: {error}; correct `copy_of`"))
        })?;
        let own = Layout::new(self.0.root.canonicalize()?);
        let own = own.top_level().into_iter().chain(root_id::marks(&own)).chain([own.root]);
        let skip: Vec<_> = own.filter_map(|it| Some(it.strip_prefix(&path).ok()?.into())).collect();
        tree::copy(&from, &Walk { skip, is_strict: true, ..Walk::default() }, to)?;
        let copied = SystemTime::now();
        git::detach_copy(&path, to, |from, skip, to| {
            tree::copy(&open::directory(from)?, &Walk { skip, ..Walk::default() }, to)
        })?;
        durable::sync_changes(to, copied)?;
        Ok(Settings::of_copy(path))
    }

    pub(super) fn duplicate(self, source: &SandboxId, to: &Path) -> Result<Settings> {
        let sandbox = self.0.sandbox(source);
        self.using(&sandbox, source, source, || {
            tree::copy(&open::directory(&sandbox.files())?, &Walk::default(), to)?;
            load(&sandbox.join(SETTINGS))
        })
    }

    /// Nothing is left of a snapshot that is given up because the request is cancelled.
    pub(super) fn snapshot(
        self,
        id: &SandboxId,
        request: SandboxRequest,
    ) -> Result<SandboxSnapshot> {
        let sandbox = self.0.sandbox(id);
        let folder = self.0.snapshot(&request.key);
        self.check_is_here(&folder, id)?;
        self.make(&folder, |place| {
            let (files, settings) = self.find(id)?;
            let settings = settings.with(request.options)?;
            self.using(&sandbox, id, id, || {
                let objects = &self.objects(place);
                fs::create_dir(&objects.own)?;
                let walk = Walk { stop: request.cancellation, ..Walk::default() };
                let last = &sandbox.join(LAST_SNAPSHOT);
                let scan = Scan { walk, objects, scratch: place, last, largest: u64::MAX };
                let tree = Tree::Pages(scan.run(&open::directory(&files)?).map_err(|error| {
                    if scan.walk.stop.is_cancelled() {
                        SandboxError::cancelled()
                    } else {
                        error.into()
                    }
                })?);
                let snapshot = SandboxSnapshot::new(Local::ID, id, &request.key);
                save(&place.join(MANIFEST), &Manifest { snapshot, settings, tree })?;
                Ok(objects.sync()?)
            })
        })?;
        self.using(&folder, &request.key, id, || {
            Ok(load::<Manifest>(&folder.join(MANIFEST))?.snapshot)
        })
    }

    pub(super) fn unpack(self, snapshot: &SandboxSnapshot, to: &Path) -> Result<Settings> {
        let folder = self.0.snapshot(&snapshot.data);
        self.using(&folder, &snapshot.data, &snapshot.sandbox_id, || {
            let manifest: Manifest = load(&folder.join(MANIFEST))?;
            let objects = self.objects(&folder.path);
            tree::build(&manifest.tree.entries(&objects)?, to, |entry, file| {
                Ok(entry
                    .content()
                    .map(|content| objects.copy(content, file))
                    .transpose()?
                    .is_some())
            })?;
            Ok(manifest.settings)
        })
    }

    fn objects(self, holder: &Path) -> Objects {
        Objects { own: holder.join(OBJECTS), pool: self.0.pool() }
    }

    /// Removes a sandbox, a snapshot or a history, and whatever crashes have left behind.
    pub(super) fn remove(self, folder: &Folder) -> Result<()> {
        if !self.0.root.try_exists()? {
            return Ok(());
        }
        let lock = self.lock(folder)?;
        absent_is_fine(fs::rename(&folder.path, &lock.place))?;
        // Once it is on no list, a power cut must not bring it back.
        folder.sync_name()?;
        lock.clear()?;
        Ok(folder_lock::sweep(self.0)?)
    }

    /// Makes a folder, all at once, unless it exists. `fill` syncs what it puts in it.
    fn make(self, folder: &Folder, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let lock = self.lock(folder)?;
        if !folder.path.try_exists()? {
            fs::create_dir(&lock.place)?;
            fill(&lock.place)?;
            sync_directory(&lock.place)?;
            fs::rename(&lock.place, &folder.path)?;
        }
        Ok(folder.sync_name()?)
    }

    pub(super) fn lock(self, folder: &Folder) -> Result<FolderLock<'a>> {
        self.create_root()?;
        Ok(FolderLock::take(self.0, &folder.work_name)?)
    }

    fn create_root(self) -> Result<()> {
        self.0.create().map_err(|error| {
            let root = self.0.root.display();
            misconfigured(format_args!(
                "cannot keep sandboxes in `{root}`: {error}; name a directory that can be written"
            ))
        })
    }

    /// Refuses to take a folder of `sandbox`'s for gone if this is not the root that had it.
    pub(super) fn check_is_here(self, folder: &Folder, sandbox: &SandboxId) -> Result<()> {
        if folder.path.try_exists()? || self.0.sandbox(sandbox).path.try_exists()? {
            return Ok(());
        }
        root_id::check_has_had(self.0, sandbox)
    }

    /// Works with a folder of `sandbox`'s that another process may remove. A removal begins with a
    /// rename, so if the folder is still there afterwards, the work saw all of it.
    fn using<T>(
        self,
        folder: &Folder,
        name: impl Display,
        sandbox: &SandboxId,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let result = work();
        if folder.path.try_exists()? {
            return result;
        }
        self.check_is_here(folder, sandbox).and(Err(SandboxError::gone(name)))
    }
}
