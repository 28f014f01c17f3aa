//! The feature `exec`.

use std::sync::mpsc;
use std::time::Duration;

use super::fixture::{Fixture, stdout};
use super::{CheckResult, ensure, same};
use crate::sandbox::{Command, OutputStream, Sandbox, SandboxOptions, SandboxRequest};

/// Any careless quoting changes it.
const AWKWARD: &str = "it's \"$HOME\" `a` \\ \n*";

pub(super) async fn any_exit_status_is_a_result(fixture: &Fixture) -> CheckResult {
    let shell = fixture.sandbox().await?.shell()?;
    let output = shell.exec("echo out; echo err >&2; exit 3").await?;
    let found = (output.exit_code, &*output.stdout, &*output.stderr, output.timed_out);
    same("the output", found, (3, "out\n", "err\n", false))?;
    same("an unknown program's status", shell.exec("no-such-program").await?.exit_code, 127)?;
    ensure(shell.exec("if then").await?.exit_code != 0, "a syntax error gave the status 0")
}

pub(super) async fn directory_and_variables_last_for_one_command(fixture: &Fixture) -> CheckResult {
    let sandbox = fixture.sandbox().await?;
    stdout(&sandbox, "mkdir 'a $b'; cd 'a $b'; echo here > file; export VALUE=left").await?;
    let command = Command::new(r#"cat file; printf %s "$VALUE""#).cwd("a $b").env("VALUE", AWKWARD);
    same("the output", stdout(&sandbox, command).await?, format!("here\n{AWKWARD}"))?;
    stdout(&sandbox, r#"test -d 'a $b' && test -z "$VALUE""#).await?;
    let lost = sandbox.shell()?.exec(Command::new("true").cwd("missing")).await;
    ensure(!lost.is_ok_and(|it| it.exit_code == 0), "a command ran though its directory is missing")
}

pub(super) async fn the_env_option_reaches_commands(fixture: &Fixture) -> CheckResult {
    let options = SandboxOptions::new().env("KEPT", AWKWARD).env("REPLACED", "sandbox");
    let created = fixture.create(SandboxRequest::new(options)).await?;
    let command = Command::new(r#"printf %s "$KEPT$REPLACED""#).env("REPLACED", "command");
    for handle in [fixture.manager.get(created.id()).await?, created] {
        same("the output", stdout(&handle, command.clone()).await?, format!("{AWKWARD}command"))?;
    }
    Ok(())
}

pub(super) async fn standard_input_is_closed(fixture: &Fixture) -> CheckResult {
    let script = "cat\ncat <<END\nhere\nEND\nread line\necho \"$? $line.\"";
    same("the output", stdout(&fixture.sandbox().await?, script).await?, "here\n1 .\n")
}

pub(super) async fn a_watcher_gets_the_output(fixture: &Fixture) -> CheckResult {
    let (sender, pieces) = mpsc::channel();
    let command = Command::new("echo one; echo wrong >&2; sleep 0.1; echo two")
        .on_output(move |stream, piece| drop(sender.send((stream, piece.to_vec()))));
    stdout(&fixture.sandbox().await?, command).await?;
    let mut out = String::new();
    let mut err = String::new();
    for (stream, piece) in pieces.try_iter() {
        let text = if stream == OutputStream::Stdout { &mut out } else { &mut err };
        text.push_str(&String::from_utf8_lossy(&piece));
    }
    same("what was passed to `Command::emit`", (&*out, &*err), ("one\ntwo\n", "wrong\n"))
}

pub(super) async fn output_is_bounded(fixture: &Fixture) -> CheckResult {
    // 12 MiB on each stream.
    let script = r#"s=0123456789abcdef
        for _ in 1 2 3 4 5 6 7 8; do s=$s$s$s$s; done
        flood() { echo first; for _ in 1 2 3 4 5 6 7 8 9 10 11 12; do echo "$s"; done; echo last; }
        flood; flood >&2"#;
    let output = fixture.sandbox().await?.shell()?.exec(script).await?;
    for text in [output.stdout, output.stderr] {
        ensure(text.len() <= 8 << 20, format_args!("{} bytes of output were kept", text.len()))?;
        ensure(text.starts_with("first\n") && text.ends_with("last\n"), "an end was cut off")?;
    }
    Ok(())
}

pub(super) async fn a_background_child_does_not_hold_the_call(fixture: &Fixture) -> CheckResult {
    let command = Command::new("sleep 60 & echo done").timeout(Duration::from_secs(30));
    same("the output", stdout(&fixture.sandbox().await?, command).await?, "done\n")
}

/// A child of the shell keeps making the file `beat`, for a minute.
const HEARTBEAT: &str = "echo begun
    (n=0; while [ $n -lt 600 ]; do echo > beat; sleep 0.1; n=$((n + 1)); done) &
    wait";

async fn is_beating(sandbox: &Sandbox) -> CheckResult<bool> {
    Ok(sandbox.shell()?.exec("test -e beat").await?.exit_code == 0)
}

async fn expect_stillness(sandbox: &Sandbox) -> CheckResult {
    let mut was_still = false;
    for _ in 0..10 {
        stdout(sandbox, "rm -f beat; sleep 0.5").await?;
        let is_still = !is_beating(sandbox).await?;
        // On a busy machine, one quiet round may be chance.
        if is_still && was_still {
            return Ok(());
        }
        was_still = is_still;
    }
    Err("a child of the command is still running".into())
}

pub(super) async fn a_timeout_ends_the_whole_tree(fixture: &Fixture) -> CheckResult {
    let sandbox = fixture.sandbox().await?;
    // A slow sandbox gets longer, since a command that never began shows nothing.
    for seconds in [1, 4, 16] {
        let command = Command::new(HEARTBEAT).timeout(Duration::from_secs(seconds));
        let output = sandbox.shell()?.exec(command).await?;
        ensure(output.timed_out, format_args!("the time-out gave {output:?}"))?;
        if is_beating(&sandbox).await? {
            same("the output before the time-out", output.stdout, "begun\n")?;
            return expect_stillness(&sandbox).await;
        }
    }
    Err("the command never began".into())
}

pub(super) async fn a_cancel_ends_the_whole_tree(fixture: &Fixture) -> CheckResult {
    let sandbox = fixture.sandbox().await?;
    let shell = sandbox.shell()?;
    let begun = async {
        while !is_beating(&sandbox).await? {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        CheckResult::Ok(())
    };
    tokio::select! {
        output = shell.exec(HEARTBEAT) => return Err(format!("it ended with {output:?}").into()),
        begun = begun => begun?,
    }
    expect_stillness(&sandbox).await
}
