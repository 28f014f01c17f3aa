//! Which model answers: lists, and the choice by a run's context.

use serde::{Deserialize, Serialize};
use zeitlich::FailureKind;
use zeitlich::message::Message;
use zeitlich::model::ModelErrorKind::{
    Configuration, ContextOverflow, Rejected, Transient, Unreachable,
};
use zeitlich::model::{ModelError, Request};
use zeitlich::testing::conformance::Trouble;
use zeitlich::testing::{Answer, ScriptedModel};

use super::*;

#[tokio::test]
async fn each_turn_goes_down_the_list_and_is_stored_under_its_author() {
    let cut = Script::new().say("Void").ending(None);
    let first = scripted(Api::Anthropic, [cut]).await;
    let second = scripted(Api::Chat, [Trouble::BadKey.into()]).await;
    let third = scripted(Api::Gemini, [Script::new().call("a", "now", &[])]).await;
    let list = Fallback::new(Api::Anthropic.client(first.url()))
        .or(Api::Chat.client(second.url()))
        .or(Api::Gemini.client(third.url()));
    let world = World::new();
    let runtime = world.open(clerk(list)).await;
    let (outcome, events) = watched(&runtime).await;

    assert_eq!((&*outcome.text, &*shown(&events)), ("Done.", "Done."));
    assert_eq!([first, second, third].map(|it| it.take_requests().len()), [2, 1, 1]);
    let told = |it: &EventKind| match it {
        EventKind::Retrying { cause, .. } => cause.split(' ').next().map(str::to_owned),
        _ => None,
    };
    assert_eq!(events.iter().filter_map(told).collect::<Vec<_>>(), ["anthropic", "openai"]);
    let author = |it| if let Message::Assistant(reply) = it { Some(reply.model) } else { None };
    let thread = runtime.thread("t").await.unwrap().messages;
    assert_eq!(
        thread.into_iter().filter_map(author).collect::<Vec<_>>(),
        ["gemini:m", "anthropic:m"]
    );
}

#[tokio::test]
async fn a_model_that_asked_for_a_pause_is_passed_over() {
    let first = scripted(Api::Gemini, [Trouble::RateLimit(Duration::from_secs(100)).into()]).await;
    let second = scripted(Api::Chat, [Script::new().call("a", "now", &[])]).await;
    let list = Fallback::new(Api::Gemini.client(first.url())).or(Api::Chat.client(second.url()));
    let world = World::new();
    assert_eq!(world.open(clerk(list)).await.run::<Clerk>(go()).await.unwrap().text, "Done.");
    assert_eq!([first, second].map(|it| it.take_requests().len()), [1, 2]);
}

#[tokio::test]
async fn a_list_that_fails_gives_every_cause_and_the_most_hopeful_kind() {
    for (errors, expected) in [
        ([(Rejected, None), (Configuration, None)], (Configuration, None)),
        ([(Unreachable, None), (ContextOverflow, None)], (ContextOverflow, None)),
        ([(Configuration, None), (Transient, Some(9))], (Transient, Some(9))),
        ([(Transient, Some(9)), (Transient, Some(4))], (Transient, Some(4))),
        ([(Transient, Some(9)), (Transient, None)], (Transient, None)),
    ] {
        let [first, second] = errors.map(|(kind, wait)| {
            let error = ModelError::new(kind, format!("{kind:?}"));
            let error =
                wait.map(Duration::from_secs).into_iter().fold(error, ModelError::with_retry_after);
            ScriptedModel::new([Answer::error(error)])
        });
        let (list, thread) = (Fallback::new(first).or(second), [Message::user("Hi")]);
        let error = list.reply(Request::new("", &thread, &[])).await.unwrap_err();
        assert_eq!((error.kind(), error.retry_after().map(|it| it.as_secs())), expected);
        assert_eq!(error.to_string(), format!("{:?}; then {:?}", errors[0].0, errors[1].0));
    }
}

#[derive(Serialize, Deserialize)]
struct Customer {
    plan: String,
}

subagent! {
    /// Helps.
    Aide { system: "You help.", model: |run| run.context::<Customer>().map(|it| it.plan).unwrap_or_default() }
}

agent! {
    Concierge {
        system: "",
        subagents: [Aide],
        model: |run| run.context::<Customer>().map(|it| it.plan).unwrap_or_default(),
    }
}

#[tokio::test]
async fn an_agent_and_its_subagent_pick_their_model_from_the_context() {
    let model = |name: &str| {
        ScriptedModel::new([Answer::subagent("Aide", "Help."), Answer::text(name)])
            .when("You help.", [Answer::text(name)])
    };
    let builder = zeitlich_tests::builder().agent::<Concierge>().model(model("usual"));
    let builder = builder.named_model("gold", model("gold"));
    let on = |plan: &str| {
        RunRequest::new("Go.").id(plan).thread(plan).context(&Customer { plan: plan.into() })
    };
    let world = World::new();
    let runtime = world.open(builder).await;
    assert_eq!(runtime.run::<Concierge>("Go.").await.unwrap().text, "usual");
    assert_eq!(runtime.run::<Concierge>(on("gold")).await.unwrap().text, "gold");
    assert_eq!(zeitlich_tests::result_texts(&runtime, "gold").await, ["gold"]);

    let exit = runtime.run::<Concierge>(on("tin")).await.unwrap().exit;
    let failure = exit.failure().unwrap();
    assert_eq!(failure.kind(), FailureKind::Program);
    assert!(failure.to_string().contains(".named_model(\"tin\""), "{failure}");
}
