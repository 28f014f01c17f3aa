//! What must hold of sandboxes and snapshots once a root has ended.
//!
//! A provider's fault excuses only the thing that it hit. What a lost answer or a late process has
//! made needs an open request under its key.

use std::collections::BTreeSet;

use crate::agent::rules::SandboxSource;
use crate::agent::{Mode, Shutdown};
use crate::engine::simulation::model::{Call, number};
use crate::engine::simulation::provider::Thing;
use crate::engine::simulation::tools::Kind;
use crate::engine::simulation::world::World;
use crate::types::{Exit, Kept, OpenRequest};

/// The number of the thing, unless this is a request.
fn number_of(kept: &Kept) -> Option<usize> {
    let id = kept.sandbox_id().map(|id| id.as_str());
    id.or(kept.snapshot().map(|it| it.data.as_str())).map(number)
}

impl World {
    pub(in crate::engine::simulation) fn open_requests(
        &self,
    ) -> impl Iterator<Item = &OpenRequest> {
        self.stored.kept.values().filter_map(|record| record.item.kept.request())
    }

    fn stored_things(&self) -> BTreeSet<usize> {
        self.stored.kept.values().filter_map(|record| number_of(&record.item.kept)).collect()
    }

    /// Those that exist, and that the store or the user has.
    pub(in crate::engine::simulation) fn wanted_things(&self) -> BTreeSet<usize> {
        let stored = self.stored_things();
        let things = self.things.iter().enumerate().filter(|(_, it)| !it.is_gone);
        let wanted =
            things.filter(|(at, it)| stored.contains(at) || it.is_lent() || it.is_checkpoint);
        wanted.map(|(at, _)| at).collect()
    }

    /// Once all runs have ended and all requests are closed.
    pub(in crate::engine::simulation) fn check_only_the_listed_stays(&mut self) {
        let alive = self.things.iter().filter(|it| !it.is_gone).count();
        let holds = alive == self.wanted_things().len();
        self.check(holds, "nothing is left of lost answers and late processes");
    }

    pub(super) fn check_nothing_leaks(&mut self, root: usize, exit: &Exit) {
        let outcome = self.stored.runs[root].record.session.kept();
        self.trace(format_args!("kept: {outcome:?}\nthere: {:?}", self.things));
        let (requests, things): (Vec<_>, Vec<_>) =
            outcome.iter().partition(|it| it.request().is_some());
        if !requests.is_empty() {
            self.meet("open-request");
        }
        for kept in &things {
            self.check_kept(kept, exit);
        }
        let listed = BTreeSet::from_iter(things.iter().map(|it| number_of(it)));
        self.check(listed.len() == things.len(), "an outcome lists a thing once");

        let stored = self.stored_things();
        let is_open = |thing: &Thing| {
            let must_be_listed = thing.is_untold && !thing.was_made_late;
            self.open_requests().any(|it| it.key == thing.key && (it.is_listed || !must_be_listed))
        };
        let must_be_known = |thing: &Thing| {
            !(thing.is_gone || thing.is_lent() || thing.is_checkpoint || is_open(thing))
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
        self.check_work_is_spared(root, exit);
    }

    fn check_work_is_spared(&mut self, root: usize, exit: &Exit) {
        let session = &self.stored.runs[root].record.session;
        let is_default = session.plan().sandbox.as_ref().is_some_and(|it| it.lifecycle.is_default);
        let has_written = |call: &Call| {
            call.run == root && call.kind == Some(Kind::Write) && call.succeeded == Some(true)
        };
        let is_there = session.sandbox_id().is_some() || self.things.iter().any(|it| it.is_lost);
        if is_default
            && matches!(exit, Exit::MaxTurns | Exit::Budget)
            && self.calls.iter().any(has_written)
        {
            self.meet("spared");
            self.check(is_there, "a run that is stopped short keeps its work");
        }
    }

    fn check_kept(&mut self, kept: &Kept, exit: &Exit) {
        let (agent, is_paused) = match kept {
            Kept::Sandbox { agent, paused, .. } => (agent, *paused),
            Kept::Snapshot { agent, .. }
            | Kept::BaseSnapshot { agent, .. }
            | Kept::Checkpoint { agent, .. }
            | Kept::Request { agent, .. } => (agent, false),
        };
        let node = self.shape.node(agent);
        let rule = node.outline.rule().and_then(Result::ok).map(|rule| rule.lifecycle);
        let continues = rule.is_some_and(|it| it.start == SandboxSource::Agent(Mode::Continue));
        // What an earlier run was spared stays until a run completes.
        let was_spared =
            self.things[number_of(kept).unwrap()].is_listed && *exit != Exit::Completed;
        let is_for_thread = rule.is_some_and(|it| it.is_default)
            && (continues || was_spared || !matches!(exit, Exit::Completed | Exit::Cancelled));
        let is_wanted = is_for_thread
            || matches!(
                (node.shutdown, kept.sandbox_id(), is_paused),
                (Some(Shutdown::Keep), Some(_), false)
                    | (Some(Shutdown::Pause), Some(_), true)
                    | (Some(Shutdown::Snapshot), None, _)
            );
        let was_given_up = self.has_met("give-up");
        let thing = &mut self.things[number_of(kept).unwrap()];
        thing.is_listed = true;
        let is_there = thing.is_lost || (!thing.is_gone && thing.is_paused == is_paused);
        let is_excused = thing.had_fault || thing.was_changed_late || was_given_up;
        self.check(is_wanted || is_excused, "only what the user asked to keep stays");
        self.check(is_there || is_excused, "what an outcome lists exists, as it is listed");
    }
}
