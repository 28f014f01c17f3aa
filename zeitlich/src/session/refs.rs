//! How a session names a provider and a sandbox.

use serde::{Deserialize, Serialize};

use crate::types::SandboxId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ProviderRef {
    /// The id of the provider or slot that the agent names.
    pub(crate) name: String,
    /// The id of the provider that stood behind that name. Empty until a worker has told.
    pub(crate) id: String,
    /// The [account](crate::sandbox::hosting::Host::account) that has the sandbox or the snapshot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) account: Option<String>,
    /// The machine whose disk has what the provider made, on Temporal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) machine: Option<String>,
}

impl ProviderRef {
    pub(crate) fn new(name: &str, id: &str) -> Self {
        Self { name: name.to_owned(), id: id.to_owned(), account: None, machine: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SandboxRef {
    pub(crate) provider: ProviderRef,
    pub(crate) id: SandboxId,
}

/// A copy of a workflow's sandbox, which a child has worked in and left.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fork {
    pub(crate) sandbox: SandboxRef,
    pub(crate) paused: bool,
}
