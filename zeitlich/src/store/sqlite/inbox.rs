//! The statements on what is sent to runs.

use rusqlite::{Connection, Result, params};

use super::columns::{Cached, Json, json};
use crate::store::{Enqueued, RunKey, ThreadKey};
use crate::types::RunId;
use crate::types::inbox::InboxEntry;

pub(super) fn enqueue(db: &Connection, run: &RunKey, entry: &InboxEntry) -> Result<Enqueued> {
    let sql =
        "SELECT key, thread, inbox_len, closed OR ended FROM runs WHERE namespace = ?1 AND id = ?2";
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
    let sql = "INSERT INTO inbox VALUES (?1, ?2, ?3, ?4, ?5)";
    db.change(sql, params![thread, entry.key(), row, number, json(entry)?])?;
    db.change("UPDATE runs SET inbox_len = inbox_len + 1, unread = 1 WHERE key = ?1", [row])?;
    Ok(Enqueued::Accepted)
}

fn is_taken(db: &Connection, thread: i64, key: &str) -> Result<bool> {
    let sql = "SELECT 1 FROM inbox WHERE thread = ?1 AND id = ?2";
    Ok(db.one(sql, params![thread, key], |_| Ok(()))?.is_some())
}

pub(super) fn inbox(db: &Connection, run: &RunKey, from: u32) -> Result<Vec<InboxEntry>> {
    db.all(
        "SELECT entry FROM inbox WHERE run = (SELECT key FROM runs WHERE namespace = ?1 AND id = ?2)
             AND number >= ?3 ORDER BY number",
        params![run.namespace, run.id.as_str(), from],
        |row| Ok(row.get::<_, Json<_>>(0)?.0),
    )
}

pub(super) fn recipient(db: &Connection, thread: &ThreadKey, key: &str) -> Result<Option<RunId>> {
    db.one(
        "SELECT runs.id FROM threads JOIN inbox ON inbox.thread = threads.key JOIN runs ON runs.key = run
         WHERE threads.namespace = ?1 AND threads.id = ?2 AND inbox.id = ?3",
        params![thread.namespace, thread.id.as_str(), key],
        |row| row.get::<_, String>(0).map(RunId::from),
    )
}
