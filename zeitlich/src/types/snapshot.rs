use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::types::SandboxId;

/// A saved sandbox. It outlives its source and can be restored many times.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SandboxSnapshot {
    /// The id of the provider that took it.
    pub provider: String,
    /// The sandbox that it was taken of.
    pub sandbox_id: SandboxId,
    /// When it was taken.
    pub taken_at: SystemTime,
    /// What the provider needs to find it again. It is stored with the run, so it should be a
    /// reference, not the files.
    pub data: String,
}

impl SandboxSnapshot {
    /// A snapshot taken now.
    pub fn new(provider: &str, sandbox_id: &SandboxId, data: impl Into<String>) -> Self {
        Self {
            provider: provider.to_owned(),
            sandbox_id: sandbox_id.clone(),
            taken_at: SystemTime::now(),
            data: data.into(),
        }
    }
}
