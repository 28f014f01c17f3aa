//! Carries a run's events to other processes, through the database, once one asks for them.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::{self, UnboundedSender};

use super::watch::POLL;
use crate::execution::step::Subscribers;
use crate::store::RunKey;
use crate::store::sqlite::Sqlite;
use crate::types::{Event, EventKind, StoreError};

/// How long events are gathered for one write.
const GATHER: Duration = Duration::from_millis(50);
/// How many polls the last events may take to arrive after their run's end.
const LAST_POLLS: u32 = 10;

/// Writes down what `subscribers` is told from now on.
pub(super) fn send(
    store: Arc<Sqlite>,
    run: RunKey,
    subscribers: &Subscribers,
) -> impl Future<Output = ()> + use<> {
    let (sender, mut events) = mpsc::unbounded_channel();
    subscribers.join(Some(sender));
    async move {
        let mut batch = Vec::new();
        while events.recv_many(&mut batch, usize::MAX).await > 0 {
            // Events are for show: if they cannot be written, the run goes on.
            let _ = store.publish(&run, batch.drain(..).map(Event::without_media).collect()).await;
            tokio::time::sleep(GATHER).await;
        }
    }
}

/// Reads what another process writes down.
pub(super) struct Receiver {
    to: UnboundedSender<Event>,
    cursor: i64,
    has_end: bool,
}

impl Receiver {
    pub(super) async fn new(
        store: &Sqlite,
        run: &RunKey,
        to: UnboundedSender<Event>,
    ) -> Result<Self, StoreError> {
        Ok(Self { to, cursor: store.watch(run).await?, has_end: false })
    }

    pub(super) async fn pass_on(&mut self, store: &Sqlite, run: &RunKey) {
        for (cursor, events) in store.events(run, self.cursor).await.unwrap_or_default() {
            self.cursor = cursor;
            for event in events {
                self.has_end = event.depth == 0 && matches!(event.kind, EventKind::Ended(_));
                let _ = self.to.send(event);
            }
        }
    }

    pub(super) async fn finish(mut self, store: &Sqlite, run: &RunKey) {
        for _ in 0..LAST_POLLS {
            self.pass_on(store, run).await;
            if self.has_end || self.to.is_closed() {
                return;
            }
            tokio::time::sleep(POLL / 2).await;
        }
    }
}
