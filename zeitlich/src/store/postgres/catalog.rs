//! Lists, and changes to threads from outside a run.

use std::time::SystemTime;

use serde_json::Value;

use super::PostgresStore;
use super::commit::named_thread;
use super::pool::{Parameters, Work};
use super::runs::{RUN, THREAD, record, select};
use super::values::{Row, json, parse};
use crate::session::origin::LastSandbox;
use crate::store::{
    Catalog, KeptRecord, Result, RunKey, RunQuery, RunRecord, StateRepair, ThreadKey,
};
use crate::types::journal::Entry;
use crate::types::message::Message;
use crate::types::state_history::StateChange;
use crate::types::{Kept, RunId, ThreadId};
use crate::util::time::timestamp;

#[async_trait::async_trait]
impl Catalog for PostgresStore {
    async fn runs(&self, namespace: &str, query: RunQuery) -> Result<Vec<RunRecord>> {
        let open = if query.only_open { "AND ended_at IS NULL" } else { "" };
        // Each order is that of one index alone, so that no plan walks the keys of other namespaces.
        let (place, order) = match query.thread {
            Some(_) => (format!("thread = {THREAD} AND parent || '' = $3"), "key DESC"),
            None => (
                "namespace BETWEEN $1 AND $1 AND parent BETWEEN $3 AND $3".to_owned(),
                "namespace DESC, parent DESC, key DESC",
            ),
        };
        let before = match query.before {
            Some(_) => "AND key < (SELECT key FROM zeitlich.runs WHERE namespace = $1 AND id = $4)",
            None => "",
        };
        let sql = select(&format!(
            "SELECT * FROM zeitlich.runs WHERE {place} {open} {before} ORDER BY {order} LIMIT $5"
        ));
        let parent = query.parent.as_ref().map_or("", RunId::as_str);
        self.pool
            .all(&sql, &[&namespace, &query.thread, &parent, &query.before, &query.limit], record)
            .await
    }

