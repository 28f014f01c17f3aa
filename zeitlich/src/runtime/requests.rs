//! Removing what providers made for requests whose answers no run has.

use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

use super::kept::KeptEntry;
use super::{Pruned, Runtime};
use crate::error::Error;
use crate::execution::registry::Provider;
use crate::sandbox::{
    JobOwner, Notes, SandboxError, SandboxErrorKind, SandboxOptions, SandboxRequest,
};
use crate::session::{KeptId, ResourceKind};
use crate::store::KeptRecord;
use crate::types::{Asks, Capabilities, OpenRequest};
use crate::util::sync::lock;

/// How long a provider's search may lack what it has made.
const SEARCH_LAG: Duration = Duration::from_mins(10);
/// How long a frozen process is expected to wake and send a request again.
const LONGEST_FREEZE: Duration = Duration::from_hours(7 * 24);

const LONGEST_CALL: Duration = Duration::from_mins(10);

impl Runtime {
    /// Removes what providers made for [requests](crate::Kept::Request) whose answers were lost,
    /// and what a frozen process made after its run was taken over.
    ///
    /// [`prune`](Self::prune) and [`resume_all`](Self::resume_all) do this by themselves.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// for (kept, error) in runtime.close_requests().await?.failures {
    ///     eprintln!("{} stays: {error}", kept.id);
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn close_requests(&self) -> Result<Pruned, Error> {
        let mut pruned = Pruned::default();
        self.close_requests_among(|_| true, false, &mut pruned).await?;
        Ok(pruned)
    }

    pub(super) async fn close_requests_among(
        &self,
        among: impl Fn(&KeptRecord) -> bool,
        dry_run: bool,
        pruned: &mut Pruned,
    ) -> Result<(), Error> {
        let mut records = self.store.kept(&self.namespace).await?;
        records.retain(|record| record.item.kept.request().is_some() && among(record));
        if records.is_empty() {
            return Ok(());
        }
        // A copy may be using the snapshot that it was made from.
        records.sort_by_key(|it| it.item.kept.request().is_some_and(is_for_snapshot));
        // Read afterwards, since one commit lists a request and what it gave.
        let (in_use, wanted) = (self.needs_of_open_runs().await?, self.kept_ids().await?);
        for record in records {
            let Some(request) = record.item.kept.request() else { continue };
            // To send it again could wake and pause a source that a run works in.
            if let Asks::Fork(source) | Asks::Snapshot(source) = &request.asks
                && in_use.contains_key(&KeptId::of_sandbox(&record.item.provider.id, source))
            {
                continue;
            }
            let is_listed = request.is_listed;
            let closed = if dry_run {
                Ok(is_listed)
            } else if request.answer.as_ref().is_some_and(|answer| wanted.contains(answer)) {
                // Sent again, it gives the same.
                self.forget_request_if(&record, self.is_older(&record, LONGEST_FREEZE)).await?;
                continue;
            } else {
                self.close_request(&record, request).await
            };
            let info = KeptEntry::new(record, None, Vec::new()).info;
            match closed {
                Ok(true) => pruned.kept.push(info),
                Ok(false) => {}
                Err(error @ Error::Store(_)) => return Err(error),
                Err(Error::Sandbox(error)) if error.kind() == SandboxErrorKind::InUse => {}
                Err(error) if is_listed => pruned.failures.push((info, error)),
                Err(error) => tracing::debug!(%error, "cannot look for what a request has made"),
            }
        }
        Ok(())
    }

