//! The operations that a move to another store needs.

use std::time::SystemTime;

use super::fields::damaged;
use super::{Keys, RedisStore};
use crate::store::{
    Catalog, Export, Key, Result, RunKey, RunQuery, StepLocks, ThreadKey, ThreadLinks,
};
use crate::types::RunId;
use crate::util::time::time;

const PAGE: u32 = 200;

impl RedisStore {
    /// A run with a step that some worker is doing.
    async fn run_at_work(&self, namespace: &str) -> Result<Option<RunKey>> {
        let mut lists = vec![RunQuery { limit: PAGE, ..RunQuery::open(None) }];
        while let Some(list) = lists.pop() {
            let runs = self.runs(namespace, list.clone()).await?;
            lists
                .extend(runs.last().map(|it| RunQuery { before: Some(it.key.id.clone()), ..list }));
            for run in runs.into_iter().filter(|run| run.session.stop_reason().is_none()) {
                for step in Vec::from_iter(run.session.under_way().map(|start| start.id)) {
                    if self.lock_holder(&run.key, step).await?.is_some() {
                        return Ok(Some(run.key));
                    }
                }
                lists.push(RunQuery { limit: PAGE, ..RunQuery::open(Some(run.key.id)) });
            }
        }
        Ok(None)
    }

    async fn has_moved(&self, keys: &Keys) -> Result<bool> {
        let (has_moved,) =
            self.batch(keys).add(("HEXISTS", keys.settings(), "moved")).read().await?;
        Ok(has_moved)
    }

    async fn any_run_at_work(&self, namespaces: &[String]) -> Result<Option<RunKey>> {
        for namespace in namespaces {
            if let Some(run) = self.run_at_work(namespace).await? {
                return Ok(Some(run));
            }
        }
        Ok(None)
    }
}

#[async_trait::async_trait]
impl Export for RedisStore {
    async fn seal(&self) -> Result<Option<RunKey>> {
        let namespaces = self.namespaces().await?;
        for keys in namespaces.iter().map(|namespace| self.keys(namespace)) {
            if !self.has_moved(&keys).await? {
                // Threads that only the archive has are listed from then on.
                self.adopt_all(&keys).await?;
                self.batch(&keys.for_set_up())
                    .add(("HSET", keys.settings(), "moved", 1))
                    .write()
                    .await?;
            }
        }
        let at_work = self.any_run_at_work(&namespaces).await?;
        if at_work.is_some() {
            self.unseal().await?;
        }
        Ok(at_work)
    }

    async fn is_sealed(&self) -> Result<bool> {
        for namespace in self.namespaces().await? {
            if self.has_moved(&self.keys(&namespace)).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn unseal(&self) -> Result<()> {
        for keys in self.namespaces().await?.iter().map(|namespace| self.keys(namespace)) {
            self.batch(&keys.for_set_up()).add(("HDEL", keys.settings(), "moved")).write().await?;
        }
        Ok(())
    }

    async fn ended_at(&self, run: &RunKey) -> Result<Option<SystemTime>> {
        let keys = self.keys(&run.namespace);
        let (at,): (Option<i64>,) =
            self.batch(&keys).add(("HGET", keys.run(&run.id), "ended")).read().await?;
        Ok(at.map(time))
    }

    async fn links(&self, Key { namespace, id }: &ThreadKey) -> Result<ThreadLinks> {
        let keys = self.keys(namespace);
        let recipients = self.scan(&keys, &keys.inbox_keys(id)).await?;
        Ok(ThreadLinks {
            recipients: recipients.into_iter().map(|(key, run)| (key, RunId::from(run))).collect(),
            checkpoints: self.checkpoints(&keys, id.as_str()).await?,
        })
    }

    async fn ticks(&self, namespace: &str) -> Result<Vec<(String, SystemTime)>> {
        let keys = self.keys(namespace);
        let ticks = self.scan(&keys, &keys.schedules()).await?.into_iter();
        ticks.map(|(id, at)| Ok((id, time(at.parse().map_err(damaged)?)))).collect()
    }
}
