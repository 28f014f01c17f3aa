//! Checking a database when it is opened, and bringing its schema to this format.

use super::Postgres;
use super::errors::Fault;
use super::pool::{Pool, Work};
use super::schema::MIGRATIONS;
use crate::store::Result;
use crate::types::StoreError;
use crate::types::StoreErrorKind::{Configuration, TooNew};

/// Which engine has the runs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum EngineKind {
    Embedded,
    #[cfg_attr(not(feature = "temporal"), allow(dead_code))]
    Temporal,
}

impl EngineKind {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Embedded => "embedded",
            Self::Temporal => "temporal",
        }
    }
}

/// What is in the database.
struct Found {
    has_schema: bool,
    /// 0 without the tables.
    format: usize,
}

impl Pool {
    /// Brings the schema to this format, and checks that the engine may use it.
    pub(super) async fn set_up(&self, options: &Postgres, engine: EngineKind) -> Result<()> {
        let (found, schema) = (self.find().await?, &self.schema);
        if found.format < MIGRATIONS.len() {
            if options.read_only || options.must_exist && found.format == 0 {
                let problem = format_args!(
                    "has no tables of this version of zeitlich in the schema `{schema}`; check the URL and the schema's name"
                );
                return Err(self.error(Configuration, problem));
            }
            let migrated = self.migrate(&found).await;
            // Another process may have been quicker.
            if self.find().await?.format < MIGRATIONS.len() {
                migrated.map_err(|fault| self.explain_migration(fault))?;
            }
        }
        self.check_engine(engine).await
    }

    async fn find(&self) -> Result<Found> {
        let sql = "SELECT current_setting('server_encoding'), EXISTS (SELECT FROM pg_namespace WHERE nspname = $1),
                       EXISTS (SELECT FROM pg_namespace n JOIN pg_class c ON relnamespace = n.oid
                           JOIN pg_attribute ON attrelid = c.oid
                           WHERE nspname = $1 AND relname = 'store' AND attname = 'only_row'),
                       current_setting('transaction_isolation')";
        let mut row = self.call(Work::Repeatable, sql, &[&self.schema]).await?;
        let (encoding, has_schema, has_tables): (String, _, bool) =
            (row.text()?, row.get()?, row.get()?);
        if !["UTF8", "SQL_ASCII"].contains(&encoding.as_str()) {
            let problem = format_args!(
                "has the encoding {encoding}, which lacks characters; use a database with UTF8"
            );
            return Err(self.error(Configuration, problem));
        }
        // The functions must see what was committed while they waited for a lock.
        let isolation: String = row.text()?;
        if !isolation.starts_with("read ") {
            let problem = format_args!(
                "isolates transactions as `{isolation}`; use a role of its own, and run \
                 ALTER ROLE … SET default_transaction_isolation = 'read committed'"
            );
            return Err(self.error(Configuration, problem));
        }
        let mut format = 0;
        if has_tables {
            format = self
                .call(Work::Repeatable, "SELECT format::bigint FROM zeitlich.store", &[])
                .await?
                .number()?;
        }
        if format > MIGRATIONS.len() {
            let problem = format_args!(
                "has format {format} in the schema `{}`, from a newer zeitlich; upgrade this program",
                self.schema
            );
            return Err(self.error(TooNew, problem));
        }
        Ok(Found { has_schema, format })
    }

    async fn migrate(&self, found: &Found) -> std::result::Result<(), Fault> {
        let schema = &self.schema;
        // Even with `IF NOT EXISTS`, that takes a right on the database.
        let create = if found.has_schema {
            String::new()
        } else {
            format!("CREATE SCHEMA IF NOT EXISTS \"{schema}\";")
        };
        let steps = MIGRATIONS.get(found.format..).unwrap_or_default().concat();
        // Whoever gets the lock second fails at the first table, and changes nothing.
        let sql = format!(
            "SELECT pg_advisory_xact_lock(hashtext('zeitlich'), hashtext('{schema}'));\n{create}\n{steps}"
        );
        self.script(&*self.connection().await?, &sql).await
    }

    fn explain_migration(&self, fault: Fault) -> StoreError {
        match fault.code() {
            "42P07" | "42710" | "42723" => {
                let problem = format_args!(
                    "has another program's tables in the schema `{}`; choose another schema",
                    self.schema
                );
                self.error(Configuration, problem)
            }
            _ => self.explain(fault),
        }
    }

    async fn check_engine(&self, engine: EngineKind) -> Result<()> {
        let sql = "SELECT EXISTS (SELECT FROM zeitlich.store, zeitlich.runs WHERE engine <> $1 AND ended_at IS NULL)";
        let is_taken = self.call(Work::Repeatable, sql, &[&engine.name()]).await?.get()?;
        if is_taken { Err(self.of_other_engine()) } else { Ok(()) }
    }

    pub(super) fn of_other_engine(&self) -> StoreError {
        let problem = format_args!(
            "has the schema `{}` in use by the other engine; use Temporal in all its processes or in \
             none, and let the open runs end before you change that",
            self.schema
        );
        self.error(Configuration, problem)
    }
}
