//! `Local` under `kill -9`, and under callers that race.

use std::fs;
use std::path::Path;
use std::time::Duration;

use futures_util::future::join_all;
use zeitlich::sandbox::{
    Fork, Local, Restore, SandboxOptions, SandboxProvider, SandboxRequest, SandboxSnapshot,
    Snapshot,
};

use super::{assert_nothing_left, child, contents, temporary, walk};

const SANDBOXES: [&str; 3] = ["created", "forked", "restored"];

fn keyed(key: &str, options: SandboxOptions) -> SandboxRequest {
    let mut request = SandboxRequest::new(options);
    request.key = key.to_owned();
    request
}

fn seed(top: &Path) {
    for number in 0..12 {
        let directory = top.join(format!("seed/{}", number % 3));
        fs::create_dir_all(&directory).unwrap();
        fs::write(directory.join(number.to_string()), vec![number; 5000]).unwrap();
    }
}

async fn make_all(local: &Local, top: &Path) -> SandboxSnapshot {
    let plain = |key| keyed(key, SandboxOptions::new());
    let created = local.create(&keyed("created", Local::copy_of(top.join("seed")))).await.unwrap();
    let snapshot = local.snapshot(created.id(), &plain("saved")).await.unwrap();
    local.fork(created.id(), &plain("forked")).await.unwrap();
    local.restore(&snapshot, &plain("restored")).await.unwrap();
    snapshot
}

async fn remove_all(local: &Local, snapshot: &SandboxSnapshot) {
    local.delete_snapshot(snapshot).await.unwrap();
    for key in SANDBOXES {
        if let Some(id) = local.find(key).await.unwrap() {
            local.destroy(&id).await.unwrap();
        }
    }
}

async fn assert_all_made(local: &Local, top: &Path) {
    for key in SANDBOXES {
        let id = local.find(key).await.unwrap().unwrap();
        assert!(contents(&local.path(&id)) == contents(&top.join("seed")), "{id}");
    }
    assert_eq!(fs::read_dir(top.join("root/sandboxes")).unwrap().count(), 3);
    assert_eq!(fs::read_dir(top.join("root/snapshots")).unwrap().count(), 1);
    assert!(walk(&top.join("root/work")).is_empty());
}

#[tokio::test]
async fn a_kill_at_any_instant_leaves_nothing_half_made() {
    if let Some(top) = child::directory() {
        let local = Local::new(top.join("root"));
        fs::write(top.join("begun"), "").unwrap();
        for _ in 0..1000 {
            remove_all(&local, &make_all(&local, &top).await).await;
        }
        return;
    }
    let (top, mut random, mut interrupted) = (temporary(), fastrand::Rng::with_seed(1), 0);
    let (top, root) = (top.path(), top.path().join("root"));
    let local = Local::new(&root);
    seed(top);
    let snapshot = make_all(&local, top).await;
    remove_all(&local, &snapshot).await;
    for round in 0..40 {
        let mut host = child::command(top).spawn().unwrap();
        child::until("the child begins", || fs::remove_file(top.join("begun")).is_ok()).await;
        tokio::time::sleep(Duration::from_micros(random.u64(..80_000))).await;
        host.kill().await.unwrap();
        interrupted += usize::from(!walk(&root.join("work")).is_empty());

        // A run that resumes sends its requests again. One that is cancelled only cleans up.
        if round % 2 == 0 {
            make_all(&local, top).await;
            assert_all_made(&local, top).await;
        }
        remove_all(&local, &snapshot).await;
        assert_nothing_left(&root);
    }
    assert!(interrupted > 0, "no kill struck within an operation");
}

#[tokio::test]
async fn callers_that_race_with_one_key_get_one_result() {
    let top = temporary();
    let (top, local) = (top.path(), Local::new(top.path().join("root")));
    seed(top);
    for _ in 0..5 {
        let snapshots = join_all((0..6).map(|_| make_all(&local, top))).await;
        assert!(snapshots.iter().all(|it| *it == snapshots[0]));
        assert_all_made(&local, top).await;
        join_all(snapshots.iter().map(|it| remove_all(&local, it))).await;
        assert_nothing_left(&top.join("root"));
    }
}
