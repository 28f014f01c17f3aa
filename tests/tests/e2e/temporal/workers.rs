//! Step limits, queues, and workers that come and go.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;
use zeitlich::testing::{Answer, ScriptedModel};
use zeitlich::{Error, Redis, RunStatus, StepLimits};
use zeitlich_tests::{result_texts, server};

use super::server::text;
use super::*;

/// Says nothing for five seconds.
#[tool]
async fn brood(calls: &Resource<Arc<AtomicUsize>>) -> usize {
    let call = calls.fetch_add(1, Ordering::SeqCst) + 1;
    tokio::time::sleep(Duration::from_secs(5)).await;
    call
}

agent! { Brooder { system: "", tools: [brood] } }

fn limits(heartbeat: u64, attempts: u32) -> StepLimits {
    StepLimits::new().heartbeat(Duration::from_secs(heartbeat)).attempts(attempts)
}

/// Each activity but the first, with its heartbeat time-out and its attempts.
async fn limits_in(workflow: &Workflow) -> Vec<String> {
    let history = workflow.history().await;
    let scheduled = history.all("activityTaskScheduled").into_iter().skip(1);
    let describe = |it: &serde_json::Value| {
        let [name, heartbeat] = [&it["activityType"]["name"], &it["heartbeatTimeout"]].map(text);
        format!("{name} {heartbeat} {}", it["retryPolicy"]["maximumAttempts"])
    };
    scheduled.map(describe).collect()
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_tools_limits_come_before_its_agents_and_those_before_the_rest() {
    let site = Site::new();
    let settings = site.settings().step_limits(limits(7, 2)).agent_limits::<Helper>(limits(8, 3));
    let runtime = site.open(site.builder(), settings.tool_limits("leave_mark", limits(9, 4))).await;
    runtime.run::<Lead>(play("r", [echoing(1), ask("Helper", [mark("a")])])).await.unwrap();

    assert_eq!(limits_in(&site.workflow("r")).await[..2], ["CallModel 7s 2", "CallTool 7s 2"]);
    assert_eq!(
        limits_in(&site.children(&runtime).await[0]).await[..3],
        ["labHelperCreateSandbox 8s 3", "CallModel 8s 3", "CallTool 9s 4"]
    );
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn limits_for_an_unknown_tool_are_refused() {
    let site = Site::new();
    let refusal = site.builder().temporal(site.settings().tool_limits("ecco", limits(9, 4))).await;
    assert!(matches!(refusal, Err(Error::Setup(why)) if why.contains("`ecco`")));
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_step_whose_attempts_time_out_stalls_the_run() {
    let site = Site::new();
    let slow = Answer::text("Late.").delay(Duration::from_secs(3600));
    let model = ScriptedModel::new([Answer::call("echo", json!({"text": "a"})), slow]);
    let settings = site.settings().step_limits(limits(5, 2).timeout(Duration::from_secs(1)));
    let hasty = site.open(site.builder().model(model.clone()), settings).await;
    let exit = hasty.run::<Lead>(play("r", [echoing("a")])).await.unwrap().exit;

    assert!(
        matches!(&exit, Exit::Stalled(why) if why.to_string().contains("time-out of 1s")),
        "{exit}"
    );
    assert_eq!(model.requests(), 1 + 2);
    hasty.shut_down().await;
    let resumed = site.worker().await.resume("r").await.unwrap();
    assert_eq!(resumed.outcome().await.unwrap().text, "done");
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_silent_tool_is_not_taken_for_dead() {
    let (site, calls) = (Site::new(), Arc::new(AtomicUsize::new(0)));
    let builder = site.builder().agent::<Brooder>().resource(Arc::clone(&calls));
    let open = || site.open(builder.clone(), site.settings().step_limits(limits(3, 10)));
    let (one, _other) = (open().await, open().await);
    one.run::<Brooder>(play("r", [call("brood", json!({}))])).await.unwrap();

    assert_eq!(result_texts(&one, "r").await, ["1"]);
    assert_eq!(calls.load(Ordering::SeqCst), 1);
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_subagent_works_on_its_own_queue_once_that_has_the_same_redis() {
    let site = Site::new();
    let queue = format!("{}-helpers", site.stage.world.name);
    let runtime = site.open(site.builder(), site.settings().subagent_queue::<Helper>(&queue)).await;
    let helpers = site.builder().model(ScriptedModel::new([Answer::text("From afar.")]));
    let elsewhere =
        Temporal::new(Redis::new(server("REDIS")).prefix(&queue)).address(server("TEMPORAL"));
    let mistaken = site.open(helpers.clone(), elsewhere.task_queue(&queue)).await;

    let exit = runtime.run::<Lead>(play("r", [ask("Helper", [])])).await.unwrap().exit;
    assert!(
        matches!(&exit, Exit::Stalled(why) if why.to_string().contains("store has no run")),
        "{exit}"
    );
    mistaken.shut_down().await;

    let _worker = site.open(helpers, site.settings().task_queue(&queue)).await;
    runtime.resume("r").await.unwrap().outcome().await.unwrap();
    assert_eq!(result_texts(&runtime, "r").await, ["From afar."]);
    assert_eq!(site.children(&runtime).await[0].info().await["taskQueue"], queue);
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_worker_that_shuts_down_finishes_its_step_and_leaves_the_rest() {
    let site = Site::new();
    let (client, leaving) = (site.client().await, site.worker().await);
    let run = client.start::<Lead>(play("r", [wait(), echoing("later")])).await.unwrap();
    site.stage.gate.reached_by(1).await;

    let mut shut_down = pin!(leaving.clone().shut_down());
    assert!(tokio::time::timeout(Duration::from_secs(1), &mut shut_down).await.is_err());
    site.stage.gate.open();
    shut_down.await;
    assert_eq!(result_texts(&client, "r").await, ["passed"]);
    assert_eq!(client.run_info("r").await.unwrap().status, RunStatus::Running);
    assert!(futures_util::FutureExt::now_or_never(leaving.worker_failure()).is_none());

    let _next = site.worker().await;
    assert_eq!(run.outcome().await.unwrap().exit, Exit::Completed);
    assert_eq!((site.stage.gate.arrivals(), site.stage.model.requests()), (1, 3));
}

/// The SDK gives up after polling in vain for a minute.
#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_worker_that_the_server_turns_away_says_so() {
    let site = Site::new();
    let runtime = site.open(site.builder(), site.settings().task_queue("q".repeat(2000))).await;

    let error = runtime.worker_failure().await.to_string();
    assert!(error.contains("worker has stopped") && error.contains("length"), "{error}");
}
