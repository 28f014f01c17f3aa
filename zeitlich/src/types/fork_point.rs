use serde::{Deserialize, Serialize};

use crate::types::RunId;

/// Where a run branched off another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ForkPoint {
    /// The run that was forked, which may have been deleted since.
    pub run_id: RunId,
    /// The last of its turns that the fork has.
    pub turn: u32,
}
