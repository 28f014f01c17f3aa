//! A provider that fails or a process that dies, at each call of a run that uses every operation.
//!
//! On Temporal, each test takes one call of each operation, which its seed chooses.

use futures_util::future::join_all;
use zeitlich::RuntimeBuilder;
use zeitlich::prelude::*;
use zeitlich::sandbox::SandboxErrorKind;
use zeitlich::testing::Operation::*;
use zeitlich_tests::sample;

use super::*;
use crate::stage::*;

subagent! {
    /// Leaves a mark in a sandbox that is paused between calls.
    Paused { system: "", tools: [leave_mark], thread: continue, sandbox: Full { continuation: continue } }
}

subagent! {
    /// Leaves a mark in a sandbox that is saved between calls.
    Saved { system: "", tools: [leave_mark], thread: continue, sandbox: Full { continuation: snapshot } }
}

subagent! {
    /// Leaves a mark in a copy of its parent's sandbox.
    Copier { system: "", tools: [leave_mark], sandbox: Full { source: inherit, continuation: fork } }
}

agent! {
    Lead {
        system: "",
        tools: [leave_mark, wait_at_gate],
        subagents: [Paused, Saved, Copier],
        sandbox: Full { shutdown: snapshot, checkpoint: latest },
    }
}

const OPERATIONS: [Operation; 9] =
    [Create, Get, Destroy, Pause, Resume, Snapshot, DeleteSnapshot, Restore, Fork];

fn tour() -> RunRequest {
    let twice = |name, first| [ask(name, [mark("a")]), ask_on(name, first, [mark("b")])];
    let rest = [mark("lead"), ask("Copier", [mark("c")])];
    play("r", [twice("Paused", 0), twice("Saved", 2), rest].concat())
}

fn team(stage: &Stage, fake: &Full) -> RuntimeBuilder {
    stage.builder().agent::<Lead>().provider(fake.clone())
}

/// Checks that a tour ended as if nothing had happened.
async fn assert_unharmed(runtime: &Runtime, fake: &Full, label: &str) {
    let outcome = runtime.resume("r").await.unwrap().outcome().await.unwrap();
    assert_eq!((&outcome.exit, &*outcome.later_failures), (&Exit::Completed, &[][..]), "{label}");
    let expected = ["[]", "[a]", "[]", "[a]", "[lead]"];
    assert_eq!(sights_of_children(runtime, "r").await, expected, "{label}");
    assert_eq!(Alive::listed(fake, &outcome), Alive::snapshots(1), "{label}");
}

/// Checks each call of a tour that `operations` make, given as its operation and the number of
/// earlier calls of that.
async fn at_each_call(operations: &[Operation], seed: u64, check: impl AsyncFn(Operation, usize)) {
    let (stage, fake) = (Stage::new(), Full::new());
    let runtime = stage.world.open(team(&stage, &fake)).await;
    runtime.run::<Lead>(tour()).await.unwrap();
    assert_unharmed(&runtime, &fake, "without a fault").await;
    assert!(OPERATIONS.iter().all(|operation| count(&fake, *operation) > 0));
    let calls_of = |&it| sample((0..count(&fake, it)).map(|nth| (it, nth)).collect(), 1, seed);
    for some in Vec::from_iter(operations.iter().flat_map(calls_of)).chunks(3) {
        join_all(some.iter().map(|&(operation, nth)| check(operation, nth))).await;
    }
}

#[tokio::test]
async fn a_lost_answer_is_asked_for_again_and_makes_nothing_twice() {
    at_each_call(&OPERATIONS, 1, async |operation, nth| {
        let (stage, fake) = (Stage::new(), Full::new());
        fake.pass(operation, nth);
        fake.fail_after(operation, 2, SandboxError::transient("the answer was lost"));
        let runtime = stage.world.open(team(&stage, &fake)).await;
        assert_eq!(runtime.run::<Lead>(tour()).await.unwrap().exit, Exit::Completed);
        assert_unharmed(&runtime, &fake, &format!("{operation:?} {nth}")).await;
    })
    .await;
}

#[tokio::test]
async fn a_crash_after_any_call_leaks_nothing_and_repeats_no_turn() {
    // A crash in a tool's `get` leaves that call's outcome unknown, as any crash in a tool does.
    let operations = Vec::from_iter(OPERATIONS.into_iter().filter(|it| *it != Get));
    at_each_call(&operations, 2, async |operation, nth| {
        let (stage, fake) = (Stage::new(), Full::new());
        fake.pass(operation, nth);
        fake.hang_after(operation);
        let hangs = async || count(&fake, operation) > nth;
        stage.world.crash::<Lead>(team(&stage, &fake), tour(), hangs).await;

        let runtime = stage.world.open(team(&stage, &fake)).await;
        assert_unharmed(&runtime, &fake, &format!("{operation:?} {nth}")).await;
        assert_eq!(stage.model.requests(), 17, "{operation:?} {nth}");
    })
    .await;
}

