//! What the isolated shell can be allowed, and that it needs no privileges.

use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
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
    let home = directory.path().join("home");
    fs::create_dir(&home)
        .and_then(|()| fs::set_permissions(&home, Permissions::from_mode(0o777)))
        .unwrap();
    command.env("HOME", home);
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    child::assert_passes(&mut command).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn isolated_commands_keep_tmp_and_home_and_write_nowhere_else() {
    let (directory, data) = (temporary(), temporary());
    let provider = || Workspace::new(directory.path()).data_dir(data.path());
    let sandbox = create(&provider()).await;
    stdout(&sandbox, "echo a > a; echo b > b; echo c > c; mv a /tmp; mv b ~").await;
    for place in ["/", "/etc", "/usr", "/dev", "/var/tmp/"] {
        let output = sandbox.shell().unwrap().exec(format!("mv c {place}")).await.unwrap();
        assert!(output.exit_code != 0 && directory.path().join("c").exists(), "{place}");
    }
    provider().destroy(sandbox.id()).await.unwrap();
    let left = provider().scratch_files().unwrap();
    assert_eq!(
        Vec::from_iter(left.iter().map(|it| fs::read_to_string(it).unwrap())),
        ["b\n", "a\n"]
    );
    assert_eq!(stdout(&create(&provider()).await, "cat /tmp/a ~/b").await, "a\nb\n");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn isolated_commands_reach_their_own_sockets_and_none_of_the_hosts() {
    let (directory, lent) = (temporary(), temporary());
    fs::create_dir(directory.path().join("deep")).unwrap();
    let served = [directory.path().join("deep/a"), lent.path().join("b")];
    // Moved here, a socket is listed by the system under its old path.
    let _servers = served.each_ref().map(|path| {
        let server = UnixListener::bind(path.with_extension("old")).unwrap();
        fs::rename(path.with_extension("old"), path).map(|()| server).unwrap()
    });
    drop(UnixListener::bind(directory.path().join("stale")).unwrap());
    let provider = Workspace::new(directory.path()).read_only(lent.path());
    let (offline, online) =
        (create(&provider).await, create(&provider.clone().internet(true)).await);
    for path in served {
        let script = format!(
            r#"perl -MIO::Socket -e 'print IO::Socket::UNIX->new(shift) ? "reached" : "refused"' {}"#,
            path.display()
        );
        assert_eq!(
            [stdout(&offline, &script).await, stdout(&online, &script).await],
            ["refused", "reached"]
        );
    }
    let own = r#"rm stale && perl -MIO::Socket -e '$s = IO::Socket::UNIX->new(Local => "stale", Listen => 1);
        IO::Socket::UNIX->new("stale") or die'"#;
    stdout(&offline, own).await;
}

with_shells!([Virtual, Isolated]: a_database_in_the_workspace_is_out_of_reach);

async fn a_database_in_the_workspace_is_out_of_reach(shell: ShellKind) {
    let directory = temporary();
    let database = directory.path().join("state/agents.db");
    fs::create_dir(directory.path().join("state")).unwrap();
    let runtime = zeitlich::Runtime::builder().embedded(&database).await.unwrap();
    let provider = Workspace::new(directory.path()).data_dir(directory.path().join("data"));
    let sandbox = create(&provider.shell(shell)).await;
    stdout(&sandbox, "echo kept > /tmp/file").await;
    let before = super::walk(directory.path());

    let script = "cat state/*; echo > state/agents.db; rm -rf state data; mv state a; rm -rf a; cat /tmp/file";
    assert_eq!(stdout(&sandbox, script).await, "kept\n");
    let after = super::walk(directory.path());
    let mut files = before.iter().filter(|(_, it)| it.is_file());
    assert!(files.all(|(path, it)| after.get(path).is_some_and(|now| now.len() == it.len())));
    runtime.shut_down().await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn isolated_commands_are_told_what_was_withheld() {
    let directory = temporary();
    super::on_host(directory.path(), "git init -q");
    let sandbox = create(&Workspace::new(directory.path())).await;
    for (script, expected) in [
        ("no-such-program | cat", Some("--read-only")),
        ("echo Could not resolve host >&2", Some("--internet")),
        ("touch /usr/a", Some("only the workspace")),
        ("echo 'Could not resolve host'; getent services http", None),
        // A descriptor of a directory would lead outside.
        ("ls -l /proc/*/fd/ | grep -F .git >&2 && exit 127", None),
    ] {
        let hint = sandbox.shell().unwrap().exec(script).await.unwrap().hint;
        assert_eq!(
            hint.as_ref().map(|it| expected.is_some_and(|word| it.contains(word))),
            expected.map(|_| true),
            "{script}: {hint:?}"
        );
    }
}

/// Only root can make such a project, or work on it. For any other user it stays the user's own.
#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn root_works_on_another_users_project_and_is_confined() {
    let directory = temporary();
    super::on_host(
        directory.path(),
        "git init -q; echo old > file; [ $UID != 0 ] || chown -R 65534 .",
    );
    let sandbox = create(&Workspace::new(directory.path())).await;
    sandbox.jobs().unwrap().start("a", "sleep 600").await.unwrap();
    stdout(&sandbox, "echo new > file && chmod +x file && git add file").await;
    for script in
        ["touch /usr/a", "touch .git/hooks/a", "umount .git/hooks", "mount -o remount,rw /usr"]
    {
        assert_ne!(sandbox.shell().unwrap().exec(script).await.unwrap().exit_code, 0, "{script}");
    }
    sandbox.jobs().unwrap().stop("a").await.unwrap();
}
