//! What a session holds because workers share it: who has written it, and where it must work.

use serde::{Deserialize, Serialize};

use super::lineage::{Lineage, WriterId};
use super::{Note, Session, Step};
use crate::types::{Exit, Failure, FailureKind, Home};
use crate::util::json::is_default;

const WENT_BACK: &str = "the store has gone back in time, as after a restore or a failover, and has \
    lost the newest part of this run. The run was ended so that no call runs twice; check what its \
    calls have done, and then start another run on its thread";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Workers {
    lineage: Lineage,
    /// The task queues that its workflows have been on.
    queues: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    home: Option<Home>,
    /// Where its client would like it to work.
    #[serde(skip_serializing_if = "Option::is_none")]
    preferred_home: Option<Home>,
    #[serde(skip_serializing_if = "is_default")]
    went_back: bool,
    /// Whether the model is yet to be told of that.
    #[serde(skip_serializing_if = "is_default")]
    owes_note: bool,
}

impl Session {
    pub(crate) fn lineage(&self) -> &Lineage {
        &self.workers.lineage
    }

    /// Notes the commit that is about to store this session under `fence`.
    pub(crate) fn add_commit(&mut self, writer: WriterId, fence: i64) {
        self.workers.lineage.add_commit(writer, fence);
    }

    /// Ends a run whose store has lost commits. Any step that is open may have had its effect.
    pub(crate) fn store_went_back(&mut self) {
        if std::mem::replace(&mut self.workers.went_back, true) {
            return;
        }
        for pending in self.pending.values_mut() {
            pending.interrupted = true;
        }
        self.workers.owes_note = self.progress.begun && self.exit.is_none();
        // The sandbox has the only trace of the calls that were lost.
        self.sandbox_changed(Some(self.progress.position));
        self.aborted = true;
        self.stop_short(Exit::Failed(Failure::new(FailureKind::StoreWentBack, WENT_BACK)));
    }

    pub(crate) fn has_gone_back(&self) -> bool {
        self.workers.went_back
    }

    /// It comes once every call has its result.
    pub(super) fn note_on_going_back(&mut self) -> Option<Step> {
        if !self.batch.is_empty() || !std::mem::take(&mut self.workers.owes_note) {
            return None;
        }
        Some(Step::Note { position: self.progress.position, note: Note::WentBack })
    }

    /// Whether the run must end without waiting for anybody.
    pub(crate) fn is_aborted(&self) -> bool {
        self.aborted
    }

    pub(crate) fn queues(&self) -> &[String] {
        &self.workers.queues
    }

    pub(crate) fn add_queue(&mut self, queue: &str) {
        if !self.workers.queues.iter().any(|known| known == queue) {
            self.workers.queues.push(queue.to_owned());
        }
    }

    /// Where its steps have to be taken, once the first of them has decided that.
    pub(crate) fn home(&self) -> Option<&Home> {
        self.workers.home.as_ref()
    }

    pub(crate) fn preferred_home(&self) -> Option<&Home> {
        self.workers.preferred_home.as_ref()
    }

    pub(crate) fn prefer_home(&mut self, home: Home) {
        self.workers.preferred_home = Some(home);
    }

    pub(crate) fn set_home(&mut self, home: Home) {
        self.workers.preferred_home = None;
        self.workers.home = Some(home);
    }

    /// From now on, all that the run's own provider makes names the machine that has it.
    pub(crate) fn set_sandbox_machine(&mut self, machine: &str) {
        let handed_out = self.pending.values_mut().filter_map(|pending| match &mut pending.step {
            Step::Acquire { provider, .. } => Some(provider),
            _ => None,
        });
        for provider in self.plan.sandbox.iter_mut().map(|it| &mut it.provider).chain(handed_out) {
            provider.machine = Some(machine.to_owned());
        }
    }

    /// Whether its request names the sandbox or the snapshot that it starts from.
    pub(crate) fn starts_from_named(&self) -> bool {
        self.plan.sandbox.as_ref().is_some_and(|plan| plan.origins.named)
    }
}
