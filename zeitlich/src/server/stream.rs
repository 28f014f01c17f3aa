//! A response of server-sent events, which a task fills.

use std::convert::Infallible;
use std::time::Duration;

use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use futures_util::stream;
use tokio::sync::mpsc;

use super::connections::PATIENCE;

/// Small, since an event may hold a whole message. A feed keeps the rest in the store.
const BACKLOG: usize = 8;

pub(super) struct Client(mpsc::Sender<Event>);

/// The client has hung up, or has taken nothing for too long.
pub(super) struct Gone;

impl Client {
    pub(super) async fn send(&self, event: Event) -> Result<(), Gone> {
        self.0.send_timeout(event, PATIENCE).await.map_err(|_| Gone)
    }
}

/// `fill` is dropped when the client hangs up.
pub(super) fn respond<F>(fill: impl FnOnce(Client) -> F) -> Response
where
    F: Future<Output = Result<(), Gone>> + Send + 'static,
{
    let (sender, mut events) = mpsc::channel(BACKLOG);
    // Sends the head of the response, which some clients wait for.
    let _ = sender.try_send(Event::default().retry(Duration::from_secs(1)));
    let filled = fill(Client(sender.clone()));
    tokio::spawn(async move {
        tokio::select! {
            () = sender.closed() => {}
            _ = filled => {}
        }
    });
    let events =
        stream::poll_fn(move |task| events.poll_recv(task).map(|it| it.map(Ok::<_, Infallible>)));
    // Or nginx holds the events back.
    let unbuffered = [("x-accel-buffering", "no")];
    (unbuffered, Sse::new(events).keep_alive(KeepAlive::new())).into_response()
}
