use std::fmt;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::{
    Fork, Pause, ProviderInfo, ProviderOrSlot, Restore, Resume, Sandbox, SandboxError,
    SandboxProvider, SandboxRequest, SandboxSnapshot, Snapshot,
};
use crate::types::SandboxId;

type Call<'a, T> = BoxFuture<'a, Result<T, SandboxError>>;
type PauseFn<P> = for<'a> fn(&'a P, &'a SandboxId, Option<Duration>) -> Call<'a, ()>;
type ApplyFn<P, To> = for<'a> fn(&'a P, &'a To) -> Call<'a, ()>;
type MakeFn<P, From, Made> = for<'a> fn(&'a P, &'a From, &'a SandboxRequest) -> Call<'a, Made>;

/// The optional operations that a provider declares, as values.
///
/// [`#[sandbox_provider]`](crate::sandbox_provider) builds this with one call for each capability,
/// which is also what makes a listed capability without an impl a compile error. An operation that
/// is not in the table cannot be reached at run time.
pub struct Operations<P> {
    pub(crate) info: ProviderInfo,
    pub(crate) pause: Option<PauseFn<P>>,
    pub(crate) resume: Option<ApplyFn<P, SandboxId>>,
    pub(crate) snapshot: Option<MakeFn<P, SandboxId, SandboxSnapshot>>,
    pub(crate) delete_snapshot: Option<ApplyFn<P, SandboxSnapshot>>,
    pub(crate) restore: Option<MakeFn<P, SandboxSnapshot, Sandbox>>,
    pub(crate) fork: Option<MakeFn<P, SandboxId, Sandbox>>,
}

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

impl<P> fmt::Debug for Operations<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Operations").field(&self.info).finish()
    }
}
