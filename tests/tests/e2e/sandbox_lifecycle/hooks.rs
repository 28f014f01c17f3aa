//! Set-up and shutdown that go wrong or are skipped, and the base snapshot.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use zeitlich::prelude::*;
use zeitlich::sandbox::Setup;
use zeitlich::{Kept, RuntimeBuilder};
use zeitlich_tests::result_texts;

use super::*;
use crate::stage::*;

subagent! {
    /// Works in a copy of its parent's sandbox.
    Copier { system: "", tools: [leave_mark], sandbox: Full { source: inherit, continuation: fork } }
}

subagent! {
    /// Works in a copy of a base.
    Based { system: "", tools: [leave_mark], sandbox: Full { continuation: snapshot, init: once } }
}

agent! { Keeper { system: "", tools: [leave_mark], sandbox: Full { shutdown: keep } } }

agent! {
    Saver { system: "", tools: [leave_mark], subagents: [Copier], sandbox: Full { shutdown: snapshot } }
}

agent! { Lead { system: "", subagents: [Based] } }

fn team(stage: &Stage, manager: SandboxManager<Full>) -> RuntimeBuilder {
    stage.builder().agent::<Keeper>().agent::<Saver>().agent::<Lead>().provider(manager)
}

#[tokio::test]
async fn a_sandbox_whose_set_up_fails_is_destroyed_even_if_it_was_to_be_kept() {
    let errors =
        [SandboxError::other("no"), SandboxError::transient("no"), SandboxError::gone("no")];
    for error in errors.map(Some).into_iter().chain([None]) {
        let (stage, fake) = (Stage::new(), Full::new());
        let cause = error.as_ref().map_or("panicked".to_owned(), ToString::to_string);
        let manager = SandboxManager::new(fake.clone()).after_create(move |_, _| {
            let error = error.clone();
            async move { Err(error.expect("this hook panics")) }
        });
        let runtime = stage.world.open(team(&stage, manager)).await;
        let outcome = runtime.run::<Keeper>(play("r", [])).await.unwrap();

        assert!(matches!(&outcome.exit, Exit::Failed(why) if why.to_string().contains(&cause)));
        assert_eq!(fake.calls(), [Operation::Create, Operation::Destroy]);
        assert_eq!(Alive::listed(&fake, &outcome), Alive::NOTHING);
    }
}

#[tokio::test]
async fn a_failure_while_seeding_comes_before_that_of_the_clean_up() {
    let (stage, fake) = (Stage::new(), Full::new());
    let runtime = stage.world.open(team(&stage, SandboxManager::new(fake.clone()))).await;
    let files = SandboxOptions::new().file("a", "").file("a/b", "");
    let outcome =
        runtime.run::<Keeper>(play("r", []).sandbox_options(files.clone())).await.unwrap();
    assert_eq!(Alive::listed(&fake, &outcome), Alive::NOTHING);

    fake.fail(Operation::Destroy, 1, SandboxError::other("stuck"));
    let outcome = runtime.run::<Keeper>(play("s", []).sandbox_options(files)).await.unwrap();
    assert!(outcome.exit.to_string().contains("initial file `a/b`"), "{outcome:?}");
    assert!(outcome.later_failures[0].to_string().contains("stuck"));
    assert_eq!(Alive::listed(&fake, &outcome), Alive::running(1));
}

#[tokio::test]
async fn a_failed_exit_snapshot_leaves_no_sandbox_and_hides_no_earlier_error() {
    for (last, first_error) in [(say("done"), "no room"), (Act::Fail, "rejected")] {
        let (stage, fake) = (Stage::new(), Full::new());
        fake.fail(Operation::Snapshot, usize::MAX, SandboxError::other("no room"));
        let runtime = stage.world.open(team(&stage, SandboxManager::new(fake.clone()))).await;
        let outcome = runtime.run::<Saver>(play("r", [mark("a"), last])).await.unwrap();

        assert!(
            matches!(&outcome.exit, Exit::Failed(why) if why.to_string().contains(first_error))
        );
        assert_eq!(Alive::listed(&fake, &outcome), Alive::NOTHING);
    }
}

