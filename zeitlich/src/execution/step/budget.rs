//! Counting what steps spend against the budgets of their run, of those above it and of their tenant.

use std::time::Duration;

use super::{Fault, Finished, Scope};
use crate::agent::Spent;
use crate::model::AnyModel;
use crate::session::StepResult;
use crate::store::Write;
use crate::types::{Day, Failure, FailureKind, Spending, Usage};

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
        let (namespace, today) = (&self.key.namespace, Day::of(self.now()));
        let budget = self.registry.limits.tenant_budgets.of(namespace);
        let Some(first) = budget.counts_from(today) else { return Ok(false) };
        let spending = self.with_store(|store| store.spending(namespace, first..=today)).await;
        let spending = spending.map_err(|error| Failure::new(FailureKind::Program, error))?;
        Ok(budget.is_spent_by(&spending, today))
    }

    /// A deploy may have brought another model since the run was let in.
    pub(super) fn check_price(&self, model: &dyn AnyModel) -> Result<(), Failure> {
        if self.registry.limits_cost(&self.key.namespace, &self.budgets) {
            self.registry.check_price(model)?;
        }
        Ok(())
    }

    /// Adds to a step's commit what it cost.
    pub(super) fn charge(&self, finished: &mut Finished, took: Duration) {
        let usage = match finished.result {
            StepResult::Replied { usage, .. }
            | StepResult::Answered { usage, .. }
            | StepResult::Compacted { usage }
            | StepResult::Unanswered { usage }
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
        let usage = usage.capped();
        if matches!(finished.result, StepResult::Answered { .. }) && usage.counts() != [0; 8] {
            finished.writes.push(Write::Bill(Spending::TOOLS.to_owned(), usage));
        }
        let millis = u64::try_from(took.as_millis()).unwrap_or_default();
        let spent = Spent { tokens: usage.total_tokens(), millis, nano_usd: usage.cost.nano_usd };
        finished
            .writes
            .extend(self.budgets.iter().map(|(run, _)| Write::Spend(run.clone(), spent)));
    }
}
