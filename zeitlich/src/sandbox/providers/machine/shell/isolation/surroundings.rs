//! The parts of a checkout that lie outside its workspace.

use std::path::Path;

use super::view::{Shown, View};
use crate::sandbox::providers::machine::git::{Checkout, Settings};

/// What builds need of the ignored files, by the end of its name. The rest may be secrets.
const BUILT: &[&str] = &[
    ".class",
    ".egg-info",
    ".lock",
    ".o",
    ".pnp.cjs",
    ".pnp.loader.mjs",
    ".pyc",
    ".so",
    ".tsbuildinfo",
    ".yarn",
    "__pycache__",
    "build",
    "dist",
    "lib",
    "node_modules",
    "target",
    "vendor",
    "venv",
];

/// Each takes a mount.
const MOST_HIDDEN: usize = 1000;

/// Without the rest of its checkout, git in a subdirectory would take all other files for deleted.
/// Says whether it could be lent without its secrets.
pub(super) fn lend_rest_of(view: &mut View<'_>, checkout: &Checkout, workspace: &Path) -> bool {
    let Some(mut ignored) = checkout.ignored_files(workspace) else { return false };
    ignored.retain(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_built = BUILT.iter().any(|end| name.ends_with(end));
        !is_built && !path.starts_with(workspace) && !path.is_symlink()
    });
    if ignored.len() > MOST_HIDDEN {
        return false;
    }
    view.lend(&checkout.top);
    for path in &ignored {
        view.hide(path);
    }
    true
}

/// A repository's settings can hold tokens, as after a checkout by a build server.
pub(super) fn cover_tokens(view: &mut View<'_>, common: &Path, workspace: &Path) {
    let file = common.join("config");
    if let Some(text) = Settings::of_file(workspace, &file).and_then(|it| it.without_tokens()) {
        view.cover(&file, Shown::Text(text));
    }
}
