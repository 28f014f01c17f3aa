use serde::{Deserialize, Serialize};

/// What the library tells the model about its sandbox or its thread.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Note {
    NewSandbox,
    /// A fork has files from after its end.
    LaterFiles,
    /// A turn was taken back, and its changes to files were not.
    NotRewound,
    Restored,
    WentBack,
    /// Calls that were set aside have ended without the model withdrawing them.
    NoLongerWaits,
}
