//! The names under which a program's agents look for their states.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::agent::{Definition, Outline};
use crate::tool::state_slot::StateSlot;
use crate::tool::state_type::StateType;

pub(super) struct StateNames {
    /// For the name of each state, those that the agents which share it have or had.
    sharers: BTreeMap<&'static str, BTreeSet<&'static str>>,
    all: Arc<BTreeSet<&'static str>>,
}

impl StateNames {
    pub(super) fn of(agents: &[Definition]) -> Self {
        let mut sharers = BTreeMap::<_, BTreeSet<_>>::new();
        for Definition { outline, .. } in agents {
            sharers.entry(name_of(outline)).or_default().extend(outline.names());
        }
        let all = sharers.keys().chain(sharers.values().flatten()).copied().collect();
        Self { sharers, all: Arc::new(all) }
    }

    pub(super) fn slot(&self, agent: &Outline, others: Vec<StateType>) -> StateSlot {
        let name = name_of(agent);
        let sharers = self.sharers.get(name).into_iter().flatten().copied();
        StateSlot {
            name,
            former_names: sharers.filter(|it| *it != name).collect(),
            is_shared: agent.state_name.is_some(),
            known_names: Arc::clone(&self.all),
            declared: agent.state,
            others,
        }
    }
}

fn name_of(agent: &Outline) -> &'static str {
    agent.state_name.unwrap_or(agent.name)
}
