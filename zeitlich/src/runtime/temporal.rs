//! Putting the Temporal engine on its store.

use std::sync::Arc;

use super::Runtime;
use crate::engine::temporal::{StoreChoice, Temporal, TemporalEngine, TemporalStore};
use crate::error::Error;
use crate::execution::registry::Registries;
use crate::store::Store;
#[cfg(feature = "postgres")]
use crate::store::postgres::{EngineKind, PostgresStore};
use crate::store::redis::RedisStore;

pub(super) async fn open(
    temporal: Temporal,
    registries: Arc<Registries>,
) -> Result<Runtime, Error> {
    match temporal.store.clone() {
        #[cfg(feature = "postgres")]
        StoreChoice::Postgres(mut postgres) => {
            postgres.read_only = temporal.read_only;
            let store = PostgresStore::open(&postgres, EngineKind::Temporal, None).await?;
            runtime_on(Arc::new(store), temporal, registries).await
        }
        StoreChoice::Redis(mut redis) => {
            redis.read_only = temporal.read_only;
            let store = Arc::new(RedisStore::open(redis).await?);
            let runtime = runtime_on(Arc::clone(&store), temporal, registries).await?;
            #[cfg(feature = "postgres")]
            let runtime =
                Runtime { movable: Some(super::copy::Movable::on(store, None)), ..runtime };
            Ok(runtime)
        }
    }
}

async fn runtime_on(
    store: Arc<impl Store + TemporalStore + 'static>,
    temporal: Temporal,
    registries: Arc<Registries>,
) -> Result<Runtime, Error> {
    let engine =
        TemporalEngine::open(temporal, Arc::clone(&store) as _, Arc::clone(&registries)).await?;
    Ok(Runtime::new(registries, store, engine))
}
