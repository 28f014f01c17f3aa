//! Showing the model a summary in place of a thread's older messages.

use std::borrow::Cow;
use std::fmt::Write as _;

use super::attachments::{Attachments, mention};
use super::model_request::{self, Occasion};
use super::overrun::{GO_ON, MAX_CUT_REPLIES};
use super::transcript::Transcript;
use super::{Fault, Finished, Scope, hooks};
use crate::agent::Compaction;
use crate::execution::registry::Registered;
use crate::hook::Draft;
use crate::model::{AnyModel, ModelError, ModelErrorKind, Request, StopReason};
use crate::session::StepResult;
use crate::tool::CallContext;
use crate::types::message::{AssistantMessage, Content, Message, Part};
use crate::types::thread_state::{Summary, ThreadState};
use crate::types::{EventKind, Failure, FailureKind, Usage};
use crate::util::text::{excerpt, keep_ends};

const SYSTEM: &str = "You summarise the earlier part of a conversation between a user and an agent, \
    which goes on from your summary alone. Keep the user's requests word for word, and every \
    decision, result, name, path and id that the rest of the work may need. Say what is done and \
    what is left. Reply with only the summary.";
const BYTES_PER_TOKEN: usize = 4;
/// About what a picture or a document costs, in bytes of text.
const MEDIA_BYTES: usize = 6000;
/// Below this, a text that still does not fit is not shortened further.
const SHORTEST_TEXT: usize = 2000;

/// The part of a thread that the model sees.
pub(super) struct Window<'a> {
    transcript: &'a Transcript,
    summary: Option<&'a Summary>,
}

impl<'a> Window<'a> {
    pub(super) fn of(transcript: &'a Transcript) -> Self {
        let messages = transcript.messages();
        let stands = |it: &&Summary| {
            let next_is_whole = !matches!(messages.get(it.covers), None | Some(Message::Tool(_)));
            next_is_whole && anchor(&messages[..it.covers]) == it.anchor
        };
        Self { transcript, summary: transcript.state.summary.as_ref().filter(stands) }
    }

    pub(super) fn messages(&self) -> Cow<'a, [Message]> {
        let Some(Summary { text, .. }) = self.summary else { return self.recent().into() };
        let mut summary =
            vec![Content::Text(format!("[A summary of the conversation so far]\n{text}"))];
        summary.extend(self.attachments().content());
        [summary.into()].into_iter().chain(self.recent().iter().cloned()).collect()
    }

    /// Tells this summary from others. It is stored with replies, so it must never change.
    pub(super) fn summary_mark(&self) -> Option<u32> {
        let Summary { covers, text, attachments_dropped, .. } = self.summary?;
        let dropped = attachments_dropped.map(|it| it.to_string()).unwrap_or_default();
        let mix = |mark: u32, byte| mark.wrapping_mul(31).wrapping_add(u32::from(byte));
        Some(
            text.bytes()
                .chain(dropped.bytes())
                .fold(u32::try_from(*covers).unwrap_or(u32::MAX), mix),
        )
    }

    /// The [cut](Self::cut) to make before the next request, if the agent's threshold asks for one.
    pub(super) fn due_cut(&self, policy: &Compaction) -> Option<usize> {
        let (threshold, cut) = (policy.threshold?, self.cut(policy.keep)?);
        let (older, newer) = self.recent().split_at(cut);
        // The next summary is taken to be as long as the last.
        let stays = bytes(newer) + self.summary.map_or(0, |summary| summary.text.len());
        let goes = bytes(older);
        let passes = |bytes: usize| (bytes / BYTES_PER_TOKEN) as u64 > threshold;
        // A summary must gain enough, or every turn would pay for one.
        let least_gain = if passes(stays) { 2 * stays } else { stays / 2 };
        let is_due = passes(stays + goes) && goes >= least_gain;
        is_due.then_some(cut)
    }

    /// How many of the recent messages to summarise so that `keep` stay, if that gains anything.
    pub(super) fn cut(&self, keep: usize) -> Option<usize> {
        let recent = self.recent();
        let start = recent.get(..=recent.len().checked_sub(keep)?)?;
        start
            .iter()
            .rposition(|message| !matches!(message, Message::Tool(_)))
            .filter(|cut| *cut > 1)
    }

    /// The older messages go as one text, which every service takes, with or without their tools.
    pub(super) async fn compact(
        &self,
        scope: &Scope,
        agent: &Registered,
        context: &CallContext,
        cut: usize,
    ) -> Result<Finished, Fault> {
        let model = scope.registry.model(&agent.definition, &scope.run)?;
        // What a hook keeps from the model, it must be able to keep from this request too.
        let mut draft = Draft {
            system: agent.definition.system_prompt(&scope.run),
            messages: self.recent()[..cut].into(),
        };
        hooks::shape(agent, &mut draft, context).await?;
        let whole = self.as_text(&draft.messages);
        let mut usage = Usage::default();
        let text = match summarise(scope, model, &whole, &mut usage).await {
            Ok(text) => text,
            Err(fault) => return Ok(fault.after_spending(usage)),
        };
        let covers = self.covered() + cut;
        scope.emit(|| EventKind::Compacted { messages: covers });
        let anchor = anchor(&self.transcript.messages()[..covers]);
        let attachments_dropped = self.summary.and_then(|it| it.attachments_dropped);
        Ok(self.replace_summary(Summary { covers, anchor, text, attachments_dropped }, usage))
    }

    /// Makes room when there is nothing left to summarise. None if no attachment is left either.
    pub(super) fn drop_attachments(&self) -> Option<Finished> {
        let attachments_dropped = Some(self.attachments().dropping_half()?);
        let summary = Summary { attachments_dropped, ..self.summary?.clone() };
        Some(self.replace_summary(summary, Usage::default()))
    }

    fn replace_summary(&self, summary: Summary, usage: Usage) -> Finished {
        let state =
            ThreadState { summary: Some(summary), ..ThreadState::clone(&self.transcript.state) };
        Finished { result: StepResult::Compacted { usage }, writes: vec![state.into()] }
    }

    fn attachments(&self) -> Attachments<'a> {
        let dropped = self.summary.and_then(|it| it.attachments_dropped).unwrap_or(0);
        Attachments::of(&self.transcript.messages()[..self.covered()], dropped)
    }

    fn as_text(&self, messages: &[Message]) -> String {
        let mut text = self
            .summary
            .map(|it| format!("Summary of what came before: {}\n\n", it.text))
            .unwrap_or_default();
        for message in messages {
            let _ = match message {
                Message::User(prompt) => {
                    writeln!(text, "User: {}{}\n", message.text(), mention(&prompt.content))
                }
                Message::Tool(result) if result.is_error => {
                    writeln!(text, "Error: {}\n", result.text())
                }
                Message::Tool(result) => {
                    writeln!(text, "Result: {}{}\n", result.text(), mention(&result.content))
                }
                Message::Assistant(reply) => {
                    let calls: String = reply
                        .calls()
                        .map(|it| format!("\nCall: {} {}", it.name, it.arguments()))
                        .collect();
                    writeln!(text, "Agent: {}{calls}\n", reply.text())
                }
            };
        }
        text
    }

    fn covered(&self) -> usize {
        self.summary.map_or(0, |summary| summary.covers)
    }

    fn recent(&self) -> &'a [Message] {
        &self.transcript.messages()[self.covered()..]
    }
}

