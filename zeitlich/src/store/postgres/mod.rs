//! The store in PostgreSQL, for both engines.
//!
//! The `.sql` files here are its schema. Each change that takes several statements is a function
//! there, and so one request.

mod catalog;
mod commit;
mod copy;
mod create;
mod errors;
mod events;
mod known;
mod lease;
#[cfg(feature = "temporal")]
mod locks;
mod options;
mod ownership;
mod parameters;
mod password_file;
mod pool;
mod retention;
mod runs;
mod schema;
mod set_up;
#[cfg(test)]
mod tests;
mod tls;
mod url;
mod values;

use std::hash::RandomState;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;

pub use copy::Copied;
pub(crate) use copy::Source;
use known::Known;
use lease::Lease;
pub(crate) use lease::LeaseSettings;
pub use options::Postgres;
use pool::Pool;
pub(crate) use set_up::EngineKind;

use super::{Poller, Result};
use crate::types::StoreErrorKind;

pub(crate) struct PostgresStore {
    pool: Pool,
    engine: EngineKind,
    read_only: bool,
    driver: String,
    /// None on Temporal, and in a process that only reads.
    lease: Option<Lease>,
    known: Arc<Known>,
    /// Tells this store's requests from those of others, which it numbers with `requests`.
    sender: i64,
    requests: AtomicI64,
    poller: Poller,
    hasher: RandomState,
}

impl PostgresStore {
    pub(crate) async fn open(
        options: &Postgres,
        engine: EngineKind,
        lease: Option<LeaseSettings>,
    ) -> Result<Self> {
        let pool = Pool::new(options)?;
        pool.set_up(options, engine).await?;
        let (driver, known) = (crate::util::random::random(), Arc::<Known>::default());
        let lease = match lease.filter(|_| !options.read_only) {
            Some(settings) => {
                Some(Lease::take(options, &driver, settings, Arc::clone(&known)).await?)
            }
            None => None,
        };
        Ok(Self {
            pool,
            engine,
            read_only: options.read_only,
            driver,
            lease,
            known,
            sender: uuid::Uuid::new_v4().as_u64_pair().1.cast_signed(),
            requests: AtomicI64::new(0),
            poller: Poller::default(),
            hasher: RandomState::new(),
        })
    }

    /// The pool, for a request that writes.
    fn writer(&self) -> Result<&Pool> {
        if self.read_only {
            let problem = "is only read by this runtime; build one without `read_only`";
            return Err(self.pool.error(StoreErrorKind::Configuration, problem));
        }
        Ok(&self.pool)
    }
}
