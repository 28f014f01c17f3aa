//! The steps that are one operation on a sandbox or a snapshot.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::provider_retry::{attempts, fault, retried};
use super::{Fault, Finished, Requests, Scope, caught, hosting};
use crate::sandbox::{Sandbox, SandboxError, SandboxErrorKind, SandboxOptions, SandboxRequest};
use crate::session::{
    KeptResource, Purpose, ResourceKind, SandboxRef, SandboxResource, Start, StepResult,
};
use crate::store::{KeptRecord, Write};
use crate::types::{Asks, Kept};

/// How long a run that was cancelled waits for the checkpoint of its last turn.
const LAST_CHECKPOINT: Duration = Duration::from_millis(500);

pub(super) async fn get(scope: &Scope, sandbox: &SandboxRef) -> Result<Sandbox, Fault> {
    let manager = &scope.registry.provider(&sandbox.provider)?.manager;
    let live = retried_on(scope, sandbox, "reach the sandbox", || manager.get(&sandbox.id)).await?;
    let ask = || {
        caught(retried(scope, "get the sandbox's variables", || manager.default_env(&scope.run)))
    };
    Ok(live
        .with_default_env(scope.default_env.get_or_try_init(ask).await?)
        .for_run(scope.run.clone())
        .with_job_owner(scope.job_owner())
        .with_skills(scope.registry.agent(&scope.run.agent)?.sandbox_skills.clone()))
}

pub(super) async fn snapshot(
    scope: &Scope,
    start: &Start,
    sandbox: &SandboxRef,
    purpose: Purpose,
    requests: &Requests,
    cancel: &CancellationToken,
) -> Result<Finished, Fault> {
    let manager = &scope.registry.provider(&sandbox.provider)?.manager;
    let request = SandboxRequest::with_key(scope.step_key(start.id), SandboxOptions::new());
    let take = || async {
        match manager.snapshot(&sandbox.id, request.clone()).await {
            Err(error) if error.kind() == SandboxErrorKind::Cancelled && request.is_cancelled() => {
                Ok(None)
            }
            taken => taken.map(Some),
        }
    };
    // The step still waits for the provider, which alone knows whether it has made anything.
    let tell_of_cancel = async {
        cancel.cancelled().await;
        if start.cancelled {
            tokio::time::sleep(LAST_CHECKPOINT).await;
        }
        request.cancellation.cancel();
        std::future::pending().await
    };
    let asked = (&request, Asks::Snapshot(sandbox.id.clone()));
    let taken = tokio::select! {
        biased;
        taken = requests.make(scope, &sandbox.provider, asked, take) => taken,
        never = tell_of_cancel => never,
    };
    let snapshot = match checked(scope, sandbox, taken).await {
        Ok(Some(snapshot)) => snapshot,
        // A lost sandbox goes back to the last checkpoint.
        Err(fault) if fault.is_loss() => return Err(fault),
        Ok(None) => return Ok(without_checkpoint(StepResult::Done.into(), purpose)),
        Err(fault) => return Ok(without_checkpoint(fault.into(), purpose)),
    };
    let mut writes = Vec::new();
    if let Purpose::ThreadCheckpoint { position, turn } = purpose {
        let kept =
            Kept::Checkpoint { agent: scope.run.agent.clone(), turn, snapshot: snapshot.clone() };
        let record = KeptRecord::new(
            KeptResource::new(kept, sandbox.provider.clone()),
            &scope.run,
            &scope.registry.setting_labels,
        );
        writes.push(Write::Checkpoint { position, taken: Some(record.into()) });
    }
    Ok(Finished { result: StepResult::Snapshot(snapshot), writes })
}

/// Records that a turn has no checkpoint, or a fork from there would get an older turn's files.
fn without_checkpoint(mut finished: Finished, purpose: Purpose) -> Finished {
    if let Purpose::ThreadCheckpoint { position, .. } = purpose {
        finished.writes.push(Write::Checkpoint { position, taken: None });
    }
    finished
}

pub(super) async fn pause(scope: &Scope, sandbox: &SandboxRef) -> Result<Finished, Fault> {
    let manager = &scope.registry.provider(&sandbox.provider)?.manager;
    retried_on(scope, sandbox, "pause the sandbox", || manager.pause(&sandbox.id)).await?;
    Ok(StepResult::Done.into())
}

pub(super) async fn resume(scope: &Scope, sandbox: &SandboxRef) -> Result<Finished, Fault> {
    let manager = &scope.registry.provider(&sandbox.provider)?.manager;
    retried_on(scope, sandbox, "resume the sandbox", || manager.resume(&sandbox.id)).await?;
    Ok(StepResult::Done.into())
}

pub(super) async fn remove(scope: &Scope, resource: &SandboxResource) -> Result<Finished, Fault> {
    let provider = scope.registry.provider(&resource.provider)?;
    let purpose = match resource.item {
        ResourceKind::Sandbox { .. } => "destroy a sandbox",
        ResourceKind::Snapshot { .. } => "delete a snapshot",
    };
    let (run, account) = (scope.job_owner(), resource.provider.account.as_deref());
    match attempts(scope, purpose, || provider.remove(&resource.item, account, Some(&run))).await {
        Ok(()) => Ok(StepResult::Done.into()),
        Err(error) if error.kind() == SandboxErrorKind::InUse => Ok(StepResult::InUse.into()),
        Err(error) => Err(fault(purpose, &error)),
    }
}

/// [`retried`], for an operation on a sandbox that the run has.
async fn retried_on<T, F: Future<Output = Result<T, SandboxError>>>(
    scope: &Scope,
    sandbox: &SandboxRef,
    purpose: &str,
    operation: impl FnMut() -> F,
) -> Result<T, Fault> {
    checked(scope, sandbox, retried(scope, purpose, operation).await).await
}

async fn checked<T>(
    scope: &Scope,
    SandboxRef { provider, id }: &SandboxRef,
    result: Result<T, Fault>,
) -> Result<T, Fault> {
    Box::pin(hosting::check_loss(scope, provider, ResourceKind::sandbox(id), result)).await
}
