//! What a run stores of its trace.

use serde::{Deserialize, Serialize};
use tracing::Span;

/// Where a run is in its trace. It is stored with the run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RunTrace {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) parent: Option<String>,
    /// None if the run was started where nothing exports spans.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) own: Option<String>,
    /// Whether `own` is exported with no help from the process that ends the run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_exported: bool,
    #[serde(skip)]
    pub(crate) open: Option<Span>,
}
