//! Running the current test again in a process of its own, to kill it or to set its surroundings.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, thread};

use tokio::process::Command;

const DIRECTORY: &str = "ZEITLICH_TEST_DIRECTORY";

/// In the child: the directory that it was given.
pub(super) fn directory() -> Option<PathBuf> {
    env::var_os(DIRECTORY).map(PathBuf::from)
}

pub(super) fn command(directory: &Path) -> Command {
    wrapped(&["env"], directory)
}

/// `wrapper` is a command that is given the test's command line.
pub(super) fn wrapped(wrapper: &[&str], directory: &Path) -> Command {
    let mut command = Command::new(Path::new("/usr/bin").join(wrapper[0]));
    command.args(&wrapper[1..]).arg(env::current_exe().unwrap());
    command.args([thread::current().name().unwrap(), "--exact", "--include-ignored"]);
    command.env(DIRECTORY, directory).stdout(std::process::Stdio::piped()).kill_on_drop(true);
    command
}

/// Runs tests in a child, and asserts that there were some and that all passed.
pub(super) async fn assert_passes(command: &mut Command) {
    let output = command.spawn().unwrap().wait_with_output().await.unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && !printed.contains(" 0 passed"), "{printed}");
}

/// Waits for what another process is about to do.
pub(super) async fn until(what: &str, mut holds: impl FnMut() -> bool) {
    for _ in 0..6000 {
        if holds() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    panic!("waited in vain until {what}");
}
