use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::sandbox::machine::shell::{Conditions, check_environment};
use crate::sandbox::{SandboxError, SandboxOptions};

/// The options that are kept with a sandbox, and passed on to its snapshots and forks.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Settings {
    #[serde(flatten)]
    pub(super) conditions: Conditions,
    metadata: BTreeMap<String, String>,
}

impl Settings {
    /// These settings, with `options` on top.
    pub(super) fn with(mut self, options: SandboxOptions) -> Result<Self, SandboxError> {
        check_environment(&options.env)?;
        self.conditions.env.extend(options.env);
        self.conditions.internet = options.internet.or(self.conditions.internet);
        self.metadata.extend(options.metadata);
        Ok(self)
    }
}
