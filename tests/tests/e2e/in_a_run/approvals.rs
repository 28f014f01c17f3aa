//! What a desk needs of approvals: other arguments, a record, a notice, and messages meanwhile.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use zeitlich::hook::{Before, HookResult, Hooks, ToolUse};
use zeitlich::journal::Fact;
use zeitlich::message::Message;
use zeitlich::model::{ModelError, ModelErrorKind, Request};
use zeitlich::prelude::*;
use zeitlich::testing::{Answer, ScriptedModel, fake_provider};
use zeitlich::{
    Decision, Error, Outcome, PendingItem, RequestErrorKind, RunHandle, RuntimeBuilder, Update,
    Verdict,
};
use zeitlich_tests::{World, builder, result_texts};

use crate::stage::{Alive, Gate, leave_mark};

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    fn add(&self, line: String) {
        self.0.lock().unwrap().push(line);
    }

    fn lines(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

/// Pays back.
#[tool(approval)]
async fn refund(cents: u32, paid: &Resource<Log>) -> String {
    paid.add(cents.to_string());
    format!("paid {cents}")
}

/// Looks an order up.
#[tool]
async fn look_up() -> &'static str {
    "shipped"
}

fake_provider!(Lab, caps = [pause, resume]);

subagent! {
    /// Pays back.
    Cashier { system: "", tools: [refund, leave_mark], sandbox: Lab }
}

agent! { Desk { system: "", tools: [refund, look_up, leave_mark], subagents: [Cashier], sandbox: Lab } }

/// Does what the last message says.
fn clerk(request: Request<'_>) -> Answer {
    let refund = || Answer::call("refund", json!({"cents": 500}));
    let mut replies = request.messages.iter().rev().filter_map(|it| match it {
        Message::Assistant(reply) => reply.calls().last(),
        _ => None,
    });
    let mut withdraw =
        || Answer::call("WithdrawCall", json!({"call_id": replies.next().unwrap().id}));
    let mut said = request
        .messages
        .iter()
        .rev()
        .filter(|it| !it.text().starts_with("[Note: ") || it.text().contains("changed its"));
    match said.next().unwrap().text().as_str() {
        "refund" | "hurry" => refund(),
        "delegate" => Answer::subagent("Cashier", "refund"),
        "never mind" => withdraw(),
        "less" => withdraw().and_call("refund", json!({"cents": 100})),
        "where is it" => Answer::call("look_up", json!({})),
        "wrong id" => Answer::call("WithdrawCall", json!({"call_id": "x"})),
        other => Answer::text(format!("re: {other}")),
    }
}

/// Limits refunds, and tells of each wait once the gate is open.
struct Policy {
    notices: Log,
    gate: Gate,
}

impl Hooks for Policy {
    async fn before_tool(&self, call: &ToolUse, _: &CallContext) -> HookResult<Before<Value>> {
        let is_too_much = call.arguments["cents"].as_u64() > Some(1000);
        Ok(match is_too_much {
            true => Before::Skip("over the limit".into()),
            false if call.arguments["cents"] == 99 => Before::Replace(json!({"cents": 100})),
            false => Before::Run,
        })
    }

    async fn call_waits(&self, item: &PendingItem, _: &CallContext) -> HookResult {
        if !self.gate.is_open() {
            return Err(ToolError::new("the pager is down"));
        }
        self.notices.add(item.id.clone());
        Ok(())
    }
}

struct Set {
    world: World,
    lab: Lab,
    paid: Log,
    notices: Log,
    gate: Gate,
}

impl Set {
    fn new() -> Self {
        let gate = Gate::default();
        gate.open();
        Self {
            world: World::new(),
            lab: Lab::new(),
            paid: Log::default(),
            notices: Log::default(),
            gate,
        }
    }

    fn builder(&self) -> RuntimeBuilder {
        let policy = Policy { notices: self.notices.clone(), gate: self.gate.clone() };
        let builder = builder().model(ScriptedModel::from_fn(clerk)).resource(self.paid.clone());
        builder.provider(self.lab.clone()).agent::<Desk>().hooks_for_all(policy)
    }

    async fn waiting(&self, prompt: &str) -> (Runtime, PendingItem) {
        let runtime = self.world.open(self.builder()).await;
        let mut outcome =
            runtime.run::<Desk>(RunRequest::new(prompt).id("r").new_thread("r")).await.unwrap();
        (runtime, outcome.pending.remove(0))
    }
}

async fn then(handle: impl Future<Output = Result<RunHandle, Error>>) -> Outcome {
    handle.await.unwrap().outcome().await.unwrap()
}

fn kind(refused: Result<RunHandle, Error>) -> RequestErrorKind {
    let Err(Error::Request(why)) = refused else { panic!("{refused:?}") };
    why.kind()
}

