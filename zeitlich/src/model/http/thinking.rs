//! Going on without the thinking that a service no longer takes back.
//!
//! Claude ties its thinking to the system prompt, the tools and the messages before it. OpenAI ties
//! its reasoning to an account. Only the service knows for sure whether that still holds, and it
//! charges nothing for a refusal. So a request is sent with the thinking, and again without it.
//!
//! What was once left out must stay out, or Claude refuses the thinking that came after it. So
//! replies are numbered in series: a refusal starts a new one, and only the latest goes back.

use crate::model::error::Repair;
use crate::model::{ModelError, Reply, Request};
use crate::types::message::Message;

/// Has `ask` get a reply from `model`, in a new series if the service refuses the current one.
pub(crate) async fn in_series<'a, F: Future<Output = Result<Reply, ModelError>>>(
    model: &str,
    mut request: Request<'a>,
    ask: impl Fn(Request<'a>) -> F,
) -> Result<Reply, ModelError> {
    let mut series = request.messages.iter().rev().filter_map(|message| match message {
        Message::Assistant(reply) if reply.is_by(model) => Some(reply.series),
        _ => None,
    });
    request.series = series.next().unwrap_or(0);
    let mut is_new = false;
    loop {
        match ask(request).await {
            Ok(reply) => return Ok(Reply { series: request.series, ..reply }),
            Err(error) if error.repair == Some(Repair::DropThinking) && !is_new => {
                tracing::debug!(%error, "asking again without the earlier thinking");
                request.series =
                    series.by_ref().max().unwrap_or(0).max(request.series).wrapping_add(1);
                is_new = true;
            }
            Err(error) => return Err(error),
        }
    }
}