    async fn resumable(&self, namespace: &str, now: SystemTime) -> Result<Vec<RunRecord>> {
        let sql = select(
            "SELECT * FROM zeitlich.runs WHERE key = ANY (ARRAY(
                 SELECT key FROM zeitlich.runs WHERE namespace = $1 AND ended_at IS NULL AND parent = '' AND parked IS NULL
                 UNION SELECT key FROM zeitlich.runs WHERE namespace = $1 AND parked = 'stalled'
                 UNION SELECT key FROM zeitlich.runs WHERE namespace = $1 AND parked = 'queued'
                 UNION SELECT key FROM zeitlich.runs WHERE namespace || '' = $1 AND wake_at <= $2
                 UNION SELECT key FROM zeitlich.runs
                     WHERE namespace || '' = $1 AND parent || '' = '' AND ended_at IS NULL AND (cancel OR unread OR followed)))",
        );
        self.pool.all(&sql, &[&namespace, &timestamp(now)], record).await
    }

    async fn recipient(&self, thread: &ThreadKey, key: &str) -> Result<Option<RunId>> {
        let sql = format!(
            "SELECT r.id FROM zeitlich.inbox i JOIN zeitlich.runs r ON key = run WHERE i.thread = {THREAD} AND i.id = $3"
        );
        self.pool.one(&sql, &[&thread.namespace, &thread.id, &key], Row::text).await
    }

    async fn journal(&self, root: &RunKey, after: u32, limit: u32) -> Result<Vec<Entry>> {
        let sql = format!(
            "SELECT last, entries FROM zeitlich.journal WHERE run = {RUN} AND last > $3 ORDER BY last LIMIT $4"
        );
        let read = |row: &mut Row| Ok((row.number::<usize>()?, row.get::<String>()?));
        let rows = self.pool.all(&sql, &[&root.namespace, &root.id, &after, &limit], read).await?;
        let entries = rows.iter().flat_map(|(last, entries)| {
            let seen = (after as usize + entries.lines().count()).saturating_sub(*last);
            entries.lines().skip(seen)
        });
        entries.take(limit as usize).map(parse).collect()
    }

    async fn namespaces(&self) -> Result<Vec<String>> {
        let in_table = |table: &str| {
            format!(
                "(WITH RECURSIVE found (name) AS (
                      SELECT min(namespace) FROM zeitlich.{table}
                      UNION ALL SELECT (SELECT min(namespace) FROM zeitlich.{table} WHERE namespace > name)
                      FROM found WHERE name IS NOT NULL)
                  SELECT name FROM found WHERE name IS NOT NULL)"
            )
        };
        let sql =
            ["threads", "kept", "snapshots", "schedules", "spending"].map(in_table).join(" UNION ")
                + " ORDER BY 1";
        self.pool.all(&sql, &[], Row::text).await
    }

    async fn threads(&self, namespace: &str, after: &str, limit: u32) -> Result<Vec<ThreadId>> {
        let sql = "SELECT id FROM zeitlich.threads WHERE namespace = $1 AND id > $2 AND owner IS NULL ORDER BY id LIMIT $3";
        self.pool.all(sql, &[&namespace, &after, &limit], Row::text).await
    }

    async fn checkpoints_by(&self, run: &RunKey) -> Result<Vec<Kept>> {
        let sql = "SELECT record FROM zeitlich.snapshots WHERE namespace = $1 AND $2 IN (run, root)
                       AND root = (SELECT root FROM zeitlich.runs WHERE namespace = $1 AND id = $2)
                   ORDER BY key + 0";
        self.pool
            .all(sql, &[&run.namespace, &run.id], |row| Ok(row.json::<KeptRecord>()?.item.kept))
            .await
    }

    #[cfg(feature = "schedules")]
    async fn last_tick(&self, schedule: &crate::store::Key<String>) -> Result<Option<SystemTime>> {
        let sql = "SELECT last_tick FROM zeitlich.schedules WHERE namespace = $1 AND id = $2";
        self.pool
            .one(sql, &[&schedule.namespace, &schedule.id], |row| {
                row.get().map(crate::util::time::time)
            })
            .await
    }

    #[cfg(feature = "schedules")]
    async fn swap_tick(
        &self,
        schedule: &crate::store::Key<String>,
        from: Option<SystemTime>,
        to: SystemTime,
    ) -> Result<bool> {
        let sql = match from {
            None => {
                "INSERT INTO zeitlich.schedules VALUES ($1, $2, $4) ON CONFLICT DO NOTHING RETURNING true"
            }
            Some(_) => {
                "UPDATE zeitlich.schedules SET last_tick = $4 WHERE namespace = $1 AND id = $2 AND last_tick = $3 RETURNING true"
            }
        };
        let parameters: Parameters<'_> =
            &[&schedule.namespace, &schedule.id, &from.map(timestamp), &timestamp(to)];
        Ok(self.writer()?.one(sql, parameters, |_| Ok(())).await?.is_some())
    }

    async fn import(
        &self,
        thread: &ThreadKey,
        messages: &[Message],
        state: Option<&Value>,
    ) -> Result<bool> {
        let parameters: Parameters<'_> = &[
            &thread.namespace,
            &thread.id,
            &json(&LastSandbox::Nothing)?,
            &timestamp(SystemTime::now()),
            &state.map(json).transpose()?,
            &Vec::from_iter(messages.iter().map(named_thread)),
            &Result::<Vec<_>>::from_iter(messages.iter().map(json))?,
        ];
        self.writer()?
            .call(
                Work::Once,
                "SELECT zeitlich.import_thread($1, $2, $3, $4, $5, $6, $7)",
                parameters,
            )
            .await?
            .get()
    }

    async fn truncate(&self, thread: &ThreadKey, version: u64, length: u32) -> Result<bool> {
        let parameters: Parameters<'_> =
            &[&thread.namespace, &thread.id, &version, &length, &json(&StateChange::none(length))?];
        self.writer()?
            .call(Work::Once, "SELECT zeitlich.truncate_thread($1, $2, $3, $4, $5)", parameters)
            .await?
            .get()
    }

    async fn repair_state(&self, repair: &StateRepair) -> Result<bool> {
        let StateRepair { thread, version, state_version, fences, state, change } = repair;
        let (runs, values): (Vec<_>, Vec<_>) =
            fences.iter().map(|it| (&it.run.id, it.value)).unzip();
        let parameters: Parameters<'_> = &[
            &thread.namespace,
            &thread.id,
            version,
            state_version,
            &runs,
            &values,
            &json(state)?,
            &json(change)?,
        ];
        self.writer()?
            .call(
                Work::Once,
                "SELECT zeitlich.repair_state($1, $2, $3, $4, $5, $6, $7, $8)",
                parameters,
            )
            .await?
            .get()
    }
}
