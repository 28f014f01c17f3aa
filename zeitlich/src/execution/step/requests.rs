//! What a step has asked providers to make, so that a lost answer leaks nothing.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::TryFutureExt;

use super::provider_retry::retried;
use super::{Fault, Finished, Scope};
use crate::sandbox::{Sandbox, SandboxError, SandboxErrorKind, SandboxRequest};
use crate::session::origin::Origin;
use crate::session::{KeptId, KeptResource, ProviderRef, Step, StepId};
use crate::store::{KeptRecord, Write};
use crate::types::{Asks, Kept, OpenRequest, SandboxSnapshot};
use crate::util::sync::lock;

/// What a provider answers a request with.
pub(super) trait Made {
    /// None if it has made nothing.
    fn kept_id(&self, provider: &str) -> Option<KeptId>;
}

impl Made for Sandbox {
    fn kept_id(&self, provider: &str) -> Option<KeptId> {
        Some(KeptId::of_sandbox(provider, self.id()))
    }
}

impl Made for SandboxSnapshot {
    fn kept_id(&self, _: &str) -> Option<KeptId> {
        Some(KeptId::of_snapshot(self))
    }
}

impl<T: Made> Made for Option<T> {
    fn kept_id(&self, provider: &str) -> Option<KeptId> {
        self.as_ref()?.kept_id(provider)
    }
}

/// The requests of one attempt at a step, one for each key.
#[derive(Default)]
pub(super) struct Requests(Mutex<Vec<OpenRequest>>);

impl Requests {
    /// [`retried`], for an operation that makes something under the key of `request`.
    pub(super) async fn make<T: Made, F: Future<Output = Result<T, SandboxError>>>(
        &self,
        scope: &Scope,
        provider: &ProviderRef,
        (request, asks): (&SandboxRequest, Asks),
        mut operation: impl FnMut() -> F,
    ) -> Result<T, Fault> {
        let purpose = match asks {
            Asks::Create => "create a sandbox",
            Asks::Fork(_) => "fork the sandbox",
            Asks::Restore(_) => "restore the sandbox",
            Asks::Snapshot(_) => "snapshot the sandbox",
        };
        let key = &request.key;
        let was_lost = AtomicBool::new(self.take(key).is_some_and(|earlier| earlier.is_listed));
        lock(&request.notes).made = None;
        // It stays like this if the provider panics.
        lock(&self.0).push(OpenRequest::new(key.clone(), asks));
        // An attempt that hangs is dropped, so each counts as lost until it has been refused.
        let attempt = || {
            let (was_lost, before) = (&was_lost, was_lost.swap(true, Ordering::Relaxed));
            let answered = move || was_lost.store(before, Ordering::Relaxed);
            operation().inspect_ok(move |_| answered()).inspect_err(move |error| {
                if error.kind() != SandboxErrorKind::Transient {
                    answered();
                }
            })
        };
        let made = retried(scope, purpose, attempt).await;
        let answer = made.as_ref().ok().and_then(|it| it.kept_id(&provider.id));
        let is_listed = was_lost.into_inner();
        let is_void = answer.is_none() && made.as_ref().err().is_none_or(Fault::is_loss);
        if let Some(open) = self.take(key).filter(|_| is_listed || !is_void) {
            let (answer, clue) = (answer.map(|it| it.0), lock(&request.notes).clue.clone());
            lock(&self.0).push(OpenRequest { is_listed, answer, clue, ..open });
        }
        made
    }

    /// Says what the session gets of what was made under a key. None leaves it to the list.
    pub(super) fn set_answer(&self, key: &str, answer: Option<KeptId>) {
        if let Some(open) = self.take(key) {
            let answer = answer.map(|it| it.0);
            lock(&self.0).push(OpenRequest { is_listed: true, answer, ..open });
        }
    }

    fn take(&self, key: &str) -> Option<OpenRequest> {
        lock(&self.0).extract_if(.., |it| it.key == key).next()
    }

    /// Adds them to the step's writes, where [`take_requests`] finds them.
    pub(super) async fn report(self, scope: &Scope, step: &Step, finished: &mut Finished) {
        let requests = std::mem::take(&mut *lock(&self.0));
        let Some(provider) = provider_of(step).filter(|_| !requests.is_empty()) else { return };
        let Ok(registered) = scope.registry.provider(provider) else { return };
        let provider = ProviderRef { account: registered.account().await, ..provider.clone() };
        finished.writes.extend(requests.into_iter().map(|request| {
            Write::Keep(KeptRecord::new(entry(scope, &provider, request), &scope.run, &[]).into())
        }));
    }
}

/// Takes a step's requests out of its writes, since they go through its session. Those that an
/// interrupted attempt may have sent are added.
pub(crate) fn take_requests(
    scope: &Scope,
    (id, step): (StepId, &Step),
    was_interrupted: bool,
    finished: &mut Finished,
) -> Vec<KeptResource> {
    let Some(provider) = provider_of(step) else { return Vec::new() };
    let mut requests = Vec::new();
    finished.writes.retain(|write| match write {
        Write::Keep(record) if record.item.kept.request().is_some() => {
            requests.push(record.item.clone());
            false
        }
        _ => true,
    });
    if was_interrupted {
        for request in planned(&scope.step_key(id), step) {
            let planned = entry(scope, provider, request);
            if requests.iter().all(|sent| sent.id() != planned.id()) {
                requests.push(planned);
            }
        }
    }
    requests
}

/// The key of the snapshot by way of which the step with this key copies a sandbox.
pub(super) fn temporary_key(key: &str) -> String {
    format!("{key}-s")
}

/// What a step asks for first.
fn planned(key: &str, step: &Step) -> Vec<OpenRequest> {
    let open = |asks| OpenRequest::new(key.to_owned(), asks);
    let of_origin = |origin: &Origin| match origin {
        Origin::Take(_) | Origin::Borrow(_) | Origin::Skip => None,
        Origin::New => Some(vec![open(Asks::Create)]),
        Origin::Fork(source) => Some(vec![open(Asks::Fork(source.clone()))]),
        Origin::Restore(snapshot) => Some(vec![open(Asks::Restore(snapshot.clone().into()))]),
        // Without the snapshot, only the key leads to the copy.
        Origin::Copy(source) => Some(vec![
            open(Asks::Create),
            OpenRequest::new(temporary_key(key), Asks::Snapshot(source.clone())),
        ]),
    };
    match step {
        Step::Acquire { origins, .. } => origins.iter().find_map(of_origin).unwrap_or_default(),
        Step::Snapshot { sandbox, .. } => vec![open(Asks::Snapshot(sandbox.id.clone()))],
        _ => Vec::new(),
    }
}

/// None for a step that makes nothing.
fn provider_of(step: &Step) -> Option<&ProviderRef> {
    match step {
        Step::Acquire { provider, .. } => Some(provider),
        Step::Snapshot { sandbox, .. } => Some(&sandbox.provider),
        _ => None,
    }
}

fn entry(scope: &Scope, provider: &ProviderRef, request: OpenRequest) -> KeptResource {
    let agent = scope.run.agent.clone();
    let kept = Kept::Request { agent, provider: provider.id.clone(), request };
    KeptResource::new(kept, provider.clone())
}
