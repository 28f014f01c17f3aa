//! The requests for sandboxes and snapshots that may have made something which the run does not have.
//!
//! A step that is stored as begun stands for its requests. Those that are still open when it ends
//! go into the run's list, and so into the store's when the root ends.

use super::{KeptId, KeptResource, Pending, Session, StepId, StepResult};
use crate::types::{Kept, OpenRequest};

impl KeptResource {
    fn request_mut(&mut self) -> Option<&mut OpenRequest> {
        match &mut self.kept {
            Kept::Request { request, .. } => Some(request),
            _ => None,
        }
    }
}

impl Pending {
    /// Adds what an attempt has asked for to what earlier ones have.
    pub(super) fn note_requests(&mut self, requests: Vec<KeptResource>) {
        // A stalled step holds nothing, so what it had found is open again.
        for earlier in self.requests.iter_mut().filter_map(KeptResource::request_mut) {
            earlier.is_listed |= earlier.answer.take().is_some();
        }
        for mut new in requests {
            let id = new.id();
            if let Some(mut earlier) = self.requests.extract_if(.., |it| it.id() == id).next() {
                if let (Some(new), Some(earlier)) = (new.request_mut(), earlier.request_mut()) {
                    new.is_listed |= earlier.is_listed;
                    new.clue = new.clue.take().or(earlier.clue.take());
                }
                // Only the first account can have what a lost answer made.
                if new.kept.request().is_some_and(|it| it.answer.is_none()) {
                    new.provider.account = earlier.provider.account.or(new.provider.account);
                }
            }
            self.requests.push(new);
        }
    }
}

impl Session {
    /// Whether an attempt at a step began and gave no result.
    pub(crate) fn was_interrupted(&self, step: StepId) -> bool {
        self.pending.get(&step).is_some_and(|pending| pending.interrupted)
    }

    /// Takes over the requests of a step that ends with `result`.
    pub(super) fn keep_open_requests(&mut self, pending: &mut Pending, result: &StepResult) {
        let failed =
            matches!(result, StepResult::Failed { .. } | StepResult::FailedWithSandbox { .. });
        for mut entry in std::mem::take(&mut pending.requests) {
            let account = entry.provider.account.clone();
            let Some(request) = entry.request_mut() else { continue };
            let is_answered = request.answer.is_some();
            request.is_listed =
                failed && !is_answered && (request.is_listed || pending.interrupted);
            if is_answered {
                self.note_account(account);
            }
            // The process that was interrupted may only be frozen, and ask when it wakes.
            if !is_answered || pending.interrupted {
                self.owned.kept.push(entry);
            }
        }
    }

    /// Says under which account the run's sandbox is, and so all that is made from it.
    pub(super) fn note_account(&mut self, account: Option<String>) {
        if let (Some(plan), Some(_)) = (&mut self.plan.sandbox, &account) {
            plan.provider.account = account;
        }
    }

    /// The account of a sandbox or a snapshot that the run works in or answers for.
    pub(crate) fn account_of(&self, id: &KeptId) -> Option<String> {
        let live = self.live_sandbox();
        let live = live.filter(|it| KeptId::of_sandbox(&it.provider.id, &it.id) == *id);
        let owned = || self.owned.all().find(|it| it.id() == *id).map(|it| it.provider);
        live.map(|it| it.provider).or_else(owned)?.account
    }
}
