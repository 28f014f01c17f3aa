use zeitlich::testing::Clock;
use zeitlich::{PendingKind, RequestErrorKind, RunStatus};
use zeitlich_tests::{long_wait, outwait};

use super::*;

/// Waits for approval until a deadline.
#[tool(approval, deadline = long_wait())]
async fn urgent(ledger: &Resource<Ledger>) {
    ledger.add("urgent");
}

/// Is run by the application.
#[tool(by_caller)]
async fn pick(name: String) -> Result<(), &'static str> {
    if name.is_empty() { Err("name something") } else { Ok(()) }
}

subagent! {
    /// Works below the clerk.
    Junior { system: "", tools: [create, gated, wait_at_gate], subagents: [Junior], sandbox: Lab }
}

agent! {
    Clerk {
        system: "",
        tools: [create, gated, urgent, pick, leave_mark, wait_at_gate, AskUserQuestion],
        subagents: [Junior],
        sandbox: Lab,
    }
}

agent! { Saving { system: "", tools: [gated, leave_mark], sandbox: Lab { checkpoint: latest } } }

agent! { Stripped { name: "Clerk", system: "A new prompt.", tools: [create], sandbox: Lab } }

fn ids(outcome: &Outcome) -> Vec<String> {
    assert_eq!(outcome.exit, Exit::WaitingForInput);
    outcome.pending.iter().map(|item| item.id.clone()).collect()
}

#[tokio::test]
async fn approving_one_call_repeats_no_other() {
    let set = Set::new();
    let runtime = set.open::<Clerk>().await;
    let calls = together([with("create", "a"), with("gated", "b"), with("gated", "c")]);
    let items = ids(&runtime.run::<Clerk>(play("r", [calls])).await.unwrap());
    assert_eq!(ids(&rest(runtime.approve("r", &items[0])).await), items[1..]);
    runtime.shut_down().await;

    let runtime = set.open::<Clerk>().await;
    assert!(runtime.resume_all().await.unwrap().handles.is_empty());
    assert_eq!(rest(runtime.deny("r", &items[1], "too risky")).await.exit, Exit::Completed);
    assert_eq!(result_texts(&runtime, "r").await, ["a", "b", "!the call was denied: too risky"]);
    assert_eq!((set.ledger.lines(), set.stage.model.requests()), (vec!["a".into(), "b".into()], 2));
}

