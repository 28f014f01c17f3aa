//! What is refused before any side effect.

use std::collections::BTreeMap;

use zeitlich::message::Media;
use zeitlich::testing::Answer;
use zeitlich::{Error, RequestErrorKind, RunFilter, ThreadFilter};
use zeitlich_tests::{World, builder};

use super::*;
use crate::errors::kind;

agent! { Boxed { system: "You work.", sandbox: InMemory } }
agent! { Choosy { system: "You work.", model: "large" } }
agent! { Twin { name: "Worker", system: "You work." } }
agent! { LowerBoxed { name: "boxed", system: "You work.", sandbox: InMemory } }

#[sandbox_slot(caps = [fork])]
struct Machine;

agent! { Slotted { system: "You work.", sandbox: Machine } }

#[tokio::test]
async fn a_runtime_that_lacks_something_is_refused_before_the_file_exists() {
    let world = World::new();
    for (builder, cause) in [
        (builder().agent::<Worker>(), "Ledger`; add one with `.resource(…)`"),
        (builder().agent::<Boxed>(), "`Boxed` runs on `InMemory`, which is not registered"),
        (builder().agent::<Slotted>(), "`.slot::<Machine>(…)`"),
        (builder().slot::<Machine>(Workspace::new(".")), "since it lacks: fork"),
        (builder().provider(InMemory::new()).provider(InMemory::new()), "two providers"),
        (builder().agent::<Twin>().agent::<Worker>().resource(Ledger::default()), "two agents"),
    ] {
        let error = world.connect(builder, true).await.unwrap_err();
        assert!(matches!(&error, Error::Setup(why) if why.contains(cause)), "{error}");
    }
    assert!(!world.path("test.db").exists());
}

#[tokio::test]
async fn agents_whose_activities_have_one_name_both_run() {
    let (world, model) = (World::new(), ScriptedModel::new([Answer::text("Done.")]));
    let both = builder().agent::<Boxed>().agent::<LowerBoxed>();
    let runtime = world.open(both.provider(InMemory::new()).model(model)).await;
    assert_eq!(runtime.run::<Boxed>("Go.").await.unwrap().text, "Done.");
    assert_eq!(runtime.run::<LowerBoxed>("Go.").await.unwrap().text, "Done.");
}

#[tokio::test]
async fn a_subagent_that_names_its_provider_can_inherit_through_one_that_does_not() {
    subagent! {
        /// Works in a copy.
        Copier { system: "You work.", sandbox: InMemory { source: inherit, continuation: fork } }
    }
    subagent! {
        /// Passes the work on.
        Middle { system: "You work.", sandbox: inherit, subagents: [Copier] }
    }
    agent! { Top { system: "You work.", sandbox: InMemory, subagents: [Middle] } }

    let (world, model) = (World::new(), ScriptedModel::new([Answer::text("Done.")]));
    let runtime = world.open(builder().agent::<Top>().provider(InMemory::new()).model(model)).await;
    assert_eq!(runtime.run::<Top>("Go.").await.unwrap().text, "Done.");
}

