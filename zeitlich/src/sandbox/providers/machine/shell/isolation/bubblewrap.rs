//! Enforcing a view on Linux.

use std::ffi::OsString;
use std::fs::File;
use std::path::Path;

use super::descriptors::{hold, path_to};
use super::network::Network;
use super::view::{Shown, View};
use super::{mount_points, system};
use crate::sandbox::SandboxError;
use crate::sandbox::providers::machine::shell::launch::{Launch, find};

/// Run by root, bubblewrap keeps the capabilities unless told otherwise.
const FIXED: &str = "--die-with-parent --new-session --clearenv --cap-drop ALL \
    --unshare-ipc --unshare-pid --unshare-uts --unshare-cgroup-try";
/// In a user namespace, root would have no rights to another user's files.
const FOR_OTHERS_FILES: &str = "--cap-add CAP_DAC_OVERRIDE --cap-add CAP_FOWNER";

pub(super) fn launch(
    view: View<'_>,
    internet: bool,
    network: Option<Network>,
) -> Result<Launch, SandboxError> {
    let workspace = view.workspace();
    let bash = find("bash", workspace)?;
    let mut line = CommandLine::default();
    let needs_root = workspace.is_some_and(is_root_among_others_files);
    if let Some(network) = &network {
        line.words.extend(network.enter(workspace, needs_root)?);
    }
    line.words.push(find("bwrap", workspace)?.into());
    let user = if needs_root { FOR_OTHERS_FILES } else { "--unshare-user-try" };
    line.words.extend([FIXED, user].iter().flat_map(|it| it.split(' ')).map(Into::into));
    if !internet && network.is_none() {
        line.words.push("--unshare-net".into());
    }
    line.add("--setenv", &["PATH".as_ref(), system::PATH.as_ref()]);
    line.mount(&view)?;
    line.add("--chdir", &[view.location.map_or(Path::new("/"), |location| &location.point)]);
    line.add("--", &[&bash]);

    // Bubblewrap dies with the thread that started it. This shell stays as its parent, so that the
    // thread is not one of ours, which may end at any time.
    let mut script = String::new();
    for (number, file) in (FIRST_DESCRIPTOR..).zip(&line.held) {
        script += &format!("exec {number}<{} || exit; ", path_to(file)?.display());
    }
    let mut command = tokio::process::Command::new(bash);
    command.args(["-c", &(script + r#""$@"; exit"#), "bash"]).args(line.words);
    command.current_dir("/").env_clear();
    let held = line.held.into_iter().chain(network.into_iter().flat_map(Network::into_files));
    Ok(Launch { bash: command, env: view.env, _held: held.collect() })
}

/// Whether root works on another user's project, as in a container or after unpacking an archive,
/// and may make namespaces without one for users.
#[cfg(target_os = "linux")]
fn is_root_among_others_files(workspace: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;

    const CAP_SYS_ADMIN: u64 = 1 << 21;
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let held = status
        .lines()
        .find_map(|it| u64::from_str_radix(it.strip_prefix("CapEff:")?.trim(), 16).ok());
    let is_root =
        rustix::process::geteuid().is_root() && held.is_some_and(|held| held & CAP_SYS_ADMIN != 0);
    let entries = std::fs::read_dir(workspace).into_iter().flatten().flatten();
    let mut statuses = entries.flat_map(|it| it.metadata()).chain(workspace.metadata());
    is_root && statuses.any(|it| it.uid() != 0)
}

#[cfg(not(target_os = "linux"))]
fn is_root_among_others_files(_: &Path) -> bool {
    false
}

const FIRST_DESCRIPTOR: usize = 20;

#[derive(Default)]
struct CommandLine {
    words: Vec<OsString>,
    /// What is mounted by its descriptor.
    held: Vec<File>,
}

impl CommandLine {
    fn add(&mut self, flag: &str, paths: &[&Path]) {
        self.words.push(flag.into());
        self.words.extend(paths.iter().map(Into::into));
    }

    fn mount(&mut self, view: &View<'_>) -> Result<(), SandboxError> {
        let (root, dev) = (Path::new("/"), Path::new("/dev"));
        if let Some(Shown::ReadOnly(source)) = view.paths.get(root) {
            self.add("--ro-bind", &[source, root]);
        }
        self.add("--proc", &["/proc".as_ref()]);
        self.add("--dev", &[dev]);
        let mut sealed = vec![dev];
        for (at, shown) in view.paths.iter().filter(|(at, _)| *at != root) {
            if !mount_points::make(view, at, shown)? {
                continue;
            }
            match shown {
                Shown::ReadOnly(source) => self.bind(view, "--ro-bind", source, at),
                Shown::Writable(source) => self.bind(view, "--bind", source, at),
                Shown::Scratch(folder) => self.add("--bind", &[&std::path::absolute(folder)?, at]),
                Shown::Link(text) => self.add("--symlink", &[text, at]),
                Shown::Text(text) => {
                    self.add("--ro-bind", &[&std::path::absolute(view.file_with(text)?)?, at])
                }
                Shown::Empty => {
                    self.add("--tmpfs", &[at]);
                    sealed.push(at);
                }
            }
        }
        if !matches!(view.paths.get(root), Some(Shown::Writable(_))) {
            sealed.push(root);
        } else {
            return Err(SandboxError::unsupported(
                "`/` cannot be isolated; choose a directory in it",
            ));
        }
        for at in sealed {
            self.add("--remount-ro", &[at]);
        }
        Ok(())
    }

    fn bind(&mut self, view: &View<'_>, flag: &str, source: &Path, at: &Path) {
        let is_exposed = at
            .ancestors()
            .skip(1)
            .any(|ancestor| matches!(view.paths.get(ancestor), Some(Shown::Writable(_))));
        if !is_exposed {
            self.add(&format!("{flag}-try"), &[source, at]);
            return;
        }
        // A job could swap it for a link to a secret, between now and the mount.
        if let Ok(file) = hold(source) {
            let number = (FIRST_DESCRIPTOR + self.held.len()).to_string();
            self.add(&format!("{flag}-fd"), &[number.as_ref(), at]);
            self.held.push(file);
        }
    }
}
