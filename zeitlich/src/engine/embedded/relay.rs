//! Carries a run's events to other processes, through the store, once one asks for them.

use std::iter::{from_fn, once};
use std::sync::Arc;
use std::time::Duration;

use tokio_util::task::AbortOnDropHandle;

use crate::execution::step::{EventSender, Subscribers, event_queue};
use crate::store::{EventCursor, EventLog, RunKey, StoreRetry, Watch};
use crate::types::{Event, EventKind, StoreError};

/// How long events are gathered for one write.
const GATHER: Duration = Duration::from_millis(50);
/// How long the last events may take to arrive after their run has stopped.
const LAST_EVENTS_TIMEOUT: Duration = Duration::from_millis(500);

/// Writes down what `subscribers` are told from now on.
pub(super) fn send(
    store: Arc<dyn EventLog>,
    run: RunKey,
    subscribers: &Subscribers,
) -> impl Future<Output = ()> + use<> {
    let (sender, mut events) = event_queue();
    subscribers.join(Some(sender));
    async move {
        while let Some(first) = events.recv().await {
            let batch = once(first).chain(from_fn(|| events.try_recv()));
            let batch: Vec<_> = batch.map(Event::without_media).collect();
            // Events are for show: if they can never be written, the run goes on.
            let publish = || store.publish(&run, batch.clone());
            let _ = StoreRetry::default().run(publish, |_, _| {}).await;
            tokio::time::sleep(GATHER).await;
        }
    }
}

/// Reads what another process writes down.
pub(super) struct Receiver {
    store: Arc<dyn EventLog>,
    run: RunKey,
    to: EventSender,
    cursor: EventCursor,
    has_end: bool,
    /// It waits for a store that takes no writes.
    _subscribing: AbortOnDropHandle<()>,
}

impl Receiver {
    pub(super) async fn new(
        store: Arc<dyn EventLog>,
        run: RunKey,
        to: EventSender,
    ) -> Result<Self, StoreError> {
        let cursor = store.end(&run).await?;
        let (log, root) = (Arc::clone(&store), run.clone());
        let _subscribing = AbortOnDropHandle::new(tokio::spawn(async move {
            let _ = StoreRetry::default().run(|| log.subscribe(&root), |_, _| {}).await;
        }));
        Ok(Self { store, run, to, cursor, has_end: false, _subscribing })
    }

    pub(super) async fn pass_on(&mut self) {
        // What cannot be read now is read the next time.
        for event in self.store.events(&self.run, &mut self.cursor).await.unwrap_or_default() {
            self.has_end = event.depth == 0 && matches!(event.kind, EventKind::Ended(_));
            self.to.send(event);
        }
    }

    pub(super) async fn finish(mut self, watch: &mut Watch) {
        let until_end = async {
            self.pass_on().await;
            while !self.has_end && !self.to.is_closed() {
                watch.changed().await;
                self.pass_on().await;
            }
        };
        let _ = tokio::time::timeout(LAST_EVENTS_TIMEOUT, until_end).await;
    }
}
