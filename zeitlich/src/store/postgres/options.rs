use std::fmt;
use std::time::Duration;

use super::{schema, url};
use crate::types::StoreError;

/// Where in PostgreSQL threads and runs are kept. It serves both engines.
///
/// ```no_run
/// # use zeitlich::{Postgres, Runtime};
/// # async fn open() -> Result<(), zeitlich::Error> {
/// let store = Postgres::new("postgres://desk@db.example.com/desk?sslmode=verify-full").schema("agents");
/// let runtime = Runtime::builder().embedded(store).await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Postgres {
    pub(super) url: String,
    pub(super) schema: String,
    pub(super) connections: usize,
    pub(super) timeout: Duration,
    pub(crate) must_exist: bool,
    pub(crate) read_only: bool,
}

impl Postgres {
    /// The database at a `postgres://` URL.
    ///
    /// The URL means what it means to `psql`. What it leaves out comes from the `PG*` variables and
    /// from `~/.pgpass`.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            schema: schema::DEFAULT.to_owned(),
            connections: 10,
            timeout: Duration::from_secs(15),
            must_exist: false,
            read_only: false,
        }
    }

    /// Whether a text is meant as the URL of a PostgreSQL database, and not as a file's name.
    pub fn is_url(text: &str) -> bool {
        url::after_scheme(text).is_some()
    }

    /// Sets the schema that has the tables. The default is `zeitlich`.
    pub fn schema(self, name: impl Into<String>) -> Self {
        Self { schema: name.into(), ..self }
    }

    /// Sets how many connections a runtime opens at most. The default is 10. The embedded engine
    /// has one more, for its lease.
    pub fn connections(self, most: usize) -> Self {
        Self { connections: most.clamp(1, 10_000), ..self }
    }

    /// Sets how long the server may be silent before a request counts as failed, and is made
    /// again. The default is 15 seconds. Large requests get longer.
    pub fn timeout(self, silence: Duration) -> Self {
        Self {
            timeout: silence.clamp(Duration::from_millis(100), Duration::from_secs(86_400)),
            ..self
        }
    }

    /// Sets whether a schema without the tables is an error. By default they are created.
    pub fn must_exist(self, must_exist: bool) -> Self {
        Self { must_exist, ..self }
    }

    /// The SQL that creates the tables if they are missing, and lets the URL's role use them. An administrator runs it
    /// for a role that may not create tables.
    ///
    /// # Errors
    ///
    /// If the URL or the schema's name is not valid.
    pub fn set_up_sql(&self) -> Result<String, StoreError> {
        schema::script(&self.schema, &url::Target::of(&self.url)?.user)
    }
}

/// Leaves out the URL, which may hold a password.
impl fmt::Debug for Postgres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Postgres").field("schema", &self.schema).finish_non_exhaustive()
    }
}
