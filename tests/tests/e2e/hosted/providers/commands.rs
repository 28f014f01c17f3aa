//! Commands. The conformance suite has more.

use std::time::Duration;

use zeitlich::sandbox::OutputStream::{Stderr, Stdout};
use zeitlich::sandbox::{Command, Daytona, E2b, Pause, SandboxProvider};
use zeitlich_tests::until;

use super::{assert_says, stdout};
use crate::hosted::Hosted;
use crate::hosted::fakes::{Fault, Status};

on!(all: a_lost_answer_repeats_nothing, a_command_in_a_lost_sandbox_is_an_error, output_streams_through_an_outage);

async fn output_streams_through_an_outage<P: Hosted>() {
    let (cloud, _, sandbox) = P::with_sandbox().await;
    let (sender, mut pieces) = tokio::sync::mpsc::unbounded_channel();
    let script = r"after() { until [ -e $1 ]; do sleep 0.1; done; }
        printf 'a\377'; after one; echo b >&2; after two; echo c";
    let command = Command::new(script)
        .on_output(move |stream, piece| sender.send((stream, piece.to_vec())).unwrap());
    let (shell, mut files) = (sandbox.shell().unwrap(), sandbox.files().unwrap());
    let follow = async {
        assert_eq!(pieces.recv().await.unwrap(), (Stdout, b"a\xff".into()));
        files.write("one", "").await.unwrap();
        assert_eq!(pieces.recv().await.unwrap(), (Stderr, b"b\n".into()));
        // More than the attempts at one request.
        let before = cloud.count(P::COMMAND);
        cloud.inject(P::COMMAND, 4, Fault::Refuse(503, ""));
        until(async || cloud.count(P::COMMAND) > before + 4).await;
        files.write("two", "").await.unwrap();
        assert_eq!(pieces.recv().await.unwrap(), (Stdout, b"c\n".into()));
        assert_eq!(pieces.recv().await, None);
    };
    let (output, ()) = tokio::join!(async { shell.exec(command).await.unwrap() }, follow);
    assert_eq!((&*output.stdout, &*output.stderr), ("a\u{fffd}c\n", "b\n"));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_watcher_gets_the_two_ends_of_a_flood() {
    let (_cloud, _, sandbox) = E2b::with_sandbox().await;
    let (sender, pieces) = std::sync::mpsc::channel();
    let command = Command::new("seq 50000; sleep 1.5; seq 50001 400000")
        .on_output(move |_, piece| sender.send(piece.to_vec()).unwrap());
    stdout(&sandbox, command).await;
    let all: String = (1..=400_000).map(|number| format!("{number}\n")).collect();
    let ends = [&all[..512 << 10], &all[all.len() - (512 << 10)..]].concat();
    assert!(Vec::from_iter(pieces.into_iter().flatten()) == ends.as_bytes());
}

async fn a_lost_answer_repeats_nothing<P: Hosted>() {
    let (cloud, _, sandbox) = P::with_sandbox().await;
    cloud.inject(P::COMMAND, 2, Fault::Lose);
    assert_eq!(stdout(&sandbox, "echo a >> log; sleep 0.4; cat log").await, "a\n");
    cloud.inject(P::COMMAND, 2, Fault::Lose);
    sandbox.files().unwrap().append("log", "b\n").await.unwrap();
    cloud.inject(P::COMMAND, 2, Fault::Lose);
    sandbox.files().unwrap().rename("log", "moved").await.unwrap();
    assert_eq!(cloud.files(&format!("{}/moved", P::WORKSPACE)), ["a\nb\n"]);
}

async fn a_command_in_a_lost_sandbox_is_an_error<P: Hosted>() {
    let (cloud, provider, sandbox) = P::with_sandbox().await;
    cloud.lose_all();
    assert!(provider.get(sandbox.id()).await.unwrap_err().is_gone());
    let output = sandbox.shell().unwrap().exec("echo ran").await;
    assert!(
        !output.as_ref().is_ok_and(|it| it.exit_code == 0 || it.stdout == "ran\n"),
        "{output:?}"
    );
    assert!(sandbox.files().unwrap().write("file", "").await.is_err());
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn output_keeps_its_bytes_and_counts_what_it_leaves_out() {
    let (_cloud, _, sandbox) = E2b::with_sandbox().await;
    let script = r"printf 'a\r\n\0é\377'; echo one >&2; echo two >/dev/stderr; kill -9 $$";
    let output = sandbox.shell().unwrap().exec(script).await.unwrap();
    let found = (output.exit_code, &*output.stdout, &*output.stderr, output.timed_out);
    assert_eq!(found, (137, "a\r\n\0é\u{fffd}", "one\ntwo\n", false));

    let flood = |bytes: usize| stdout(&sandbox, format!("yes | head -c {bytes}"));
    assert_eq!(flood(1 << 20).await, "y\n".repeat(1 << 19));
    assert!(flood((1 << 20) + 1000).await.contains("\n[… 1000 bytes left out …]\n"));
    let long = format!("# {}\necho read", "x".repeat(300_000));
    assert_eq!(stdout(&sandbox, long).await, "read\n");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_long_command_spans_several_requests() {
    let (cloud, _, sandbox) = E2b::with_sandbox().await;
    let before = cloud.count(E2b::COMMAND);
    let release = async {
        until(async || cloud.count(E2b::COMMAND) >= before + 2).await;
        sandbox.files().unwrap().write("go", "").await.unwrap();
    };
    let long = stdout(&sandbox, "echo begun >>log; until [ -e go ]; do sleep 0.1; done; cat log");
    assert_eq!(tokio::join!(long, release).0, "begun\n");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_server_outlives_its_command_but_not_a_time_out() {
    let (cloud, _, sandbox) = E2b::with_sandbox().await;
    let shell = sandbox.shell().unwrap();
    let stray = Command::new("setsid sleep 60 & sleep 60").timeout(Duration::from_millis(500));
    assert!(shell.exec(stray).await.unwrap().timed_out);
    until(async || cloud.processes() == 0).await;

    stdout(&sandbox, "(until [ -e go ]; do sleep 0.1; done; echo chatter && echo up >state) &")
        .await;
    stdout(&sandbox, "touch go").await;
    until(async || cloud.files("state") == ["up\n"]).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_dropped_command_ends_before_its_sandbox_is_paused() {
    let (cloud, e2b, sandbox) = E2b::with_sandbox().await;
    let shell = sandbox.shell().unwrap();
    tokio::select! {
        output = shell.exec("echo $$ >begun; exec sleep 60") => panic!("{output:?}"),
        () = until(async || cloud.files("begun").concat().ends_with('\n')) => {}
    }
    e2b.pause(sandbox.id(), None).await.unwrap();
    assert_eq!(cloud.statuses(), [Status::Paused]);
    assert!(!std::fs::exists(format!("/proc/{}", cloud.files("begun")[0].trim())).unwrap());
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_syntax_error_shows_no_variable_and_a_wiped_job_is_not_run_again() {
    let (_cloud, _, sandbox) = E2b::with_sandbox().await;
    let shell = sandbox.shell().unwrap();
    let output = shell.exec(Command::new("if then").env("TOKEN", "hunter2")).await.unwrap();
    assert!(output.stderr.contains("syntax error") && !output.stderr.contains("hunter2"));
    let error = shell.exec("echo ran >>log; rm -r /var/tmp/.zeitlich/*/").await.unwrap_err();
    assert_says(&error, &["outcome is unknown"]);
    assert_eq!(stdout(&sandbox, "cat log").await, "ran\n");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn an_old_handle_outlasts_its_token_and_a_pause() {
    let (cloud, daytona, sandbox) = Daytona::with_sandbox().await;
    stdout(&sandbox, "echo kept >file").await;
    cloud.advance(4000);
    assert_eq!(cloud.statuses(), [Status::Paused]);
    assert_eq!(stdout(&sandbox, "cat file").await, "kept\n");
    daytona.destroy(sandbox.id()).await.unwrap();
    assert!(sandbox.shell().unwrap().exec("true").await.unwrap_err().is_gone());
}
