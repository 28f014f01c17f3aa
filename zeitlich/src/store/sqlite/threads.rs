//! The statements on threads.

use std::ops::Range;
use std::time::SystemTime;

use rusqlite::{Connection, Result, params};
use serde_json::Value;

use super::columns::{Cached, Json, json, message_key};
use crate::session::origin::LastSandbox;
use crate::store::{ThreadKey, ThreadRecord, ThreadSource};
use crate::types::message::Message;
use crate::types::state_history::{StateChange, StateHistory};
use crate::types::{RunId, ThreadId};
use crate::util::time::timestamp;

/// The thread's row, if it exists at `version`, or at any without one.
pub(super) fn find(
    db: &Connection,
    thread: &ThreadKey,
    version: Option<u64>,
) -> Result<Option<i64>> {
    db.one(
        "SELECT key FROM threads WHERE namespace = ?1 AND id = ?2 AND version = coalesce(?3, version)",
        params![thread.namespace, thread.id.as_str(), version.map(u64::cast_signed)],
        |row| row.get(0),
    )
}

pub(super) fn get(db: &Connection, thread: &ThreadKey) -> Result<Option<ThreadRecord>> {
    let sql = "SELECT owner, writer, threads.version, last_sandbox, state, coalesce(states.version, 0),
                   coalesce((SELECT (max(m.key) & 0xffffffff) + 1 FROM messages m
                       WHERE m.key BETWEEN threads.key << 32 AND (threads.key << 32) + 0xffffffff), 0)
               FROM threads LEFT JOIN states ON thread = key WHERE namespace = ?1 AND id = ?2";
    db.one(sql, params![thread.namespace, thread.id.as_str()], |row| {
        Ok(ThreadRecord {
            owner: row.get::<_, Option<String>>(0)?.map(ThreadId::from),
            writer: row.get::<_, Option<String>>(1)?.map(RunId::from),
            version: row.get::<_, i64>(2)?.cast_unsigned(),
            left: row.get::<_, Json<_>>(3)?.0,
            state: row.get::<_, Option<Json<_>>>(4)?.map(|state| state.0),
            state_version: row.get::<_, i64>(5)?.cast_unsigned(),
            length: row.get(6)?,
        })
    })
}

pub(super) fn list(
    db: &Connection,
    namespace: &str,
    after: &str,
    limit: u32,
) -> Result<Vec<ThreadId>> {
    db.all(
        "SELECT id FROM threads WHERE namespace = ?1 AND id > ?2 AND owner IS NULL
         ORDER BY id LIMIT ?3",
        params![namespace, after, limit],
        |row| row.get::<_, String>(0).map(ThreadId::from),
    )
}

pub(super) fn messages(
    db: &Connection,
    thread: &ThreadKey,
    at: &Range<u32>,
) -> Result<Vec<(u32, Message)>> {
    let Some(thread) = find(db, thread, None)? else { return Ok(Vec::new()) };
    db.all(
        "SELECT key & 0xffffffff, message FROM messages WHERE key >= ?1 AND key < ?2 ORDER BY key",
        [message_key(thread, at.start), message_key(thread, at.end)],
        |row| Ok((row.get(0)?, row.get::<_, Json<_>>(1)?.0)),
    )
}

/// None if the id is taken. A random first version tells a thread from a deleted one of its id.
fn insert(
    db: &Connection,
    thread: &ThreadKey,
    owner: Option<&ThreadId>,
    writer: Option<&RunId>,
    left: &LastSandbox,
) -> Result<Option<i64>> {
    let (owner, writer) = (owner.map(ThreadId::as_str), writer.map(RunId::as_str));
    let now = timestamp(SystemTime::now());
    let key = db.one(
        "INSERT INTO threads (namespace, id, owner, writer, version, last_sandbox, rested_at)
         VALUES (?1, ?2, ?3, ?4, random() & 0xffffffff, ?5, ?6) ON CONFLICT DO NOTHING RETURNING key",
        params![thread.namespace, thread.id.as_str(), owner, writer, json(left)?, now],
        |row| row.get(0),
    )?;
    if let Some((key, owner)) = key.zip(owner) {
        let sql = "INSERT INTO holds SELECT key, ?3 FROM threads WHERE namespace = ?1 AND id = ?2";
        db.change(sql, params![thread.namespace, owner, key])?;
    }
    Ok(key)
}

pub(super) fn import(
    db: &Connection,
    thread: &ThreadKey,
    messages: &[Message],
    state: Option<&Value>,
) -> Result<bool> {
    let Some(thread) = insert(db, thread, None, None, &LastSandbox::Nothing)? else {
        return Ok(false);
    };
    for (position, message) in (0..).zip(messages) {
        let key = message_key(thread, position);
        db.change("INSERT INTO messages VALUES (?1, ?2)", params![key, json(message)?])?;
    }
    if let Some(state) = state {
        db.change("INSERT INTO states VALUES (?1, 1, ?2)", params![thread, json(state)?])?;
    }
    Ok(true)
}

