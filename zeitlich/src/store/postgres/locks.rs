//! What only Temporal's workers and clients need: the locks of steps, and deleted workflows.
//!
//! A lock that a crash loses has only lapsed, so none waits for the disk.

use super::PostgresStore;
use super::pool::{Parameters, Work};
use super::runs::RUN;
use super::values::Row;
use crate::session::StepId;
use crate::store::{DeletedWorkflows, Renewal, Result, RunKey, StepLock, StepLocks};
use crate::types::Event;
use crate::util::time::millis;

const UNTIL: &str = "now() + $5 * interval '1 millisecond'";

impl PostgresStore {
    async fn with_lock(&self, sql: &str, lock: &StepLock) -> Result<Vec<Row>> {
        let StepLock { run, step, attempt, length } = lock;
        let parameters: Parameters<'_> =
            &[&run.namespace, &run.id, step, attempt, &millis(*length)];
        self.writer()?.request(Work::Repeatable, sql, parameters).await
    }
}

#[async_trait::async_trait]
impl StepLocks for PostgresStore {
    async fn lock_step(&self, lock: &StepLock) -> Result<bool> {
        let sql = format!(
            "INSERT INTO zeitlich.step_locks AS l
             SELECT key, $3, $4, {UNTIL} FROM zeitlich.runs WHERE namespace = $1 AND id = $2 AND zeitlich.sync(false)
             ON CONFLICT (run, step) DO UPDATE SET attempt = $4, held_until = excluded.held_until
             WHERE l.attempt = $4 OR l.held_until <= now() RETURNING true"
        );
        Ok(!self.with_lock(&sql, lock).await?.is_empty())
    }

    async fn renew_lock(&self, lock: &StepLock) -> Result<Renewal> {
        let sql = format!(
            "WITH renewed AS (
                 UPDATE zeitlich.step_locks SET held_until = {UNTIL}
                 WHERE run = {RUN} AND step = $3 AND attempt = $4 AND held_until > now() AND zeitlich.sync(false)
                 RETURNING true)
             SELECT EXISTS (SELECT FROM renewed), fence, cancel FROM zeitlich.runs WHERE namespace = $1 AND id = $2"
        );
        Ok(match self.with_lock(&sql, lock).await?.pop() {
            Some(mut row) => {
                Renewal { is_held: row.get()?, fence: row.get()?, cancel_requested: row.get()? }
            }
            None => Renewal { is_held: false, fence: None, cancel_requested: false },
        })
    }

    async fn unlock_step(&self, lock: &StepLock) -> Result<()> {
        let sql = format!(
            "DELETE FROM zeitlich.step_locks WHERE run = {RUN} AND step = $3 AND attempt = $4 AND zeitlich.sync(false)"
        );
        self.with_lock(&sql, lock).await.map(drop)
    }

    async fn lock_holder(&self, run: &RunKey, step: StepId) -> Result<Option<u64>> {
        let sql = format!(
            "SELECT attempt FROM zeitlich.step_locks WHERE run = {RUN} AND step = $3 AND held_until > now()"
        );
        self.pool
            .one(&sql, &[&run.namespace, &run.id, &step], |row| row.get().map(i64::cast_unsigned))
            .await
    }

    async fn publish_locked(
        &self,
        lock: &StepLock,
        root: &RunKey,
        events: Vec<Event>,
    ) -> Result<()> {
        self.add_events(root, &events, Some((&lock.run.id, lock.step, lock.attempt))).await
    }
}

#[async_trait::async_trait]
impl DeletedWorkflows for PostgresStore {
    async fn note_deleted(&self, namespace: &str, executions: &[String]) -> Result<()> {
        let sql = "WITH forgotten AS (
                       DELETE FROM zeitlich.deleted_workflows
                       WHERE namespace = $1 AND at < now() - interval '1 day' AND execution <> ALL ($2))
                   INSERT INTO zeitlich.deleted_workflows SELECT $1, unnest($2) ON CONFLICT DO NOTHING";
        self.writer()?.change(sql, &[&namespace, &Vec::from_iter(executions)]).await
    }

    async fn is_deleted(&self, namespace: &str, execution: &str) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT FROM zeitlich.deleted_workflows WHERE namespace = $1 AND execution = $2)";
        self.pool.call(Work::Repeatable, sql, &[&namespace, &execution]).await?.get()
    }
}
