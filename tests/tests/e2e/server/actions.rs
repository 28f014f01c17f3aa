//! Starting and steering runs.

use super::*;

#[tokio::test]
async fn a_run_starts_once_and_its_thread_goes_on() {
    let set = Set::new();
    let (_runtime, Site { ref api, .. }) = set.serve().await;
    let first = api.post("runs?wait=true", starting("a", [mark("x"), say("hello")])).await;
    assert_eq!(first.status, 201);
    let run = first.ok();
    assert_eq!((&run["status"], &run["text"]), (&json!("completed"), &json!("hello")));
    assert_eq!((&run["turns"], &run["usage"]["input_tokens"]), (&json!(2), &json!(20)));

    let again = api.post("runs", starting("a", [mark("x"), say("hello")])).await;
    assert_eq!((again.status, again.body, set.stage.model.requests()), (200, run, 2));

    let next = json!({"thread_id": "a", "prompt": script([say("more")]), "metadata": {"k": "v"}});
    let next = api.post("runs?wait=true", next).await.ok();
    assert_eq!(next["positions"], json!({"from": 4, "to": 7}));
    assert_eq!(next["metadata"], json!({"k": "v"}));
}

#[tokio::test]
async fn items_are_approved_denied_and_answered_by_their_ids() {
    let set = Set::new();
    let (_runtime, Site { ref api, .. }) = set.serve().await;
    let question = call("AskUserQuestion", json!({"questions": [{"question": "Which?"}]}));
    let acts = [together([paying("ann"), paying("bob"), question]), ask("Helper", [paying("cy")])];
    let run = api.post("runs?wait=true", starting("r", acts)).await.ok();
    assert_eq!(column(&run["pending"], "kind"), ["approval", "approval", "answer"]);
    let items = column(&run["pending"], "id");

    api.post("runs/r/approve", json!({})).await.refused(400, "invalid_request", "an answer for");
    let wrong = api.post("runs/r/approve", json!({"item": items[2]})).await;
    wrong.refused(400, "wrong_decision", "needs no approval");
    let unknown = api.post("runs/r/approve", json!({"item": "nope"})).await;
    unknown.refused(409, "not_pending", "is not pending");
    for _ in 0..2 {
        api.post("runs/r/approve", json!({"item": items[0]})).await.ok();
    }
    let late = api.post("runs/r/deny", json!({"item": items[0]})).await;
    late.refused(409, "not_pending", "decided otherwise");
    api.post("runs/r/deny", json!({"item": items[1], "reason": "no"})).await.ok();
    let answer = json!({"item": items[2], "text": "that"});
    let run = api.post("runs/r/answer?wait=true", answer).await.ok();
    assert_eq!(api.texts("r", "tool").await, ["paid ann", "the call was denied: no", "that"]);

    assert_eq!(column(&run["pending"], "agent"), ["Helper"]);
    let last = json!({"item": run["pending"][0]["id"]});
    assert_eq!(api.post("runs/r/approve?wait=true", last).await.ok()["status"], "completed");
}

#[tokio::test]
async fn a_message_that_is_too_large_or_one_too_many_has_its_own_code() {
    let set = Set::new();
    let (runtime, Site { ref api, .. }) = set.serve().await;
    api.post("runs", starting("r", [wait()])).await.ok();
    set.stage.gate.reached_by(1).await;
    let image = json!({"type": "image", "media_type": "image/png", "data": "A".repeat(6 << 20)});
    let large = api.post("runs/r/messages", json!({"text": "see", "attachments": [image]})).await;
    large.refused(413, "too_large", "3.75 MB");
    for _ in 0..100 {
        runtime.send("r", "more").await.unwrap();
    }
    api.post("runs/r/messages", json!({"text": "more"})).await.refused(429, "inbox_full", "100");
}

#[tokio::test]
async fn a_message_lands_once_and_not_after_the_end() {
    let set = Set::new();
    let (_runtime, Site { ref api, .. }) = set.serve().await;
    assert_eq!(api.post("runs", starting("r", [wait()])).await.ok()["status"], "running");
    set.stage.gate.reached_by(1).await;
    for _ in 0..2 {
        api.post("runs/r/messages", json!({"text": "also", "message_id": "m"})).await.ok();
    }
    let second = json!({"thread_id": "r", "prompt": "no"});
    api.post("runs", second).await.refused(409, "thread_busy", "`r`");
    set.stage.gate.open();
    api.once("r", "completed").await;
    assert_eq!(api.texts("r", "user").await[1..], ["also"]);
    api.post("runs/r/messages", json!({"text": "late"})).await.refused(409, "run_ended", "`r`");
}

