//! Waits for a run that workers are doing, and passes its events on.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::FusedFuture;
use tokio::sync::mpsc::UnboundedSender;

use super::Client;
use super::activity::patiently;
use crate::engine::unavailable;
use crate::error::Error;
use crate::execution::step::Subscribers;
use crate::store::{RunKey, RunRecord, Store};
use crate::types::{Event, EventKind};

const QUICK: Duration = Duration::from_millis(50);
const SLOW: Duration = Duration::from_millis(250);
/// How long to wait for the workflow after the run has ended. A program that is its own only worker
/// would otherwise exit and leave it open.
const CLOSING: Duration = Duration::from_secs(2);

/// Where events go, and up to where they have been read.
type Feed = Option<(UnboundedSender<Event>, String)>;

/// `seen` is the run as it was before it was set going.
pub(super) async fn until_rest(
    client: Arc<Client>,
    seen: RunRecord,
    mut feed: Feed,
) -> Result<RunRecord, Error> {
    let (store, key) = (client.store.as_ref(), &seen.key);
    let unknown = || Error::UnknownRun(key.id.clone());
    let mut closed = pin!(client.server.closed(key).fuse());
    let mut fence = seen.fence;
    loop {
        let pause = if feed.as_ref().is_some_and(|(to, _)| !to.is_closed()) { QUICK } else { SLOW };
        let reason = tokio::time::timeout(pause, &mut closed).await.ok();
        pass_on(&client, key, &mut feed).await;
        let now = patiently(|| store.fence(key)).await?.ok_or_else(unknown)?;
        if std::mem::replace(&mut fence, now) == now && reason.is_none() {
            continue;
        }
        let state = patiently(|| store.run_state(key)).await?.ok_or_else(unknown)?;
        let stalled =
            state.deadline.is_some() && !state.cancel_requested && state.fence > seen.fence;
        if state.session.has_ended() && !closed.is_terminated() {
            let _ = tokio::time::timeout(CLOSING, &mut closed).await;
        }
        if state.session.has_ended() || stalled {
            let run = patiently(|| store.run(key)).await?.ok_or_else(unknown)?;
            // Somebody else may have woken it by now.
            let Some(exit) = run.stop_reason() else { continue };
            pass_on(&client, key, &mut feed).await;
            Subscribers::from(feed.map(|(to, _)| to))
                .tell(&run.input.context, 0, || EventKind::Ended(exit));
            return Ok(run);
        }
        if let Some(reason) = reason {
            let id = &key.id;
            return Err(unavailable(format_args!(
                "the workflow of the run `{id}` closed early ({reason}); resume or cancel the run"
            )));
        }
    }
}

async fn pass_on(client: &Client, run: &RunKey, feed: &mut Feed) {
    let Some((to, cursor)) = feed.as_mut().filter(|(to, _)| !to.is_closed()) else { return };
    // What cannot be read now is read the next time.
    for event in client.store.events(run, cursor).await.unwrap_or_default() {
        let _ = to.send(event);
    }
}
