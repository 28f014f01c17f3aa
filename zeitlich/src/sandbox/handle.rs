use std::fmt;
use std::sync::Arc;

use super::exec::AnyExec;
use super::files::AnyFileSystem;
use super::{Exec, FileSystem, Files, SandboxError, Shell};
use crate::SandboxId;

/// A live sandbox. Dropping the handle does nothing to it.
#[derive(Clone)]
pub struct Sandbox {
    id: SandboxId,
    files: Option<Arc<dyn AnyFileSystem>>,
    exec: Option<Arc<dyn AnyExec>>,
}

impl Sandbox {
    /// A handle that offers nothing yet.
    pub fn new(id: impl Into<SandboxId>) -> Self {
        Self { id: id.into(), files: None, exec: None }
    }

    /// Adds the feature `files`.
    #[must_use]
    pub fn with_files(self, files: impl FileSystem) -> Self {
        Self { files: Some(Arc::new(files)), ..self }
    }

    /// Adds the feature `exec`.
    #[must_use]
    pub fn with_exec(self, exec: impl Exec) -> Self {
        Self { exec: Some(Arc::new(exec)), ..self }
    }

    /// The id by which its provider finds it.
    pub fn id(&self) -> &SandboxId {
        &self.id
    }

    /// Its files.
    ///
    /// # Errors
    ///
    /// If it has no file system.
    pub fn files(&self) -> Result<Files, SandboxError> {
        self.files.clone().map(Files).ok_or_else(|| self.lacks("has no file system"))
    }

    /// Its shell.
    ///
    /// # Errors
    ///
    /// If it cannot run commands.
    pub fn shell(&self) -> Result<Shell, SandboxError> {
        self.exec.clone().map(Shell).ok_or_else(|| self.lacks("cannot run commands"))
    }

    fn lacks(&self, what: &str) -> SandboxError {
        SandboxError::unsupported(format_args!("the sandbox `{}` {what}", self.id))
    }
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sandbox").field("id", &self.id).finish_non_exhaustive()
    }
}