#[tokio::test]
async fn each_decision_reaches_its_own_call_once() {
    let set = Set::new();
    let runtime = set.open::<Clerk>().await;
    let calls = together(["x", "y", "z"].map(|name| with("gated", name)));
    let waiting = runtime.run::<Clerk>(play("r", [calls])).await.unwrap();
    let [x, y, z] = <[_; 3]>::try_from(ids(&waiting)).unwrap();
    assert_eq!(waiting.pending[1].arguments, r#"{"name":"y"}"#);
    assert_eq!(runtime.run_info("r").await.unwrap().pending, waiting.pending);

    rest(runtime.deny("r", &z, "")).await;
    rest(runtime.approve("r", &y)).await;
    assert_eq!(ids(&rest(runtime.approve("r", &y)).await), [x.as_str()]);
    let oversized = "x".repeat((32 << 20) + 1);
    for (refused, expected, cause) in [
        (
            runtime.approve("r", &z).await,
            RequestErrorKind::AlreadyDecided,
            "already decided otherwise",
        ),
        (runtime.approve("r", "nope").await, RequestErrorKind::NotPending, "is not pending"),
        (
            runtime.answer("r", &x, "yes").await,
            RequestErrorKind::WrongDecision,
            "approve or deny it",
        ),
        (runtime.deny("r", &x, &oversized).await, RequestErrorKind::TooLarge, "at most 32 MiB"),
    ] {
        let Err(Error::Request(why)) = refused else { panic!("{refused:?}") };
        assert!(why.kind() == expected && why.message().contains(cause), "{why:?}");
    }
    rest(runtime.approve("r", &x)).await;
    assert_eq!(rest(runtime.approve("r", &x)).await.exit, Exit::Completed);
    assert_eq!(result_texts(&runtime, "r").await, ["x", "y", "!the call was denied"]);
    assert_eq!(set.ledger.lines(), ["y", "x"]);
}

#[tokio::test]
async fn items_deep_in_subagents_are_decided_from_the_root_while_all_sandboxes_are_paused() {
    let set = Set::new();
    let runtime = set.open::<Clerk>().await;
    let deep = ask(
        "Junior",
        [ask(
            "Junior",
            [with("create", "lookup"), together([with("gated", "p"), with("gated", "q")])],
        )],
    );
    let waiting = runtime
        .run::<Clerk>(play("r", [together([deep, ask("Junior", [with("gated", "near")])])]))
        .await
        .unwrap();
    assert_eq!(Vec::from_iter(waiting.pending.iter().map(|it| it.agent.as_str())), ["Junior"; 3]);
    assert_eq!(Alive::at(&set.lab), Alive::paused(4));
    runtime.shut_down().await;

    // None waits for the one before, so some arrive while the child is at work.
    let runtime = set.open::<Clerk>().await;
    for item in ids(&waiting) {
        runtime.approve("r", &item).await.unwrap();
    }
    until(async || {
        runtime.run_info("r").await.unwrap().status == RunStatus::Stopped(Exit::Completed)
    })
    .await;
    let mut lines = set.ledger.lines();
    lines.sort();
    assert_eq!(lines, ["lookup", "near", "p", "q"]);
    assert_eq!((set.stage.model.requests(), Alive::at(&set.lab)), (2 + 2 + 3 + 2, Alive::NOTHING));
}

#[tokio::test]
async fn an_approval_in_a_subagent_outlasts_a_crash() {
    let set = Set::new();
    let reader = set.stage.world.client(zeitlich_tests::builder()).await;
    let request = play("r", [ask("Junior", [with("create", "lookup"), with("gated", "rename")])]);
    let waits = async || reader.run_info("r").await.is_ok_and(|run| !run.pending.is_empty());
    set.stage.world.crash::<Clerk>(set.builder().agent::<Clerk>(), request, waits).await;

    let runtime = set.open::<Clerk>().await;
    let item = runtime.run_info("r").await.unwrap().pending.remove(0);
    assert_eq!((&*item.agent, &*item.tool), ("Junior", "gated"));
    assert_eq!(rest(runtime.approve("r", &item.id)).await.exit, Exit::Completed);
    assert_eq!(set.ledger.lines(), ["lookup", "rename"]);
    assert_eq!((set.stage.model.requests(), Alive::at(&set.lab)), (2 + 3, Alive::NOTHING));
}

#[tokio::test]
async fn a_decision_is_acted_on_while_another_call_works() {
    let set = Set::new();
    let runtime = set.open::<Clerk>().await;
    let run =
        runtime.start::<Clerk>(play("r", [together([with("gated", "a"), wait()])])).await.unwrap();
    let other = set.stage.world.client(set.builder().agent::<Clerk>()).await;
    until(async || !other.run_info("r").await.unwrap().pending.is_empty()).await;
    other.approve("r", &other.run_info("r").await.unwrap().pending[0].id).await.unwrap();
    until(async || set.ledger.lines() == ["a"]).await;
    set.stage.gate.open();
    assert_eq!(run.outcome().await.unwrap().exit, Exit::Completed);
}

#[tokio::test]
async fn an_answer_is_the_result_of_a_question_or_of_a_call_that_the_application_runs() {
    let set = Set::new();
    let runtime = set.open::<Clerk>().await;
    let question = |questions: Value| call("AskUserQuestion", json!({"questions": questions}));
    let calls = [
        question(json!([{"question": "Tea?"}])),
        question(json!([])),
        with("pick", ""),
        with("pick", "n"),
    ];
    let waiting = runtime.run::<Clerk>(play("r", [together(calls)])).await.unwrap();
    assert_eq!(Vec::from_iter(waiting.pending.iter().map(|it| it.kind)), [PendingKind::Answer; 2]);
    for (item, text) in ids(&waiting).iter().zip(["Coffee.", "7"]) {
        rest(runtime.answer("r", item, text)).await;
    }
    let results = result_texts(&runtime, "r").await;
    assert!(results[1].contains("at least 1"), "{results:?}");
    assert_eq!([&results[0], &results[2], &results[3]], ["Coffee.", "!name something", "7"]);
}

#[tokio::test]
async fn a_deadline_denies() {
    let (set, clock) = (Set::new(), Clock::new());
    let runtime = set.stage.world.open(set.builder().agent::<Clerk>().clock(&clock)).await;
    let item = ids(&runtime.run::<Clerk>(play("r", [bare("urgent")])).await.unwrap()).remove(0);
    outwait(&clock);
    until(async || runtime.run_info("r").await.unwrap().text == "done").await;
    assert_eq!(
        result_texts(&runtime, "r").await,
        ["!the call was denied: nobody answered in time"]
    );
    assert!(runtime.approve("r", &item).await.is_err() && set.ledger.lines().is_empty());
}

#[tokio::test]
async fn a_cancel_ends_a_waiting_tree_and_leaves_nothing() {
    let set = Set::new();
    let runtime = set.open::<Clerk>().await;
    let calls = together([with("gated", "a"), ask("Junior", [with("gated", "b")])]);
    let items = ids(&runtime.run::<Clerk>(play("r", [calls])).await.unwrap());
    let cancelled = runtime.cancel("r").await.unwrap();
    assert_eq!(
        (&cancelled.exit, Alive::listed(&set.lab, &cancelled)),
        (&Exit::Cancelled, Alive::NOTHING)
    );
    assert!(result_texts(&runtime, "r").await[0].ends_with("so it was not run"));
    assert!(runtime.approve("r", &items[0]).await.is_err() && set.ledger.lines().is_empty());
}

#[tokio::test]
async fn a_tool_that_a_deploy_removed_stalls_the_run_until_it_is_back() {
    let set = Set::new();
    let runtime = set.open::<Clerk>().await;
    let items = ids(&runtime.run::<Clerk>(play("r", [with("gated", "a")])).await.unwrap());
    runtime.shut_down().await;

    let stripped = set.open::<Stripped>().await;
    let exit = rest(stripped.approve("r", &items[0])).await.exit;
    assert!(matches!(&exit, Exit::Stalled(why) if why.to_string().contains("`gated`")), "{exit:?}");
    stripped.shut_down().await;
    assert_eq!(rest(set.open::<Clerk>().await.resume("r")).await.exit, Exit::Completed);
    assert_eq!(set.ledger.lines(), ["a"]);
}

#[tokio::test]
async fn a_call_whose_tool_is_gone_can_still_be_denied() {
    let set = Set::new();
    let runtime = set.open::<Clerk>().await;
    let items = ids(&runtime.run::<Clerk>(play("r", [with("gated", "a")])).await.unwrap());
    runtime.shut_down().await;
    let stripped = set.open::<Stripped>().await;
    assert_eq!(rest(stripped.deny("r", &items[0], "no")).await.exit, Exit::Completed);
}

#[tokio::test]
async fn a_sandbox_that_is_lost_in_the_wait_fails_the_run_clearly() {
    let set = Set::new();
    let runtime = set.open::<Clerk>().await;
    let items =
        ids(&runtime.run::<Clerk>(play("r", [with("gated", "a"), mark("m")])).await.unwrap());
    set.lab.lose(&set.lab.sandboxes()[0]);
    let exit = rest(runtime.approve("r", &items[0])).await.exit;
    assert_eq!(exit.failure().unwrap().kind(), zeitlich::FailureKind::SandboxLost);
}

#[tokio::test]
async fn a_sandbox_that_is_lost_in_the_wait_comes_back_from_its_checkpoint() {
    let set = Set::new();
    let runtime = set.open::<Saving>().await;
    let acts = [mark("a"), with("gated", "b"), mark("c")];
    let items = ids(&runtime.run::<Saving>(play("r", acts)).await.unwrap());
    set.lab.lose(&set.lab.sandboxes()[0]);
    assert_eq!(rest(runtime.approve("r", &items[0])).await.exit, Exit::Completed);
    assert_eq!(sights(&runtime, "r").await, "[] restored [a]");
    assert_eq!((set.ledger.lines().len(), Alive::at(&set.lab)), (1, Alive::NOTHING));
}
