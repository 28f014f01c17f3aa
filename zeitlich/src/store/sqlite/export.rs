//! The statements that a move to another store needs.

use std::sync::Arc;
use std::time::SystemTime;

use rusqlite::{Connection, params};

use super::columns::Cached;
use super::{Sqlite, ownership, seal, threads};
use crate::store::{Export, Result, RunKey, ThreadKey, ThreadLinks};
use crate::util::time::time;

#[async_trait::async_trait]
impl Export for Sqlite {
    async fn seal(&self) -> Result<Option<RunKey>> {
        let liveness = Arc::clone(&self.liveness);
        let seal = move |db: &Connection| {
            let mut runs = ownership::unparked(db)?.into_iter();
            match runs.find(|(_, driver)| driver.as_ref().is_some_and(|it| liveness.is_alive(it))) {
                Some((run, _)) => Ok(Some(run)),
                None => seal::add(db).map(|()| None),
            }
        };
        self.worker.write(seal).await
    }

    async fn is_sealed(&self) -> Result<bool> {
        let sql = "SELECT 1 FROM sqlite_schema WHERE type = 'trigger' AND name GLOB 'moved_*'";
        Ok(self.worker.read(move |db| db.one(sql, [], |_| Ok(()))).await?.is_some())
    }

    async fn has_inherited(&self) -> Result<bool> {
        Ok(self
            .worker
            .read(|db| db.one("SELECT 1 FROM inherited", [], |_| Ok(())))
            .await?
            .is_some())
    }

    async fn unseal(&self) -> Result<()> {
        self.worker.write(seal::remove).await
    }

    async fn ended_at(&self, run: &RunKey) -> Result<Option<SystemTime>> {
        let (sql, run) =
            ("SELECT ended_at FROM runs WHERE namespace = ?1 AND id = ?2", run.clone());
        let read = move |db: &Connection| {
            db.one(sql, params![run.namespace, run.id.as_str()], |row| row.get::<_, Option<i64>>(0))
        };
        Ok(self.worker.read(read).await?.flatten().map(time))
    }

    async fn links(&self, thread: &ThreadKey) -> Result<ThreadLinks> {
        let thread = thread.clone();
        let read = move |db: &Connection| {
            let thread = [threads::find(db, &thread, None)?];
            let sql = "SELECT inbox.id, runs.id FROM inbox JOIN runs ON key = run WHERE inbox.thread = ?1";
            let recipients =
                db.all(sql, thread, |row| Ok((row.get(0)?, row.get::<_, String>(1)?.into())))?;
            let sql = "SELECT position, snapshot FROM checkpoints WHERE thread = ?1 ORDER BY key";
            Ok(ThreadLinks { recipients, checkpoints: db.all(sql, thread, |row| row.try_into())? })
        };
        self.worker.read(read).await
    }

    async fn ticks(&self, namespace: &str) -> Result<Vec<(String, SystemTime)>> {
        let (sql, namespace) =
            ("SELECT id, last_tick FROM schedules WHERE namespace = ?1", namespace.to_owned());
        self.worker
            .read(move |db| db.all(sql, [&namespace], |row| Ok((row.get(0)?, time(row.get(1)?)))))
            .await
    }
}
