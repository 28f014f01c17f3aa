//! The underlying error that an error of ours keeps.

use std::error::Error;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

/// What `Error::source` returns. It is shared, since our errors can be cloned, and it is only ever
/// read, so a panic cannot leave it half changed.
#[derive(Default)]
pub(crate) struct Source(AssertUnwindSafe<Option<Arc<dyn Error + Send + Sync>>>);

impl Source {
    pub(crate) fn new(error: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self(AssertUnwindSafe(Some(Arc::from(error.into()))))
    }

    pub(crate) fn get(&self) -> Option<&(dyn Error + 'static)> {
        Some(self.0.as_deref()?)
    }
}

impl Clone for Source {
    fn clone(&self) -> Self {
        Self(AssertUnwindSafe(self.0.clone()))
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.0.fmt(f)
    }
}
