use std::fs;
use std::os::unix::fs::symlink;

use zeitlich::sandbox::{SandboxErrorKind, SandboxProvider, ShellKind, Workspace};

use super::{create, request, stdout, temporary, walk, workspace};

with_shells!([Virtual, Isolated, Host]: commands_work_in_place_and_add_nothing);

async fn commands_work_in_place_and_add_nothing(shell: ShellKind) {
    let top = temporary();
    let directory = top.path().canonicalize().unwrap().join("it's a $project");
    fs::create_dir(&directory).unwrap();
    symlink(&directory, top.path().join("alias")).unwrap();
    let provider = Workspace::new(top.path().join("alias")).shell(shell).env("KEY", "a secret");
    let sandbox = create(&provider).await;

    assert_eq!(sandbox.id().as_str(), directory.to_str().unwrap());
    assert_eq!(stdout(&sandbox, "pwd; echo $KEY > out").await.trim_end(), sandbox.id().as_str());
    provider.destroy(sandbox.id()).await.unwrap();
    assert_eq!(fs::read(directory.join("out")).unwrap(), b"a secret\n");
    assert_eq!(walk(&directory).len(), 1);
    assert!(!format!("{provider:?}").contains("a secret"));
}

#[tokio::test]
async fn a_missing_or_different_directory_can_be_mended() {
    let (first, second) = (temporary(), temporary());
    let sandbox = workspace(&first, ShellKind::Virtual).await;
    for directory in [second.path(), &second.path().join("missing")] {
        let error = Workspace::new(directory).get(sandbox.id()).await.unwrap_err();
        assert_eq!(error.kind(), SandboxErrorKind::Configuration, "{error}");
    }
    assert!(walk(second.path()).is_empty());
}

#[tokio::test]
async fn a_shell_refuses_a_network_setting_that_it_cannot_keep() {
    let directory = temporary();
    for (shell, internet) in [(ShellKind::Virtual, true), (ShellKind::Host, false)] {
        let provider = Workspace::new(directory.path()).shell(shell).internet(internet);
        let error = provider.create(&request()).await.unwrap_err();
        assert_eq!(error.kind(), SandboxErrorKind::Unsupported, "{error}");
    }
}
