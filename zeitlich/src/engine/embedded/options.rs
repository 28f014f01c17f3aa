use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::interceptor::StepInterceptor;

/// The settings of the embedded engine. A path converts to this, with the defaults.
#[derive(Clone, Debug)]
pub struct Embedded {
    pub(super) path: PathBuf,
    pub(super) survive_power_cuts: bool,
    pub(super) lease: Duration,
    /// Whether to go on with any run whose deadline has passed. The command line must not, since
    /// each of its runs has settings of its own.
    pub(crate) keeps_deadlines: bool,
    pub(crate) interceptor: Option<Arc<dyn StepInterceptor>>,
}

impl Embedded {
    /// Keeps everything in the SQLite file at `path`, which is created if need be.
    ///
    /// Several processes on one machine can share the file. It must not be on a network drive.
    pub fn new(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref().to_owned();
        Self {
            path,
            survive_power_cuts: true,
            keeps_deadlines: true,
            interceptor: None,
            lease: Duration::from_secs(30),
        }
    }

    /// Keeps everything in memory, for tests. Nothing survives the runtime.
    pub fn in_memory() -> Self {
        Self::new(crate::store::sqlite::file::IN_MEMORY)
    }

    /// Sets whether each commit waits for the disk, as it does by default.
    ///
    /// Without that a run still survives `kill -9`, but a power cut may undo its last steps, and
    /// those then happen again.
    #[must_use]
    pub fn survive_power_cuts(self, survive_power_cuts: bool) -> Self {
        Self { survive_power_cuts, ..self }
    }

    /// Sets how long this process may be frozen before another can take its runs. The default is
    /// 30 seconds. The runs of a process that has died can be taken at once.
    #[must_use]
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease: lease.clamp(Duration::from_millis(100), Duration::from_secs(86_400)), ..self }
    }
}

impl<P: AsRef<Path>> From<P> for Embedded {
    fn from(path: P) -> Self {
        Self::new(path)
    }
}
