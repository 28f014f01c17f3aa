//! What `Local`'s snapshots hold, and the space that they take.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use futures_util::future::join_all;
use zeitlich::sandbox::{
    Fork, Local, Restore, SandboxProvider, SandboxRequest, ShellKind, Snapshot,
};

use super::{assert_nothing_left, contents, create, local, request, stdout, walk};

/// The bytes outside the sandboxes. A file with many names counts once.
fn stored(root: &Path) -> u64 {
    let files =
        walk(root).into_iter().filter(|(at, it)| it.is_file() && !at.starts_with("sandboxes"));
    files.map(|(_, it)| (it.ino(), it.len())).collect::<BTreeMap<_, _>>().values().sum()
}

#[tokio::test]
async fn a_checkpoint_stores_what_changed_and_deleting_it_frees_that() {
    const FILE: u64 = 300_000;
    let (root, local) = local();
    // The manifests together are smaller than one file.
    let files_stored = || stored(root.path()) / FILE;
    let sandbox = create(&local).await;
    let mut files = sandbox.files().unwrap();
    for number in 1..=20 {
        files.write(&number.to_string(), vec![number; FILE as usize]).await.unwrap();
    }
    let first = local.snapshot(sandbox.id(), &request()).await.unwrap();
    assert_eq!(files_stored(), 20);

    files.rename("1", "moved").await.unwrap();
    files.copy("2", "copied").await.unwrap();
    let second = local.snapshot(sandbox.id(), &request()).await.unwrap();
    assert_eq!(files_stored(), 20);

    files.write("3", vec![99; FILE as usize]).await.unwrap();
    let third = local.snapshot(sandbox.id(), &request()).await.unwrap();
    assert_eq!(files_stored(), 21);

    for (snapshot, left) in [(first, 21), (second, 20), (third, 0)] {
        local.delete_snapshot(&snapshot).await.unwrap();
        assert_eq!(files_stored(), left);
    }
    assert_eq!(stored(root.path()), 0);
}

#[tokio::test]
async fn small_files_are_shared_between_copies_and_a_change_to_one_stores_little() {
    let ((root, local), mut random) = (local(), fastrand::Rng::with_seed(1));
    let sandbox = create(&local).await;
    for number in 0..5000 {
        let bytes: Vec<_> = (0..1000).map(|_| random.u8(..)).collect();
        fs::write(local.path(sandbox.id()).join(number.to_string()), bytes).unwrap();
    }
    let fork = local.fork(sandbox.id(), &request()).await.unwrap();
    local.snapshot(sandbox.id(), &request()).await.unwrap();
    let first = stored(root.path());
    assert!(walk(&root.path().join("objects")).len() < 50);

    fs::write(local.path(sandbox.id()).join("7"), "changed").unwrap();
    let second = local.snapshot(sandbox.id(), &request()).await.unwrap();
    assert!(stored(root.path()) - first < first / 20);
    local.snapshot(fork.id(), &request()).await.unwrap();
    assert!(stored(root.path()) - first < first / 4);

    let restored = local.restore(&second, &request()).await.unwrap();
    assert!(contents(&local.path(restored.id())) == contents(&local.path(sandbox.id())));
}

#[tokio::test]
async fn a_sparse_file_stays_sparse() {
    let (root, local) = local();
    let local = local.shell(ShellKind::Host);
    let source = create(&local).await;
    stdout(&source, "truncate -s 20G disk; echo middle >> disk; truncate -s 40G disk").await;
    let snapshot = local.snapshot(source.id(), &request()).await.unwrap();
    let copy_of = SandboxRequest::new(Local::copy_of(local.path(source.id())));
    for copy in [
        local.restore(&snapshot, &request()).await,
        local.fork(source.id(), &request()).await,
        local.create(&copy_of).await,
    ] {
        let script = "stat -c %s disk; dd if=disk bs=1 skip=20G count=6 status=none";
        assert_eq!(stdout(&copy.unwrap(), script).await, format!("{}\nmiddle", 40_u64 << 30));
    }
    assert!(walk(root.path()).values().map(|it| it.blocks() * 512).sum::<u64>() < 1 << 20);
}

#[tokio::test]
async fn every_checkpoint_of_a_random_history_restores_exactly() {
    let ((root, local), mut random) = (local(), fastrand::Rng::with_seed(2));
    let sandbox = create(&local).await;
    let (directory, mut kept) = (local.path(sandbox.id()), Vec::new());
    for _ in 0..60 {
        // In place, at one size and with one time of modification: the hardest change to notice.
        let path = directory.join(random.u8(..5).to_string());
        fs::write(&path, [random.u8(..4); 10]).unwrap();
        fs::File::open(&path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        kept.push((local.snapshot(sandbox.id(), &request()).await.unwrap(), contents(&directory)));
        if random.bool() {
            let (snapshot, _) = kept.swap_remove(random.usize(..kept.len()));
            local.delete_snapshot(&snapshot).await.unwrap();
        }
    }
    local.destroy(sandbox.id()).await.unwrap();
    join_all(kept.iter().map(async |(snapshot, expected)| {
        let restored = local.restore(snapshot, &request()).await.unwrap();
        assert_eq!(&contents(&local.path(restored.id())), expected);
        local.destroy(restored.id()).await.unwrap();
        local.delete_snapshot(snapshot).await.unwrap();
    }))
    .await;
    assert_nothing_left(root.path());
}

#[tokio::test]
async fn copies_keep_links_odd_names_and_read_only_directories() {
    let (root, local) = local();
    let local = local.shell(ShellKind::Host);
    let source = create(&local).await;
    let script = r"mkdir -p empty locked/in; echo a > locked/in/file; chmod -R a-w locked
        echo b > run; chmod 750 run; touch -t 200102030405 run; echo c > $'\xff'
        ln -s run link; ln -s nowhere dangling; ln -s .. up; mkfifo pipe";
    stdout(&source, script).await;
    let mut expected = contents(&local.path(source.id()));
    expected.remove(Path::new("pipe")).unwrap();
    let modified = source.files().unwrap().stat("run").await.unwrap().modified;

    let snapshot = local.snapshot(source.id(), &request()).await.unwrap();
    let restored = local.restore(&snapshot, &request()).await.unwrap();
    for copy in [restored, local.fork(source.id(), &request()).await.unwrap()] {
        assert_eq!(contents(&local.path(copy.id())), expected);
        assert_eq!(copy.files().unwrap().stat("run").await.unwrap().modified, modified);
        local.destroy(copy.id()).await.unwrap();
    }
    local.delete_snapshot(&snapshot).await.unwrap();
    local.destroy(source.id()).await.unwrap();
    assert_nothing_left(root.path());
}
