//! The database that the flags name: a SQLite file, or PostgreSQL.

use std::path::{Path, PathBuf};

use super::error::CliError;
use super::flags::{DatabaseFlags, ServerFlags};
use crate::Embedded;
#[cfg(feature = "postgres")]
use crate::Postgres;

/// This build has none.
#[cfg(not(feature = "postgres"))]
#[derive(Clone)]
pub(super) enum Postgres {}

#[derive(Clone)]
pub(super) struct Database {
    flags: DatabaseFlags,
    /// Beside PostgreSQL or Redis it is never opened, and only says where the files go.
    pub(super) file: PathBuf,
    /// Where the built-in agent's files go.
    pub(super) files: PathBuf,
    pub(super) postgres: Option<Postgres>,
    machine: Option<String>,
    shared_disk: bool,
}

impl Database {
    /// `program` names the directory of the default file.
    pub(super) fn new(
        flags: DatabaseFlags,
        servers: &ServerFlags,
        program: Option<&Path>,
    ) -> Result<Self, CliError> {
        let postgres = flags.db.as_deref().and_then(|it| postgres(it.to_str()?, &flags));
        let named = flags.db.clone().filter(|_| postgres.is_none());
        if let Some(named) = &named {
            // An absolute path would hide that it is a URL.
            Embedded::new(named).files()?;
        }
        let default = || Some(dirs::data_local_dir()?.join(program?).join("zeitlich.db"));
        let absolute = |path: PathBuf| std::path::absolute(path).ok();
        let file = named.or_else(default).and_then(absolute).ok_or_else(|| {
            CliError::Usage("there is no place for the database; name a file with --db".to_owned())
        })?;
        let files = match flags.files.clone().and_then(absolute) {
            Some(files) if postgres.is_some() => files,
            Some(_) => {
                let why = "--files needs --db postgres://…; a SQLite file has its files beside it";
                return Err(CliError::Usage(why.to_owned()));
            }
            None => Embedded::new(&file).files()?,
        };
        let machine = servers
            .machine
            .as_deref()
            .map(str::trim)
            .filter(|it| !it.is_empty())
            .map(str::to_owned);
        Ok(Self { flags, file, files, postgres, machine, shared_disk: servers.shared_disk })
    }

    pub(super) fn was_named(&self) -> bool {
        self.flags.db.is_some()
    }

    pub(super) fn flags(&self) -> &DatabaseFlags {
        &self.flags
    }

    pub(super) fn embedded(&self) -> Embedded {
        let mut embedded = match self.postgres.clone() {
            #[cfg(feature = "postgres")]
            Some(postgres) => postgres.into(),
            None => Embedded::new(&self.file),
        };
        if let Some(lease) = self.flags.lease {
            embedded = embedded.lease(lease);
        }
        if let Some(most) = self.flags.runs_per_process {
            embedded = embedded.runs_per_process(most);
        }
        if let Some(most) = self.flags.runs_per_namespace {
            embedded = embedded.runs_per_namespace(most.get());
        }
        if let Some(name) = &self.machine {
            embedded = embedded.machine(name);
        }
        embedded.shared_disk(self.shared_disk)
    }
}

/// The database at `url`, unless that is no URL of PostgreSQL.
#[cfg(feature = "postgres")]
pub(super) fn postgres(url: &str, flags: &DatabaseFlags) -> Option<Postgres> {
    let mut postgres = Postgres::is_url(url).then(|| Postgres::new(url))?;
    if let Some(schema) = flags.schema.as_deref().map(str::trim).filter(|it| !it.is_empty()) {
        postgres = postgres.schema(schema);
    }
    if let Some(most) = flags.connections {
        postgres = postgres.connections(most.get());
    }
    Some(postgres)
}

#[cfg(not(feature = "postgres"))]
fn postgres(_: &str, _: &DatabaseFlags) -> Option<Postgres> {
    None
}
