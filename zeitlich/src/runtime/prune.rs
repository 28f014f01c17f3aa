//! Deleting threads and old runs.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::kept::{KeptEntry, Listing};
use super::{KeptInfo, Runtime};
use crate::engine::Deletion;
use crate::error::Error;
use crate::sandbox::SandboxErrorKind;
use crate::store::{DeletePlan, KeptRecord, RunQuery, ThreadRefs};
use crate::types::{Kept, RunId, ThreadId};

/// How many threads or runs go in one write, which the commits of working runs wait for.
const AT_ONCE: usize = 50;

/// What [`Runtime::prune`] is to delete.
#[derive(Clone, Debug)]
#[must_use]
pub struct Prune {
    target: Target,
    with_kept: bool,
    spared: BTreeSet<String>,
    dry_run: bool,
}

#[derive(Clone, Debug)]
enum Target {
    Thread(ThreadId),
    OlderThan(Duration),
}

impl Prune {
    /// The runs that ended at least `age` ago, and the threads that have had no run since.
    pub fn older_than(age: Duration) -> Self {
        Self::new(Target::OlderThan(age))
    }

    /// One thread, with its runs.
    pub fn thread(thread: impl Into<ThreadId>) -> Self {
        Self::new(Target::Thread(thread.into()))
    }

    fn new(target: Target) -> Self {
        Self { target, with_kept: false, spared: BTreeSet::new(), dry_run: false }
    }

    /// Sets whether to remove the sandboxes and snapshots that those runs were asked to keep, where
    /// nothing that stays needs them. By default they stay, and [`Runtime::kept`] lists them.
    pub fn with_kept(self, with_kept: bool) -> Self {
        Self { with_kept, ..self }
    }

    /// Has [`with_kept`](Self::with_kept) pass over one thing, by its [`KeptInfo::id`]. Whatever
    /// their age, its thread and that thread's runs then stay too.
    pub fn spare(mut self, kept: impl Into<String>) -> Self {
        self.spared.insert(kept.into());
        self
    }

    /// Sets whether to only report what would go.
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }
}

/// What [`Runtime::prune`] deleted, or in a dry run would delete.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Pruned {
    /// The threads, without those of subagents that went with them.
    pub threads: Vec<ThreadId>,
    /// The runs, without those of subagents.
    pub runs: Vec<RunId>,
    /// The checkpoints, sandboxes and snapshots.
    pub kept: Vec<KeptInfo>,
    /// What was due but still exists, because its provider failed or is not registered. The next
    /// call tries again.
    pub failures: Vec<(KeptInfo, Error)>,
}

impl Runtime {
    /// Deletes runs and threads of this namespace, and gives their space back.
    ///
    /// The history of a run's changes goes with the run. Subagents' threads and checkpoints go
    /// with the last thread that needs them, and so does a sandbox that
    /// [was kept for it](KeptInfo::goes_with_thread). Nothing goes that an open run or a remaining thread needs. If a call is cut short, the same call finishes it.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// let month = std::time::Duration::from_secs(30 * 86_400);
    /// let pruned = runtime.prune(zeitlich::Prune::older_than(month)).await?;
    /// println!("deleted {} runs and {} threads", pruned.runs.len(), pruned.threads.len());
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// For [`Prune::thread`]: [`Error::UnknownThread`], or [`Error::ThreadBusy`] while a run has it.
    pub async fn prune(&self, prune: Prune) -> Result<Pruned, Error> {
        let Prune { target, with_kept, spared, dry_run } = prune;
        let is_asked_for = |it: &KeptInfo| with_kept && !spared.contains(&it.id);
        let mut pruning = Pruning::new(self, dry_run);
        match target {
            Target::OlderThan(age) => {
                let cutoff = self.now().checked_sub(age).unwrap_or(UNIX_EPOCH);
                let kept = if spared.is_empty() { Vec::new() } else { self.kept().await? };
                let kept = kept.into_iter().filter(|it| spared.contains(&it.id));
                pruning.delete_older_than(cutoff, &kept.map(|it| it.thread_id).collect()).await?;
                pruning.delete_histories(|it| it.at <= cutoff).await?;
                self.close_requests_among(|_| true, dry_run, &mut pruning.pruned).await?;
                pruning.sweep(Some(&|it| is_asked_for(it) && it.kept_at <= cutoff)).await?;
            }
            Target::Thread(thread) => {
                let is_its = |it: &KeptInfo| it.thread_id == thread;
                pruning.delete_thread(&thread).await?;
                let had_histories = pruning.delete_histories(|it| it.thread == thread).await?;
                self.close_requests_among(|it| it.thread == thread, dry_run, &mut pruning.pruned)
                    .await?;
                pruning.sweep(Some(&|it| is_asked_for(it) && is_its(it))).await?;
                let Pruned { threads, kept, failures, .. } = &pruning.pruned;
                // The repeat of a call that was cut short finds only what the thread left.
                let mut found = kept.iter().chain(failures.iter().map(|(it, _)| it));
                if threads.is_empty() && !had_histories && !found.any(is_its) {
                    return Err(Error::UnknownThread(thread));
                }
            }
        }
        Ok(pruning.pruned)
    }

