//! Sleeps, later starts and schedules.

use std::time::SystemTime;

use zeitlich::testing::Clock;
use zeitlich::{PendingKind, RunFilter};
use zeitlich_tests::{on_temporal, until};

use super::*;
use crate::stage::{play, say};

#[workflow]
async fn reminder(flow: &Flow) -> Result<Receipt, FlowError> {
    flow.sleep("wait", DAY * 3).await?;
    flow.call("pay", pay::with(1)).await
}

#[tokio::test]
async fn a_sleep_shows_its_end_takes_no_decision_and_outlasts_its_process() {
    let (desk, clock) = (Desk::new(), Clock::new());
    let open =
        async || desk.stage.world.open(desk.builder().workflow::<reminder>().clock(&clock)).await;
    let runtime = open().await;
    let outcome = runtime.run::<reminder>(reminder::request().id("r")).await.unwrap();
    let item = &outcome.pending[0];
    assert_eq!(
        (&outcome.exit, item.kind, &*item.tool),
        (&Exit::Sleeping, PendingKind::Sleep, "wait")
    );
    assert!((clock.now() + DAY * 2..=clock.now() + DAY * 3).contains(&item.deadline.unwrap()));
    refusal(runtime.deny("r", &item.id, "").await, RequestErrorKind::WrongDecision);
    runtime.shut_down().await;

    clock.advance(DAY * 2);
    let runtime = open().await;
    assert_eq!(runtime.resume("r").await.unwrap().outcome().await.unwrap().exit, Exit::Sleeping);
    clock.advance(DAY);
    // Temporal's own timer does not follow this clock.
    if on_temporal() {
        runtime.resume("r").await.unwrap();
    }
    until(async || desk.log.lines() == ["pay 1"]).await;
}

#[tokio::test]
async fn an_agents_run_starts_later_or_is_withdrawn() {
    let desk = Desk::new();
    let runtime = desk.open::<Player>().await;
    let far = play("far", [say("far")]).at(SystemTime::now() + DAY);
    assert_eq!(runtime.run::<Player>(far.clone()).await.unwrap().exit, Exit::Sleeping);
    assert_eq!(runtime.run::<Player>(far.clone()).await.unwrap().exit, Exit::Sleeping);
    assert_has(
        &refusal(runtime.run::<Player>(far.after(DAY)).await, RequestErrorKind::RunIdTaken),
        "`start`",
    );
    assert!(matches!(runtime.send("far", "Now!").await, Err(Error::ThreadBusy { .. })));
    assert_eq!(runtime.cancel("far").await.unwrap().exit, Exit::Cancelled);
    assert!(
        desk.stage.model.requests() == 0
            && runtime.thread("far").await.unwrap().messages.is_empty()
    );

    let began = SystemTime::now();
    let soon =
        runtime.start::<Player>(play("soon", [say("soon")]).after(MOMENT * 4)).await.unwrap();
    assert_eq!(soon.end().await.unwrap().into_output().unwrap(), "soon");
    assert!(began.elapsed().unwrap() >= MOMENT * 4);
    let past = play("past", [say("past")]).at(SystemTime::UNIX_EPOCH);
    assert_eq!(runtime.run::<Player>(past).await.unwrap().text, "past");
}

#[workflow]
async fn rent(flow: &Flow) -> Result<Receipt, FlowError> {
    flow.call("pay", pay::with(900)).await
}

#[tokio::test]
async fn two_processes_start_one_run_for_each_tick_and_make_up_for_one() {
    // Noon on 26 March 2027, two days before Berlin's clocks skip the hour from two to three.
    let (desk, clock) = (
        Desk::new(),
        Clock::starting_at(SystemTime::UNIX_EPOCH + Duration::from_secs(1_806_062_400)),
    );
    let namespace = format!("tenant{}", fastrand::u64(..));
    let schedule = Schedule::new("rent", "30 2 * * *", "Europe/Berlin").namespace(&namespace);
    let builder = desk.builder().clock(&clock).schedule::<rent>(schedule, rent::request());
    let runtimes =
        [desk.stage.world.open(builder.clone()).await, desk.stage.world.open(builder).await];
    let runtime = runtimes[0].any_namespace(&namespace);
    let runs = async || runtime.runs(RunFilter::new()).await.unwrap();
    // Nothing shows that a schedule has been seen for the first time.
    tokio::time::sleep(Duration::from_secs(1)).await;
    for (done, days) in [(1, 1), (2, 1), (3, 10)] {
        clock.advance(DAY * days);
        until(async || runs().await.iter().filter(|it| it.status.has_ended()).count() == done)
            .await;
    }
    let ids = Vec::from_iter(runs().await.into_iter().rev().map(|it| it.run_id.to_string()));
    assert_eq!(
        ids,
        ["rent@2027-03-27T01:30:00Z", "rent@2027-03-28T01:00:00Z", "rent@2027-04-07T00:30:00Z"]
    );
    assert_eq!(desk.log.lines(), ["pay 900"; 3]);
}

#[tokio::test]
async fn a_wrong_schedule_is_refused_when_the_runtime_is_built() {
    let desk = Desk::new();
    let daily = || Schedule::new("rent", "0 9 * * *", "UTC");
    let base = || desk.builder().schedule::<rent>(daily(), rent::request());
    for (builder, words) in [
        (base().schedule::<rent>(daily(), rent::request()), "two schedules"),
        (
            base().schedule::<rent>(Schedule::new("other", "0 25 * * *", "UTC"), rent::request()),
            "`0 25 * * *`",
        ),
        (
            base().schedule::<rent>(Schedule::new("other", "0 9 * * *", "UTC"), "Pay."),
            "takes the JSON",
        ),
    ] {
        assert_has(&desk.stage.world.connect(builder, true).await.unwrap_err().to_string(), words);
    }
}