/// About how long the messages are in a request.
fn bytes(messages: &[Message]) -> usize {
    let of_part =
        |part: &Content| if let Content::Text(text) = part { text.len() } else { MEDIA_BYTES };
    let of_message = |message: &Message| match message {
        Message::User(prompt) => prompt.content.iter().map(of_part).sum(),
        Message::Tool(result) => result.content.iter().map(of_part).sum(),
        Message::Assistant(reply) => {
            reply.text().len() + reply.calls().map(|call| call.arguments().len()).sum::<usize>()
        }
    };
    messages.iter().map(of_message).sum()
}

/// A whole summary of `thread`, or of as much of its two ends as fits the model. Whatever the
/// result, every reply is added to `usage`.
async fn summarise(
    scope: &Scope,
    model: &dyn AnyModel,
    thread: &str,
    usage: &mut Usage,
) -> Result<String, Fault> {
    let mut limit = thread.len();
    let (text, stop) = loop {
        match ask_in_pieces(scope, model, Message::user(keep_ends(thread, limit)), usage).await {
            Err(error)
                if error.kind() == ModelErrorKind::ContextOverflow && limit > SHORTEST_TEXT =>
            {
                limit /= 2;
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

/// Asks for a summary, and for the rest of it while it stops at the token limit.
async fn ask_in_pieces(
    scope: &Scope,
    model: &dyn AnyModel,
    thread: Message,
    usage: &mut Usage,
) -> Result<(String, StopReason), ModelError> {
    let (mut messages, mut text) = (vec![thread], String::new());
    let mut cut_replies = 0;
    loop {
        let request = Request::new(SYSTEM, &messages, &[]);
        let reply = model_request::request(scope, model, request, Occasion::Summary).await?;
        let piece = AssistantMessage::new("", reply.parts).text();
        text += &piece;
        *usage += reply.usage;
        let goes_on = reply.stop == StopReason::TokenLimit && !piece.trim().is_empty();
        if !goes_on || cut_replies == MAX_CUT_REPLIES {
            return Ok((text, reply.stop));
        }
        cut_replies += 1;
        let piece = AssistantMessage::new("", vec![Part::Text(piece)]);
        messages.extend([Message::Assistant(piece), Message::user(GO_ON)]);
    }
}

/// The start and the length of the last few messages' texts.
fn anchor(messages: &[Message]) -> String {
    let texts = messages.iter().rev().take(4).map(Message::text);
    texts.map(|text| format!("{}:{};", text.len(), excerpt(&text, 60))).collect()
}
