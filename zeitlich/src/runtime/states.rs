//! Reading a thread's states from outside its runs.

use std::any::TypeId;
use std::sync::Arc;

use crate::execution::registry::Registry;
use crate::tool::AgentState;
use crate::tool::state_slot::StateSlot;
use crate::tool::state_type::StateType;
use crate::types::thread_state::ToolState;
use crate::util::lossless;

/// A thread's states, with what the runtime's agents know of their types.
#[derive(Clone, Debug)]
pub(super) struct States {
    pub(super) stored: ToolState,
    slots: Vec<Arc<StateSlot>>,
}

impl States {
    pub(super) fn new(stored: ToolState, registry: &Registry) -> Self {
        Self { stored, slots: registry.agents.values().map(|it| Arc::clone(&it.state)).collect() }
    }

    pub(super) fn of<T: AgentState>(&self, agent: &str) -> Result<T, String> {
        let slot = self.slots.iter().find(|slot| slot.names().any(|name| name == agent));
        let slot = slot.ok_or_else(|| format!("the runtime has no agent `{agent}`"))?;
        slot.read(&self.stored, &StateType::of::<T>())
    }

    pub(super) fn only<T: AgentState>(&self) -> Result<T, String> {
        let has_type =
            |slot: &&Arc<StateSlot>| slot.declared.is_some_and(|it| it.id == TypeId::of::<T>());
        let typed: Vec<_> = self.slots.iter().filter(has_type).collect();
        let all = self.stored.all_states();
        let is_declared = |name: &str| {
            self.slots.iter().any(|it| it.declared.is_some() && it.names().any(|own| own == name))
        };
        let reader = |name: &str| {
            let mut typed = typed.iter().filter(|slot| slot.is_stored(&self.stored));
            typed.find(|slot| name.is_empty() || slot.names().any(|own| own == name))
        };
        let mut meant: Vec<_> = all.iter().filter(|(name, _)| reader(name).is_some()).collect();
        // One without a name counts only for as long as its agent has no other.
        if meant.len() > 1 {
            meant.retain(|(name, _)| !name.is_empty());
        }
        if meant.is_empty() {
            let is_open = |name: &str| typed.is_empty() || !(name.is_empty() || is_declared(name));
            meant.extend(all.iter().filter(|(name, _)| is_open(name)));
        }
        match meant[..] {
            [] => Ok(T::default()),
            [(name, _)] if let Some(slot) = reader(name) => {
                slot.read(&self.stored, &StateType::of::<T>())
            }
            [(_, json)] => lossless::parse(json),
            _ => {
                let names = Vec::from_iter(meant.iter().map(|(name, _)| name.as_str())).join(", ");
                Err(format!("the thread has several states ({names}); choose one with `state_of`"))
            }
        }
    }
}
