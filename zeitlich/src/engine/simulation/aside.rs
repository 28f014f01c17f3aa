//! Following a call that is set aside for a message, and comes back under another id.

use std::collections::BTreeMap;

use super::model::number;
use super::world::World;
use crate::execution::registry::WITHDRAW_TOOL;
use crate::execution::step::aside::{INTERIM, is_same};
use crate::types::message::{Message, ToolCall};

#[derive(Default)]
pub(super) struct Aside {
    /// The calls that have an interim result and no reply after it, with their runs.
    calls: Vec<(usize, ToolCall)>,
    /// The number of the call that each later id stands for.
    later_ids: BTreeMap<String, usize>,
}

impl World {
    pub(super) fn call_named(&self, id: &str) -> usize {
        self.aside.later_ids.get(id).copied().unwrap_or_else(|| number(id))
    }

    pub(super) fn is_kept(&self, call: &ToolCall) -> bool {
        self.aside.later_ids.contains_key(&call.id)
    }

    /// The name and arguments of a call that withdraws one of the run's, or repeats it.
    pub(super) fn call_about_waiting(&mut self, run: usize) -> Option<(String, String)> {
        let waiting = Vec::from_iter(self.aside.calls.iter().filter(|(of, _)| *of == run));
        let (_, call) = self.dice.choice(waiting)?;
        match self.dice.u8(..4) {
            0 | 1 => Some((WITHDRAW_TOOL.to_owned(), format!(r#"{{"call_id":"{}"}}"#, call.id))),
            2 => Some((call.name.clone(), call.arguments().to_owned())),
            _ => None,
        }
    }

    /// Returns whether the message is an interim result.
    pub(super) fn follow_calls(&mut self, run: usize, message: &Message) -> bool {
        match message {
            Message::Tool(result) if result.text().starts_with(INTERIM) => {
                let thread = &self.stored.threads[self.stored.runs[run].thread];
                let replies = thread.messages.values().filter_map(|message| match message {
                    Message::Assistant(reply) => Some(reply),
                    _ => None,
                });
                let call = replies.flat_map(|it| it.calls()).find(|it| it.id == result.call_id);
                self.aside.calls.push((run, call.unwrap().clone()));
                self.meet("set-aside");
                return true;
            }
            // A reply that was cut off has no calls, and its continuation gets them.
            Message::Assistant(reply) if reply.calls().next().is_some() => {
                self.place_calls(run, reply.calls().collect())
            }
            Message::Assistant(_) | Message::Tool(_) | Message::User(_) => {}
        }
        false
    }

    fn place_calls(&mut self, run: usize, mut unplaced: Vec<&ToolCall>) {
        let withdrawals = unplaced.iter().filter(|it| it.name == WITHDRAW_TOOL);
        let withdrawals = Vec::from_iter(withdrawals.map(|it| it.arguments().to_owned()));
        let waiting = Vec::from_iter(self.aside.calls.extract_if(.., |(of, _)| *of == run));
        for (_, waiting) in waiting {
            let at = self.call_named(&waiting.id);
            if withdrawals.iter().any(|it| it.contains(&format!(r#""{}""#, waiting.id))) {
                self.meet("withdrawn");
                self.calls[at].succeeded = Some(false);
                continue;
            }
            let place = unplaced.iter().position(|it| is_same(it, &waiting));
            self.check(place.is_some(), "a call that waits goes on waiting");
            let Some(place) = place else { continue };
            self.aside.later_ids.insert(unplaced.remove(place).id.clone(), at);
            // A reply may give the calls another order.
            self.calls[at].first = at;
        }
    }
}
