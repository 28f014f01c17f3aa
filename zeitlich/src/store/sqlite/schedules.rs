//! The statements on the ticks of schedules.

use std::time::SystemTime;

use rusqlite::{Connection, Result, params};

use super::columns::Cached;
use crate::store::Key;
use crate::util::time::{time, timestamp};

pub(super) fn last_tick(db: &Connection, schedule: &Key<String>) -> Result<Option<SystemTime>> {
    let sql = "SELECT last_tick FROM schedules WHERE namespace = ?1 AND id = ?2";
    db.one(sql, params![schedule.namespace, schedule.id], |row| row.get(0).map(time))
}

pub(super) fn swap_tick(
    db: &Connection,
    schedule: &Key<String>,
    from: Option<SystemTime>,
    to: SystemTime,
) -> Result<bool> {
    if last_tick(db, schedule)?.map(timestamp) != from.map(timestamp) {
        return Ok(false);
    }
    let sql = "INSERT OR REPLACE INTO schedules VALUES (?1, ?2, ?3)";
    db.change(sql, params![schedule.namespace, schedule.id, timestamp(to)]).map(|_| true)
}
