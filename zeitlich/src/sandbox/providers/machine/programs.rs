//! Finding programs that run outside a sandbox, where no command can have put them.

use std::path::{Component, Path, PathBuf};
use std::{env, fs};

/// `PATH` is never searched: a project's own directories are often on it.
const SYSTEM: &[&str] = &[
    "/usr/bin",
    "/bin",
    "/usr/local/bin",
    "/run/current-system/sw/bin",
    "/opt/homebrew/bin",
    "/home/linuxbrew/.linuxbrew/bin",
];

// Linux's limit.
const LINK_LIMIT: usize = 40;

/// The system's program of this name, unless `workspace` holds it.
pub(super) fn system_program(name: &str, workspace: Option<&Path>) -> Option<PathBuf> {
    let mut places = SYSTEM.iter().map(|directory| Path::new(directory).join(name));
    places.find(|path| {
        ResolvedPath::outside(path, workspace).is_some_and(|resolved| resolved.end.is_file())
    })
}

/// The user's home directory, if the user has one of their own.
pub(super) fn home() -> Option<PathBuf> {
    let is_shared = |home: &PathBuf| home.parent().is_none() || home == Path::new("/tmp");
    path_in("HOME").filter(|home| !is_shared(home))
}

/// The absolute path in a variable of this process.
pub(super) fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}

/// Where a path leads, and by which links.
pub(super) struct ResolvedPath {
    /// Each link's place, with its text.
    pub(super) links: Vec<(PathBuf, PathBuf)>,
    /// Canonical.
    pub(super) end: PathBuf,
}

impl ResolvedPath {
    /// Follows an absolute path. None if nothing is there, or if it passes through `workspace`,
    /// where a command could make it lead anywhere.
    pub(super) fn outside(path: &Path, workspace: Option<&Path>) -> Option<Self> {
        let mut rest = path.to_owned();
        let mut resolved = Self { links: Vec::new(), end: "/".into() };
        'links: while resolved.links.len() <= LINK_LIMIT {
            let mut names = rest.components();
            while let Some(name) = names.next() {
                match name {
                    Component::CurDir => continue,
                    Component::ParentDir => {
                        resolved.end.pop();
                    }
                    _ => resolved.end.push(name),
                }
                if workspace.is_some_and(|workspace| resolved.end.starts_with(workspace)) {
                    return None;
                }
                if resolved.end.symlink_metadata().ok()?.is_symlink() {
                    let text = fs::read_link(&resolved.end).ok()?;
                    rest = text.join(names.as_path());
                    resolved.links.push((resolved.end.clone(), text));
                    resolved.end.pop();
                    continue 'links;
                }
            }
            return Some(resolved);
        }
        None
    }
}

/// A path in the user's [`home`].
pub(super) fn in_home(path: &str) -> Option<PathBuf> {
    Some(home()?.join(path))
}
