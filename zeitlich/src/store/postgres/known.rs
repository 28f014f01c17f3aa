//! What this driver knows to be stored, so that it can tell when the server has lost some of it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::pool::{Pool, Work};
use crate::store::{Commit, Result, RunKey};
use crate::types::RunId;
use crate::util::sync::lock;

/// Between this many runs and twice as many are remembered: those with the newest commits.
const REMEMBERED: usize = 25_000;

#[derive(Clone)]
pub(super) struct KnownRun {
    pub(super) root: RunId,
    /// Its row, which tells it from a later run of its id.
    pub(super) key: i64,
    /// How many of its commits have reached the disk.
    pub(super) synced: i64,
    /// The commit after those. It is sent again if a crash of the server has lost it.
    pub(super) unsynced: Option<Arc<Commit>>,
}

#[derive(Default)]
pub(super) struct Known(Mutex<Generations>);

#[derive(Default)]
struct Generations {
    newer: HashMap<RunKey, KnownRun>,
    older: HashMap<RunKey, KnownRun>,
}

impl Known {
    pub(super) fn get(&self, run: &RunKey) -> Option<KnownRun> {
        let all = lock(&self.0);
        all.newer.get(run).or_else(|| all.older.get(run)).cloned()
    }

    pub(super) fn set(&self, run: RunKey, known: KnownRun) {
        let mut all = lock(&self.0);
        all.older.remove(&run);
        all.newer.insert(run, known);
        if all.newer.len() >= REMEMBERED {
            all.older = std::mem::take(&mut all.newer);
        }
    }

    /// Has the server mark the trees of which it lacks commits.
    pub(super) async fn check(&self, pool: &Pool) -> Result<()> {
        let runs = {
            let all = lock(&self.0);
            Vec::from_iter(
                all.older.iter().chain(&all.newer).map(|(run, it)| (run.clone(), it.clone())),
            )
        };
        let namespaces = Vec::from_iter(runs.iter().map(|(run, _)| &run.namespace));
        let ids = Vec::from_iter(runs.iter().map(|(run, _)| &run.id));
        let roots = Vec::from_iter(runs.iter().map(|(_, it)| &it.root));
        let (keys, commits): (Vec<_>, Vec<_>) =
            runs.iter().map(|(_, it)| (it.key, it.synced)).unzip();
        let sql = "SELECT zeitlich.sync(true), zeitlich.check_commits($1, $2, $3, $4, $5)";
        pool.request(Work::Long, sql, &[&namespaces, &ids, &roots, &keys, &commits]).await.map(drop)
    }
}
