//! What runs changed in a directory, for a workspace and for a local sandbox alike.
//!
//! The directory is scanned before and after each call that may write. What differs between those
//! two scans is the run's change. What differs between one call's end and the next one's start is
//! somebody else's.

mod calls;
mod changes;
mod heartbeat;
mod moves;
mod patch;
mod rewrite;
mod saved;
mod version;

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use self::calls::{Calls, Mark};
use self::changes::Changes;
use self::heartbeat::Heartbeat;
use self::saved::Saved;
use super::folder_lock::FolderLock;
use super::json::load;
use super::layout::{Folder, HISTORIES, LAST_RECORDED, Layout, SAVED, SETTINGS};
use super::settings::{CopyOf, Settings};
use super::store::Store;
use super::{Result, root_id};
use crate::sandbox::SandboxError;
use crate::sandbox::history::{History, Record, Recording};
use crate::sandbox::providers::machine::shell::{Scratch, has_running_job};
use crate::sandbox::providers::machine::{absent_is_fine, unblock};
use crate::types::{Applied, Conflict, Diff, SandboxId};

/// The root of a workspace's histories, in its part of the data directory.
pub(crate) const OF_WORKSPACE: &str = "history";
/// The data directory in `DATABASE-files`.
pub(crate) const WORKSPACES: &str = "workspaces";

/// A directory, and where its histories are kept.
#[derive(Clone)]
pub(crate) struct RecordedDirectory {
    layout: Layout,
    directory: PathBuf,
    /// The folder of the local sandbox that it is the files of.
    sandbox: Option<PathBuf>,
    /// That sandbox's id.
    id: Option<SandboxId>,
    /// A directory of this library's, which may lie inside it.
    own: Option<PathBuf>,
    /// A workspace's, which goes with its last history.
    scratch: Option<Scratch>,
}

impl RecordedDirectory {
    pub(super) fn of_sandbox(layout: &Layout, id: &SandboxId) -> Self {
        let (layout, folder, id) = (layout.clone(), layout.sandbox(id), Some(id.clone()));
        let (directory, sandbox) = (folder.files(), Some(folder.path));
        Self { layout, directory, sandbox, id, own: None, scratch: None }
    }

    /// `data` is the workspace's own part of the data directory.
    pub(crate) fn of_workspace(directory: PathBuf, data: &Path) -> Self {
        let layout = Layout::new(data.join(OF_WORKSPACE));
        let own = data.parent().map(PathBuf::from);
        let scratch = Some(Scratch::beside_workspace(data));
        Self { layout, directory, sandbox: None, id: None, own, scratch }
    }

    /// Refuses to take a local sandbox's history for gone, or to begin it anew, in another root.
    fn check_is_here(&self, history: &Folder) -> Result<()> {
        self.id.as_ref().map_or(Ok(()), |id| Store(&self.layout).check_is_here(history, id))
    }

    /// Removes a workspace's `/tmp` and `HOME`, once no run that has used them is left.
    fn remove_scratch(&self) -> Result<()> {
        let Some(scratch) = self.scratch.as_ref().filter(|it| !has_running_job(it)) else {
            return Ok(());
        };
        let files = scratch.files();
        if !files.is_empty() {
            tracing::warn!(?files, "files in /tmp and HOME go with the workspace's last run");
        }
        let lock = FolderLock::take(&self.layout, "scratch")?;
        absent_is_fine(fs::rename(scratch.root(), &lock.place))?;
        Ok(lock.clear()?)
    }

    pub(crate) fn history(self, key: &str, is_on: bool) -> History {
        History { record: Arc::new(RunHistory { recorded: self, key: key.to_owned() }), is_on }
    }

    fn last_scan(&self) -> PathBuf {
        self.sandbox.as_ref().unwrap_or(&self.layout.root).join(LAST_RECORDED)
    }

    fn is_gone(&self) -> bool {
        self.sandbox.as_ref().is_some_and(|folder| !folder.exists())
    }

    fn copy_of(&self) -> Option<CopyOf> {
        load::<Settings>(&self.sandbox.as_ref()?.join(SETTINGS)).ok()?.copy_of
    }
}

/// Deletes the histories that go with a sandbox's folder.
pub(super) fn delete_with(layout: &Layout, id: &SandboxId) -> Result<()> {
    for found in fs::read_dir(layout.sandbox(id).join(HISTORIES)).into_iter().flatten() {
        let recorded = RecordedDirectory::of_sandbox(layout, id);
        let name = found?.file_name();
        let key = name.to_string_lossy();
        if Calls::open(&recorded, &key, CancellationToken::new())?.goes_with_sandbox() {
            Store(layout).remove(&layout.history(&key))?;
        }
    }
    Ok(())
}

#[derive(Clone)]
struct RunHistory {
    recorded: RecordedDirectory,
    key: String,
}

