//! Where the interpreter differs from real programs, nothing is lost and nothing hangs.

use std::time::Duration;

use zeitlich::sandbox::{Command, InMemory};

use super::{child, create, stdout, temporary};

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
