//! The JSON files beside sandboxes and snapshots, which outlive the program that wrote them.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Result;
use crate::sandbox::SandboxError;
use crate::sandbox::providers::machine::misconfigured;

/// What a file holds.
pub(super) trait Format: Serialize + DeserializeOwned {
    /// The version that is written, and the newest that can be read.
    const FORMAT: u32;
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    content: T,
}

#[derive(Deserialize)]
struct Head {
    format: u32,
}

pub(super) fn save<T: Format>(path: &Path, content: &T) -> io::Result<()> {
    let mut file = File::create(path)?;
    file.write_all(&serde_json::to_vec(&Versioned { format: T::FORMAT, content })?)?;
    file.sync_data()
}

pub(super) fn load<T: Format>(path: &Path) -> Result<T> {
    let (json, path) = (fs::read(path)?, path.display());
    // The parser's message could quote the value of a variable.
    let damaged = |_| SandboxError::other(format_args!("`{path}` is damaged"));
    if serde_json::from_slice::<Head>(&json).map_err(damaged)?.format > T::FORMAT {
        return Err(misconfigured(format_args!(
            "a newer version of zeitlich wrote `{path}`; upgrade this program"
        )));
    }
    Ok(serde_json::from_slice::<Versioned<T>>(&json).map_err(damaged)?.content)
}

/// JSON has no string for a path that is not UTF-8.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum StoredPath {
    Text(String),
    Raw(OsString),
}

impl From<PathBuf> for StoredPath {
    fn from(path: PathBuf) -> Self {
        path.into_os_string().into_string().map_or_else(Self::Raw, Self::Text)
    }
}

impl From<StoredPath> for PathBuf {
    fn from(path: StoredPath) -> Self {
        match path {
            StoredPath::Text(text) => text.into(),
            StoredPath::Raw(raw) => raw.into(),
        }
    }
}
