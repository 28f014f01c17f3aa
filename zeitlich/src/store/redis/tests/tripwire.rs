//! A real cold tier that can be stopped just before or just after any one request.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::Notify;

use super::super::tier::{ColdTier, Folder, Version};
use super::{RedisStore, server};
use crate::store::redis::Redis;
use crate::store::suite::Subject;
use crate::store::{Result, ThreadKey};
use crate::types::{StoreError, StoreErrorKind};

pub(super) struct Tripwire {
    real: Arc<dyn ColdTier>,
    /// Each request has two points: before it and after it.
    point: usize,
    passed: AtomicUsize,
    fails: bool,
    reached: Notify,
    released: Notify,
}

/// Does `work` as another process would. If that comes to `point`, `meanwhile` runs, and then the
/// request fails or goes on. None if it has fewer points.
pub(super) async fn interrupt<T>(
    it: &Subject,
    (point, fails): (usize, bool),
    work: impl AsyncFnOnce(&Subject) -> T,
    meanwhile: impl Future<Output = ()>,
) -> Option<T> {
    let options = Redis::new(server("REDIS"));
    let wire = Arc::new(Tripwire {
        real: it.inner().cold.clone().unwrap(),
        point,
        passed: AtomicUsize::new(0),
        fails,
        reached: Notify::new(),
        released: Notify::new(),
    });
    let cold = Some(Arc::clone(&wire) as _);
    let store = RedisStore { cold, ..RedisStore::open(options).await.unwrap() };
    let other = Subject::of_redis(store).within(&it.namespace);
    let mut work = Box::pin(work(&other));
    tokio::select! {
        _ = &mut work => None,
        () = wire.reached.notified() => {
            Box::pin(meanwhile).await;
            wire.released.notify_one();
            Some(work.await)
        }
    }
}

impl Tripwire {
    async fn pass(&self) -> Result<()> {
        if self.passed.fetch_add(1, Ordering::Relaxed) == self.point {
            self.reached.notify_one();
            self.released.notified().await;
            if self.fails {
                return Err(StoreError::new(StoreErrorKind::Unavailable, "tripped"));
            }
        }
        Ok(())
    }

    async fn around<T>(&self, request: impl Future<Output = Result<T>>) -> Result<T> {
        self.pass().await?;
        let reply = request.await;
        self.pass().await.and(reply)
    }
}

#[async_trait::async_trait]
impl ColdTier for Tripwire {
    fn url(&self) -> &str {
        self.real.url()
    }

    fn folder(&self, thread: &ThreadKey) -> Folder {
        self.real.folder(thread)
    }

    async fn put(&self, folder: &Folder, version: u64, json: Vec<u8>) -> Result<()> {
        self.around(self.real.put(folder, version, json)).await
    }

    async fn get(&self, folder: &Folder, version: u64) -> Result<Option<Vec<u8>>> {
        self.around(self.real.get(folder, version)).await
    }

    async fn versions(&self, folder: &Folder) -> Result<Vec<Version>> {
        self.around(self.real.versions(folder)).await
    }

    async fn delete(&self, folder: &Folder, version: u64) -> Result<()> {
        self.around(self.real.delete(folder, version)).await
    }

    async fn list(&self, namespace: &Arc<str>) -> Result<Vec<(Folder, Version)>> {
        self.around(self.real.list(namespace)).await
    }

    // A request of those above follows each look at the owner, and has the same points.
    async fn owner(&self, namespace: &str) -> Result<Option<String>> {
        self.real.owner(namespace).await
    }

    async fn set_owner(&self, namespace: &str, id: &str) -> Result<()> {
        self.real.set_owner(namespace, id).await
    }
}
