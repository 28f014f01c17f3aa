//! Sandboxes that were made under another key, project or region.

use zeitlich::prelude::*;
use zeitlich::sandbox::{E2b, SandboxErrorKind};
use zeitlich::{Error, FailureKind, Prune};

use super::Hosted;
use super::fakes::{Cloud, Fault, KEY, OTHER_TEAMS_KEY, ROTATED_KEY, Status};
use super::lifecycle::{Keeper, Solo, open};
use crate::stage::*;

on!([e2b E2b, daytona Daytona]:
    another_teams_key_loses_and_forgets_nothing,
    a_run_stalls_under_another_teams_key,
    a_rotated_key_goes_on
);
#[cfg(feature = "bedrock")]
on!([interpreter BedrockCodeInterpreter]:
    another_teams_key_loses_and_forgets_nothing,
    a_run_stalls_under_another_teams_key
);

const SAYS: &str = "made under another key, project or region";

/// A run on the thread `first`, in a runtime of its own.
async fn go_on<P: Hosted>(stage: &Stage, provider: P, id: &str) -> zeitlich::Outcome {
    let request = play(id, [mark(id)]).continue_thread("first");
    let runtime = open(stage, provider).await;
    let outcome = runtime.run::<Keeper>(request).await.unwrap();
    drop(runtime);
    outcome
}

async fn first_run<P: Hosted>() -> (Cloud, Stage) {
    let ((cloud, provider), stage) = (P::start(), Stage::new());
    let runtime = open(&stage, provider).await;
    runtime.run::<Keeper>(play("first", [mark("a")])).await.unwrap();
    drop(runtime);
    (cloud, stage)
}

async fn another_teams_key_loses_and_forgets_nothing<P: Hosted>() {
    let (cloud, stage) = first_run::<P>().await;
    let wrong = go_on(&stage, P::with_key(&cloud, OTHER_TEAMS_KEY), "wrong").await;
    let failure = wrong.exit.failure().unwrap();
    assert!(
        failure.kind() == FailureKind::Sandbox && failure.to_string().contains(SAYS),
        "{wrong:?}"
    );
    go_on(&stage, P::with_key(&cloud, KEY), "right").await;

    let stranger = open(&stage, P::with_key(&cloud, OTHER_TEAMS_KEY)).await;
    assert_eq!(sights(&stranger, "right").await, "[a]");
    let id = stranger.kept().await.unwrap().remove(0).id;
    let Err(Error::Sandbox(error)) = stranger.force_remove_kept(&id).await else { panic!() };
    assert_eq!(error.kind(), SandboxErrorKind::Configuration, "{error}");
    let pruned = stranger.prune(Prune::thread("first").with_kept(true)).await.unwrap();
    assert!(pruned.kept.is_empty() && pruned.failures[0].1.to_string().contains(SAYS));
    assert_eq!(cloud.statuses(), [Status::Running]);

    open(&stage, P::with_key(&cloud, KEY)).await.remove_kept(&id).await.unwrap();
    assert_eq!(cloud.statuses(), [P::DESTROYED]);
}

async fn a_run_stalls_under_another_teams_key<P: Hosted>() {
    let ((cloud, provider), stage) = (P::start(), Stage::new());
    let runtime = open(&stage, provider).await;
    let run = runtime.start::<Solo>(play("r", [mark("a"), wait(), mark("b")])).await.unwrap();
    stage.gate.reached_by(1).await;
    cloud.inject("", 999, Fault::Refuse(403, ""));
    stage.gate.open();
    assert_eq!(run.outcome().await.unwrap().exit.reason(), "stalled");
    drop(runtime);
    cloud.mend();
    for (key, says) in [(OTHER_TEAMS_KEY, SAYS), (KEY, "completed")] {
        let runtime = open(&stage, P::with_key(&cloud, key)).await;
        let exit = runtime.resume("r").await.unwrap().outcome().await.unwrap().exit;
        assert_eq!(exit.reason(), if key == KEY { "completed" } else { "stalled" }, "{exit}");
        assert!(exit.to_string().contains(says), "{exit}");
        drop(runtime);
    }
    assert_eq!(cloud.statuses(), [P::DESTROYED]);
}

async fn a_rotated_key_goes_on<P: Hosted>() {
    let (cloud, stage) = first_run::<P>().await;
    go_on(&stage, P::with_key(&cloud, ROTATED_KEY), "next").await;
    let runtime = open(&stage, P::with_key(&cloud, KEY)).await;
    assert_eq!(sights(&runtime, "next").await, "[a]");
    let pruned = runtime.prune(Prune::thread("first").with_kept(true)).await.unwrap();
    assert_eq!((pruned.kept.len(), cloud.statuses()), (1, vec![Status::Gone]), "{pruned:?}");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn what_went_with_an_old_key_is_lost_once_it_is_forgotten() {
    let (cloud, stage) = first_run::<E2b>().await;
    let rotated = || E2b::with_key(&cloud, ROTATED_KEY);
    cloud.lose_all();
    assert!(go_on(&stage, rotated(), "unsure").await.exit.to_string().contains("--forget"));

    let (client, requests) = (open(&stage, rotated()).await, cloud.count(""));
    client.forget_kept(&client.kept().await.unwrap()[0].id).await.unwrap();
    assert_eq!((client.kept().await.unwrap().len(), cloud.count("")), (0, requests));
    let lost = go_on(&stage, rotated(), "lost").await;
    assert_eq!(lost.exit.failure().unwrap().kind(), FailureKind::SandboxLost);
    assert_eq!(go_on(&stage, rotated(), "anew").await.exit.reason(), "completed");
}

agent! { Saver { system: "", sandbox: E2b { shutdown: snapshot } } }

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_snapshot_goes_only_under_a_key_of_its_team() {
    let ((cloud, e2b), stage) = (E2b::start(), Stage::new());
    let with = |e2b: E2b| stage.world.open(stage.builder().agent::<Saver>().provider(e2b));
    with(e2b).await.run::<Saver>(play("r", [])).await.unwrap();
    for (key, left) in [(OTHER_TEAMS_KEY, 1), (ROTATED_KEY, 0)] {
        let runtime = with(E2b::with_key(&cloud, key)).await;
        let pruned = runtime.prune(Prune::thread("r").with_kept(true)).await.unwrap();
        let listed = runtime.kept().await.unwrap().len();
        assert_eq!([pruned.failures.len(), listed, cloud.snapshots()], [left; 3], "{pruned:?}");
    }
}