#[tokio::test]
async fn an_exit_snapshot_that_is_retried_in_vain_leaves_no_sandbox() {
    let (stage, fake) = (Stage::new(), Full::new());
    fake.fail(Operation::Snapshot, usize::MAX, SandboxError::transient("no room"));
    let runtime = stage.world.open(team(&stage, SandboxManager::new(fake.clone()))).await;
    let stalled = runtime.run::<Saver>(play("r", [mark("a")])).await.unwrap();
    assert!(matches!(&stalled.exit, Exit::Stalled(why) if why.to_string().contains("no room")));

    let outcome = runtime.cancel("r").await.unwrap();
    assert!(outcome.exit.to_string().contains("no room"), "{outcome:?}");
    assert_eq!(Alive::listed(&fake, &outcome), Alive::NOTHING);
}

#[tokio::test]
async fn a_skipped_sandbox_makes_its_tools_answer_with_an_error() {
    let (stage, fake) = (Stage::new(), Full::new());
    let manager = SandboxManager::new(fake.clone()).before_create(async |_| Ok(Setup::Skip));
    let runtime = stage.world.open(team(&stage, manager)).await;
    let outcome = runtime.run::<Saver>(play("r", [mark("a"), ask("Copier", [mark("b")])])).await;

    assert_eq!(outcome.unwrap().exit, Exit::Completed);
    for thread in ["r".into(), children(&runtime, "r").await.remove(0).thread_id] {
        let result = result_texts(&runtime, thread).await.remove(0);
        assert!(result.starts_with('!') && result.contains("sandbox"), "{result}");
    }
    assert_eq!(fake.calls(), []);
}

#[tokio::test]
async fn a_hook_that_declines_after_a_crash_leaves_no_sandbox() {
    for fails in [false, true] {
        let (stage, fake) = (Stage::new(), Full::new());
        let manager = || SandboxManager::new(fake.clone());
        fake.hang_after(Operation::Create);
        let created = async || !fake.sandboxes().is_empty();
        stage.world.crash::<Keeper>(team(&stage, manager()), play("r", []), created).await;

        let declining = manager().before_create(move |_| async move {
            if fails { Err(SandboxError::other("no")) } else { Ok(Setup::Skip) }
        });
        let runtime = stage.world.open(team(&stage, declining)).await;
        let outcome = runtime.resume("r").await.unwrap().outcome().await.unwrap();
        assert_eq!(outcome.exit.reason(), if fails { "failed" } else { "completed" });
        assert_eq!(Alive::listed(&fake, &outcome), Alive::NOTHING);
    }
}

#[tokio::test]
async fn a_failed_set_up_is_never_a_base() {
    let (stage, fake, set_ups) = (Stage::new(), Full::new(), Arc::new(AtomicUsize::new(0)));
    let manager = SandboxManager::new(fake.clone()).after_create(move |sandbox, _| {
        let attempt = set_ups.fetch_add(1, Ordering::SeqCst);
        async move {
            sandbox.files()?.write(&format!("set-up-{attempt}"), "").await?;
            if attempt == 0 { Err(SandboxError::other("no")) } else { Ok(()) }
        }
    });
    let runtime = stage.world.open(team(&stage, manager)).await;
    let calls = together(["a", "b", "c"].map(|name| ask("Based", [mark(name)])));
    let outcome = runtime.run::<Lead>(play("r", [calls])).await.unwrap();

    assert!(result_texts(&runtime, "r").await[0].starts_with("!the subagent failed"));
    assert_eq!(sights_of_children(&runtime, "r").await, ["", "[set-up-1]", "[set-up-1]"]);
    assert_eq!(Alive::listed(&fake, &outcome), Alive::NOTHING);
}

#[tokio::test]
async fn the_base_snapshot_is_from_before_the_first_turn() {
    let (stage, fake) = (Stage::new(), Full::new());
    let manager = || SandboxManager::new(fake.clone());
    let runtime = stage.world.open(team(&stage, manager())).await;
    let request = play("r", [mark("a")]).sandbox_options(SandboxOptions::new().file("seed", ""));
    let outcome = runtime.run::<Saver>(request.base_snapshot()).await.unwrap();

    assert_eq!(Alive::listed(&fake, &outcome), Alive::snapshots(2));
    assert!(matches!(outcome.kept[..], [Kept::BaseSnapshot { .. }, Kept::Snapshot { .. }]));
    for (kept, files) in outcome.kept.iter().zip(["seed", "a seed"]) {
        let sandbox = manager().restore(kept.snapshot().unwrap(), SandboxOptions::new()).await;
        assert_eq!(names(&sandbox.unwrap().files().unwrap()).await, files);
    }
}
