//! The settings of the embedded engine.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::Runtime;
use super::backup::Database;
use crate::engine::Machine;
use crate::engine::embedded::interceptor::StepInterceptor;
use crate::engine::embedded::{Driver, DriverSettings, DriverStore, RunLimits};
use crate::error::Error;
use crate::execution::registry::Registries;
use crate::store::Store;
#[cfg(feature = "postgres")]
use crate::store::postgres::{EngineKind, LeaseSettings, Postgres, PostgresStore};
use crate::store::sqlite::names::IN_MEMORY;
use crate::store::sqlite::{Sqlite, SqliteSettings, names};

/// The settings of the embedded engine. A path, a `postgres://` URL and a `Postgres` convert to
/// this, with the defaults.
#[derive(Clone)]
pub struct Embedded {
    place: Place,
    survive_power_cuts: bool,
    /// None for the store's default.
    lease: Option<Duration>,
    pub(super) read_only: bool,
    pub(super) keep_deadlines: bool,
    must_exist: bool,
    limits: RunLimits,
    machine: Machine,
    pub(crate) interceptor: Option<Arc<dyn StepInterceptor>>,
}

#[derive(Clone)]
enum Place {
    File(PathBuf),
    #[cfg(feature = "postgres")]
    Postgres(Postgres),
}

impl Embedded {
    /// Keeps everything in the SQLite file at `path`, which is created if need be.
    ///
    /// Several processes on one machine can share the file, under any of its names. A file on a
    /// network file system is refused. With the feature `postgres`, a `postgres://` URL names a
    /// PostgreSQL database instead. Any other URL is refused.
    pub fn new(path: impl AsRef<Path>) -> Self {
        #[cfg(feature = "postgres")]
        if let Some(url) = path.as_ref().to_str().filter(|it| Postgres::is_url(it)) {
            return Postgres::new(url).into();
        }
        Self::at(Place::File(path.as_ref().to_owned()))
    }

    fn at(place: Place) -> Self {
        Self {
            place,
            survive_power_cuts: true,
            lease: None,
            read_only: false,
            keep_deadlines: true,
            must_exist: false,
            limits: RunLimits::default(),
            machine: Machine::default(),
            interceptor: None,
        }
    }

    /// Keeps everything in memory, for tests. Nothing survives the runtime.
    pub fn in_memory() -> Self {
        Self::new(IN_MEMORY)
    }

    /// Sets whether a file or a schema that does not exist is an error. By default it is created.
    #[must_use]
    pub fn must_exist(self, must_exist: bool) -> Self {
        Self { must_exist, ..self }
    }

    /// Sets whether the runtime only reads, as for a [`check`](crate::Runtime::check) beside an older
    /// build. The file must exist then, and is neither changed nor migrated. One of an older format is
    /// read from a temporary copy.
    #[must_use]
    pub fn read_only(mut self, read_only: bool) -> Self {
        self.read_only = read_only;
        self
    }

    /// The directory `DATABASE-files`, which is the same under every name of the database. As the
    /// root of a `Local`, it gives each copy of the database sandboxes of its own.
    ///
    /// # Errors
    ///
    /// [`Error::Store`] if the path is a URL, and [`Error::Setup`] in memory and on PostgreSQL.
    pub fn files(&self) -> Result<PathBuf, Error> {
        match &self.place {
            Place::File(path) if path != Path::new(IN_MEMORY) => Ok(names::files(path)?),
            _ => Err(Error::Setup("only a database in a file has files beside it".to_owned())),
        }
    }

    /// Sets whether each commit waits for the disk, as it does by default.
    ///
    /// Without that a run still survives `kill -9`, but a power cut may undo its last steps, and
    /// those then happen again. On PostgreSQL this changes nothing.
    #[must_use]
    pub fn survive_power_cuts(mut self, survive_power_cuts: bool) -> Self {
        self.survive_power_cuts = survive_power_cuts;
        self
    }

    /// Sets how long this process may be frozen before another can take its runs.
    ///
    /// On SQLite the default is 30 seconds, and the runs of a process that has died can be taken at
    /// once. On PostgreSQL it is 10 seconds, and holds for a process that has died too.
    #[must_use]
    pub fn lease(self, lease: Duration) -> Self {
        Self {
            lease: Some(lease.clamp(Duration::from_millis(100), Duration::from_secs(86_400))),
            ..self
        }
    }

    /// Sets how many runs this process works on at once. Further runs are queued. With 0, it leaves
    /// all runs to other processes.
    ///
    /// By default it works on all that it starts, and takes queued runs while it has fewer than 100.
    /// A run that waits does not count, and neither does a subagent's.
    #[must_use]
    pub fn runs_per_process(self, most: u32) -> Self {
        Self { limits: RunLimits { in_process: Some(most), ..self.limits }, ..self }
    }

    /// Sets how many runs of one namespace all processes together work on at once: at least one.
    /// Further runs are queued. By default there is no limit. Give every process the same one.
    #[must_use]
    pub fn runs_per_namespace(self, most: u32) -> Self {
        Self { limits: RunLimits { in_namespace: Some(most.max(1)), ..self.limits }, ..self }
    }