#[tokio::test]
async fn changed_arguments_are_checked_and_run_and_the_record_says_who() {
    let (set, before) = (Set::new(), SystemTime::now() - Duration::from_secs(1));
    let (runtime, item) = set.waiting("refund").await;
    let with = |cents: Value| Decision::approve_with(json!({"cents": cents}));
    assert_eq!(
        kind(runtime.decide("r", &item.id, with(json!("lots"))).await),
        RequestErrorKind::WrongDecision
    );

    let again = then(runtime.decide("r", &item.id, with(json!(9000)))).await.pending.remove(0);
    assert_eq!(again.reason.unwrap(), "the changed arguments were refused: over the limit");
    assert_eq!((&again.arguments, &again.call_id), (&item.arguments, &item.call_id));

    let lowered = with(json!(300)).by("ann").note("A scratch.");
    for decision in [lowered, with(json!(300)).by("bob")] {
        assert_eq!(then(runtime.decide("r", &again.id, decision)).await.exit, Exit::Completed);
    }
    assert_eq!(kind(runtime.approve("r", &again.id).await), RequestErrorKind::AlreadyDecided);
    assert_eq!(set.paid.lines(), ["300"]);

    let messages = runtime.thread("r").await.unwrap().messages;
    let Message::Assistant(reply) = &messages[1] else { panic!() };
    let call = reply.calls().next().unwrap();
    assert_eq!((call.arguments(), Some(&call.id)), (r#"{"cents":500}"#, item.call_id.as_ref()));
    let result = messages[2].text();
    assert!(
        result.contains(r#"{"cents":300}"#)
            && result.ends_with("paid 300")
            && !result.contains("scratch")
    );

    let last = runtime.decisions("r").await.unwrap().pop().unwrap();
    assert_eq!(
        (last.verdict, last.by.unwrap(), last.note.unwrap()),
        (Verdict::Approve, "ann".into(), "A scratch.".into())
    );
    assert!(last.at.unwrap() > before && last.call_id == item.call_id);
}

#[tokio::test]
async fn a_subagents_call_takes_other_arguments_too_and_is_noticed_once() {
    let set = Set::new();
    let (runtime, item) = set.waiting("delegate").await;
    then(runtime.decide("r", &item.id, Decision::approve_with(json!({"cents": 7})))).await;
    assert_eq!((set.paid.lines(), set.notices.lines()), (vec!["7".to_owned()], vec![item.id]));
}

#[tokio::test]
async fn a_notice_that_fails_stalls_the_run_and_is_given_by_the_next_process() {
    let set = Set { gate: Gate::default(), ..Set::new() };
    let (runtime, item) = set.waiting("refund").await;
    assert_eq!(runtime.run_info("r").await.unwrap().status.name(), "stalled");
    runtime.shut_down().await;
    set.gate.open();
    let runtime = set.world.open(set.builder()).await;
    for _ in 0..2 {
        assert_eq!(then(runtime.resume("r")).await.exit, Exit::WaitingForInput);
    }
    assert_eq!(set.notices.lines(), [item.id]);
}

#[tokio::test]
async fn a_call_can_be_decided_although_its_notice_fails() {
    let set = Set { gate: Gate::default(), ..Set::new() };
    let (runtime, item) = set.waiting("refund").await;
    assert_eq!(then(runtime.approve("r", &item.id)).await.exit, Exit::Completed);
}

#[tokio::test]
async fn the_agent_answers_messages_while_its_call_goes_on_waiting() {
    for prompt in ["refund", "delegate"] {
        let set = Set::new();
        let (runtime, item) = set.waiting(prompt).await;
        let messages = ["any news", "where is it", "wrong id"]
            .into_iter()
            .chain((prompt == "refund").then_some("hurry"));
        for message in messages.clone() {
            let waiting = then(runtime.send("r", message)).await;
            assert_eq!(
                Vec::from_iter(waiting.pending.iter().map(|it| &it.id)),
                [&item.id],
                "{message}"
            );
            assert_eq!(Alive::at(&set.lab).running, 0);
        }
        let sent = runtime.run_info("r").await.unwrap().sent;
        assert!(
            sent.iter().map(|it| it.text.as_str()).eq(messages)
                && sent.iter().all(|it| it.is_in_thread)
        );
        let texts =
            Vec::from_iter(runtime.thread("r").await.unwrap().messages.iter().map(Message::text));
        assert!(
            ["re: any news", "re: shipped"].iter().all(|it| texts.iter().any(|text| text == it)),
            "{texts:#?}"
        );

        let done = then(runtime.approve("r", &item.id)).await;
        assert!(done.text.ends_with("re: paid 500"), "{done:?}");
        assert_eq!(
            (set.paid.lines(), set.notices.lines()),
            (vec!["500".to_owned()], vec![item.id])
        );
        assert_eq!(Alive::at(&set.lab), Alive::NOTHING);
        assert!(runtime.run_info("r").await.unwrap().sent.is_empty());
    }
}

#[tokio::test]
async fn the_agent_withdraws_its_call() {
    for prompt in ["refund", "delegate"] {
        let set = Set::new();
        let (runtime, item) = set.waiting(prompt).await;
        let done = then(runtime.send("r", "never mind")).await;
        assert!(
            done.exit == Exit::Completed
                && done.text.contains("is withdrawn")
                && done.text.ends_with("stays done") == (prompt == "delegate"),
            "{done:?}"
        );
        assert_eq!(kind(runtime.approve("r", &item.id).await), RequestErrorKind::NotPending);
        assert_eq!((set.paid.lines().len(), Alive::at(&set.lab)), (0, Alive::NOTHING));
        assert!(
            runtime
                .runs(zeitlich::RunFilter::new().children_of("r").open())
                .await
                .unwrap()
                .is_empty()
        );
    }
}

#[tokio::test]
async fn the_agent_puts_another_call_in_its_place() {
    let set = Set::new();
    let (runtime, first) = set.waiting("refund").await;
    let [second] = &then(runtime.send("r", "less")).await.pending[..] else { panic!() };
    then(runtime.approve("r", &second.id)).await;
    assert_eq!(
        (set.paid.lines(), set.notices.lines()),
        (vec!["100".to_owned()], vec![first.id, second.id.clone()])
    );
}

#[tokio::test]
async fn a_decision_waits_for_the_reply_to_a_message_and_a_cancel_does_not() {
    for (message, cancels, paid) in
        [("any news", false, 1), ("never mind", false, 0), ("any news", true, 0)]
    {
        let (set, mended) = (Set::new(), Gate::default());
        let gate = mended.clone();
        let model = ScriptedModel::from_fn(move |request| {
            match request.messages.len() > 1 && !gate.is_open() {
                true => Answer::error(ModelError::new(ModelErrorKind::Configuration, "no credit")),
                false => clerk(request),
            }
        });
        let runtime = set.world.open(set.builder().model(model)).await;
        let item = runtime
            .run::<Desk>(RunRequest::new("refund").id("r").new_thread("r"))
            .await
            .unwrap()
            .pending
            .remove(0);
        then(runtime.send("r", message)).await;
        assert_eq!(then(runtime.approve("r", &item.id)).await.exit.reason(), "stalled");
        assert!(set.paid.lines().is_empty());
        mended.open();
        let done = if cancels {
            runtime.cancel("r").await.unwrap()
        } else {
            then(runtime.resume("r")).await
        };
        assert_eq!(
            (done.exit.has_ended(), set.paid.lines().len(), Alive::at(&set.lab)),
            (true, paid, Alive::NOTHING)
        );
        let next =
            runtime.run::<Desk>(RunRequest::new("hello").continue_thread("r")).await.unwrap();
        assert_eq!(next.text, "re: hello");
        let messages = runtime.thread("r").await.unwrap().messages;
        assert_eq!(messages.iter().any(|it| it.text().contains("wait no longer")), cancels);
    }
}

#[tokio::test]
async fn a_message_to_a_stalled_run_is_read_before_the_model_acts() {
    let set = Set::new();
    let down = Answer::error(ModelError::new(ModelErrorKind::Configuration, "no credit"));
    let model = ScriptedModel::from_fn(move |request| match request.messages {
        [_, _, _] => down.clone(),
        _ => clerk(request),
    });
    let runtime = set.world.open(set.builder().model(model)).await;
    let stalled =
        runtime.run::<Desk>(RunRequest::new("where is it").id("r").new_thread("r")).await.unwrap();
    assert_eq!(stalled.exit.reason(), "stalled");
    assert_eq!(then(runtime.send("r", "stop")).await.text, "re: stop");
}

#[tokio::test]
async fn a_feed_stays_open_across_a_wait_and_can_be_replayed() {
    let set = Set::new();
    let (runtime, item) = set.waiting("refund").await;
    let read = async |after, approves: bool| {
        let (mut feed, mut all) = (runtime.feed("r", after).await.unwrap(), Vec::new());
        while let Some(update) = feed.next_update().await.unwrap() {
            let Update::Stored(entry, message) = update else { continue };
            if approves && matches!(entry.fact, Fact::Stopped { exit: Exit::WaitingForInput, .. }) {
                runtime.approve("r", &item.id).await.unwrap();
            }
            all.push((entry.number, message.map(|it| it.text())));
        }
        all
    };
    let live = read(0, true).await;
    assert_eq!(
        Vec::from_iter(live.iter().flat_map(|(_, text)| text)),
        ["refund", "", "paid 500", "re: paid 500"]
    );
    assert_eq!(read(3, false).await, live[3..]);
    assert_eq!(result_texts(&runtime, "r").await, ["paid 500"]);
}

#[tokio::test]
async fn a_request_brings_tools_of_its_own_under_free_names() {
    let set = Set::new();
    let model = ScriptedModel::new([Answer::call("paint", json!({})), Answer::text("Done.")]);
    let runtime = set.world.open(set.builder().model(model)).await;
    let with =
        |name| RunRequest::new("Go.").caller_tool(name, "Paints.", json!({"type": "object"}));
    for taken in ["refund", "Subagent", "WithdrawCall", "no name"] {
        assert_eq!(
            kind(runtime.start_named("Desk", with(taken)).await),
            RequestErrorKind::InvalidInput
        );
    }
    let waiting = runtime.run::<Desk>(with("paint")).await.unwrap();
    // On Temporal, a check would read the namespaces of all other tests.
    if !zeitlich_tests::on_temporal() {
        let problem = runtime.check().await.unwrap().next_problem().await.unwrap();
        assert!(problem.is_none(), "{problem:?}");
    }
    then(runtime.answer(&waiting.run_id, &waiting.pending[0].id, "red")).await;
    assert_eq!(result_texts(&runtime, waiting.thread_id).await, ["red"]);
}

#[tokio::test]
async fn what_a_hook_makes_of_changed_arguments_is_shown_before_it_runs() {
    let set = Set::new();
    let (runtime, item) = set.waiting("refund").await;
    let again = then(runtime.decide("r", &item.id, Decision::approve_with(json!({"cents": 99}))))
        .await
        .pending
        .remove(0);
    assert_eq!((again.arguments.as_str(), set.paid.lines().len()), (r#"{"cents":100}"#, 0));
    assert!(
        then(runtime.approve("r", &again.id)).await.text.contains(r#"It ran with {"cents":100}"#)
    );
}

#[tokio::test]
async fn a_replay_pays_what_the_recorded_run_paid() {
    let cases = [
        ("refund", "any news", Some(300)),
        ("delegate", "where is it", Some(7)),
        ("refund", "never mind", None),
    ];
    for (prompt, message, cents) in cases {
        let (set, again) = (Set::new(), Set::new());
        let (runtime, item) = set.waiting(prompt).await;
        then(runtime.send("r", message)).await;
        if let Some(cents) = cents {
            then(runtime.decide("r", &item.id, Decision::approve_with(json!({"cents": cents}))))
                .await;
        }
        let file = set.world.path("recording.json");
        std::fs::write(&file, runtime.recording("r").await.unwrap().to_json()).unwrap();
        zeitlich::testing::replay(&file, again.builder()).await.unwrap();
        assert_eq!(again.paid.lines(), set.paid.lines());
    }
}

agent! { Frugal { system: "", tools: [refund], budget: Budget::new().tokens(1) } }

#[tokio::test]
async fn a_call_goes_on_waiting_if_no_budget_is_left_to_answer_a_message() {
    let set = Set::new();
    let runtime = set.world.open(set.builder().agent::<Frugal>()).await;
    let before = runtime.run::<Frugal>(RunRequest::new("refund").id("r")).await.unwrap();
    let after = then(runtime.send("r", "any news")).await;
    assert_eq!((&after.pending[0].id, after.usage), (&before.pending[0].id, before.usage));
    assert_eq!(then(runtime.approve("r", &after.pending[0].id)).await.exit.reason(), "budget");
    assert_eq!(set.paid.lines(), ["500"]);
}

fake_provider!(Vault, caps = [pause, resume, snapshot, restore]);

agent! { Careful { system: "", tools: [refund, leave_mark], sandbox: Vault { checkpoint: every_turn } } }

#[tokio::test]
async fn a_turn_whose_calls_are_set_aside_has_its_checkpoint() {
    let (set, mark) = (Set::new(), || Answer::call("leave_mark", json!({"name": "a"})));
    let model = ScriptedModel::from_fn(move |request| {
        match request.messages.last().unwrap().text().as_str() {
            "both" => mark().and_call("refund", json!({"cents": 1})),
            "look" => mark(),
            last => Answer::text(last),
        }
    });
    let runtime =
        set.world.open(set.builder().model(model).provider(Vault::new()).agent::<Careful>()).await;
    runtime.run::<Careful>(RunRequest::new("both").id("r")).await.unwrap();
    then(runtime.send("r", "any news")).await;
    assert_eq!(
        runtime.run::<Careful>(RunRequest::new("look").fork_run("r", 1)).await.unwrap().text,
        "[a]"
    );
}
