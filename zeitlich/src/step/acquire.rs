//! Getting the sandbox that a run works in.
//!
//! Whatever this makes, it makes under the step's key, so a second attempt adopts the first one's.

use super::sandbox::retried;
use super::{Fault, Finished, Scope, caught};
use crate::sandbox::{AnyManager, Capabilities, SandboxOptions, SandboxRequest};
use crate::session::origin::Origin;
use crate::session::{Acquired, ProviderRef, Receipt, Start};
use crate::{Failure, FailureKind, SandboxId};

/// The sandbox, unless it is skipped, and what went wrong after it came to exist.
type Got = (Option<SandboxId>, Option<Failure>);

pub(super) async fn first(
    scope: &Scope,
    start: &Start,
    provider: &ProviderRef,
    origins: &[Origin],
) -> Result<Finished, Fault> {
    let manager = scope.registry.provider(provider)?.manager.as_ref();
    let request = SandboxRequest {
        key: scope.step_key(start.id),
        options: SandboxOptions::clone(&scope.sandbox_options),
    };
    let mut gone = Fault::fatal(FailureKind::SandboxLost, "there is no sandbox to start from");
    for (index, origin) in origins.iter().enumerate() {
        match from(scope, manager, origin, &request, start.interrupted).await {
            Ok((sandbox, failure)) => {
                return Ok(Receipt::Acquired(Acquired { origin: index, sandbox, failure }).into());
            }
            Err(fault) if fault.is_loss() => gone = fault,
            Err(fault) => return Err(fault),
        }
    }
    Err(gone)
}

async fn from(
    scope: &Scope,
    manager: &dyn AnyManager,
    origin: &Origin,
    request: &SandboxRequest,
    interrupted: bool,
) -> Result<Got, Fault> {
    let sandbox = match origin {
        Origin::Skip => return Ok((None, None)),
        Origin::New => return create(scope, manager, request, interrupted).await,
        Origin::Copy(source) => return copy(scope, manager, source, request).await,
        Origin::Take(id) | Origin::Borrow(id) => {
            let can_resume = manager.info().capabilities.contains(Capabilities::RESUME);
            if can_resume && matches!(origin, Origin::Take(_)) {
                retried(scope, "resume the sandbox", || manager.resume(id)).await?;
            }
            retried(scope, "reach the sandbox", || manager.get(id)).await?
        }
        Origin::Fork(source) => {
            retried(scope, "fork the sandbox", || manager.fork(source, request.clone())).await?
        }
        Origin::Restore(snapshot) => {
            let restore = || manager.restore(snapshot, request.clone());
            retried(scope, "restore the sandbox", restore).await?
        }
    };
    Ok((Some(sandbox.id().clone()), None))
}

async fn create(
    scope: &Scope,
    manager: &dyn AnyManager,
    request: &SandboxRequest,
    interrupted: bool,
) -> Result<Got, Fault> {
    const CREATE: &str = "create a sandbox";
    let plan = retried(scope, CREATE, || manager.plan_creation(request.clone(), &scope.run));
    let request = match caught(plan).await {
        Ok(Some(request)) => request,
        // The hook may have answered otherwise before the crash, and then a sandbox exists.
        declined if interrupted => {
            if let Ok(stray) = retried(scope, CREATE, || manager.create(request)).await {
                retried(scope, "destroy a sandbox", || manager.destroy(stray.id())).await?;
            }
            return declined.map(|_| (None, None));
        }
        declined => return declined.map(|_| (None, None)),
    };
    let sandbox = retried(scope, CREATE, || manager.create(&request)).await?;
    let prepare = || manager.prepare(&sandbox, &request, &scope.run);
    let unprepared = caught(retried(scope, "prepare the sandbox", prepare)).await.err();
    Ok((Some(sandbox.id().clone()), unprepared.map(|fault| fault.failure)))
}

async fn copy(
    scope: &Scope,
    manager: &dyn AnyManager,
    source: &SandboxId,
    request: &SandboxRequest,
) -> Result<Got, Fault> {
    const COPY: &str = "copy the sandbox";
    let between =
        SandboxRequest { key: format!("{}-s", request.key), options: SandboxOptions::new() };
    let snapshot = retried(scope, COPY, || manager.snapshot(source, between.clone())).await?;
    let copy = retried(scope, COPY, || manager.restore(&snapshot, request.clone())).await;
    let purpose = format!("delete the temporary snapshot `{}`", snapshot.data);
    let undeleted = retried(scope, &purpose, || manager.delete_snapshot(&snapshot)).await.err();
    Ok((Some(copy?.id().clone()), undeleted.map(|fault| fault.failure)))
}
