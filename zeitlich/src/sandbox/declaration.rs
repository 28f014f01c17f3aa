//! What `#[sandbox_provider]` and `#[sandbox_slot]` say about a type.

use std::fmt;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::{Sandbox, SandboxError, SandboxRequest};
use crate::types::{Activity, Capabilities, Features, SandboxId, SandboxSnapshot};

/// What a provider or a slot declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProviderInfo {
    /// The name under which it is registered and stored.
    pub id: &'static str,
    /// Its optional operations.
    pub capabilities: Capabilities,
    /// What its sandboxes offer.
    pub features: Features,
}

impl ProviderInfo {
    /// The declaration of `P`.
    pub const fn of<P: ProviderOrSlot>() -> Self {
        Self { id: P::ID, capabilities: P::CAPABILITIES, features: P::FEATURES }
    }

    /// The names of its activities on Temporal, for the agent of this name.
    pub fn activity_names(&self, agent: &str) -> Vec<String> {
        let table = Activity::table(self.id, self.capabilities);
        table.iter().map(|activity| activity.name(agent)).collect()
    }
}

/// A type that an agent can name as its `sandbox`.
///
/// Only [`#[sandbox_provider]`](crate::sandbox_provider) and
/// [`#[sandbox_slot]`](crate::sandbox_slot) may implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a sandbox provider or a slot",
    label = "not declared with `#[sandbox_provider]` or `#[sandbox_slot]`",
    note = "put `#[sandbox_provider(caps = [...])]` on the struct"
)]
pub trait ProviderOrSlot: 'static {
    /// The name under which it is registered and stored, and the prefix of its activities.
    const ID: &'static str;
    /// Its optional operations.
    const CAPABILITIES: Capabilities;
    /// What its sandboxes offer.
    const FEATURES: Features;

    /// The activity table, which holds only what is declared.
    fn activities() -> Vec<Activity> {
        Activity::table(Self::ID, Self::CAPABILITIES)
    }
}

/// A stand-in for a provider that is chosen at start-up.
///
/// Only [`#[sandbox_slot]`](crate::sandbox_slot) may implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a slot",
    note = "declare one with `#[sandbox_slot(caps = [...])]`, or register a provider with `.provider(...)`"
)]
pub trait Slot: ProviderOrSlot {}

/// A struct that carries [`#[sandbox_provider]`](crate::sandbox_provider), which implements this.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not declare its capabilities",
    label = "needs `#[sandbox_provider]`",
    note = "put `#[sandbox_provider(caps = [...])]` on the struct; `caps = []` is valid"
)]
pub trait DeclaredProvider: Sized + 'static {
    /// The declaration, with the operations that it lists.
    fn operations() -> Operations<Self>;
}

/// Says that a provider lists the capability `C` in its `caps`.
///
/// Only [`#[sandbox_provider]`](crate::sandbox_provider) may implement it. Each capability's
/// trait requires it, so a provider cannot implement what it does not list.
#[diagnostic::on_unimplemented(
    message = "`{Self}` implements `{C}`, but its `caps` do not list it",
    label = "not in `caps = [...]`",
    note = "add the capability to `#[sandbox_provider(caps = [...])]`, or remove this impl"
)]
#[cfg_attr(doc, doc(hidden))]
pub trait Declares<C> {}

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

impl<P> fmt::Debug for Operations<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Operations").field(&self.info).finish()
    }
}
