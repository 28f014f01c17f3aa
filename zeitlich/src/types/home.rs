//! Where files are that not every worker can reach. It is a stored format.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Home {
    /// The name of the machine whose disk has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) machine: Option<String>,
    /// A path with its inode. Containers may share a name, and mount different directories.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) directory: Option<(String, u64)>,
    /// The random id of the process whose memory has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) process: Option<String>,
}
