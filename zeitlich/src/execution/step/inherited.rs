//! Keeping a run in a copy of a database out of its original's sandboxes.

use super::{Fault, Scope};
use crate::session::origin::Origin;
use crate::session::{KeptId, ProviderRef};
use crate::store::Inherited;
use crate::types::{Failure, FailureKind};

/// A fork or a restore leaves its source as it is, and so is allowed.
pub(super) async fn check_may_start_from(
    scope: &Scope,
    provider: &ProviderRef,
    origin: &Origin,
) -> Result<(), Fault> {
    let (Origin::Take(sandbox) | Origin::Borrow(sandbox)) = origin else { return Ok(()) };
    let (id, manager) =
        (KeptId::of_sandbox(&provider.id, sandbox), &scope.registry.provider(provider)?.manager);
    let problem = match scope.with_store(|store| store.inherited(&id.0)).await {
        Ok(Some(inherited)) if inherited.shares_files_at(manager.as_ref()) => {
            Inherited::refusal(format_args!("the sandbox `{sandbox}` belongs to the original"))
        }
        Ok(_) => return Ok(()),
        Err(error) => error.to_string(),
    };
    Err(Failure::new(FailureKind::Sandbox, problem).into())
}
