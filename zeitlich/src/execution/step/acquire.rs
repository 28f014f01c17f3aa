//! Getting the sandbox that a run works in.
//!
//! Whatever this makes, it makes under the step's key, so a second attempt adopts the first one's.

use super::provider_retry::retried;
use super::requests::temporary_key;
use super::{Fault, Finished, Requests, Scope, caught, history, hosting};
use crate::sandbox::{Capabilities, Sandbox, SandboxOptions, SandboxRequest};
use crate::session::origin::Origin;
use crate::session::{Acquired, KeptId, ProviderRef, ResourceKind, SandboxRef, Start, StepResult};
use crate::types::{Asks, FailureKind, SandboxId};

pub(super) async fn first(
    scope: &Scope,
    start: &Start,
    provider: &ProviderRef,
    origins: &[Origin],
    requests: &Requests,
) -> Result<Finished, Fault> {
    let registered = scope.registry.provider(provider)?;
    let options = SandboxOptions::clone(&scope.sandbox_options);
    let request = SandboxRequest::with_key(scope.step_key(start.id), options);
    let mut gone = Fault::fatal(FailureKind::SandboxLost, "there is no sandbox to start from");
    for (index, origin) in origins.iter().enumerate() {
        super::inherited::check_may_start_from(scope, provider, origin).await?;
        let mut got = from(scope, provider, origin, &request, requests, start.interrupted).await;
        if let Some(source) = source_of(origin) {
            got = hosting::check_loss(scope, provider, source, got).await;
        }
        match got {
            Ok(got) => {
                let mut writes = Vec::new();
                if let Some(id) = got.sandbox.clone() {
                    let sandbox = SandboxRef { provider: provider.clone(), id };
                    writes.extend(history::list(scope, &sandbox).await);
                }
                let account = registered.account().await;
                let result = StepResult::Acquired(Acquired { origin: index, account, ..got });
                return Ok(Finished { result, writes });
            }
            Err(fault) if fault.is_loss() => gone = fault,
            Err(fault) if matches!(origin, Origin::Take(_) | Origin::Borrow(_)) => {
                return Err(fault);
            }
            Err(fault) => return failed_creation(scope, provider, &request, requests, fault).await,
        }
    }
    Err(gone)
}

fn source_of(origin: &Origin) -> Option<ResourceKind> {
    match origin {
        Origin::Take(id) | Origin::Borrow(id) | Origin::Fork(id) | Origin::Copy(id) => {
            Some(ResourceKind::sandbox(id))
        }
        Origin::Restore(snapshot) => Some(ResourceKind::snapshot(snapshot)),
        Origin::New | Origin::Skip => None,
    }
}

/// A request that failed may have made a sandbox all the same.
async fn failed_creation(
    scope: &Scope,
    provider: &ProviderRef,
    request: &SandboxRequest,
    requests: &Requests,
    fault: Fault,
) -> Result<Finished, Fault> {
    let manager = scope.registry.provider(provider)?.manager.as_ref();
    match retried(scope, "look for the sandbox", || manager.made_for(request)).await {
        Ok(Some(sandbox)) => {
            requests.set_answer(&request.key, Some(KeptId::of_sandbox(&provider.id, &sandbox)));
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
    requests: &Requests,
    interrupted: bool,
) -> Result<Acquired, Fault> {
    let manager = scope.registry.provider(provider)?.manager.as_ref();
    let sandbox = match origin {
        Origin::Skip => return Ok(Acquired::default()),
        Origin::New => return create(scope, provider, request, requests, interrupted).await,
        Origin::Copy(source) => return copy(scope, provider, source, request, requests).await,
        // Nothing that can fail follows, so a sandbox that was resumed is always shut down.
        Origin::Take(id) if manager.info().capabilities.contains(Capabilities::RESUME) => {
            retried(scope, "resume the sandbox", || manager.resume(id)).await?;
            return Ok(Acquired { sandbox: Some(id.clone()), ..Acquired::default() });
        }
        Origin::Take(id) | Origin::Borrow(id) => {
            retried(scope, "reach the sandbox", || manager.get(id)).await?
        }
        Origin::Fork(source) => {
            let asked = (request, Asks::Fork(source.clone()));
            requests.make(scope, provider, asked, || manager.fork(source, request.clone())).await?
        }
        Origin::Restore(snapshot) => {
            let restore = || manager.restore(snapshot, request.clone());
            requests
                .make(scope, provider, (request, Asks::Restore(snapshot.clone().into())), restore)
                .await?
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
    requests: &Requests,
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
            let create = || manager.create(request);
            if let Ok(orphan) =
                requests.make(scope, provider, (request, Asks::Create), create).await
            {
                retried(scope, "destroy a sandbox", || manager.destroy(orphan.id()))
                    .await
                    .inspect_err(|_| requests.set_answer(&request.key, None))?;
            }
            return declined.map(|_| Acquired::default());
        }
        declined => return declined.map(|_| Acquired::default()),
    };
    // The hook has just given them. A second attempt in this process keeps the first one's.
    let _ = scope.default_env.set(request.default_env.clone());
    let create = || manager.create(&request);
    let sandbox = requests.make(scope, provider, (&request, Asks::Create), create).await?;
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
    provider: &ProviderRef,
    source: &SandboxId,
    request: &SandboxRequest,
    requests: &Requests,
) -> Result<Acquired, Fault> {
    let manager = scope.registry.provider(provider)?.manager.as_ref();
    let between = SandboxRequest::with_key(temporary_key(&request.key), SandboxOptions::new());
    let take = || manager.snapshot(source, between.clone());
    let snapshot =
        requests.make(scope, provider, (&between, Asks::Snapshot(source.clone())), take).await?;
    let asked = (request, Asks::Restore(snapshot.clone().into()));
    let restore = || manager.restore(&snapshot, request.clone());
    let fault = match requests.make(scope, provider, asked, restore).await {
        Ok(copy) => return Ok(Acquired { temporary: Some(snapshot), ..got(&copy) }),
        Err(fault) => fault,
    };
    let delete = || manager.delete_snapshot(&snapshot);
    if retried(scope, "delete the temporary snapshot", delete).await.is_err() {
        requests.set_answer(&between.key, None);
    }
    Err(fault)
}
