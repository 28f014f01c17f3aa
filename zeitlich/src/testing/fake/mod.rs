pub(crate) mod calls;
mod declare;

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use crate::sandbox::{
    Files, InMemory, ProviderInfo, Sandbox, SandboxError, SandboxOptions, SandboxRequest,
};
use crate::types::{SandboxId, SandboxSnapshot};
use crate::util::sync::lock;

type Result<T> = std::result::Result<T, SandboxError>;

/// A call that a provider can get.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Operation {
    /// [`SandboxProvider::create`](crate::sandbox::SandboxProvider::create).
    Create,
    /// [`SandboxProvider::get`](crate::sandbox::SandboxProvider::get).
    Get,
    /// [`SandboxProvider::destroy`](crate::sandbox::SandboxProvider::destroy).
    Destroy,
    /// [`Pause::pause`](crate::sandbox::Pause::pause).
    Pause,
    /// [`Resume::resume`](crate::sandbox::Resume::resume).
    Resume,
    /// [`Snapshot::snapshot`](crate::sandbox::Snapshot::snapshot).
    Snapshot,
    /// [`Snapshot::delete_snapshot`](crate::sandbox::Snapshot::delete_snapshot).
    DeleteSnapshot,
    /// [`Restore::restore`](crate::sandbox::Restore::restore).
    Restore,
    /// [`Fork::fork`](crate::sandbox::Fork::fork).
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
        lock(&self.record).calls.clone()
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
        lock(&self.record).options.get(id).cloned()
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

    fn plan(&self, operation: Operation, fault: Fault, times: usize) {
        if times > 0 {
            lock(&self.record).faults.entry(operation).or_default().push_back((fault, times));
        }
    }

    /// Records a call, and gives the fault that it meets.
    fn begin(&self, operation: Operation) -> Option<Fault> {
        let mut record = lock(&self.record);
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
            lock(&self.record).options.entry(sandbox.id().clone()).or_insert_with(options);
            Ok(sandbox)
        })
        .await
    }

    fn signed(&self, snapshot: SandboxSnapshot) -> SandboxSnapshot {
        SandboxSnapshot { provider: self.info.id.to_owned(), ..snapshot }
    }
}
