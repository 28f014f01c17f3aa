//! Counting what steps spend against the budgets of their run and of those above it.

use std::time::Duration;

use super::{Fault, Finished, Scope};
use crate::agent::Spent;
use crate::session::StepResult;
use crate::store::Write;
use crate::types::{Failure, FailureKind, Usage};

impl Scope {
    pub(super) async fn is_over_budget(&self) -> Result<bool, Fault> {
        for (run, budget) in self.budgets.iter() {
            let run = self.key.sibling(run.clone());
            let spent = self.with_store(|store| store.spent(&run)).await;
            let spent = spent.map_err(|error| Failure::new(FailureKind::Program, error))?;
            if budget.is_spent_by(spent) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Adds to a step's commit what it cost.
    pub(super) fn charge(&self, finished: &mut Finished, took: Duration) {
        let usage = match finished.result {
            StepResult::Replied { usage, .. }
            | StepResult::Answered { usage, .. }
            | StepResult::Compacted { usage }
            | StepResult::Failed { usage, .. } => usage,
            // A child's steps have charged its own tokens.
            StepResult::ChildEnded { .. }
            | StepResult::Stalled { .. }
            | StepResult::Done
            | StepResult::Acquired(_)
            | StepResult::Checked(_)
            | StepResult::Decided(_)
            | StepResult::Waits(_)
            | StepResult::Hooked { .. }
            | StepResult::Noted
            | StepResult::OverBudget
            | StepResult::Snapshot(_)
            | StepResult::InUse
            | StepResult::FailedWithSandbox { .. } => Usage::default(),
        };
        // Stores count in signed numbers, and a service may report anything.
        let tokens = usage.total_tokens().min(1 << 40);
        let spent = Spent { tokens, millis: u64::try_from(took.as_millis()).unwrap_or_default() };
        finished
            .writes
            .extend(self.budgets.iter().map(|(run, _)| Write::Spend(run.clone(), spent)));
    }
}