#[tokio::test]
async fn a_cancel_cleans_up_and_a_stall_is_resumed() {
    let set = Set::new();
    let (_runtime, Site { ref api, .. }) = set.serve().await;
    api.post("runs", starting("c", [ask("Helper", [wait()])])).await.ok();
    set.stage.gate.reached_by(1).await;
    let bare = api.request(reqwest::Method::POST, "runs/c/cancel?wait=true");
    assert_eq!(Reply::to(bare).await.ok()["status"], "cancelled");
    assert!(set.lab.sandboxes().is_empty());

    let run = api.post("runs?wait=true", starting("s", [mark("x"), Act::Outage])).await.ok();
    assert_eq!(run["status"], "stalled");
    assert_eq!(run["error"]["code"], "model");
    set.stage.gate.open();
    assert_eq!(api.post("runs/s/resume?wait=true", json!({})).await.ok()["text"], "mended");
}

#[tokio::test]
async fn a_fork_has_the_messages_and_files_of_its_turn() {
    let set = Set::new();
    let (_runtime, Site { ref api, .. }) = set.serve().await;
    api.post("runs?wait=true", starting("r", [mark("a"), mark("b")])).await.ok();
    let fork = json!({"run_id": "f", "turn": 1, "prompt": script([mark("c")])});
    let run = api.post("runs/r/fork?wait=true", fork.clone()).await.ok();
    assert_eq!(run["positions"]["from"], 3);
    assert_eq!(api.texts("f", "tool").await, ["[a]"]);
    assert_eq!(api.post("runs/r/fork", fork).await.status, 200);
    let other = json!({"run_id": "f", "turn": 2, "prompt": script([mark("c")])});
    api.post("runs/r/fork", other).await.refused(409, "id_taken", "`fork`");
    api.post("runs", starting("r", [mark("a")])).await.refused(409, "id_taken", "`prompt`");
    let mut labelled = starting("r", [mark("a"), mark("b")]);
    assert_eq!(api.post("runs", labelled.clone()).await.status, 200);
    labelled["metadata"] = json!({"customer": "other"});
    api.post("runs", labelled).await.refused(409, "id_taken", "`metadata`");
    let beyond = json!({"turn": 9, "prompt": "x"});
    api.post("runs/r/fork", beyond).await.refused(400, "invalid_request", "from 0 to 3");
}

#[tokio::test]
async fn attachments_reach_the_thread_and_come_back() {
    let set = Set::new();
    let (_runtime, Site { ref api, .. }) = set.serve().await;
    let attachments = json!([
        {"type": "image", "media_type": "image/png", "data": "AAEC"},
        {"type": "text", "name": "notes", "text": "é"},
    ]);
    let body = json!({"run_id": "r", "prompt": script([]), "attachments": attachments});
    api.post("runs?wait=true", body).await.ok();
    assert_eq!(api.get("runs/r/messages").await.ok()["messages"][0]["attachments"], attachments);
}

#[tokio::test]
async fn a_run_that_a_crash_interrupted_goes_on_by_itself() {
    let set = Set::new();
    let (world, gate) = (&set.stage.world, &set.stage.gate);
    let (_runtime, Site { ref api, .. }) = set.serve().await;
    let stalled = api.post("runs?wait=true", starting("s", [mark("x"), Act::Outage])).await.ok();
    let request = play("r", [wait(), say("whole")]);
    world.crash::<Desk>(set.builder(), request, async || gate.arrivals() > 0).await;
    gate.open();
    assert_eq!(api.once("r", "completed").await["text"], "whole");
    assert_eq!(api.get("runs/s").await.ok(), stalled, "a stall is left to a person");
}

#[tokio::test]
async fn a_fork_counts_turns_as_the_events_do_after_a_rewind() {
    let set = Set::new();
    let (_runtime, Site { ref api, .. }) = set.serve().await;
    let acts = [mark("a"), call("object", json!({})), mark("b"), mark("c")];
    api.post("runs?wait=true", starting("r", acts)).await.ok();
    let mut replies = api.follow("r", 0).await.rest().await;
    replies.retain(|event| event["type"] == "reply");
    assert_eq!(column(&json!(replies), "turn"), [1, 2, 3, 4, 5, 6]);
    assert_eq!(column(&json!(replies), "position"), [1, 3, 3, 5, 7, 9]);
    for (turn, length, files) in [(1, 3, "[a]"), (2, 3, "[a]"), (3, 5, "[a]"), (4, 7, "[a b]")] {
        let id = format!("f{turn}");
        let fork = json!({"run_id": id, "turn": turn, "prompt": script([mark("x")])});
        let run = api.post("runs/r/fork?wait=true", fork).await.ok();
        assert_eq!(run["positions"]["from"], length, "turn {turn}");
        assert_eq!(api.texts(&id, "tool").await, [files], "turn {turn}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn of_racing_starts_one_is_told_that_it_created_the_run() {
    let set = Set::new();
    let (_runtime, Site { ref api, .. }) = set.serve().await;
    for id in ["a", "b", "c"] {
        let start = async |_| api.post("runs?wait=true", starting(id, [])).await.status;
        let mut statuses = futures_util::future::join_all((0..8).map(start)).await;
        statuses.sort_unstable();
        assert_eq!(statuses, [200, 200, 200, 200, 200, 200, 200, 201]);
    }
}
