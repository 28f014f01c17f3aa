//! Listing and removing what outlives runs at providers.

use std::collections::BTreeMap;
use std::time::SystemTime;

use super::Runtime;
use crate::error::Error;
use crate::execution::registry::{Provider, RunLabels};
use crate::sandbox::SandboxError;
use crate::session::KeptId;
use crate::store::{Inherited, KeptRecord, RunQuery, StoredCheckpoint};
use crate::types::{Kept, RequestErrorKind, RunId, ThreadId};
use crate::util::text::excerpt;

/// A sandbox or a snapshot that a run left at a provider, or a request that may have made one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KeptInfo {
    /// What [`Runtime::remove_kept`] knows it by.
    pub id: String,
    /// What it is.
    pub kept: Kept,
    /// The last run that kept it, which may have been deleted since.
    pub run_id: RunId,
    /// That run's thread.
    pub thread_id: ThreadId,
    /// When that run ended, or took the checkpoint.
    pub kept_at: SystemTime,
    /// Whether it is removed with that thread. If not, an agent asked for it, and it stays.
    pub goes_with_thread: bool,
    /// The threads whose next run or fork may start from it.
    pub needed_by_threads: Vec<ThreadId>,
    /// The open runs that work in it or started from it.
    pub needed_by_runs: Vec<RunId>,
}

impl KeptInfo {
    /// Whether a thread or an open run needs it.
    pub fn is_needed(&self) -> bool {
        !(self.needed_by_threads.is_empty() && self.needed_by_runs.is_empty())
    }
}

/// Which of the things that runs have kept to read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Listing {
    Everything,
    /// Without the checkpoints that a thread has.
    WithoutUsedCheckpoints,
    UnusedCheckpoints,
}

#[derive(Clone, Copy, PartialEq)]
enum IfThreadNeedsIt {
    Refuse,
    Remove,
    /// Whatever needs it, it only leaves the list.
    Forget,
}

pub(super) struct KeptEntry {
    pub(super) info: KeptInfo,
    pub(super) record: KeptRecord,
    /// Its number, if it is a checkpoint.
    checkpoint: Option<i64>,
}

impl KeptEntry {
    pub(super) fn new(record: KeptRecord, checkpoint: Option<i64>, users: Vec<ThreadId>) -> Self {
        let info = KeptInfo {
            id: record.item.id().0,
            kept: record.item.kept.clone(),
            run_id: record.run.clone(),
            thread_id: record.thread.clone(),
            kept_at: record.at,
            goes_with_thread: record.item.goes_with_thread,
            needed_by_threads: users,
            needed_by_runs: Vec::new(),
        };
        Self { info, record, checkpoint }
    }
}

impl Runtime {
    /// Lists the sandboxes, snapshots and checkpoints that this namespace's runs have left, oldest
    /// first. No provider is asked, so one that has timed out there is listed until it is removed.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// for kept in runtime.kept().await? {
    ///     println!("{} was left by the run {}", kept.id, kept.run_id);
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn kept(&self) -> Result<Vec<KeptInfo>, Error> {
        Ok(self.entries(Listing::Everything).await?.into_iter().map(|entry| entry.info).collect())
    }

