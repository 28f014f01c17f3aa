//! The statements on runs.

use std::time::SystemTime;

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, Result, Row, params};

use super::columns::{Cached, Json, json, message_key};
use super::{kept, threads};
use crate::agent::Spent;
use crate::session::Session;
use crate::store::{Commit, Fence, Key, NewRun, RunKey, RunQuery, RunRecord, Write};
use crate::types::{Exit, RunId};
use crate::util::time::{duration, millis, time, timestamp};

const SELECT: &str = "SELECT namespace, id, parent, root, fence, driver, input, prompt, session,
    cancel, deadline, worked, started_at, answer, posted, cut_at
    FROM runs JOIN run_texts ON run = key";

fn key(row: &Row<'_>) -> Result<RunKey> {
    Ok(Key { namespace: row.get::<_, String>(0)?.into(), id: row.get::<_, String>(1)?.into() })
}

fn record(row: &Row<'_>) -> Result<RunRecord> {
    let key = key(row)?;
    Ok(RunRecord {
        parent: row.get::<_, Option<String>>(2)?.map(RunId::from),
        root: row.get::<_, String>(3)?.into(),
        fence: row.get(4)?,
        driver: row.get(5)?,
        input: row.get::<_, Json<_>>(6)?.0,
        prompt: row.get::<_, Json<_>>(7)?.0,
        session: row.get(8)?,
        cancel_requested: row.get(9)?,
        deadline: row.get::<_, Option<i64>>(10)?.map(time),
        worked: duration(row.get(11)?),
        started_at: time(row.get(12)?),
        text: row.get(13)?,
        inbox_len: row.get(14)?,
        cut_at: row.get(15)?,
        key,
    })
}

impl FromSql for Session {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Self::parse(value.as_str()?).map_err(FromSqlError::other)?.map_err(FromSqlError::other)
    }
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

pub(super) fn resumable(db: &Connection, namespace: &str) -> Result<Vec<RunRecord>> {
    let sql = format!(
        "{SELECT} WHERE key IN (SELECT key FROM runs INDEXED BY runs_to_resume WHERE namespace = ?1
             AND ended = 0 AND parent IS NULL AND waits <= unread + cancel)
         ORDER BY key DESC"
    );
    db.all(&sql, [namespace], record)
}

fn holds(db: &Connection, Fence { holder, fence }: &Fence) -> Result<bool> {
    let sql = "SELECT 1 FROM runs WHERE namespace = ?1 AND id = ?2 AND fence = ?3";
    Ok(db.one(sql, params![holder.namespace, holder.id.as_str(), fence], |_| Ok(()))?.is_some())
}

/// A run's row, and its thread's while it is open.
fn find(db: &Connection, namespace: &str, run: &RunId) -> Result<Option<(i64, Option<i64>)>> {
    let sql = "SELECT key, iif(ended, NULL, thread) FROM runs WHERE namespace = ?1 AND id = ?2";
    db.one(sql, [namespace, run.as_str()], |row| row.try_into())
}

pub(super) fn create(
    db: &Connection,
    NewRun { record: run, claim, lease, inbox_key }: &NewRun,
) -> Result<bool> {
    let (namespace, id) = (&run.key.namespace, &run.key.id);
    if find(db, namespace, id)?.is_some() || !lease.as_ref().map_or(Ok(true), |it| holds(db, it))? {
        return Ok(false);
    }
    if let Some(key) = inbox_key
        && super::inbox::recipient(db, &run.thread(), key)?.is_some()
    {
        return Ok(false);
    }
    let length = run.session.plan().first_position;
    let Some(thread) = threads::claim(db, &run.thread(), claim, id, length)? else {
        return Ok(false);
    };
    db.change(
        "INSERT INTO runs (namespace, id, parent, root, thread, started_at, driver, fence, session)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)",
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
        ],
    )?;
    db.change(
        "INSERT INTO run_texts (run, input, prompt) VALUES (last_insert_rowid(), ?1, ?2)",
        [json(&run.input)?, json(&run.prompt)?],
    )?;
    if let Some(key) = inbox_key {
        db.change(
            "INSERT INTO letters (thread, id, run) VALUES (?1, ?2, last_insert_rowid())",
            params![thread, key],
        )?;
    }
    Ok(true)
}

