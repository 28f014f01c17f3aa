//! Showing a run on stderr while it works: its thinking and its text as they stream, and a line for each call.

use std::collections::HashSet;
use std::fmt::Display;
use std::io::{self, IsTerminal};

use super::command_result;
use super::report::Answer;
use super::terminal::{note, one_line};
use crate::message::ToolCall;
use crate::{Event, EventKind, RunId};

const WIDTH: usize = 160;

#[derive(Default)]
pub(super) struct Progress {
    in_mid_line: bool,
    /// Whether the root's text came after its last call.
    text_came_last: bool,
    is_thinking: bool,
    has_missed_events: bool,
    started: HashSet<(RunId, String)>,
}

impl Progress {
    pub(super) fn show(&mut self, Event { run_id, agent, depth, kind, .. }: Event) {
        let who = match depth {
            0 => String::new(),
            _ => format!("{}{agent}: ", "  ".repeat(depth as usize)),
        };
        match kind {
            EventKind::Thinking(text) if depth == 0 => {
                if !self.is_thinking {
                    self.line("[thinking]");
                }
                (self.is_thinking, self.in_mid_line) = (true, !text.ends_with('\n'));
                note(text);
            }
            EventKind::Replied { citations, .. } if depth == 0 => {
                let mut listed = HashSet::new();
                for it in citations.iter().filter(|it| listed.insert(&it.url)) {
                    self.line(format_args!(
                        "[source] {} {}",
                        one_line(&it.title, WIDTH),
                        one_line(&it.url, 2000)
                    ));
                }
            }
            EventKind::Text(text) if depth == 0 => {
                if self.is_thinking {
                    self.line("[done thinking]");
                }
                self.in_mid_line = !text.ends_with('\n');
                self.text_came_last = true;
                note(text);
            }
            EventKind::DiscardText if depth == 0 && self.text_came_last => {
                self.text_came_last = false;
                self.line("[that reply was cut off, and is dropped]");
            }
            EventKind::Rewound { .. } => {
                self.line(format_args!("{who}[that turn was rejected, and is dropped]"))
            }
            EventKind::Compacted { messages, .. } => {
                self.line(format_args!("{who}[{messages} messages are now a summary]"))
            }
            EventKind::Missed { events, .. } => {
                self.has_missed_events = true;
                self.line(format_args!("[{events} events are left out; `show` has the whole run]"));
            }
            EventKind::Retrying { cause, wait, .. } if wait.is_zero() => {
                self.line(format_args!("{who}trying again: {}", one_line(&cause, 400)));
            }
            EventKind::Retrying { cause, wait, .. } => {
                self.line(format_args!(
                    "{who}trying again in {wait:.1?}: {}",
                    one_line(&cause, 400)
                ));
            }
            EventKind::ToolStarted { call, .. } => {
                self.text_came_last = false;
                self.line(format_args!("{who}> {}", describe(&call)));
                self.started.insert((run_id, call.id));
            }
            EventKind::ToolProgress { message, .. } => {
                self.line(format_args!("{who}  {}", one_line(&message, WIDTH)));
            }
            EventKind::ToolEnded { call, result, .. } => {
                if !self.started.remove(&(run_id, call.id.clone())) {
                    self.line(format_args!("{who}> {}", describe(&call)));
                }
                if result.is_error {
                    self.line(format_args!("{who}  error: {}", one_line(&result.text(), WIDTH)));
                } else if command_result::TOOLS.contains(&call.name.as_str()) {
                    for line in command_result::lines(&result.text()) {
                        self.line(format_args!("{who}  {line}"));
                    }
                }
            }
            _ => {}
        }
    }

    pub(super) fn line(&mut self, text: impl Display) {
        self.is_thinking = false;
        let start = if std::mem::take(&mut self.in_mid_line) { "\n" } else { "" };
        note(format_args!("{start}{text}\n"));
    }

    /// Ends the last line.
    pub(super) fn finish(self) -> Answer {
        if self.in_mid_line {
            note("\n");
        }
        let is_one_terminal = io::stdout().is_terminal() && io::stderr().is_terminal();
        let is_whole = self.text_came_last && !self.has_missed_events;
        if is_whole && is_one_terminal { Answer::Shown } else { Answer::NotShown }
    }
}

pub(super) fn describe(call: &ToolCall) -> String {
    format!("{} {}", call.name, one_line(call.arguments(), WIDTH))
}
