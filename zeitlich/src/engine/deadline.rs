//! How long a run may stand still.

use std::time::{Duration, SystemTime};

use crate::execution::registry::Registry;
use crate::session::Session;
use crate::store::{RunKey, Store};
use crate::types::inbox::InboxEntry;
use crate::types::{Exit, StoreError};

/// Longer than anybody waits, and short enough for every clock and timer.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(30 * 365 * 86_400);

/// When a root that stands still is next to be looked at. A stall keeps its `earlier` deadline.
pub(super) fn deadline(
    session: &Session,
    registry: &Registry,
    earlier: Option<SystemTime>,
) -> Option<SystemTime> {
    let after = |wait: Duration| SystemTime::now() + wait.min(LONGEST_WAIT);
    match session.stop_reason().filter(|_| session.plan().depth == 0)? {
        Exit::Stalled(_) => {
            Some(earlier.unwrap_or(after(LONGEST_WAIT)).min(after(registry.limits.stall_deadline)))
        }
        Exit::WaitingForInput => {
            session.items().filter_map(|it| it.deadline).chain([after(LONGEST_WAIT)]).min()
        }
        _ => None,
    }
}

/// Denies what a root has waited for past its deadline.
pub(super) async fn deny_overdue(
    store: &dyn Store,
    run: &RunKey,
    session: &Session,
) -> Result<(), StoreError> {
    let denials: Vec<_> = session.items().filter_map(InboxEntry::if_overdue).collect();
    for denial in denials {
        store.enqueue(run, &session.plan().thread, &denial).await?;
    }
    Ok(())
}
