use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::SandboxId;
use crate::sandbox::{
    Capabilities, Files, Fork, InMemory, Pause, ProviderInfo, Restore, Resume, Sandbox,
    SandboxError, SandboxOptions, SandboxProvider, SandboxRequest, SandboxSnapshot, Snapshot,
};

type Result<T> = std::result::Result<T, SandboxError>;

/// A call that a provider can get.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Operation {
    /// [`SandboxProvider::create`].
    Create,
    /// [`SandboxProvider::get`].
    Get,
    /// [`SandboxProvider::destroy`].
    Destroy,
    /// [`Pause::pause`].
    Pause,
    /// [`Resume::resume`].
    Resume,
    /// [`Snapshot::snapshot`].
    Snapshot,
    /// [`Snapshot::delete_snapshot`].
    DeleteSnapshot,
    /// [`Restore::restore`].
    Restore,
    /// [`Fork::fork`].
    Fork,
}

/// What a test can see of, and do to, a provider declared with
/// [`fake_provider!`](super::fake_provider), which dereferences to this.
///
/// Clones share everything. Faults planned for one operation happen in the order of planning.
#[derive(Clone, Debug)]
pub struct Fake {
    info: ProviderInfo,
    sandboxes: InMemory,
    record: Arc<Mutex<Record>>,
}

#[derive(Debug, Default)]
struct Record {
    calls: Vec<Operation>,
    /// Each fault, with the number of calls that it still applies to.
    faults: BTreeMap<Operation, VecDeque<(Fault, usize)>>,
    options: BTreeMap<SandboxId, SandboxOptions>,
}

#[derive(Clone, Debug)]
enum Fault {
    Pass,
    Fail(SandboxError),
    FailAfter(SandboxError),
    HangAfter,
}

impl Fake {
    /// Every call so far, in the order in which they began, failed ones too.
    pub fn calls(&self) -> Vec<Operation> {
        self.record().calls.clone()
    }

    /// The sandboxes that exist, running or paused, sorted by id.
    pub fn sandboxes(&self) -> Vec<SandboxId> {
        self.sandboxes.sandboxes().into_iter().map(|(id, _)| id).collect()
    }

    /// The sandboxes that are paused, sorted by id.
    pub fn paused(&self) -> Vec<SandboxId> {
        let all = self.sandboxes.sandboxes().into_iter();
        all.filter_map(|(id, paused)| paused.then_some(id)).collect()
    }

    /// The snapshots that exist.
    pub fn snapshots(&self) -> Vec<SandboxSnapshot> {
        self.sandboxes.snapshots().into_iter().map(|it| self.signed(it)).collect()
    }

    /// A sandbox's files, also while it is paused. No call is recorded.
    ///
    /// # Errors
    ///
    /// If the sandbox is gone.
    pub fn files(&self, id: &SandboxId) -> Result<Files> {
        self.sandboxes.peek(id)?.files()
    }

    /// The options that a sandbox was made with, also if it is gone by now.
    pub fn options(&self, id: &SandboxId) -> Option<SandboxOptions> {
        self.record().options.get(id).cloned()
    }

    /// Lets the next `times` calls of an operation work, so that a fault strikes a later one.
    pub fn pass(&self, operation: Operation, times: usize) {
        self.plan(operation, Fault::Pass, times);
    }

    /// Makes the next `times` calls of an operation fail with no effect.
    pub fn fail(&self, operation: Operation, times: usize, error: SandboxError) {
        self.plan(operation, Fault::Fail(error), times);
    }

    /// Makes the next `times` calls of an operation take effect and then fail, as when an answer
    /// is lost.
    pub fn fail_after(&self, operation: Operation, times: usize, error: SandboxError) {
        self.plan(operation, Fault::FailAfter(error), times);
    }

    /// Makes the next call of an operation take effect and never return, so that a test can stage
    /// a crash there.
    pub fn hang_after(&self, operation: Operation) {
        self.plan(operation, Fault::HangAfter, 1);
    }

