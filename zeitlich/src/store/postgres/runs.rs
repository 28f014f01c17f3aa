//! What drivers and steps read and write.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use super::PostgresStore;
use super::pool::Work;
use super::values::{Row, damaged, json, parse};
use crate::agent::Spent;
use crate::sandbox::SandboxOptions;
use crate::session::{Session, Version1Times};
use crate::store::{
    Commit, Enqueued, KeptRecord, Key, NewRun, Result, RunInput, RunKey, RunRecord, RunState,
    RunStore, ThreadKey, ThreadRecord,
};
use crate::types::inbox::InboxEntry;
use crate::types::message::Message;
use crate::types::state_history::StateHistory;
use crate::types::{Day, Spending};
use crate::types::{RunId, SandboxSnapshot, ThreadId};
use crate::util::time::time;

const STATE: &str = "started_at, fence, session, cancel, inbox_len";
/// The row of the thread `$2` of the namespace `$1`.
pub(super) const THREAD: &str =
    "(SELECT key FROM zeitlich.threads WHERE namespace = $1 AND id = $2)";
/// The same for a run.
pub(super) const RUN: &str = "(SELECT key FROM zeitlich.runs WHERE namespace = $1 AND id = $2)";

/// The statement that reads the [records](record) of the rows of `runs` that `rows` selects.
pub(super) fn select(rows: &str) -> String {
    format!(
        "SELECT namespace, id, {STATE}, parent, root, driver, parked IS NOT DISTINCT FROM 'queued', cut_at,
             input, files, prompt, answer
         FROM ({rows}) r JOIN zeitlich.run_texts ON run = key ORDER BY key DESC"
    )
}

pub(super) fn key(row: &mut Row) -> Result<RunKey> {
    Ok(Key { namespace: row.text()?, id: row.text()? })
}

fn state(row: &mut Row) -> Result<RunState> {
    Ok(RunState {
        started_at: time(row.get()?),
        fence: row.get()?,
        session: Session::parse(&row.get::<String>()?, Version1Times::default())?
            .map_err(damaged)?,
        cancel_requested: row.get()?,
        inbox_len: row.number()?,
    })
}

pub(super) fn record(row: &mut Row) -> Result<RunRecord> {
    let (key, RunState { started_at, fence, session, cancel_requested, inbox_len }) =
        (key(row)?, state(row)?);
    Ok(RunRecord {
        key,
        started_at,
        fence,
        session,
        cancel_requested,
        inbox_len,
        parent: Some(row.text::<RunId>()?).filter(|it| !it.as_str().is_empty()),
        root: row.text()?,
        driver: row.optional_text()?,
        is_queued: row.get()?,
        cut_at: row.get::<Option<i64>>()?.and_then(|it| it.try_into().ok()),
        input: input(row)?,
        prompt: row.optional_json()?.unwrap_or_default(),
        text: row.text()?,
    })
}

fn input(row: &mut Row) -> Result<RunInput> {
    let mut input: RunInput = row.json()?;
    if let Some(SandboxOptions { files, .. }) = row.optional_json()? {
        input.sandbox_options.files = files;
    }
    Ok(input)
}

#[async_trait::async_trait]
impl RunStore for PostgresStore {
    async fn create_run(&self, run: &NewRun) -> Result<bool> {
        self.insert_run(run).await
    }

    async fn commit(&self, commit: &Arc<Commit>) -> Result<bool> {
        self.update_run(commit).await
    }

    async fn run(&self, run: &RunKey) -> Result<Option<RunRecord>> {
        let sql = select("SELECT * FROM zeitlich.runs WHERE namespace = $1 AND id = $2");
        self.pool.one(&sql, &[&run.namespace, &run.id], record).await
    }

    async fn run_state(&self, run: &RunKey) -> Result<Option<RunState>> {
        let sql = format!("SELECT {STATE} FROM zeitlich.runs WHERE namespace = $1 AND id = $2");
        self.pool.one(&sql, &[&run.namespace, &run.id], state).await
    }

    async fn request_cancel(&self, run: &RunKey) -> Result<()> {
        let sql = "UPDATE zeitlich.runs SET cancel = true
                   WHERE namespace = $1 AND id = $2 AND ended_at IS NULL AND zeitlich.sync(true)";
        self.writer()?.change(sql, &[&run.namespace, &run.id]).await
    }

    async fn enqueue(&self, run: &RunKey, _: &ThreadId, entry: &InboxEntry) -> Result<Enqueued> {
        let sql = "SELECT zeitlich.enqueue($1, $2, $3, $4)";
        let mut row = self
            .writer()?
            .call(Work::Repeatable, sql, &[&run.namespace, &run.id, &entry.key(), &json(entry)?])
            .await?;
        Ok(match row.text::<String>()?.as_str() {
            "accepted" => Enqueued::Accepted,
            "repeated" => Enqueued::Repeated,
            _ => Enqueued::Closed,
        })
    }

