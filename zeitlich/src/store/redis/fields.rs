//! How values become the fields of hashes.

use std::collections::HashMap;
use std::fmt::Display;
use std::str::FromStr;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::store::Result;
use crate::types::{StoreError, StoreErrorKind};

/// The fields of a hash.
pub(super) struct Fields(HashMap<String, String>);

impl Fields {
    /// From the reply to an `HMGET` of `names`. None if it has no field at all.
    pub(super) fn named(names: &[&str], values: Vec<Option<String>>) -> Option<Self> {
        let fields =
            names.iter().zip(values).filter_map(|(name, it)| Some(((*name).to_owned(), it?)));
        Self::new(fields.collect())
    }

    pub(super) fn new(fields: HashMap<String, String>) -> Option<Self> {
        (!fields.is_empty()).then_some(Self(fields))
    }

    pub(super) fn text(&mut self, name: &str) -> Option<String> {
        self.0.remove(name)
    }

    pub(super) fn required(&mut self, name: &str) -> Result<String> {
        self.text(name).ok_or_else(|| damaged(format_args!("`{name}` is missing")))
    }

    pub(super) fn number<T: FromStr<Err: Display>>(&mut self, name: &str) -> Result<Option<T>> {
        self.text(name).map(|text| text.parse().map_err(damaged)).transpose()
    }
}

pub(super) fn damaged(cause: impl Display) -> StoreError {
    StoreError::new(
        StoreErrorKind::Corrupt,
        format_args!(
            "stored data is damaged ({cause}); restore it from a backup, or use another prefix"
        ),
    )
}

pub(super) fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(damaged)
}

pub(super) fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(damaged)
}
