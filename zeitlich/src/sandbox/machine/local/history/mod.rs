//! What runs changed in a directory, for a workspace and for a local sandbox alike.
//!
//! The directory is scanned before and after each call that may write. What differs between those
//! two scans is the run's change. What differs between one call's end and the next one's start is
//! somebody else's.

mod calls;
mod changes;
mod patch;
mod rewrite;

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use self::calls::{Calls, Heartbeat};
use self::changes::Changes;
use super::Result;
use super::json::load;
use super::layout::{LAST_RECORDED, Layout, SETTINGS};
use super::settings::{CopyOf, Settings};
use super::store::Store;
use crate::sandbox::SandboxError;
use crate::sandbox::history::{History, Record, Recording};
use crate::sandbox::machine::{absent_is_fine, unblock};
use crate::{Applied, Diff, SandboxId};

/// A directory, and where its histories are kept.
#[derive(Clone)]
pub(in crate::sandbox::machine) struct Site {
    layout: Layout,
    directory: PathBuf,
    /// The folder of the local sandbox that it is the files of.
    sandbox: Option<PathBuf>,
    /// A directory of this library's, which may lie inside it.
    own: Option<PathBuf>,
}

impl Site {
    pub(super) fn of_sandbox(layout: &Layout, id: &SandboxId) -> Self {
        let folder = layout.sandbox(id);
        let layout = layout.clone();
        Self { layout, directory: folder.files(), sandbox: Some(folder.path), own: None }
    }

    /// `data` is the workspace's own part of the data directory.
    pub(in crate::sandbox::machine) fn of_workspace(directory: PathBuf, data: &Path) -> Self {
        let (layout, own) = (Layout::new(data.join("history")), data.parent().map(PathBuf::from));
        Self { layout, directory, sandbox: None, own }
    }

    pub(in crate::sandbox::machine) fn history(self, key: &str, is_on: bool) -> History {
        History { record: Arc::new(RunHistory { site: self, key: key.to_owned() }), is_on }
    }

    fn last_scan(&self) -> PathBuf {
        self.sandbox.as_ref().unwrap_or(&self.layout.root).join(LAST_RECORDED)
    }

    fn copy_of(&self) -> Option<CopyOf> {
        load::<Settings>(&self.sandbox.as_ref()?.join(SETTINGS)).ok()?.copy_of
    }
}

#[derive(Clone)]
struct RunHistory {
    site: Site,
    key: String,
}

impl RunHistory {
    /// Works with the run's calls, alone. Dropping the future gives up a scan that is under way.
    async fn with_calls<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Calls<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (Self { site, key }, stop) = (self.clone(), CancellationToken::new());
        let _stop = stop.clone().drop_guard();
        unblock(move || work(&mut Calls::open(&site, &key, stop)?)).await
    }

    async fn changes(&self) -> Result<(Changes, Option<CopyOf>)> {
        self.with_calls(|calls| Ok((Changes::of(calls)?, calls.copy_of()?))).await
    }
}

#[async_trait::async_trait]
impl Record for RunHistory {
    async fn begin(&self, turn: u32) -> Result<Box<dyn Recording>> {
        let heartbeat = self.with_calls(move |calls| calls.begin(turn)).await?;
        Ok(Box::new((self.clone(), heartbeat)))
    }

    async fn diff(&self) -> Result<Diff> {
        self.with_calls(|calls| Ok(Changes::of(calls)?.diff()?)).await
    }

    async fn undo(&self, after_turn: u32) -> Result<Applied> {
        let directory = self.site.directory.clone();
        self.with_calls(move |calls| {
            let (applied, undone) = rewrite::undo(&Changes::of(calls)?, after_turn, directory)?;
            calls.mark(undone, |call| &mut call.undone).map(|()| applied)
        })
        .await
    }

    async fn apply(&self, earlier: Vec<String>) -> Result<Option<Applied>> {
        let (own, copy_of) = self.changes().await?;
        let Some(copy_of) = copy_of else { return Ok(None) };
        let (mut all, mut carried) = (Changes::default(), Vec::new());
        for key in earlier {
            let history = Self { key, ..self.clone() };
            let (mut changes, of) = history.changes().await?;
            if of.as_ref() == Some(&copy_of) {
                // What a person has since taken out of the directory again stays out.
                changes.by_path.values_mut().for_each(|it| it.retain(|change| !change.is_applied));
                carried.push((history, changes.unapplied()));
                all.append(changes);
            }
        }
        carried.push((self.clone(), own.unapplied()));
        all.append(own);
        let applied = unblock(move || rewrite::apply(&all, copy_of.directory.into())).await?;
        let left: HashSet<_> = applied.conflicts.iter().map(|it| it.path.clone()).collect();
        for (history, mut paths) in carried {
            paths.retain(|(_, path)| !left.contains(path));
            history.with_calls(|calls| calls.mark(paths, |call| &mut call.applied)).await?;
        }
        Ok(Some(applied))
    }

    async fn delete(&self) -> Result<()> {
        let Self { site, key } = self.clone();
        unblock(move || {
            Store(&site.layout).remove(&site.layout.history(&key))?;
            if fs::read_dir(site.layout.histories()).is_ok_and(|mut all| all.next().is_none()) {
                absent_is_fine(fs::remove_file(site.last_scan()))?;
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
