//! Wording what can go wrong with the server.

use std::error::Error as _;
use std::fmt::Display;
use std::io;

use tokio_postgres::Error;

use crate::types::StoreErrorKind::{Configuration, Corrupt, Full, TooLarge, Unavailable};
use crate::types::{StoreError, StoreErrorKind};

const ASK_ADMINISTRATOR: &str =
    "have an administrator run the SQL that `zeitlich sql` prints, or `Postgres::set_up_sql` gives";

/// Why a request has failed.
pub(super) enum Fault {
    Server(Error),
    Silence,
}

impl Fault {
    pub(super) fn code(&self) -> &str {
        match self {
            Self::Server(error) => error.code().map_or("", |code| code.code()),
            Self::Silence => "",
        }
    }

    /// Whether another connection may fare better, as after a restart or a failover.
    pub(super) fn is_of_connection(&self) -> bool {
        matches!(self.code(), "" | "25006" | "55000" | "57P01" | "57P02" | "57P03" | "57P05")
            || self.code().starts_with("08")
    }

    /// Whether the server has undone the request for the sake of another.
    pub(super) fn is_conflict(&self) -> bool {
        matches!(self.code(), "40001" | "40P01")
    }

    pub(super) fn explain(self, server: &str) -> StoreError {
        match self {
            Self::Silence => error(
                Unavailable,
                server,
                "does not answer; check it, and who holds locks on its tables",
            ),
            Self::Server(cause) => {
                let (kind, problem) = describe(&cause);
                error(kind, server, problem).caused_by(cause)
            }
        }
    }
}

pub(super) fn error(kind: StoreErrorKind, server: &str, problem: impl Display) -> StoreError {
    StoreError::new(kind, format_args!("PostgreSQL at {server} {problem}"))
}

fn describe(cause: &Error) -> (StoreErrorKind, String) {
    let Some(refusal) = cause.as_db_error() else { return describe_link(cause) };
    let (code, words) = (refusal.code().code(), refusal.message());
    let (kind, problem, fix) = match code {
        // PgBouncer has one code for all its errors.
        "08P01" if words.contains("authentication failed") || words.starts_with("no such") => {
            (Configuration, "refuses the connection", "check the URL's user, password and database")
        }
        "28000" | "28P01" => (
            Configuration,
            "refuses the connection",
            "check the URL's user, password and `sslmode`",
        ),
        "3D000" => (Configuration, "has no such database", "create it, or check the URL"),
        "42501" => (Configuration, "refuses the role a right", ASK_ADMINISTRATOR),
        "25006" | "55000" => {
            (Configuration, "is read-only", "connect to the primary, or wait for the failover")
        }
        "3F000" | "42P01" | "42883" => (
            Configuration,
            "lacks a part of the schema",
            "restore it, or check that this is the same database",
        ),
        "53100" => (Full, "has no room", "free some of its disk"),
        "53300" => (
            Unavailable,
            "has no free connection",
            "close some, raise `max_connections`, or put PgBouncer before it",
        ),
        _ => match code.get(..2) {
            Some("54") => {
                (TooLarge, "holds no value of that size", "store less, or use shorter names")
            }
            Some("22" | "23" | "XX") => (Corrupt, "has damaged data", "restore it from a backup"),
            Some("0A" | "42") => {
                (Configuration, "refuses a statement", "use PostgreSQL 13 or later")
            }
            _ => (Unavailable, "has failed a request", "try again"),
        },
    };
    (kind, format!("{problem} ({words}); {fix}"))
}

fn describe_link(cause: &Error) -> (StoreErrorKind, String) {
    let words = cause.source().map_or_else(|| cause.to_string(), ToString::to_string);
    let of_io = cause.source().and_then(|it| it.downcast_ref::<io::Error>());
    let is_tls = of_io.and_then(io::Error::get_ref).is_some_and(|it| it.is::<rustls::Error>());
    if is_tls || words.contains("does not support TLS") {
        (
            Configuration,
            format!(
                "fails the TLS handshake ({words}); check `sslmode` and `sslrootcert`, and that its certificate lists this host among its alternative names"
            ),
        )
    } else if words.contains("password missing") {
        (
            Configuration,
            "asks for a password; give it in the URL, in PGPASSWORD or in ~/.pgpass".to_owned(),
        )
    } else {
        (
            Unavailable,
            format!("cannot be reached ({words}); check the URL, and that the server is up"),
        )
    }
}
