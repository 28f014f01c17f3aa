//! Deleting, and the lists of what runs have left at providers.

use std::time::SystemTime;

use super::PostgresStore;
use super::pool::{Parameters, Work};
use super::values::Row;
use crate::session::KeptId;
use crate::session::origin::LastSandbox;
use crate::store::{
    DeletePlan, KeptRecord, Result, Retention, StoredCheckpoint, ThreadKey, ThreadRefs,
};
use crate::types::{RunId, ThreadId};
use crate::util::time::{time, timestamp};

impl PostgresStore {
    /// For a statement that reads all rows of a namespace.
    async fn scan<T>(
        &self,
        sql: &str,
        parameters: Parameters<'_>,
        read: impl Fn(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.pool
            .request(Work::Long, sql, parameters)
            .await?
            .into_iter()
            .map(|mut row| read(&mut row))
            .collect()
    }
}

#[async_trait::async_trait]
impl Retention for PostgresStore {
    async fn refs(&self, thread: &ThreadKey) -> Result<Option<ThreadRefs>> {
        let sql = "SELECT version, edition, writer, rested_at,
                       ARRAY(SELECT o.id FROM zeitlich.holds JOIN zeitlich.threads o ON o.key = thread WHERE holder = t.key),
                       ARRAY(SELECT o.id FROM zeitlich.holds JOIN zeitlich.threads o ON o.key = holder WHERE thread = t.key)
                   FROM zeitlich.threads t WHERE namespace = $1 AND id = $2";
        let read = |row: &mut Row| {
            Ok(ThreadRefs {
                id: thread.id.clone(),
                version: row.number()?,
                edition: row.number()?,
                writer: row.optional_text()?,
                rested_at: time(row.get()?),
                holds: row.texts::<ThreadId, _>()?,
                holders: row.texts::<ThreadId, _>()?,
            })
        };
        self.pool.one(sql, &[&thread.namespace, &thread.id], read).await
    }

    async fn delete_threads(&self, plan: &DeletePlan) -> Result<bool> {
        let all = plan.to_delete.iter().chain(&plan.to_keep);
        let (ids, versions, editions): (Vec<_>, Vec<_>, Vec<_>) =
            all.map(|it| (&it.id, it.version, it.edition)).collect();
        let parameters: Parameters<'_> =
            &[&plan.namespace, &ids, &versions, &editions, &(plan.to_delete.len() as u64)];
        self.writer()?
            .call(Work::Once, "SELECT zeitlich.delete_threads($1, $2, $3, $4, $5)", parameters)
            .await?
            .get()
    }

    async fn idle_threads(&self, namespace: &str, since: SystemTime) -> Result<Vec<ThreadId>> {
        let sql = "SELECT id FROM zeitlich.threads
                   WHERE namespace = $1 AND owner IS NULL AND writer IS NULL AND rested_at <= $2 ORDER BY id";
        self.scan(sql, &[&namespace, &timestamp(since)], Row::text).await
    }

    async fn ended_runs(&self, namespace: &str, by: SystemTime) -> Result<Vec<RunId>> {
        let sql = "SELECT id FROM zeitlich.runs WHERE namespace = $1 AND parent = '' AND ended_at <= $2 ORDER BY key";
        self.scan(sql, &[&namespace, &timestamp(by)], Row::text).await
    }

    async fn delete_runs(&self, namespace: &str, runs: &[RunId], by: SystemTime) -> Result<()> {
        let sql = "SELECT zeitlich.sync(true), zeitlich.delete_trees($1, ARRAY(
                       SELECT key FROM zeitlich.runs WHERE namespace = $1 AND id = ANY ($2) AND ended_at <= $3))";
        self.writer()?
            .request(Work::Long, sql, &[&namespace, &Vec::from_iter(runs), &timestamp(by)])
            .await
            .map(drop)
    }

    /// The server's vacuum frees the rows.
    async fn reclaim(&self, _: &str) -> Result<()> {
        let sql = "DELETE FROM zeitlich.events WHERE at < now() - interval '10 minutes'";
        self.writer()?.request(Work::Long, sql, &[]).await.map(drop)
    }

    async fn stored_checkpoints(
        &self,
        namespace: &str,
        only_unused: bool,
    ) -> Result<Vec<StoredCheckpoint>> {
        let sql = "SELECT key, record, ARRAY(SELECT DISTINCT id FROM zeitlich.checkpoints
                       JOIN zeitlich.threads t ON t.key = thread WHERE snapshot = s.key)
                   FROM zeitlich.snapshots s WHERE namespace = $1
                       AND NOT ($2 AND EXISTS (SELECT FROM zeitlich.checkpoints WHERE snapshot = s.key))";
        let read = |row: &mut Row| {
            Ok(StoredCheckpoint {
                number: row.get()?,
                record: row.json()?,
                users: row.texts::<ThreadId, _>()?,
            })
        };
        self.scan(sql, &[&namespace, &only_unused], read).await
    }

    async fn forget_checkpoint(&self, _: &str, number: i64) -> Result<()> {
        self.writer()?.change("DELETE FROM zeitlich.snapshots WHERE key = $1", &[&number]).await
    }

    async fn kept(&self, namespace: &str) -> Result<Vec<KeptRecord>> {
        self.pool
            .all(
                "SELECT record FROM zeitlich.kept WHERE namespace = $1 ORDER BY id",
                &[&namespace],
                Row::json,
            )
            .await
    }

    async fn forget_kept(&self, namespace: &str, id: &KeptId) -> Result<()> {
        self.writer()?
            .change(
                "DELETE FROM zeitlich.kept WHERE namespace = $1 AND id = $2",
                &[&namespace, &id.0],
            )
            .await
    }

    async fn last_sandboxes(&self, namespace: &str) -> Result<Vec<(ThreadId, KeptId)>> {
        let sql = "SELECT id, last_sandbox FROM zeitlich.threads WHERE namespace = $1 AND last_sandbox <> $2";
        let read = |row: &mut Row| Ok(Some(row.text()?).zip(row.json::<LastSandbox>()?.id()));
        let all = self
            .scan(sql, &[&namespace, &super::values::json(&LastSandbox::Nothing)?], read)
            .await?;
        Ok(all.into_iter().flatten().collect())
    }
}
