//! How a session names a provider and a sandbox.

use serde::{Deserialize, Serialize};

use crate::types::SandboxId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ProviderRef {
    /// The id of the provider or slot that the agent names.
    pub(crate) name: String,
    /// The id of the provider that stood behind that name. Empty until a worker has told.
    pub(crate) id: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SandboxRef {
    pub(crate) provider: ProviderRef,
    pub(crate) id: SandboxId,
}
