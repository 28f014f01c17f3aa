//! Files that live in the application's own storage.

mod resolver;
mod tree;
mod view;

use std::fmt;
use std::sync::Arc;

use resolver::AnyResolver;
pub use resolver::{FileEntry, FileResolver};
use view::View;
use zeitlich_macros::sandbox_provider;

use crate::sandbox::{Sandbox, SandboxError, SandboxProvider, SandboxRequest};
use crate::types::SandboxId;

/// Gives the file tools the files that a [`FileResolver`] finds for each run. It runs no commands.
///
/// Nothing is created or destroyed with a run: which files it sees depends on its context alone.
///
/// ```compile_fail,E0080
/// use zeitlich::prelude::*;
/// use zeitlich::sandbox::VirtualFiles;
///
/// agent! { Clerk { system: "", tools: [FileRead, Bash], sandbox: VirtualFiles } }
/// ```
#[sandbox_provider(caps = [], features = [files, persistent])]
#[derive(Clone)]
pub struct VirtualFiles {
    resolver: Arc<dyn AnyResolver>,
}

impl VirtualFiles {
    /// A provider for the files of `resolver`.
    pub fn new(resolver: impl FileResolver) -> Self {
        Self { resolver: Arc::new(resolver) }
    }
}

#[diagnostic::do_not_recommend]
impl SandboxProvider for VirtualFiles {
    async fn create(&self, request: &SandboxRequest) -> Result<Sandbox, SandboxError> {
        self.get(&request.key.as_str().into()).await
    }

    async fn get(&self, id: &SandboxId) -> Result<Sandbox, SandboxError> {
        let resolver = Arc::clone(&self.resolver);
        Ok(Sandbox::new(id.clone())
            .lent()
            .with_files_of_caller(move |caller| View::new(&resolver, caller)))
    }

    async fn destroy(&self, _: &SandboxId) -> Result<(), SandboxError> {
        Ok(())
    }
}

impl fmt::Debug for VirtualFiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("VirtualFiles").finish_non_exhaustive()
    }
}
