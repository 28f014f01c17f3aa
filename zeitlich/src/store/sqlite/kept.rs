//! The statements on what outlives runs: checkpoints, and what was asked to be kept.

use rusqlite::{Connection, Result, params};

use super::columns::{Cached, Json, json};
use super::threads;
use crate::session::KeptId;
use crate::session::origin::LastSandbox;
use crate::store::{KeptRecord, RunKey, StoredCheckpoint, ThreadKey};
use crate::types::{Kept, SandboxSnapshot, ThreadId};

pub(super) fn checkpoint(
    db: &Connection,
    thread: &ThreadKey,
    length: u32,
) -> Result<Option<SandboxSnapshot>> {
    let newest = db.one(
        "SELECT record FROM checkpoints LEFT JOIN snapshots ON snapshots.key = snapshot
         WHERE thread = ?1 AND position <= ?2 ORDER BY checkpoints.key DESC LIMIT 1",
        params![threads::find(db, thread, None)?, length],
        |row| row.get::<_, Option<Json<KeptRecord>>>(0),
    )?;
    Ok(newest.flatten().and_then(|record| record.0.item.kept.snapshot().cloned()))
}

pub(super) fn checkpoints_by(db: &Connection, run: &RunKey) -> Result<Vec<Kept>> {
    db.all(
        "SELECT record FROM snapshots WHERE namespace = ?1 AND ?2 IN (run, root)
             AND root = (SELECT root FROM runs WHERE namespace = ?1 AND id = ?2)
         ORDER BY key",
        params![run.namespace, run.id.as_str()],
        |row| Ok(row.get::<_, Json<KeptRecord>>(0)?.0.item.kept),
    )
}

pub(super) fn checkpoints(
    db: &Connection,
    namespace: &str,
    only_unused: bool,
) -> Result<Vec<StoredCheckpoint>> {
    db.all(
        "SELECT key, record, (SELECT json_group_array(DISTINCT id) FROM checkpoints
                              JOIN threads ON threads.key = thread WHERE snapshot = snapshots.key)
         FROM snapshots WHERE namespace = ?1
             AND NOT (?2 AND EXISTS (SELECT 1 FROM checkpoints WHERE snapshot = snapshots.key))",
        params![namespace, only_unused],
        |row| {
            let (number, Json(record), Json(users)) = row.try_into()?;
            Ok(StoredCheckpoint { number, record, users })
        },
    )
}

pub(super) fn list(db: &Connection, namespace: &str) -> Result<Vec<KeptRecord>> {
    let sql = "SELECT record FROM kept WHERE namespace = ?1";
    db.all(sql, [namespace], |row| Ok(row.get::<_, Json<_>>(0)?.0))
}

pub(super) fn add(db: &Connection, namespace: &str, record: &KeptRecord) -> Result<usize> {
    let sql = "INSERT OR REPLACE INTO kept VALUES (?1, ?2, ?3)";
    db.change(sql, params![namespace, record.item.id().0, json(record)?])
}

pub(super) fn forget(db: &Connection, namespace: &str, id: &KeptId) -> Result<usize> {
    db.change("DELETE FROM kept WHERE namespace = ?1 AND id = ?2", [namespace, &id.0])
}

pub(super) fn last_sandboxes(db: &Connection, namespace: &str) -> Result<Vec<(ThreadId, KeptId)>> {
    let all =
        db.all("SELECT id, last_sandbox FROM threads WHERE namespace = ?1", [namespace], |row| {
            let (thread, Json(left)): (String, Json<LastSandbox>) = row.try_into()?;
            Ok(left.id().map(|id| (thread.into(), id)))
        })?;
    Ok(all.into_iter().flatten().collect())
}
