//! The loop of turns.

use serde::{Deserialize, Serialize};

use super::{HookPoint, Next, Note, Overrun, Session, Step};
use crate::agent::Checkpoint;
use crate::types::{Exit, Usage};
use crate::util::json::is_default;

/// How often an answer that is not the agent's output goes back to the model.
const MAX_CORRECTIONS: u32 = 3;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Progress {
    pub(super) begun: bool,
    /// Where the next message goes.
    pub(super) position: u32,
    pub(super) turns: u32,
    corrections: u32,
    /// The message whose text is the run's answer.
    pub(super) last_reply: Option<u32>,
    /// The first of the earlier replies that `last_reply` continues.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) answer_start: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    overrun: Overrun,
    pub(super) usage: Usage,
    /// Whether the run completes, unless a message or a hook sends the model back.
    pub(super) answered: bool,
    /// The model gets to see a message that was sent to it, even if its turns are spent.
    owed_turn: bool,
    /// The last message that the hooks were told is coming: 1 for the prompt, then by its inbox entry.
    announced: u32,
    /// How often messages were taken out of the thread, which makes other copies of it useless.
    pub(super) cuts: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) hooks_due: Vec<HookPoint>,
}

impl Session {
    /// The next step when none is under way. Without one, the run has its exit.
    pub(super) fn next_in_turn(&mut self) -> Option<Step> {
        if let Some(step) = self.rewind() {
            return Some(step);
        }
        // The first checkpoint must be of the thread as this leaves it.
        if let [HookPoint::Forked] = self.progress.hooks_due[..] {
            return self.hooks();
        }
        // Calls that wait still need their sandbox and their agent.
        let set_aside = self.aside.calls();
        let upkeep =
            if set_aside.is_empty() { self.sandbox_upkeep() } else { self.checkpoint_if_ready() };
        if upkeep.is_some() || self.exit.is_some() {
            return upkeep;
        }
        if self.progress.hooks_due.is_empty() && set_aside.is_empty() {
            self.speaker.end_turn();
        }
        let Progress { begun, position, turns, corrections, overrun, .. } = self.progress;
        let entry = self.inbox.messages.front().copied().filter(|_| begun);
        let adds = !begun || entry.is_some();
        if adds && self.progress.hooks_due.is_empty() && !self.announce(entry) {
            self.queue_hook(HookPoint::BeforeMessage { entry });
        }
        if let Some(step) = self.hooks() {
            return Some(step);
        }
        let note = self.take_note();
        if !begun {
            let plan = self.plan.sandbox.as_ref();
            let voids_checkpoints =
                plan.is_some_and(|plan| plan.lifecycle.checkpoint != Some(Checkpoint::EveryTurn));
            return Some(Step::Begin { position, note, voids_checkpoints });
        }
        if let Some(note) = note {
            return Some(Step::Note { position, note });
        }
        if let Some(entry) = entry {
            return Some(Step::Deliver { position, entry });
        }
        if self.progress.answered {
            self.exit = Some(Exit::Completed);
            return None;
        }
        if turns >= self.plan.max_turns && !self.progress.owed_turn {
            self.stop_short(Exit::MaxTurns);
            return None;
        }
        let may_correct_output = corrections < MAX_CORRECTIONS;
        let sandbox = self.live_sandbox();
        Some(Step::Model {
            position,
            turn: turns + 1,
            may_correct_output,
            overrun,
            sandbox,
            set_aside,
        })
    }

    pub(super) fn take_note(&mut self) -> Option<Note> {
        let no_longer_waits =
            std::mem::take(&mut self.aside.owes_note).then_some(Note::NoLongerWaits);
        no_longer_waits.or_else(|| self.sandbox.as_mut()?.note.take())
    }