#[tokio::test]
async fn a_creation_that_a_crash_interrupted_stalls_even_before_the_first_reply() {
    let (stage, fake) = (Stage::new(), Full::new());
    fake.hang_after(Create);
    let created = async || !fake.sandboxes().is_empty();
    stage.world.crash::<Lead>(team(&stage, &fake), play("r", []), created).await;
    fake.fail(Create, usize::MAX, SandboxError::new(SandboxErrorKind::Configuration, "revoked"));

    let runtime = stage.world.open(team(&stage, &fake)).await;
    let outcome = runtime.resume("r").await.unwrap().outcome().await.unwrap();
    assert_eq!(outcome.exit.reason(), "stalled");
}

#[tokio::test]
async fn a_cancel_after_a_crash_at_any_call_leaks_nothing() {
    at_each_call(&OPERATIONS, 3, async |operation, nth| {
        let (stage, fake) = (Stage::new(), Full::new());
        fake.pass(operation, nth);
        fake.hang_after(operation);
        let hangs = async || count(&fake, operation) > nth;
        stage.world.crash::<Lead>(team(&stage, &fake), tour(), hangs).await;

        let (_, outcome) = stage.world.cancel_after_crash(team(&stage, &fake), "r").await;
        assert_eq!(Alive::listed(&fake, &outcome), Alive::snapshots(1), "{operation:?} {nth}");
    })
    .await;
}

#[tokio::test]
async fn what_a_person_can_mend_stalls_the_run_once_it_has_had_a_reply() {
    at_each_call(&OPERATIONS, 4, async |operation, nth| {
        let (stage, fake, label) = (Stage::new(), Full::new(), format!("{operation:?} {nth}"));
        fake.pass(operation, nth);
        fake.fail(operation, 1, SandboxError::new(SandboxErrorKind::Configuration, "revoked"));
        let runtime = stage.world.open(team(&stage, &fake)).await;
        let outcome = runtime.run::<Lead>(tour()).await.unwrap();

        assert!(outcome.exit.to_string().contains("revoked"), "{label}: {outcome:?}");
        if outcome.turns == 0 {
            assert_eq!(outcome.exit.reason(), "failed", "{label}");
            Alive::listed(&fake, &outcome);
        } else {
            assert_eq!(outcome.exit.reason(), "stalled", "{label}");
            assert_unharmed(&runtime, &fake, &label).await;
        }
    })
    .await;
}

#[tokio::test]
async fn after_an_error_for_good_the_run_ends_and_lists_all_that_is_left() {
    at_each_call(&OPERATIONS, 5, async |operation, nth| {
        for times in [1, usize::MAX] {
            let (stage, fake) = (Stage::new(), Full::new());
            fake.pass(operation, nth);
            fake.fail(operation, times, SandboxError::other("broken"));
            let runtime = stage.world.open(team(&stage, &fake)).await;
            let outcome = runtime.run::<Lead>(tour()).await.unwrap();

            assert!(matches!(outcome.exit, Exit::Completed | Exit::Failed(_)), "{outcome:?}");
            let alive = Alive::listed(&fake, &outcome);
            if !matches!(operation, Destroy | DeleteSnapshot) {
                assert_eq!(alive.running + alive.paused, 0, "{operation:?} {nth}");
            }
        }
    })
    .await;
}

#[tokio::test]
async fn when_every_answer_is_lost_the_outcome_lists_the_key() {
    for operation in [Create, Snapshot] {
        let (stage, fake) = (Stage::new(), Full::new());
        fake.fail_after(operation, 3, SandboxError::transient("the answer was lost"));
        let runtime = stage.world.open(team(&stage, &fake)).await;
        let outcome = runtime.run::<Lead>(tour()).await.unwrap();
        let [zeitlich::Kept::Request { request, .. }, ..] = &outcome.kept[..] else {
            panic!("{outcome:?}")
        };

        // The fake names what it makes after the request's key.
        let sandboxes = fake.sandboxes().into_iter().map(|id| id.to_string());
        let mut keys = sandboxes.chain(fake.snapshots().into_iter().map(|it| it.data));
        assert!(keys.any(|key| key == request.key), "{outcome:?}");
    }
}

#[tokio::test]
async fn clean_up_in_one_store_spares_the_same_run_id_in_another() {
    let (here, mut there, fake) = (Stage::new(), Stage::new(), Full::new());
    // On Temporal, the namespace is all that keeps the two apart.
    if !zeitlich_tests::on_temporal() {
        there.world.name.clone_from(&here.world.name);
    }
    let runtime = there.world.open(team(&there, &fake)).await;
    let waiting = runtime.start::<Lead>(play("r", [mark("a"), wait(), mark("b")])).await.unwrap();
    there.gate.reached_by(1).await;
    let other = here.world.open(team(&here, &fake)).await;
    other.run::<Lead>(play("r", [mark("x")])).await.unwrap();
    there.gate.open();

    assert_eq!(waiting.outcome().await.unwrap().exit, Exit::Completed);
    assert_eq!(sights(&other, "r").await, "[]");
    assert_eq!(sights(&runtime, "r").await, "[] [a]");
}
