//! One agent's place among the states of a thread.

use std::any::Any;
use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::state_type::{AnyState, StateType};
use crate::types::thread_state::ToolState;

#[derive(Clone, Debug)]
pub(crate) struct StateSlot {
    /// The name under which a new state is written.
    pub(crate) name: &'static str,
    /// Those under which it may have been written earlier, also by the agents that share it.
    pub(crate) former_names: Vec<&'static str>,
    /// Whether `name` is a `state_name`, which outlasts the agents that share it.
    pub(crate) is_shared: bool,
    /// The names of every agent's state.
    pub(crate) known_names: Arc<BTreeSet<&'static str>>,
    /// None for an agent without a `state`, whose hooks may keep one all the same.
    pub(crate) declared: Option<StateType>,
    /// The types of the agents that can share its threads. A state without a name may be one of theirs.
    pub(crate) others: Vec<StateType>,
}

impl StateSlot {
    pub(crate) fn detached() -> Self {
        Self {
            name: "detached",
            former_names: Vec::new(),
            is_shared: false,
            known_names: Arc::default(),
            declared: None,
            others: Vec::new(),
        }
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.name).chain(self.former_names.iter().copied())
    }

    /// Refuses a stored state that the declared type cannot take whole.
    pub(crate) fn check(&self, thread: &ToolState) -> Result<(), String> {
        let Some(own) = &self.declared else { return Ok(()) };
        self.find(thread, own).map_or(Ok(()), |(_, json)| self.whole(json, own).map(drop))
    }

    /// The names under which the thread has this state. There are several if agents were merged.
    pub(crate) fn stored_names(&self, thread: &ToolState) -> impl Iterator<Item = &'static str> {
        self.names().filter(|name| thread.states.contains_key(*name))
    }

    /// The name of a state that no agent has, and that could be the one which this agent lacks.
    pub(crate) fn likely_former_name<'a>(&self, thread: &'a ToolState) -> Option<&'a str> {
        let own = self.declared.filter(|_| !self.is_stored(thread))?;
        let mut unknown = thread.states.iter().filter(|it| !self.known_names.contains(&it.0[..]));
        unknown.find(|(_, json)| own.read(json).is_ok()).map(|(name, _)| name.as_str())
    }

    /// The state as a `T`, which is the type `asked`. That may be a part of the agent's own.
    pub(crate) fn read<T: 'static>(
        &self,
        thread: &ToolState,
        asked: &StateType,
    ) -> Result<T, String> {
        let view = |json: &Value| {
            let name = (asked.name)();
            (asked.view)(json).map_err(|why| self.misfit(&format!("does not fit `{name}` ({why})")))
        };
        let stored = self.find(thread, self.declared.as_ref().unwrap_or(asked));
        let state = match (stored, &self.declared) {
            (None, _) => (asked.initial)(),
            (Some((_, json)), None) => view(json)?,
            (Some((_, json)), Some(own)) if own.id == asked.id => self.whole(json, own)?,
            (Some((_, json)), Some(own)) => view(&(own.write)(&*self.whole(json, own)?)?)?,
        };
        state.downcast().map(|state| *state).map_err(|_| self.misfit("is of another type"))
    }

    /// Puts `state`, which is of the type `given`, in the place of the stored one.
    pub(crate) fn write(
        &self,
        thread: &mut ToolState,
        given: &StateType,
        state: &dyn Any,
    ) -> Result<(), String> {
        let (slot, name) = (self.name, (given.name)());
        let own = self.declared.as_ref().unwrap_or(given);
        if own.id != given.id {
            return Err(format!("the state of `{slot}` is a `{}`, not a `{name}`", (own.name)()));
        }
        let json = (own.write)(state)
            .map_err(|why| format!("this `{name}` cannot be stored as JSON ({why})"))?;
        if let Some((found_under, stored)) = self.find(thread, own) {
            self.whole(stored, own)?;
            if found_under.is_none() {
                thread.unnamed = None;
            }
        }
        // An agent's own keeps the name that it has, so that an earlier build still finds it.
        let stored = self.stored_names(thread).next().unwrap_or(slot);
        thread.states.remove(stored);
        let name = if self.is_shared { slot } else { stored };
        thread.states.insert(name.to_owned(), json);
        Ok(())
    }

    pub(crate) fn is_stored(&self, thread: &ToolState) -> bool {
        self.declared.is_some_and(|own| self.find(thread, &own).is_some())
    }

    /// The stored state, with the name that it has there.
    fn find<'a>(
        &self,
        thread: &'a ToolState,
        own: &StateType,
    ) -> Option<(Option<&'static str>, &'a Value)> {
        let named = self.names().find_map(|name| Some((Some(name), thread.states.get(name)?)));
        // One that fits nobody may be this agent's, from before its type changed.
        let is_anothers = |json: &&Value| {
            own.read(json).is_err() && self.others.iter().any(|other| other.recognises(json))
        };
        named.or_else(|| Some((None, thread.unnamed.as_ref().filter(|it| !is_anothers(it))?)))
    }

    fn whole(&self, json: &Value, own: &StateType) -> Result<AnyState, String> {
        own.read(json).map_err(|problem| self.misfit(&problem))
    }

    fn misfit(&self, problem: &str) -> String {
        format!("the stored state of `{}` {problem}", self.name)
    }
}
