//! The statements on runs.

use std::time::SystemTime;

use rusqlite::types::Type;
use rusqlite::{Connection, Error, Result, Row, params};

use super::columns::{Cached, Json, json};
use super::threads;
use crate::agent::Spent;
use crate::session::{Session, Version1Times};
use crate::store::{Fence, Key, NewRun, RunKey, RunQuery, RunRecord};
use crate::types::RunId;
use crate::util::time::{duration, time, timestamp};

const SELECT: &str = "SELECT namespace, id, parent, root, fence, driver, input, prompt, session,
    cancel, wake_at, worked, started_at, answer, inbox_len, cut_at, parked = 3
    FROM runs JOIN run_texts ON run = key";

pub(super) fn key(row: &Row<'_>) -> Result<RunKey> {
    Ok(Key { namespace: row.get::<_, String>(0)?.into(), id: row.get::<_, String>(1)?.into() })
}

fn record(row: &Row<'_>) -> Result<RunRecord> {
    let key = key(row)?;
    Ok(RunRecord {
        parent: row.get::<_, Option<String>>(2)?.map(RunId::from),
        root: row.get::<_, String>(3)?.into(),
        fence: row.get(4)?,
        driver: row.get(5)?,
        is_queued: row.get(16)?,
        input: row.get::<_, Json<_>>(6)?.0,
        prompt: row.get::<_, Json<_>>(7)?.0,
        session: session(row)?,
        cancel_requested: row.get(9)?,
        started_at: time(row.get(12)?),
        text: row.get(13)?,
        inbox_len: row.get(14)?,
        cut_at: row.get(15)?,
        key,
    })
}

fn session(row: &Row<'_>) -> Result<Session> {
    let times = Version1Times {
        deadline: row.get::<_, Option<i64>>(10)?.map(time),
        worked: duration(row.get(11)?),
    };
    let unreadable = |why| Error::FromSqlConversionFailure(8, Type::Text, why);
    let session = Session::parse(row.get_ref(8)?.as_str()?, times);
    session.map_err(|too_new| unreadable(too_new.into()))?.map_err(|why| unreadable(why.into()))
}

pub(super) fn get(db: &Connection, run: &RunKey) -> Result<Option<RunRecord>> {
    let sql = format!("{SELECT} WHERE namespace = ?1 AND id = ?2");
    db.one(&sql, params![run.namespace, run.id.as_str()], record)
}

pub(super) fn list(db: &Connection, namespace: &str, query: &RunQuery) -> Result<Vec<RunRecord>> {
    let open = if query.only_open { "AND ended = 0" } else { "" };
    let thread = query.thread.as_ref().map(|id| id.as_str());
    let on_thread = match thread {
        Some(_) => "thread = (SELECT key FROM threads WHERE namespace = ?1 AND id = ?5)",
        None => "?5 IS NULL",
    };
    let sql = format!(
        "{SELECT} WHERE namespace = ?1 AND parent IS ?2 {open} AND {on_thread}
         AND key < iif(?3 IS NULL, 1 << 62, (SELECT key FROM runs WHERE namespace = ?1 AND id = ?3))
         ORDER BY key DESC LIMIT ?4"
    );
    let [parent, before] = [&query.parent, &query.before].map(|id| id.as_ref().map(RunId::as_str));
    db.all(&sql, params![namespace, parent, before, query.limit, thread], record)
}

pub(super) fn resumable(
    db: &Connection,
    namespace: &str,
    now: SystemTime,
) -> Result<Vec<RunRecord>> {
    let sql = format!(
        "{SELECT} WHERE key IN (
             SELECT key FROM runs INDEXED BY runs_to_resume WHERE namespace = ?1
                 AND ended = 0 AND parent IS NULL AND (parked != 1 OR unread + cancel > 0)
             UNION SELECT key FROM runs INDEXED BY runs_by_wake WHERE wake_at <= ?2 AND namespace = ?1)
         ORDER BY key DESC"
    );
    db.all(&sql, params![namespace, timestamp(now)], record)
}

