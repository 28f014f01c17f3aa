//! Replies that are no answer.

use serde_json::json;
use zeitlich::model::StopReason;
use zeitlich::{FailureKind, Usage};
use zeitlich_tests::Dialect;

use super::*;
use crate::models::fake::{Fake, events, status};
use crate::models::wire::{self, event};

async fn run(
    api: Api,
    answers: impl IntoIterator<Item = axum::response::Response>,
) -> (Outcome, Fake) {
    let (fake, world) = (Fake::start().await, World::new());
    answers.into_iter().for_each(|it| fake.answer(it));
    (world.open(clerk(api.client(&fake.url))).await.run::<Clerk>(go()).await.unwrap(), fake)
}

#[tokio::test]
async fn a_reply_with_an_unknown_or_bad_reason_is_void_paid_for_and_asked_for_three_times() {
    for reason in ["network_error", "insufficient_system_resource", "novel"] {
        let usage = event(json!({ "usage": { "prompt_tokens": 7, "completion_tokens": 3 } }));
        let content = [wire::text(Dialect::OpenAi, 0, &["The total is"]), usage];
        let half = || events(wire::stopped(Dialect::OpenAi, &content, reason));
        let (outcome, _) = run(Api::Chat, [half(), events(wire::hello(Dialect::OpenAi))]).await;
        assert_eq!((&*outcome.text, outcome.usage), ("Hello", Usage::new(7, 3)));

        let (outcome, fake) = run(Api::Chat, (0..8).map(|_| half())).await;
        assert!(outcome.exit.failure().unwrap().to_string().contains(reason));
        assert_eq!((fake.seen().len(), outcome.usage), (3, Usage::new(21, 9)));
    }
}

#[tokio::test]
async fn gemini_goes_on_with_its_token() {
    let chunk = |text: &str, reason: &str| {
        let candidate = json!({ "content": { "parts": [{ "text": text }] }, "finishReason": reason, "continuationToken": "dA==" });
        events(event(
            json!({ "candidates": [candidate], "usageMetadata": { "candidatesTokenCount": 2 } }),
        ))
    };
    let (outcome, fake) =
        run(Api::Gemini, [chunk("one", "CONTINUATION"), chunk(" two", "STOP")]).await;
    assert_eq!((&*outcome.text, outcome.turns, outcome.usage), ("one two", 1, Usage::new(0, 4)));
    let mut expected = fake.seen()[0].body.clone();
    expected["continuationToken"] = "dA==".into();
    assert_eq!(fake.last().body, expected);
}

#[tokio::test]
async fn a_refusal_keeps_its_reason() {
    let details =
        json!({ "type": "refusal", "category": "cyber", "explanation": "It could do harm." });
    let claude = event(
        json!({ "type": "message_delta", "delta": { "stop_reason": "refusal", "stop_details": details } }),
    );
    let gemini = event(
        json!({ "candidates": [{ "finishReason": "RECITATION", "finishMessage": "It is a quote." }] }),
    );
    for (api, stream, reason) in [
        (Api::Anthropic, claude + &wire::closing(Dialect::Anthropic), "cyber: It could do harm."),
        (Api::Gemini, gemini, "RECITATION: It is a quote."),
        (Api::Chat, wire::stopped(Dialect::OpenAi, &[], "sensitive"), "sensitive"),
    ] {
        let Exit::Failed(failure) = run(api, [events(stream)]).await.0.exit else { panic!() };
        assert_eq!(
            (failure.kind(), failure.to_string()),
            (FailureKind::Refused, format!("the model refused to answer: {reason}"))
        );
    }
}

#[tokio::test]
async fn a_list_passes_a_refusal_on_unless_told_to_keep_it() {
    let first =
        Api::Anthropic.serve(|_| Script::new().say("No").ending(Some(StopReason::Refused))).await;
    let second = scripted(Api::Chat, []).await;
    let list = Fallback::new(Api::Anthropic.client(first.url())).or(Api::Chat.client(second.url()));
    let worlds = [World::new(), World::new()];
    let (outcome, events) = watched(&worlds[0].open(clerk(list.clone())).await).await;
    assert_eq!(
        (&*outcome.text, &*shown(&events), outcome.usage),
        ("Done.", "Done.", Usage::new(20, 10))
    );

    let (outcome, _) = watched(&worlds[1].open(clerk(list.keep_refusals())).await).await;
    assert_eq!(outcome.exit.failure().unwrap().kind(), FailureKind::Refused);
}

#[tokio::test]
async fn what_an_administrator_can_mend_stalls_at_once() {
    let calls = || {
        events(wire::whole(
            Dialect::Anthropic,
            &[wire::call(Dialect::Anthropic, 0, "a", "now", &[])],
        ))
    };
    for (code, error) in [
        (400, json!({ "details": { "error_code": "cmek_key_disabled" } })),
        (
            429,
            json!({ "type": "rate_limit_error", "details": { "error_code": "enforced_spend_limit_reached" } }),
        ),
        (
            429,
            json!({ "details": [{ "violations": [{ "quotaId": "RequestsPerDayPerProject" }] }] }),
        ),
    ] {
        let refusal = status(code, &[], json!({ "error": error }).to_string());
        let (outcome, fake) = run(Api::Anthropic, [calls(), refusal]).await;
        assert!(matches!(outcome.exit, Exit::Stalled(_)) && fake.seen().len() == 2, "{error}");
    }
}

subagent! {
    /// Helps.
    Mute { system: "You help." }
}

agent! { Boss { system: "You lead.", subagents: [Mute] } }

#[tokio::test]
async fn an_empty_reply_is_asked_for_again_and_is_never_a_subagents_answer() {
    let task = r#"{"subagent": "Mute", "prompt": "Help."}"#;
    let said = ["", " ", "", "At last."].map(|text| Script::new().say(text));
    let service =
        scripted(Api::Chat, [Script::new().call("a", "Subagent", &[task])].into_iter().chain(said))
            .await;
    let (world, model) = (World::new(), Api::Chat.client(service.url()));
    let runtime = world.open(zeitlich_tests::builder().agent::<Boss>().model(model)).await;
    let exit = runtime.run::<Boss>(go()).await.unwrap().exit;
    assert!(
        matches!(&exit, Exit::Stalled(why) if why.to_string().contains("empty reply")),
        "{exit}"
    );
    assert_eq!(runtime.resume("r").await.unwrap().outcome().await.unwrap().text, "Done.");
    assert_eq!(zeitlich_tests::result_texts(&runtime, "t").await, ["At last."]);
}
