//! No path or link leads outside a sandbox.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use tempfile::TempDir;
use zeitlich::sandbox::{Sandbox, ShellKind};

use super::{contents, temporary, workspace};

with_shells!([Virtual, Isolated, Host]: file_operations_stay_inside);
with_shells!([Virtual, Isolated]: commands_stay_inside);

/// A workspace, a directory beside it whose name begins alike, and every way from one to the other.
async fn neighbours(shell: ShellKind) -> (TempDir, PathBuf, Sandbox, Vec<String>) {
    let top = temporary();
    let (inside, outside) = (top.path().join("work"), top.path().join("workshop"));
    fs::create_dir_all(inside.join("deep")).unwrap();
    fs::create_dir(&outside).unwrap();
    fs::write(inside.join("own"), "own").unwrap();
    fs::write(outside.join("private"), "a private text").unwrap();
    symlink(&outside, inside.join("absolute")).unwrap();
    symlink("../workshop", inside.join("relative")).unwrap();
    symlink("../relative", inside.join("deep/chain")).unwrap();
    symlink("..", inside.join("deep/up")).unwrap();
    symlink(outside.join("private"), inside.join("to-file")).unwrap();
    symlink(outside.join("new"), inside.join("dangling")).unwrap();
    let ways = ["../workshop", "deep/../../workshop", "deep/up/../workshop", "absolute"];
    let ways = ways.into_iter().chain(["relative", "deep/chain", outside.to_str().unwrap()]);
    let ways = ways.map(str::to_owned).collect();
    (top, outside, workspace(inside, shell).await, ways)
}

async fn file_operations_stay_inside(shell: ShellKind) {
    let (top, outside, sandbox, ways) = neighbours(shell).await;
    let (mut files, before) = (sandbox.files().unwrap(), contents(top.path()));
    let mut refusals = Vec::new();
    for way in &ways {
        let (private, new) = (format!("{way}/private"), format!("{way}/new"));
        refusals.extend([
            files.list(way).await.err(),
            files.stat(&private).await.err(),
            files.read(&private).await.err(),
            files.read_link(&private).await.err(),
            files.write(&private, "").await.err(),
            files.append(&new, "").await.err(),
            files.create_dir(&new).await.err(),
            files.remove(&private).await.err(),
            files.copy(&private, "taken").await.err(),
            files.copy("own", &new).await.err(),
            files.rename(&private, "taken").await.err(),
            files.rename("own", &new).await.err(),
        ]);
    }
    for link in ["to-file", "dangling"] {
        refusals.extend([files.read(link).await.err(), files.write(link, "").await.err()]);
    }
    for (number, refusal) in refusals.into_iter().enumerate() {
        assert_eq!(refusal.map(|it| it.kind()), Some(ErrorKind::PermissionDenied), "{number}");
    }
    assert_eq!(contents(top.path()), before);

    files.copy("deep", "copied").await.unwrap();
    assert_eq!(files.read_link("copied/chain").await.unwrap(), "../relative");
    files.remove("absolute").await.unwrap();
    files.remove("deep").await.unwrap();
    assert!(outside.join("private").exists());
}

async fn commands_stay_inside(shell: ShellKind) {
    let (_top, outside, sandbox, ways) = neighbours(shell).await;
    let before = contents(&outside);
    for way in ways {
        let script = format!(
            "cat own to-file {way}/private; cp {way}/private taken; cat taken; grep -R text {way}/
            echo a > dangling; echo a >> to-file; cp own {way}/; mkdir {way}/new
            chmod 600 {way}/private; rm {way}/private"
        );
        let output = sandbox.shell().unwrap().exec(script).await.unwrap();
        assert_eq!(output.stdout, "own", "{way}: {output:?}");
    }
    assert_eq!(contents(&outside), before);
}