pub(super) fn fence_holds(db: &Connection, Fence { run, value }: &Fence) -> Result<bool> {
    let sql = "SELECT 1 FROM runs WHERE namespace = ?1 AND id = ?2 AND fence = ?3";
    Ok(db.one(sql, params![run.namespace, run.id.as_str(), value], |_| Ok(()))?.is_some())
}

pub(super) fn create(
    db: &Connection,
    NewRun { record: run, thread: source, fence, inbox_key, most_subagents }: &NewRun,
) -> Result<bool> {
    let (namespace, id) = (&run.key.namespace, &run.key.id);
    let sql = "SELECT 1 FROM runs WHERE namespace = ?1 AND id = ?2";
    if db.one(sql, params![namespace, id.as_str()], |_| Ok(()))?.is_some() {
        return Ok(false);
    }
    if let Some(fence) = fence
        && !fence_holds(db, fence)?
    {
        return Ok(false);
    }
    if let Some(key) = inbox_key
        && super::inbox::recipient(db, &run.thread(), key)?.is_some()
    {
        return Ok(false);
    }
    let root = run.key.sibling(run.root.clone());
    if run.parent.is_some() && subagents(db, &root)? >= *most_subagents {
        return Ok(false);
    }
    let length = run.session.plan().first_position;
    let Some(thread) = threads::take(db, &run.thread(), source, id, length)? else {
        return Ok(false);
    };
    db.change(
        "INSERT INTO runs (namespace, id, parent, root, thread, started_at, driver, fence, session, parked)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, iif(?10, 3, 0))",
        params![
            namespace,
            id.as_str(),
            run.parent.as_ref().map(RunId::as_str),
            run.root.as_str(),
            thread,
            timestamp(run.started_at),
            run.driver,
            run.fence,
            json(&run.session)?,
            run.is_queued,
        ],
    )?;
    db.change(
        "INSERT INTO run_texts (run, input, prompt) VALUES (last_insert_rowid(), ?1, ?2)",
        [json(&run.input)?, json(&run.prompt)?],
    )?;
    if let Some(key) = inbox_key {
        db.change(
            "INSERT INTO inbox (thread, id, run) VALUES (?1, ?2, last_insert_rowid())",
            params![thread, key],
        )?;
    }
    if run.parent.is_some() {
        let sql = "UPDATE runs SET subagents = subagents + 1 WHERE namespace = ?1 AND id = ?2";
        db.change(sql, params![namespace, root.id.as_str()])?;
    }
    Ok(true)
}

pub(super) fn subagents(db: &Connection, root: &RunKey) -> Result<u32> {
    let sql = "SELECT subagents FROM runs WHERE namespace = ?1 AND id = ?2";
    let found = db.one(sql, params![root.namespace, root.id.as_str()], |row| row.get(0))?;
    Ok(found.unwrap_or_default())
}

pub(super) fn request_cancel(db: &Connection, run: &RunKey) -> Result<()> {
    let sql = "UPDATE runs SET cancel = 1 WHERE namespace = ?1 AND id = ?2 AND ended = 0";
    db.change(sql, params![run.namespace, run.id.as_str()]).map(drop)
}

pub(super) fn spent(db: &Connection, run: &RunKey) -> Result<Spent> {
    let sql = "SELECT spent_tokens, spent_millis, spent_nano_usd FROM runs WHERE namespace = ?1 AND id = ?2";
    let found = db.one(sql, params![run.namespace, run.id.as_str()], |row| {
        <(i64, i64, i64)>::try_from(row)
    })?;
    let [tokens, millis, nano_usd] =
        <[i64; 3]>::from(found.unwrap_or_default()).map(i64::unsigned_abs);
    Ok(Spent { tokens, millis, nano_usd })
}
