//! The suite, on a real directory with the host's shell, and what only a disk can hold.

#[path = "suite/mod.rs"]
mod suite;

use serde_json::json;
use suite::project::{Project, assert_says};
use tempfile::TempDir;
use zeitlich::sandbox::{
    Sandbox, SandboxOptions, SandboxProvider, SandboxRequest, ShellKind, Workspace,
};
use zeitlich::tool::builtin::{FileEdit, FileRead, FileWrite, Glob, Grep};

async fn sandbox() -> (Sandbox, Option<TempDir>) {
    let directory = tempfile::tempdir().unwrap();
    let provider = Workspace::new(directory.path()).shell(ShellKind::Host);
    let request = SandboxRequest::new(SandboxOptions::new());
    (provider.create(&request).await.unwrap(), Some(directory))
}

#[tokio::test]
async fn no_tool_waits_on_a_pipe() {
    let project = Project::with(&[("f", "a")]).await;
    project.run("mkfifo pipe .ignore && ln -s pipe link").await;
    let edit = json!({"path": "pipe", "old_string": "a", "new_string": "b"});
    for error in [
        project.error(FileRead {}, json!({"path": "link"})).await,
        project.error(FileEdit {}, edit).await,
        project.error(Grep {}, json!({"pattern": "a", "path": "pipe"})).await,
    ] {
        assert_says(&error, &["it is a pipe", "name a regular file"]);
    }
    assert!(
        project.ok(Glob {}, json!({"pattern": "*"})).await.starts_with("f\n[skipped `.ignore`")
    );
    assert!(project.ok(Grep {}, json!({"pattern": "a"})).await.starts_with("f:1:a\n[skipped"));
}

#[tokio::test]
#[cfg(unix)]
async fn a_hard_link_that_is_parted_is_reported() {
    let project = Project::with(&[("f", "old")]).await;
    project.run("ln f g && ln f h").await;
    let edit = json!({"path": "f", "old_string": "old", "new_string": "new"});
    assert_says(&project.ok(FileEdit {}, edit).await, &["hard link", "2 other names keep the old"]);
    let write = json!({"path": "g", "content": "new"});
    assert_says(&project.ok(FileWrite {}, write.clone()).await, &["its other name keeps the old"]);
    assert_eq!(project.ok(FileWrite {}, write).await, "wrote 3 bytes to `g`");
    assert_eq!([project.text("f").await, project.text("h").await], ["new", "old"]);
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_name_that_is_not_utf8_is_reported_and_the_search_goes_on() {
    let project = Project::with(&[("f", "a")]).await;
    project.run(r"echo a > $'caf\xe9'").await;
    let found = project.ok(Grep {}, json!({"pattern": "a"})).await;
    assert_says(&found, &["f:1:a\n[skipped `caf\u{fffd}`"]);
}
