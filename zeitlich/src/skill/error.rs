use std::fmt;
use std::path::{Path, PathBuf};

/// Why a skill cannot be loaded or used. The message names the file, if there is one, and the fix.
#[derive(Clone, Debug, thiserror::Error)]
pub struct SkillError {
    path: Option<PathBuf>,
    problem: String,
}

impl SkillError {
    pub(super) fn new(problem: impl fmt::Display) -> Self {
        Self { path: None, problem: problem.to_string() }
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