    /// Names this machine. On PostgreSQL, a run whose files are on a machine's disk works only in
    /// the processes of that name. The default is made of the host's name and `/etc/machine-id`.
    #[must_use]
    pub fn machine(self, name: impl Into<String>) -> Self {
        Self { machine: Machine { name: Some(name.into()), ..self.machine }, ..self }
    }

    /// Sets whether this machine has the files of every other, at the same paths. It then works on
    /// all runs, and removes what they have kept. By default it does not.
    #[must_use]
    pub fn shared_disk(self, is_shared: bool) -> Self {
        Self { machine: Machine { shared_disk: is_shared, ..self.machine }, ..self }
    }

    /// Sets how long the machine that has a run's files may be away before this process stalls the
    /// run. The default is five minutes.
    #[must_use]
    pub fn machine_wait(self, wait: Duration) -> Self {
        Self { machine: Machine { wait, ..self.machine }, ..self }
    }

    /// Sets whether the runs that this runtime queues get their files on this machine. By default
    /// they get them where they are first taken. A thread that has files stays with those.
    #[must_use]
    pub fn start_on_this_machine(self, starts_here: bool) -> Self {
        Self { machine: Machine { starts_here, ..self.machine }, ..self }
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
    pub(crate) async fn open(&self, registries: Arc<Registries>) -> Result<Runtime, Error> {
        match &self.place {
            Place::File(path) => self.runtime_on(self.open_file(path).await?, registries),
            #[cfg(feature = "postgres")]
            Place::Postgres(postgres) => self.open_postgres(postgres.clone(), registries).await,
        }
    }

    /// The store of [`in_memory`](Self::in_memory), for several runtimes in turn.
    #[cfg(feature = "testing")]
    pub(crate) async fn open_in_memory(&self) -> Result<Arc<Sqlite>, Error> {
        self.open_file(Path::new(IN_MEMORY)).await
    }

    async fn open_file(&self, path: &Path) -> Result<Arc<Sqlite>, Error> {
        let Self { survive_power_cuts, read_only, .. } = *self;
        if self.must_exist || read_only {
            names::check_exists(path)?;
        }
        let lease = self.lease.unwrap_or(Duration::from_secs(30));
        Ok(Arc::new(
            Sqlite::open(path, SqliteSettings { survive_power_cuts, lease, read_only }).await?,
        ))
    }

    pub(crate) fn runtime_on(
        &self,
        store: Arc<Sqlite>,
        registries: Arc<Registries>,
    ) -> Result<Runtime, Error> {
        let mut runtime = self.runtime(Arc::clone(&store), registries, None);
        if let Some(path) = store.path.clone() {
            #[cfg(feature = "postgres")]
            {
                runtime.movable = Some(super::copy::Movable::on(
                    Arc::clone(&store) as _,
                    Some(self.machine.clone()),
                ));
            }
            runtime.database = Some(Arc::new(Database { store, path, files: self.files()? }));
        }
        Ok(runtime)
    }

    #[cfg(feature = "postgres")]
    async fn open_postgres(
        &self,
        mut postgres: Postgres,
        registries: Arc<Registries>,
    ) -> Result<Runtime, Error> {
        postgres.must_exist |= self.must_exist;
        postgres.read_only = self.read_only;
        let length = self.lease.unwrap_or(Duration::from_secs(10));
        let lease = LeaseSettings { length, machine: self.machine.name().to_owned() };
        let store = PostgresStore::open(&postgres, EngineKind::Embedded, Some(lease)).await?;
        Ok(self.runtime(Arc::new(store), registries, Some(self.machine.clone())))
    }

    fn runtime(
        &self,
        store: Arc<impl Store + DriverStore + 'static>,
        registries: Arc<Registries>,
        machine: Option<Machine>,
    ) -> Runtime {
        let settings =
            DriverSettings { limits: self.limits, machine, interceptor: self.interceptor.clone() };
        let driver = Driver::new(Arc::clone(&store) as _, Arc::clone(&registries), settings);
        let runtime = Runtime::new(registries, store, driver);
        if self.keep_deadlines && !self.read_only {
            runtime.keep_deadlines();
        }
        runtime
    }
}

/// A URL that was given by mistake may hold a password.
impl fmt::Debug for Embedded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("Embedded");
        match &self.place {
            Place::File(path) => {
                let url = names::url_scheme(path).map(|scheme| PathBuf::from(scheme + ":…"));
                shown.field("path", url.as_ref().unwrap_or(path))
            }
            #[cfg(feature = "postgres")]
            Place::Postgres(postgres) => shown.field("postgres", postgres),
        };
        shown
            .field("limits", &self.limits)
            .field("read_only", &self.read_only)
            .finish_non_exhaustive()
    }
}

#[cfg(feature = "postgres")]
impl From<Postgres> for Embedded {
    fn from(postgres: Postgres) -> Self {
        Self::at(Place::Postgres(postgres))
    }
}

impl<P: AsRef<Path>> From<P> for Embedded {
    fn from(path: P) -> Self {
        Self::new(path)
    }
}
