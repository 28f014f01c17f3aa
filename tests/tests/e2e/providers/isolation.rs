//! What the isolated shell can be allowed, and that it needs no privileges.

use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use tokio::process::Command;
use zeitlich::sandbox::{
    Fork, SandboxOptions, SandboxProvider, SandboxRequest, ShellKind, Workspace,
};

use super::{child, create, local, request, stdout, temporary};

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn isolated_commands_reach_the_network_only_if_allowed() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    let script = format!("(: > /dev/tcp/127.0.0.1/{port}) && echo reached || echo refused");
    let (root, local) = local();
    let (local, workspace) = (local.shell(ShellKind::Isolated), Workspace::new(root.path()));
    let internet = |allowed| SandboxRequest::new(SandboxOptions::new().internet(allowed));
    let allowed = local.create(&internet(true)).await.unwrap();

    for (sandbox, expected) in [
        (create(&workspace).await, "refused\n"),
        (create(&workspace.internet(true)).await, "reached\n"),
        (create(&local).await, "refused\n"),
        (local.get(allowed.id()).await.unwrap(), "reached\n"),
        (local.fork(allowed.id(), &request()).await.unwrap(), "reached\n"),
        (local.fork(allowed.id(), &internet(false)).await.unwrap(), "refused\n"),
    ] {
        assert_eq!(stdout(&sandbox, &script).await, expected);
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn isolated_commands_can_run_but_not_change_what_is_lent() {
    let (directory, tools) = (temporary(), temporary());
    let program = tools.path().join("bin/greet");
    stdout(
        &super::workspace(&tools, ShellKind::Virtual).await,
        "mkdir bin; echo 'echo hello' > bin/greet; chmod +x bin/greet",
    )
    .await;
    let sandbox = create(&Workspace::new(directory.path()).read_only(tools.path())).await;
    let script = format!("greet; rm {} || echo refused", program.display());
    assert_eq!(stdout(&sandbox, &script).await, "hello\nrefused\n");

    let missing = Workspace::new(directory.path()).read_only(tools.path().join("missing"));
    assert!(missing.create(&request()).await.unwrap_err().to_string().contains("cannot lend"));
}

/// Root passes every check of permissions, and bubblewrap sets itself up differently for it.
#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_user_other_than_root_passes_too() {
    const NOBODY: u32 = 65534;
    // That user may not be able to reach the build directory.
    let directory = temporary();
    let tests = directory.path().join("tests");
    fs::set_permissions(&directory, Permissions::from_mode(0o755)).unwrap();
    // Copied by this process, the file could still be open in a child that another test starts.
    let mut copy = Command::new("install");
    assert!(
        copy.arg(std::env::current_exe().unwrap()).arg(&tests).status().await.unwrap().success()
    );

    let mut command = Command::new(tests);
    command.args(["isolated_", "read_only_", "--include-ignored"]).stdout(Stdio::piped());
    command.current_dir("/").env_clear().env("PATH", "/usr/local/bin:/usr/bin:/bin");
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    child::assert_passes(&mut command).await;
}
