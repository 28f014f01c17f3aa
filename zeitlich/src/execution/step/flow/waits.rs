//! Ending sleeps and waits for signals, in the order in which things came to the inbox.

use std::collections::HashMap;

use super::output::{Output, arguments, wait_id};
use crate::agent::ledger::{Ask, Stage, read_json};
use crate::execution::replay::Replay;
use crate::execution::step::{Scope, result};
use crate::tool::ToolError;
use crate::types::FlowErrorKind;
use crate::types::Verdict;
use crate::types::inbox::InboxEntry;
use crate::types::message::{Content, ToolCall, ToolResult};

/// The numbers of the inbox's entries.
#[derive(Default)]
pub(super) struct Sent {
    read: u32,
    /// By item.
    decisions: HashMap<String, u32>,
    /// By name, oldest first. Those that the code has read are taken out.
    signals: HashMap<String, Vec<u32>>,
}

impl Sent {
    pub(super) fn catch_up(&mut self, scope: &Scope) {
        while let Some(entry) = scope.inbox_entry(self.read) {
            match entry {
                InboxEntry::Decision { item, .. } => drop(self.decisions.insert(item, self.read)),
                InboxEntry::Signal(signal) if signal.path.len() == scope.depth as usize => {
                    self.signals.entry(signal.name).or_default().push(self.read);
                }
                InboxEntry::Signal(_) | InboxEntry::Message { .. } => {}
            }
            self.read += 1;
        }
    }

    pub(super) fn decision_on(&self, scope: &Scope, item: &str) -> Option<(u32, Verdict)> {
        let number = *self.decisions.get(item)?;
        Some((number, scope.decision(number)?))
    }

    pub(super) fn has_signal_for(&self, call: &ToolCall) -> bool {
        arguments(call)["signal"].as_str().is_some_and(|name| self.signals.contains_key(name))
    }

    /// The oldest signal that fits a step and that no other has. One is free again if its step was
    /// dropped before the code read it.
    fn signal_for(&mut self, scope: &Scope, replay: &Replay, ask: &Ask) -> Option<(u32, String)> {
        let numbers = self.signals.get_mut(arguments(&ask.call)["signal"].as_str()?)?;
        numbers.retain(|number| replay.taker_of(*number) != Some(Stage::Read));
        let is_free =
            |number: &&u32| replay.taker_of(**number).is_none_or(|it| it == Stage::Dropped);
        numbers.iter().filter(is_free).find_map(|&number| {
            let InboxEntry::Signal(signal) = scope.inbox_entry(number)? else { return None };
            read_json(&signal.value, ask.fits).is_ok().then_some((number, signal.value))
        })
    }
}

/// A signal is given out alone, since what the code makes of it may drop the other waits.
pub(super) fn resolve(output: &mut Output<'_>, sent: &mut Sent) {
    let (scope, replay, mut ended) = (output.scope, output.replay, Vec::new());
    for (&number, step) in replay.open.iter().filter(|(_, step)| step.is_wait) {
        let decision = sent.decision_on(scope, &wait_id(scope, number));
        if decision.is_none() && sent.signals.is_empty()
            || replay.ledger.stage(&step.name) != Stage::Awaited
        {
            continue;
        }
        let Some(ask) = replay.ledger.asked(&step.name) else { continue };
        // With a time-out, the result is a list of the signal or of nothing.
        let has_limit = arguments(&ask.call)["within_ms"].is_number();
        let value = |json: String| ToolResult::new(&step.name, vec![Content::Text(json)]);
        let signal = sent.signal_for(scope, replay, &ask).map(|(entry, json)| {
            let json = if has_limit { format!("[{json}]") } else { json };
            (entry, ToolResult { signal: Some(entry), ..value(json) })
        });
        let decision = decision.map(|(entry, decision)| match decision {
            Verdict::Deny(why) => {
                let error = ToolError::of_kind(FlowErrorKind::Denied, Verdict::denial(&why));
                (entry, result::of_outcome(scope, &ask.call, Err(error)))
            }
            _ => (entry, value(if has_limit { "[]" } else { "null" }.to_owned())),
        });
        let first = signal.into_iter().chain(decision).min_by_key(|(entry, _)| *entry);
        ended.extend(first.map(|(entry, result)| (entry, step.at, ask.call, result)));
    }
    ended.sort_by_key(|(entry, ..)| *entry);
    let count = ended.iter().take_while(|(.., result)| result.signal.is_none()).count().max(1);
    for (_, at, call, result) in ended.into_iter().take(count) {
        output.decided.resolved.push(at);
        output.store(&call, result);
    }
}
