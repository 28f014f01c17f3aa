//! Finding a workspace's repository.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::{Settings, git, named_by, small_file, working_tree_of};
use crate::sandbox::providers::machine::programs;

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
        let top = workspace
            .ancestors()
            .find(|ancestor| ancestor.join(".git").symlink_metadata().is_ok())?;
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
        let arguments = ["--".as_ref(), directory.as_os_str()];
        self.files(directory, arguments).is_some_and(|files| !files.is_empty())
    }

    /// The files that git ignores and does not track. A directory of such files stands for them.
    pub(crate) fn ignored_files(&self, workspace: &Path) -> Option<Vec<PathBuf>> {
        self.files(workspace, ["--others", "--ignored", "--exclude-standard", "--directory"])
    }

    fn files(
        &self,
        workspace: &Path,
        arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Option<Vec<PathBuf>> {
        let mut git = git(workspace)?;
        git.current_dir(&self.top).arg("--git-dir").arg(&self.git_dir);
        let output =
            git.args(["--literal-pathspecs", "ls-files", "-z"]).args(arguments).output().ok()?;
        let names = String::from_utf8_lossy(&output.stdout);
        let paths =
            names.split_terminator('\0').map(|name| self.top.join(name.trim_end_matches('/')));
        output.status.success().then(|| paths.collect())
    }

    /// A linked worktree's git directory does so in a file, and a submodule's in its settings.
    fn names_its_top(&self) -> bool {
        if let Some(named) = working_tree_of(&self.git_dir) {
            return named == self.top.join(".git");
        }
        let settings = Settings::read(&self.top, Some(&self.git_dir));
        let named =
            settings.last("core.worktree").and_then(|it| self.git_dir.join(it).canonicalize().ok());
        named.is_some_and(|named| named == self.top)
    }
}
