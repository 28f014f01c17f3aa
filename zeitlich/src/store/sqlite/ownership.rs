//! The statements on who drives a run.

use std::time::SystemTime;

use rusqlite::{Connection, Result, params};

use super::columns::Cached;
use super::{copy, runs};
use crate::store::{Fence, RunKey, RunRecord, RunSignals};
use crate::util::time::timestamp;

pub(super) fn take_over(db: &Connection, fence: &Fence, driver: &str) -> Result<Option<RunRecord>> {
    let taken = db.change(
        "UPDATE runs SET driver = ?4, fence = fence + 1, parked = 0
         WHERE namespace = ?1 AND id = ?2 AND fence = ?3 AND ended = 0",
        params![fence.run.namespace, fence.run.id.as_str(), fence.value, driver],
    )?;
    let run = if taken == 0 { None } else { runs::get(db, &fence.run)? };
    if let Some(run) = &run {
        copy::make_own(db, &run.input.nonce)?;
    }
    Ok(run)
}

pub(super) fn release(db: &Connection, Fence { run, value }: &Fence) -> Result<()> {
    let sql = "UPDATE runs SET driver = NULL WHERE namespace = ?1 AND id = ?2 AND fence = ?3";
    db.change(sql, params![run.namespace, run.id.as_str(), value])?;
    Ok(())
}

pub(super) fn signals(db: &Connection, driver: &str) -> Result<Vec<RunSignals>> {
    let sql = "SELECT namespace, id, cancel, unread, followed FROM runs
               WHERE driver = ?1 AND cancel + unread + followed > 0 AND ended = 0";
    db.all(sql, [driver], |row| {
        Ok(RunSignals {
            run: runs::key(row)?,
            cancel_requested: row.get(2)?,
            has_unread: row.get(3)?,
            is_followed: row.get(4)?,
        })
    })
}

pub(super) fn timers_due(db: &Connection, now: SystemTime) -> Result<Vec<RunKey>> {
    db.all("SELECT namespace, id FROM runs WHERE wake_at <= ?1", [timestamp(now)], runs::key)
}

pub(super) fn unparked(db: &Connection) -> Result<Vec<(RunKey, Option<String>)>> {
    db.all(
        "SELECT namespace, id, driver FROM runs INDEXED BY runs_unparked
             WHERE ended = 0 AND parked = 0 AND parent IS NULL
         UNION SELECT namespace, id, driver FROM runs INDEXED BY runs_with_signals
             WHERE cancel + unread + followed > 0 AND ended = 0 AND cancel + unread > 0 AND parent IS NULL",
        [],
        |row| Ok((runs::key(row)?, row.get(2)?)),
    )
}
