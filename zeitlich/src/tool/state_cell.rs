//! A thread's state as one call or one hook has it. Each change is either stored or refused.

use std::any::Any;
use std::sync::Arc;

use super::ToolError;
use super::state_slot::StateSlot;
use super::state_type::StateType;
use crate::types::thread_state::{ThreadState, ToolState};

const READ_ONLY: &str = "the state and the tasks cannot be changed here, where other calls may be \
    changing them too; change them in a tool that takes `&mut State<T>` or `&mut Tasks`, or in a hook \
    such as `turn_ended`";

pub(crate) struct StateCell {
    pub(crate) thread: Arc<ThreadState>,
    /// Whether its step will still store a change.
    pub(crate) takes_changes: bool,
    slot: Arc<StateSlot>,
    /// Whether a tool has a `&mut State<T>`, which will overwrite any other change.
    pub(super) is_lent: bool,
    /// Whether a change was refused to somebody who could not be told.
    has_lost_change: bool,
}

impl StateCell {
    pub(crate) fn new(thread: Arc<ThreadState>, slot: Arc<StateSlot>) -> Self {
        Self { thread, takes_changes: false, slot, is_lent: false, has_lost_change: false }
    }

    pub(super) fn detached() -> Self {
        Self { takes_changes: true, ..Self::new(Arc::default(), Arc::new(StateSlot::detached())) }
    }

    pub(super) fn read<T: 'static>(&self, asked: &StateType) -> Result<T, ToolError> {
        self.slot.read(&self.thread.current, asked).map_err(ToolError::defect)
    }

    pub(super) fn write(&mut self, given: &StateType, state: &dyn Any) -> Result<(), ToolError> {
        if self.is_lent {
            return Err(ToolError::defect(
                "the tool has a `&mut State<T>`; change the state there",
            ));
        }
        if !self.takes_changes {
            return Err(ToolError::defect(READ_ONLY));
        }
        let thread = &mut Arc::make_mut(&mut self.thread).current;
        self.slot.write(thread, given, state).map_err(|why| match (given.too_deep)(state) {
            // A model can bring that about, with arguments that the tool stores.
            Some(why) => ToolError::new(format_args!("the state {why}")),
            None => ToolError::defect(why),
        })
    }

    pub(super) fn change(&mut self, change: impl FnOnce(&mut ToolState)) {
        if self.takes_changes {
            change(&mut Arc::make_mut(&mut self.thread).current);
        } else {
            self.has_lost_change = true;
        }
    }

    pub(super) fn check_no_change_is_lost(&mut self) -> Result<(), ToolError> {
        match std::mem::take(&mut self.has_lost_change) {
            true => Err(ToolError::defect(READ_ONLY)),
            false => Ok(()),
        }
    }
}
