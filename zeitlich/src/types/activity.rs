//! The names under which Temporal shows and stores a provider's operations.

use super::Capabilities;

/// A row of a provider's activity table: one durable sandbox operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Activity {
    provider: &'static str,
    operation: &'static str,
}

impl Activity {
    pub(crate) const CREATE: &str = "CreateSandbox";
    pub(crate) const DESTROY: &str = "DestroySandbox";
    pub(crate) const PAUSE: &str = "PauseSandbox";
    pub(crate) const RESUME: &str = "ResumeSandbox";
    pub(crate) const SNAPSHOT: &str = "SnapshotSandbox";
    pub(crate) const DELETE_SNAPSHOT: &str = "DeleteSandboxSnapshot";
    pub(crate) const RESTORE: &str = "RestoreSandbox";
    pub(crate) const FORK: &str = "ForkSandbox";

    const TABLE: [(Capabilities, &'static str); 8] = [
        (Capabilities::NONE, Self::CREATE),
        (Capabilities::NONE, Self::DESTROY),
        (Capabilities::PAUSE, Self::PAUSE),
        (Capabilities::RESUME, Self::RESUME),
        (Capabilities::SNAPSHOT, Self::SNAPSHOT),
        (Capabilities::SNAPSHOT, Self::DELETE_SNAPSHOT),
        (Capabilities::RESTORE, Self::RESTORE),
        (Capabilities::FORK, Self::FORK),
    ];

    pub(crate) fn table(provider: &'static str, declared: Capabilities) -> Vec<Self> {
        let rows = Self::TABLE.into_iter().filter(|(needs, _)| declared.contains(*needs));
        rows.map(|(_, operation)| Self { provider, operation }).collect()
    }

    /// The operation, such as `CreateSandbox`.
    pub fn operation(&self) -> &'static str {
        self.operation
    }

    /// The full name in an agent's scope, such as `daytonaCodingAgentCreateSandbox`.
    pub fn name(&self, scope: &str) -> String {
        let mut letters = scope.chars();
        let first =
            letters.next().map(|first| first.to_uppercase().to_string()).unwrap_or_default();
        format!("{}{first}{}{}", self.provider, letters.as_str(), self.operation)
    }
}