    async fn inbox(&self, run: &RunKey, from: u32) -> Result<Vec<InboxEntry>> {
        let sql = format!(
            "SELECT entry FROM zeitlich.inbox WHERE run = {RUN} AND number >= $3 ORDER BY number"
        );
        self.pool.all(&sql, &[&run.namespace, &run.id, &from], Row::json).await
    }

    async fn spent(&self, run: &RunKey) -> Result<Spent> {
        let sql = "SELECT spent_tokens, spent_millis, spent_nano_usd FROM zeitlich.runs WHERE namespace = $1 AND id = $2";
        let read = |row: &mut Row| {
            Ok(Spent { tokens: row.number()?, millis: row.number()?, nano_usd: row.number()? })
        };
        Ok(self.pool.one(sql, &[&run.namespace, &run.id], read).await?.unwrap_or_default())
    }

    async fn spending(&self, namespace: &str, days: RangeInclusive<Day>) -> Result<Vec<Spending>> {
        let sql = "SELECT day, model, sum(input)::bigint, sum(output)::bigint, sum(cache_write)::bigint, sum(cache_read)::bigint,
                       sum(reasoning)::bigint, sum(nano_usd)::bigint, sum(priced)::bigint, sum(uncounted)::bigint
                   FROM zeitlich.spending WHERE namespace = $1 AND day BETWEEN $2 AND $3 GROUP BY day, model";
        let read = |row: &mut Row| {
            let (day, model, mut counts) = (Day(row.get()?), row.text()?, [0; 8]);
            for count in &mut counts {
                *count = row.number()?;
            }
            Ok(Spending::new(day, model, counts))
        };
        self.pool.all(sql, &[&namespace, &days.start().0, &days.end().0], read).await
    }

    async fn subagents(&self, root: &RunKey) -> Result<u32> {
        let sql = "SELECT subagents FROM zeitlich.runs WHERE namespace = $1 AND id = $2";
        Ok(self.pool.one(sql, &[&root.namespace, &root.id], Row::number).await?.unwrap_or_default())
    }

    async fn thread(&self, thread: &ThreadKey) -> Result<Option<ThreadRecord>> {
        let sql = "SELECT owner, writer, version, state, state_version, last_sandbox,
                       coalesce((SELECT max(position) + 1 FROM zeitlich.messages WHERE thread = key), 0)
                   FROM zeitlich.threads WHERE namespace = $1 AND id = $2";
        let read = |row: &mut Row| {
            Ok(ThreadRecord {
                owner: row.optional_text()?,
                writer: row.optional_text()?,
                version: row.number()?,
                state: row.optional_json()?,
                state_version: row.number()?,
                left: row.json()?,
                length: row.number()?,
            })
        };
        self.pool.one(sql, &[&thread.namespace, &thread.id], read).await
    }

    async fn state_history(&self, thread: &ThreadKey) -> Result<StateHistory> {
        let sql = "SELECT state, state_version,
                       ARRAY(SELECT change FROM zeitlich.state_changes c WHERE thread = t.key ORDER BY c.key)
                   FROM zeitlich.threads t WHERE namespace = $1 AND id = $2";
        let read = |row: &mut Row| {
            let (state, version) = (row.optional_json()?, row.number()?);
            let changes =
                row.get::<Vec<String>>()?.iter().map(|it| parse(it)).collect::<Result<_>>()?;
            Ok(StateHistory { state, version, changes })
        };
        Ok(self.pool.one(sql, &[&thread.namespace, &thread.id], read).await?.unwrap_or_default())
    }

    async fn messages(&self, thread: &ThreadKey, at: Range<u32>) -> Result<Vec<(u32, Message)>> {
        let sql = format!(
            "SELECT position, message FROM zeitlich.messages
             WHERE thread = {THREAD} AND position >= $3 AND position < $4 ORDER BY position"
        );
        let read = |row: &mut Row| Ok((row.number()?, row.json()?));
        self.pool.all(&sql, &[&thread.namespace, &thread.id, &at.start, &at.end], read).await
    }

    async fn checkpoint(&self, thread: &ThreadKey, length: u32) -> Result<Option<SandboxSnapshot>> {
        let sql = format!(
            "SELECT (SELECT record FROM zeitlich.snapshots s WHERE s.key = snapshot) FROM zeitlich.checkpoints
             WHERE thread = {THREAD} AND position <= $3 ORDER BY key DESC LIMIT 1"
        );
        let newest = self
            .pool
            .one(&sql, &[&thread.namespace, &thread.id, &length], Row::optional_json::<KeptRecord>)
            .await?;
        Ok(newest.flatten().and_then(|record| record.item.kept.snapshot().cloned()))
    }
}