    /// Deletes a thread with its runs: short for [`prune`](Self::prune) with [`Prune::thread`].
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// if let Some(run) = runtime.thread("ticket-7").await?.open_run {
    ///     runtime.cancel(run).await?;
    /// }
    /// runtime.delete_thread("ticket-7").await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Also [`Error::Sandbox`] if the thread is deleted but what goes with it is not; the next delete
    /// tries that again.
    pub async fn delete_thread(&self, thread: impl Into<ThreadId>) -> Result<(), Error> {
        self.prune(Prune::thread(thread)).await?.into_provider_error()
    }

    pub(super) async fn remove_unused_checkpoints(&self) -> Result<(), Error> {
        let mut pruning = Pruning::new(self, false);
        pruning.sweep(None).await?;
        pruning.pruned.into_provider_error()
    }
}

impl Pruned {
    /// What belongs to a provider that this runtime lacks waits for one that has it.
    fn into_provider_error(self) -> Result<(), Error> {
        let mut errors = self.failures.into_iter().map(|(_, error)| error);
        errors.find(|error| !matches!(error, Error::Setup(_))).map_or(Ok(()), Err)
    }
}

struct Pruning<'a> {
    runtime: &'a Runtime,
    dry_run: bool,
    pruned: Pruned,
    /// The threads that a dry run takes for deleted.
    gone: BTreeSet<ThreadId>,
}

impl<'a> Pruning<'a> {
    fn new(runtime: &'a Runtime, dry_run: bool) -> Self {
        Self { runtime, dry_run, pruned: Pruned::default(), gone: BTreeSet::new() }
    }

    async fn delete_thread(&mut self, id: &ThreadId) -> Result<(), Error> {
        let Runtime { store, namespace, .. } = self.runtime;
        while let Some(head) = self.refs(id).await? {
            // A run on a holder may be about to go on in this thread, or to read its last run.
            for holder in &head.holders {
                if let Some(holder) = self.refs(holder).await? {
                    check_idle(&holder)?;
                }
            }
            let plan = DeletePlan::of(store.as_ref(), namespace, vec![head]).await?;
            plan.to_delete.iter().try_for_each(check_idle)?;
            let runs = self.runs_of(id).await?;
            if self.delete(plan).await? {
                self.pruned.threads.push(id.clone());
                self.pruned.runs.extend(runs.into_iter().rev());
                break;
            }
        }
        Ok(())
    }

    /// The newest comes first.
    async fn runs_of(&self, thread: &ThreadId) -> Result<Vec<RunId>, Error> {
        let (Runtime { store, namespace, .. }, thread) = (self.runtime, Some(thread.clone()));
        let query =
            RunQuery { parent: None, thread, only_open: false, before: None, limit: u32::MAX };
        Ok(store.runs(namespace, query).await?.into_iter().map(|run| run.key.id).collect())
    }

    async fn delete_older_than(
        &mut self,
        cutoff: SystemTime,
        spared: &BTreeSet<ThreadId>,
    ) -> Result<(), Error> {
        let Runtime { store, namespace, .. } = self.runtime;
        let mut spared_runs = BTreeSet::new();
        for thread in spared {
            spared_runs.extend(self.runs_of(thread).await?);
        }
        self.pruned.runs = store.ended_runs(namespace, cutoff).await?;
        self.pruned.runs.retain(|run| !spared_runs.contains(run));
        let mut idle = store.idle_threads(namespace, cutoff).await?;
        idle.retain(|thread| !spared.contains(thread));
        // A dry run deletes nothing, so only in one piece does it see what a thread's last holder frees.
        let at_once = if self.dry_run { usize::MAX } else { AT_ONCE };
        for threads in idle.chunks(at_once) {
            while !self.delete_if_idle(threads, cutoff).await? {}
        }
        if !self.dry_run {
            for runs in self.pruned.runs.chunks(AT_ONCE) {
                self.runtime.engine.before_delete(namespace, Deletion::Runs(runs)).await?;
                store.delete_runs(namespace, runs, cutoff).await?;
            }
            store.delete_unlisted(namespace, cutoff).await?;
        }
        Ok(())
    }

