//! What the macro's impls call. None is a method, so that an undeclared operation cannot be reached
//! through `Deref`.

use std::sync::Arc;

use super::{Fake, Operation, Result};
use crate::sandbox::{
    Capabilities, Fork, InMemory, Pause, ProviderInfo, Restore, Resume, Sandbox, SandboxProvider,
    SandboxRequest, Snapshot,
};
use crate::types::{SandboxId, SandboxSnapshot};

/// The fake behind a provider that is declared so.
pub fn declared(info: ProviderInfo) -> Fake {
    Fake { info, sandboxes: InMemory::new(), record: Arc::default() }
}

/// [`SandboxProvider::create`].
pub async fn create(fake: &Fake, request: &SandboxRequest) -> Result<Sandbox> {
    fake.make(Operation::Create, request, fake.sandboxes.create(request)).await
}

/// [`SandboxProvider::get`].
pub async fn get(fake: &Fake, id: &SandboxId) -> Result<Sandbox> {
    fake.call(Operation::Get, async {
        if !fake.info.capabilities.contains(Capabilities::RESUME) {
            fake.sandboxes.resume(id).await?;
        }
        fake.sandboxes.get(id).await
    })
    .await
}

/// [`SandboxProvider::destroy`].
pub async fn destroy(fake: &Fake, id: &SandboxId) -> Result<()> {
    fake.call(Operation::Destroy, fake.sandboxes.destroy(id)).await
}

/// [`Pause::pause`].
pub async fn pause(fake: &Fake, id: &SandboxId) -> Result<()> {
    fake.call(Operation::Pause, fake.sandboxes.pause(id, None)).await
}

/// [`Resume::resume`].
pub async fn resume(fake: &Fake, id: &SandboxId) -> Result<()> {
    fake.call(Operation::Resume, fake.sandboxes.resume(id)).await
}

/// [`Snapshot::snapshot`].
pub async fn snapshot(
    fake: &Fake,
    id: &SandboxId,
    request: &SandboxRequest,
) -> Result<SandboxSnapshot> {
    let snapshot = fake.call(Operation::Snapshot, fake.sandboxes.snapshot(id, request)).await?;
    Ok(fake.signed(snapshot))
}

/// [`Snapshot::delete_snapshot`].
pub async fn delete_snapshot(fake: &Fake, snapshot: &SandboxSnapshot) -> Result<()> {
    fake.call(Operation::DeleteSnapshot, fake.sandboxes.delete_snapshot(snapshot)).await
}

/// [`Restore::restore`].
pub async fn restore(
    fake: &Fake,
    snapshot: &SandboxSnapshot,
    request: &SandboxRequest,
) -> Result<Sandbox> {
    fake.make(Operation::Restore, request, fake.sandboxes.restore(snapshot, request)).await
}

/// [`Fork::fork`].
pub async fn fork(fake: &Fake, source: &SandboxId, request: &SandboxRequest) -> Result<Sandbox> {
    fake.make(Operation::Fork, request, fake.sandboxes.fork(source, request)).await
}
