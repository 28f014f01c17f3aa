//! Having a model summarise a text that may not fit it.

use super::bill::Bill;
use super::model_request::{self, Occasion};
use super::overrun::{GO_ON, MAX_CUT_REPLIES};
use super::{Fault, Scope};
use crate::model::{AnyModel, ModelError, ModelErrorKind, Request, StopReason};
use crate::types::message::{AssistantMessage, Message, Part};
use crate::types::{Failure, FailureKind};
use crate::util::text::keep_ends;

const SYSTEM: &str = "You summarise the earlier part of a conversation between a user and an agent, \
    which goes on from your summary alone. Keep the user's requests word for word, and every \
    decision, result, name, path and id that the rest of the work may need. Say what is done and \
    what is left. Reply with only the summary.";
/// Below this, a text that still does not fit is not shortened further.
pub(super) const SHORTEST_TEXT: usize = 2000;

/// A whole summary of `thread`, or of as much of its two ends as fits the model. Whatever the
/// result, every reply is added to `bill`.
///
/// `otherwise` stands in for it if the service finds even the shortest text invalid.
pub(super) async fn summarise(
    scope: &Scope,
    model: &dyn AnyModel,
    thread: &str,
    otherwise: Option<String>,
    bill: &Bill,
) -> Result<String, Fault> {
    let mut limit = thread.len();
    let (text, stop) = loop {
        match ask_in_pieces(scope, model, Message::user(keep_ends(thread, limit)), bill).await {
            Err(error) if may_be_too_long(&error) && limit > SHORTEST_TEXT => limit /= 2,
            Err(error) if error.attempt.complaint.is_some() => {
                return otherwise.ok_or(error.into());
            }
            reply => break reply?,
        }
    };
    if text.trim().is_empty() || stop != StopReason::Finished {
        let message =
            "the model's summary of the thread was empty, cut off or refused; resume the run";
        return Err(Failure::new(FailureKind::Model, message).into());
    }
    Ok(text)
}

fn may_be_too_long(error: &ModelError) -> bool {
    error.kind() == ModelErrorKind::ContextOverflow || error.attempt.complaint.is_some()
}

/// Asks for a summary, and for the rest of it while it stops at the token limit.
async fn ask_in_pieces(
    scope: &Scope,
    model: &dyn AnyModel,
    thread: Message,
    bill: &Bill,
) -> Result<(String, StopReason), ModelError> {
    let (mut messages, mut text) = (vec![thread], String::new());
    let mut cut_replies = 0;
    loop {
        let mut request = Request::new(SYSTEM, &messages, &[]);
        request.may_search = false;
        let reply = model_request::request(scope, model, request, Occasion::Aside, bill).await?;
        let piece = AssistantMessage::new("", reply.parts).text();
        text += &piece;
        let goes_on = reply.stop == StopReason::TokenLimit && !piece.trim().is_empty();
        if !goes_on || cut_replies == MAX_CUT_REPLIES {
            return Ok((text, reply.stop));
        }
        cut_replies += 1;
        let piece = AssistantMessage::new("", vec![Part::Text(piece)]);
        messages.extend([Message::Assistant(piece), Message::user(GO_ON)]);
    }
}
