use std::path::PathBuf;
use std::time::Duration;

use super::declaration::{DeclaredProvider, Declares};
use super::directory::ProviderDirectory;
use super::history::History;
use super::hosting::Hosting;
use super::{JobOwner, OptionName, Sandbox, SandboxError, SandboxRequest, capability};
use crate::types::{SandboxId, SandboxSnapshot};

/// Makes, finds and destroys sandboxes.
///
/// Declare the struct with [`#[sandbox_provider]`](crate::sandbox_provider), and write each method
/// as an `async fn`. Any of them may be called again after a crash, from another process.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not implement `SandboxProvider`",
    label = "cannot create, get and destroy sandboxes",
    note = "write `impl SandboxProvider for {Self}` with `create`, `get` and `destroy`"
)]
pub trait SandboxProvider: DeclaredProvider + Send + Sync {
    /// Makes a sandbox, or returns the one that was already made under the request's key.
    ///
    /// The manager writes the initial files afterwards.
    fn create(
        &self,
        request: &SandboxRequest,
    ) -> impl Future<Output = Result<Sandbox, SandboxError>> + Send;

    /// A live handle. A provider without [`Resume`] wakes a paused sandbox here, as does one whose
    /// sandboxes pause by themselves.
    ///
    /// # Errors
    ///
    /// [`SandboxError::gone`] only if the sandbox really is, never for a network or access error.
    fn get(&self, id: &SandboxId) -> impl Future<Output = Result<Sandbox, SandboxError>> + Send;

    /// Destroys a sandbox, paused or not. Destroying one that is gone succeeds.
    fn destroy(&self, id: &SandboxId) -> impl Future<Output = Result<(), SandboxError>> + Send;

    /// What a run calls in place of [`destroy`](Self::destroy), which is also the default.
    ///
    /// A provider that lends one sandbox to several runs at a time ends only that run's jobs here.
    fn release(
        &self,
        id: &SandboxId,
        run: &JobOwner,
    ) -> impl Future<Output = Result<(), SandboxError>> + Send {
        let _ = run;
        self.destroy(id)
    }

    /// Whether this provider honours an option. The manager refuses every other one, so that none
    /// is ever ignored.
    fn supports(&self, option: OptionName<'_>) -> bool {
        let _ = option;
        false
    }

    /// Whether its commands and jobs heed [`Command::default_env`](super::Command::default_env).
    ///
    /// The variables of a manager's defaults and hook then come with each command, so that the
    /// provider never stores them. By default they come in a request's options.
    fn applies_default_env(&self) -> bool {
        false
    }

    /// Starts a running sandbox's lifetime anew, and says how long that is. None, the default,
    /// means that it does not expire or cannot be renewed. A paused sandbox stays paused.
    ///
    /// A run that works calls this again when a third of the time has passed.
    fn keep_alive(
        &self,
        id: &SandboxId,
    ) -> impl Future<Output = Result<Option<Duration>, SandboxError>> + Send {
        let _ = id;
        async { Ok(None) }
    }

    /// The sandbox that was made under a request's key, if there is one. The default finds none.
    ///
    /// It is asked when making one has failed, so that a sandbox whose id never arrived is removed.
    fn find(
        &self,
        key: &str,
    ) -> impl Future<Output = Result<Option<SandboxId>, SandboxError>> + Send {
        let _ = key;
        async { Ok(None) }
    }

    /// From where its sandboxes and snapshots can be reached. The default is anywhere.
    ///
    /// On Temporal, a run's steps go only to the workers that are there. This must not block.
    fn locality(&self) -> Locality {
        Locality::Anywhere
    }

    /// Where it keeps its things, if that is on this machine.
    #[doc(hidden)]
    fn directory(&self) -> Option<ProviderDirectory> {
        None
    }

    /// The history under `key` of a run that works in a sandbox. It does no I/O.
    #[doc(hidden)]
    fn history(&self, id: &SandboxId, key: &str) -> Option<History> {
        let _ = (id, key);
        None
    }

