//! Where the events of a run and its subagents go.

use std::sync::{Arc, Mutex, Weak};

use super::EventSender;
use crate::types::{Event, EventKind, RunContext};
use crate::util::sync::lock;

/// One follower's end of the events, if it wants them.
pub(crate) type Events = Option<EventSender>;

type Followers = Mutex<Vec<EventSender>>;

/// Followers can join and leave at any time. Their streams end when the last clone is dropped.
#[derive(Clone, Default)]
pub(crate) struct Subscribers(Arc<Followers>);

impl Subscribers {
    #[cfg_attr(not(feature = "sqlite"), allow(dead_code))]
    pub(crate) fn join(&self, follower: Events) {
        lock(&self.0).extend(follower);
    }

    pub(crate) fn emit(&self, run: &RunContext, depth: u32, kind: impl FnOnce() -> EventKind) {
        let mut followers = lock(&self.0);
        followers.retain(|follower| !follower.is_closed());
        let Some((last, others)) = followers.split_last() else { return };
        let event =
            Event { run_id: run.run_id.clone(), agent: run.agent.clone(), depth, kind: kind() };
        for follower in others {
            follower.send(event.clone());
        }
        last.send(event);
    }

    /// For those who may outlive the run, and must not keep its streams open.
    pub(super) fn weak(&self) -> impl Fn() -> Option<Self> + Send + Sync + use<> {
        let followers: Weak<Followers> = Arc::downgrade(&self.0);
        move || followers.upgrade().map(Self)
    }
}

impl From<Events> for Subscribers {
    fn from(follower: Events) -> Self {
        Self(Arc::new(Mutex::new(follower.into_iter().collect())))
    }
}
