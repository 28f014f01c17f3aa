//! The command lines that start a real shell, isolated or not.

use std::env;
use std::ffi::OsString;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use super::{Environment, ShellKind, ShellSetup};
use crate::sandbox::SandboxError;
use crate::sandbox::machine::misconfigured;

/// All that a host shell gets of this process's environment.
const INHERITED: &[&str] =
    &["PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR"];

const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// What programs need in order to run. The rest of `/etc` may hold secrets.
const LINUX_SYSTEM: &[&str] = &[
    "/bin",
    "/etc/alternatives",
    "/etc/ca-certificates",
    "/etc/crypto-policies",
    "/etc/group",
    "/etc/hosts",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/nsswitch.conf",
    "/etc/os-release",
    "/etc/passwd",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/resolv.conf",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
    "/lib",
    "/lib32",
    "/lib64",
    "/sbin",
    "/usr",
];

const MACOS_PROFILE: &str = r#"(version 1)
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

const MACOS_NETWORK: &str = r#"(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow system-socket)
(allow mach-lookup (global-name "com.apple.trustd.agent"))
"#;

/// Says how to start `bash`.
pub(super) struct Launcher {
    kind: ShellKind,
    /// The program that confines `bash`, with its arguments.
    confinement: Vec<OsString>,
    directory: PathBuf,
    /// The variables that a sandbox starts with.
    pub(super) env: Environment,
}

/// A workspace on the host, and where commands see it.
type Binding<'a> = Option<(&'a Path, &'a str)>;

impl Launcher {
    pub(super) fn new(
        setup: &ShellSetup,
        workspace: Binding<'_>,
        internet: bool,
    ) -> Result<Self, SandboxError> {
        let kind = setup.kind;
        let (confinement, env) = match (kind, env::consts::OS) {
            (ShellKind::Host, _) if cfg!(unix) => (Vec::new(), inherited(INHERITED)),
            (ShellKind::Isolated, system @ ("linux" | "macos")) => {
                let read_only = setup.read_only.iter().map(|path| existing(path));
                let read_only = read_only.collect::<Result<Vec<_>, _>>()?;
                let confine = if system == "linux" { bubblewrap } else { sandbox_exec };
                (confine(workspace, &read_only, internet), isolated_env(&read_only))
            }
            (_, system) => {
                return Err(SandboxError::unsupported(format_args!(
                    "there is no {kind} shell on {system}; use the virtual shell"
                )));
            }
        };
        let directory = workspace.map_or(Path::new("/"), |(directory, _)| directory).to_owned();
        Ok(Self { kind, confinement, directory, env })
    }

    /// A `bash` that runs `code`. It is given none of the sandbox's variables, since one such as
    /// `LD_PRELOAD` would act on the confining program, outside the confinement.
    pub(super) fn bash(&self, code: &str) -> tokio::process::Command {
        let mut command = tokio::process::Command::new("/bin/sh");
        // Bubblewrap dies with the thread that started it. This `sh` stays as its parent, so that
        // the thread is not one of ours, which may end at any time.
        let start = if self.confinement.is_empty() { r#"exec "$@""# } else { r#""$@"; exit"# };
        command.args(["-c", start, "sh"]).args(&self.confinement).args(["bash", "-c", code]);
        command.current_dir(&self.directory).env_clear().envs(inherited(&["PATH"]));
        command
    }

    pub(super) fn cannot_start(&self, cause: impl Display) -> SandboxError {
        let fix = if self.kind == ShellKind::Isolated && cfg!(target_os = "linux") {
            "install bubblewrap and bash (`apt install bubblewrap`, `dnf install bubblewrap`) and \
             allow unprivileged user namespaces"
        } else {
            "install bash"
        };
        misconfigured(format_args!(
            "the {} shell cannot start ({cause}); {fix}, or use the virtual shell",
            self.kind
        ))
    }
}

fn inherited(names: &[&str]) -> Environment {
    names.iter().filter_map(|&name| Some((name.to_owned(), env::var(name).ok()?))).collect()
}

fn existing(path: &Path) -> Result<PathBuf, SandboxError> {
    path.metadata().and_then(|_| std::path::absolute(path)).map_err(|error| {
        let path = path.display();
        misconfigured(format_args!("cannot lend `{path}` to commands: {error}; correct the path"))
    })
}

/// The home directory keeps its name, so that a toolchain lent from it is found where it is
/// looked for. Nothing else in it can be seen.
fn home() -> String {
    env::var("HOME").ok().filter(|home| home.starts_with('/')).unwrap_or_else(|| "/tmp".to_owned())
}

fn isolated_env(read_only: &[PathBuf]) -> Environment {
    let programs = read_only.iter().map(|path| path.join("bin")).filter(|bin| bin.is_dir());
    let programs: String = programs.map(|bin| format!("{}:", bin.display())).collect();
    let env = [("PATH", programs + SYSTEM_PATH), ("HOME", home()), ("LANG", "C.UTF-8".to_owned())];
    env.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

fn bubblewrap(workspace: Binding<'_>, read_only: &[PathBuf], internet: bool) -> Vec<OsString> {
    // Run by root, bubblewrap keeps the capabilities unless told otherwise.
    let fixed = "bwrap --unshare-all --die-with-parent --new-session --clearenv --cap-drop ALL \
                 --proc /proc --dev /dev --tmpfs /tmp";
    let mut words: Vec<OsString> = fixed.split_whitespace().map(Into::into).collect();
    words.extend(internet.then(|| "--share-net".into()));
    words.extend(["--setenv", "PATH", SYSTEM_PATH, "--dir", &home()].map(Into::into));
    for path in LINUX_SYSTEM {
        words.extend(["--ro-bind-try", path, path].map(Into::into));
    }
    for path in read_only {
        words.extend(["--ro-bind".into(), path.into(), path.into()]);
    }
    if let Some((directory, point)) = workspace {
        words.extend(["--bind".into(), directory.into(), point.into()]);
        words.extend(["--chdir", point].map(Into::into));
    }
    words.push("--".into());
    words
}

fn sandbox_exec(workspace: Binding<'_>, read_only: &[PathBuf], internet: bool) -> Vec<OsString> {
    let mut words = vec![OsString::from("/usr/bin/sandbox-exec")];
    let mut profile = [MACOS_PROFILE, if internet { MACOS_NETWORK } else { "" }].concat();
    let readable = read_only.iter().map(|path| (path.as_path(), "file-read*"));
    let writable = workspace.map(|(directory, _)| (directory, "file-read* file-write*"));
    // Paths go in as parameters, so that none is read as a part of the profile.
    for (number, (path, access)) in readable.chain(writable).enumerate() {
        let mut parameter = OsString::from(format!("PATH{number}="));
        parameter.push(path);
        words.extend(["-D".into(), parameter]);
        profile += &format!("(allow {access} (subpath (param \"PATH{number}\")))\n");
    }
    words.extend(["-p".into(), profile.into()]);
    words
}
