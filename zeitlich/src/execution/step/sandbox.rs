//! The steps that are one operation on a sandbox or a snapshot.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::{Fault, Finished, Scope};
use crate::sandbox::{Sandbox, SandboxError, SandboxErrorKind, SandboxOptions, SandboxRequest};
use crate::session::{
    KeptResource, Purpose, ResourceKind, SandboxRef, SandboxResource, Start, StepResult,
};
use crate::store::{KeptRecord, Write};
use crate::types::retry::Retry;
use crate::types::{Failure, FailureKind, Kept};

/// These steps cannot be cancelled, so one that hangs would hold its run for ever.
const LONGEST_ATTEMPT: Duration = Duration::from_secs(1800);
/// How long a run that was cancelled waits for the checkpoint of its last turn.
const LAST_CHECKPOINT: Duration = Duration::from_millis(500);

pub(super) async fn get(scope: &Scope, sandbox: &SandboxRef) -> Result<Sandbox, Fault> {
    let manager = &scope.registry.provider(&sandbox.provider)?.manager;
    let live = retried(scope, "reach the sandbox", || manager.get(&sandbox.id)).await?;
    Ok(live
        .for_run(scope.run.clone())
        .with_job_owner(scope.job_owner())
        .with_skills(scope.registry.agent(&scope.run.agent)?.sandbox_skills.clone()))
}

pub(super) async fn snapshot(
    scope: &Scope,
    start: &Start,
    sandbox: &SandboxRef,
    purpose: Purpose,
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
    let taken = tokio::select! {
        biased;
        taken = made(scope, "snapshot the sandbox", &request, take) => taken,
        never = tell_of_cancel => never,
    };
    let snapshot = match taken {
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
    retried(scope, "pause the sandbox", || manager.pause(&sandbox.id)).await?;
    Ok(StepResult::Done.into())
}

pub(super) async fn resume(scope: &Scope, sandbox: &SandboxRef) -> Result<Finished, Fault> {
    let manager = &scope.registry.provider(&sandbox.provider)?.manager;
    retried(scope, "resume the sandbox", || manager.resume(&sandbox.id)).await?;
    Ok(StepResult::Done.into())
}

pub(super) async fn remove(scope: &Scope, resource: &SandboxResource) -> Result<Finished, Fault> {
    let provider = scope.registry.provider(&resource.provider)?;
    let purpose = match resource.item {
        ResourceKind::Sandbox { .. } => "destroy a sandbox",
        ResourceKind::Snapshot { .. } => "delete a snapshot",
    };
    let run = scope.job_owner();
    match attempts(scope, purpose, || provider.remove(&resource.item, Some(&run))).await {
        Ok(()) => Ok(StepResult::Done.into()),
        Err(error) if error.kind() == SandboxErrorKind::InUse => Ok(StepResult::InUse.into()),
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
    let attempt = || {
        let answer = tokio::time::timeout(LONGEST_ATTEMPT, operation());
        let hung =
            |_| Err(SandboxError::transient(format_args!("no answer came in {LONGEST_ATTEMPT:?}")));
        async move { answer.await.unwrap_or_else(hung) }
    };
    let judge = |error: &SandboxError, _| {
        Retry::when(error.kind() == SandboxErrorKind::Transient, error.retry_after)
    };
    let tell = |error: &SandboxError, wait| scope.emit_retry(fault(purpose, error).failure, wait);
    scope.retry_policy(None).run(None, attempt, judge, tell).await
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
