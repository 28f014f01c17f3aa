//! Getting the sandbox that a run works in.
//!
//! Whatever this makes, it makes under the step's key, so a second attempt adopts the first one's.

use super::sandbox::{made, retried};
use super::{Fault, Finished, Scope, caught, history};
use crate::sandbox::{AnyManager, Capabilities, Sandbox, SandboxOptions, SandboxRequest};
use crate::session::origin::Origin;
use crate::session::{Acquired, ProviderRef, SandboxRef, Start, StepResult};
use crate::types::{Failure, FailureKind, SandboxId};

pub(super) async fn first(
    scope: &Scope,
    start: &Start,
    provider: &ProviderRef,
    origins: &[Origin],
) -> Result<Finished, Fault> {
    let manager = scope.registry.provider(provider)?.manager.as_ref();
    let options = SandboxOptions::clone(&scope.sandbox_options);
    let request = SandboxRequest::with_key(scope.step_key(start.id), options);
    let mut gone = Fault::fatal(FailureKind::SandboxLost, "there is no sandbox to start from");
    for (index, origin) in origins.iter().enumerate() {
        super::inherited::check_may_start_from(scope, provider, origin).await?;
        match from(scope, provider, origin, &request, start.interrupted).await {
            Ok(got) => {
                let mut writes = Vec::new();
                if let Some(id) = got.sandbox.clone() {
                    let sandbox = SandboxRef { provider: provider.clone(), id };
                    writes.extend(history::list(scope, &sandbox).await);
                }
                let result = StepResult::Acquired(Acquired { origin: index, ..got });
                return Ok(Finished { result, writes });
            }
            Err(fault) if fault.is_loss() => gone = fault,
            Err(fault) if matches!(origin, Origin::Take(_) | Origin::Borrow(_)) => {
                return Err(fault);
            }
            Err(fault) => return failed_creation(scope, manager, &request, fault).await,
        }
    }
    Err(gone)
}

/// A request that failed may have made a sandbox all the same.
async fn failed_creation(
    scope: &Scope,
    manager: &dyn AnyManager,
    request: &SandboxRequest,
    fault: Fault,
) -> Result<Finished, Fault> {
    match retried(scope, "look for the sandbox", || manager.find(&request.key)).await {
        Ok(Some(sandbox)) => {
            let Fault { failure, recoverable } = fault;
            Ok(StepResult::FailedWithSandbox { sandbox, failure, recoverable }.into())
        }
        Ok(None) | Err(_) => Err(fault),
    }
}

async fn from(
    scope: &Scope,
    provider: &ProviderRef,
    origin: &Origin,
    request: &SandboxRequest,
    interrupted: bool,
) -> Result<Acquired, Fault> {
    let manager = scope.registry.provider(provider)?.manager.as_ref();
    let sandbox = match origin {
        Origin::Skip => return Ok(Acquired::default()),
        Origin::New => return create(scope, provider, request, interrupted).await,
        Origin::Copy(source) => return copy(scope, manager, source, request).await,
        // Nothing that can fail follows, so a sandbox that was resumed is always shut down.
        Origin::Take(id) if manager.info().capabilities.contains(Capabilities::RESUME) => {
            retried(scope, "resume the sandbox", || manager.resume(id)).await?;
            return Ok(Acquired { sandbox: Some(id.clone()), ..Acquired::default() });
        }
        Origin::Take(id) | Origin::Borrow(id) => {
            retried(scope, "reach the sandbox", || manager.get(id)).await?
        }
        Origin::Fork(source) => {
            made(scope, "fork the sandbox", request, || manager.fork(source, request.clone()))
                .await?
        }
        Origin::Restore(snapshot) => {
            let restore = || manager.restore(snapshot, request.clone());
            made(scope, "restore the sandbox", request, restore).await?
        }
    };
    Ok(got(&sandbox))
}

fn got(sandbox: &Sandbox) -> Acquired {
    Acquired {
        sandbox: Some(sandbox.id().clone()),
        is_lent: sandbox.is_lent(),
        ..Acquired::default()
    }
}

async fn create(
    scope: &Scope,
    provider: &ProviderRef,
    request: &SandboxRequest,
    interrupted: bool,
) -> Result<Acquired, Fault> {
    const CREATE: &str = "create a sandbox";
    let manager = scope.registry.provider(provider)?.manager.as_ref();
    let skills = &scope.registry.agent(&scope.run.agent)?.sandbox_skills;
    let plan = retried(scope, CREATE, || manager.plan_creation(request.clone(), &scope.run));
    let request = match caught(plan).await {
        Ok(Some(request)) => request,
        // The hook may have answered otherwise before the crash, and then a sandbox exists.
        declined if interrupted => {
            if let Ok(orphan) = retried(scope, CREATE, || manager.create(request)).await {
                retried(scope, "destroy a sandbox", || manager.destroy(orphan.id())).await?;
            }
            return declined.map(|_| Acquired::default());
        }
        declined => return declined.map(|_| Acquired::default()),
    };
    let sandbox = made(scope, CREATE, &request, || manager.create(&request)).await?;
    let sandbox = sandbox.with_job_owner(scope.job_owner());
    let prepare = || async {
        skills.place(&sandbox).await?;
        manager.prepare(&sandbox, &request, &scope.run).await
    };
    let new = vec![SandboxRef { provider: provider.clone(), id: sandbox.id().clone() }];
    let prepared = caught(retried(scope, "prepare the sandbox", prepare));
    let unprepared = scope.renewals.during(&scope.registry, new, prepared).await.err();
    Ok(Acquired { failure: unprepared.map(|fault| fault.failure), ..got(&sandbox) })
}

async fn copy(
    scope: &Scope,
    manager: &dyn AnyManager,
    source: &SandboxId,
    request: &SandboxRequest,
) -> Result<Acquired, Fault> {
    const COPY: &str = "copy the sandbox";
    let between = SandboxRequest::with_key(format!("{}-s", request.key), SandboxOptions::new());
    let snapshot =
        made(scope, COPY, &between, || manager.snapshot(source, between.clone())).await?;
    let fault =
        match made(scope, COPY, request, || manager.restore(&snapshot, request.clone())).await {
            Ok(copy) => return Ok(Acquired { temporary: Some(snapshot), ..got(&copy) }),
            Err(fault) => fault,
        };
    let purpose = format!("delete the temporary snapshot `{}`", snapshot.data);
    let Err(leak) = retried(scope, &purpose, || manager.delete_snapshot(&snapshot)).await else {
        return Err(fault);
    };
    let message = format!("{}; {}", fault.failure, leak.failure);
    Err(Fault { failure: Failure::new(FailureKind::Sandbox, message), ..fault })
}