    /// What it knows of its service, if it has one.
    #[doc(hidden)]
    fn hosting(&self) -> Option<Hosting<'_>> {
        None
    }
}

/// From where a provider's sandboxes can be reached.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Locality {
    /// From every machine, as at a hosted service.
    Anywhere,
    /// From the machine that made them.
    Machine,
    /// From the machine that has this directory, in which all runs work.
    Directory(PathBuf),
    /// From the process that made them, and they end with it.
    Process,
}

/// The capability `pause`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot pause a sandbox",
    label = "needs the capability `pause`",
    note = "a provider has it with both `pause` in its `caps = [...]` and an `impl Pause for {Self}`"
)]
pub trait Pause: SandboxProvider + Declares<capability::Pause> {
    /// Stops a sandbox and keeps its files, for `time_to_live` if that is given.
    ///
    /// Pausing a paused sandbox succeeds.
    fn pause(
        &self,
        id: &SandboxId,
        time_to_live: Option<Duration>,
    ) -> impl Future<Output = Result<(), SandboxError>> + Send;
}

/// The capability `resume`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot resume a sandbox",
    label = "needs the capability `resume`",
    note = "a provider has it with both `resume` in its `caps = [...]` and an `impl Resume for {Self}`"
)]
pub trait Resume: SandboxProvider + Declares<capability::Resume> {
    /// Wakes a paused sandbox, and does nothing to a running one.
    ///
    /// # Errors
    ///
    /// [`SandboxError::gone`] if the sandbox no longer exists.
    fn resume(&self, id: &SandboxId) -> impl Future<Output = Result<(), SandboxError>> + Send;
}

/// The capability `snapshot`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot snapshot a sandbox",
    label = "needs the capability `snapshot`",
    note = "a provider has it with both `snapshot` in its `caps = [...]` and an `impl Snapshot for {Self}`"
)]
pub trait Snapshot: SandboxProvider + Declares<capability::Snapshot> {
    /// Saves a sandbox, or returns the snapshot that was already taken under the request's key.
    ///
    /// The sandbox may be paused, and stays as it is. The snapshot outlives it and can be restored many times.
    fn snapshot(
        &self,
        id: &SandboxId,
        request: &SandboxRequest,
    ) -> impl Future<Output = Result<SandboxSnapshot, SandboxError>> + Send;

    /// Deletes a snapshot. Deleting one that is gone succeeds.
    fn delete_snapshot(
        &self,
        snapshot: &SandboxSnapshot,
    ) -> impl Future<Output = Result<(), SandboxError>> + Send;
}

/// The capability `restore`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot restore a sandbox from a snapshot",
    label = "needs the capability `restore`",
    note = "a provider has it with both `restore` in its `caps = [...]` and an `impl Restore for {Self}`"
)]
pub trait Restore: SandboxProvider + Declares<capability::Restore> {
    /// Makes a sandbox from a snapshot, or returns the one already made under the request's key.
    ///
    /// # Errors
    ///
    /// [`SandboxError::gone`] if the snapshot was deleted.
    fn restore(
        &self,
        snapshot: &SandboxSnapshot,
        request: &SandboxRequest,
    ) -> impl Future<Output = Result<Sandbox, SandboxError>> + Send;
}

/// The capability `fork`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot fork a sandbox",
    label = "needs the capability `fork`",
    note = "a provider has it with both `fork` in its `caps = [...]` and an `impl Fork for {Self}`"
)]
pub trait Fork: SandboxProvider + Declares<capability::Fork> {
    /// Makes a running copy of a sandbox, or returns the one already made under the request's key.
    ///
    /// The source may be paused, and stays as it is. Nothing temporary is left behind.
    fn fork(
        &self,
        source: &SandboxId,
        request: &SandboxRequest,
    ) -> impl Future<Output = Result<Sandbox, SandboxError>> + Send;
}
