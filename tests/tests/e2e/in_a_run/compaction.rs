//! Summaries in place of a thread's older messages.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use zeitlich::agent::Agent;
use zeitlich::message::{Content, Document, Message, Part};
use zeitlich::model::{ModelError, ModelErrorKind, Reply, Request, StopReason};
use zeitlich::testing::{Answer, ScriptedModel};
use zeitlich::{FailureKind, Usage};

use super::*;

agent! { Plain { system: "Work.", tools: [create] } }

/// Declares the same agent with each number of messages to keep.
macro_rules! keeping {
    ($($agent:ident $keep:literal)*) => {$(
        agent! {
            $agent { system: "Work.", tools: [create], compaction: Compaction::past_tokens(250).keep($keep) }
        }
    )*};
}

keeping!(Keeps1 1 Keeps2 2 Keeps3 3 Keeps4 4 Keeps5 5 Keeps6 6 Keeps7 7 Keeps8 8 Keeps12 12);

/// One turn of about 100 tokens, in four messages.
fn three_calls() -> Answer {
    let name = json!({"name": "n".repeat(60)});
    Answer::call("create", name.clone()).and_call("create", name.clone()).and_call("create", name)
}

fn summarising(summary: impl Fn(Request<'_>) -> Answer + Send + Sync + 'static) -> ScriptedModel {
    ScriptedModel::from_fn(
        move |request| if request.system == "Work." { three_calls() } else { summary(request) },
    )
}

async fn compacts<A: Agent>(keep: usize) {
    let (set, model) = (Set::new(), summarising(|_| Answer::text("the gist")));
    let runtime = set.stage.world.open(set.builder().agent::<A>().model(model.clone())).await;
    let outcome = runtime.run::<A>(RunRequest::new("Go.").thread("t").max_turns(6)).await.unwrap();
    assert_eq!(
        (outcome.exit, outcome.usage.output_tokens),
        (Exit::MaxTurns, 5 * model.requests() as u64)
    );
    let seen = model.last_messages();
    assert!(
        seen[0].text().ends_with("the gist") && seen.len() > keep && seen.len() < 14,
        "keep {keep}: {}",
        seen.len()
    );
    assert_eq!(runtime.thread("t").await.unwrap().messages.len(), 1 + 6 * 4);

    // A fork from before the summary does not get it.
    runtime.run::<A>(RunRequest::new("Other.").fork_thread_at("t", 5).max_turns(1)).await.unwrap();
    assert_eq!(model.last_messages()[0].text(), "Go.");
}

#[tokio::test]
async fn compaction_never_parts_a_call_from_its_result() {
    tokio::join!(
        compacts::<Keeps1>(1),
        compacts::<Keeps2>(2),
        compacts::<Keeps3>(3),
        compacts::<Keeps4>(4)
    );
    tokio::join!(
        compacts::<Keeps5>(5),
        compacts::<Keeps6>(6),
        compacts::<Keeps7>(7),
        compacts::<Keeps8>(8)
    );
}

async fn crashes_in_the_summary<A: Agent>(keep: usize) {
    let (set, asked) = (Set::new(), Arc::new(AtomicBool::new(false)));
    let was_asked = Arc::clone(&asked);
    let model = summarising(move |_| match was_asked.swap(true, Ordering::SeqCst) {
        false => Answer::text("never").delay(Duration::from_secs(3600)),
        true => Answer::text("the gist"),
    });
    let builder = set.builder().agent::<A>().model(model);
    let request = RunRequest::new("Go.").id("r").max_turns(5);
    set.stage
        .world
        .crash::<A>(builder.clone(), request, async || asked.load(Ordering::SeqCst))
        .await;
    assert_eq!(rest(set.stage.world.open(builder).await.resume("r")).await.exit, Exit::MaxTurns);
    assert_eq!(set.ledger.lines().len(), 15, "keep {keep}");
}

#[tokio::test]
async fn a_crash_during_the_summary_loses_no_turn() {
    use crashes_in_the_summary as crash;
    tokio::join!(crash::<Keeps1>(1), crash::<Keeps2>(2), crash::<Keeps3>(3), crash::<Keeps4>(4));
    tokio::join!(crash::<Keeps5>(5), crash::<Keeps6>(6), crash::<Keeps7>(7), crash::<Keeps8>(8));
}

#[tokio::test]
async fn a_thread_that_overflows_is_compacted_until_nothing_more_can_go() {
    for (room, exit) in [(9, None), (3, None), (0, Some(FailureKind::ContextOverflow))] {
        let model = ScriptedModel::from_fn(move |request| match request.messages {
            [Message::User(_)] if request.tools.is_empty() => Answer::text("the gist"),
            messages if messages.len() > room => {
                Answer::error(ModelError::new(ModelErrorKind::ContextOverflow, "too long"))
            }
            _ => three_calls(),
        });
        let set = Set::new();
        let runtime = set.stage.world.open(set.builder().agent::<Plain>().model(model)).await;
        let outcome = runtime.run::<Plain>(RunRequest::new("Go.").max_turns(7)).await.unwrap();
        assert_eq!(
            (outcome.exit.failure().map(|it| it.kind()), outcome.turns),
            (exit, if room > 0 { 7 } else { 0 })
        );
    }
}

struct Redactor;

impl Hooks for Redactor {
    async fn before_request(
        &self,
        draft: &mut zeitlich::hook::Draft<'_>,
        _: &CallContext,
    ) -> HookResult {
        draft.messages.to_mut()[0] = Message::user("redacted");
        Ok(())
    }
}

#[tokio::test]
async fn a_summary_goes_through_the_hooks_and_counts_only_if_it_is_whole() {
    let cut = |_: Request<'_>| {
        Reply::new(vec![Part::Text("the gi".into())], StopReason::TokenLimit, Default::default())
            .into()
    };
    let (set, model) = (Set::new(), summarising(cut));
    let builder = set.builder().agent::<Keeps2>().hooks::<Keeps2>(Redactor).model(model.clone());
    let outcome = set.stage.world.open(builder).await.run::<Keeps2>("secret").await.unwrap();
    assert_eq!(outcome.exit.reason(), "stalled");
    assert!(model.last_messages()[0].text().starts_with("User: redacted\n"));
}

