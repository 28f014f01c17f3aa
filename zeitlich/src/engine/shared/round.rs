//! Moving a session on between two commits.

use std::time::Duration;

use crate::execution::step;
use crate::execution::step::{Finished, Scope, journal};
use crate::session::{Command, Input, Session, StepId, StepResult};
use crate::store::Write;
use crate::types::journal::Fact;

/// A session, with what its next commit has to write.
pub(in crate::engine) struct Round<'a> {
    pub(in crate::engine) session: &'a mut Session,
    pub(super) scope: &'a Scope,
    pub(super) writes: &'a mut Vec<Write>,
}

impl Round<'_> {
    pub(in crate::engine) fn finish(&mut self, id: StepId, mut finished: Finished, took: Duration) {
        if let Some(step) = self.session.step(id) {
            let was_interrupted = self.session.was_interrupted(id);
            let asked = step::take_requests(self.scope, (id, step), was_interrupted, &mut finished);
            self.session.handle(Input::Asked(id, asked));
        }
        if self.session.is_too_late(id) {
            finished = StepResult::Done.into();
        }
        if self.session.is_set_aside(id) {
            finished.writes.retain(|write| !matches!(write, Write::Message(..)));
        }
        let positions = finished.writes.iter_mut().filter_map(|write| match write {
            Write::Message(position, _) => Some(position),
            _ => None,
        });
        self.session.place(id, &mut finished.result, positions);
        let facts = self.session.step(id).map(|step| journal::finished(step, &finished));
        self.scope.apply(&finished.writes);
        self.writes.extend(finished.writes);
        self.note(facts.unwrap_or_default(), took);
        self.session.handle(Input::Worked(id, took));
        self.session.handle(Input::Done(id, finished.result));
    }

    /// For what belongs to no step's result.
    pub(super) fn write(&mut self, write: Option<Write>) {
        self.scope.apply(&write);
        self.writes.extend(write);
    }

    fn note(&mut self, facts: impl IntoIterator<Item = Fact>, took: Duration) {
        self.writes.extend(facts.into_iter().map(|fact| journal::entry(self.scope, fact, took)));
    }

    /// Does the steps that only write to the store, and returns the session's other commands.
    /// `read_before` is how much of the inbox the last commit had read.
    pub(super) fn settle(&mut self, read_before: u32) -> Vec<Command> {
        let mut others = Vec::new();
        loop {
            let commands = self.session.poll();
            if commands.is_empty() {
                let has_message = self.session.has_message_from(read_before);
                self.note(has_message.then_some(Fact::MessageWaits), Duration::ZERO);
                self.note(
                    self.session.stop_reason().map(|exit| Fact::Stopped { exit }),
                    Duration::ZERO,
                );
                return others;
            }
            for command in commands {
                if let Command::Start(start) = &command {
                    if let Some(done) = step::bookkeeping(self.scope, start) {
                        self.finish(start.id, done, Duration::ZERO);
                        continue;
                    }
                    self.note(journal::started(self.scope, start), Duration::ZERO);
                }
                others.push(command);
            }
        }
    }
}
