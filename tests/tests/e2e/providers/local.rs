use std::fs;
use std::time::Duration;

use zeitlich::sandbox::{
    Fork, Local, Pause, Restore, SandboxErrorKind, SandboxManager, SandboxOptions, SandboxProvider,
    SandboxRequest, ShellKind, Snapshot,
};

use super::{assert_nothing_left, contents, create, local, request, stdout, temporary};

with_shells!([Virtual, Isolated, Host]: an_old_handle_does_not_bring_a_sandbox_back);

async fn an_old_handle_does_not_bring_a_sandbox_back(shell: ShellKind) {
    let (root, local) = local();
    let sandbox = create(&local.clone().shell(shell)).await;
    local.destroy(sandbox.id()).await.unwrap();
    assert!(sandbox.shell().unwrap().exec("echo > a").await.unwrap_err().is_gone());
    sandbox.files().unwrap().write("a/b", "").await.unwrap_err();
    assert_nothing_left(root.path());
}

#[tokio::test]
async fn a_copy_of_a_project_leaves_out_the_root_inside_it() {
    let project = temporary();
    fs::write(project.path().join("code"), "old").unwrap();
    let local = Local::new(project.path().join(".state"));
    let manager = SandboxManager::new(local.clone()).defaults(Local::copy_of(project.path()));
    let sandbox = manager.create(SandboxOptions::new().file("extra", "")).await.unwrap().unwrap();

    assert_eq!(stdout(&sandbox, "ls -A; cat code; echo new > code").await, "code\nextra\nold");
    assert_eq!(fs::read(local.path(sandbox.id()).join("code")).unwrap(), b"new\n");
    assert_eq!(fs::read(project.path().join("code")).unwrap(), b"old");
}

#[tokio::test]
async fn a_refused_request_leaves_nothing() {
    let (root, local) = local();
    for (options, message) in [
        (Local::copy_of(root.path().join("missing")), "correct `copy_of`"),
        (SandboxOptions::new().custom("copy_of", 1), "must be the path of a directory"),
        (SandboxOptions::new().env("A B", ""), "cannot name a variable"),
    ] {
        let error = local.create(&SandboxRequest::new(options)).await.unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    assert_nothing_left(root.path());

    let pause = local.pause(create(&local).await.id(), Some(Duration::from_secs(1))).await;
    assert_eq!(pause.unwrap_err().kind(), SandboxErrorKind::Unsupported);
}

#[tokio::test]
async fn an_id_is_never_a_path() {
    let top = temporary();
    let local = Local::new(top.path().join("root"));
    let sandbox = create(&local).await;
    fs::create_dir(top.path().join("beside")).unwrap();
    let before = contents(top.path());
    let beside = top.path().join("beside").display().to_string();
    let of_this_root = &sandbox.id().as_str()[sandbox.id().as_str().rfind("-r").unwrap()..];
    for id in ["", ".", "..", "../../beside", &beside, &format!("{}/files", sandbox.id()), "a\0"] {
        // As it is, it could be the id of a sandbox in a root that is missing.
        local.get(&id.into()).await.unwrap_err();
        local.destroy(&id.into()).await.unwrap_err();
        let id = format!("{id}{of_this_root}").into();
        assert!(local.get(&id).await.unwrap_err().is_gone(), "{id}");
        local.destroy(&id).await.unwrap();
    }
    assert_eq!(contents(top.path()), before);
}

#[tokio::test]
async fn a_sandbox_of_a_newer_format_is_refused() {
    let (_root, local) = local();
    let sandbox = create(&local).await;
    let settings = local.path(sandbox.id()).with_file_name("settings.json");
    let stored = fs::read_to_string(&settings).unwrap();
    fs::write(&settings, stored.replace(r#""format":1"#, r#""format":2"#)).unwrap();
    let error = local.get(sandbox.id()).await.unwrap_err();
    assert_eq!(error.kind(), SandboxErrorKind::Configuration);
    assert!(error.to_string().contains("upgrade"), "{error}");
}

#[tokio::test]
async fn a_fault_of_the_disk_does_not_pass_for_a_sandbox_that_is_gone() {
    let (root, local) = local();
    let sandbox = create(&local).await;
    let settings = local.path(sandbox.id()).with_file_name("settings.json");
    fs::write(&settings, "{").unwrap();
    assert!(local.get(sandbox.id()).await.unwrap_err().to_string().contains("is damaged"));

    let error = Local::new(settings).create(&request()).await.unwrap_err();
    assert_eq!(error.kind(), SandboxErrorKind::Configuration);
    local.destroy(sandbox.id()).await.unwrap();
    assert_nothing_left(root.path());
}

#[tokio::test]
async fn nothing_is_gone_from_a_root_that_never_had_it() {
    let (root, local) = local();
    let id = create(&local).await.id().clone();
    let snapshot = local.snapshot(&id, &request()).await.unwrap();
    let other = Local::new(root.path().join("other"));
    for _missing_then_made_anew in 0..2 {
        for error in [
            other.get(&id).await.unwrap_err(),
            other.pause(&id, None).await.unwrap_err(),
            other.destroy(&id).await.unwrap_err(),
            other.delete_snapshot(&snapshot).await.unwrap_err(),
            other.snapshot(&id, &request()).await.unwrap_err(),
            other.restore(&snapshot, &request()).await.unwrap_err(),
            other.fork(&id, &request()).await.unwrap_err(),
        ] {
            assert_eq!(error.kind(), SandboxErrorKind::Configuration, "{error}");
        }
        create(&other).await;
    }

    let advice = other.get(&id).await.unwrap_err().to_string();
    fs::create_dir(advice.rsplit('`').nth(1).unwrap()).unwrap();
    assert!(other.get(&id).await.unwrap_err().is_gone());
}