impl RunHistory {
    fn saved(&self) -> Saved {
        Saved::within(&self.recorded.layout.history(&self.key).join(SAVED))
    }

    /// Works with the run's calls, alone. Dropping the future gives up a scan that is under way.
    async fn with_calls<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Calls<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let Self { recorded, key } = self.clone();
        let stop = CancellationToken::new();
        let _stop = stop.clone().drop_guard();
        unblock(move || work(&mut Calls::open(&recorded, &key, stop)?)).await
    }
}

#[async_trait::async_trait]
impl Record for RunHistory {
    async fn enter(&self, turn: u32) -> Result<()> {
        self.with_calls(move |calls| match turn {
            0 if calls.copy_of.is_none() => Ok(()),
            0 => calls.create(),
            // The run has gone back to a checkpoint, which changes its files as a call does.
            _ => {
                let heartbeat = calls.begin(turn)?;
                calls.end(heartbeat)
            }
        })
        .await
    }

    async fn begin(&self, turn: u32) -> Result<Box<dyn Recording>> {
        let heartbeat = self.with_calls(move |calls| calls.begin(turn)).await?;
        Ok(Box::new((self.clone(), heartbeat)))
    }

    async fn diff(&self) -> Result<Diff> {
        self.with_calls(|calls| Ok(Changes::of(calls)?.diff()?)).await
    }

    async fn undo(&self, after_turn: u32) -> Result<Applied> {
        let this = self.clone();
        self.with_calls(move |calls| {
            let changes = Changes::of(calls)?;
            let in_place = || -> Result<Applied> {
                let directory = this.recorded.directory.clone();
                let (done, undone) = rewrite::undo(&changes, after_turn, directory, &this.saved())?;
                calls.mark(undone, Mark::Undone).map(|()| done)
            };
            let applied = changes.applied_after(after_turn);
            let copy_of = calls.copy_of.clone().filter(|_| !applied.by_path.is_empty());
            let Some(CopyOf { directory, .. }) = copy_of else { return in_place() };
            let (mut done, undone) =
                rewrite::undo(&applied, after_turn, directory.into(), &this.saved())?;
            calls.mark(undone, Mark::NoLongerApplied)?;
            if !this.recorded.is_gone() {
                let Applied { conflicts, others, .. } = in_place()?;
                done.others = others;
                done.conflicts.extend(conflicts.into_iter().map(|Conflict { path, reason }| {
                    Conflict { path, reason: format!("in the copy, {reason}") }
                }));
            }
            Ok(done)
        })
        .await
    }

    async fn apply(&self, earlier: Vec<String>) -> Result<Option<Applied>> {
        let (own, copy_of) =
            self.with_calls(|calls| Ok((Changes::of(calls)?, calls.copy_of.clone()))).await?;
        let Some(copy_of) = copy_of else { return Ok(None) };
        let mut all = Changes::default();
        let mut carried = Vec::new();
        for key in earlier {
            let history = Self { key, ..self.clone() };
            let this = Some(copy_of.clone());
            let changes = history.with_calls(move |calls| {
                (calls.count > 0 && calls.copy_of == this).then(|| Changes::of(calls)).transpose()
            });
            if let Some(mut changes) = changes.await? {
                // What a person has since taken out of the directory again stays out.
                for of_path in changes.by_path.values_mut() {
                    of_path.retain(|change| !change.is_applied);
                }
                carried.push((history, changes.unapplied()));
                all.append(changes);
            }
        }
        carried.push((self.clone(), own.unapplied()));
        all.append(own);
        let saved = self.saved();
        let applied =
            unblock(move || rewrite::apply(&all, copy_of.directory.into(), &saved)).await?;
        let left: HashSet<_> =
            applied.conflicts.iter().map(|conflict| conflict.path.clone()).collect();
        for (history, mut paths) in carried {
            paths.retain(|(_, path)| !left.contains(path));
            history.with_calls(|calls| calls.mark(paths, Mark::Applied)).await?;
        }
        Ok(Some(applied))
    }

    async fn delete(&self) -> Result<()> {
        let Self { recorded, key } = self.clone();
        unblock(move || {
            let history = recorded.layout.history(&key);
            recorded.check_is_here(&history)?;
            if let Some(data_dir) = &recorded.own {
                root_id::check_is_present(data_dir.clone(), data_dir)?;
            }
            Store(&recorded.layout).remove(&history)?;
            if fs::read_dir(recorded.layout.histories()).is_ok_and(|mut all| all.next().is_none()) {
                absent_is_fine(fs::remove_file(recorded.last_scan()))?;
                recorded.remove_scratch()?;
            }
            Ok::<_, SandboxError>(())
        })
        .await
    }
}

#[async_trait::async_trait]
impl Recording for (RunHistory, Heartbeat) {
    async fn end(self: Box<Self>) -> Result<()> {
        let (history, heartbeat) = *self;
        history.with_calls(move |calls| calls.end(heartbeat)).await
    }
}
