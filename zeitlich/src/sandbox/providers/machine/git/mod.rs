//! What a sandbox must know of git: where a workspace's repository is, which of its files make
//! the user's next `git` run a program, and which of the user's settings are safe to pass on.

mod checkout;
mod copy;
mod protected;
mod settings;
mod sweep;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub(super) use checkout::{Checkout, Reach};
pub(super) use copy::detach_copy;
pub(super) use protected::{OWN_FILES, is_protected_name, is_written_by_hand, protected_paths};
pub(super) use settings::Settings;
pub(super) use sweep::{Repositories, Sweep};

use super::programs::system_program;

const SMALL: u64 = 1 << 20;

/// The system's `git`, for subcommands that start no program whatever a repository's settings say.
fn git(workspace: &Path) -> Option<Command> {
    let mut git = Command::new(system_program("git", Some(workspace))?);
    for name in ["GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_CONFIG"] {
        git.env_remove(name);
    }
    git.current_dir("/").stdin(Stdio::null()).stderr(Stdio::null());
    git.args(["-c", "core.fsmonitor=false"]);
    Some(git)
}

/// The text of one of git's small files. A command may have put a pipe in its place.
fn small_file(path: &Path) -> Option<String> {
    let mut text = String::new();
    let file = std::fs::File::open(Some(path).filter(|it| it.is_file())?).ok()?;
    (file.take(SMALL).read_to_string(&mut text).ok()? < SMALL as usize).then_some(text)
}

/// The `.git` of the linked worktree whose git directory this is.
pub(super) fn working_tree_of(git_dir: &Path) -> Option<PathBuf> {
    let named = git_dir.join(small_file(&git_dir.join("gitdir"))?.trim());
    Some(named.canonicalize().unwrap_or(named))
}

/// What a `.git` says its git directory is: itself, or what it names if it is a file or a link.
pub(super) fn named_by(dot_git: &Path) -> Option<PathBuf> {
    let named = match (std::fs::read_link(dot_git), dot_git.is_dir()) {
        (Ok(target), _) => target,
        (_, true) => return Some(dot_git.to_owned()),
        (_, false) => small_file(dot_git)?.strip_prefix("gitdir:")?.trim().into(),
    };
    Some(dot_git.parent()?.join(named))
}
