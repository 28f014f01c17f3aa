//! Child processes that do not outlive this one.

use std::io;
use std::process::Stdio;

use tokio::process::{Child, Command};

/// Names the variable by which the processes of one command are recognised.
const MARK: &str = "ZEITLICH_COMMAND";

/// Waits for the end of its input and `$3` seconds more, then kills the group `$1`. Programs such as
/// `timeout` and `setsid` leave the group, so where there is a `/proc` it also kills what carries
/// the mark `$2`.
const SCRIPT: &str = r#"
read -r _
[ "$3" = 0 ] || sleep "$3"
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
pub(crate) struct Watchdog(Child);

impl Watchdog {
    /// Starts `command` under watch. It must do nothing until it is told to, since for a moment it
    /// is alone. It gets `grace_seconds` to end by itself.
    pub(crate) fn spawn(command: &mut Command, grace_seconds: u8) -> io::Result<(Child, Self)> {
        let mark = crate::util::random::token();
        start_own_group(command);
        let child = command.env(MARK, &mark).spawn()?;
        let group = child.id().ok_or_else(|| io::Error::other("the command has no process id"))?;

        let mut watchdog = Command::new("/bin/sh");
        // In its own group it outlives a signal that is sent to ours, such as Ctrl-C.
        start_own_group(&mut watchdog);
        watchdog.args(["-c", SCRIPT, "watchdog", &group.to_string(), &format!("{MARK}={mark}")]);
        watchdog.arg(grace_seconds.to_string());
        watchdog.current_dir("/").env_clear().env("PATH", "/usr/bin:/bin");
        watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok((child, Self(watchdog.spawn()?)))
    }

    /// Ends whatever is left of the command, and waits until the signals are sent.
    #[cfg_attr(not(feature = "local"), expect(dead_code))]
    pub(crate) async fn end_tree(mut self) -> io::Result<()> {
        drop(self.0.stdin.take());
        self.0.wait().await.map(drop)
    }
}

#[cfg(unix)]
fn start_own_group(command: &mut Command) {
    command.process_group(0);
}

#[cfg(not(unix))]
fn start_own_group(_: &mut Command) {}
