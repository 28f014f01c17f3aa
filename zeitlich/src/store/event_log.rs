//! Recent events, for followers in other processes. Losing one harms no run.

use super::{Result, RunKey};
use crate::types::Event;

/// A place in a root's events, in the store's own terms.
#[derive(Clone, Debug)]
pub(crate) struct EventCursor(pub(crate) String);

#[async_trait::async_trait]
pub(crate) trait EventLog: Send + Sync {
    /// Gives the place behind all events so far, and lets the run's driver know that it is followed.
    async fn subscribe(&self, root: &RunKey) -> Result<EventCursor>;

    /// The same place. A store that can read it without a write does.
    #[cfg(any(feature = "sqlite", test))]
    async fn end(&self, root: &RunKey) -> Result<EventCursor> {
        self.subscribe(root).await
    }

    /// Appends events, which are kept for some minutes.
    async fn publish(&self, root: &RunKey, events: Vec<Event>) -> Result<()>;

    /// The events after `cursor`, in order. It is moved past them.
    async fn events(&self, root: &RunKey, cursor: &mut EventCursor) -> Result<Vec<Event>>;
}
