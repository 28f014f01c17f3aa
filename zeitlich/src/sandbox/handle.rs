use std::fmt;
use std::sync::Arc;

use super::default_env::{DefaultEnv, WithEnv};
use super::exec::AnyExec;
use super::files::AnyFileSystem;
use super::jobs::AnyBackground;
use super::{Background, Exec, FileSystem, Files, JobOwner, Jobs, SandboxError, Shell};
use crate::types::{RunContext, SandboxId};

/// The resources of an agent's skills.
pub(crate) trait SkillFiles: Send + Sync + 'static {
    /// Each one's path, relative to the workspace, and its bytes.
    fn files(&self) -> Vec<(String, &[u8])>;
}

/// On whose behalf a handle is used.
#[derive(Clone, Default)]
pub(super) struct Caller {
    pub(super) run: Option<Arc<RunContext>>,
    pub(super) skills: Option<Arc<dyn SkillFiles>>,
}

type OpenFiles = dyn Fn(&Caller) -> Arc<dyn AnyFileSystem> + Send + Sync;

/// A live sandbox. Dropping the handle does nothing to it.
#[derive(Clone)]
pub struct Sandbox {
    id: SandboxId,
    caller: Caller,
    files: Option<Arc<OpenFiles>>,
    exec: Option<Arc<dyn AnyExec>>,
    background: Option<Arc<dyn AnyBackground>>,
    job_owner: Option<JobOwner>,
    /// Where the program's initial files go, if `files` refuses what an agent must not write.
    unguarded: Option<Arc<dyn AnyFileSystem>>,
    is_lent: bool,
}

impl Sandbox {
    /// A handle that offers nothing yet.
    pub fn new(id: impl Into<SandboxId>) -> Self {
        Self {
            id: id.into(),
            caller: Caller::default(),
            files: None,
            exec: None,
            background: None,
            job_owner: None,
            unguarded: None,
            is_lent: false,
        }
    }

    /// Adds the feature `files`.
    #[must_use]
    pub fn with_files(self, files: impl FileSystem) -> Self {
        let files: Arc<dyn AnyFileSystem> = Arc::new(files);
        Self { files: Some(Arc::new(move |_| Arc::clone(&files))), ..self }
    }

    /// The same, for files that depend on who asks.
    pub(super) fn with_files_of_caller<F: FileSystem>(
        self,
        open: impl Fn(&Caller) -> F + Send + Sync + 'static,
    ) -> Self {
        Self { files: Some(Arc::new(move |caller| Arc::new(open(caller)))), ..self }
    }

    /// Says on whose behalf the handle is used.
    pub(crate) fn for_run(mut self, run: Arc<RunContext>) -> Self {
        self.caller.run = Some(run);
        self
    }

    /// Says which skills it shows, if its files are made anew for each handle.
    pub(crate) fn with_skills(mut self, skills: impl SkillFiles) -> Self {
        self.caller.skills = Some(Arc::new(skills));
        self
    }

    /// Adds the feature `exec`.
    #[must_use]
    pub fn with_exec(self, exec: impl Exec) -> Self {
        Self { exec: Some(Arc::new(exec)), ..self }
    }

    /// Adds the feature `jobs`.
    #[must_use]
    pub fn with_jobs(self, background: impl Background) -> Self {
        Self { background: Some(Arc::new(background)), ..self }
    }

    /// Gives these variables to every command and job that is started through this handle.
    pub(crate) fn with_default_env(mut self, env: &DefaultEnv) -> Self {
        if !env.is_empty() {
            self.exec = self.exec.map(|it| Arc::new(WithEnv(it, env.clone())) as _);
            self.background = self.background.map(|it| Arc::new(WithEnv(it, env.clone())) as _);
        }
        self
    }

    /// Says which run answers for the jobs that are started through this handle.
    pub(crate) fn with_job_owner(self, owner: JobOwner) -> Self {
        Self { job_owner: Some(owner), ..self }
    }

    #[cfg(feature = "local")]
    pub(super) fn with_unguarded_files(self, files: impl FileSystem) -> Self {
        Self { unguarded: Some(Arc::new(files)), ..self }
    }

    pub(super) fn unguarded_files(&self) -> Result<Files, SandboxError> {
        match &self.unguarded {
            Some(system) => Ok(Files { system: Arc::clone(system), sight: None }),
            None => self.files(),
        }
    }

    /// Says that its files are somebody's own, so that the library puts no skills among them.
    #[must_use]
    pub fn lent(self) -> Self {
        Self { is_lent: true, ..self }
    }

    pub(crate) fn is_lent(&self) -> bool {
        self.is_lent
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
        let open = self.files.as_ref().ok_or_else(|| self.lacks("has no file system"))?;
        Ok(Files { system: open(&self.caller), sight: None })
    }

    /// Its shell.
    ///
    /// # Errors
    ///
    /// If it cannot run commands.
    pub fn shell(&self) -> Result<Shell, SandboxError> {
        self.exec.clone().map(Shell).ok_or_else(|| self.lacks("cannot run commands"))
    }

    /// Its background commands.
    ///
    /// # Errors
    ///
    /// If it cannot run any.
    pub fn jobs(&self) -> Result<Jobs, SandboxError> {
        let background = self.background.clone();
        let background = background.ok_or_else(|| self.lacks("cannot run background commands"))?;
        Ok(Jobs { background, owner: self.job_owner.clone() })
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
