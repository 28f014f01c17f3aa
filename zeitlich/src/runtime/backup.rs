//! Making a copy of the database, and putting one in its place.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Runtime;
use crate::error::Error;
#[cfg(feature = "local")]
use crate::sandbox::providers::machine::FilesBackup;
#[cfg(feature = "local")]
use crate::sandbox::{Local, ProviderOrSlot};
use crate::store::sqlite::{Backup, Sqlite};
use crate::types::{StoreError, StoreErrorKind};
use crate::util::sync::blocking;

/// A database on disk.
pub(super) struct Database {
    pub(super) store: Arc<Sqlite>,
    pub(super) path: PathBuf,
    #[cfg_attr(not(feature = "local"), expect(dead_code))]
    pub(super) files: PathBuf,
}

impl Runtime {
    /// Copies the database, with all namespaces, to the new file `target`, and its files to the
    /// directory `TARGET-files`.
    ///
    /// The files are those in [`Embedded::files`](crate::Embedded::files), and those of this
    /// runtime's `Local` providers, with the histories of its workspaces. The backup is what a crash
    /// at one moment would have left. Runs go on meanwhile, apart from a wait while the last changes
    /// to files are copied.
    ///
    /// ```
    /// # async fn nightly(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// runtime.backup("backups/monday.db").await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Store`] if `target` exists or cannot be written. Nothing is left of it then.
    /// [`Error::Setup`] on PostgreSQL, on Temporal and in memory.
    pub async fn backup(&self, target: impl AsRef<Path>) -> Result<(), Error> {
        let (database, target) = (Arc::clone(self.database()?), target.as_ref().to_owned());
        #[cfg(feature = "local")]
        let providers = self.registry().providers.values();
        #[cfg(feature = "local")]
        let providers: Vec<_> = providers.filter_map(|it| it.manager.directory()).collect();
        #[cfg(feature = "local")]
        if !(database.files.exists() || providers.iter().any(|it| it.path.exists())) {
            self.check_needs_no_files(&database.files).await?;
        }
        let work = move || {
            let backup = Backup::begin(&database.path, &target)?;
            #[cfg(feature = "local")]
            {
                let mut files = FilesBackup::new(&database.files, providers, backup.files());
                files.update().map_err(|why| backup.failed(why))?;
                backup.copy_database(|| files.update())?;
                files.finish().map_err(|why| backup.failed(why))?;
            }
            #[cfg(not(feature = "local"))]
            backup.copy_database(|| Ok(()))?;
            backup.finish()
        };
        let panicked = |why| Err(StoreError::new(StoreErrorKind::Unavailable, why));
        Ok(blocking(work).await.unwrap_or_else(panicked)?)
    }

    /// Declares that this database replaces the one that it is a copy of, in all namespaces.
    ///
    /// Until then a copy recovers none of the runs that were open in the original, and neither uses
    /// nor removes a sandbox that the original can reach. For an original this does nothing.
    ///
    /// A SQLite file or a Redis that has moved to PostgreSQL takes writes again.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// // The original is lost, and this runtime has opened its backup.
    /// runtime.promote().await?;
    /// runtime.resume_all().await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Setup`] on PostgreSQL and in memory.
    pub async fn promote(&self) -> Result<(), Error> {
        #[cfg(feature = "postgres")]
        if let (None, Some(redis)) = (&self.database, &self.movable) {
            return Ok(redis.store.unseal().await?);
        }
        Ok(self.database()?.store.promote().await?)
    }

    /// A backup that lacks its files must not pass for a whole one.
    #[cfg(feature = "local")]
    async fn check_needs_no_files(&self, files: &Path) -> Result<(), Error> {
        let kept = self.store.kept(&self.namespace).await?;
        if kept.iter().any(|record| record.item.provider.id == Local::ID) {
            return Err(Error::Setup(format!(
                "the database has local sandboxes, and `{}` is missing; move its files there, or \
                 create that directory to back it up without them",
                files.display()
            )));
        }
        Ok(())
    }

    fn database(&self) -> Result<&Arc<Database>, Error> {
        self.database.as_ref().ok_or_else(|| {
            let why = "only a SQLite file can be backed up or promoted; back PostgreSQL and Redis up with their own tools";
            Error::Setup(why.to_owned())
        })
    }
}
