//! How a thread's state came to be, so that a fork can have that of its turn. It is a stored format.

use json_patch::Patch;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::types::StoreError;
use crate::types::thread_state::{ThreadState, ToolState};

/// One change of a thread's state, as the way back. So it takes as much room as what changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StateChange {
    /// The change holds from this length of the thread on.
    length: u32,
    undo: Patch,
}

impl StateChange {
    pub(crate) fn new(length: u32, before: &ToolState, after: &ToolState) -> Self {
        Self { length, undo: json_patch::diff(&json!(after), &json!(before)) }
    }

    /// Says that the state as it is holds at `length`, as after a cut to that length.
    pub(crate) fn none(length: u32) -> Self {
        Self { length, undo: Patch::default() }
    }
}

/// A thread's state with all its changes, oldest first.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct StateHistory {
    pub(crate) state: Option<Value>,
    pub(crate) version: u64,
    pub(crate) changes: Vec<StateChange>,
}

impl StateHistory {
    /// As it was when the thread had `length` messages, or none if that is unknown.
    ///
    /// A state that was imported, or is of format 1, has no changes. It is known only as far back
    /// as the caller can tell that it `has_not_changed`.
    pub(crate) fn at(
        &self,
        length: u32,
        has_not_changed: bool,
    ) -> Result<Option<Self>, StoreError> {
        let holds = |change: &StateChange| change.length <= length;
        let kept = self.changes.iter().rposition(holds).map_or(0, |last| last + 1);
        let (changes, later) = self.changes.split_at(kept);
        let latest = ThreadState::read(self.state.as_ref())?;
        let Some(current) = undo(&latest.current, later) else { return Ok(None) };
        if changes.is_empty() && !has_not_changed && current != ToolState::default() {
            return Ok(None);
        }
        // What a rewind would go back to is of no use to another run.
        let state = ThreadState { current, undo: None, ..latest };
        let state = self.state.as_ref().map(|_| json!(state));
        Ok(Some(Self { state, version: self.version, changes: changes.to_vec() }))
    }

    /// The latest state, with no word on what came before it.
    pub(crate) fn without_changes(self) -> Self {
        Self { changes: Vec::new(), ..self }
    }
}

fn undo(latest: &ToolState, changes: &[StateChange]) -> Option<ToolState> {
    let mut state = json!(latest);
    for change in changes.iter().rev() {
        json_patch::patch(&mut state, &change.undo).ok()?;
    }
    serde_json::from_value(state).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn own(value: Value) -> ToolState {
        ToolState { unnamed: Some(value), ..ToolState::default() }
    }

    fn history(current: &ToolState, changes: &[StateChange]) -> StateHistory {
        let state = ThreadState { current: current.clone(), ..ThreadState::default() };
        StateHistory { state: Some(json!(state)), version: 1, changes: changes.to_vec() }
    }

    fn state_at(history: &StateHistory, length: u32, whole: u32) -> Option<ToolState> {
        let earlier = history.at(length, length >= whole).unwrap()?;
        Some(ThreadState::read(earlier.state.as_ref()).unwrap().current)
    }

    #[test]
    fn each_length_has_its_state_through_cuts_and_forks() {
        for seed in 0..200 {
            let mut dice = fastrand::Rng::with_seed(seed);
            let (mut states, mut changes) = (vec![ToolState::default()], Vec::new());
            for _ in 0..30 {
                let (latest, whole) = (states.last().unwrap().clone(), states.len() as u32 - 1);
                let length = dice.u32(..=whole);
                match dice.u8(..8) {
                    0 => {
                        states.truncate(length as usize);
                        states.push(latest);
                        changes.push(StateChange::none(length));
                    }
                    1 => {
                        let fork = history(&latest, &changes).at(length, false).unwrap().unwrap();
                        states.truncate(length as usize + 1);
                        changes = fork.changes;
                    }
                    2 | 3 => states.push(latest),
                    _ => {
                        let list = Vec::from_iter((0..dice.u8(..4)).map(|_| dice.u8(..3)));
                        let key = dice.choice(["a/b", "~", "", "0"]).unwrap();
                        states.push(own(json!({ key: list })));
                        changes.push(StateChange::new(whole + 1, &latest, states.last().unwrap()));
                    }
                }
                let (stored, whole) = (history(states.last().unwrap(), &changes), states.len() - 1);
                for (length, state) in (0..).zip(&states) {
                    assert_eq!(state_at(&stored, length, whole as u32).as_ref(), Some(state));
                }
            }
        }
    }

    #[test]
    fn a_state_without_changes_is_known_only_from_where_it_was_seen() {
        let state = own(json!(7));
        assert_eq!(state_at(&history(&state, &[]), 4, 4), Some(state.clone()));
        assert_eq!(state_at(&history(&state, &[]), 3, 4), None);
        let continued = history(&state, &[StateChange::none(5)]);
        assert_eq!(state_at(&continued, 5, 9), Some(state));
        assert_eq!(state_at(&continued, 3, 9), None);
    }

    #[test]
    fn a_change_is_as_small_as_what_changed() {
        let with = |count: u32| own(json!({"text": "x".repeat(10_000), "count": count}));
        let stored = json!(StateChange::new(3, &with(1), &with(2)));
        let undo = json!([{"op": "replace", "path": "/own/count", "value": 1}]);
        assert_eq!(stored, json!({"length": 3, "undo": undo}));
    }
}
