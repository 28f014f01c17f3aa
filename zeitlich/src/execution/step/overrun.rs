//! Going on after a reply that stopped at the token limit, or that is empty.
//!
//! Today's models refuse to extend a message of their own, so a note asks for the rest. The pieces
//! stay apart in the thread, and are joined into the run's answer.

use super::Scope;
use crate::session::Overrun;
use crate::types::message::{AssistantMessage, Message};

/// How many replies in a row may stop at the limit and be continued.
pub(super) const MAX_CUT_REPLIES: u32 = 8;
/// How many of those may add nothing to the answer: they hold only thinking, or calls.
const MAX_FRUITLESS_REPLIES: u32 = 2;

pub(crate) const GO_ON: &str = "[Note: your reply stopped at the token limit. What you write next is \
    appended to it as it is. Go on from its very last character, even in mid-word or in a code \
    block, with no preface and nothing repeated.]";
pub(crate) const THINK_LESS: &str = "[Note: your last attempt reached the token limit before you \
    wrote anything. Think more briefly, and go on.]";

pub(crate) const SAY_SOMETHING: &str = "[Note: your last reply was empty. Go on with the task, or give \
    your answer.]";

impl Overrun {
    /// Adds a reply at `position` that stopped at the limit, or is empty. None if that is one too many.
    pub(super) fn with(self, reply: &AssistantMessage, position: u32) -> Option<Self> {
        let has_calls = reply.calls().next().is_some();
        let is_piece = !has_calls && !reply.text().trim().is_empty();
        let next = Self {
            replies: self.replies + 1,
            fruitless: self.fruitless + u32::from(!is_piece),
            answer_start: self.answer_start.or(is_piece.then_some(position)).filter(|_| !has_calls),
        };
        (next.replies <= MAX_CUT_REPLIES && next.fruitless <= MAX_FRUITLESS_REPLIES).then_some(next)
    }
}

impl Scope {
    /// The text of the replies from `start`, if there is one, to just before `end`.
    pub(super) fn earlier_pieces(&self, start: Option<u32>, end: u32) -> String {
        let piece = |message: &Message| match message {
            Message::Assistant(reply) => reply.text(),
            _ => String::new(),
        };
        (start.unwrap_or(end)..end).filter_map(|position| self.read(position, piece)).collect()
    }

    /// The answer that ends with the message at `last`.
    pub(super) fn answer(&self, start: Option<u32>, last: Option<u32>) -> String {
        let Some(last) = last else { return String::new() };
        self.earlier_pieces(start, last) + &self.read(last, Message::text).unwrap_or_default()
    }
}
