//! Waits for a run that workers are doing, and passes its events on.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::FusedFuture;

use super::TemporalEngine;
use crate::engine::unavailable;
use crate::error::Error;
use crate::execution::step::{EventSender, Subscribers};
use crate::store::{EventCursor, Need, RunKey, RunRecord, StoreRetry};
use crate::types::{EventKind, StoreError, StoreErrorKind};

/// How long to wait for the workflow after the run has ended. A program that is its own only worker
/// would otherwise exit and leave it open.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// Where events go, and up to where they have been read.
type Feed = Option<(EventSender, EventCursor)>;

/// `seen` is the run as it was before it was set going.
pub(super) async fn until_stop(
    engine: Arc<TemporalEngine>,
    seen: RunRecord,
    mut feed: Feed,
) -> Result<RunRecord, Error> {
    let (store, key) = (engine.store.as_ref(), &seen.key);
    let subscribers = Subscribers::from(feed.as_ref().map(|(to, _)| to.clone()));
    let emit = |kind| subscribers.emit(&seen.input.context, 0, || kind);
    let tell =
        |error: &StoreError, wait| emit(EventKind::Retrying { cause: error.to_string(), wait });
    let (retry, unknown) = (StoreRetry::default(), || Error::UnknownRun(key.id.clone()));
    let mut closed = pin!(engine.client.closed(&seen).fuse());
    let mut watch = Arc::clone(&engine.store).watch(key);
    let mut reason = None;
    loop {
        pass_on(&engine, key, &mut feed).await;
        let Some(state) = retry.run(|| store.run_state(key), tell).await? else {
            return Err(if engine.client.was_lost(&seen).await? { lost(key) } else { unknown() });
        };
        let has_ended = state.session.has_ended();
        if has_ended && !closed.is_terminated() {
            let _ = tokio::time::timeout(CLOSE_TIMEOUT, &mut closed).await;
        }
        // A stop that is older than this follower is about to be resumed.
        if has_ended || (state.session.parked().is_some() && state.fence > seen.fence) {
            let run = retry.run(|| store.run(key), tell).await?.ok_or_else(unknown)?;
            if let Need::Nothing(exit) | Need::Person(exit) = run.need(engine.now()) {
                pass_on(&engine, key, &mut feed).await;
                emit(EventKind::Ended(exit));
                return Ok(run);
            }
        }
        if let Some(reason) = reason {
            let id = &key.id;
            return Err(unavailable(format_args!(
                "the workflow of the run `{id}` closed early ({reason}); resume or cancel the run"
            )));
        }
        tokio::select! {
            biased;
            why = &mut closed => reason = Some(why),
            () = watch.changed() => {}
        }
    }
}

fn lost(run: &RunKey) -> Error {
    let message = format!(
        "the store has gone back in time, and has lost the run `{}`; check what the run has done, and \
         start it under another id",
        run.id
    );
    StoreError::new(StoreErrorKind::WentBack, message).into()
}

async fn pass_on(engine: &TemporalEngine, run: &RunKey, feed: &mut Feed) {
    let Some((to, cursor)) = feed.as_mut().filter(|(to, _)| !to.is_closed()) else { return };
    // What cannot be read now is read the next time.
    for event in engine.store.events(run, cursor).await.unwrap_or_default() {
        to.send(event);
    }
}
