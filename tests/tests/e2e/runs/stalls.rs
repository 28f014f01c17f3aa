use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;
use zeitlich::testing::{Answer, Clock};
use zeitlich::{Error, EventKind, FailureKind, RunStatus};
use zeitlich_tests::{World, long_wait, outwait, until};

use super::*;

/// Calls `mark`, then fails this often, then answers.
fn failing(times: usize, error: ModelError) -> ScriptedModel {
    let failed = AtomicUsize::new(0);
    ScriptedModel::from_fn(move |request| match request.messages.len() {
        1 => Answer::call("mark", json!({})),
        _ if failed.fetch_add(1, Ordering::Relaxed) < times => {
            Answer::text("Ha").then_fail(error.clone())
        }
        _ => Answer::text("Whole."),
    })
}

#[tokio::test]
async fn a_cut_reply_is_retried_after_the_wait_that_was_asked_for() {
    let cut = error(ModelErrorKind::Transient).with_retry_after(Duration::from_millis(7));
    let world = World::new();
    let runtime = world.open(worker(&failing(2, cut), &Ledger::default())).await;
    let mut run = runtime.start::<Worker>(named("r")).await.unwrap();
    let (mut shown, mut waits) = (String::new(), Vec::new());
    while let Some(event) = run.next_event().await {
        match event.kind {
            EventKind::Text(text) => shown += &text,
            EventKind::DiscardText => shown.clear(),
            EventKind::Retrying { wait, .. } => waits.push(wait.as_millis()),
            _ => {}
        }
    }
    assert_eq!((shown.as_str(), waits), ("Whole.", vec![7, 7]));
    assert_eq!(run.outcome().await.unwrap().turns, 2);
}

#[tokio::test]
async fn what_a_person_can_mend_stalls_the_run_until_it_is_resumed() {
    for (kind, attempts) in [(ModelErrorKind::Transient, 3), (ModelErrorKind::Configuration, 1)] {
        let (world, ledger, model) =
            (World::new(), Ledger::default(), failing(attempts, error(kind)));
        let runtime = world.open(worker(&model, &ledger)).await;
        let exit = runtime.run::<Worker>(named("r")).await.unwrap().exit;
        assert!(
            matches!(&exit, Exit::Stalled(cause) if cause.to_string() == error(kind).to_string())
        );
        assert_eq!(model.requests(), 1 + attempts);
        assert_eq!(runtime.run_info("r").await.unwrap().status, RunStatus::Stopped(exit));
        assert!(matches!(
            runtime.run::<Worker>(named("other")).await,
            Err(Error::ThreadBusy { .. })
        ));

        let later = world.open(worker(&model, &ledger)).await;
        assert_eq!(later.resume("r").await.unwrap().outcome().await.unwrap().text, "Whole.");
        assert_eq!(ledger.lines().len(), 1);
    }
}

#[tokio::test]
async fn an_error_before_the_first_reply_or_beyond_mending_fails_the_run() {
    let at_once = ScriptedModel::new([Answer::error(error(ModelErrorKind::Configuration))]);
    let panics = ScriptedModel::from_fn(|_| panic!("a bug in the model's adapter"));
    let never_fits = ScriptedModel::from_fn(|request| match request.messages.len() {
        1 if !request.tools.is_empty() => Answer::call("mark", json!({})),
        _ => Answer::error(error(ModelErrorKind::ContextOverflow)),
    });
    for (model, kind) in [
        (at_once, FailureKind::Model),
        (panics, FailureKind::Program),
        (failing(1, error(ModelErrorKind::Rejected)), FailureKind::Model),
        (never_fits, FailureKind::ContextOverflow),
    ] {
        let world = World::new();
        let runtime = world.open(worker(&model, &Ledger::default())).await;
        let exit = runtime.run::<Worker>(named("r")).await.unwrap().exit;
        assert!(matches!(&exit, Exit::Failed(failure) if failure.kind() == kind), "{exit:?}");
        assert_eq!(runtime.thread("t").await.unwrap().open_run, None);
    }
}

#[tokio::test]
async fn a_stalled_run_can_be_cancelled() {
    let (world, model) = (World::new(), failing(9, error(ModelErrorKind::Configuration)));
    let runtime = world.open(worker(&model, &Ledger::default())).await;
    runtime.run::<Worker>(named("r")).await.unwrap();
    assert_eq!(runtime.cancel("r").await.unwrap().exit, Exit::Cancelled);
    assert_eq!((model.requests(), runtime.thread("t").await.unwrap().open_run), (2, None));
}

#[tokio::test]
async fn a_stalled_run_ends_at_its_deadline() {
    let (world, model) = (World::new(), failing(9, error(ModelErrorKind::Configuration)));
    let clock = Clock::new();
    let builder = worker(&model, &Ledger::default()).stall_deadline(long_wait()).clock(&clock);
    let runtime = world.open(builder).await;
    assert_eq!(runtime.run::<Worker>(named("r")).await.unwrap().exit.reason(), "stalled");
    outwait(&clock);
    until(async || runtime.run_info("r").await.unwrap().status.name() == "failed").await;
    let exit = runtime.resume("r").await.unwrap().outcome().await.unwrap().exit;
    assert_eq!(exit.failure().unwrap().kind(), FailureKind::Timeout);
    assert!(exit.to_string().contains("a Configuration error"));
    assert_eq!(model.requests(), 2);
}
