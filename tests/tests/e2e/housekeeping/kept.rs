//! The list of what runs have kept.

use zeitlich::{RequestErrorKind, ThreadId};

use super::*;
use crate::errors::kind;

#[tokio::test]
async fn the_list_follows_a_sandbox_from_run_to_run() {
    let (_stage, host, runtime) = start().await;
    runtime.run::<Chat>(play("a", [])).await.unwrap();
    let second = runtime.run::<Chat>(play("b", []).continue_thread("a")).await.unwrap();
    let [listed] = runtime.kept().await.unwrap().try_into().unwrap();
    assert_eq!((vec![listed.kept], listed.run_id), (second.kept, "b".into()));
    assert_eq!(listed.needed_by_threads, [ThreadId::from("a")]);

    runtime.run::<Spender>(play("c", []).continue_thread("a")).await.unwrap();
    assert_eq!((runtime.kept().await.unwrap().len(), Alive::at(&host)), (0, Alive::NOTHING));
}

#[tokio::test]
async fn what_was_asked_for_outlives_its_run_until_that_is_asked_for_too() {
    let (stage, host, runtime) = start().await;
    runtime.run::<Saver>(play("s", []).base_snapshot()).await.unwrap();
    runtime.run::<Lead>(play("l", [ask("Hoarder", [])])).await.unwrap();
    assert_eq!(runtime.prune(everything()).await.unwrap().runs.len(), 2);
    let kept = runtime.kept().await.unwrap();
    assert!(kept.len() == 3 && kept.iter().all(|it| !it.is_needed()));
    assert_eq!(Alive::at(&host), Alive { running: 1, paused: 0, snapshots: 2 });

    let other = runtime.namespace(&format!("{}-other", stage.world.name));
    refused(other.remove_kept(&kept[0].id).await, "is not among what runs have kept");
    let lacking = stage.world.client(stage.builder()).await;
    refused(lacking.remove_kept(&kept[0].id).await, "not registered");
    assert_eq!(lacking.prune(everything().with_kept(true)).await.unwrap().failures.len(), 3);

    runtime.remove_kept(&kept[0].id).await.unwrap();
    runtime.prune(Prune::older_than(Duration::from_secs(3600)).with_kept(true)).await.unwrap();
    assert_eq!(Alive::at(&host), Alive { running: 1, paused: 0, snapshots: 1 });
    runtime.prune(everything().with_kept(true)).await.unwrap();
    assert_eq!((runtime.kept().await.unwrap().len(), Alive::at(&host)), (0, Alive::NOTHING));
}

#[tokio::test]
async fn what_a_thread_or_an_open_run_needs_is_refused() {
    let (stage, host, runtime) = start().await;
    let sandbox = runtime.run::<Chat>(play("a", [mark("a")])).await.unwrap().sandbox_id.unwrap();
    refused(runtime.remove_kept(sandbox.as_str()).await, "files of the thread `a`");
    assert_eq!(kind(runtime.remove_kept(sandbox.as_str()).await), RequestErrorKind::KeptInUse);

    let heir =
        runtime.start::<Chat>(play("b", [wait(), mark("b")]).sandbox(&sandbox)).await.unwrap();
    stage.gate.reached_by(1).await;
    assert!(runtime.prune(everything().with_kept(true)).await.unwrap().kept.is_empty());
    refused(runtime.force_remove_kept(sandbox.as_str()).await, "needed by the run `b`");
    stage.gate.open();
    heir.outcome().await.unwrap();
    assert_eq!(sights(&runtime, "b").await, "[a]");

    runtime.force_remove_kept(sandbox.as_str()).await.unwrap();
    assert_eq!(Alive::at(&host), Alive::NOTHING);
    let next = |id| runtime.run::<Chat>(play(id, [mark("c")]).continue_thread("b"));
    assert_eq!(next("lost").await.unwrap().exit.reason(), "failed");
    next("anew").await.unwrap();
    assert_eq!(sights(&runtime, "anew").await, "new []");

    runtime.run::<Lead>(play("l", [ask("Scribe", [])])).await.unwrap();
    let checkpoint = runtime.kept().await.unwrap().pop().unwrap();
    refused(runtime.force_remove_kept(&checkpoint.id).await, "is a checkpoint of the thread");
}
