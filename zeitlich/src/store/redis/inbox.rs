//! The operations on what is sent to runs.

use super::RedisStore;
use super::fields::{json, parse};
use crate::letter::Letter;
use crate::store::{Posted, Result, RunKey, ThreadKey};
use crate::{RunId, ThreadId};

impl RedisStore {
    pub(super) async fn post_letter(
        &self,
        run: &RunKey,
        thread: &ThreadId,
        letter: &Letter,
    ) -> Result<Posted> {
        let keys = self.keys(&run.namespace);
        let (key, taken, id) = (keys.run(&run.id), keys.thread_letters(thread), letter.key());
        let mut batch = self.batch(&keys);
        batch.expect(&key, "open", 1).expect_none(&key, "closed").expect_none(&taken, &id);
        batch.add(("HSET", &taken, &id, run.id.as_str())).add(("HINCRBY", &key, "posted", 1));
        if batch.add(("RPUSH", keys.letters(&run.id), json(letter)?)).write().await? {
            return Ok(Posted::Accepted);
        }
        let recipient = self.letter_recipient(&run.sibling(thread.clone()), &id).await?;
        Ok(if recipient.is_some() { Posted::Repeated } else { Posted::Closed })
    }

    pub(super) async fn read_letters(&self, run: &RunKey, from: u32) -> Result<Vec<Letter>> {
        let keys = self.keys(&run.namespace);
        let (letters,): (Vec<String>,) =
            self.batch(&keys).add(("LRANGE", keys.letters(&run.id), from, -1)).read().await?;
        letters.iter().map(|letter| parse(letter)).collect()
    }

    pub(super) async fn letter_recipient(
        &self,
        thread: &ThreadKey,
        key: &str,
    ) -> Result<Option<RunId>> {
        let keys = self.keys(&thread.namespace);
        let (run,): (Option<String>,) =
            self.batch(&keys).add(("HGET", keys.thread_letters(&thread.id), key)).read().await?;
        Ok(run.map(RunId::from))
    }
}
