//! Temporal and its store, which the commands use in place of the embedded engine.

use super::database::Database;
use super::error::CliError;
use super::flags::{Expiry, ServerFlags, StoreFlags};
use crate::{Error, RunId, Runtime, RuntimeBuilder};

#[cfg(feature = "temporal")]
#[derive(Clone)]
pub(super) struct Servers(crate::Temporal);

/// This build can reach none.
#[cfg(not(feature = "temporal"))]
#[derive(Clone)]
pub(super) enum Servers {}

/// The flags, once they are known to go together.
#[cfg_attr(not(feature = "temporal"), allow(dead_code))]
struct Chosen {
    temporal: String,
    /// None for PostgreSQL.
    redis: Option<String>,
    archive: Option<String>,
    task_queue: Option<String>,
    store: StoreFlags,
    machine: Option<String>,
    shared_disk: bool,
}

impl Servers {
    /// None for the embedded engine.
    pub(super) fn new(flags: ServerFlags, database: &Database) -> Result<Option<Self>, CliError> {
        let ServerFlags { temporal, redis, archive, store, task_queue, machine, shared_disk } =
            flags;
        // A variable that is set to nothing counts as unset.
        let given =
            |flag: Option<String>| Some(flag?.trim().to_owned()).filter(|it| !it.is_empty());
        let needs_redis = matches!(store.expiry, Some(Expiry(Some(_)))) || store.change_settings;
        let (has_postgres, own) = (database.postgres.is_some(), database.flags());
        let has_limits = own.runs_per_process.is_some() || own.runs_per_namespace.is_some();
        let problem = match [temporal, redis, archive, task_queue].map(given) {
            [_, _, None, _] if store.take_over_archive => "--take-over-archive needs --archive URL",
            [_, Some(_), ..] if has_postgres => {
                "--db postgres://… and --redis both name a store; give one"
            }
            [_, None, None, _] if needs_redis => {
                "--expiry and --change-settings need --temporal ADDRESS --redis URL; on SQLite and \
                 PostgreSQL, use `prune`"
            }
            [Some(_), ..] if has_limits => {
                "--runs-per-process and --runs-per-namespace are not for --temporal"
            }
            [_, None, Some(_), _] if has_postgres => "--archive is for --redis",
            [None, None, None, None] => return Ok(None),
            [Some(temporal), redis, archive, task_queue] if has_postgres || redis.is_some() => {
                let machine = given(machine);
                let chosen =
                    Chosen { temporal, redis, archive, task_queue, store, machine, shared_disk };
                return Self::of(chosen, database).map(Some);
            }
            [Some(_), ..] => {
                "--temporal needs --db postgres://…, or --redis URL, or ZEITLICH_REDIS"
            }
            [None, Some(_), ..] => "--redis needs --temporal ADDRESS, or ZEITLICH_TEMPORAL",
            [None, None, ..] => "--archive and --task-queue need --temporal ADDRESS --redis URL",
        };
        Err(CliError::Usage(problem.to_owned()))
    }
}

#[cfg(feature = "temporal")]
impl Servers {
    fn of(chosen: Chosen, database: &Database) -> Result<Self, CliError> {
        use crate::{Redis, StepLimits, Temporal};

        let redis = Redis::new(chosen.redis.unwrap_or_default())
            .expiry(chosen.store.expiry.and_then(|Expiry(time)| time))
            .accept_data_loss(chosen.store.accept_data_loss)
            .change_settings(chosen.store.change_settings);
        let redis = match chosen.archive {
            #[cfg(feature = "s3")]
            Some(url) => {
                redis.archive(crate::Archive::new(url).take_over(chosen.store.take_over_archive))
            }
            #[cfg(not(feature = "s3"))]
            Some(_) => return Err(lacks("--archive", "s3")),
            None => redis,
        };
        let temporal = match database.postgres.clone() {
            #[cfg(feature = "postgres")]
            Some(postgres) => Temporal::new(postgres),
            None => Temporal::new(redis),
        };
        let mut temporal = temporal.address(chosen.temporal);
        if let Some(lease) = database.flags().lease {
            temporal = temporal.step_limits(StepLimits::new().heartbeat(lease));
        }
        if let Some(queue) = chosen.task_queue {
            temporal = temporal.task_queue(queue);
        }
        if let Some(name) = chosen.machine {
            temporal = temporal.machine(name);
        }
        // The paths in a command's flags are those of the machine that it is typed on.
        Ok(Self(temporal.shared_disk(chosen.shared_disk).start_on_this_machine(true)))
    }

    pub(super) async fn client(&self, builder: RuntimeBuilder) -> Result<Runtime, Error> {
        builder.temporal(self.0.clone().client_only()).await
    }

    pub(super) async fn reader(&self, builder: RuntimeBuilder) -> Result<Runtime, Error> {
        builder.temporal(self.0.clone().read_only(true)).await
    }

    /// `own` is the only run that it works on, with its namespace.
    pub(super) async fn worker(
        &self,
        builder: RuntimeBuilder,
        own: Option<&(String, RunId)>,
    ) -> Result<Runtime, Error> {
        match own {
            Some((namespace, run)) => {
                builder.temporal(self.0.clone().only_run(namespace, run)).await
            }
            None => builder.temporal(self.0.clone()).await,
        }
    }
}

#[cfg(not(feature = "temporal"))]
impl Servers {
    fn of(_: Chosen, _: &Database) -> Result<Self, CliError> {
        Err(lacks("--temporal", "temporal"))
    }

    pub(super) async fn reader(&self, _: RuntimeBuilder) -> Result<Runtime, Error> {
        match *self {}
    }

    pub(super) async fn client(&self, _: RuntimeBuilder) -> Result<Runtime, Error> {
        match *self {}
    }

    pub(super) async fn worker(
        &self,
        _: RuntimeBuilder,
        _: Option<&(String, RunId)>,
    ) -> Result<Runtime, Error> {
        match *self {}
    }
}

#[cfg(not(all(feature = "postgres", feature = "temporal", feature = "s3")))]
pub(super) fn lacks(flag: &str, feature: &str) -> CliError {
    CliError::Usage(format!(
        "this build has no {flag}; build it with zeitlich's feature `{feature}`"
    ))
}
