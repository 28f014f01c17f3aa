//! The statements for those who follow a run from another process.

use std::time::{Duration, SystemTime};

use rusqlite::{Connection, Result, params};

use super::columns::{Cached, Json, json};
use crate::store::{EventCursor, RunKey};
use crate::types::Event;
use crate::util::time::timestamp;

const EVENT_LIFE: Duration = Duration::from_secs(600);

pub(super) fn subscribe(db: &Connection, run: &RunKey) -> Result<EventCursor> {
    let sql = "UPDATE runs SET followed = 1 WHERE namespace = ?1 AND id = ?2";
    db.change(sql, params![run.namespace, run.id.as_str()])?;
    end(db)
}

pub(super) fn end(db: &Connection) -> Result<EventCursor> {
    let end = db.one("SELECT coalesce(max(key), 0) FROM events", [], |row| row.get::<_, i64>(0))?;
    Ok(EventCursor(end.unwrap_or_default().to_string()))
}

pub(super) fn publish(db: &Connection, run: &RunKey, events: &[Event]) -> Result<()> {
    let now = SystemTime::now();
    db.change("DELETE FROM events WHERE at < ?1", [timestamp(now - EVENT_LIFE)])?;
    let sql = "INSERT INTO events (run, at, events) SELECT key, ?3, ?4 FROM runs WHERE namespace = ?1 AND id = ?2";
    db.change(sql, params![run.namespace, run.id.as_str(), timestamp(now), json(&events)?])?;
    Ok(())
}

/// The events after a cursor, and the cursor behind them.
pub(super) fn read(
    db: &Connection,
    run: &RunKey,
    after: &EventCursor,
) -> Result<(Vec<Event>, EventCursor)> {
    let batches = db.all(
        "SELECT key, events FROM events WHERE key > CAST(?3 AS INTEGER)
             AND run = (SELECT key FROM runs WHERE namespace = ?1 AND id = ?2) ORDER BY key",
        params![run.namespace, run.id.as_str(), after.0],
        |row| Ok((row.get::<_, i64>(0)?, Event::known(&row.get::<_, Json<Vec<_>>>(1)?.0))),
    )?;
    let end = batches.last().map_or_else(|| after.clone(), |(key, _)| EventCursor(key.to_string()));
    Ok((batches.into_iter().flat_map(|(_, events)| events).collect(), end))
}

type Marks = [Option<i64>; 6];

/// A root's driver, and numbers of which one changes with whatever else a follower waits for.
pub(super) fn marks(db: &Connection, root: &RunKey) -> Result<(Option<String>, Marks)> {
    let sql = "SELECT driver, fence, last_commit, inbox_len, cancel,
                   (SELECT max(key) FROM journal
                       WHERE key BETWEEN runs.key << 32 AND (runs.key << 32) + 0xffffffff),
                   (SELECT max(key) FROM events WHERE run = runs.key)
               FROM runs WHERE namespace = ?1 AND id = ?2";
    let found = db.one(sql, params![root.namespace, root.id.as_str()], |row| {
        let mut marks = Marks::default();
        for (column, mark) in (1..).zip(&mut marks) {
            *mark = row.get::<usize, _>(column)?;
        }
        Ok((row.get(0)?, marks))
    })?;
    Ok(found.unwrap_or_default())
}
