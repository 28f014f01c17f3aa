//! Where the interpreter differs from real programs, nothing is lost and nothing hangs.

use std::fs;
use std::time::Duration;

use zeitlich::sandbox::{Command, Fork, InMemory, Local, SandboxProvider, ShellKind, Workspace};

use super::{child, create, request, stdout, temporary, workspace};

#[tokio::test]
async fn an_option_of_cp_or_mv_that_would_be_ignored_is_refused() {
    let sandbox = create(&InMemory::new()).await;
    stdout(&sandbox, "echo a > a; echo b > b").await;
    for script in
        ["mv -n a b", "mv a b --backup", "mv -t b a", "cp -ri a b", "echo b | xargs mv -n a"]
    {
        let output = sandbox.shell().unwrap().exec(script).await.unwrap();
        assert!(output.exit_code != 0 && output.stderr.contains("not supported"), "{output:?}");
        assert_eq!(stdout(&sandbox, "cat a b").await, "a\nb\n");
    }
}

#[tokio::test]
async fn cp_and_mv_take_any_name_from_any_directory() {
    let script = r#"set -e; mkdir -p d/e; cd d; echo a > "it's \$a *"; cp -- it* -n; mv -f -- -n e
        cp -a e /tmp/e; cp -r /tmp/e ../back; cat ../back/-n; ls"#;
    assert_eq!(stdout(&create(&InMemory::new()).await, script).await, "a\ne\nit's $a *\n");
}

#[tokio::test]
async fn runaway_scripts_neither_crash_nor_hold_the_process() {
    if child::directory().is_none() {
        return child::assert_passes(&mut child::command(temporary().path())).await;
    }
    let shell = create(&InMemory::new()).await.shell().unwrap();
    for script in [
        "f() { f; }; f",
        "s=a; while :; do s=$s$s; done",
        &format!("echo {}a{}", "$(echo ".repeat(5000), ")".repeat(5000)),
        "awk 'BEGIN { for (i = 0; i < 1e6; i++) for (j = 0; j < 1e6; j++) {} }'",
    ] {
        let output = shell.exec(Command::new(script).timeout(Duration::from_millis(500))).await;
        assert_ne!(output.unwrap().exit_code, 0, "{script:.40}");
    }
}

const MOVE_ASIDE: &str = "set -e; mkdir -p d/e; echo a > d/e/a; chmod 750 d/e/a; ln -s e/a d/link
    echo b > b; mv d /tmp/; mv b ~/; ls";
const MOVE_BACK: &str =
    "set -e; mv /tmp/d \"$HOME/b\" .; cat d/link b; stat -c %a d/e/a; ls -A /tmp";

#[tokio::test]
async fn tmp_and_home_last_as_long_as_the_sandbox() {
    async fn check<P: SandboxProvider>(provider: impl Fn() -> P) {
        let sandbox = create(&provider()).await;
        assert_eq!(stdout(&sandbox, MOVE_ASIDE).await, "");
        let again = provider().get(sandbox.id()).await.unwrap();
        assert_eq!(stdout(&again, MOVE_BACK).await, "a\nb\n750\n");
    }
    let (memory, root, directory, data) = (InMemory::new(), temporary(), temporary(), temporary());
    check(|| memory.clone()).await;
    check(|| Local::new(root.path())).await;
    check(|| Workspace::new(directory.path()).shell(ShellKind::Virtual).data_dir(data.path()))
        .await;
}

#[tokio::test]
async fn a_fork_in_memory_has_a_copy_of_tmp_and_another_sandbox_has_none() {
    let memory = InMemory::new();
    let first = create(&memory).await;
    stdout(&first, "echo a > /tmp/a").await;
    stdout(&memory.fork(first.id(), &request()).await.unwrap(), "rm /tmp/a").await;
    assert_eq!(stdout(&first, "ls /tmp").await, "a\n");
    assert_eq!(stdout(&create(&memory).await, "ls /tmp").await, "");
}

#[tokio::test]
async fn nothing_else_outside_the_workspace_can_be_written() {
    let top = temporary();
    fs::create_dir(top.path().join("work")).unwrap();
    let in_place = workspace(top.path().join("work"), ShellKind::Virtual).await;
    for sandbox in [create(&InMemory::new()).await, in_place] {
        stdout(&sandbox, "echo a > a; mkdir d; tee /dev/null < a; cp /dev/null empty").await;
        for script in [
            "mv a ../",
            "mv d /etc/d",
            "mv a /dev/null",
            "mv a /home/user/",
            "cp a /a",
            "echo a > /dev/a",
            "mkdir -p /var/d",
            "ln -s a ../link",
            "rm -r /tmp",
            "mv /tmp t",
        ] {
            let output = sandbox.shell().unwrap().exec(script).await.unwrap();
            assert_ne!(output.exit_code, 0, "{script}");
            assert_eq!(stdout(&sandbox, "ls -A; cat a").await, "a\nd\nempty\na\n", "{script}");
        }
    }
}

#[tokio::test]
async fn a_guarded_command_gets_its_input_its_variables_and_its_directory() {
    let sandbox = create(&InMemory::new()).await;
    stdout(&sandbox, r"mkdir d; printf 'b\na\n' > d/f; printf '\377\376\n' > binary").await;
    for (script, printed) in [
        ("cd d; sort f | head -1", "a\n"),
        ("diff <(sort d/f) <(printf 'a\\nb\\n') && echo same", "same\n"),
        ("sort /dev/stdin < d/f", "a\nb\n"),
        ("X=1 awk 'BEGIN { print ENVIRON[\"X\"]; system(\"sort d/f\") }'", "1\na\nb\n"),
        ("echo '' '*' | xargs -n1 echo | sed 's/^/$1 /'", "$1 *\n"),
        ("tail -1 binary | base64", "//4K\n"),
        ("while :; do echo y; done | head -2", "y\ny\n"),
        ("rg -l a; sed -i s/a/c/ d/f; sort -o d/f d/f; cat d/f", "d/f\nb\nc\n"),
        ("awk -F: -v n=1 '{ while (n++ < 5); do {} while (0); print n }' d/f", "6\n7\n"),
        ("sort missing 2> /dev/null || echo $?", "2\n"),
    ] {
        assert_eq!(stdout(&sandbox, script).await, printed, "{script}");
    }
}

