//! Finding a workspace's repository.

use std::path::{Path, PathBuf};

use super::{Settings, git, named_by, small_file};
use crate::sandbox::machine::programs;

/// The repository that a workspace is, or is a part of. Its paths are canonical.
pub(crate) struct Checkout {
    /// The top of the working tree: the workspace, or a directory above it.
    pub(crate) top: PathBuf,
    /// The working tree's own git directory.
    pub(crate) git_dir: PathBuf,
    /// Where the objects, branches and settings are. A linked worktree shares this with others.
    pub(crate) common: PathBuf,
}

/// How far outside a workspace its repository may lie.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reach {
    /// Nowhere.
    Inside,
    /// Only where the repository names the workspace too, since a command may have made its `.git`.
    Confirmed,
    /// Wherever the user's `.git` says.
    Anywhere,
}

impl Checkout {
    pub(crate) fn find(workspace: &Path, reach: Reach) -> Option<Self> {
        let top = workspace.ancestors().find(|it| it.join(".git").symlink_metadata().is_ok())?;
        let git_dir = named_by(&top.join(".git"))?.canonicalize().ok()?;
        let common = match small_file(&git_dir.join("commondir")) {
            // Only a linked worktree has one, and its place tells what it must say.
            Some(_) if git_dir.parent()?.ends_with("worktrees") => git_dir.parent()?.parent()?,
            _ => &git_dir,
        };
        let found = Self { top: top.to_owned(), common: common.to_owned(), git_dir };
        let is_allowed = match reach {
            _ if top == workspace && found.common.starts_with(workspace) => true,
            Reach::Inside => false,
            _ if top != workspace => !found.holds_home() && found.tracks(workspace),
            Reach::Confirmed => found.names_its_top(),
            Reach::Anywhere => true,
        };
        (is_allowed && found.common.join("objects").is_dir()).then_some(found)
    }

    /// The object directories that a clone borrows from other repositories.
    pub(crate) fn alternates(&self) -> Vec<PathBuf> {
        let objects = self.common.join("objects");
        let list = small_file(&objects.join("info/alternates")).unwrap_or_default();
        list.lines().map(|line| objects.join(line)).filter(|it| it.ends_with("objects")).collect()
    }

    fn holds_home(&self) -> bool {
        let home = programs::home().and_then(|home| home.canonicalize().ok());
        home.is_some_and(|home| home.starts_with(&self.top))
    }

    /// A directory that only happens to lie in a checkout, such as one for data, is no part of it.
    fn tracks(&self, directory: &Path) -> bool {
        let Some(mut git) = git(directory) else { return false };
        git.current_dir(&self.top).arg("--git-dir").arg(&self.git_dir);
        git.args(["--literal-pathspecs", "ls-files", "--"]).arg(directory);
        git.output().is_ok_and(|output| !output.stdout.is_empty())
    }

    /// A linked worktree's git directory does so in a file, and a submodule's in its settings.
    fn names_its_top(&self) -> bool {
        let leads_to = |named: &str, path: &Path| {
            self.git_dir.join(named.trim()).canonicalize().is_ok_and(|it| it == path)
        };
        match small_file(&self.git_dir.join("gitdir")) {
            Some(named) => leads_to(&named, &self.top.join(".git")),
            None => Settings::read(&self.top, Some(&self.git_dir))
                .last("core.worktree")
                .is_some_and(|named| leads_to(named, &self.top)),
        }
    }
}
