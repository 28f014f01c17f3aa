//! Showing the model a summary in place of a thread's older messages.

use std::borrow::Cow;
use std::fmt::Write as _;

use super::attachments::{Attachments, mention};
use super::bill::Bill;
use super::summarise::{SHORTEST_TEXT, summarise};
use super::transcript::Transcript;
use super::{Fault, Finished, Scope, hooks};
use crate::agent::Compaction;
use crate::execution::registry::Registered;
use crate::hook::Draft;
use crate::session::StepResult;
use crate::tool::CallContext;
use crate::types::message::{Content, Message};
use crate::types::thread_state::{Summary, ThreadState};
use crate::types::{EventKind, Usage};
use crate::util::text::{excerpt, keep_ends};

const BYTES_PER_TOKEN: usize = 4;
/// About what a picture or a document costs, in bytes of text.
const MEDIA_BYTES: usize = 6000;
/// How full the model's context may get, in percent. The rest is for the next turn.
const FULL: u64 = 80;
const TOO_MUCH: &str = "\n\n[The results of your last calls could not be shown whole, so they are \
    in this summary. If you need more of them, ask for less at a time.]";

const REFUSED: &str = "[The rest is left out, since the model's service refused something in it.]";

/// What a summary is to stand for.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    /// How many of the recent messages.
    pub(super) messages: usize,
    /// Whether the service is known to refuse something in the thread.
    pub(super) is_refused: bool,
}

impl Cut {
    pub(super) fn of(messages: usize) -> Self {
        Self { messages, is_refused: false }
    }
}

/// The part of a thread that the model sees.
pub(super) struct Window<'a> {
    transcript: &'a Transcript,
    summary: Option<&'a Summary>,
}

