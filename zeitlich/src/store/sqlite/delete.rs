//! The statements that delete runs and threads.

use std::time::{Duration, SystemTime};

use rusqlite::{Connection, Result, Row, params};

use super::columns::Cached;
use super::threads;
use crate::store::{DeletePlan, Key, ThreadKey, ThreadRefs};
use crate::types::{RunId, ThreadId};
use crate::util::time::{time, timestamp};

/// Everything that belongs to the run with the key `?1`.
const OF_RUN: &[&str] = &[
    "DELETE FROM events WHERE run = ?1",
    "DELETE FROM journal WHERE key BETWEEN ?1 << 32 AND (?1 << 32) + 0xffffffff",
    "DELETE FROM inbox WHERE run = ?1",
    "DELETE FROM run_texts WHERE run = ?1",
    // Its checkpoints belong to threads, and a later run of its id must not list them.
    "UPDATE snapshots SET root = NULL
     WHERE (namespace, root) = (SELECT namespace, id FROM runs WHERE key = ?1)",
    "DELETE FROM runs WHERE key = ?1",
];

/// Everything that belongs to the thread with the key `?1`, apart from its runs and messages.
const OF_THREAD: &[&str] = &[
    "DELETE FROM checkpoints WHERE thread = ?1",
    "DELETE FROM holds WHERE holder = ?1 OR thread = ?1",
    "DELETE FROM state_changes WHERE thread = ?1",
    "DELETE FROM states WHERE thread = ?1",
    "DELETE FROM threads WHERE key = ?1",
];

fn id<Id: From<String>>(row: &Row<'_>) -> Result<Id> {
    row.get::<_, String>(0).map(Id::from)
}

pub(super) fn refs(db: &Connection, thread: &ThreadKey) -> Result<Option<ThreadRefs>> {
    let sql =
        "SELECT key, version, writer, rested_at FROM threads WHERE namespace = ?1 AND id = ?2";
    db.one(sql, params![thread.namespace, thread.id.as_str()], |row| {
        let (key, version, writer, rested_at): (i64, i64, Option<String>, i64) = row.try_into()?;
        let others = |sql| db.all(sql, [key], id).map(|ids| ids.into_iter().collect());
        Ok(ThreadRefs {
            id: thread.id.clone(),
            version: version.cast_unsigned(),
            edition: 0,
            writer: writer.map(RunId::from),
            rested_at: time(rested_at),
            holds: others("SELECT id FROM holds JOIN threads ON key = thread WHERE holder = ?1")?,
            holders: others("SELECT id FROM holds JOIN threads ON key = holder WHERE thread = ?1")?,
        })
    })
}

pub(super) fn idle_threads(
    db: &Connection,
    namespace: &str,
    since: SystemTime,
) -> Result<Vec<ThreadId>> {
    let sql = "SELECT id FROM threads
               WHERE namespace = ?1 AND owner IS NULL AND writer IS NULL AND rested_at <= ?2 ORDER BY id";
    db.all(sql, params![namespace, timestamp(since)], id)
}

pub(super) fn ended_runs(db: &Connection, namespace: &str, by: SystemTime) -> Result<Vec<RunId>> {
    let sql = "SELECT id FROM runs WHERE namespace = ?1 AND parent IS NULL AND ended_at <= ?2 ORDER BY key";
    db.all(sql, params![namespace, timestamp(by)], id)
}

pub(super) fn runs(db: &Connection, namespace: &str, runs: &[RunId], by: SystemTime) -> Result<()> {
    let sql = "SELECT key FROM runs WHERE namespace = ?1 AND id = ?2 AND ended_at <= ?3";
    for run in runs {
        let found =
            db.one(sql, params![namespace, run.as_str(), timestamp(by)], |row| row.get(0))?;
        trees(db, found.into_iter().collect())?;
    }
    Ok(())
}

pub(super) fn plan(db: &Connection, plan: &DeletePlan) -> Result<bool> {
    let key = |it: &ThreadRefs| Key { namespace: plan.namespace.clone(), id: it.id.clone() };
    for read in plan.to_delete.iter().chain(&plan.to_keep) {
        if refs(db, &key(read))?.as_ref() != Some(read) {
            return Ok(false);
        }
    }
    for to_delete in &plan.to_delete {
        let Some(thread) = threads::find(db, &key(to_delete), None)? else { continue };
        trees(db, db.all("SELECT key FROM runs WHERE thread = ?1", [thread], |row| row.get(0))?)?;
        threads::cut(db, thread, 0)?;
        OF_THREAD.iter().try_for_each(|sql| db.change(sql, [thread]).map(drop))?;
    }
    Ok(true)
}

/// Deletes runs with all runs below them.
fn trees(db: &Connection, mut runs: Vec<i64>) -> Result<()> {
    let children = "SELECT key FROM runs
                    WHERE (namespace, parent) = (SELECT namespace, id FROM runs WHERE key = ?1)";
    while let Some(run) = runs.pop() {
        runs.extend(db.all(children, [run], |row| row.get::<_, i64>(0))?);
        OF_RUN.iter().try_for_each(|sql| db.change(sql, [run]).map(drop))?;
    }
    Ok(())
}

/// Gives some free pages back, so that no writer waits long. False once there are none.
pub(super) fn free_pages(db: &Connection) -> Result<bool> {
    Ok(!db.all("PRAGMA incremental_vacuum(4096)", [], |_| Ok(()))?.is_empty())
}

/// Writers wait while this waits for a reader, so it soon leaves the log for the next call.
pub(super) fn empty_log(db: &Connection) -> Result<()> {
    db.busy_timeout(Duration::from_millis(500))?;
    let emptied = db.all("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()));
    db.busy_timeout(super::worker::LOCK_POLL).and(emptied.map(drop))
}
