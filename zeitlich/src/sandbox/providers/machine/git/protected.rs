//! The files of a workspace that would run later, outside the sandbox, and show in no diff.

use std::path::{Path, PathBuf};

use ignore::gitignore::GitignoreBuilder;

use super::{Checkout, Settings};
use crate::sandbox::providers::machine::programs;

/// What in a git directory names programs, or the places that git takes them from.
pub(crate) const OWN_FILES: &[&str] =
    &["commondir", "config", "config.worktree", "gitdir", "hooks", "info"];

/// Settings that name programs for other tools. They are protected where git ignores them.
const OF_TOOLS: &[&str] = &[".devcontainer", ".envrc", ".mcp.json", ".vscode/tasks.json"];

/// More of them. An editor makes these by itself, at any time.
const OF_EDITORS: &[&str] = &[
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".idea",
    ".vscode/launch.json",
    ".vscode/settings.json",
];

/// The same for other systems of version control, which no diff shows.
const OF_OTHER_SYSTEMS: &[&str] = &[".hg/hgrc", ".jj/repo/config.toml"];

/// For a workspace that holds the home directory.
const OF_A_HOME: &[&str] = &[
    ".bash_login",
    ".bash_profile",
    ".bashrc",
    ".config",
    ".gitconfig",
    ".profile",
    ".ssh",
    ".zprofile",
    ".zshenv",
    ".zshrc",
];

/// Whether a path is one of any repository's [`OWN_FILES`] or lies in one, by its names alone.
pub(crate) fn is_protected_name(path: &Path) -> bool {
    // Some file systems ignore case.
    let names = Vec::from_iter(path.iter().map(|it| it.to_string_lossy().to_lowercase()));
    let names = Vec::from_iter(names.iter().map(String::as_str));
    let is_own = |name: &&str| OWN_FILES.contains(name);
    names.iter().enumerate().any(|(at, name)| match (*name, &names[at + 1..]) {
        (".git", ["modules" | "worktrees", _, rest @ ..]) => rest.iter().any(is_own),
        (".git", ["objects", "info", ..]) => true,
        (".git", [first, ..]) => is_own(first),
        _ => false,
    })
}

/// Whether a protected file that appears during a command is the command's, and not an editor's.
pub(crate) fn is_written_by_hand(path: &Path) -> bool {
    OF_TOOLS.iter().any(|name| path.ends_with(name))
}

/// The places that only this workspace's settings or layout tell. They need not exist.
pub(crate) struct ProtectedPaths {
    /// Where git takes hooks and settings from.
    pub(crate) of_git: Vec<PathBuf>,
    pub(crate) of_tools: Vec<PathBuf>,
}

pub(crate) fn protected_paths(
    workspace: &Path,
    checkout: Option<&Checkout>,
    settings: &Settings,
) -> ProtectedPaths {
    let mut of_git = Vec::new();
    let mut of_tools = Vec::new();
    if let Some(checkout @ Checkout { top, git_dir, common }) = checkout {
        of_git.extend(settings.hooks(top).into_iter().chain(settings.includes()));
        of_git.extend(
            [git_dir, common].iter().flat_map(|it| OWN_FILES.iter().map(|name| it.join(name))),
        );
        let is_ignored = checkout.ignores(settings);
        let all = OF_TOOLS.iter().chain(OF_EDITORS).map(|name| workspace.join(name));
        of_tools.extend(all.filter(|it| is_ignored(it)));
    }
    of_tools.extend(OF_OTHER_SYSTEMS.iter().map(|name| workspace.join(name)));
    if let Some(home) = programs::home() {
        of_tools.extend(OF_A_HOME.iter().map(|name| home.join(name)));
    }
    let is_writable = |path: &PathBuf| {
        let trees = [Some(workspace), checkout.map(|it| it.common.as_path())];
        path != workspace && trees.into_iter().flatten().any(|tree| path.starts_with(tree))
    };
    let real = |paths: Vec<PathBuf>| {
        paths.iter().filter_map(|path| real(path)).filter(is_writable).collect()
    };
    ProtectedPaths { of_git: real(of_git), of_tools: real(of_tools) }
}

impl Checkout {
    /// Tells whether the lists at the top of the checkout ignore a path in it.
    pub(crate) fn ignores(&self, settings: &Settings) -> impl Fn(&Path) -> bool + use<> {
        let users = settings.users_lists().filter(|(key, _)| *key == "core.excludesfile");
        let own = [self.common.join("info/exclude"), self.top.join(".gitignore")];
        let mut lists = GitignoreBuilder::new(&self.top);
        for list in users.map(|(_, path)| path).chain(own).filter(|it| it.is_file()) {
            lists.add(list);
        }
        let (lists, top) = (lists.build().ok(), self.top.clone());
        move |path| {
            let inside = lists.as_ref().zip(path.strip_prefix(&top).ok());
            inside.is_some_and(|(lists, inside)| {
                lists.matched_path_or_any_parents(inside, !path.is_file()).is_ignore()
            })
        }
    }
}

/// The canonical path, as far as it exists.
fn real(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().or_else(|| Some(real(path.parent()?)?.join(path.file_name()?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hooks_and_settings_are_told_from_history_and_working_files() {
        let protected = ".git/config .git/hooks/pre-commit .GIT/Hooks a/.git/commondir \
            .git/modules/a/b/config .git/worktrees/w/config.worktree .git/objects/info/alternates";
        let free = ".git .git/HEAD .git/refs/heads/config .git/modules/config/HEAD config \
            hooks/a .github/config .gitignore";
        for it in protected.split(' ') {
            assert!(is_protected_name(it.as_ref()), "{it}");
        }
        for it in free.split(' ') {
            assert!(!is_protected_name(it.as_ref()), "{it}");
        }
    }
}
