//! What a step heeds of a service: whose sandboxes it sees, and how long it keeps them.

use super::provider_retry::retried;
use super::{Fault, Scope};
use crate::session::{KeptId, ProviderRef, ResourceKind, SandboxRef};
use crate::store::RunKey;
use crate::types::{Failure, FailureKind, PendingItem, StoreError};

/// Believes a loss only from the account that had `item`. Any other stalls the run.
pub(super) async fn check_loss<T>(
    scope: &Scope,
    provider: &ProviderRef,
    item: ResourceKind,
    result: Result<T, Fault>,
) -> Result<T, Fault> {
    let registered = scope.registry.provider(provider)?;
    if result.as_ref().is_err_and(Fault::is_loss) && registered.manager.host().is_some() {
        let account = match &provider.account {
            Some(own) => Some(own.clone()),
            None => stored_account(scope, &item.id(&provider.id))
                .await
                .map_err(|error| Failure::new(FailureKind::Sandbox, error))?,
        };
        let check = || registered.check_account(&item, account.as_deref());
        retried(scope, "reach the run's files", check).await?;
    }
    result
}

/// The account of what a run starts from. A run above it has that, or an earlier run has kept it.
async fn stored_account(scope: &Scope, id: &KeptId) -> Result<Option<String>, StoreError> {
    let namespace = &scope.key.namespace;
    let mut above = scope.parent.clone();
    while let Some(parent) = above {
        let key = RunKey { namespace: namespace.clone(), id: parent };
        let Some(run) = scope.with_store(|store| store.run(&key)).await? else { break };
        if let Some(account) = run.session.account_of(id) {
            return Ok(Some(account));
        }
        above = run.parent;
    }
    let kept = scope.with_store(|store| store.kept(namespace)).await?;
    let checkpoints = scope.with_store(|store| store.stored_checkpoints(namespace, false)).await?;
    let mut records = kept.into_iter().chain(checkpoints.into_iter().map(|it| it.record));
    Ok(records.find(|it| it.item.id() == *id).and_then(|it| it.item.provider.account))
}

/// Gives items a deadline before the service takes one of `sandboxes` away. The run then goes on
/// with its files, where a later decision would find none.
pub(super) async fn end_waits_in_time(
    scope: &Scope,
    sandboxes: &[SandboxRef],
    items: &mut [PendingItem],
) {
    for SandboxRef { provider, id } in sandboxes {
        let host = scope.registry.provider(provider).ok().and_then(|it| it.manager.host());
        let Some(host) = host else { continue };
        let longest = retried(scope, "ask when the sandbox ends", || host.longest_wait(id)).await;
        let latest = longest.ok().flatten().and_then(|wait| scope.now().checked_add(wait));
        for item in &mut *items {
            item.deadline = item.deadline.into_iter().chain(latest).min();
        }
    }
}
