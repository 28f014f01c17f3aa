//! The parameters of a connection, by libpq's names, and the errors about them.

use std::collections::BTreeMap;

use crate::types::{StoreError, StoreErrorKind};

pub(super) type Parameters = BTreeMap<String, String>;

pub(super) fn invalid(problem: impl std::fmt::Display) -> StoreError {
    StoreError::new(StoreErrorKind::Configuration, format_args!("the PostgreSQL URL {problem}"))
}

pub(super) fn wrong_value(key: &str) -> StoreError {
    invalid(format_args!(
        "has a value of `{key}` that this client does not know; check it, and the `PG*` variables"
    ))
}
