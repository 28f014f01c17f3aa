use std::io;
use std::process::Stdio;

use tokio::process::{Child, Command};

use crate::sandbox::machine::platform;

/// Names the variable by which the processes of one command are recognised.
const MARK: &str = "ZEITLICH_COMMAND";

/// Waits for the end of its input, then kills the group `$1`. Programs such as `timeout` and
/// `setsid` leave the group, so where there is a `/proc` it also kills what carries the mark `$2`.
const SCRIPT: &str = r#"
read -r _
kill -s KILL -- "-$1"
for _ in 1 2 3 4 5 6 7 8; do
    marked=$(grep -lsF -- "$2" /proc/[0-9]*/environ)
    [ -n "$marked" ] || break
    for file in $marked; do
        process=${file#/proc/}
        kill -s KILL "${process%/environ}"
    done
done
"#;

/// A process that ends a command's process tree as soon as a pipe from this process closes.
///
/// That covers a dropped future and a `kill -9` of this process alike, with no code of ours to run.
pub(super) struct Watchdog(Child);

impl Watchdog {
    /// Starts `command` under watch. It must do nothing until it is told to, since for a moment it
    /// is alone.
    pub(super) fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let mark = uuid::Uuid::new_v4().simple().to_string();
        platform::start_own_group(command);
        let child = command.env(MARK, &mark).spawn()?;
        let group = child.id().ok_or_else(|| io::Error::other("the shell has no process id"))?;

        let mut watchdog = Command::new("/bin/sh");
        // In its own group it outlives a signal that is sent to ours, such as Ctrl-C.
        platform::start_own_group(&mut watchdog);
        watchdog.args(["-c", SCRIPT, "watchdog", &group.to_string(), &format!("{MARK}={mark}")]);
        watchdog.current_dir("/").env_clear().env("PATH", "/usr/bin:/bin");
        watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok((child, Self(watchdog.spawn()?)))
    }

    /// Ends whatever is left of the command, and waits until the signals are sent.
    pub(super) async fn end_tree(mut self) -> io::Result<()> {
        drop(self.0.stdin.take());
        self.0.wait().await.map(drop)
    }
}
