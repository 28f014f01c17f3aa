//! Following a run by server-sent events.
//!
//! The journal's entries have ids, and none is missed across a reconnect. What passes between
//! them, such as the pieces of a reply, has none, and goes only to those who are listening.

use axum::response::{IntoResponse, Response, sse};
use http::{HeaderMap, StatusCode};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::access::CallerRuntime;
use super::causes::Causes;
use super::error::ApiError;
use super::extract::{Options, Run};
use super::{json, markdown, stream};
use crate::Update;
use crate::journal::Fact;

#[derive(Deserialize, JsonSchema)]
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
    if known == 0 && after > 0 {
        return Err(ApiError::invalid(format_args!("the run has no event {after}; start from 0")));
    }
    // This status is what stops a browser from reconnecting.
    if run.status.has_ended() && known <= usize::from(after > 0) {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    let mut feed = runtime.feed(&root, after).await?;
    Ok(stream::respond(async move |client| {
        loop {
            match feed.next_update().await {
                Ok(None) => return Ok(()),
                Ok(Some(update)) => {
                    if let Some(event) = show(&update, &causes, markdown) {
                        drop(update);
                        client.send(event).await?;
                    }
                }
                Err(error) => {
                    let mut refusal = ApiError::from(error).json_for_callers(&causes);
                    refusal["type"] = "failure".into();
                    refusal["run_id"] = root.as_str().into();
                    return client.send(event(&refusal)).await;
                }
            }
        }
    }))
}

fn show(update: &Update, causes: &Causes, markdown: bool) -> Option<sse::Event> {
    let (entry, message) = match update {
        Update::Passing(passing) => {
            return Some(event(&causes.hide_in_event(json::passing(passing)?)));
        }
        Update::Stored(entry, message) => (entry, message),
    };
    let (mut shown, position) = (json::entry(entry), entry.fact.message());
    if position.is_some() || matches!(entry.fact, Fact::Reply { .. }) {
        shown["message"] =
            position.zip(message.as_ref()).map(|(at, it)| json::message(at, it)).into();
    }
    let mut shown = causes.hide_in_event(shown);
    if let Some(message) = shown.get_mut("message").filter(|_| markdown) {
        markdown::add_tree(message);
    }
    Some(event(&shown).id(entry.number.to_string()))
}

fn event(shown: &Value) -> sse::Event {
    sse::Event::default().event(shown["type"].as_str().unwrap_or_default()).data(shown.to_string())
}