    /// Destroys a sandbox or deletes a snapshot, by its [`KeptInfo::id`] or its sandbox id.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// for kept in runtime.kept().await? {
    ///     if !kept.is_needed() {
    ///         runtime.remove_kept(&kept.id).await?;
    ///     }
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Request`] if nothing has the id, or a thread or an open run needs it.
    /// [`Error::Setup`] if its provider is not registered, and [`Error::Sandbox`] if that fails.
    pub async fn remove_kept(&self, id: &str) -> Result<KeptInfo, Error> {
        self.remove_by_id(id, IfThreadNeedsIt::Refuse).await
    }

    /// [`remove_kept`](Self::remove_kept), also for what a thread goes on from. To that thread's
    /// next run it is a lost sandbox. Checkpoints that are needed, and open runs, stay protected.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// if let Some(sandbox) = runtime.run_info("fix-12").await?.sandbox_id {
    ///     let removed = runtime.force_remove_kept(sandbox.as_str()).await?;
    ///     println!("these threads have lost it: {:?}", removed.needed_by_threads);
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn force_remove_kept(&self, id: &str) -> Result<KeptInfo, Error> {
        self.remove_by_id(id, IfThreadNeedsIt::Remove).await
    }

    /// Takes something off the list and asks no provider, as when it is gone but was made under a key
    /// that no longer exists. A run that then does not find it takes it for lost.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// # let id = "";
    /// // `id` is from `kept`. The account that had the sandbox is closed.
    /// let forgotten = runtime.forget_kept(id).await?;
    /// println!("the run {} had left it", forgotten.run_id);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Request`] if nothing has the id, or it is a checkpoint that a thread needs.
    pub async fn forget_kept(&self, id: &str) -> Result<KeptInfo, Error> {
        self.remove_by_id(id, IfThreadNeedsIt::Forget).await
    }

    async fn remove_by_id(&self, id: &str, if_needed: IfThreadNeedsIt) -> Result<KeptInfo, Error> {
        let has_id = |KeptEntry { info, .. }: &KeptEntry| {
            info.id == id || info.kept.sandbox_id().is_some_and(|it| it.as_str() == id)
        };
        let found: Vec<_> =
            self.entries(Listing::Everything).await?.into_iter().filter(has_id).collect();
        let refuse = |kind, why: &str| {
            Err(Error::request(kind, format_args!("`{}` {why}", excerpt(id, 200))))
        };
        let entry = match &found[..] {
            [entry] => entry,
            [] => {
                let why = "is not among what runs have kept; take an id from that list";
                return refuse(RequestErrorKind::UnknownKept, why);
            }
            _ => {
                let why = "is the id of several; name one by its id in the list";
                return refuse(RequestErrorKind::AmbiguousKept, why);
            }
        };
        let forgets = if_needed == IfThreadNeedsIt::Forget;
        let need = match (entry.info.needed_by_runs.first(), entry.info.needed_by_threads.first()) {
            (Some(run), _) if !forgets => {
                format!("is needed by the run `{run}`; wait for that, or cancel it")
            }
            (_, Some(thread)) if entry.checkpoint.is_some() => {
                format!("is a checkpoint of the thread `{thread}`; delete or truncate that")
            }
            (_, Some(thread)) if if_needed == IfThreadNeedsIt::Refuse => {
                format!("has the files of the thread `{thread}`; delete that, or force the removal")
            }
            _ if forgets => return self.disown(entry).await.map(|()| entry.info.clone()),
            _ => return self.remove_entry(entry).await.map(|()| entry.info.clone()),
        };
        refuse(RequestErrorKind::KeptInUse, &need)
    }

    pub(super) async fn entries(&self, listing: Listing) -> Result<Vec<KeptEntry>, Error> {
        let (store, namespace) = (&self.store, &self.namespace);
        let only_unused = listing != Listing::Everything;
        let asked_for = listing != Listing::UnusedCheckpoints;
        let mut entries = Vec::new();
        for checkpoint in store.stored_checkpoints(namespace, only_unused).await? {
            let StoredCheckpoint { number, record, users } = checkpoint;
            entries.push(KeptEntry::new(record, Some(number), users));
        }
        if asked_for {
            let kept = store.kept(namespace).await?.into_iter();
            let kept =
                kept.filter(|record| record.history().is_none() && record.item.kept.is_listed());
            entries.extend(kept.map(|record| KeptEntry::new(record, None, Vec::new())));
        }
        if entries.is_empty() {
            return Ok(entries);
        }
        // In this order, since a run that ends passes what it needs on to its thread.
        let runs = self.needs_of_open_runs().await?;
        let mut threads = BTreeMap::<_, Vec<_>>::new();
        if asked_for {
            for (thread, id) in store.last_sandboxes(namespace).await? {
                threads.entry(id).or_default().push(thread);
            }
        }
        for KeptEntry { info, record, .. } in &mut entries {
            let id = record.item.id();
            info.needed_by_runs.extend(runs.get(&id).into_iter().flatten().cloned());
            info.needed_by_threads.extend(threads.get(&id).into_iter().flatten().cloned());
            info.needed_by_threads.sort();
        }
        entries.sort_by_key(|entry| entry.info.kept_at);
        Ok(entries)
    }

    /// The roots whose trees need each sandbox or snapshot.
    pub(super) async fn needs_of_open_runs(&self) -> Result<BTreeMap<KeptId, Vec<RunId>>, Error> {
        let mut needs = BTreeMap::<_, Vec<_>>::new();
        let mut parents = vec![None];
        while let Some(parent) = parents.pop() {
            for run in self.store.runs(&self.namespace, RunQuery::open(parent)).await? {
                for id in run.session.needs() {
                    let roots = needs.entry(id).or_default();
                    if !roots.contains(&run.root) {
                        roots.push(run.root.clone());
                    }
                }
                parents.push(Some(run.key.id));
            }
        }
        Ok(needs)
    }

    /// The provider as it was configured for the run that kept something.
    pub(super) async fn provider_of(&self, record: &KeptRecord) -> Result<Provider, Error> {
        let labels = RunLabels::new(&self.namespace, None, &record.settings);
        let registry = self.registries.for_clean_up(labels).await;
        let provider = registry.and_then(|registry| {
            let provider = registry.provider(&record.item.provider).cloned();
            provider.map_err(|lack| Error::Setup(lack.to_string()))
        });
        self.engine.check_reach(&record.item.provider, provider.as_ref().ok())?;
        provider
    }

    /// Refuses to let a copy of a database remove what its original can still reach.
    pub(super) async fn check_may_remove(&self, record: &KeptRecord) -> Result<(), Error> {
        let Some(inherited) = self.store.inherited(&record.item.id().0).await? else {
            return Ok(());
        };
        if inherited.is_shared_at(self.provider_of(record).await?.manager.as_ref()) {
            return Err(Error::Setup(Inherited::refusal("this belongs to the original")));
        }
        Ok(())
    }

    /// The entry goes last, so that a crash in between forgets nothing that exists.
    pub(super) async fn remove_entry(&self, entry: &KeptEntry) -> Result<(), Error> {
        let record @ KeptRecord { item, .. } = &entry.record;
        if let Some(request) = item.kept.request() {
            let why = "the provider has not found it, and may yet; try again in ten minutes";
            let is_closed = self.close_request(record, request).await?;
            return is_closed.then_some(()).ok_or_else(|| SandboxError::transient(why).into());
        }
        self.check_may_remove(record).await?;
        if let Some(made) = item.item() {
            let account = item.provider.account.as_deref();
            self.provider_of(record).await?.remove(&made, account, None).await?;
        }
        self.unlist(entry).await
    }

    /// Also drops the request that gave it, which would take it for the work of a late process.
    async fn disown(&self, entry: &KeptEntry) -> Result<(), Error> {
        for KeptRecord { item, .. } in self.store.kept(&self.namespace).await? {
            if item.kept.request().is_some_and(|it| it.answer.as_ref() == Some(&entry.info.id)) {
                self.store.forget_kept(&self.namespace, &item.id()).await?;
            }
        }
        self.unlist(entry).await
    }

    async fn unlist(&self, entry: &KeptEntry) -> Result<(), Error> {
        let forgotten = match entry.checkpoint {
            Some(number) => self.store.forget_checkpoint(&self.namespace, number).await,
            None => self.store.forget_kept(&self.namespace, &entry.record.item.id()).await,
        };
        Ok(forgotten?)
    }
}
