use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use zeitlich::message::Message;
use zeitlich::model::{ModelError, ModelErrorKind, Request};
use zeitlich::testing::{Answer, ScriptedModel};
use zeitlich::{FailureKind, RunFilter, RunStatus};

use super::*;

/// Takes a while.
#[tool]
async fn dawdle() {
    tokio::time::sleep(Duration::from_millis(200)).await;
}

subagent! {
    /// Passes work on.
    Relay { system: "", tools: [create, dawdle], subagents: [Relay] }
}

subagent! {
    /// Has little to spend.
    Frugal { system: "", tools: [create], budget: Budget::new().tokens(30) }
}

agent! { Spender { system: "", tools: [create], subagents: [Relay, Frugal], budget: Budget::new().tokens(100) } }

fn endless(act: Act) -> Vec<Act> {
    vec![act; 30]
}

#[tokio::test]
async fn one_budget_stops_a_run_its_child_and_its_grandchild() {
    let set = Set::new();
    let runtime = set.open::<Spender>().await;
    let outcome = runtime
        .run::<Spender>(play("r", [ask("Relay", [ask("Relay", endless(with("create", "x")))])]))
        .await
        .unwrap();
    assert_eq!(
        (&outcome.exit, outcome.usage.total_tokens(), set.stage.model.requests()),
        (&Exit::Budget, 105, 7)
    );
    let child = runtime.runs(RunFilter::new().children_of("r")).await.unwrap().remove(0);
    let grandchild =
        runtime.runs(RunFilter::new().children_of(&child.run_id)).await.unwrap().remove(0);
    assert_eq!(
        [child.status, grandchild.status],
        [Exit::Budget, Exit::Budget].map(RunStatus::Stopped)
    );
}

#[tokio::test]
async fn parallel_subagents_share_a_budget_and_one_of_their_own_spares_the_parent() {
    let set = Set::new();
    let runtime = set.open::<Spender>().await;
    let three = together(vec![ask("Relay", endless(with("create", "x"))); 3]);
    let outcome = runtime.run::<Spender>(play("shared", [three])).await.unwrap();
    assert!((105..=135).contains(&outcome.usage.total_tokens()), "{outcome:?}");

    let outcome = runtime
        .run::<Spender>(play("own", [ask("Frugal", endless(with("create", "x")))]))
        .await
        .unwrap();
    assert_eq!((outcome.exit, outcome.usage.total_tokens()), (Exit::Completed, 60));
}

#[tokio::test]
async fn a_request_can_set_a_budget_of_time() {
    let set = Set::new();
    let runtime = set.open::<Spender>().await;
    let request = play("r", [ask("Relay", endless(bare("dawdle")))])
        .budget(Budget::new().time(Duration::from_millis(390)));
    assert_eq!(runtime.run::<Spender>(request).await.unwrap().exit, Exit::Budget);
    assert!(set.stage.model.requests() <= 3);
}

/// The same agent with each number of messages to keep.
struct Keeping<const N: usize>;

agent! { Plain { system: "Work.", tools: [create] } }

impl<const N: usize> zeitlich::agent::DeclaredAgent for Keeping<N> {
    const OUTLINE: zeitlich::__private::Outline = Plain::OUTLINE;
    const SUBAGENTS: &'static [zeitlich::__private::SubagentEntry] = &[];

    fn definition() -> zeitlich::__private::Definition {
        zeitlich::__private::Definition::of::<Self>()
            .system("Work.")
            .compaction(Compaction::past_tokens(250).keep(N))
    }
}

impl<const N: usize> zeitlich::agent::Agent for Keeping<N> {
    type Output = String;
}

fn three_calls() -> Answer {
    let name = json!({"name": "n".repeat(60)});
    Answer::call("create", name.clone()).and_call("create", name.clone()).and_call("create", name)
}

