//! What must hold of sandboxes and snapshots once a root has ended.
//!
//! A provider's fault excuses only the thing that it hit.

use std::collections::BTreeSet;

use crate::agent::Shutdown;
use crate::engine::simulation::model::number;
use crate::engine::simulation::provider::Thing;
use crate::engine::simulation::world::World;
use crate::types::Kept;

/// The number of the thing.
fn number_of(kept: &Kept) -> usize {
    match kept {
        Kept::Sandbox { id, .. } => number(id.as_str()),
        Kept::Snapshot { snapshot, .. }
        | Kept::BaseSnapshot { snapshot, .. }
        | Kept::Checkpoint { snapshot, .. } => number(&snapshot.data),
    }
}

impl World {
    pub(super) fn check_nothing_leaks(&mut self, root: usize) {
        let outcome = self.stored.runs[root].record.session.kept();
        self.trace(format_args!("kept: {outcome:?}\nthere: {:?}", self.things));
        for kept in &outcome {
            self.check_kept(kept);
        }
        let listed = BTreeSet::from_iter(outcome.iter().map(number_of));
        self.check(listed.len() == outcome.len(), "an outcome lists a thing once");

        let stored = self.stored.kept.values().map(|record| number_of(&record.item.kept));
        let stored = BTreeSet::from_iter(stored);
        let must_be_known = |thing: &Thing| {
            let is_excused = thing.is_untold || thing.was_made_late;
            !(thing.is_gone || thing.is_lent() || thing.is_checkpoint || is_excused)
        };
        let mut things = self.things.iter().enumerate().filter(|(_, thing)| must_be_known(thing));
        let are_listed = things.clone().all(|(_, thing)| thing.is_listed);
        let are_stored = things.all(|(at, _)| stored.contains(&at));
        let mut in_list = stored.iter().map(|at| &self.things[*at]);
        let all_exist =
            in_list.all(|thing| !thing.is_gone || thing.is_lost || thing.was_removed_untold);

        self.check(are_listed, "nothing stays that no outcome lists");
        self.check(are_stored, "the store lists all that stays");
        self.check(all_exist, "the store lists nothing that a run has removed");
        self.check_no_job_leaks();
    }

    fn check_kept(&mut self, kept: &Kept) {
        let (agent, is_paused) = match kept {
            Kept::Sandbox { agent, paused, .. } => (agent, *paused),
            Kept::Snapshot { agent, .. }
            | Kept::BaseSnapshot { agent, .. }
            | Kept::Checkpoint { agent, .. } => (agent, false),
        };
        let is_wanted = matches!(
            (self.shape.node(agent).shutdown, kept.sandbox_id(), is_paused),
            (Some(Shutdown::Keep), Some(_), false)
                | (Some(Shutdown::Pause), Some(_), true)
                | (Some(Shutdown::Snapshot), None, _)
        );
        let was_given_up = self.has_met("give-up");
        let thing = &mut self.things[number_of(kept)];
        thing.is_listed = true;
        let is_there = thing.is_lost || (!thing.is_gone && thing.is_paused == is_paused);
        let is_excused = thing.had_fault || thing.was_changed_late || was_given_up;
        self.check(is_wanted || is_excused, "only what the user asked to keep stays");
        self.check(is_there || is_excused, "what an outcome lists exists, as it is listed");
    }
}
