//! Working out from a run's calls what it did to each path.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::super::Result;
use super::calls::{Call, Calls};
use super::patch;
use super::version::{Version, compare};
use crate::types::{ChangeKind, Diff, FileChange};

/// What one call did to one path.
#[derive(Clone)]
pub(super) struct Change {
    pub(super) call: usize,
    pub(super) turn: u32,
    pub(super) before: Version,
    pub(super) after: Version,
    pub(super) is_undone: bool,
    pub(super) is_applied: bool,
    /// Whether the file was moved here from somewhere that is left out.
    pub(super) has_arrived: bool,
    /// Whether the file was moved from here to an ignored path.
    pub(super) has_departed: bool,
}

impl Change {
    /// Whether nobody else changed the path between this change and `next`.
    pub(super) fn leads_to(&self, next: &Self) -> bool {
        self.after.is(next.before.entry.as_ref())
    }
}

#[derive(Default)]
pub(super) struct Changes {
    /// The run's own, oldest first.
    pub(super) by_path: BTreeMap<PathBuf, Vec<Change>>,
    /// The files that changed between its calls.
    pub(super) others: BTreeSet<PathBuf>,
    /// The files that changed after a call was cut off, and perhaps in it too, with its turn.
    pub(super) unsure: BTreeMap<PathBuf, u32>,
}

impl Changes {
    pub(super) fn of(calls: &Calls<'_>) -> Result<Self> {
        calls.settle()?;
        let mut changes = Self::default();
        let objects = Arc::new(calls.objects());
        let mut last: Option<Call> = None;
        for number in 0..calls.count {
            let call = calls.get(number)?;
            let [unsure, undone, applied, arrived, departed] =
                [&call.unsure, &call.undone, &call.applied, &call.arrived, &call.departed]
                    .map(|paths| paths.iter().cloned().map(PathBuf::from).collect::<HashSet<_>>());
            let mut own = Vec::new();
            if let Some(Call { after: Some(left), sandbox, .. }) = &last {
                let between = compare(&objects, left, &call.before)?;
                // In another sandbox, the run has gone back to a checkpoint.
                if *sandbox != call.sandbox {
                    own = between;
                } else {
                    let files = between.into_iter().filter(|(_, a, b)| a.is_file() || b.is_file());
                    changes.others.extend(files.map(|(path, ..)| path));
                }
            }
            own.extend(compare(
                &objects,
                &call.before,
                call.after.as_ref().unwrap_or(&call.before),
            )?);
            for (path, before, after) in own {
                if unsure.contains(&path) {
                    if after.is_file() {
                        changes.unsure.insert(path, call.turn);
                    }
                    continue;
                }
                let is_undone = undone.contains(&path);
                let is_applied = applied.contains(&path);
                let change = Change {
                    call: number,
                    turn: call.turn,
                    before,
                    after,
                    is_undone,
                    is_applied,
                    has_arrived: arrived.contains(&path),
                    has_departed: departed.contains(&path),
                };
                changes.by_path.entry(path).or_default().push(change);
            }
            last = Some(call);
        }
        Ok(changes)
    }

    /// Adds those of a later run.
    pub(super) fn append(&mut self, later: Self) {
        for (path, changes) in later.by_path {
            self.by_path.entry(path).or_default().extend(changes);
        }
        self.others.extend(later.others);
        self.unsure.extend(later.unsure);
    }

    /// The call and the path of each change that is neither undone nor applied.
    pub(super) fn unapplied(&self) -> Vec<(usize, PathBuf)> {
        let all = self.by_path.iter().flat_map(|(path, all)| all.iter().map(move |it| (it, path)));
        let open = all.filter(|(change, _)| !(change.is_undone || change.is_applied));
        open.map(|(change, path)| (change.call, path.clone())).collect()
    }

    /// What `apply` has made of the turns after one, as changes to the directory that was copied.
    pub(super) fn applied_after(&self, turn: u32) -> Self {
        let mut applied = Self::default();
        for (path, all) in &self.by_path {
            for change in all.iter().filter(|it| it.is_applied && it.turn > turn) {
                let change = Change { is_undone: false, has_arrived: false, ..change.clone() };
                applied.by_path.entry(path.clone()).or_default().push(change);
            }
        }
        applied
    }

    /// The files whose changes are not known to be the run's.
    pub(super) fn not_own(&self) -> Vec<PathBuf> {
        let all: BTreeSet<_> = self.others.iter().chain(self.unsure.keys()).collect();
        all.into_iter().cloned().collect()
    }

    pub(super) fn diff(&self) -> io::Result<Diff> {
        let mut diff = Diff { others: self.not_own(), ..Diff::default() };
        for (path, changes) in &self.by_path {
            for chain in changes.chunk_by(|a, b| a.leads_to(b) && a.is_undone == b.is_undone) {
                let list = if chain[0].is_undone { &mut diff.undone } else { &mut diff.files };
                list.extend(describe(path, chain)?);
            }
        }
        Ok(diff)
    }
}

/// What a chain of changes comes to, unless that is nothing or concerns only a directory.
fn describe(path: &Path, chain: &[Change]) -> io::Result<Option<FileChange>> {
    let before = &chain[0].before;
    let after = &chain[chain.len() - 1].after;
    let kind = match (before.is_file(), after.is_file()) {
        (false, true) => ChangeKind::Added,
        (true, false) => ChangeKind::Deleted,
        (true, true) if !before.is(after.entry.as_ref()) => ChangeKind::Modified,
        _ => return Ok(None),
    };
    let mut turns: Vec<_> = chain.iter().map(|change| change.turn).collect();
    turns.dedup();
    Ok(Some(FileChange { path: path.into(), kind, turns, patch: patch::of(path, before, after)? }))
}
