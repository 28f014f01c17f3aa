//! The steps that only write to the store.

use std::time::SystemTime;

use super::{Finished, Scope, aside, result};
use crate::session::{KeptId, Note, Start, Step, StepResult};
use crate::store::{KeptRecord, Write};
use crate::types::message::Message;
use crate::types::state_history::StateChange;
use crate::types::thread_state::{ThreadState, ToolState};
use crate::types::{PendingItem, PendingKind};

/// Finishes a step that only writes to the store, and so need not be recorded as begun first.
pub(crate) fn bookkeeping(scope: &Scope, start: &Start) -> Option<Finished> {
    let writes = match &start.step {
        Step::Delay(time) => return Some(delay(scope, start, *time).into()),
        Step::Wait(at) => {
            let answer =
                |call| result::answer(scope, *at, &call, Err(result::not_run(scope)), None);
            return Some(scope.call(*at).map_or_else(Finished::from, answer));
        }
        Step::Begin { position, note, voids_checkpoints } => {
            let prompt = Message::from(scope.prompt());
            let mut writes = vec![Write::Message(*position, prompt), Write::ForgetPrompt];
            writes.extend(note.map(|note| tell(position + 1, note)));
            let void = Write::Checkpoint { position: position + 1, taken: None };
            writes.extend(voids_checkpoints.then_some(void));
            // The state may be from before its changes were recorded.
            if scope.state().current != ToolState::default() {
                writes.push(Write::StateChange(StateChange::none(position + 1)));
            }
            if scope.is_workflow {
                writes.push(
                    ThreadState { is_of_workflow: true, ..ThreadState::clone(&scope.state()) }
                        .into(),
                );
            }
            writes
        }
        Step::Note { position, note } => vec![tell(*position, *note)],
        Step::Deliver { position, entry } => scope
            .sent_message(*entry)
            .map(|message| Write::Message(*position, message))
            .into_iter()
            .collect(),
        Step::Abandon(calls) => {
            let known = calls.iter().filter_map(|at| Some((*at, scope.call(*at).ok()?)));
            let answers = known.map(|(at, call)| {
                result::store(
                    scope,
                    at,
                    &call,
                    result::of_outcome(scope, &call, Err(result::not_run(scope))),
                )
            });
            answers.collect()
        }
        Step::SetAside(calls) => aside::interim_results(scope, calls),
        Step::Close { last_reply, answer_start, left, taken, kept } => {
            let text = scope.answer(*answer_start, *last_reply);
            let taken = taken.iter().map(|(from, id)| Write::Unkeep(KeptId::of_sandbox(from, id)));
            let kept = kept.iter().map(|it| {
                Write::Keep(
                    KeptRecord::new(it.clone(), &scope.run, &scope.registry.setting_labels).into(),
                )
            });
            let end = Write::End { text, left: left.clone() };
            taken.chain(kept).chain([end]).collect()
        }
        Step::Acquire { .. }
        | Step::Hooks { .. }
        | Step::Notify(_)
        | Step::Rewind(_)
        | Step::Model { .. }
        | Step::Tool { .. }
        | Step::Subagent(_)
        | Step::Flow
        | Step::Adopt { .. }
        | Step::Snapshot { .. }
        | Step::Pause(_)
        | Step::PauseForWait(_)
        | Step::ResumeAfterWait(_)
        | Step::Remove(_) => return None,
    };
    Some(Finished { result: StepResult::Done, writes })
}

fn tell(position: u32, note: Note) -> Write {
    let text = match note {
        Note::NewSandbox => {
            "[Note: you are in a new sandbox. Files from earlier in this conversation may be missing.]"
        }
        Note::LaterFiles => {
            "[Note: this conversation was branched off. The files may have changes from after this point.]"
        }
        Note::NotRewound => {
            "[Note: your last reply was rejected and taken back. What its calls changed in the sandbox \
             is still there, so look before you change it again.]"
        }
        Note::WentBack => {
            "[Note: part of this conversation's record was lost here. You may have made more calls \
             than it shows, and those that it shows as not run may have run. Check what has been \
             done before you repeat anything.]"
        }
        Note::NoLongerWaits => {
            "[Note: the calls that were waiting for a person wait no longer. What they waited for was \
             not done.]"
        }
        Note::Restored => {
            "[Note: the sandbox was lost and has been restored from a checkpoint. What your last \
             calls changed in it is gone, and so are its processes.]"
        }
    };
    Write::Message(position, Message::user(text))
}

/// The result of the step that keeps a run from starting before `time`.
fn delay(scope: &Scope, start: &Start, time: SystemTime) -> StepResult {
    if start.cancelled || !start.decided.is_empty() || time <= scope.now() {
        return StepResult::Done;
    }
    let item = scope.item(scope.item_id("start"), PendingKind::Sleep, "start");
    StepResult::Waits(vec![PendingItem { deadline: Some(time), ..item }])
}