/// A [`Commit`] that can cross to the database's thread.
pub(super) struct OwnedCommit {
    lease: Fence,
    raises_fence: bool,
    run: RunId,
    root: RunId,
    writes: Vec<Write>,
    session: String,
    inbox_read: u32,
    closed: bool,
    waits: bool,
    worked: i64,
    deadline: Option<i64>,
}

impl OwnedCommit {
    pub(super) fn new(commit: Commit<'_>) -> Result<Self> {
        Ok(Self {
            lease: commit.lease.clone(),
            raises_fence: commit.raises_fence,
            run: commit.run.id.clone(),
            root: commit.run.root.clone(),
            writes: commit.writes,
            session: json(commit.session)?,
            inbox_read: commit.session.inbox_read(),
            closed: !commit.session.inbox_is_open(),
            waits: commit.session.stop_reason() == Some(Exit::WaitingForInput),
            worked: millis(commit.worked),
            deadline: commit.deadline.map(timestamp),
        })
    }

    pub(super) fn apply(&self, db: &Connection) -> Result<bool> {
        let found = find(db, &self.lease.holder.namespace, &self.run)?;
        let (Some((run, Some(thread))), true) = (found, holds(db, &self.lease)?) else {
            return Ok(false);
        };
        let sql =
            "UPDATE runs SET session = ?2, worked = ?3, closed = ?4 WHERE key = ?1 AND posted = ?5";
        if db.change(sql, params![run, self.session, self.worked, self.closed, self.inbox_read])?
            == 0
        {
            return Ok(false);
        }
        // Apart, so that the usual commit leaves the indexes on these columns alone.
        let sql =
            "UPDATE runs SET deadline = ?2, driver = iif(?2 IS NULL, driver, NULL), unread = 0,
                       watched = watched AND ?2 IS NULL, waits = ?3
                   WHERE key = ?1 AND (deadline IS NOT ?2 OR unread OR waits != ?3)";
        db.change(sql, params![run, self.deadline, self.waits])?;
        if self.raises_fence {
            let Key { namespace, id } = &self.lease.holder;
            let sql = "UPDATE runs SET fence = fence + 1 WHERE namespace = ?1 AND id = ?2";
            db.change(sql, params![namespace, id.as_str()])?;
        }
        for write in &self.writes {
            self.write(db, run, thread, write)?;
        }
        Ok(true)
    }

