//! Following a run by server-sent events.
//!
//! The journal's entries have ids, and none is missed across a reconnect. What passes between
//! them, such as the pieces of a reply, has none, and goes only to those who are listening.

use std::collections::HashMap;
use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use axum::response::sse::{self, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use futures_util::stream;
use http::{HeaderMap, StatusCode};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::mpsc;

use super::access::CallerRuntime;
use super::causes::Causes;
use super::error::ApiError;
use super::extract::{Options, Run};
use super::feed::Feed;
use super::{json, markdown};
use crate::journal::Fact;
use crate::{Error, Event, EventKind, RunId, Runtime};

/// How many events a client may be behind. It then misses passing ones, and no numbered one.
const BACKLOG: usize = 256;
/// A client that takes nothing for this long has to reconnect, so that nothing piles up for it.
const SEND_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Since {
    #[serde(default)]
    after: u32,
    #[serde(default)]
    markdown: bool,
}

pub(super) async fn follow(
    access: CallerRuntime,
    Run(run): Run,
    Options(Since { after, markdown }): Options<Since>,
    headers: HeaderMap,
) -> Result<Response, ApiError> {
    let after = match headers.get("last-event-id").filter(|id| !id.is_empty()) {
        Some(id) => id.to_str().ok().and_then(|id| id.parse().ok()).ok_or_else(|| {
            ApiError::invalid("`Last-Event-ID` must be the id of an event of this run")
        })?,
        None => after,
    };
    let CallerRuntime { runtime, causes, .. } = access;
    let root = run.run_id;
    let mut journal = runtime.journal(&root).await?;
    journal.seek_after(after.saturating_sub(1));
    let known = journal.read(2).await?.len();
    journal.seek_after(after);
    if known == 0 && after > 0 {
        return Err(ApiError::invalid(format_args!("the run has no event {after}; start from 0")));
    }
    // This status is what stops a browser from reconnecting.
    if run.status.has_ended() && known <= usize::from(after > 0) {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    let (client, mut events) = mpsc::channel(BACKLOG);
    let feed = Feed::new(runtime.clone(), root.clone(), journal);
    tokio::spawn(
        Follower { runtime, causes, root, feed, client, markdown, turns: HashMap::new() }.serve(),
    );
    let events =
        stream::poll_fn(move |task| events.poll_recv(task).map(|it| it.map(Ok::<_, Infallible>)));
    // Or nginx holds the events back.
    let unbuffered = [("x-accel-buffering", "no")];
    Ok((unbuffered, Sse::new(events).keep_alive(KeepAlive::new())).into_response())
}

struct Follower {
    runtime: Runtime,
    causes: Arc<Causes>,
    root: RunId,
    feed: Feed,
    client: mpsc::Sender<sse::Event>,
    markdown: bool,
    turns: HashMap<RunId, Turns>,
}

/// A run's last reply by each account. Passing events may come later than the journal's, and the
/// pieces of a reply must not follow the whole.
#[derive(Default)]
struct Turns {
    stored: u32,
    passed: u32,
}

impl Follower {
    async fn serve(mut self) {
        let client = self.client.clone();
        // Sends the head of the response, which some clients wait for.
        let _ = client.try_send(sse::Event::default().retry(Duration::from_secs(1)));
        tokio::select! {
            () = client.closed() => {}
            ended = self.until_the_end() => if let Err(error) = ended {
                let mut refusal = ApiError::from(error).json_for_callers(&self.causes);
                refusal["type"] = "failure".into();
                refusal["run_id"] = self.root.as_str().into();
                let _ = client.send(event(&refusal)).await;
            },
        }
    }

    async fn until_the_end(&mut self) -> Result<(), Error> {
        let mut has_changed = true;
        loop {
            if !has_changed {
                self.feed.changed().await;
            }
            if self.catch_up().await?.is_break() {
                return Ok(());
            }
            // For a run that stands still, this has no events.
            let mut live = self.runtime.follow(&self.root).await?;
            self.turns.clear();
            has_changed = false;
            let mut is_behind = false;
            loop {
                let passing = tokio::select! {
                    passing = live.next_event() => match passing {
                        Some(passing) => Some(passing),
                        None => break,
                    },
                    () = self.feed.changed() => None,
                };
                has_changed |= passing.is_none();
                let shown = passing.as_ref().and_then(json::passing);
                // What a step shows comes after what the steps before it stored.
                let is_due = passing.is_none() || (shown.is_some() && is_behind);
                if is_due && self.catch_up().await?.is_break() {
                    return Ok(());
                }
                is_behind = shown.is_none();
                if let Some(passing) = passing {
                    self.pass_on(&passing, shown);
                }
            }
        }
    }

    fn pass_on(&mut self, passing: &Event, shown: Option<Value>) {
        let turns = self.turns.entry(passing.run_id.clone()).or_default();
        match (&passing.kind, shown) {
            (EventKind::Replied { turn, .. }, _) => turns.passed = *turn,
            (EventKind::Text(_) | EventKind::Thinking(_) | EventKind::DiscardText, _)
                if turns.passed < turns.stored => {}
            (_, Some(shown)) => {
                // A client that is behind misses it.
                let _ = self.client.try_send(event(&self.causes.hide_in_event(shown)));
            }
            (_, None) => {}
        }
    }

    /// Sends what the journal has gained, and breaks if the stream is over.
    async fn catch_up(&mut self) -> Result<ControlFlow<()>, Error> {
        while !self.feed.has_ended() {
            let entries = self.feed.next().await?;
            if entries.is_empty() {
                return Ok(ControlFlow::Continue(()));
            }
            for (entry, shown) in entries {
                let mut shown = self.causes.hide_in_event(shown);
                if let Some(message) = shown.get_mut("message").filter(|_| self.markdown) {
                    markdown::add_tree(message);
                }
                let numbered = event(&shown).id(entry.number.to_string());
                if self.client.send_timeout(numbered, SEND_TIMEOUT).await.is_err() {
                    return Ok(ControlFlow::Break(()));
                }
                if let Fact::Reply { turn, .. } = entry.fact {
                    self.turns.entry(entry.run_id).or_default().stored = turn;
                }
            }
        }
        Ok(ControlFlow::Break(()))
    }
}

fn event(shown: &Value) -> sse::Event {
    sse::Event::default().event(shown["type"].as_str().unwrap_or_default()).data(shown.to_string())
}
