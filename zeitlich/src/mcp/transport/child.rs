//! A server that is a child process.

use std::env;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio_util::task::AbortOnDropHandle;

use super::{MAX_MESSAGE_BYTES, mend};
use crate::mcp::credentials::names_a_key;
use crate::mcp::workspace::Workspaces;
use crate::mcp::{Credentials, McpError, McpServer};
use crate::util::secrets::{DISTINCT_LENGTH, Secrets};
use crate::util::watchdog::Watchdog;

/// What programs need to run at all. None of it is a key.
const INHERITED: &[&str] = if cfg!(windows) {
    &["APPDATA", "LOCALAPPDATA", "PATH", "PATHEXT", "SYSTEMROOT", "TEMP", "USERPROFILE"]
} else {
    &["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TMPDIR", "USER"]
};
/// How long a server has to end by itself once its input is closed.
const GRACE_SECONDS: u8 = 2;
/// How much is kept of what it writes to stderr.
const TAIL_BYTES: usize = 4096;

/// Ends the server, and all that it started, when dropped.
pub(in crate::mcp) struct Process {
    _child: Child,
    _watchdog: Option<Watchdog>,
    _stdout: AbortOnDropHandle<std::io::Result<()>>,
    stderr: AbortOnDropHandle<String>,
}

impl Process {
    pub(in crate::mcp) fn start(
        server: &McpServer,
        program: &Path,
        credentials: &Credentials,
    ) -> Result<(Self, (DuplexStream, ChildStdin)), McpError> {
        let workspaces = Workspaces::of(server)?;
        workspaces.check(server, program)?;
        let inherited = INHERITED.iter().filter_map(|name| {
            let value = env::var_os(name)?;
            Some((name, if *name == "PATH" { workspaces.removed_from(value) } else { value }))
        });
        let mut command = Command::new(program);
        command.args(&server.args).env_clear().envs(inherited).envs(&server.env);
        command.envs(credentials.env.iter().cloned());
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
        let (writer, mended) = tokio::io::duplex(64 << 10);
        let _stdout = AbortOnDropHandle::new(tokio::spawn(mend_lines(stdout, writer)));
        Ok((Self { _child: child, _watchdog, _stdout, stderr }, (mended, stdin)))
    }

    /// Ends it, and gives the last lines on its stderr, which tell why a server did not start.
    pub(in crate::mcp) async fn end_and_read_stderr(&mut self) -> String {
        self._watchdog = None;
        let wait = Duration::from_secs(u64::from(GRACE_SECONDS) + 1);
        tokio::time::timeout(wait, &mut self.stderr)
            .await
            .ok()
            .and_then(Result::ok)
            .unwrap_or_default()
    }
}

/// The values of its variables, and the keys and passwords among its arguments, but for those too
/// short to be keys, such as `1`.
pub(in crate::mcp) fn secrets(server: &McpServer, credentials: &Credentials) -> Secrets {
    let mut secrets =
        Vec::from_iter(server.env.values().map(|it| it.to_string_lossy().into_owned()));
    secrets.extend(credentials.env.iter().map(|(_, value)| value.clone()));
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

/// A line that is too long passes in pieces as it is, and the client refuses it.
async fn mend_lines(stdout: ChildStdout, mut mended: DuplexStream) -> std::io::Result<()> {
    let (mut stdout, mut is_at_start) = (BufReader::new(stdout), true);
    loop {
        let mut piece = Vec::new();
        if (&mut stdout).take(MAX_MESSAGE_BYTES as u64).read_until(b'\n', &mut piece).await? == 0 {
            return Ok(());
        }
        let ends_line = piece.ends_with(b"\n");
        if is_at_start && ends_line {
            let line = String::from_utf8_lossy(&piece);
            piece = format!("{}\n", mend::readable(line.trim_end())).into_bytes();
        }
        mended.write_all(&piece).await?;
        is_at_start = ends_line;
    }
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
