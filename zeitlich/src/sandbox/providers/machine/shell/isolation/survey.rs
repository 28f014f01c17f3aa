//! Looking through directories for what a command must not use or change.

use std::fs::{self, FileType};
use std::path::{Path, PathBuf};

use crate::sandbox::providers::machine::git::Repositories;

#[derive(Default)]
pub(super) struct Survey {
    pub(super) repositories: Repositories,
    pub(super) sockets: Vec<PathBuf>,
}

impl Survey {
    /// It reads each directory once, follows no link and opens no file.
    pub(super) fn of(trees: &[PathBuf]) -> Self {
        let mut survey = Self::default();
        // With each directory, whether it is or lies in a git directory.
        let is_git = |it: &PathBuf| it.join("HEAD").is_file() && it.join("objects").is_dir();
        let mut pending = Vec::from_iter(trees.iter().map(|tree| (tree.clone(), is_git(tree))));
        while let Some((directory, in_git)) = pending.pop() {
            let is_git_dir = in_git && directory.join("HEAD").symlink_metadata().is_ok();
            for entry in fs::read_dir(&directory).into_iter().flatten().flatten() {
                let (Ok(kind), name) = (entry.file_type(), entry.file_name()) else { continue };
                if kind.is_dir() {
                    let is_history =
                        is_git_dir && ["logs", "objects", "refs"].iter().any(|it| name == *it);
                    if !is_history {
                        pending.push((entry.path(), in_git || name == ".git"));
                    }
                } else if name == ".git" {
                    survey.repositories.add_pointer(entry.path(), trees);
                } else if is_socket(kind) {
                    survey.sockets.push(entry.path());
                }
            }
            if is_git_dir || directory.ends_with(".git") {
                survey.repositories.add_git_dir(directory);
            }
        }
        survey
    }
}

/// The canonical paths at which processes of the host listen.
pub(super) fn hosts_sockets() -> Vec<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let paths = table.lines().filter_map(|line| Some(&line[line.find(" /")? + 1..]));
    let paths = std::collections::BTreeSet::from_iter(paths);
    paths.into_iter().filter_map(|path| Path::new(path).canonicalize().ok()).collect()
}

#[cfg(unix)]
fn is_socket(kind: FileType) -> bool {
    std::os::unix::fs::FileTypeExt::is_socket(&kind)
}

#[cfg(not(unix))]
fn is_socket(_: FileType) -> bool {
    false
}

/// Whether a process has the socket. One that was only left behind stays for commands to remove.
#[cfg(target_os = "linux")]
pub(super) fn is_served(socket: &Path) -> bool {
    use std::os::fd::AsRawFd;
    use std::os::unix::net::UnixDatagram;

    // A socket's address is limited to about a hundred bytes, and a path is not.
    let Ok(file) = super::descriptors::hold(socket) else { return false };
    let address = format!("/proc/self/fd/{}", file.as_raw_fd());
    // Connecting a datagram socket sends nothing, so no server notices.
    let answer = UnixDatagram::unbound().and_then(|probe| probe.connect(address));
    file.metadata().is_ok_and(|found| is_socket(found.file_type()))
        && !answer.is_err_and(|error| error.kind() == std::io::ErrorKind::ConnectionRefused)
}

/// Elsewhere the profile forbids all sockets.
#[cfg(not(target_os = "linux"))]
pub(super) fn is_served(_: &Path) -> bool {
    false
}
