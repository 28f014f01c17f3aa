//! The settings of the embedded engine on SQLite.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::Runtime;
use super::backup::Database;
use crate::engine::embedded::Driver;
use crate::engine::embedded::interceptor::StepInterceptor;
use crate::error::Error;
use crate::execution::registry::Registries;
use crate::store::sqlite::names::IN_MEMORY;
use crate::store::sqlite::{Sqlite, SqliteSettings, names};

/// The settings of the embedded engine. A path converts to this, with the defaults.
#[derive(Clone)]
pub struct Embedded {
    pub(super) path: PathBuf,
    pub(super) sqlite: SqliteSettings,
    pub(super) keep_deadlines: bool,
    pub(super) must_exist: bool,
    pub(crate) interceptor: Option<Arc<dyn StepInterceptor>>,
}

impl Embedded {
    /// Keeps everything in the SQLite file at `path`, which is created if need be.
    ///
    /// Several processes on one machine can share the file, under any of its names. A URL and a file
    /// on a network file system are refused.
    pub fn new(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref().to_owned();
        Self {
            path,
            sqlite: SqliteSettings {
                survive_power_cuts: true,
                lease: Duration::from_secs(30),
                read_only: false,
            },
            keep_deadlines: true,
            must_exist: false,
            interceptor: None,
        }
    }

    /// Keeps everything in memory, for tests. Nothing survives the runtime.
    pub fn in_memory() -> Self {
        Self::new(IN_MEMORY)
    }

    /// Sets whether a file that does not exist is an error. By default it is created.
    #[must_use]
    pub fn must_exist(self, must_exist: bool) -> Self {
        Self { must_exist, ..self }
    }

    /// Sets whether the runtime only reads, as for a [`check`](crate::Runtime::check) beside an older
    /// build. The file must exist then, and is neither changed nor migrated. One of an older format is
    /// read from a temporary copy.
    #[must_use]
    pub fn read_only(mut self, read_only: bool) -> Self {
        self.sqlite.read_only = read_only;
        self
    }

    /// The directory `DATABASE-files`, which is the same under every name of the database. As the
    /// root of a `Local`, it gives each copy of the database sandboxes of its own.
    ///
    /// # Errors
    ///
    /// [`Error::Store`] if the path is a URL, and [`Error::Setup`] in memory.
    pub fn files(&self) -> Result<PathBuf, Error> {
        if self.path == Path::new(IN_MEMORY) {
            return Err(Error::Setup("a database in memory has no files beside it".to_owned()));
        }
        Ok(names::files(&self.path)?)
    }

    /// Sets whether each commit waits for the disk, as it does by default.
    ///
    /// Without that a run still survives `kill -9`, but a power cut may undo its last steps, and
    /// those then happen again.
    #[must_use]
    pub fn survive_power_cuts(mut self, survive_power_cuts: bool) -> Self {
        self.sqlite.survive_power_cuts = survive_power_cuts;
        self
    }

    /// Sets how long this process may be frozen before another can take its runs. The default is
    /// 30 seconds. The runs of a process that has died can be taken at once.
    #[must_use]
    pub fn lease(mut self, lease: Duration) -> Self {
        self.sqlite.lease = lease.clamp(Duration::from_millis(100), Duration::from_secs(86_400));
        self
    }

    /// Sets whether the runtime drives any parked run whose deadline comes, and keeps its schedules,
    /// as it does by default.
    ///
    /// Turn it off in a program that exits soon after it starts, and would interrupt such a run.
    #[must_use]
    pub fn keep_deadlines(self, keep_deadlines: bool) -> Self {
        Self { keep_deadlines, ..self }
    }
}

impl Embedded {
    pub(crate) async fn open(&self) -> Result<Arc<Sqlite>, Error> {
        if self.must_exist || self.sqlite.read_only {
            names::check_exists(&self.path)?;
        }
        Ok(Arc::new(Sqlite::open(&self.path, self.sqlite).await?))
    }

    pub(crate) fn runtime_on(
        &self,
        store: Arc<Sqlite>,
        registries: Arc<Registries>,
    ) -> Result<Runtime, Error> {
        let driver =
            Driver::new(Arc::clone(&store) as _, Arc::clone(&registries), self.interceptor.clone());
        let mut runtime = Runtime::new(registries, Arc::clone(&store) as _, driver);
        if let Some(path) = store.path.clone() {
            let files = names::files(&self.path)?;
            runtime.database = Some(Arc::new(Database { store, path, files }));
        }
        if self.keep_deadlines && !self.sqlite.read_only {
            runtime.keep_deadlines();
        }
        Ok(runtime)
    }
}

/// A URL that was given by mistake may hold a password.
impl fmt::Debug for Embedded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let url = names::url_scheme(&self.path).map(|scheme| PathBuf::from(scheme + ":…"));
        f.debug_struct("Embedded")
            .field("path", url.as_ref().unwrap_or(&self.path))
            .field("sqlite", &self.sqlite)
            .field("keep_deadlines", &self.keep_deadlines)
            .field("must_exist", &self.must_exist)
            .finish_non_exhaustive()
    }
}

impl<P: AsRef<Path>> From<P> for Embedded {
    fn from(path: P) -> Self {
        Self::new(path)
    }
}
