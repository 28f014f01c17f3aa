//! Where a provider on this machine keeps what runs leave.

use std::path::PathBuf;

/// A directory of sandboxes, snapshots and histories. Only this library's providers have one.
#[derive(Debug)]
pub struct ProviderDirectory {
    pub(crate) path: PathBuf,
    /// Whether the files that runs work on are in it too. Those of a workspace are not.
    pub(crate) has_sandboxes: bool,
    /// Where it goes in a backup's `DATABASE-files`.
    #[cfg_attr(not(all(feature = "local", feature = "sqlite")), allow(dead_code))]
    pub(crate) in_backup: PathBuf,
}