#[tokio::test]
async fn an_agent_gets_its_named_model_and_its_slot() {
    let [small, large] = ["small", "large"].map(|it| ScriptedModel::new([Answer::text(it)]));
    let world = World::new();
    let base = builder()
        .agent::<Choosy>()
        .agent::<Slotted>()
        .slot::<Machine>(InMemory::new())
        .model(small);
    let lacking = world.open(base.clone()).await;
    let error = lacking.run::<Choosy>("Go.").await.unwrap_err();
    lacking.shut_down().await;
    assert!(error.to_string().contains(r#".named_model("large", …)"#), "{error}");

    let runtime = world.open(base.named_model("large", large)).await;
    assert_eq!(runtime.run::<Choosy>("Go.").await.unwrap().text, "large");
    assert_eq!(runtime.run::<Slotted>("Go.").await.unwrap().text, "small");
}

#[tokio::test]
async fn a_bad_request_changes_nothing() {
    let (world, model) = (World::new(), ScriptedModel::new([Answer::text("Done.")]));
    let builder = worker(&model, &Ledger::default()).agent::<Boxed>().provider(InMemory::new());
    let runtime = world.open(builder).await;
    runtime.run::<Boxed>(named("taken")).await.unwrap();
    let go = || RunRequest::new("Go.");
    for (agent, request, cause) in [
        ("Worker", RunRequest::new(" \r\n"), "the prompt is blank"),
        (
            "Worker",
            RunRequest::new("x".repeat((32 << 20) + 1)),
            "the prompt may take at most 32 MiB",
        ),
        ("Worker", go().context(&"x".repeat(1 << 20)), "at most 1 MiB"),
        ("Worker", go().metadata("k", "x".repeat(1 << 20)), "at most 1 MiB"),
        ("Worker", go().image(Media::new("image/bmp", "BM")), "image/png"),
        ("Worker", go().image(Media::new("image/png", vec![0; 4 << 20])), "3.75 MB"),
        (
            "Boxed",
            go().sandbox_options(SandboxOptions::new().file("a", vec![0; (256 << 20) + 1])),
            "the initial files may take at most 256 MiB",
        ),
        ("Worker", go().id("x".repeat(201)), "1 to 200 bytes"),
        ("Worker", go().id(""), "1 to 200 bytes"),
        ("Worker", go().thread("a\nb"), "no control character"),
        ("Worker", go().id("taken"), "is one of `Boxed`"),
        ("Worker", go().new_thread("t"), "already exists"),
        ("Worker", go().continue_thread("nope"), "there is no thread `nope`"),
        ("Worker", go().fork_thread("nope"), "there is no thread `nope`"),
        ("Worker", go().fork_run("nope", 0), "there is no run `nope`"),
        ("Worker", go().sandbox("s"), "has no sandbox"),
        ("Boxed", go().sandbox("s"), "`mode: continue`"),
        ("Boxed", go().base_snapshot(), "`shutdown: snapshot`"),
        (
            "Boxed",
            go().sandbox_options(SandboxOptions::new().public_traffic(true)),
            "`public_traffic`",
        ),
        ("Nobody", go(), "they are: Boxed, Worker"),
    ] {
        let error = runtime.start_named(agent, request).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{cause}: {error}");
    }
    for (agent, request, expected) in [
        ("Worker", RunRequest::new(" "), RequestErrorKind::BlankPrompt),
        ("Worker", go().id(".."), RequestErrorKind::InvalidId),
        ("Worker", go().metadata("k", "x".repeat(1 << 20)), RequestErrorKind::TooLarge),
        (
            "Worker",
            go().image(Media::new("image/png", vec![0; 4 << 20])),
            RequestErrorKind::TooLarge,
        ),
        ("Worker", go().image(Media::new("image/png", "")), RequestErrorKind::InvalidAttachment),
        ("Worker", go().context(&BTreeMap::from([((), ())])), RequestErrorKind::InvalidContext),
        ("Worker", go().id("taken"), RequestErrorKind::RunIdTaken),
        ("Boxed", go().sandbox("s"), RequestErrorKind::SandboxMismatch),
        ("Nobody", go(), RequestErrorKind::UnknownAgent),
    ] {
        assert_eq!(kind(runtime.start_named(agent, request).await), expected);
    }
    assert!(matches!(runtime.run::<Twin>("Go.").await, Err(Error::Setup(_))));
    assert_eq!(runtime.runs(RunFilter::new()).await.unwrap().len(), 1);
    assert_eq!(
        (runtime.threads(ThreadFilter::new()).await.unwrap().len(), model.requests()),
        (1, 1)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn one_id_started_many_times_is_one_run() {
    let model = ScriptedModel::new([Answer::text("Once.").delay(Duration::from_millis(20))]);
    let world = World::new();
    let runtimes = [
        world.open(worker(&model, &Ledger::default())).await,
        world.open(worker(&model, &Ledger::default())).await,
    ];
    let mut starts = tokio::task::JoinSet::new();
    for runtime in runtimes.into_iter().cycle().take(8) {
        starts.spawn(async move { runtime.run::<Worker>(named("r")).await.unwrap().text });
    }
    assert_eq!(starts.join_all().await, ["Once."; 8]);
    assert_eq!(model.requests(), 1);
}

#[tokio::test]
async fn a_large_prompt_and_a_picture_reach_the_model_whole() {
    let (world, model) = (World::new(), ScriptedModel::new([Answer::text("Seen.")]));
    let runtime = world.open(worker(&model, &Ledger::default())).await;
    let request = RunRequest::new("p".repeat(5 << 20)).image(Media::new("image/png", "png"));
    runtime.run::<Worker>(request).await.unwrap();
    let [zeitlich::message::Message::User(prompt)] = &model.last_messages()[..] else {
        panic!("no prompt")
    };
    assert_eq!((prompt.content.len(), model.last_messages()[0].text().len()), (2, 5 << 20));
}

#[test]
fn the_runtime_and_its_futures_cross_threads() {
    fn shared<T: Send + Sync>() {}
    fn sent(_: impl Send) {}
    shared::<(Runtime, zeitlich::RunHandle, zeitlich::Outcome, RuntimeBuilder, Error)>();
    sent(builder().embedded("never opened"));
    let _never_called = |runtime: &Runtime, handle: zeitlich::RunHandle, prune: zeitlich::Prune| {
        sent(runtime.run::<Worker>("a"));
        sent(runtime.start::<Worker>("a"));
        sent(runtime.chat::<Worker>("t", "a"));
        sent(runtime.approve("r", "item"));
        sent(runtime.resume_all());
        sent(runtime.prune(prune));
        sent((runtime.resume("r"), runtime.cancel("r"), runtime.follow("r")));
        sent((runtime.run_info("r"), runtime.runs(zeitlich::RunFilter::new())));
        sent((runtime.thread("t"), runtime.threads(ThreadFilter::new())));
        sent((runtime.delete_thread("t"), runtime.truncate_thread("t", 0)));
        sent((runtime.worker_failure(), runtime.clone().shut_down()));
        sent(handle.cancel());
        sent(handle.outcome());
    };
}

#[tokio::test]
async fn json_that_could_not_be_read_back_is_refused() {
    let nested = |levels| (0..levels).fold(serde_json::json!(1), |it, _| serde_json::json!([it]));
    let (world, model) = (World::new(), ScriptedModel::new([Answer::text("Done.")]));
    let runtime = world.open(worker(&model, &Ledger::default())).await;
    let error = runtime.run::<Worker>(named("r").context(&nested(101))).await.unwrap_err();
    assert!(error.to_string().contains("more than 100 levels"), "{error}");
    runtime.run::<Worker>(named("r").context(&nested(100))).await.unwrap();
    assert_eq!(runtime.runs(RunFilter::new()).await.unwrap().len(), 1);
}
