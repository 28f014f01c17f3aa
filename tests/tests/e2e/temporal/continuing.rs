//! Continue-as-new, with a history limit that is reached every few steps.

use futures_util::future::join_all;
use zeitlich_tests::{result_texts, until};

use super::*;

async fn start() -> (Site, Runtime) {
    let site = Site::new();
    let runtime = site.open(site.builder(), site.settings().history_limit(30)).await;
    (site, runtime)
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn no_call_is_lost_or_repeated() {
    let (site, runtime) = start().await;
    let acts = (0..8).map(|turn| together((0..3).map(|call| echoing(3 * turn + call))));
    let outcome = runtime.run::<Lead>(play("r", acts)).await.unwrap();

    assert_eq!((outcome.exit, site.stage.model.requests()), (Exit::Completed, 9));
    assert_eq!(result_texts(&runtime, "r").await, Vec::from_iter((0..24).map(|it| it.to_string())));
    let histories = site.workflow("r").histories().await;
    assert!(histories.len() > 3 && histories.iter().all(|it| it.events.len() < 60));
    let activities = histories.iter().flat_map(|it| it.activities());
    assert_eq!(activities.filter(|name| name == "CallTool").count(), 24);
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_parent_waits_for_its_children_which_continue_too() {
    let (site, runtime) = start().await;
    let helper = |last| ask("Helper", [mark("a"), last, mark("b")]);
    let calls = together([helper(wait()), helper(ask("Helper", [])), helper(say("early"))]);
    let run = runtime.start::<Lead>(play("r", [calls, echoing("after")])).await.unwrap();
    until(async || result_texts(&runtime, "r").await.len() == 2).await;
    site.stage.gate.open();

    assert_eq!(Alive::listed(&site.lab, &run.outcome().await.unwrap()), Alive::NOTHING);
    assert_eq!(result_texts(&runtime, "r").await, ["done", "done", "early", "after"]);
    assert_eq!(sights_of_children(&runtime, "r").await, ["[] [a]", "[] [a]", "[]"]);
    for workflow in site.children(&runtime).await.into_iter().chain([site.workflow("r")]) {
        assert!(workflow.histories().await.len() > 1);
    }
}

/// The stall comes at each distance from the limit.
#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_stalled_run_sleeps_until_it_is_resumed() {
    let check = async |turns: usize| {
        let (site, runtime) = start().await;
        let acts = (0..turns).map(echoing).chain([Act::Outage]);
        assert_eq!(runtime.run::<Lead>(play("r", acts)).await.unwrap().exit.reason(), "stalled");
        for stalls in 1..=3 {
            let newest = async || site.workflow("r").history().await.summaries().pop();
            until(async || newest().await.is_some_and(|summary| summary == "deadline")).await;
            assert_eq!(site.stage.model.requests(), turns + 3 * stalls, "after {turns} turns");
            if stalls == 3 {
                site.stage.gate.open();
            }
            runtime.resume("r").await.unwrap().outcome().await.unwrap();
        }
        assert_eq!(runtime.run_info("r").await.unwrap().text, "mended");
    };
    join_all((1..=3).map(check)).await;
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_cancel_reaches_a_child_that_has_continued() {
    let check = async |turns| {
        let (site, runtime) = start().await;
        let then = |first: Act, last| vec![first; turns].into_iter().chain([last]);
        let acts = then(echoing(1), ask("Helper", then(mark("a"), wait())));
        runtime.start::<Lead>(play("r", acts)).await.unwrap();
        site.stage.gate.reached_by(1).await;

        let outcome = runtime.cancel("r").await.unwrap();
        assert_eq!(outcome.exit, Exit::Cancelled);
        assert_eq!(Alive::listed(&site.lab, &outcome), Alive::NOTHING);
        for workflow in [site.workflow("r"), site.children(&runtime).await.remove(0)] {
            assert_eq!(workflow.ending().await, "CANCELED");
            assert!(workflow.histories().await.len() > 1);
        }
    };
    join_all((2..=4).map(check)).await;
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_subagents_time_out_counts_across_its_workflows() {
    let (site, runtime) = start().await;
    let endless = ask("Hasty", vec![call("linger", serde_json::json!({})); 100]);
    runtime.run::<Lead>(play("r", [endless])).await.unwrap();

    let result = result_texts(&runtime, "r").await.remove(0);
    assert!(result.starts_with("!the subagent failed: it passed its time-out of 3s"), "{result}");
    let newest = site.children(&runtime).await[0].history().await;
    assert!(newest.start().get("continuedExecutionRunId").is_some());
}
