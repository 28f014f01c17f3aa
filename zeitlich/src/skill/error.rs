use std::error::Error;
use std::fmt;
use std::path::{Path, PathBuf};

use crate::util::source::Source;

/// Why a skill cannot be loaded or used. The message names the file, if there is one, and the fix.
#[derive(Clone, Debug)]
pub struct SkillError {
    path: Option<PathBuf>,
    problem: String,
    source: Source,
}

impl SkillError {
    pub(super) fn new(problem: impl fmt::Display) -> Self {
        Self { path: None, problem: problem.to_string(), source: Source::default() }
    }

    #[cfg(feature = "skills")]
    pub(super) fn with_source(self, source: impl Error + Send + Sync + 'static) -> Self {
        Self { source: Source::new(source), ..self }
    }

    #[cfg(feature = "skills")]
    pub(super) fn at(self, path: &Path) -> Self {
        Self { path: Some(path.to_owned()), ..self }
    }

    /// The file or directory at fault.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }
}

impl fmt::Display for SkillError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(path) = &self.path {
            write!(f, "{}: ", path.display())?;
        }
        f.write_str(&self.problem)
    }
}

impl Error for SkillError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.source.get()
    }
}
