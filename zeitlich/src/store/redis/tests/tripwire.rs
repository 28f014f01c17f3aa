//! A real cold tier that can be stopped just before or just after any one request.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::Notify;

use super::super::cold::ColdTier;
use super::{RedisStore, server};
use crate::store::redis::Redis;
use crate::store::suite::Subject;
use crate::store::suite::servers::archive_at;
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

/// The same namespace, with an archive at another address.
pub(super) async fn with_archive_at(it: &Subject, endpoint: &str) -> Subject {
    let options = Redis::new(server("REDIS")).archive(archive_at(endpoint));
    Subject::on(options).await.within(&it.namespace)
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
    async fn put(&self, thread: &ThreadKey, version: u64, json: Vec<u8>) -> Result<()> {
        self.around(self.real.put(thread, version, json)).await
    }

    async fn get(&self, thread: &ThreadKey, version: u64) -> Result<Option<Vec<u8>>> {
        self.around(self.real.get(thread, version)).await
    }

    async fn versions(&self, thread: &ThreadKey) -> Result<Vec<u64>> {
        self.around(self.real.versions(thread)).await
    }

    async fn delete(&self, thread: &ThreadKey, version: u64) -> Result<()> {
        self.around(self.real.delete(thread, version)).await
    }
}
