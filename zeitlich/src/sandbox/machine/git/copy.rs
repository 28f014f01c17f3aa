//! Giving a copy of a checkout a repository of its own.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{Checkout, Reach, git};

/// What of a shared git directory belongs to its other working trees.
const OF_OTHER_TREES: &[&str] = &[
    "CHERRY_PICK_HEAD",
    "MERGE_HEAD",
    "REVERT_HEAD",
    "config.worktree",
    "index",
    "rebase-apply",
    "rebase-merge",
    "sequencer",
    "worktrees",
];

/// If the `.git` in `copy` only names a git directory outside `source`, puts a copy of that
/// directory in its place. `copy_tree` fills an empty directory, without the given entries.
pub(crate) fn detach_copy(
    source: &Path,
    copy: &Path,
    copy_tree: impl FnOnce(&Path, Vec<PathBuf>, &Path) -> io::Result<()>,
) -> io::Result<()> {
    let is_elsewhere = |it: &Checkout| it.top == source && !it.common.starts_with(source);
    let Some(Checkout { git_dir, common, .. }) =
        Checkout::find(source, Reach::Anywhere).filter(is_elsewhere)
    else {
        return Ok(());
    };
    let own = copy.join(".git");
    fs::remove_file(&own).and_then(|()| fs::create_dir(&own))?;
    let skipped = if git_dir == common { &["worktrees"] } else { OF_OTHER_TREES };
    copy_tree(&common, skipped.iter().map(PathBuf::from).collect(), &own)?;
    for name in
        ["HEAD", "index", "config.worktree"].into_iter().filter(|it| git_dir.join(it).exists())
    {
        fs::copy(git_dir.join(name), own.join(name))?;
        fs::File::open(own.join(name))?.sync_all()?;
    }
    let settings = std::path::absolute(own.join("config"))?;
    for change in [["core.bare", "false"], ["--unset", "core.worktree"]] {
        if let Some(mut git) = git(source) {
            git.args(["config", "--file"]).arg(&settings).args(change).status()?;
        }
    }
    Ok(())
}
