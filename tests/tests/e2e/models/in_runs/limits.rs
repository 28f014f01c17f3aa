//! The limit on a model's requests.

use std::sync::atomic::AtomicUsize;

use futures_util::future::join_all;
use tokio::time::Instant;
use zeitlich::Usage;
use zeitlich::message::{Message, Part};
use zeitlich::model::{ModelError, ModelErrorKind, Reply, Request, StopReason};
use zeitlich::testing::{Answer, ScriptedModel};
use zeitlich_tests::{on_temporal, until};

use super::*;
use crate::models::client::{Client, set};

/// A service that refuses requests beyond its capacity.
#[derive(Default)]
struct Crowded {
    working: AtomicUsize,
    most: AtomicUsize,
    refused: AtomicUsize,
    closed_until: Option<Instant>,
}

const CAPACITY: usize = 8;

impl Model for Crowded {
    fn name(&self) -> &str {
        "crowded"
    }

    async fn reply(&self, _: Request<'_>) -> Result<Reply, ModelError> {
        let working = self.working.fetch_add(1, Ordering::SeqCst) + 1;
        self.most.fetch_max(working, Ordering::SeqCst);
        tokio::time::sleep(Duration::from_millis(10)).await;
        self.working.fetch_sub(1, Ordering::SeqCst);
        let wait = self.closed_until.map_or(Duration::ZERO, |end| end - Instant::now());
        if working > CAPACITY || !wait.is_zero() {
            self.refused.fetch_add(1, Ordering::SeqCst);
            return Err(ModelError::new(ModelErrorKind::Transient, "429").with_retry_after(wait));
        }
        Ok(Reply::new(vec![Part::Text("Done.".into())], StopReason::Finished, Usage::default()))
    }
}

#[tokio::test]
async fn a_thousand_runs_get_no_429() {
    let (world, service) = (World::new(), Arc::new(Crowded::default()));
    let runtime = world.open(clerk(Limited::new(Arc::clone(&service), CAPACITY))).await;
    let runs = (0..if on_temporal() { 30 } else { 1000 }).map(|_| runtime.run::<Clerk>("Go."));
    assert!(join_all(runs).await.into_iter().all(|it| it.unwrap().exit == Exit::Completed));
    assert_eq!(service.refused.load(Ordering::SeqCst), 0);
    assert!(on_temporal() || service.most.load(Ordering::SeqCst) == CAPACITY);
}

#[tokio::test(start_paused = true)]
async fn the_queue_waits_out_a_rate_limit_that_the_first_requests_met() {
    let closed_until = Some(Instant::now() + Duration::from_secs(30));
    let service = Arc::new(Crowded { closed_until, ..Crowded::default() });
    let (model, thread) = (Limited::new(Arc::clone(&service), CAPACITY), [Message::user("Hi")]);
    let replies = join_all((0..1000).map(|_| model.reply(Request::new("", &thread, &[])))).await;
    assert_eq!(replies.iter().filter(|it| it.is_err()).count(), CAPACITY);
}

#[tokio::test]
async fn waiting_for_a_turn_is_no_stall_and_can_be_cancelled() {
    let (world, service) = (World::new(), scripted(Api::Chat, []).await);
    let client = set!(Api::Chat.client(service.url()), idle_timeout(Duration::from_secs(1)));
    let model = Limited::new(client, 1);
    let runtime = world.open(clerk(model.clone())).await;

    // A request that is polled once and then left keeps its place.
    let thread = [Message::user("Hi")];
    let mut holder = Box::pin(model.reply(Request::new("", &thread, &[])));
    assert!(futures_util::FutureExt::now_or_never(&mut holder).is_none());
    runtime.start::<Clerk>(RunRequest::new("Go.").id("cancelled")).await.unwrap();
    let outwait = async {
        // Longer than a stream of keep-alives may last, and than a worker may be silent.
        tokio::time::sleep(Duration::from_millis(3500)).await;
        assert_eq!(runtime.cancel("cancelled").await.unwrap().exit, Exit::Cancelled);
        until(async || runtime.run_info("r").await.is_ok()).await;
        assert!(service.take_requests().iter().all(|it| !it.body.contains("Go.")));
        drop(holder);
    };
    let ((outcome, events), ()) = tokio::join!(watched(&runtime), outwait);
    assert_eq!((outcome.exit, service.take_requests().len()), (Exit::Completed, 1));
    assert!(!events.iter().any(|it| matches!(it, EventKind::Retrying { .. })));
}

#[tokio::test(start_paused = true)]
async fn a_queue_moves_on_to_the_next_model_rather_than_wait_out_a_rate_limit() {
    let closed_until = Some(Instant::now() + Duration::from_secs(100));
    let first = Arc::new(Crowded { closed_until, ..Crowded::default() });
    let list = Fallback::new(Limited::new(Arc::clone(&first), CAPACITY))
        .or(Limited::new(Crowded::default(), CAPACITY));
    let thread = [Message::user("Hi")];
    let replies = join_all((0..1000).map(|_| list.reply(Request::new("", &thread, &[])))).await;
    assert!(replies.iter().all(Result::is_ok) && Some(Instant::now()) < closed_until);
    assert_eq!(first.refused.load(Ordering::SeqCst), CAPACITY);
}

#[tokio::test]
async fn waiting_for_a_turn_spends_neither_the_budget_nor_an_attempt() {
    const ALLOWED: Duration = Duration::from_secs(3);
    let world = World::new();
    let model =
        ScriptedModel::new([Answer::call("now", serde_json::json!({})), Answer::text("Done.")]);
    let model = Limited::new(Slow(model), 1);
    let runtime = match on_temporal() {
        #[cfg(feature = "temporal")]
        true => {
            let limits = zeitlich::StepLimits::new().timeout(ALLOWED).attempts(1);
            let runtime = clerk(model.clone()).temporal(world.temporal().step_limits(limits));
            runtime.await.unwrap().namespace(&world.name)
        }
        _ => world.open(clerk(model.clone())).await,
    };

    let thread = [Message::user("Hi")];
    let mut holder = Box::pin(model.reply(Request::new("", &thread, &[])));
    assert!(futures_util::FutureExt::now_or_never(&mut holder).is_none());
    let handle = runtime.start::<Clerk>(go().budget(Budget::new().time(ALLOWED))).await.unwrap();
    tokio::time::sleep(2 * ALLOWED).await;
    drop(holder);
    assert_eq!(handle.outcome().await.unwrap().exit, Exit::Completed);
}

/// Gives no reply at the first poll.
#[derive(Clone)]
struct Slow(ScriptedModel);

impl Model for Slow {
    fn name(&self) -> &str {
        self.0.name()
    }

    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        tokio::task::yield_now().await;
        self.0.reply(request).await
    }
}