#[tokio::test]
async fn a_summary_that_stops_at_the_token_limit_is_continued() {
    let model = summarising(|request| match request.messages.len() {
        1 => {
            let parts = vec![Part::Text("the gi".into())];
            Reply::new(parts, StopReason::TokenLimit, Usage::new(10, 5)).into()
        }
        _ => Answer::text("st"),
    });
    let set = Set::new();
    let builder = set.builder().agent::<Keeps2>().model(model.clone());
    let runtime = set.stage.world.open(builder).await;
    let outcome = runtime.run::<Keeps2>(RunRequest::new("Go.").max_turns(6)).await.unwrap();
    assert_eq!(outcome.exit, Exit::MaxTurns);
    assert_eq!(outcome.usage.output_tokens, 5 * model.requests() as u64);
    assert!(model.last_messages()[0].text().ends_with("the gist"));
}

/// Three turns stay, which alone pass the threshold.
#[tokio::test]
async fn a_summary_that_cannot_reach_the_threshold_is_not_paid_for_on_every_turn() {
    let (set, model) = (Set::new(), summarising(|_| Answer::text("the gist")));
    let builder = set.builder().agent::<Keeps12>().model(model.clone());
    let runtime = set.stage.world.open(builder).await;
    let outcome = runtime.run::<Keeps12>(RunRequest::new("Go.").max_turns(20)).await.unwrap();

    assert_eq!((outcome.exit, outcome.turns), (Exit::MaxTurns, 20));
    assert_eq!(model.requests() - 20, 2, "one summary for each six or seven turns");
    assert!(model.last_messages()[0].text().ends_with("the gist"));
}

