use std::sync::atomic::{AtomicBool, Ordering};

use zeitlich::message::Message;
use zeitlich::model::{Model, ModelError, Reply, Request};
use zeitlich::testing::{Answer, ScriptedModel};

use super::*;

agent! { Listener { system: "", tools: [wait_at_gate, count, gated], state: Count } }

/// The thread after its prompt, with `>` for a message and `=` for a result.
async fn shape(runtime: &Runtime, thread: &str) -> String {
    let messages = runtime.thread(thread).await.unwrap().messages;
    let shown = messages[1..].iter().map(|message| match message {
        Message::User(_) => format!(">{}", message.text()),
        Message::Tool(_) => "=".to_owned(),
        _ => message.text(),
    });
    Vec::from_iter(shown).join(" ")
}

#[tokio::test]
async fn a_message_lands_after_the_results_and_is_refused_after_the_end() {
    let set = Set::new();
    let runtime = set.open::<Listener>().await;
    let run = runtime.start::<Listener>(play("r", [wait()]).max_turns(1)).await.unwrap();
    set.stage.gate.reached_by(1).await;
    let other = set.stage.world.client(set.builder().agent::<Listener>()).await;
    for text in ["one", "one", "two"] {
        other.send("r", RunRequest::new(text).message_id(text)).await.unwrap();
    }
    set.stage.gate.open();
    assert_eq!(run.outcome().await.unwrap().exit, Exit::Completed);
    assert_eq!(shape(&runtime, "r").await, ". = >one >two done");
    assert!(matches!(runtime.send("r", "late").await, Err(Error::RunEnded(_))));
}

/// Holds its first reply until it is told to go on.
#[derive(Clone)]
struct Slow(ScriptedModel, Arc<AtomicBool>);

impl Model for Slow {
    fn name(&self) -> &str {
        "slow"
    }

    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        let reply = self.0.reply(request).await;
        while !self.1.load(Ordering::SeqCst) {
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
        reply
    }
}

#[tokio::test]
async fn a_message_during_the_last_reply_gets_an_answer() {
    let (set, model) = (
        Set::new(),
        Slow(ScriptedModel::new(["first", "second"].map(Answer::text)), Arc::default()),
    );
    let runtime =
        set.stage.world.open(set.builder().agent::<Listener>().model(model.clone())).await;
    runtime.chat::<Listener>("t", "hello").await.unwrap();
    until(async || model.0.requests() == 1).await;
    let run = runtime.chat::<Listener>("t", "and").await.unwrap();
    model.1.store(true, Ordering::SeqCst);
    assert_eq!(run.outcome().await.unwrap().into_output().unwrap(), "second");
    assert_eq!(shape(&runtime, "t").await, "first >and second");
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_chat_messages_each_land_once_and_are_all_answered() {
    let (set, model) = (Set::new(), ScriptedModel::from_fn(|_| Answer::text("ok")));
    let builder = set.builder().agent::<Listener>().model(model);
    let runtimes =
        [set.stage.world.open(builder.clone()).await, set.stage.world.open(builder).await];
    let mut senders = tokio::task::JoinSet::new();
    for (runtime, sender) in runtimes.iter().cycle().zip([0, 0, 1, 2]) {
        let runtime = runtime.clone();
        senders.spawn(async move {
            for number in 0..6 {
                let text = format!("{sender}.{number}");
                let outcome =
                    rest(runtime.chat::<Listener>("t", RunRequest::new(&text).message_id(text)))
                        .await;
                assert_eq!(outcome.text, "ok");
            }
        });
    }
    senders.join_all().await;
    let messages = runtimes[0].thread("t").await.unwrap().messages;
    let mut sent = Vec::from_iter(
        messages.iter().filter(|it| matches!(it, Message::User(_))).map(Message::text),
    );
    sent.sort();
    assert_eq!(sent, Vec::from_iter((0..18).map(|it| format!("{}.{}", it / 6, it % 6))));
    assert_eq!(messages.last().unwrap().text(), "ok");
}

#[tokio::test]
async fn a_message_to_a_run_that_is_then_cancelled_stays_in_the_thread() {
    let set = Set::new();
    let runtime = set.open::<Listener>().await;
    runtime.run::<Listener>(play("r", [with("gated", "a")])).await.unwrap();
    assert_eq!(rest(runtime.send("r", "note")).await.exit, Exit::WaitingForInput);
    runtime.cancel("r").await.unwrap();
    assert_eq!(shape(&runtime, "r").await, ". = >note done =");
}

#[tokio::test]
async fn another_process_joins_late_for_the_events_and_the_state() {
    let (set, done) = (Set::new(), Arc::new(AtomicBool::new(false)));
    let finish = Arc::clone(&done);
    let model = ScriptedModel::from_fn(move |_| match finish.load(Ordering::SeqCst) {
        true => Answer::text("the end"),
        false => Answer::call("count", json!({})).delay(std::time::Duration::from_millis(20)),
    });
    let runtime = set.stage.world.open(set.builder().agent::<Listener>().model(model)).await;
    runtime
        .start::<Listener>(RunRequest::new("Go.").id("r").thread("t").max_turns(5000))
        .await
        .unwrap();

    let other = set.stage.world.client(zeitlich_tests::builder()).await;
    let thread = other.next_state("t", 1).await.unwrap();
    assert!(
        thread.state_version > 1
            && u64::from(thread.state::<Count>().unwrap().0) == thread.state_version
    );
    let (mut run, mut told) = (other.follow("r").await.unwrap(), String::new());
    while let Some(event) = run.next_event().await {
        match event.kind {
            EventKind::ToolEnded { .. } => done.store(true, Ordering::SeqCst),
            EventKind::Text(text) => told += &text,
            EventKind::Ended(exit) => told += &format!(", {exit}"),
            _ => {}
        }
    }
    assert_eq!(told, "the end, completed");
    assert_eq!(run.outcome().await.unwrap().text, "the end");
}