    /// Removes a sandbox behind the library's back. No call is recorded.
    pub fn lose(&self, id: &SandboxId) {
        self.sandboxes.remove(id);
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn plan(&self, operation: Operation, fault: Fault, times: usize) {
        if times > 0 {
            self.record().faults.entry(operation).or_default().push_back((fault, times));
        }
    }

    /// Records a call, and gives the fault that it meets.
    fn begin(&self, operation: Operation) -> Option<Fault> {
        let mut record = self.record();
        record.calls.push(operation);
        let planned = record.faults.get_mut(&operation)?;
        let (fault, times) = planned.pop_front()?;
        if times > 1 {
            planned.push_front((fault.clone(), times - 1));
        }
        Some(fault)
    }

    async fn call<T>(&self, it: Operation, effect: impl Future<Output = Result<T>>) -> Result<T> {
        match self.begin(it) {
            None | Some(Fault::Pass) => effect.await,
            Some(Fault::Fail(error)) => Err(error),
            Some(Fault::FailAfter(error)) => effect.await.and(Err(error)),
            Some(Fault::HangAfter) => {
                drop(effect.await);
                std::future::pending().await
            }
        }
    }

    async fn make(
        &self,
        operation: Operation,
        request: &SandboxRequest,
        effect: impl Future<Output = Result<Sandbox>>,
    ) -> Result<Sandbox> {
        self.call(operation, async {
            let sandbox = effect.await?;
            let options = || request.options.clone();
            self.record().options.entry(sandbox.id().clone()).or_insert_with(options);
            Ok(sandbox)
        })
        .await
    }

    fn signed(&self, snapshot: SandboxSnapshot) -> SandboxSnapshot {
        SandboxSnapshot { provider: self.info.id.to_owned(), ..snapshot }
    }
}

/// What the macro's impls call. None takes `self`, so that an undeclared operation cannot be
/// reached through `Deref`.
#[doc(hidden)]
impl Fake {
    pub fn declared(info: ProviderInfo) -> Self {
        Self { info, sandboxes: InMemory::new(), record: Arc::default() }
    }

    pub async fn on_create(fake: &Self, request: &SandboxRequest) -> Result<Sandbox> {
        fake.make(Operation::Create, request, fake.sandboxes.create(request)).await
    }

    pub async fn on_get(fake: &Self, id: &SandboxId) -> Result<Sandbox> {
        fake.call(Operation::Get, async {
            if !fake.info.capabilities.contains(Capabilities::RESUME) {
                fake.sandboxes.resume(id).await?;
            }
            fake.sandboxes.get(id).await
        })
        .await
    }

    pub async fn on_destroy(fake: &Self, id: &SandboxId) -> Result<()> {
        fake.call(Operation::Destroy, fake.sandboxes.destroy(id)).await
    }

    pub async fn on_pause(fake: &Self, id: &SandboxId) -> Result<()> {
        fake.call(Operation::Pause, fake.sandboxes.pause(id, None)).await
    }

    pub async fn on_resume(fake: &Self, id: &SandboxId) -> Result<()> {
        fake.call(Operation::Resume, fake.sandboxes.resume(id)).await
    }

    pub async fn on_snapshot(
        fake: &Self,
        id: &SandboxId,
        request: &SandboxRequest,
    ) -> Result<SandboxSnapshot> {
        let snapshot = fake.call(Operation::Snapshot, fake.sandboxes.snapshot(id, request)).await?;
        Ok(fake.signed(snapshot))
    }

    pub async fn on_delete_snapshot(fake: &Self, snapshot: &SandboxSnapshot) -> Result<()> {
        fake.call(Operation::DeleteSnapshot, fake.sandboxes.delete_snapshot(snapshot)).await
    }

    pub async fn on_restore(
        fake: &Self,
        snapshot: &SandboxSnapshot,
        request: &SandboxRequest,
    ) -> Result<Sandbox> {
        fake.make(Operation::Restore, request, fake.sandboxes.restore(snapshot, request)).await
    }

    pub async fn on_fork(
        fake: &Self,
        source: &SandboxId,
        request: &SandboxRequest,
    ) -> Result<Sandbox> {
        fake.make(Operation::Fork, request, fake.sandboxes.fork(source, request)).await
    }
}
