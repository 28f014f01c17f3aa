//! A server that is a child process.

use std::env;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio_util::task::AbortOnDropHandle;

use super::workspace::Workspaces;
use super::{McpError, McpServer};
use crate::util::secrets::{DISTINCT_LENGTH, Secrets};
use crate::util::watchdog::Watchdog;

/// What programs need to run at all. None of it is a key.
const INHERITED: &[&str] = if cfg!(windows) {
    &["APPDATA", "LOCALAPPDATA", "PATH", "PATHEXT", "SYSTEMROOT", "TEMP", "USERPROFILE"]
} else {
    &["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TMPDIR", "USER"]
};
/// What the name of a flag or a header that takes a key has in it.
const KEY_WORDS: &[&str] = &["auth", "credential", "key", "pass", "secret", "token"];
/// How long a server has to end by itself once its input is closed.
const GRACE_SECONDS: u8 = 2;
/// How much is kept of what it writes to stderr.
const TAIL_BYTES: usize = 4096;

/// Ends the server, and all that it started, when dropped.
pub(super) struct Process {
    _child: Child,
    _watchdog: Option<Watchdog>,
    stderr: AbortOnDropHandle<String>,
}

impl Process {
    pub(super) fn start(
        server: &McpServer,
        program: &Path,
    ) -> Result<(Self, (ChildStdout, ChildStdin)), McpError> {
        let workspaces = Workspaces::of(server)?;
        workspaces.check(server, program)?;
        let inherited = INHERITED.iter().filter_map(|name| {
            let value = env::var_os(name)?;
            Some((name, if *name == "PATH" { workspaces.removed_from(value) } else { value }))
        });
        let mut command = Command::new(program);
        command.args(&server.args).env_clear().envs(inherited).envs(&server.env);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(directory) = &server.directory {
            if !directory.is_dir() {
                let how = format!("cannot start in `{}`; name a directory", directory.display());
                return Err(server.misconfigured(how));
            }
            command.current_dir(directory);
        }
        let started = if cfg!(unix) {
            Watchdog::spawn(&mut command, GRACE_SECONDS)
                .map(|(child, watchdog)| (child, Some(watchdog)))
        } else {
            command.kill_on_drop(true).spawn().map(|child| (child, None))
        };
        let (mut child, _watchdog) = started.map_err(|error| {
            let program = program.display();
            let place = if server.workspaces.is_empty() { "" } else { " outside the workspace" };
            server
                .unavailable(format!("cannot start `{program}`: {error}; is it installed{place}?"))
                .with_source(error)
        })?;
        let (Some(stdout), Some(stdin), Some(stderr)) =
            (child.stdout.take(), child.stdin.take(), child.stderr.take())
        else {
            return Err(server.unavailable("its pipes are missing"));
        };
        let stderr = AbortOnDropHandle::new(tokio::spawn(tail(stderr)));
        Ok((Self { _child: child, _watchdog, stderr }, (stdout, stdin)))
    }

    /// Ends it, and gives the last lines on its stderr, which tell why a server did not start.
    pub(super) async fn end_and_read_stderr(self) -> String {
        drop(self._watchdog);
        let wait = Duration::from_secs(u64::from(GRACE_SECONDS) + 1);
        tokio::time::timeout(wait, self.stderr).await.ok().and_then(Result::ok).unwrap_or_default()
    }
}

/// The values of its variables, and the keys and passwords among its arguments, but for those too
/// short to be keys, such as `1`.
pub(super) fn secrets(server: &McpServer) -> Secrets {
    let mut secrets =
        Vec::from_iter(server.env.values().map(|it| it.to_string_lossy().into_owned()));
    let names_a_key = |name: &str| KEY_WORDS.iter().any(|word| name.to_lowercase().contains(word));
    let mut follows_key_flag = false;
    for argument in server.args.iter().map(|argument| argument.to_string_lossy()) {
        let (name, value) = argument.split_once(['=', ':']).unwrap_or((&argument, ""));
        if follows_key_flag {
            secrets.push(argument.to_string());
        } else if names_a_key(name) {
            secrets.extend(value.split_whitespace().map(str::to_owned));
        }
        let urls = [&*argument, value].into_iter().filter_map(|it| reqwest::Url::parse(it).ok());
        for url in urls {
            secrets.extend(url.password().map(str::to_owned));
            let pairs = url.query_pairs().filter(|(name, _)| names_a_key(name));
            secrets.extend(pairs.map(|(_, value)| value.into_owned()));
        }
        follows_key_flag = name.starts_with('-') && names_a_key(name) && value.is_empty();
    }
    secrets.retain(|secret| secret.len() >= DISTINCT_LENGTH);
    Secrets::new(secrets)
}

/// Reads to the end, since a server whose stderr is full stops.
async fn tail(mut stderr: ChildStderr) -> String {
    let mut kept = Vec::new();
    let mut is_cut = false;
    while let Ok(1..) = stderr.read_buf(&mut kept).await {
        is_cut |= kept.len() > TAIL_BYTES;
        kept.drain(..kept.len().saturating_sub(TAIL_BYTES));
    }
    // The rest of a key that was cut in two would not be recognised.
    let text = String::from_utf8_lossy(&kept);
    text.lines().skip(is_cut.into()).collect::<Vec<_>>().join("\n")
}