fn summarising(summary: impl Fn(Request<'_>) -> Answer + Send + Sync + 'static) -> ScriptedModel {
    ScriptedModel::from_fn(
        move |request| if request.system == "Work." { three_calls() } else { summary(request) },
    )
}

async fn compacts<const N: usize>() {
    let (set, model) = (Set::new(), summarising(|_| Answer::text("the gist")));
    let runtime =
        set.stage.world.open(set.builder().agent::<Keeping<N>>().model(model.clone())).await;
    let outcome =
        runtime.run::<Keeping<N>>(RunRequest::new("Go.").thread("t").max_turns(6)).await.unwrap();
    assert_eq!(
        (outcome.exit, outcome.usage.output_tokens),
        (Exit::MaxTurns, 5 * model.requests() as u64)
    );
    let seen = model.last_messages();
    assert!(
        seen[0].text().ends_with("the gist") && seen.len() > N && seen.len() < 14,
        "keep {N}: {}",
        seen.len()
    );
    assert_eq!(runtime.thread("t").await.unwrap().messages.len(), 1 + 6 * 4);

    // A fork from before the summary does not get it.
    runtime
        .run::<Keeping<N>>(RunRequest::new("Other.").fork_thread_at("t", 5).max_turns(1))
        .await
        .unwrap();
    assert_eq!(model.last_messages()[0].text(), "Go.");
}

#[tokio::test]
async fn compaction_never_parts_a_call_from_its_result() {
    tokio::join!(compacts::<1>(), compacts::<2>(), compacts::<3>(), compacts::<4>());
    tokio::join!(compacts::<5>(), compacts::<6>(), compacts::<7>(), compacts::<8>());
}

async fn crashes_in_the_summary<const N: usize>() {
    let (set, asked) = (Set::new(), Arc::new(AtomicBool::new(false)));
    let was_asked = Arc::clone(&asked);
    let model = summarising(move |_| match was_asked.swap(true, Ordering::SeqCst) {
        false => Answer::text("never").delay(Duration::from_secs(3600)),
        true => Answer::text("the gist"),
    });
    let builder = set.builder().agent::<Keeping<N>>().model(model);
    let request = RunRequest::new("Go.").id("r").max_turns(5);
    set.stage
        .world
        .crash::<Keeping<N>>(builder.clone(), request, async || asked.load(Ordering::SeqCst))
        .await;
    assert_eq!(rest(set.stage.world.open(builder).await.resume("r")).await.exit, Exit::MaxTurns);
    assert_eq!(set.ledger.lines().len(), 15, "keep {N}");
}

#[tokio::test]
async fn a_crash_during_the_summary_loses_no_turn() {
    use crashes_in_the_summary as crash;
    tokio::join!(crash::<1>(), crash::<2>(), crash::<3>(), crash::<4>());
    tokio::join!(crash::<5>(), crash::<6>(), crash::<7>(), crash::<8>());
}

#[tokio::test]
async fn a_thread_that_overflows_is_compacted_until_nothing_more_can_go() {
    for (room, exit) in [(9, None), (3, Some(FailureKind::ContextOverflow))] {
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
            (exit, if room == 9 { 7 } else { 1 })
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
    use zeitlich::message::Part;
    use zeitlich::model::{Reply, StopReason};

    let cut = |_: Request<'_>| {
        Reply::new(vec![Part::Text("the gi".into())], StopReason::TokenLimit, Default::default())
            .into()
    };
    let (set, model) = (Set::new(), summarising(cut));
    let builder =
        set.builder().agent::<Keeping<2>>().hooks::<Keeping<2>>(Redactor).model(model.clone());
    let outcome = set.stage.world.open(builder).await.run::<Keeping<2>>("secret").await.unwrap();
    assert_eq!(outcome.exit.reason(), "stalled");
    assert!(model.last_messages()[0].text().starts_with("User: redacted\n"));
}

#[tokio::test]
async fn a_summary_that_stops_at_the_token_limit_is_continued() {
    use zeitlich::message::Part;
    use zeitlich::model::{Reply, StopReason};

    let model = summarising(|request| match request.messages.len() {
        1 => {
            let parts = vec![Part::Text("the gi".into())];
            Reply::new(parts, StopReason::TokenLimit, zeitlich::Usage::new(10, 5)).into()
        }
        _ => Answer::text("st"),
    });
    let set = Set::new();
    let builder = set.builder().agent::<Keeping<2>>().model(model.clone());
    let runtime = set.stage.world.open(builder).await;
    let outcome = runtime.run::<Keeping<2>>(RunRequest::new("Go.").max_turns(6)).await.unwrap();
    assert_eq!(outcome.exit, Exit::MaxTurns);
    assert_eq!(outcome.usage.output_tokens, 5 * model.requests() as u64);
    assert!(model.last_messages()[0].text().ends_with("the gist"));
}
