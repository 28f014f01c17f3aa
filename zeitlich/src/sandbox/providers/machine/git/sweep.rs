//! Disarming what a command left for the user's next `git`.
//!
//! Only what exists can be mounted read-only. So after each command, the hooks and settings that it
//! made are set aside: in a new repository, and where an old one lacked such a file.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use cap_std::fs::OpenOptions;

use super::{Settings, named_by, small_file};
use crate::sandbox::providers::machine::{open, platform};

/// A file's time of change comes from a clock that lags by up to a tick.
const TICK: Duration = Duration::from_millis(10);

type FileId = (u64, u64);

/// The repositories in the directories that commands can write.
#[derive(Default)]
pub(crate) struct Repositories {
    pub(crate) git_dirs: BTreeMap<PathBuf, FileId>,
    /// Each `.git` that is a file or a link.
    pub(crate) pointers: Vec<PathBuf>,
}

impl Repositories {
    pub(crate) fn add_git_dir(&mut self, path: PathBuf) {
        self.git_dirs.extend(platform::inode_at(&path).map(|it| (path, it.id)));
    }

    pub(crate) fn add_pointer(&mut self, path: PathBuf, trees: &[PathBuf]) {
        let named = named_by(&path).and_then(|it| it.canonicalize().ok());
        if let Some(git_dir) = named.filter(|it| trees.iter().any(|tree| it.starts_with(tree))) {
            self.add_git_dir(git_dir);
        }
        self.pointers.push(path);
    }
}

/// What held when a command began.
pub(crate) struct Sweep {
    /// The directories that it can write, the workspace first.
    pub(crate) trees: Vec<PathBuf>,
    /// Where it sees the workspace.
    pub(crate) point: PathBuf,
    pub(crate) began: SystemTime,
    pub(crate) before: Repositories,
    /// What it cannot write. A change there is the user's.
    pub(crate) read_only: BTreeMap<PathBuf, Option<FileId>>,
    /// The text of the hooks and settings that it can write. That much is the user's.
    pub(crate) earlier: BTreeMap<PathBuf, String>,
    /// Protected places with nothing at them.
    pub(crate) absent: Vec<PathBuf>,
}

impl Sweep {
    pub(crate) fn add_read_only(&mut self, path: PathBuf) {
        let id = platform::inode_at(&path).filter(|_| path.is_file()).map(|it| it.id);
        self.read_only.insert(path, id);
    }

    /// Once all that is read-only has been added.
    pub(crate) fn remember_the_rest(&mut self) {
        let files = self.before.git_dirs.keys().flat_map(|it| hooks_and_settings(it));
        let writable = files.filter(|it| !self.is_read_only(it));
        self.earlier = writable.filter_map(|it| small_file(&it).map(|text| (it, text))).collect();
    }

    /// A read-only file that another has taken the place of.
    pub(crate) fn replaced(&self) -> Option<&Path> {
        let is_other = |path: &Path, id| platform::inode_at(path).is_some_and(|now| now.id != id);
        let mut files = self.read_only.iter();
        files
            .find(|(path, id)| id.is_some_and(|id| is_other(path, id)))
            .map(|(path, _)| path.as_path())
    }

    /// Sets aside what the command made, and gives the paths.
    pub(crate) fn run(&self, now: &Repositories) -> Vec<PathBuf> {
        let mut suspects = Vec::new();
        for (git_dir, id) in &now.git_dirs {
            // One that was moved here has old files that nobody has looked at.
            let is_new = !self.before.git_dirs.values().any(|it| it == id);
            let files = hooks_and_settings(git_dir);
            suspects.extend(files.filter(|it| is_new || self.is_changed(it)));
        }
        let pointers = now
            .pointers
            .iter()
            .filter(|pointer| self.is_changed(pointer) && self.leads_outside(pointer));
        suspects.extend(pointers.chain(&self.absent).cloned());
        suspects.retain(|path| self.disarm(path).unwrap_or(false));
        suspects
    }

    /// A git directory with objects of its own never has a `commondir`. One that a killed process
    /// left would give git another directory's hooks.
    pub(crate) fn clear_before(&self, common: &Path) {
        _ = self.disarm(&common.join("commondir"));
    }

    fn is_changed(&self, path: &Path) -> bool {
        !self.is_read_only(path)
            && platform::inode_at(path).is_some_and(|it| it.changed >= Some(self.began - TICK))
            && self.earlier.get(path).is_none_or(|text| small_file(path).as_ref() != Some(text))
    }

    fn is_read_only(&self, path: &Path) -> bool {
        path.ancestors().any(|ancestor| self.read_only.contains_key(ancestor))
    }

    fn leads_outside(&self, pointer: &Path) -> bool {
        named_by(pointer).is_some_and(|named| {
            let is_inside = |it: PathBuf| self.trees.iter().any(|tree| it.starts_with(tree));
            !named.canonicalize().map_or(named.starts_with(&self.point), is_inside)
        })
    }

    /// Says whether there was anything to set aside.
    fn disarm(&self, path: &Path) -> io::Result<bool> {
        let inside = self.trees.iter().find_map(|tree| Some((tree, path.strip_prefix(tree).ok()?)));
        let Some((tree, place)) = inside else { return Ok(false) };
        // A job that still runs may put links anywhere, and this must not follow one outside.
        let root = open::directory(tree)?;
        let is_file = root.symlink_metadata(place)?.is_file();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_below = |folder| path.iter().any(|it| it == folder);
        let replacement = match &*name {
            "commondir"
                if is_below("worktrees")
                    && small_file(path).is_some_and(|it| it.trim() == "../..") =>
            {
                return Ok(false);
            }
            "config" | "config.worktree" if is_file => {
                let earlier = self.earlier.get(path).and_then(|it| Settings::in_text(tree, it));
                let file = open::regular_file(&root, place, OpenOptions::new().read(true))?;
                // If git cannot read it, it runs nothing from it either.
                let Some(settings) = Settings::in_input(tree, file.into_std()) else {
                    return Ok(false);
                };
                match settings.without_programs(is_below("modules"), &earlier.unwrap_or_default()) {
                    (_, dropped) if dropped.is_empty() => return Ok(false),
                    (kept, _) => Some(kept),
                }
            }
            _ => None,
        };
        let aside = |name: String| place.with_file_name(name + ".refused");
        let mut free = aside(name.to_string());
        if root.symlink_metadata(&free).is_ok() {
            free = aside(format!("{name}.{}", crate::util::random::random()));
        }
        root.rename(place, &root, free)?;
        if let Some(text) = replacement {
            root.open_with(place, OpenOptions::new().write(true).create_new(true))?
                .write_all(text.as_bytes())?;
        }
        Ok(true)
    }
}

fn hooks_and_settings(git_dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let mut files =
        Vec::from(["commondir", "config", "config.worktree"].map(|it| git_dir.join(it)));
    let hooks = git_dir.join("hooks");
    if hooks.is_symlink() {
        files.push(hooks)
    } else {
        files.extend(hooks.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()))
    }
    files
        .into_iter()
        .filter(|file| file.extension().is_none_or(|end| end != "sample" && end != "refused"))
}