    /// Deletes those of the threads that no run has taken up. False if one changed meanwhile.
    async fn delete_if_idle(
        &mut self,
        threads: &[ThreadId],
        cutoff: SystemTime,
    ) -> Result<bool, Error> {
        let mut heads = Vec::new();
        for id in threads {
            heads.extend(
                self.refs(id).await?.filter(|it| it.writer.is_none() && it.rested_at <= cutoff),
            );
        }
        let ids: Vec<_> = heads.iter().map(|head| head.id.clone()).collect();
        let Runtime { store, namespace, .. } = self.runtime;
        let deleted = self.delete(DeletePlan::of(store.as_ref(), namespace, heads).await?).await?;
        if deleted {
            self.pruned.threads.extend(ids);
        }
        Ok(deleted)
    }

    async fn delete(&mut self, plan: DeletePlan) -> Result<bool, Error> {
        if self.dry_run {
            self.gone.extend(plan.to_delete.into_iter().map(|it| it.id));
            return Ok(true);
        }
        let Runtime { store, engine, .. } = self.runtime;
        engine.before_delete(&plan.namespace, Deletion::Threads(&plan.to_delete)).await?;
        Ok(store.delete_threads(&plan).await?)
    }

    /// Deletes those of some histories whose runs are gone, and says whether there were any.
    async fn delete_histories(
        &mut self,
        among: impl Fn(&KeptRecord) -> bool,
    ) -> Result<bool, Error> {
        let runtime @ Runtime { store, namespace, .. } = self.runtime;
        let mut found = false;
        for entry in runtime.histories().await? {
            if self.dry_run || !among(&entry) {
                continue;
            }
            let run = store.run(&runtime.key(entry.run.clone())).await?;
            if run.is_some_and(|run| entry.is_history_of(&run)) {
                continue;
            }
            found = true;
            let delete = async {
                runtime.check_may_remove(&entry).await?;
                Ok(runtime.history(&entry).await?.delete().await?)
            };
            match delete.await {
                Ok(()) => store.forget_kept(namespace, &entry.item.id()).await?,
                Err(error) => {
                    self.pruned.failures.push((KeptEntry::new(entry, None, Vec::new()).info, error))
                }
            }
        }
        Ok(found)
    }

    /// Removes the checkpoints that nothing needs. With `is_due`, also that and what was kept for a
    /// thread that is gone. The store's lists decide, so this finishes what an earlier call began.
    async fn sweep(
        &mut self,
        is_due: Option<&(dyn Fn(&KeptInfo) -> bool + Send + Sync)>,
    ) -> Result<(), Error> {
        let runtime = self.runtime;
        let listing = match is_due {
            // The threads that a dry run takes for deleted still have their checkpoints.
            _ if self.dry_run => Listing::Everything,
            Some(_) => Listing::WithoutUsedCheckpoints,
            None => Listing::UnusedCheckpoints,
        };
        let mut entries = runtime.entries(listing).await?;
        entries.retain(|entry| entry.info.kept.request().is_none());
        // Sandboxes go first, since they may be using the snapshots.
        entries.sort_by_key(|entry| !matches!(entry.info.kept, Kept::Sandbox { .. }));
        for mut entry in entries {
            let info = &mut entry.info;
            info.needed_by_threads.retain(|thread| !self.gone.contains(thread));
            let is_checkpoint = matches!(info.kept, Kept::Checkpoint { .. });
            let is_due = is_checkpoint || is_due.is_some_and(|is_due| is_due(info));
            if info.is_needed() || !(is_due || self.has_outlived_thread(info).await?) {
                continue;
            }
            let removed = if self.dry_run {
                runtime.provider_of(&entry.record).await.map(|_| ())
            } else {
                runtime.remove_entry(&entry).await
            };
            match removed {
                Ok(()) => self.pruned.kept.push(entry.info),
                Err(error @ Error::Store(_)) => return Err(error),
                Err(Error::Sandbox(error)) if error.kind() == SandboxErrorKind::InUse => {}
                Err(error) => self.pruned.failures.push((entry.info, error)),
            }
        }
        if !self.dry_run {
            runtime.store.reclaim(&runtime.namespace).await?;
        }
        Ok(())
    }

    async fn has_outlived_thread(&self, kept: &KeptInfo) -> Result<bool, Error> {
        let thread = &kept.thread_id;
        let (store, key) = (&self.runtime.store, self.runtime.key(thread.clone()));
        Ok(kept.goes_with_thread
            && (self.gone.contains(thread) || store.thread(&key).await?.is_none()))
    }

    async fn refs(&self, id: &ThreadId) -> Result<Option<ThreadRefs>, Error> {
        Ok(self.runtime.store.refs(&self.runtime.key(id.clone())).await?)
    }
}

fn check_idle(thread: &ThreadRefs) -> Result<(), Error> {
    match &thread.writer {
        Some(run) => Err(Error::ThreadBusy { thread_id: thread.id.clone(), run_id: run.clone() }),
        None => Ok(()),
    }
}
