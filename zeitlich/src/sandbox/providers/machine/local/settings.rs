use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::json::{Format, StoredPath};
use crate::sandbox::providers::machine::shell::{CommandSettings, check_environment};
use crate::sandbox::{SandboxError, SandboxOptions};

/// The options that are kept with a sandbox, and passed on to its snapshots and forks.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Settings {
    #[serde(flatten)]
    pub(super) conditions: CommandSettings,
    metadata: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) copy_of: Option<CopyOf>,
}

impl Format for Settings {
    const FORMAT: u32 = 1;
}

/// Where a sandbox's files first came from.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct CopyOf {
    /// Canonical.
    pub(super) directory: StoredPath,
    /// Tells this copy from others of that directory.
    id: String,
}

impl Format for CopyOf {
    const FORMAT: u32 = 1;
}

impl Settings {
    pub(super) fn of_copy(directory: std::path::PathBuf) -> Self {
        let copy_of = CopyOf { directory: directory.into(), id: crate::util::random::token() };
        Self { copy_of: Some(copy_of), ..Self::default() }
    }

    /// These settings, with `options` on top.
    pub(super) fn with(mut self, options: SandboxOptions) -> Result<Self, SandboxError> {
        check_environment(&options.env)?;
        self.conditions.env.extend(options.env);
        self.conditions.internet = options.internet.or(self.conditions.internet);
        self.metadata.extend(options.metadata);
        Ok(self)
    }
}
