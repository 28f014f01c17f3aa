//! Making git work in a sandbox, without letting a command change what the user's git runs.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::inherited;
use super::surroundings::{cover_tokens, lend_rest_of};
use super::survey::Survey;
use super::view::{Shown, View};
use crate::sandbox::SandboxError;
use crate::sandbox::providers::machine::git;
use crate::sandbox::providers::machine::git::{
    Checkout, OWN_FILES, Reach, Repositories, Settings, Sweep,
};
use crate::sandbox::providers::machine::shell::{Location, Scratch};

/// In the scratch directory: the git directories that commands made, one to a line. They stay
/// writable, so that later commands can set them up and remove them.
const MADE: &str = "made-repositories";
/// In the scratch directory: what `.git` named before the first command. A command can change that.
const FIRST_NAMED: &str = "first-git-dir";

/// Each takes a few mounts, and a mount takes longer the more there are.
const MOST_REPOSITORIES: usize = 100;

const POLL_INTERVAL: Duration = Duration::from_millis(50);

const IDENTITY: &[&str] =
    &["EMAIL", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_NAME", "GIT_COMMITTER_EMAIL", "GIT_COMMITTER_NAME"];

/// The keys that sign are not in the sandbox. These override a repository's own settings.
const UNSIGNED: &[(&str, &str)] = &[
    ("GIT_CONFIG_COUNT", "2"),
    ("GIT_CONFIG_KEY_0", "commit.gpgsign"),
    ("GIT_CONFIG_VALUE_0", "false"),
    ("GIT_CONFIG_KEY_1", "tag.gpgsign"),
    ("GIT_CONFIG_VALUE_1", "false"),
];

/// A workspace's repository, once commands can reach it.
pub(super) struct LentRepository {
    checkout: Option<Checkout>,
    settings: Settings,
    /// The directories of the host that commands can write, the workspace first.
    pub(super) trees: Vec<PathBuf>,
}

/// Gives commands the user's name, and the parts of the repository that lie outside the workspace.
pub(super) fn lend(
    view: &mut View<'_>,
    location: &Location,
) -> Result<LentRepository, SandboxError> {
    let workspace = &location.directory;
    let reach = if location.is_lent { reach_of(location) } else { Reach::Inside };
    let checkout = Checkout::find(workspace, reach)
        .filter(|it| it.top == *workspace || lend_rest_of(view, it, workspace));
    let settings =
        Settings::read(workspace, checkout.as_ref().map(|checkout| checkout.git_dir.as_path()));
    // The user's name can depend on where a repository is.
    let original =
        location.origin.as_ref().and_then(|origin| Checkout::find(origin, Reach::Anywhere));
    for objects in original.iter().flat_map(Checkout::alternates) {
        view.lend(&objects);
    }
    let of_original = original.map(|it| Settings::read(workspace, Some(&it.git_dir)));
    lend_settings(view, of_original.as_ref().unwrap_or(&settings))?;

    let mut trees = vec![workspace.clone()];
    if let Some(checkout @ Checkout { top, common, .. }) = &checkout {
        if !common.starts_with(workspace) {
            view.show(common, Shown::Writable(common.clone()));
            trees.push(common.clone());
        }
        if reach == Reach::Anywhere || top != workspace {
            for objects in checkout.alternates() {
                view.lend(&objects);
            }
        }
    }
    Ok(LentRepository { checkout, settings, trees })
}

fn lend_settings(view: &mut View<'_>, settings: &Settings) -> Result<(), SandboxError> {
    let text = settings.for_sandbox();
    let file = Path::new("/etc/gitconfig");
    let seen = if cfg!(target_os = "linux") { file.to_owned() } else { view.file_with(&text)? };
    view.show(file, Shown::Text(text));
    view.set("GIT_CONFIG_SYSTEM", seen);
    // The workspace, its git directory and a checkout around it are mounts of their own.
    view.set("GIT_DISCOVERY_ACROSS_FILESYSTEM", "1");
    for (_, list) in settings.users_lists() {
        view.lend(&list);
    }
    for (name, value) in UNSIGNED {
        view.set(name, value);
    }
    view.env.extend(inherited(IDENTITY));
    Ok(())
}

fn reach_of(location: &Location) -> Reach {
    let named =
        git::named_by(&location.directory.join(".git")).and_then(|it| it.canonicalize().ok());
    let named = named.unwrap_or_default().into_os_string().into_encoded_bytes();
    let record = location.scratch.join(FIRST_NAMED);
    let is_first = fs::File::create_new(&record).and_then(|mut it| it.write_all(&named)).is_ok();
    let is_the_users = is_first || fs::read(record).is_ok_and(|first| first == named);
    if is_the_users { Reach::Anywhere } else { Reach::Confirmed }
}

impl LentRepository {
    /// Makes hooks and settings read-only.
    pub(super) fn protect(
        self,
        view: &mut View<'_>,
        location: &Location,
        found: Repositories,
    ) -> Cleanup {
        let Self { checkout, settings, trees } = self;
        let mut sweep = Sweep {
            trees,
            point: location.point.clone(),
            began: SystemTime::now(),
            before: found,
            read_only: BTreeMap::new(),
            earlier: BTreeMap::new(),
            absent: Vec::new(),
        };
        let made = fs::read_to_string(location.scratch.join(MADE)).unwrap_or_default();
        let is_made = |git_dir: &Path| made.lines().any(|line| git_dir == Path::new(line));
        let checkout = checkout.filter(|it| !is_made(&it.common));
        if let Some(Checkout { common, .. }) = &checkout {
            sweep.clear_before(common);
            _ = fs::create_dir(common.join("hooks"));
        }

        let named = git::protected_paths(&location.directory, checkout.as_ref(), &settings);
        let (mut protected, absent): (Vec<_>, _) =
            named.of_git.into_iter().partition(|it| it.exists());
        // Git makes `info` by itself, and what is in it starts no program.
        sweep.absent = absent.into_iter().filter(|it: &PathBuf| !it.ends_with("info")).collect();
        let (of_tools, absent): (Vec<_>, Vec<_>) =
            named.of_tools.into_iter().partition(|tool| tool.exists());
        sweep.absent.extend(absent.into_iter().filter(|it| git::is_written_by_hand(it)));
        protected.extend(of_tools);
        protected.extend(
            checkout.iter().map(|it| it.common.join("objects/info")).filter(|it| it.exists()),
        );
        for path in &protected {
            view.pin_parents(path);
        }

        // Tests and package managers make and remove repositories in ignored directories.
        let is_ignored = checkout.as_ref().map(|checkout| checkout.ignores(&settings));
        let is_the_users = |path: &&PathBuf| {
            !is_made(path) && !is_ignored.as_ref().is_some_and(|is_ignored| is_ignored(path))
        };
        let Repositories { git_dirs, pointers } = &sweep.before;
        for git_dir in git_dirs.keys().filter(is_the_users).take(MOST_REPOSITORIES) {
            let is_own = checkout.as_ref().is_some_and(|checkout| checkout.git_dir == *git_dir);
            let is_unseen = git::working_tree_of(git_dir).is_some_and(|it| !view.shows(&it));
            if is_unseen && !is_own {
                // Its working tree is out of sight, so `git worktree prune` would remove it.
                protected.push(git_dir.clone());
            } else {
                protected.extend(OWN_FILES.iter().map(|name| git_dir.join(name)));
            }
        }
        protected.extend(pointers.iter().filter(is_the_users).take(MOST_REPOSITORIES).cloned());

        for path in protected {
            if path.symlink_metadata().is_ok_and(|found| found.is_dir() || found.is_file()) {
                view.make_read_only(&path);
                sweep.add_read_only(path);
            }
        }
        sweep.remember_the_rest();
        for common in sweep.trees.iter().skip(1) {
            cover_tokens(view, common, &location.directory);
        }
        Cleanup { sweep, scratch: location.scratch.clone() }
    }
}

/// What is to be done when a command has ended.
pub(crate) struct Cleanup {
    sweep: Sweep,
    scratch: Scratch,
}

impl Cleanup {
    /// Waits until the user replaces a read-only file, as `git config` does. That lifts its mount.
    pub(crate) async fn protection_lost(&self) -> String {
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            if let Some(file) = self.sweep.replaced() {
                return format!(
                    "the command was ended, since {} was replaced outside the sandbox and is no \
                     longer protected from it; run it again",
                    file.display()
                );
            }
        }
    }

    /// Sets aside the hooks and settings that the command made, and words that for it. It blocks.
    pub(crate) fn run(&self) -> Option<String> {
        let before = &self.sweep.before;
        let now = Survey::of(&self.sweep.trees).repositories;
        let git_dirs = now.git_dirs.keys().filter(|it| !before.git_dirs.contains_key(*it));
        let pointers = now.pointers.iter().filter(|pointer| !before.pointers.contains(pointer));
        let made: String =
            git_dirs.chain(pointers).map(|it| format!("{}\n", it.display())).collect();
        if !made.is_empty() {
            // Without the list they are only protected like the user's.
            let list = fs::File::options().append(true).create(true).open(self.scratch.join(MADE));
            _ = list.and_then(|mut list| list.write_all(made.as_bytes()));
        }

        let refused = self.sweep.run(&now);
        let workspace = self.sweep.trees.first()?;
        let names =
            refused.iter().map(|it| it.strip_prefix(workspace).unwrap_or(it).display().to_string());
        let names = Vec::from_iter(names).join(", ");
        if names.is_empty() {
            return None;
        }
        tracing::warn!(files = names, "set aside git hooks or settings that a command made");
        Some(format!(
            "hooks and settings would run outside this sandbox, so what the command put in \
             {names} was moved to a name that ends in `.refused`"
        ))
    }
}

/// From now on, the repositories that commands have made count as the user's.
pub(crate) fn forget_repositories(scratch: &Scratch) {
    for name in [MADE, FIRST_NAMED] {
        _ = fs::remove_file(scratch.join(name));
    }
}
