//! The steps that are one operation on a sandbox or a snapshot.

use super::{Fault, Finished, Scope};
use crate::sandbox::{Sandbox, SandboxError, SandboxErrorKind, SandboxOptions, SandboxRequest};
use crate::session::{Asset, Item, Keepsake, Purpose, Receipt, SandboxRef, StepId};
use crate::store::{KeptRecord, Write};
use crate::{Failure, FailureKind, Kept};

/// These steps cannot be cancelled, so one that hangs would hold its run for ever.
const LONGEST_ATTEMPT: std::time::Duration = std::time::Duration::from_secs(1800);

pub(super) async fn get(scope: &Scope, sandbox: &SandboxRef) -> Result<Sandbox, Fault> {
    let manager = &scope.registry.provider(&sandbox.provider)?.manager;
    let live = retried(scope, "reach the sandbox", || manager.get(&sandbox.id)).await?;
    Ok(live
        .for_run(scope.run.clone())
        .with_skills(scope.registry.agent(&scope.run.agent)?.sandbox_skills.clone()))
}

pub(super) async fn snapshot(
    scope: &Scope,
    step: StepId,
    sandbox: &SandboxRef,
    purpose: Purpose,
) -> Result<Finished, Fault> {
    let manager = &scope.registry.provider(&sandbox.provider)?.manager;
    let request = SandboxRequest { key: scope.step_key(step), options: SandboxOptions::new() };
    let take = || manager.snapshot(&sandbox.id, request.clone());
    let snapshot = match (made(scope, "snapshot the sandbox", &request, take).await, purpose) {
        // Or a fork from here would get an older turn's files. A lost sandbox does go back to those.
        (Err(fault), Purpose::ThreadCheckpoint { position, .. }) if !fault.is_loss() => {
            let writes = vec![Write::Checkpoint { position, taken: None }];
            return Ok(Finished { writes, ..fault.into() });
        }
        (taken, _) => taken?,
    };
    let mut writes = Vec::new();
    if let Purpose::ThreadCheckpoint { position, turn } = purpose {
        let kept =
            Kept::Checkpoint { agent: scope.run.agent.clone(), turn, snapshot: snapshot.clone() };
        let record =
            KeptRecord::new(Keepsake { kept, provider: sandbox.provider.clone() }, &scope.run);
        writes.push(Write::Checkpoint { position, taken: Some(record.into()) });
    }
    Ok(Finished { receipt: Receipt::Snapshot(snapshot), writes })
}

pub(super) async fn pause(scope: &Scope, sandbox: &SandboxRef) -> Result<Finished, Fault> {
    let manager = &scope.registry.provider(&sandbox.provider)?.manager;
    retried(scope, "pause the sandbox", || manager.pause(&sandbox.id)).await?;
    Ok(Receipt::Done.into())
}

pub(super) async fn resume(scope: &Scope, sandbox: &SandboxRef) -> Result<Finished, Fault> {
    let manager = &scope.registry.provider(&sandbox.provider)?.manager;
    retried(scope, "resume the sandbox", || manager.resume(&sandbox.id)).await?;
    Ok(Receipt::Done.into())
}

pub(super) async fn remove(scope: &Scope, asset: &Asset) -> Result<Finished, Fault> {
    let provider = scope.registry.provider(&asset.provider)?;
    let purpose = match asset.item {
        Item::Sandbox { .. } => "destroy a sandbox",
        Item::Snapshot { .. } => "delete a snapshot",
    };
    match attempts(scope, purpose, || provider.remove(&asset.item)).await {
        Ok(()) => Ok(Receipt::Done.into()),
        Err(error) if error.kind() == SandboxErrorKind::InUse => Ok(Receipt::InUse.into()),
        Err(error) => Err(fault(purpose, &error)),
    }
}

/// Tries an operation until it works, fails for good or has spent its retries.
pub(super) async fn retried<T, F: Future<Output = Result<T, SandboxError>>>(
    scope: &Scope,
    purpose: &str,
    operation: impl FnMut() -> F,
) -> Result<T, Fault> {
    attempts(scope, purpose, operation).await.map_err(|error| fault(purpose, &error))
}

/// [`retried`], for an operation that makes something. If every answer is lost, only the request's
/// key can lead a person to it.
pub(super) async fn made<T, F: Future<Output = Result<T, SandboxError>>>(
    scope: &Scope,
    purpose: &str,
    SandboxRequest { key, .. }: &SandboxRequest,
    operation: impl FnMut() -> F,
) -> Result<T, Fault> {
    attempts(scope, purpose, operation).await.map_err(|mut error| {
        if error.kind() == SandboxErrorKind::Transient {
            let message =
                format!("{error}; if the provider did so after all, it has the key `{key}`");
            error = SandboxError::transient(message);
        }
        fault(purpose, &error)
    })
}

async fn attempts<T, F: Future<Output = Result<T, SandboxError>>>(
    scope: &Scope,
    purpose: &str,
    mut operation: impl FnMut() -> F,
) -> Result<T, SandboxError> {
    let mut failed = 0;
    loop {
        let hung =
            |_| Err(SandboxError::transient(format_args!("no answer came in {LONGEST_ATTEMPT:?}")));
        let error =
            match tokio::time::timeout(LONGEST_ATTEMPT, operation()).await.unwrap_or_else(hung) {
                Err(error) if error.kind() == SandboxErrorKind::Transient => error,
                settled => return settled,
            };
        failed += 1;
        if !scope.back_off(None, failed, fault(purpose, &error).failure, None).await {
            return Err(error);
        }
    }
}

fn fault(purpose: &str, error: &SandboxError) -> Fault {
    let message = format!("cannot {purpose}: {error}");
    match error.kind() {
        SandboxErrorKind::Transient | SandboxErrorKind::Configuration => {
            Failure::new(FailureKind::Sandbox, message).into()
        }
        SandboxErrorKind::Gone => Fault::fatal(FailureKind::SandboxLost, message),
        _ => Fault::fatal(FailureKind::Sandbox, message),
    }
}
