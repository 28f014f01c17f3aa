use std::time::Duration;

use zeitlich::{RunFilter, RunStatus};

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