#[cfg(target_os = "linux")]
fn is_running() -> bool {
    let threads = fs::read_dir("/proc/self/task").unwrap().flatten();
    let mut names = threads.flat_map(|it| fs::read_to_string(it.path().join("comm")));
    names.any(|name| name == "virtual-shell\n")
}

/// Each script would take gigabytes, and the process may reserve one and a half.
#[tokio::test]
#[cfg(target_os = "linux")]
async fn no_command_takes_the_memory_of_the_process() {
    let Some(directory) = child::directory() else {
        let directory = temporary();
        let test = child::command(directory.path());
        let mut limited = tokio::process::Command::new("sh");
        limited.args(["-c", "ulimit -d 1572864 && exec \"$@\"", "sh"]);
        limited.arg(test.as_std().get_program()).args(test.as_std().get_args());
        limited.envs(test.as_std().get_envs().filter_map(|(name, value)| Some((name, value?))));
        return child::assert_passes(limited.stdout(std::process::Stdio::piped())).await;
    };
    fs::write(directory.join("lines"), "1\n".repeat(15_000_000)).unwrap();
    fs::write(directory.join("words"), "1 ".repeat(15_000_000)).unwrap();
    fs::write(directory.join("log"), ("x".repeat(9_999) + "\n").repeat(1_000)).unwrap();
    let sandbox = workspace(&directory, ShellKind::Virtual).await;
    let logs = "log ".repeat(100);
    for script in [
        "sort -o lines lines",
        "cat lines | pr",
        "diff lines <(echo)",
        "echo lines | xargs paste",
        "mapfile all < lines",
        "read -a all < words",
        "awk '{ print NF }' words",
        "xargs < words",
        "xxd -c1 lines",
        &format!("sed -n 1p {logs}"),
        &format!("tail -n +2 {logs}"),
        "seq 99999 | nl -w 10000",
        "{ seq 99999; head -1 log; } | sed 's/$/ x/' | column -t",
        "printf %10000s $(seq 99999)",
        "find . -printf %2000000000s",
        &format!("for file in {logs}; do cat $file; done > all"),
        &format!("find {logs} -exec cat {{}} ';' | wc -c"),
        &format!("cat {logs} | wc -l"),
    ] {
        let output = sandbox.shell().unwrap().exec(script).await.unwrap();
        assert!(output.stderr.contains("more than the 512 MiB"), "{script:.40}: {}", output.stderr);
        assert!(output.exit_code != 0 && output.stdout.is_empty(), "{script:.40}");
        child::until("its memory is free", || !is_running()).await;
    }
    for script in ["truncate -s 3G sparse", "shuf -i 1-3000000000", "shuf -r -n 3000000000 log"] {
        assert_ne!(sandbox.shell().unwrap().exec(script).await.unwrap().exit_code, 0, "{script}");
    }
    let parts = "head -2 lines; tail -c 2 lines; xxd -l 1 -p lines; wc -l < lines; head -qn1 log log | wc -c";
    assert_eq!(stdout(&sandbox, parts).await, "1\n1\n1\n31\n15000000\n20000\n");
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_stopped_command_frees_its_thread() {
    if child::directory().is_none() {
        return child::assert_passes(&mut child::command(temporary().path())).await;
    }
    let shell = create(&InMemory::new()).await.shell().unwrap();
    for script in [
        "while :; do :; done",
        "while :; do sleep 50; done & wait",
        "seq 99999 | sed ':a; ba'",
        "awk 'function f(n) { return n ? f(n - 1) + f(n - 1) : 1 } BEGIN { f(60) }'",
        "awk 'BEGIN { s = sprintf(\"%9999s\", 1); while (toupper(s s s s)); }'",
        "awk 'BEGIN { s = sprintf(\"%9999s\", 1); do {} while (toupper(s s s s)) }'",
        "echo 'BEGIN { for (;;) {} }' > p; awk -v a=1 -f p",
        "echo 'while :; do :; done' | xargs -I{} sh -c {}",
    ] {
        let (command, day) = (Command::new(script), Duration::from_secs(86_400));
        let output = shell.exec(command.clone().timeout(Duration::from_millis(300))).await;
        assert!(output.as_ref().unwrap().timed_out, "{script}: {output:?}");
        child::until(script, || !is_running()).await;

        let dropped =
            tokio::time::timeout(Duration::from_millis(300), shell.exec(command.timeout(day)));
        let (dropped, ()) = tokio::join!(dropped, child::until("it runs", is_running));
        dropped.unwrap_err();
        child::until(script, || !is_running()).await;
    }
}

#[tokio::test]
async fn a_hard_link_that_is_parted_is_reported() {
    let directory = temporary();
    fs::write(directory.path().join("a"), "old").unwrap();
    fs::hard_link(directory.path().join("a"), directory.path().join("b")).unwrap();
    let shell = workspace(&directory, ShellKind::Virtual).await.shell().unwrap();
    let output = shell.exec("echo new > a").await.unwrap();
    assert!(output.stderr.contains("/a: it was a hard link"), "{output:?}");
}
