//! The statements on what is sent to runs, and on the events that other processes follow.

use std::time::{Duration, SystemTime};

use rusqlite::{Connection, Result, params};

use super::columns::{Cached, Json, json};
use crate::store::{Enqueued, RunKey, ThreadKey};
use crate::types::inbox::InboxEntry;
use crate::types::{Event, RunId};
use crate::util::time::timestamp;

const EVENT_LIFE: Duration = Duration::from_secs(600);

pub(super) fn enqueue(db: &Connection, run: &RunKey, entry: &InboxEntry) -> Result<Enqueued> {
    let sql =
        "SELECT key, thread, posted, closed OR ended FROM runs WHERE namespace = ?1 AND id = ?2";
    let found = db.one(sql, params![run.namespace, run.id.as_str()], |row| row.try_into())?;
    let Some((row, Some(thread), number, closed)): Option<(i64, Option<i64>, u32, bool)> = found
    else {
        return Ok(Enqueued::Closed);
    };
    if is_taken(db, thread, &entry.key())? {
        return Ok(Enqueued::Repeated);
    }
    if closed {
        return Ok(Enqueued::Closed);
    }
    let sql = "INSERT INTO letters VALUES (?1, ?2, ?3, ?4, ?5)";
    db.change(sql, params![thread, entry.key(), row, number, json(entry)?])?;
    db.change("UPDATE runs SET posted = posted + 1, unread = 1 WHERE key = ?1", [row])?;
    Ok(Enqueued::Accepted)
}

fn is_taken(db: &Connection, thread: i64, key: &str) -> Result<bool> {
    let sql = "SELECT 1 FROM letters WHERE thread = ?1 AND id = ?2";
    Ok(db.one(sql, params![thread, key], |_| Ok(()))?.is_some())
}

pub(super) fn inbox(db: &Connection, run: &RunKey, from: u32) -> Result<Vec<InboxEntry>> {
    db.all(
        "SELECT letter FROM letters WHERE run = (SELECT key FROM runs WHERE namespace = ?1 AND id = ?2)
             AND number >= ?3 ORDER BY number",
        params![run.namespace, run.id.as_str(), from],
        |row| Ok(row.get::<_, Json<_>>(0)?.0),
    )
}

pub(super) fn recipient(db: &Connection, thread: &ThreadKey, key: &str) -> Result<Option<RunId>> {
    db.one(
        "SELECT runs.id FROM threads JOIN letters ON letters.thread = threads.key JOIN runs ON runs.key = run
         WHERE threads.namespace = ?1 AND threads.id = ?2 AND letters.id = ?3",
        params![thread.namespace, thread.id.as_str(), key],
        |row| row.get::<_, String>(0).map(RunId::from),
    )
}

/// Asks the run's driver to write its events down. Gives the cursor behind those so far.
pub(super) fn watch(db: &Connection, run: &RunKey) -> Result<i64> {
    let sql = "UPDATE runs SET watched = 1 WHERE namespace = ?1 AND id = ?2";
    db.change(sql, params![run.namespace, run.id.as_str()])?;
    Ok(db
        .one("SELECT coalesce(max(key), 0) FROM events", [], |row| row.get(0))?
        .unwrap_or_default())
}

pub(super) fn publish(db: &Connection, run: &RunKey, events: &[Event]) -> Result<()> {
    let now = SystemTime::now();
    db.change("DELETE FROM events WHERE at < ?1", [timestamp(now - EVENT_LIFE)])?;
    let sql = "INSERT INTO events (run, at, events) SELECT key, ?3, ?4 FROM runs WHERE namespace = ?1 AND id = ?2";
    db.change(sql, params![run.namespace, run.id.as_str(), timestamp(now), json(&events)?])
        .map(drop)
}

/// The batches after `cursor`, each with its own.
pub(super) fn events(db: &Connection, run: &RunKey, cursor: i64) -> Result<Vec<(i64, Vec<Event>)>> {
    db.all(
        "SELECT key, events FROM events WHERE key > ?3
             AND run = (SELECT key FROM runs WHERE namespace = ?1 AND id = ?2) ORDER BY key",
        params![run.namespace, run.id.as_str(), cursor],
        |row| Ok((row.get(0)?, Event::known(&row.get::<_, Json<Vec<_>>>(1)?.0))),
    )
}
