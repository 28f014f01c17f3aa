//! The application's function from a namespace to its budget.

use std::fmt;
use std::sync::Arc;

use crate::types::TenantBudget;

type BudgetOf = dyn Fn(&str) -> TenantBudget + Send + Sync;

#[derive(Clone, Default)]
pub(crate) struct TenantBudgets(pub(crate) Option<Arc<BudgetOf>>);

impl TenantBudgets {
    pub(crate) fn of(&self, namespace: &str) -> TenantBudget {
        self.0.as_ref().map(|budget_of| budget_of(namespace)).unwrap_or_default()
    }
}

impl fmt::Debug for TenantBudgets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TenantBudgets").finish_non_exhaustive()
    }
}
