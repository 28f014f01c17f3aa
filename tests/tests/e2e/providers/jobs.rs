//! Background commands on this machine. The conformance suite has what holds for every provider.

use std::net::TcpStream;
use std::path::Path;
use std::time::Duration;

use zeitlich::sandbox::{JobState, Local, Pause, Resume, SandboxProvider, ShellKind};
use zeitlich_tests::HeldPort;

use super::{child, create, local, stdout, temporary};

with_shells!([Isolated, Host]: a_job_ends_on_every_path, a_job_ends_with_a_killed_process);

/// How many processes of the host have `word` in their command line.
pub fn processes_with(word: &str) -> usize {
    let lines = std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .flat_map(|it| std::fs::read(it.path().join("cmdline")));
    lines.filter(|line| String::from_utf8_lossy(line).contains(word)).count()
}

/// A script with a process that leaves its group, and the word that each of its two processes has.
fn sleepers(directory: &Path) -> (String, String) {
    let word = format!("sleeper-{}", directory.display());
    (format!("setsid bash -c 'exec -a \"$0\" sleep 600' {word} & exec -a {word} sleep 600"), word)
}

async fn a_job_ends_on_every_path(shell: ShellKind) {
    let (root, local) = local();
    let (local, (script, word)) = (local.shell(shell), sleepers(root.path()));
    let sandbox = create(&local).await;
    let jobs = sandbox.jobs().unwrap();
    for path in ["stop", "pause", "destroy"] {
        jobs.start(path, &*script).await.unwrap();
        child::until("both have started", || processes_with(&word) == 2).await;
        match path {
            "stop" => jobs.stop(path).await.unwrap(),
            "pause" => {
                local.pause(sandbox.id(), None).await.and(local.resume(sandbox.id()).await).unwrap()
            }
            _ => local.destroy(sandbox.id()).await.unwrap(),
        }
        assert_eq!(processes_with(&word), 0, "{path}");
        let state = if path == "stop" { JobState::Stopped } else { JobState::Gone };
        assert_eq!(jobs.read(path, 0).await.unwrap().state, state);
    }
    super::assert_nothing_left(root.path());
}

async fn a_job_ends_with_a_killed_process(shell: ShellKind) {
    if let Some(root) = child::directory() {
        let sandbox = create(&Local::new(&root).shell(shell)).await;
        std::fs::write(root.join("id"), sandbox.id().as_str()).unwrap();
        sandbox.jobs().unwrap().start("a", sleepers(&root).0).await.unwrap();
        return tokio::time::sleep(Duration::from_secs(600)).await;
    }
    let root = temporary();
    let (mut process, word) =
        (child::command(root.path()).spawn().unwrap(), sleepers(root.path()).1);
    child::until("both have started", || processes_with(&word) == 2).await;
    let id = std::fs::read_to_string(root.path().join("id")).unwrap();
    let jobs = Local::new(root.path()).shell(shell).get(&id.into()).await.unwrap().jobs().unwrap();
    assert_eq!(jobs.read("a", 0).await.unwrap().state, JobState::Running);

    process.kill().await.unwrap();
    child::until("both have ended", || processes_with(&word) == 0).await;
    assert_eq!(jobs.read("a", 0).await.unwrap().state, JobState::Gone);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn isolated_commands_reach_a_jobs_port_and_nobody_else_does() {
    let (_root, local) = local();
    let (local, port) = (local.shell(ShellKind::Isolated), HeldPort::new());
    let (sandbox, other, port) = (create(&local).await, create(&local).await, port.to_string());
    let serve = format!(
        r#"perl -MIO::Socket -e '$s = IO::Socket::INET->new(LocalAddr => "127.0.0.1:{port}", Listen => 9);
        while ($c = $s->accept) {{ print $c "served\n"; close $c }}'"#
    );
    let fetch = format!("cat < /dev/tcp/127.0.0.1/{port}");
    let jobs = sandbox.jobs().unwrap();
    jobs.start("first", "sleep 600").await.unwrap();
    jobs.start("server", serve).await.unwrap();
    jobs.stop("first").await.unwrap();

    assert_eq!(stdout(&sandbox, &format!("until {fetch}; do sleep 0.1; done")).await, "served\n");
    assert_eq!(stdout(&other, &format!("{fetch} || echo refused")).await, "refused\n");
    assert!(TcpStream::connect(format!("127.0.0.1:{port}")).is_err());
    assert_eq!(
        stdout(&sandbox, "grep -c : /proc/net/dev").await,
        stdout(&other, "grep -c : /proc/net/dev").await
    );
    local.destroy(sandbox.id()).await.unwrap();
}
