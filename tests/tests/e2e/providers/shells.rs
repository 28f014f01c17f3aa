//! What commands get from the host, and that they end with it.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::Duration;

use zeitlich::sandbox::{Command, SandboxErrorKind, SandboxProvider, ShellKind, Workspace};

use super::{child, request, stdout, temporary, workspace};

with_shells!([Virtual, Isolated, Host]:
    the_hosts_input_and_variables_stay_its_own,
    a_busy_script_ends_at_its_timeout,
    output_comes_while_the_command_runs,
    bad_commands_are_refused_and_long_ones_run,
);
with_shells!([Isolated, Host]:
    processes_end_with_a_killed_host,
    processes_end_with_a_cancel,
    processes_end_with_a_timeout,
    processes_end_with_their_shell,
);

async fn the_hosts_input_and_variables_stay_its_own(shell: ShellKind) {
    if let Some(directory) = child::directory() {
        let sandbox = workspace(directory, shell).await;
        assert_eq!(stdout(&sandbox, "cat").await, "");
        let script = "cat <<END\nhere\nEND\nread x; echo \"[$x$SERVICE_KEY]\"";
        assert_eq!(stdout(&sandbox, script).await, "here\n[]\n");
        return;
    }
    let (directory, (mut reader, mut writer)) = (temporary(), io::pipe().unwrap());
    writer.write_all(b"the host's line\n").unwrap();
    let mut host = child::command(directory.path());
    child::assert_passes(host.env("SERVICE_KEY", "key").stdin(reader.try_clone().unwrap())).await;
    drop(writer);
    let mut unread = String::new();
    reader.read_to_string(&mut unread).unwrap();
    assert_eq!(unread, "the host's line\n");
}

async fn a_busy_script_ends_at_its_timeout(shell: ShellKind) {
    let directory = temporary();
    let shell = workspace(&directory, shell).await.shell().unwrap();
    for script in
        ["while :; do :; done", "trap '' TERM; sleep 100", "while :; do echo y; done | wc"]
    {
        let output = shell.exec(Command::new(script).timeout(Duration::from_millis(200))).await;
        assert!(output.as_ref().unwrap().timed_out, "{script}: {output:?}");
    }
}

async fn output_comes_while_the_command_runs(shell: ShellKind) {
    let directory = temporary();
    let (shell, go) =
        (workspace(&directory, shell).await.shell().unwrap(), directory.path().join("go"));
    let command =
        Command::new("printf ready; until [ -e go ]; do sleep 0.05; done; echo ' and done'")
            .on_output(move |_, _| drop(File::create(&go).unwrap()));
    assert_eq!(shell.exec(command).await.unwrap().stdout, "ready and done\n");
}

async fn bad_commands_are_refused_and_long_ones_run(shell: ShellKind) {
    let directory = temporary();
    let sandbox = workspace(&directory, shell).await;
    for (command, message) in [
        (Command::new("echo \0"), "holds a NUL"),
        (Command::new("true").env("KEY=value", ""), "`KEY=` cannot name a variable"),
        (Command::new("#".repeat(9 << 20)), "larger than 8 MiB"),
    ] {
        let error = sandbox.shell().unwrap().exec(command).await.unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    // Longer than an argument of a program can be.
    let script = format!("cat > long <<'END'\n{}END", "it's a line\n".repeat(20_000));
    let command = Command::new(script).timeout(Duration::MAX);
    assert_eq!(sandbox.shell().unwrap().exec(command).await.unwrap().exit_code, 0);
    assert_eq!(sandbox.files().unwrap().stat("long").await.unwrap().size, 240_000);
}

/// Starts a child, an orphan and one in its own session. All hold a lock on `held` while they live.
const TREE: &str = "set -e; exec 9> held; flock 9
    sleep 100 & (env -i sleep 100 &); setsid sh -c 'touch begun; sleep 100' &
    until [ -e begun ]; do sleep 0.01; done";

fn waiting_tree() -> Command {
    Command::new(format!("{TREE}; wait"))
}

fn tree_is_dead(directory: &Path) -> bool {
    File::open(directory.join("held")).unwrap().try_lock().is_ok()
}

async fn tree_begins(directory: &Path) {
    child::until("the command begins", || directory.join("begun").exists()).await;
    assert!(!tree_is_dead(directory));
}

async fn tree_ends(directory: &Path) {
    child::until("every process has ended", || tree_is_dead(directory)).await;
}

async fn processes_end_with_a_killed_host(shell: ShellKind) {
    if let Some(directory) = child::directory() {
        workspace(directory, shell).await.shell().unwrap().exec(waiting_tree()).await.unwrap();
        return;
    }
    let directory = temporary();
    let mut host = child::command(directory.path()).spawn().unwrap();
    tree_begins(directory.path()).await;
    host.kill().await.unwrap();
    tree_ends(directory.path()).await;
}

async fn processes_end_with_a_cancel(shell: ShellKind) {
    let directory = temporary();
    let shell = workspace(&directory, shell).await.shell().unwrap();
    tokio::select! {
        output = shell.exec(waiting_tree()) => panic!("{output:?}"),
        () = tree_begins(directory.path()) => {}
    }
    tree_ends(directory.path()).await;
}

async fn processes_end_with_a_timeout(shell: ShellKind) {
    let directory = temporary();
    let shell = workspace(&directory, shell).await.shell().unwrap();
    let mut timeout = Duration::from_millis(250);
    while !directory.path().join("begun").exists() {
        assert!(shell.exec(waiting_tree().timeout(timeout)).await.unwrap().timed_out);
        timeout *= 2;
    }
    tree_ends(directory.path()).await;
}

async fn processes_end_with_their_shell(shell: ShellKind) {
    let directory = temporary();
    stdout(&workspace(&directory, shell).await, TREE).await;
    tree_ends(directory.path()).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_missing_bubblewrap_is_named_with_its_package() {
    let Some(directory) = child::directory() else {
        let empty = temporary();
        let hiding = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", "/dev/null", "/usr/bin/bwrap"];
        return child::assert_passes(&mut child::wrapped(&hiding, empty.path())).await;
    };
    let error = Workspace::new(directory).create(&request()).await.unwrap_err();
    assert_eq!(error.kind(), SandboxErrorKind::Configuration);
    assert!(error.to_string().contains("apt install bubblewrap"), "{error}");
}

#[test]
fn a_shell_is_parsed_from_its_name() {
    for shell in [ShellKind::Virtual, ShellKind::Isolated, ShellKind::Host] {
        assert_eq!(shell.to_string().parse(), Ok(shell));
    }
    let error = "bash".parse::<ShellKind>().unwrap_err().to_string();
    assert_eq!(error, "`bash` is not a shell; use `virtual`, `isolated` or `host`");
}
