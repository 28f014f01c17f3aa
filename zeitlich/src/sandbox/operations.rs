//! How `#[sandbox_provider]` fills a provider's table of operations.

use super::{
    Fork, Operations, Pause, ProviderInfo, ProviderOrSlot, Restore, Resume, SandboxProvider,
    Snapshot,
};

impl<P> Operations<P> {
    /// A table with only what every provider can do.
    pub fn required() -> Self
    where
        P: SandboxProvider + ProviderOrSlot,
    {
        Self {
            info: ProviderInfo::of::<P>(),
            pause: None,
            resume: None,
            snapshot: None,
            delete_snapshot: None,
            restore: None,
            fork: None,
        }
    }

    /// Applies one of the functions below. Naming it, and not calling it, puts the error for a
    /// missing impl on the capability's word.
    #[must_use]
    pub fn and(self, add: fn(Self) -> Self) -> Self {
        add(self)
    }

    /// Adds `pause`.
    #[must_use]
    pub fn pause(self) -> Self
    where
        P: Pause,
    {
        Self { pause: Some(|provider, id, ttl| Box::pin(provider.pause(id, ttl))), ..self }
    }

    /// Adds `resume`.
    #[must_use]
    pub fn resume(self) -> Self
    where
        P: Resume,
    {
        Self { resume: Some(|provider, id| Box::pin(provider.resume(id))), ..self }
    }

    /// Adds `snapshot`.
    #[must_use]
    pub fn snapshot(mut self) -> Self
    where
        P: Snapshot,
    {
        self.snapshot = Some(|provider, id, request| Box::pin(provider.snapshot(id, request)));
        self.delete_snapshot = Some(|provider, it| Box::pin(provider.delete_snapshot(it)));
        self
    }

    /// Adds `restore`.
    #[must_use]
    pub fn restore(mut self) -> Self
    where
        P: Restore,
    {
        self.restore = Some(|provider, from, request| Box::pin(provider.restore(from, request)));
        self
    }

    /// Adds `fork`.
    #[must_use]
    pub fn fork(self) -> Self
    where
        P: Fork,
    {
        Self { fork: Some(|provider, id, request| Box::pin(provider.fork(id, request))), ..self }
    }
}
