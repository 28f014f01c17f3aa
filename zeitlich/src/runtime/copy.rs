//! Moving all that a runtime has stored to PostgreSQL.

use std::sync::Arc;

use super::Runtime;
use crate::engine::{Machine, is_on_disk};
use crate::error::Error;
use crate::store::postgres::{Copied, EngineKind, Postgres, PostgresStore, Source};
use crate::store::{Export, Inherited, KeptRecord};

/// A store that can move.
pub(super) struct Movable {
    pub(super) store: Arc<dyn Export>,
    /// That of a SQLite file. None on Temporal.
    machine: Option<Machine>,
}

impl Movable {
    pub(super) fn on(store: Arc<dyn Export>, machine: Option<Machine>) -> Arc<Self> {
        Arc::new(Self { store, machine })
    }
}

impl Runtime {
    /// Moves the threads and runs of every namespace from SQLite or Redis to an empty schema of
    /// PostgreSQL. Open runs go on there, on the same engine.
    ///
    /// This store keeps all that it had, and can be read. It takes no more writes, so that no run
    /// goes on in both. [`promote`](Self::promote) undoes that.
    ///
    /// ```
    /// # async fn grow(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// let copied = runtime.copy_to(zeitlich::Postgres::new("postgres://desk@localhost/desk")).await?;
    /// println!("{} runs go on there", copied.open_runs);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Setup`] if a run is at work or the store has moved before, and [`Error::Store`] if the schema has threads. Neither
    /// store has changed then. After a crash, the target has all or nothing.
    pub async fn copy_to(&self, target: Postgres) -> Result<Copied, Error> {
        let Some(Movable { store, machine }) = self.movable.as_deref() else {
            let why = "only a SQLite file or Redis can be copied; between PostgreSQL servers, use pg_dump";
            return Err(Error::Setup(why.to_owned()));
        };
        if store.has_inherited().await? {
            return Err(Error::Setup(Inherited::refusal(
                "has its original's open runs or sandboxes",
            )));
        }
        let engine = if machine.is_some() { EngineKind::Embedded } else { EngineKind::Temporal };
        let target = PostgresStore::open(&target, engine, None).await?;
        let mut transfer = target.begin_copy().await?;
        if store.is_sealed().await? {
            let why = "this store has been copied before, and its runs would go on in both copies; if \
                       that copy failed or is not used, `promote` this store and copy it again";
            return Err(Error::Setup(why.to_owned()));
        }
        if let Some(run) = store.seal().await? {
            return Err(Error::Setup(format!(
                "the run `{}` is at work; stop the processes that use this store, and copy it a few seconds later",
                run.id
            )));
        }
        let providers = &self.registry().providers;
        let is_on_disk = |record: &KeptRecord| {
            providers
                .get(&*record.item.provider.name)
                .is_some_and(|it| is_on_disk(&it.manager.locality()))
        };
        let source = Source {
            store: store.as_ref(),
            machine: machine.as_ref().map(Machine::name),
            is_on_disk: &is_on_disk,
        };
        if let Err(error) = transfer.write(&source).await {
            store.unseal().await?;
            return Err(error.into());
        }
        // After an error here the copy may be whole, so the seal stays.
        Ok(transfer.commit().await?)
    }
}