/// The summary's first piece stops at the token limit. The next fails with `error`, or is cut too.
async fn charges_a_failed_summary(error: Option<ModelErrorKind>, exit: &str) {
    let billed = Arc::new(AtomicU64::new(0));
    let bill = Arc::clone(&billed);
    let model = summarising(move |request| match error {
        Some(kind) if request.messages.len() > 1 => Answer::error(ModelError::new(kind, "no")),
        _ => {
            bill.fetch_add(1000, Ordering::SeqCst);
            let parts = vec![Part::Text("and ".into())];
            Reply::new(parts, StopReason::TokenLimit, Usage::new(900, 100)).into()
        }
    });
    let set = Set::new();
    let runtime = set.stage.world.open(set.builder().agent::<Keeps2>().model(model)).await;
    let request = RunRequest::new("Go.").id("r").budget(Budget::new().tokens(1000));
    let outcome = runtime.run::<Keeps2>(request).await.unwrap();

    assert_eq!(outcome.exit.reason(), exit);
    let for_turns = 15 * u64::from(outcome.turns);
    assert_eq!(outcome.usage.total_tokens(), for_turns + billed.load(Ordering::SeqCst));
    if exit == "stalled" {
        assert_eq!(rest(runtime.resume("r")).await.exit, Exit::Budget);
    }
}

#[tokio::test]
async fn a_summary_that_is_cut_off_or_fails_halfway_is_charged() {
    charges_a_failed_summary(None, "stalled").await;
    charges_a_failed_summary(Some(ModelErrorKind::Transient), "stalled").await;
    charges_a_failed_summary(Some(ModelErrorKind::Rejected), "failed").await;
}

fn attaching(names: &[&str]) -> RunRequest {
    let request = RunRequest::new("Go.").thread("t").max_turns(6);
    names.iter().fold(request, |request, name| request.document(Document::text(*name, "text")))
}

fn documents(messages: &[Message]) -> Vec<&str> {
    let content = messages.iter().flat_map(|message| match message {
        Message::User(prompt) => &prompt.content[..],
        _ => &[],
    });
    let names = content.filter_map(|piece| match piece {
        Content::Document(document) => Some(document.name()),
        _ => None,
    });
    names.collect()
}

#[tokio::test]
async fn what_prompts_attached_stays_beside_the_summary_up_to_a_limit() {
    let (set, model) = (Set::new(), summarising(|_| Answer::text("the gist")));
    let runtime = set.stage.world.open(set.builder().agent::<Keeps2>().model(model.clone())).await;
    runtime.run::<Keeps2>(attaching(&["order"])).await.unwrap();
    runtime.run::<Keeps2>(attaching(&["invoice"])).await.unwrap();
    assert_eq!(documents(&model.last_messages()[..1]), ["order", "invoice"]);

    runtime.run::<Keeps2>(attaching(&["page"; 21])).await.unwrap();
    let seen = model.last_messages();
    assert_eq!(documents(&seen[..1]), ["page"; 21]);
    assert!(seen[0].text().contains(r#"the document "invoice", the document "order""#));
}

#[tokio::test]
async fn attachments_go_last_when_nothing_else_makes_room_and_do_not_come_back() {
    let size = |messages: &[Message]| {
        let has_summary = messages[0].text().contains("the gist");
        messages.len() + usize::from(has_summary) + 3 * documents(messages).len()
    };
    let model = ScriptedModel::from_fn(move |request| match request.messages {
        _ if request.system != "Work." => Answer::text("the gist"),
        messages if size(messages) > 17 => {
            Answer::error(ModelError::new(ModelErrorKind::ContextOverflow, "too long"))
        }
        _ => three_calls(),
    });
    let set = Set::new();
    let runtime = set.stage.world.open(set.builder().agent::<Plain>().model(model.clone())).await;
    let outcome = runtime.run::<Plain>(attaching(&["a", "b", "c", "d"])).await.unwrap();
    assert_eq!(outcome.exit, Exit::MaxTurns);
    let seen = model.last_messages();
    assert_eq!(documents(&seen), ["c", "d"]);
    assert!(seen[0].text().contains("2 of the user's attachments are left out"));
}
