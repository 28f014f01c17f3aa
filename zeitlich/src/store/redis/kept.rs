//! What runs were asked to keep, and which threads go on from it.

use std::collections::HashMap;

use super::fields::parse;
use super::{Keys, RedisStore};
use crate::session::KeptId;
use crate::store::{KeptRecord, Result};
use crate::types::ThreadId;

/// How many entries one request reads.
pub(super) const PAGE: usize = 500;

impl RedisStore {
    pub(super) async fn list_kept(&self, namespace: &str) -> Result<Vec<KeptRecord>> {
        let keys = self.keys(namespace);
        self.scan(&keys, &keys.kept()).await?.iter().map(|(_, record)| parse(record)).collect()
    }

    /// Also drops the entries of threads that have expired.
    pub(super) async fn list_last_sandboxes(
        &self,
        namespace: &str,
    ) -> Result<Vec<(ThreadId, KeptId)>> {
        let (keys, mut found) = (self.keys(namespace), Vec::new());
        for page in self.scan(&keys, &keys.last_sandboxes()).await?.chunks(PAGE) {
            let mut batch = self.batch(&keys);
            for (thread, _) in page {
                batch.add_if(
                    (&keys.thread(thread), "version", ""),
                    ("HDEL", keys.last_sandboxes(), thread),
                );
                batch.add(("HGET", keys.last_sandboxes(), thread));
            }
            let ids = page.iter().zip(batch.read::<Vec<Option<String>>>().await?);
            found.extend(ids.filter_map(|((thread, _), id)| Some((thread.into(), KeptId(id?)))));
        }
        Ok(found)
    }

    /// A hash that may be too large for one request.
    pub(super) async fn scan(&self, keys: &Keys, hash: &str) -> Result<Vec<(String, String)>> {
        self.scan_with("HSCAN", keys, hash).await
    }

    pub(super) async fn scan_with(
        &self,
        command: &str,
        keys: &Keys,
        key: &str,
    ) -> Result<Vec<(String, String)>> {
        let (mut all, mut cursor) = (HashMap::new(), 0_u64);
        loop {
            let ((next, page),): ((u64, Vec<(String, String)>),) =
                self.batch(keys).add((command, key, cursor, "COUNT", PAGE)).read().await?;
            all.extend(page);
            cursor = next;
            if cursor == 0 {
                return Ok(all.into_iter().collect());
            }
        }
    }
}
