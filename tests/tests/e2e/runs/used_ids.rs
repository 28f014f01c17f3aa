//! An id stands for one request.

use serde_json::json;
use zeitlich::testing::Answer;
use zeitlich::{Error, RequestErrorKind};
use zeitlich_tests::{World, until};

use super::*;

#[track_caller]
fn assert_refused<T>(result: Result<T, Error>, kind: RequestErrorKind, says: &str) {
    let Err(Error::Request(why)) = result else { panic!("a request with {says} was not refused") };
    assert!(why.kind() == kind && why.message().contains(says), "{why}");
}

#[tokio::test]
async fn a_used_id_takes_only_the_same_request() {
    let (world, model) = (World::new(), ScriptedModel::new([Answer::text("one")]));
    let runtime = world.open(worker(&model, &Ledger::default())).await;
    let long = "x".repeat(500);
    let with = |prompt: &str| {
        RunRequest::new(prompt).id("r").thread("t").metadata("a", "1").context(&json!({"k": 0.1}))
    };
    let same = || with(&long);
    runtime.run::<Worker>(same()).await.unwrap();

    for (other, part) in [
        (with(&format!("{long}!")), "`prompt`"),
        (same().thread("u"), "`thread`"),
        (same().fork_thread("t"), "`fork`"),
        (same().metadata("a", "2"), "`metadata`"),
        (same().metadata("b", "1"), "`metadata`"),
        (same().context(&json!(null)), "`context`"),
        (same().max_turns(3), "`max_turns`"),
        (same().budget(Budget::new().tokens(9)), "`budget`"),
        (same().sandbox("s"), "`sandbox`"),
    ] {
        assert_refused(runtime.run::<Worker>(other).await, RequestErrorKind::RunIdTaken, part);
    }
    assert_eq!(runtime.run::<Worker>(same()).await.unwrap().text, "one");
    assert_eq!(model.requests(), 1);
}

#[tokio::test]
async fn of_two_requests_that_race_for_an_id_one_is_refused() {
    let (world, model) = (World::new(), ScriptedModel::new([Answer::text("one")]));
    let runtime = world.open(worker(&model, &Ledger::default())).await;
    let run = |prompt| runtime.run::<Worker>(RunRequest::new(prompt).id("r"));
    let (first, second) = tokio::join!(run("a"), run("b"));
    assert_refused(
        if first.is_ok() { second } else { first },
        RequestErrorKind::RunIdTaken,
        "`prompt`",
    );
}

#[tokio::test]
async fn a_used_message_id_takes_only_the_same_message() {
    let (world, ledger) = (World::new(), Ledger::default());
    let model = ScriptedModel::new([Answer::call("hang", json!({}))]);
    let runtime = world.open(worker(&model, &ledger)).await;
    let message = |id, text| RunRequest::new(text).message_id(id);
    runtime.chat::<Worker>("t", message("prompt", "a").id("r")).await.unwrap();
    until(async || !ledger.lines().is_empty()).await;
    runtime.send("r", message("sent", "a")).await.unwrap();
    for id in ["prompt", "sent"] {
        let kind = RequestErrorKind::MessageIdTaken;
        assert_refused(runtime.chat::<Worker>("t", message(id, "b")).await, kind, id);
        assert_refused(runtime.send("r", message(id, "b")).await, kind, id);
        runtime.chat::<Worker>("t", message(id, "a")).await.unwrap();
        runtime.send("r", message(id, "a")).await.unwrap();
    }
    runtime.cancel("r").await.unwrap();
}
