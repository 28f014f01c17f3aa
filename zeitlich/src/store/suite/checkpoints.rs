use super::Subject;
use super::records::checkpoint;

on_every_store!(
    the_newest_checkpoint_at_a_length_holds,
    a_root_lists_the_checkpoints_of_its_tree,
    a_checkpoint_goes_with_its_last_thread,
);

async fn the_newest_checkpoint_at_a_length_holds(it: Subject) {
    let taken = [(1, Some("a")), (3, Some("old")), (3, Some("b")), (5, None)];
    let writes = taken.map(|(position, data)| checkpoint(position, data));
    assert!(it.start("r", "t").await.commit(writes.into()).await);
    for (length, data) in (0..).zip([None, Some("a"), Some("a"), Some("b"), Some("b"), None]) {
        assert_eq!(it.checkpoint("t", length).await.as_deref(), data, "at {length}");
    }
    assert_eq!(it.checkpoint("missing", 3).await, None);
}

async fn a_root_lists_the_checkpoints_of_its_tree(it: Subject) {
    let root = it.start("root", "t").await;
    let child = root.child("child").await;
    let grandchild = child.child("grandchild").await;
    for (run, data) in [(&root, "a"), (&grandchild, "b"), (&child, "c")] {
        assert!(run.commit(vec![checkpoint(0, Some(data))]).await);
    }
    assert_eq!(it.checkpoints_by("root").await, ["a", "b", "c"]);
    assert_eq!(it.checkpoints_by("child").await, ["c"]);
}

async fn a_checkpoint_goes_with_its_last_thread(it: Subject) {
    let run = it.start("r", "t").await.say(&["1", "2", "3"]).await;
    let writes = [(0, "a"), (2, "b"), (3, "c")].map(|(at, data)| checkpoint(at, Some(data)));
    assert!(run.commit(writes.into()).await);
    run.end().await;
    it.fork("t", 1, "fork", true).await.end().await;
    it.fork("t", 3, "bare", false).await.end().await;
    assert!(it.sweep().await.is_empty());

    it.truncate("t", 2).await;
    assert_eq!(it.sweep().await, ["c"]);
    it.delete("t").await;
    assert_eq!(it.sweep().await, ["b"]);
    assert_eq!(it.checkpoint("fork", 9).await.as_deref(), Some("a"));
    it.start("r", "other").await;
    assert!(it.checkpoints_by("r").await.is_empty());
    it.delete("fork").await;
    assert_eq!(it.sweep().await, ["a"]);
}
