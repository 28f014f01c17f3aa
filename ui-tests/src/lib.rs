//! What the cases in `tests/` share. The providers and tools are there to be compiled, not run.

mod scratch;

pub use scratch::{Diagnostic, Scratch};
use zeitlich::prelude::*;

/// Implements the listed provider traits, with methods that refuse.
#[macro_export]
macro_rules! implement {
    ($provider:ty: $($name:ident),+) => {
        $(
            // Keeps the lists of implementors in rustc's errors free of these providers.
            #[diagnostic::do_not_recommend]
            impl ::zeitlich::sandbox::$name for $provider { $crate::methods!($name); }
        )+
    };
}

/// The methods of one provider trait, each of which refuses.
#[macro_export]
macro_rules! methods {
    (SandboxProvider) => {
        $crate::methods!(create(&SandboxRequest) -> Sandbox);
        $crate::methods!(get(&SandboxId) -> Sandbox);
        $crate::methods!(destroy(&SandboxId) -> ());
    };
    (Pause) => { $crate::methods!(pause(&SandboxId, Option<std::time::Duration>) -> ()); };
    (Resume) => { $crate::methods!(resume(&SandboxId) -> ()); };
    (Snapshot) => {
        $crate::methods!(snapshot(&SandboxId, &SandboxRequest) -> SandboxSnapshot);
        $crate::methods!(delete_snapshot(&SandboxSnapshot) -> ());
    };
    (Restore) => { $crate::methods!(restore(&SandboxSnapshot, &SandboxRequest) -> Sandbox); };
    (Fork) => { $crate::methods!(fork(&SandboxId, &SandboxRequest) -> Sandbox); };
    ($method:ident($($parameter:ty),*) -> $value:ty) => {
        async fn $method(&self, $(_: $parameter),*) -> Result<$value, SandboxError> {
            Err(SandboxError::unsupported(stringify!($method)))
        }
    };
}

/// Has no capabilities.
#[sandbox_provider(caps = [])]
#[derive(Debug)]
pub struct Basic;
implement!(Basic: SandboxProvider);

/// Has all capabilities.
#[sandbox_provider(caps = [pause, resume, snapshot, restore, fork])]
#[derive(Debug)]
pub struct Complete;
implement!(Complete: SandboxProvider, Pause, Resume, Snapshot, Restore, Fork);

/// Has `pause` and `resume`.
#[sandbox_provider(caps = [pause, resume])]
#[derive(Debug)]
pub struct Pausing;
implement!(Pausing: SandboxProvider, Pause, Resume);

/// Has only `snapshot`.
#[sandbox_provider(caps = [snapshot])]
#[derive(Debug)]
pub struct SnapshotOnly;
implement!(SnapshotOnly: SandboxProvider, Snapshot);

/// Has only `fork`.
#[sandbox_provider(caps = [fork])]
#[derive(Debug)]
pub struct ForkOnly;
implement!(ForkOnly: SandboxProvider, Fork);

/// Has files, and cannot run commands.
#[sandbox_provider(caps = [], features = [files])]
#[derive(Debug)]
pub struct FilesOnly;
implement!(FilesOnly: SandboxProvider);

/// Needs nothing.
#[tool]
pub fn search() {}

/// Needs files.
#[tool]
pub fn read_file(_files: &Files) {}

/// Needs command execution.
#[tool]
pub fn run_tests(_shell: &Shell) {}