    /// Keeps the note and the messages that came too late for this run's model, and calls the hook at the end.
    pub(super) fn final_steps(&mut self) -> Option<Step> {
        let exit = self.exit.clone()?;
        match self.take_note() {
            Some(note) if self.progress.begun => {
                return Some(Step::Note { position: self.progress.position, note });
            }
            Some(_) => self.give_up_new_sandbox(),
            None => {}
        }
        if let Some(&entry) = self.inbox.messages.front() {
            if self.plan.has_hooks && !self.announce(Some(entry)) {
                return Some(self.hook_step(vec![HookPoint::BeforeMessage { entry: Some(entry) }]));
            }
            return Some(Step::Deliver { position: self.progress.position, entry });
        }
        let is_due = self.plan.has_hooks
            && self.progress.begun
            && !std::mem::replace(&mut self.end_hook_called, true);
        is_due.then(|| self.hook_step(vec![HookPoint::End(exit)]))
    }

    /// Notes that the hooks hear of the prompt or of a sent message now. True if they already have.
    fn announce(&mut self, entry: Option<u32>) -> bool {
        let number = entry.map_or(1, |entry| entry + 2);
        std::mem::replace(&mut self.progress.announced, number) == number
    }

    pub(super) fn begun(&mut self, note: Option<Note>) {
        self.progress.begun = true;
        self.message_added();
        self.progress.position += u32::from(note.is_some());
        self.queue_hook(HookPoint::Start);
    }

    pub(super) fn delivered(&mut self) {
        self.inbox.messages.pop_front();
        self.progress.answered = false;
        self.progress.owed_turn = true;
        self.message_added();
    }

    fn message_added(&mut self) {
        self.queue_hook(HookPoint::AfterMessage { position: self.progress.position });
        self.progress.position += 1;
    }

    pub(super) fn replied(&mut self, usage: Usage, stored: bool, next: Next, overrun: Overrun) {
        (self.aside.owes_reply, self.aside.kept_in) = (false, None);
        let progress = &mut self.progress;
        progress.turns += 1;
        progress.usage += usage;
        progress.owed_turn = false;
        let before = std::mem::replace(&mut progress.overrun, overrun);
        progress.answer_start = before
            .answer_start
            .filter(|_| !matches!(next, Next::Calls { .. } | Next::KeptWaiting { .. }));
        let last_piece = progress.answer_start.and(progress.last_reply);
        progress.last_reply = stored.then_some(progress.position).or(last_piece);
        progress.position += u32::from(stored);
        self.queue_hook(HookPoint::TurnEnd { turn: self.progress.turns });
        let progress = &mut self.progress;
        match next {
            Next::Calls { count, planned } => {
                progress.position += count;
                self.batch.add(planned);
            }
            Next::KeptWaiting { count, planned, kept } => {
                progress.position += count;
                self.aside.owes_reply = count as usize > kept.len();
                self.take_calls_back(&kept);
                self.batch.add(planned);
            }
            Next::Correction => {
                progress.position += 1;
                progress.corrections += 1;
            }
            Next::Continuation => progress.position += 1,
            Next::Complete => {
                progress.answered = true;
                let Progress { last_reply: answer, answer_start, .. } = *progress;
                self.queue_hook(HookPoint::Finish { answer, answer_start });
            }
            Next::Fail(failure) => self.fail(failure),
        }
    }

    pub(super) fn queue_hook(&mut self, point: HookPoint) {
        if self.plan.has_hooks && self.exit.is_none() {
            self.progress.hooks_due.push(point);
        }
    }

    /// One step for all the hooks that are due.
    fn hooks(&mut self) -> Option<Step> {
        let points = std::mem::take(&mut self.progress.hooks_due);
        (!points.is_empty()).then(|| self.hook_step(points))
    }

    pub(super) fn hook_step(&self, points: Vec<HookPoint>) -> Step {
        let wants_sandbox = |it: &HookPoint| {
            matches!(it, HookPoint::Start | HookPoint::Finish { .. } | HookPoint::End(_))
        };
        let sandbox = self.live_sandbox().filter(|_| points.iter().any(wants_sandbox));
        Step::Hooks { points, position: self.progress.position, sandbox }
    }

    /// A hook has replaced the messages of a forked thread with `length` others.
    pub(super) fn thread_rewritten(&mut self, length: u32) {
        self.plan.first_position = length;
        self.progress.cuts += 1;
    }

    /// The hooks left the thread with `length` messages.
    pub(super) fn hooked(&mut self, length: u32) {
        self.progress.answered &= length == self.progress.position;
        self.progress.position = length;
    }
}
