//! The statements of a commit.

use rusqlite::{Connection, Result, params};
use serde_json::Value;

use super::columns::{Cached, json, message_key};
use super::{journal, kept, runs, spending, threads};
use crate::agent::Spent;
use crate::store::{Commit, Key, Parked, StateRepair, Write};
use crate::util::time::timestamp;

pub(super) fn apply(db: &Connection, commit: &Commit) -> Result<bool> {
    let sql = "SELECT key, thread, ended, last_commit FROM runs WHERE namespace = ?1 AND id = ?2";
    let found = db.one(sql, [commit.namespace(), commit.run.as_str()], |row| row.try_into())?;
    let Some((run, thread, ended, last_commit)): Option<(i64, i64, bool, Option<i64>)> = found
    else {
        return Ok(false);
    };
    if last_commit == Some(commit.id) {
        return runs::fence_holds(db, &commit.fence_after());
    }
    if ended || !runs::fence_holds(db, &commit.fence)? {
        return Ok(false);
    }
    let sql = "UPDATE runs SET session = ?2, last_commit = ?3, closed = ?4 WHERE key = ?1 AND inbox_len = ?5";
    let values = params![run, commit.session, commit.id, commit.closes_inbox, commit.inbox_read];
    if db.change(sql, values)? == 0 {
        return Ok(false);
    }
    let parked = match commit.parked {
        None => 0,
        Some(Parked::WaitingForInput) => 1,
        Some(Parked::Stalled) => 2,
    };
    // Apart, so that the usual commit leaves the indexes on these columns alone.
    let sql = "UPDATE runs SET parked = ?2, wake_at = ?3, unread = 0,
                   driver = iif(?2, NULL, driver), followed = followed AND NOT ?2
               WHERE key = ?1 AND (?2 OR parked OR unread OR wake_at IS NOT NULL)";
    db.change(sql, params![run, parked, commit.wake_at.map(timestamp)])?;
    if commit.raises_fence {
        let Key { namespace, id } = &commit.fence.run;
        let sql = "UPDATE runs SET fence = fence + ?3 WHERE namespace = ?1 AND id = ?2";
        db.change(sql, params![namespace, id.as_str(), commit.fence_rise()])?;
    }
    for one in &commit.writes {
        write(db, commit, run, thread, one)?;
    }
    Ok(true)
}

pub(super) fn repair_state(db: &Connection, repair: &StateRepair) -> Result<bool> {
    let Some(thread) = threads::find(db, &repair.thread, Some(repair.version))? else {
        return Ok(false);
    };
    for fence in &repair.fences {
        if !runs::fence_holds(db, fence)? {
            return Ok(false);
        }
    }
    if threads::get(db, &repair.thread)?.is_none_or(|it| it.state_version != repair.state_version) {
        return Ok(false);
    }
    put_state(db, thread, &repair.state)?;
    threads::add_state_change(db, thread, &repair.change).map(|_| true)
}

fn put_state(db: &Connection, thread: i64, state: &Value) -> Result<usize> {
    db.change(
        "INSERT INTO states VALUES (?1, 1, ?2)
         ON CONFLICT DO UPDATE SET version = version + 1, state = ?2",
        params![thread, json(state)?],
    )
}

fn write(db: &Connection, commit: &Commit, run: i64, thread: i64, write: &Write) -> Result<usize> {
    match write {
        Write::Message(position, message) => db.change(
            "INSERT INTO messages VALUES (?1, ?2) ON CONFLICT DO NOTHING",
            params![message_key(thread, *position), json(message)?],
        ),
        Write::Truncate(length) => threads::cut(db, thread, *length).map(|()| 0),
        Write::Spend(run, Spent { tokens, millis, nano_usd }) => db.change(
            "UPDATE runs SET spent_tokens = spent_tokens + ?3, spent_millis = spent_millis + ?4,
                 spent_nano_usd = spent_nano_usd + ?5 WHERE namespace = ?1 AND id = ?2",
            params![
                commit.namespace(),
                run.as_str(),
                tokens.cast_signed(),
                millis.cast_signed(),
                nano_usd.cast_signed()
            ],
        ),
        Write::Bill(model, usage) => spending::add(db, commit, model, usage),
        Write::State(state) => put_state(db, thread, state),
        Write::StateChange(change) => threads::add_state_change(db, thread, change),
        Write::ForgetPrompt => {
            db.change("UPDATE run_texts SET prompt = '[]', input = json_remove(input, '$.sandbox_options.files')
             WHERE run = ?1", [run])
        }
        Write::Checkpoint { position, taken } => {
            let (namespace, root) = (commit.namespace(), &commit.root);
            let snapshot = taken.as_ref().map(|record| {
                db.change(
                    "INSERT INTO snapshots (namespace, run, root, record) VALUES (?1, ?2, ?3, ?4)",
                    params![namespace, commit.run.as_str(), root.as_str(), json(record)?],
                )
                .map(|_| db.last_insert_rowid())
            });
            db.change(
                "INSERT INTO checkpoints (thread, position, snapshot) VALUES (?1, ?2, ?3)",
                params![thread, position, snapshot.transpose()?],
            )
        }
        Write::Journal(entry) => {
            journal::append(db, commit.namespace(), &commit.root, entry)
        }
        Write::Keep(record) => kept::add(db, commit.namespace(), record),
        Write::Unkeep(id) => kept::forget(db, commit.namespace(), id),
        Write::End { text, left } => {
            let now = timestamp(commit.at);
            let sql = "UPDATE runs SET ended = 1, ended_at = ?2, driver = NULL WHERE key = ?1";
            db.change(sql, [run, now])?;
            db.change("UPDATE run_texts SET answer = ?2 WHERE run = ?1", params![run, text])?;
            db.change(
                "UPDATE threads SET writer = NULL, version = version + 1, rested_at = ?3,
                     last_sandbox = coalesce(?2, last_sandbox) WHERE key = ?1",
                params![thread, left.as_ref().map(json).transpose()?, now],
            )
        }
    }
}
