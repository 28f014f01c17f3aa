//! The statements on who drives a run.

use std::time::SystemTime;

use rusqlite::{Connection, Result, params};

use super::columns::Cached;
use super::liveness::Liveness;
use super::{copy, runs};
use crate::store::{Fence, Loss, RunKey, RunSignals, TakeOver};
use crate::util::time::timestamp;

pub(super) fn take_over(
    db: &Connection,
    fence: &Fence,
    liveness: &Liveness,
    most_at_work: Option<u32>,
) -> Result<TakeOver> {
    if let Some(most) = most_at_work
        && runs::fence_holds(db, fence)?
        && others_at_work(db, &fence.run, liveness)? >= most
    {
        return Ok(TakeOver::NamespaceFull);
    }
    let taken = db.change(
        "UPDATE runs SET driver = ?4, fence = fence + 1, parked = 0
         WHERE namespace = ?1 AND id = ?2 AND fence = ?3 AND ended = 0",
        params![fence.run.namespace, fence.run.id.as_str(), fence.value, liveness.id()],
    )?;
    let run = if taken == 0 { None } else { runs::get(db, &fence.run)? };
    let Some(run) = run else { return Ok(TakeOver::TooLate) };
    copy::make_own(db, &run.input.nonce)?;
    Ok(TakeOver::Taken(run.into(), Loss::None))
}

fn others_at_work(db: &Connection, run: &RunKey, liveness: &Liveness) -> Result<u32> {
    let counts: Vec<(String, u32)> = db.all(
        "SELECT driver, count(*) FROM runs INDEXED BY runs_unparked
         WHERE ended = 0 AND parked = 0 AND parent IS NULL AND driver IS NOT NULL
             AND namespace = ?1 AND id != ?2 GROUP BY driver",
        params![run.namespace, run.id.as_str()],
        |row| row.try_into(),
    )?;
    Ok(counts.iter().filter(|(driver, _)| liveness.is_alive(driver)).map(|(_, runs)| runs).sum())
}

pub(super) fn release(db: &Connection, Fence { run, value }: &Fence, driver: &str) -> Result<()> {
    let sql = "UPDATE runs SET driver = NULL
               WHERE namespace = ?1 AND id = ?2 AND fence = ?3 AND driver = ?4";
    db.change(sql, params![run.namespace, run.id.as_str(), value, driver]).map(drop)
}

pub(super) fn queue(db: &Connection, Fence { run, value }: &Fence) -> Result<()> {
    let sql = "UPDATE runs SET parked = 3, wake_at = NULL
               WHERE namespace = ?1 AND id = ?2 AND fence = ?3 AND ended = 0";
    db.change(sql, params![run.namespace, run.id.as_str(), value]).map(drop)
}

/// It steps from one namespace to the next, so a long queue costs no more than a short one.
pub(super) fn queued(db: &Connection, most_of_each: u32) -> Result<Vec<RunKey>> {
    db.all(
        "WITH RECURSIVE queues (name) AS (
             SELECT min(namespace) FROM runs INDEXED BY runs_queued WHERE parked = 3
             UNION ALL
             SELECT (SELECT min(namespace) FROM runs INDEXED BY runs_queued
                     WHERE parked = 3 AND namespace > name)
             FROM queues WHERE name IS NOT NULL)
         SELECT namespace, id FROM queues CROSS JOIN runs WHERE key IN (
             SELECT key FROM runs INDEXED BY runs_queued WHERE parked = 3 AND namespace = name
             ORDER BY key LIMIT ?1)",
        [most_of_each],
        runs::key,
    )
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