impl<'a> Window<'a> {
    pub(super) fn of(transcript: &'a Transcript) -> Self {
        let messages = transcript.messages();
        let stands = |it: &&Summary| {
            let rest = messages.get(it.covers..);
            let next_is_whole = rest.is_some_and(|rest| !matches!(rest, [Message::Tool(_), ..]));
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

    /// The [cut](Self::cut) to make before the next request, if the agent's threshold or the
    /// model's context asks for one.
    pub(super) fn due_cut(
        &self,
        policy: &Compaction,
        context_window: Option<u64>,
    ) -> Option<usize> {
        let is_full = context_window.is_some_and(|window| self.tokens() > window / 100 * FULL);
        if policy.threshold.is_none() && !is_full {
            return None;
        }
        let cut = self.cut(policy.keep)?;
        let (older, newer) = self.recent().split_at(cut);
        // The next summary is taken to be as long as the last.
        let stays = bytes(newer) + self.summary.map_or(0, |summary| summary.text.len());
        let goes = bytes(older);
        let passes = |bytes| policy.threshold.is_some_and(|threshold| tokens(bytes) > threshold);
        // A summary must gain enough, or every turn would pay for one.
        let least_gain = if passes(stays) && !is_full { 2 * stays } else { stays / 2 };
        let is_due = (is_full || passes(stays + goes)) && goes >= least_gain;
        is_due.then_some(cut)
    }

    /// How long the next request is: what the service counted for the last reply, and a guess for
    /// what has come since.
    fn tokens(&self) -> u64 {
        let (recent, mark) = (self.recent(), self.summary_mark());
        let counted = recent.iter().enumerate().rev().find_map(|(at, message)| {
            let Message::Assistant(reply) = message else { return None };
            let receipt =
                reply.receipt.as_ref().filter(|it| reply.summary == mark && !it.reread)?;
            Some((receipt.usage.total_tokens(), at + 1)).filter(|(tokens, _)| *tokens > 0)
        });
        let (counted, since) = counted.unwrap_or_default();
        counted.saturating_add(tokens(bytes(&recent[since..])))
    }

    /// The cut to make when the thread is refused. At worst it takes in the last turn's results. A
    /// prompt that the model has not answered always stays.
    pub(super) fn forced_cut(&self, keep: usize) -> Option<usize> {
        self.cut(keep).or_else(|| self.cut(1)).or_else(|| match self.recent() {
            // Whichever is larger goes first: the results, or what the prompts attached.
            turn @ [.., Message::Tool(_)] => {
                (bytes(turn) > self.attachments().kept() * MEDIA_BYTES).then_some(turn.len())
            }
            [Message::User(_), _] => Some(1),
            [first, _] if bytes(std::slice::from_ref(first)) > SHORTEST_TEXT => Some(1),
            _ => None,
        })
    }

    /// How many of the recent messages to summarise so that `keep` stay, if that gains anything.
    fn cut(&self, keep: usize) -> Option<usize> {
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
        Cut { messages: cut, is_refused }: Cut,
        bill: &Bill,
    ) -> Result<Finished, Fault> {
        let model = scope.registry.model(&agent.definition, &scope.run)?;
        // What a hook keeps from the model, it must be able to keep from this request too.
        let mut draft = Draft {
            system: hooks::system_prompt(scope, agent, context).await?,
            messages: self.recent()[..cut].into(),
        };
        hooks::shape(agent, &mut draft, context).await?;
        let whole = self.as_text(&draft.messages);
        let otherwise = is_refused.then(|| self.what_was_taken(&draft.messages));
        let mut text = summarise(scope, model, &whole, otherwise, bill).await?;
        if cut == self.recent().len() {
            text += TOO_MUCH;
        }
        let covers = self.covered() + cut;
        scope.emit(|| EventKind::Compacted { messages: covers });
        let anchor = anchor(&self.transcript.messages()[..covers]);
        let attachments_dropped = self.summary.and_then(|it| it.attachments_dropped);
        Ok(self.replace_summary(Summary { covers, anchor, text, attachments_dropped }))
    }

    /// Makes room when there is nothing left to summarise. None if no attachment is left either.
    pub(super) fn drop_attachments(&self) -> Option<Finished> {
        let attachments_dropped = Some(self.attachments().dropping_half()?);
        let summary = Summary { attachments_dropped, ..self.summary?.clone() };
        Some(self.replace_summary(summary))
    }

    fn replace_summary(&self, summary: Summary) -> Finished {
        let state =
            ThreadState { summary: Some(summary), ..ThreadState::clone(&self.transcript.state) };
        Finished {
            result: StepResult::Compacted { usage: Usage::default() },
            writes: vec![state.into()],
        }
    }

    fn attachments(&self) -> Attachments<'a> {
        let dropped = self.summary.and_then(|it| it.attachments_dropped).unwrap_or(0);
        Attachments::of(&self.transcript.messages()[..self.covered()], dropped)
    }

    /// The last summary and the prompts that got a reply, which the service has therefore taken.
    fn what_was_taken(&self, messages: &[Message]) -> String {
        let answered = messages.windows(2).filter_map(|pair| match pair {
            [prompt @ Message::User(_), Message::Assistant(_)] => Some(prompt.clone()),
            _ => None,
        });
        let text = self.as_text(&Vec::from_iter(answered));
        format!("{}{REFUSED}", keep_ends(&text, 4 * SHORTEST_TEXT))
    }

    /// Whether the model's next prompt is by itself more than it takes.
    pub(super) fn has_no_room_for_prompt(&self, context_window: Option<u64>) -> bool {
        let [.., prompt @ Message::User(_)] = self.recent() else { return false };
        context_window.is_some_and(|window| tokens(bytes(std::slice::from_ref(prompt))) > window)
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

fn tokens(bytes: usize) -> u64 {
    (bytes / BYTES_PER_TOKEN) as u64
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

/// The start and the length of the last few messages' texts.
fn anchor(messages: &[Message]) -> String {
    let texts = messages.iter().rev().take(4).map(Message::text);
    texts.map(|text| format!("{}:{};", text.len(), excerpt(&text, 60))).collect()
}
