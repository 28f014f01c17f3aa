//! What a client keeps about a thread from one request to the next.

use std::any::Any;
use std::sync::Mutex;

/// Belongs to one list of messages, and must be replaced when that does anything but grow.
#[derive(Debug, Default)]
pub(crate) struct Memo(
    #[cfg_attr(not(feature = "http-model"), expect(dead_code))]
    pub(super)  Mutex<Option<Box<dyn Any + Send>>>,
);

/// A copy of a thread may grow in another way, so it starts without one.
impl Clone for Memo {
    fn clone(&self) -> Self {
        Self::default()
    }
}
