//! Enforcing a view on macOS, which can allow and deny paths but not move them.

use std::ffi::OsString;
use std::path::Path;

use super::mount_points;
use super::view::{Shown, View};
use crate::sandbox::SandboxError;
use crate::sandbox::providers::machine::shell::launch::Launch;

const PROFILE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata)
(allow signal (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (subpath "/bin") (subpath "/sbin") (subpath "/usr")
  (subpath "/System/Library") (subpath "/System/Volumes/Preboot") (subpath "/Library/Developer")
  (subpath "/private/etc/ssl") (subpath "/private/var/db/timezone") (subpath "/private/var/select")
  (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/zero") (literal "/dev/stdin"))
(allow file-read* file-write-data (literal "/dev/null") (subpath "/dev/fd"))
"#;

const NETWORK: &str = r#"(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow system-socket)
(allow mach-lookup (global-name "com.apple.trustd.agent"))
"#;

const LOOPBACK: &str = r#"(allow network-bind network-inbound (local ip "localhost:*"))
"#;

pub(super) fn launch(mut view: View<'_>, internet: bool) -> Result<Launch, SandboxError> {
    let mut command = tokio::process::Command::new("/usr/bin/sandbox-exec");
    let mut profile = String::from(PROFILE);
    if internet {
        profile.extend([NETWORK, LOOPBACK]);
    }
    // A later rule overrides an earlier one, and what a directory holds comes after it.
    let mut rules = Vec::new();
    for (at, shown) in &view.paths {
        match shown {
            Shown::ReadOnly(path) => rules.extend([(READ, path.clone()), (NO_WRITE, path.clone())]),
            Shown::Writable(path) => rules.push((WRITE, path.clone())),
            Shown::Scratch(folder) => rules.extend(folder.canonicalize().map(|it| (WRITE, it))),
            Shown::Text(text) => {
                rules
                    .extend([(NEITHER, at.clone()), (READ, view.file_with(text)?.canonicalize()?)]);
            }
            Shown::Empty => rules.push((NEITHER, at.clone())),
            Shown::Link(_) => {}
        }
        // `HOME` is elsewhere, so it gets links to what programs look for in it.
        if let (Shown::ReadOnly(path), Some((above, Shown::Scratch(folder)))) =
            (shown, view.around(at))
            && let Ok(inside) = at.strip_prefix(above)
        {
            crate::sandbox::providers::machine::platform::create_private_dir(folder)?;
            mount_points::in_scratch(folder, inside, &Shown::Link(path.clone()))?;
        }
    }
    // Paths go in as parameters, so that none is read as a part of the profile.
    for (number, (rule, path)) in rules.into_iter().enumerate() {
        let mut parameter = OsString::from(format!("PATH{number}="));
        parameter.push(path);
        command.arg("-D").arg(parameter);
        profile += &format!("({rule} (subpath (param \"PATH{number}\")))\n");
    }
    command.args(["-p", &profile, "/bin/bash"]).env_clear();
    command.current_dir(view.workspace().unwrap_or(Path::new("/")));
    if let Some(location) = view.location {
        view.set("HOME", location.scratch.home().canonicalize()?);
        view.set("TMPDIR", location.scratch.tmp().canonicalize()?);
        view.set("CARGO_HOME", std::path::absolute(location.scratch.cargo())?);
    }
    Ok(Launch { bash: command, env: view.env, _held: Vec::new() })
}

const READ: &str = "allow file-read*";
const WRITE: &str = "allow file-read* file-write*";
const NO_WRITE: &str = "deny file-write*";
const NEITHER: &str = "deny file-read* file-write*";
