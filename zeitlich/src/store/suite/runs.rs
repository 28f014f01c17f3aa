use super::Subject;
use super::records::{NEW, children, commit, end, message, owned_by, roots};
use crate::store::{Commit, RunQuery, ThreadSource, Write};

on_every_store!(
    a_run_comes_back_as_it_was_committed,
    a_declined_run_leaves_nothing,
    an_old_fence_writes_nothing,
    an_ended_run_cannot_change,
    runs_are_listed_newest_first,
    long_lists_come_whole_and_in_pages,
);

async fn a_run_comes_back_as_it_was_committed(it: Subject) {
    let mut run = it.start("r", "t").await;
    let stored = async || format!("{:?}", it.run("r").await.unwrap());
    assert_eq!(stored().await, format!("{:?}", run.record));

    for _ in 0..2 {
        run = run.say(&["a"]).await;
        assert_eq!(stored().await, format!("{:?}", run.record));
    }
    it.store.request_cancel(&it.key("r")).await.unwrap();
    assert!(run.commit(vec![Write::ForgetPrompt, end()]).await);
    run.record.prompt.clear();
    (run.record.cancel_requested, run.record.text) = (true, "answer".to_owned());
    assert_eq!(stored().await, format!("{:?}", run.record));
}

async fn a_declined_run_leaves_nothing(it: Subject) {
    it.start("first", "t").await.end().await;
    let version = it.thread("t").await.version;
    let declined = [
        ("first", "other", NEW),
        ("first", "t", ThreadSource::Existing { version }),
        ("r", "t", NEW),
        ("r", "t", ThreadSource::Existing { version: version - 1 }),
        ("r", "other", ThreadSource::Existing { version }),
        ("r", "other", super::records::fork("t", version - 1, None)),
        ("r", "other", super::records::fork("missing", version, None)),
        ("r", "t", super::records::fork("t", version, None)),
    ];
    for (run, thread, origin) in declined {
        assert!(it.try_start((run, None), (thread, 0), origin).await.unwrap().is_none());
    }
    assert_eq!(it.runs(roots()).await, ["first"]);
    assert_eq!(it.threads("", 9).await, ["t"]);
    let thread = it.thread("t").await;
    assert_eq!((thread.version, thread.writer), (version, None));
}

async fn an_old_fence_writes_nothing(it: Subject) {
    let mut root = it.start("r", "t").await;
    let (child, fence) = (root.child("c").await, root.record.fence());
    let by_root = |text| commit(&child.record, &fence, vec![message(0, text)]);
    let first = Commit { raises_fence: true, ..by_root("first") };
    assert!(it.store.commit(&first.clone().into()).await.unwrap());
    assert_eq!(it.run("r").await.unwrap().fence, first.fence_after().value);

    assert!(!it.store.commit(&by_root("late").into()).await.unwrap());
    assert!(!root.commit(vec![message(0, "late"), end()]).await);
    let late = it.try_start(("late", Some(&root)), ("late", 0), owned_by("t"));
    assert!(late.await.unwrap().is_none() && it.find("late").await.is_none());
    assert!(it.texts("t").await.is_empty());
    assert_eq!(it.texts("c").await, ["first"]);

    root.record.fence = first.fence_after().value;
    root.end().await;
}

async fn an_ended_run_cannot_change(it: Subject) {
    let run = it.start("r", "t").await;
    run.end().await;
    it.start("next", "t").await;
    assert!(!run.commit(vec![message(0, "late"), end()]).await);
    assert_eq!(it.thread("t").await.writer, Some("next".into()));
    assert!(it.texts("t").await.is_empty());

    for id in ["r", "missing"] {
        it.store.request_cancel(&it.key(id)).await.unwrap();
    }
    assert!(!it.run("r").await.unwrap().cancel_requested && it.run("missing").await.is_none());
}

async fn runs_are_listed_newest_first(it: Subject) {
    it.start("b", "t").await.end().await;
    let open = it.start("c", "u").await;
    open.child("y").await.end().await;
    open.child("x").await;
    it.start("a", "t").await;
    let on = |thread: &str| RunQuery { thread: Some(thread.into()), ..roots() };
    let before = |run: &str, query| RunQuery { before: Some(run.into()), ..query };
    let open = |query| RunQuery { only_open: true, ..query };
    let lists: [(_, &[&str]); 12] = [
        (roots(), &["a", "c", "b"]),
        (open(roots()), &["a", "c"]),
        (children("c"), &["x", "y"]),
        (open(children("c")), &["x"]),
        (on("t"), &["a", "b"]),
        (open(on("t")), &["a"]),
        (on("x"), &[]),
        (before("a", roots()), &["c", "b"]),
        (before("c", on("t")), &["b"]),
        (before("missing", roots()), &[]),
        (RunQuery { limit: 1, ..on("t") }, &["a"]),
        (RunQuery { limit: 0, ..roots() }, &[]),
    ];
    for (query, expected) in lists {
        assert_eq!(it.runs(query.clone()).await, expected, "{query:?}");
    }
}

async fn long_lists_come_whole_and_in_pages(it: Subject) {
    let ids: Vec<_> = (0..1010).map(|n| format!("{n:04}")).collect();
    for id in &ids {
        it.try_start((id, None), (id, 0), NEW).await.unwrap().unwrap();
    }
    assert_eq!(it.threads("", u32::MAX).await, ids);
    assert_eq!(it.threads("0002", 1001).await, ids[3..1004]);
    assert!(it.threads("", 0).await.is_empty() && it.threads("1009", 5).await.is_empty());

    assert!(it.runs(roots()).await.iter().eq(ids.iter().rev()));
    let page = it.runs(RunQuery { before: Some("0500".into()), limit: 201, ..roots() }).await;
    assert!(page.iter().eq(ids[299..500].iter().rev()));
}
