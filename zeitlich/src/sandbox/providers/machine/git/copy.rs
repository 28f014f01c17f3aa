//! Giving a copy of a checkout a repository of its own.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{Checkout, Reach, Settings, git};

const MODULES: &str = "modules";

/// What of a shared git directory belongs to its other working trees.
const OF_OTHER_TREES: &[&str] = &[
    "CHERRY_PICK_HEAD",
    "MERGE_HEAD",
    "REVERT_HEAD",
    "config.worktree",
    "index",
    MODULES,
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
    copy_tree: impl Fn(&Path, Vec<PathBuf>, &Path) -> io::Result<()>,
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
    if git_dir != common && git_dir.join(MODULES).is_dir() {
        fs::create_dir(own.join(MODULES))?;
        copy_tree(&git_dir.join(MODULES), Vec::new(), &own.join(MODULES))?;
    }
    relink_submodules(source, &git_dir, copy)?;
    for name in
        ["HEAD", "index", "config.worktree"].into_iter().filter(|it| git_dir.join(it).exists())
    {
        fs::copy(git_dir.join(name), own.join(name))?;
        fs::File::open(own.join(name))?.sync_all()?;
    }
    configure(source, &own, ["core.bare", "false"])?;
    configure(source, &own, ["--unset", "core.worktree"])
}

/// Makes each submodule and its git directory name each other within the copy.
fn relink_submodules(source: &Path, git_dir: &Path, copy: &Path) -> io::Result<()> {
    let path_from = |from: &Path, to: &Path| PathBuf::from_iter(from.iter().map(|_| "..")).join(to);
    let mut pending = vec![PathBuf::from(MODULES)];
    while let Some(place) = pending.pop() {
        let original = git_dir.join(&place);
        let Some(settings) = Settings::of_file(source, &original.join("config")) else {
            let entries = original.read_dir().into_iter().flatten().flatten();
            let directories =
                entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            pending.extend(directories.map(|it| place.join(it.file_name())));
            continue;
        };
        pending.push(place.join(MODULES));
        let tree =
            settings.last("core.worktree").and_then(|it| original.join(it).canonicalize().ok());
        let Some(tree) = tree.as_ref().and_then(|tree| tree.strip_prefix(source).ok()) else {
            continue;
        };
        let own = Path::new(".git").join(&place);
        let pointer = copy.join(tree).join(".git");
        if pointer.symlink_metadata().is_ok_and(|found| found.is_file()) {
            fs::write(pointer, format!("gitdir: {}\n", path_from(tree, &own).display()))?;
            configure(
                source,
                &copy.join(&own),
                ["core.worktree", &path_from(&own, tree).to_string_lossy()],
            )?;
        }
    }
    Ok(())
}

fn configure(source: &Path, git_dir: &Path, change: [&str; 2]) -> io::Result<()> {
    let (Some(mut git), file) = (git(source), std::path::absolute(git_dir.join("config"))?) else {
        return Ok(());
    };
    git.args(["config", "--file"]).arg(file).args(change).status().map(drop)
}
