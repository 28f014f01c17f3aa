//! The operations on what is sent to runs.

use super::RedisStore;
use super::fields::{json, parse};
use crate::store::{Enqueued, Result, RunKey, ThreadKey};
use crate::types::inbox::InboxEntry;
use crate::types::{RunId, ThreadId};

impl RedisStore {
    pub(super) async fn append_to_inbox(
        &self,
        run: &RunKey,
        thread: &ThreadId,
        entry: &InboxEntry,
    ) -> Result<Enqueued> {
        let keys = self.keys(&run.namespace);
        let (key, taken, id) = (keys.run(&run.id), keys.inbox_keys(thread), entry.key());
        let mut batch = self.batch(&keys);
        batch.expect(&key, "open", 1).expect_none(&key, "closed").expect_none(&taken, &id);
        batch.add(("HSET", &taken, &id, run.id.as_str())).add(("HINCRBY", &key, "posted", 1));
        if batch.add(("RPUSH", keys.inbox(&run.id), json(entry)?)).write().await? {
            return Ok(Enqueued::Accepted);
        }
        let recipient = self.read_recipient(&run.sibling(thread.clone()), &id).await?;
        Ok(if recipient.is_some() { Enqueued::Repeated } else { Enqueued::Closed })
    }

    pub(super) async fn read_inbox(&self, run: &RunKey, from: u32) -> Result<Vec<InboxEntry>> {
        let keys = self.keys(&run.namespace);
        let (inbox,): (Vec<String>,) =
            self.batch(&keys).add(("LRANGE", keys.inbox(&run.id), from, -1)).read().await?;
        inbox.iter().map(|entry| parse(entry)).collect()
    }

    pub(super) async fn read_recipient(
        &self,
        thread: &ThreadKey,
        key: &str,
    ) -> Result<Option<RunId>> {
        let keys = self.keys(&thread.namespace);
        let (run,): (Option<String>,) =
            self.batch(&keys).add(("HGET", keys.inbox_keys(&thread.id), key)).read().await?;
        Ok(run.map(RunId::from))
    }
}
