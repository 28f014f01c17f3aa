//! What a copy of a store has from its original, which may still be working with it.

use std::fmt::Display;
use std::path::PathBuf;

use crate::sandbox::AnyManager;
use crate::util::disk::real_path;

/// An open run, a sandbox or a snapshot that came with the copy.
#[cfg_attr(not(feature = "sqlite"), allow(dead_code))]
pub(crate) struct Inherited {
    /// The directory whose content is the copy's alone.
    pub(crate) own_files: PathBuf,
}

impl Inherited {
    /// Whether the original reaches the same things at this provider.
    pub(crate) fn is_shared_at(&self, provider: &dyn AnyManager) -> bool {
        !provider.directory().is_some_and(|it| real_path(&it.path).starts_with(&self.own_files))
    }

    /// Whether a run there works on files that the original has too.
    pub(crate) fn shares_files_at(&self, provider: &dyn AnyManager) -> bool {
        self.is_shared_at(provider) || provider.directory().is_some_and(|it| !it.has_sandboxes)
    }

    /// Why the copy does not do something.
    pub(crate) fn refusal(problem: impl Display) -> String {
        format!(
            "this database is a copy, and {problem}; if it replaces its original, say so with \
             `zeitlich promote` or `Runtime::promote`"
        )
    }
}