/// Makes `run` the thread's writer. Returns its row, or none, with nothing changed, on a conflict.
pub(super) fn take(
    db: &Connection,
    thread: &ThreadKey,
    source: &ThreadSource,
    run: &RunId,
    length: u32,
) -> Result<Option<i64>> {
    let insert =
        |owner: &Option<ThreadId>, left| insert(db, thread, owner.as_ref(), Some(run), left);
    match source {
        ThreadSource::New { owner } => insert(owner, &LastSandbox::Nothing),
        ThreadSource::Existing { version } => {
            let Some(key) = find(db, thread, Some(*version))? else { return Ok(None) };
            let sql = "UPDATE threads SET writer = ?2, version = version + 1 WHERE key = ?1";
            db.change(sql, params![key, run.as_str()])?;
            Ok(Some(key))
        }
        ThreadSource::Fork { owner, source, version, state, left } => {
            let source = find(db, &thread.sibling(source.clone()), Some(*version))?;
            let Some(source) = source else { return Ok(None) };
            let Some(copy) = insert(owner, left)? else { return Ok(None) };
            db.change(
                "INSERT INTO messages SELECT key - ?1 + ?2, message FROM messages
                 WHERE key >= ?1 AND key < ?1 + ?3",
                params![message_key(source, 0), message_key(copy, 0), length],
            )?;
            db.change(
                "INSERT OR IGNORE INTO holds SELECT ?1, threads.key FROM messages CROSS JOIN threads
                 ON namespace = ?2 AND id = message ->> '$.tool.subagent.thread_id'
                 WHERE messages.key >= ?3 AND messages.key < ?3 + ?4 AND owner IS NOT NULL",
                params![copy, thread.namespace, message_key(copy, 0), length],
            )?;
            if let Some(history) = state {
                add_state_history(db, copy, history)?;
                db.change(
                    "INSERT INTO checkpoints (thread, position, snapshot)
                     SELECT ?2, position, snapshot FROM checkpoints
                     WHERE thread = ?1 AND position <= ?3 ORDER BY key",
                    params![source, copy, length],
                )?;
            }
            Ok(Some(copy))
        }
    }
}

pub(super) fn truncate(
    db: &Connection,
    thread: &ThreadKey,
    version: u64,
    length: u32,
) -> Result<bool> {
    let Some(thread) = find(db, thread, Some(version))? else { return Ok(false) };
    cut(db, thread, length)?;
    let sql = "UPDATE runs SET cut_at = min(coalesce(cut_at, ?2), ?2) WHERE thread = ?1";
    db.change(sql, params![thread, length])?;
    db.change("UPDATE threads SET version = version + 1 WHERE key = ?1", [thread])?;
    Ok(true)
}

pub(super) fn cut(db: &Connection, thread: i64, length: u32) -> Result<()> {
    let range = [message_key(thread, length), message_key(thread, u32::MAX)];
    db.change("DELETE FROM messages WHERE key BETWEEN ?1 AND ?2", range)?;
    db.change(
        "DELETE FROM checkpoints WHERE thread = ?1 AND position > ?2",
        params![thread, length],
    )?;
    add_state_change(db, thread, &StateChange::none(length)).map(drop)
}

pub(super) fn state_history(db: &Connection, thread: &ThreadKey) -> Result<StateHistory> {
    let ThreadRecord { state, state_version: version, .. } = get(db, thread)?.unwrap_or_default();
    let sql = "SELECT change FROM state_changes WHERE thread = ?1 ORDER BY key";
    let changes = db.all(sql, [find(db, thread, None)?], |row| Ok(row.get::<_, Json<_>>(0)?.0))?;
    Ok(StateHistory { state, version, changes })
}

fn add_state_history(db: &Connection, thread: i64, history: &StateHistory) -> Result<()> {
    if let Some(state) = &history.state {
        let values = params![thread, history.version.cast_signed(), json(state)?];
        db.change("INSERT INTO states VALUES (?1, ?2, ?3)", values)?;
    }
    history.changes.iter().try_for_each(|change| add_state_change(db, thread, change).map(drop))
}

pub(super) fn add_state_change(
    db: &Connection,
    thread: i64,
    change: &StateChange,
) -> Result<usize> {
    let sql = "INSERT INTO state_changes (thread, change) VALUES (?1, ?2)";
    db.change(sql, params![thread, json(change)?])
}