    /// Says whether it removed something, or took a listed request off the list.
    pub(super) async fn close_request(
        &self,
        record: &KeptRecord,
        request: &OpenRequest,
    ) -> Result<bool, Error> {
        self.check_may_remove(record).await?;
        let is_due = request.is_listed || self.is_older(record, LONGEST_FREEZE);
        let provider = self.provider_of(record).await?;
        // A service may give a fork its source's key, and a run may have forked what it was given.
        let can_fork = provider.manager.info().capabilities.contains(Capabilities::FORK);
        if request.answer.is_some() && can_fork && provider.manager.host().is_some() {
            return self.forget_request_if(record, is_due).await.map(|()| false);
        }
        let made = match contained(made_for(&provider, record, request, is_due)).await {
            // What it was to be made from is gone, so it can only be looked for.
            Err(error) if error.is_gone() && self.is_older(record, SEARCH_LAG) => None,
            Err(error) if error.is_gone() => return Ok(false),
            Err(error) if !request.is_listed && is_due && !is_transient(&error) => None,
            made => made?,
        };
        if let Some(made) = &made {
            let (run, root) = (record.run.clone(), record.run.clone());
            let run = JobOwner { run, root, depth: 0, taken_over: CancellationToken::new() };
            contained(provider.remove(made, None, Some(&run))).await?;
        }
        self.forget_request_if(record, is_due).await?;
        // What a repeated request made for an unlisted one is nobody's concern.
        Ok(request.is_listed || made.is_some() && !is_due)
    }

    async fn forget_request_if(&self, record: &KeptRecord, is_due: bool) -> Result<(), Error> {
        if is_due {
            self.store.forget_kept(&self.namespace, &record.item.id()).await?;
        }
        Ok(())
    }

    fn is_older(&self, record: &KeptRecord, age: Duration) -> bool {
        self.now().duration_since(record.at).is_ok_and(|passed| passed >= age)
    }

    async fn kept_ids(&self) -> Result<BTreeSet<String>, Error> {
        let kept = self.store.kept(&self.namespace).await?;
        let checkpoints = self.store.stored_checkpoints(&self.namespace, false).await?;
        let records = kept.iter().chain(checkpoints.iter().map(|it| &it.record));
        Ok(records.map(|record| record.item.id().0).collect())
    }
}

/// A provider that panics or hangs fails one request, and not the call that came across it.
async fn contained<T>(
    work: impl Future<Output = Result<T, SandboxError>>,
) -> Result<T, SandboxError> {
    match tokio::time::timeout(LONGEST_CALL, AssertUnwindSafe(work).catch_unwind()).await {
        Ok(Ok(done)) => done,
        Ok(Err(_)) => Err(SandboxError::other("the provider panicked; see the program's output")),
        Err(_) => Err(SandboxError::transient(format!("the provider took over {LONGEST_CALL:?}"))),
    }
}

fn is_for_snapshot(request: &OpenRequest) -> bool {
    matches!(request.asks, Asks::Snapshot(_))
}

fn is_transient(error: &SandboxError) -> bool {
    error.kind() == SandboxErrorKind::Transient
}

/// What the provider has under the request's key.
///
/// A search may lag, and not every provider has one. But each answers a repeated request with what
/// it has made for it, or else makes that now, so that there is one thing to remove either way.
async fn made_for(
    provider: &Provider,
    record: &KeptRecord,
    open: &OpenRequest,
    may_repeat: bool,
) -> Result<Option<ResourceKind>, SandboxError> {
    let manager = &provider.manager;
    if !is_for_snapshot(open)
        && let Some(id) = manager.find(&open.key).await?
    {
        return Ok(Some(ResourceKind::sandbox(&id)));
    }
    if !may_repeat {
        return Ok(None);
    }
    if provider.is_other_account(record.item.provider.account.as_deref()).await {
        return Err(provider.not_found_here(format_args!("the request `{}`", open.key)));
    }
    let request = SandboxRequest::with_key(open.key.clone(), SandboxOptions::new());
    *lock(&request.notes) = Notes { made: None, clue: open.clue.clone(), is_for_removal: true };
    let made = match &open.asks {
        Asks::Create => manager.create_without_hook(request.clone()).await,
        Asks::Fork(source) => manager.fork(source, request.clone()).await,
        Asks::Restore(snapshot) => manager.restore(snapshot, request.clone()).await,
        Asks::Snapshot(source) => {
            return Ok(Some(ResourceKind::snapshot(&manager.snapshot(source, request).await?)));
        }
    };
    let id = match made {
        Ok(sandbox) => sandbox.id().clone(),
        Err(error) => manager.made_for(&request).await.ok().flatten().ok_or(error)?,
    };
    Ok(Some(ResourceKind::sandbox(&id)))
}