    fn write(&self, db: &Connection, run: i64, thread: i64, write: &Write) -> Result<usize> {
        match write {
            Write::Message(position, message) => db.change(
                "INSERT INTO messages VALUES (?1, ?2) ON CONFLICT DO NOTHING",
                params![message_key(thread, *position), json(message)?],
            ),
            Write::Truncate(length) => threads::cut(db, thread, *length).map(|()| 0),
            Write::Spend(run, Spent { tokens, millis }) => db.change(
                "UPDATE runs SET spent_tokens = spent_tokens + ?3, spent_millis = spent_millis + ?4
                 WHERE namespace = ?1 AND id = ?2",
                params![self.lease.holder.namespace, run.as_str(), tokens.cast_signed(), millis.cast_signed()],
            ),
            Write::State(state) => db.change(
                "INSERT INTO states VALUES (?1, 1, ?2)
                 ON CONFLICT DO UPDATE SET version = version + 1, state = ?2",
                params![thread, json(state)?],
            ),
            Write::ForgetPrompt => {
                db.change("UPDATE run_texts SET prompt = '[]', input = json_remove(input, '$.sandbox_options.files')
                 WHERE run = ?1", [run])
            }
            Write::Checkpoint { position, taken } => {
                let (namespace, root) = (&self.lease.holder.namespace, &self.root);
                let snapshot = taken.as_ref().map(|record| {
                    db.change(
                        "INSERT INTO snapshots (namespace, run, root, record) VALUES (?1, ?2, ?3, ?4)",
                        params![namespace, self.run.as_str(), root.as_str(), json(record)?],
                    )
                    .map(|_| db.last_insert_rowid())
                });
                db.change(
                    "INSERT INTO checkpoints (thread, position, snapshot) VALUES (?1, ?2, ?3)",
                    params![thread, position, snapshot.transpose()?],
                )
            }
            Write::Journal(entry) => {
                super::journal::append(db, &self.lease.holder.namespace, &self.root, entry)
            }
            Write::Keep(record) => kept::add(db, &self.lease.holder.namespace, record),
            Write::Unkeep(id) => kept::forget(db, &self.lease.holder.namespace, id),
            Write::End { text, left } => {
                let now = timestamp(SystemTime::now());
                let sql = "UPDATE runs SET ended = 1, ended_at = ?2, driver = NULL WHERE key = ?1";
                db.change(sql, [run, now])?;
                db.change("UPDATE run_texts SET answer = ?2 WHERE run = ?1", params![run, text])?;
                db.change(
                    "UPDATE threads SET writer = NULL, version = version + 1, rested_at = ?3,
                         leftover = coalesce(?2, leftover) WHERE key = ?1",
                    params![thread, left.as_ref().map(json).transpose()?, now],
                )
            }
        }
    }
}

pub(super) fn take_over(db: &Connection, lease: &Fence, driver: &str) -> Result<Option<RunRecord>> {
    let Fence { holder, fence } = lease;
    // Read first, so that the new driver sees the deadline that it clears.
    let Some(mut run) = get(db, holder)? else { return Ok(None) };
    let taken = db.change(
        "UPDATE runs SET driver = ?4, fence = fence + 1, deadline = NULL, waits = 0
         WHERE namespace = ?1 AND id = ?2 AND fence = ?3 AND ended = 0",
        params![holder.namespace, holder.id.as_str(), fence, driver],
    )?;
    (run.fence, run.driver) = (fence + 1, Some(driver.to_owned()));
    Ok((taken == 1).then_some(run))
}

pub(super) fn release(db: &Connection, Fence { holder, fence }: &Fence) -> Result<()> {
    let sql = "UPDATE runs SET driver = NULL WHERE namespace = ?1 AND id = ?2 AND fence = ?3";
    db.change(sql, params![holder.namespace, holder.id.as_str(), fence]).map(drop)
}

pub(super) fn request_cancel(db: &Connection, run: &RunKey) -> Result<()> {
    let sql = "UPDATE runs SET cancel = 1 WHERE namespace = ?1 AND id = ?2 AND ended = 0";
    db.change(sql, params![run.namespace, run.id.as_str()]).map(drop)
}

/// What other processes want of a run's driver.
pub(crate) struct Attention {
    pub(crate) run: RunKey,
    pub(crate) cancel: bool,
    pub(crate) unread: bool,
    pub(crate) watched: bool,
}

pub(super) fn attention(db: &Connection, driver: &str) -> Result<Vec<Attention>> {
    let sql = "SELECT namespace, id, cancel, unread, watched FROM runs
               WHERE driver = ?1 AND cancel + unread + watched > 0 AND ended = 0";
    db.all(sql, [driver], |row| {
        Ok(Attention {
            run: key(row)?,
            cancel: row.get(2)?,
            unread: row.get(3)?,
            watched: row.get(4)?,
        })
    })
}

pub(super) fn spent(db: &Connection, run: &RunKey) -> Result<Spent> {
    let sql = "SELECT spent_tokens, spent_millis FROM runs WHERE namespace = ?1 AND id = ?2";
    let found =
        db.one(sql, params![run.namespace, run.id.as_str()], |row| <(i64, i64)>::try_from(row))?;
    let (tokens, millis) = found.unwrap_or_default();
    Ok(Spent { tokens: tokens.unsigned_abs(), millis: millis.unsigned_abs() })
}

pub(super) fn overdue(db: &Connection, now: SystemTime) -> Result<Vec<RunKey>> {
    db.all("SELECT namespace, id FROM runs WHERE deadline < ?1", [timestamp(now)], key)
}

#[cfg(feature = "server")]
pub(super) fn due(db: &Connection, now: SystemTime) -> Result<Vec<(RunKey, Option<String>)>> {
    db.all(
        "SELECT namespace, id, driver FROM runs INDEXED BY runs_working
             WHERE ended = 0 AND deadline IS NULL AND parent IS NULL
         UNION SELECT namespace, id, driver FROM runs INDEXED BY runs_to_attend
             WHERE cancel + unread + watched > 0 AND ended = 0 AND cancel + unread > 0 AND parent IS NULL
         UNION SELECT namespace, id, driver FROM runs WHERE deadline < ?1",
        [timestamp(now)],
        |row| Ok((key(row)?, row.get(2)?)),
    )
}
