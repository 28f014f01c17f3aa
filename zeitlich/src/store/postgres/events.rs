//! The recent events of a root, and the stamps by which its followers are woken.

use std::hash::BuildHasher;

use super::ownership::DRIVER;
use super::pool::{Parameters, Work};
use super::runs::RUN;
use super::values::{Row, json};
use super::{EngineKind, PostgresStore};
use crate::store::{EventCursor, EventLog, Poller, Result, RunKey, Stamps};
use crate::types::{Event, RunId};

impl PostgresStore {
    /// With a `lock`, which is a run, its step and an attempt, only while that holds.
    pub(super) async fn add_events(
        &self,
        root: &RunKey,
        events: &[Event],
        lock: Option<(&RunId, u64, u64)>,
    ) -> Result<()> {
        let parameters: Parameters<'_> = &[
            &root.namespace,
            &root.id,
            &json(&events)?,
            &lock.map(|it| it.0),
            &lock.map(|it| it.1),
            &lock.map(|it| it.2),
        ];
        let sql = "SELECT zeitlich.publish($1, $2, $3, $4, $5, $6)";
        self.writer()?.request(Work::Disposable, sql, parameters).await.map(drop)
    }
}

#[async_trait::async_trait]
impl EventLog for PostgresStore {
    async fn subscribe(&self, root: &RunKey) -> Result<EventCursor> {
        // Temporal's workers publish every event.
        if self.engine == EngineKind::Embedded {
            let sql = "UPDATE zeitlich.runs SET followed = true
                       WHERE namespace = $1 AND id = $2 AND NOT followed AND zeitlich.sync(false)";
            self.writer()?.change(sql, &[&root.namespace, &root.id]).await?;
        }
        self.end(root).await
    }

    async fn end(&self, root: &RunKey) -> Result<EventCursor> {
        let sql = format!(
            "SELECT coalesce(max(key + 0), 0)::text FROM zeitlich.events WHERE run = {RUN}"
        );
        self.pool
            .call(Work::Repeatable, &sql, &[&root.namespace, &root.id])
            .await?
            .text()
            .map(EventCursor)
    }

    async fn publish(&self, root: &RunKey, events: Vec<Event>) -> Result<()> {
        self.add_events(root, &events, None).await
    }

    async fn events(
        &self,
        root: &RunKey,
        EventCursor(cursor): &mut EventCursor,
    ) -> Result<Vec<Event>> {
        let sql = format!(
            "SELECT key, events FROM zeitlich.events WHERE run = {RUN} AND key > $3::bigint ORDER BY key + 0"
        );
        let read = |row: &mut Row| Ok((row.get::<i64>()?, Event::known(&row.json::<Vec<_>>()?)));
        let batches = self.pool.all(&sql, &[&root.namespace, &root.id, cursor], read).await?;
        if let Some((last, _)) = batches.last() {
            *cursor = last.to_string();
        }
        Ok(batches.into_iter().flat_map(|(_, events)| events).collect())
    }
}

#[async_trait::async_trait]
impl Stamps for PostgresStore {
    fn poller(&self) -> &Poller {
        &self.poller
    }

    async fn stamps(&self, roots: &[RunKey]) -> Result<Vec<u64>> {
        let sql = format!(
            "SELECT (r.key, fence, last_commit, inbox_len, cancel, parked, journal_len, driver,
                 (SELECT e.key FROM zeitlich.events e WHERE run BETWEEN r.key AND r.key
                  ORDER BY run DESC, e.key DESC LIMIT 1))::text, {DRIVER}
             FROM unnest($1, $2) WITH ORDINALITY watched (namespace, id, number)
             LEFT JOIN zeitlich.runs r ON r.namespace = watched.namespace AND r.id = watched.id
             LEFT JOIN zeitlich.drivers d ON d.id = driver ORDER BY number"
        );
        let (namespaces, ids): (Vec<_>, Vec<_>) =
            roots.iter().map(|it| (&it.namespace, &it.id)).unzip();
        let stamp = |row: &mut Row| {
            let marks: String = row.get()?;
            Ok(self.hasher.hash_one((marks, std::mem::discriminant(&self.read_driver(row)?))))
        };
        self.pool.all(&sql, &[&namespaces, &ids], stamp).await
    }
}
