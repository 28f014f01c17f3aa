use futures_util::future::join_all;

use super::Subject;
use super::records::{NEW, commit, message};
use crate::store::{Commit, DeletePlan, ThreadSource, Write};
use crate::types::message::{Message, SubagentRun, ToolResult};

on_every_store!(
    one_of_many_gets_an_id,
    one_of_many_uses_up_a_fence,
    one_change_of_a_version_wins,
    a_delete_minds_the_forks_that_come_and_go_meanwhile,
    rival_runs_neither_lose_nor_double_a_message,
);

const RIVALS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

fn winner(won: impl IntoIterator<Item = bool>) -> &'static str {
    let winners: Vec<_> = RIVALS.into_iter().zip(won).filter(|(_, won)| *won).collect();
    assert_eq!(winners.len(), 1, "{winners:?}");
    winners[0].0
}

async fn one_of_many_gets_an_id(it: Subject) {
    let runs = join_all(RIVALS.map(|thread| it.try_start(("r", None), (thread, 0), NEW))).await;
    let thread = winner(runs.into_iter().map(|run| run.unwrap().is_some()));
    assert_eq!(it.threads("", 9).await, [thread]);

    let text = winner(join_all(RIVALS.map(async |text| it.import("t", &[text]).await)).await);
    assert_eq!(it.texts("t").await, [text]);
}

async fn one_of_many_uses_up_a_fence(it: Subject) {
    let run = it.start("r", "t").await.record;
    let fence = run.fence();
    let commits = RIVALS.map(|text| {
        let commit = commit(&run, &fence, vec![message(0, text)]);
        let (store, commit) = (&it.store, Commit { raises_fence: true, ..commit }.into());
        async move { store.commit(&commit).await }
    });
    let text = winner(join_all(commits).await.into_iter().map(Result::unwrap));
    assert_eq!(it.texts("t").await, [text]);
}

async fn one_change_of_a_version_wins(it: Subject) {
    for shift in 0..3 {
        let id = format!("t{shift}");
        it.write(&id, &["1", "2"]).await;
        let (key, version) = (it.key(&id), it.thread(&id).await.version);
        let change = async |number: usize| match (number + shift) % 3 {
            0 => {
                let (run, origin) = (format!("{id}-{number}"), ThreadSource::Existing { version });
                (it.try_start((&run, None), (&id, 2), origin).await.unwrap().is_some(), 2)
            }
            1 => (it.store.truncate(&key, version, 1).await.unwrap(), 1),
            _ => (it.try_delete(&key, version).await.unwrap(), 0),
        };
        let mut changes = join_all((0..6).map(change)).await;
        changes.retain(|(won, _)| *won);
        let [(_, length)] = changes[..] else { panic!("{changes:?}") };
        assert_eq!(it.texts(&id).await, ["1", "2"][..length]);
    }
}

async fn a_delete_minds_the_forks_that_come_and_go_meanwhile(it: Subject) {
    let mut root = it.start("r", "t").await;
    root.child("child").await.end().await;
    let run =
        SubagentRun { agent: "a".to_owned(), run_id: "child".into(), thread_id: "child".into() };
    let result = ToolResult { subagent: Some(run.into()), ..ToolResult::error("call", "") };
    root.append(&[""]);
    assert!(root.commit(vec![Write::Message(0, Message::Tool(result))]).await);
    root.end().await;
    let plan = async |id| {
        let head = it.store.refs(&it.key(id)).await.unwrap().unwrap();
        DeletePlan::of(it.store.as_ref(), &it.namespace, vec![head]).await.unwrap()
    };

    let before_the_fork = plan("t").await;
    it.fork("t", 1, "fork", true).await.end().await;
    assert!(!it.store.delete_threads(&before_the_fork).await.unwrap());

    let before_the_delete = plan("fork").await;
    it.delete("t").await;
    assert!(it.find("child").await.is_some());
    assert!(!it.store.delete_threads(&before_the_delete).await.unwrap());
    it.delete("fork").await;
    assert!(it.find("child").await.is_none());
}

async fn rival_runs_neither_lose_nor_double_a_message(it: Subject) {
    let add = async |text| loop {
        if let Some(run) = it.try_continue(text, "t").await.unwrap() {
            break run.say(&[text]).await.end().await;
        }
    };
    join_all(RIVALS.map(add)).await;
    let mut texts = it.texts("t").await;
    texts.sort();
    assert_eq!(texts, RIVALS);
}
