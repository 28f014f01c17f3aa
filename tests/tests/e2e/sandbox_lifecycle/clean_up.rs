//! Who cleans up after subagents, and when.

use zeitlich::prelude::*;

use super::*;
use crate::stage::*;

macro_rules! workers {
    ($($name:ident $settings:tt)*) => {
        $(subagent! {
            /// Leaves a mark.
            $name { system: "", tools: [leave_mark, wait_at_gate], thread: continue, sandbox: Full $settings }
        })*
        subagent! {
            /// Passes the work on.
            Middle { system: "", subagents: [Paused, Kept], thread: continue }
        }
        agent! {
            Lead { system: "", tools: [leave_mark, wait_at_gate], subagents: [Middle, Brancher, $($name),*], sandbox: Full }
        }
    };
}

workers! {
    Paused { continuation: continue }
    Kept { continuation: continue, shutdown: keep }
    Forked { continuation: fork }
    Saved { continuation: snapshot }
    PausedOnce { continuation: continue, init: once }
    ForkedOnce { continuation: fork, init: once }
    SavedOnce { continuation: snapshot, init: once }
    Sharer { source: inherit }
    Copier { source: inherit, continuation: fork }
}

subagent! {
    /// Leaves a mark, in a copy of a thread.
    Brancher { system: "", tools: [leave_mark], thread: fork, sandbox: Full { continuation: continue } }
}

async fn start() -> (Stage, Full, Runtime) {
    let (stage, fake) = (Stage::new(), Full::new());
    let runtime = stage.world.open(stage.builder().agent::<Lead>().provider(fake.clone())).await;
    (stage, fake, runtime)
}

#[tokio::test]
async fn what_the_library_holds_goes_however_the_parent_ends() {
    for exit in ["completed", "failed", "max_turns", "cancelled"] {
        let (stage, fake, runtime) = start().await;
        let all = ["Paused", "Forked", "Saved", "PausedOnce", "ForkedOnce", "SavedOnce", "Kept"];
        let last = if exit == "failed" { Act::Fail } else { say("done") };
        let request = play("r", [together(all.map(|name| ask(name, []))), wait(), last]);
        let run = runtime.start::<Lead>(request.max_turns(if exit == "max_turns" { 2 } else { 3 }));
        let run = run.await.unwrap();
        stage.gate.reached_by(1).await;
        assert_eq!(Alive::at(&fake), Alive { running: 3, paused: 3, snapshots: 3 });
        match exit {
            "cancelled" => run.cancel().await.unwrap(),
            _ => stage.gate.open(),
        }

        let outcome = run.outcome().await.unwrap();
        assert_eq!(outcome.exit.reason(), exit);
        assert_eq!(Alive::listed(&fake, &outcome), Alive::running(1));
    }
}

#[tokio::test]
async fn between_calls_only_what_a_later_call_could_use_is_held() {
    // The lead's own sandbox is one of those that run.
    for (name, running, paused, snapshots) in [
        ("Paused", 1, 2, 0),
        ("Forked", 3, 0, 0),
        ("Saved", 1, 0, 2),
        ("PausedOnce", 1, 1, 0),
        ("ForkedOnce", 1, 1, 0),
        ("SavedOnce", 1, 0, 3),
        ("Sharer", 1, 0, 0),
        ("Copier", 1, 0, 0),
    ] {
        let (stage, fake, runtime) = start().await;
        runtime.start::<Lead>(play("r", [ask(name, []), ask(name, []), wait()])).await.unwrap();
        stage.gate.reached_by(1).await;
        assert_eq!(Alive::at(&fake), Alive { running, paused, snapshots }, "{name}");
        runtime.cancel("r").await.unwrap();
    }
}

#[tokio::test]
async fn a_superseded_snapshot_is_deleted_at_once() {
    let (stage, fake, runtime) = start().await;
    let again = |name| ask_on("Saved", 0, [mark(name)]);
    let acts = [ask("Saved", [mark("a")]), again("b"), again("c"), wait()];
    runtime.start::<Lead>(play("r", acts)).await.unwrap();
    stage.gate.reached_by(1).await;

    assert_eq!(Alive::at(&fake), Alive { running: 1, paused: 0, snapshots: 1 });
    assert_eq!(sights_of_children(&runtime, "r").await, ["[]", "[a]", "[a b]"]);
}

#[tokio::test]
async fn parallel_calls_with_init_once_make_one_base() {
    for (name, expected) in [
        ("PausedOnce", ["[]", "[a]", "[a b]"]),
        ("ForkedOnce", ["[]", "[a]", "[a]"]),
        ("SavedOnce", ["[]", "[]", "[]"]),
    ] {
        let (_stage, fake, runtime) = start().await;
        let calls = together(["a", "b", "c"].map(|file| ask(name, [mark(file)])));
        let outcome = runtime.run::<Lead>(play("r", [calls])).await.unwrap();

        assert_eq!(count(&fake, Operation::Create), 2, "the lead's and the base of {name}");
        assert_eq!(sights_of_children(&runtime, "r").await, expected);
        assert_eq!(Alive::listed(&fake, &outcome), Alive::NOTHING);
    }
}

#[tokio::test]
async fn copies_of_one_sandbox_are_worked_in_at_the_same_time() {
    for name in ["ForkedOnce", "SavedOnce", "Copier"] {
        let (stage, _, runtime) = start().await;
        let calls = together([ask(name, []), ask(name, [wait()]), ask(name, [wait()])]);
        runtime.start::<Lead>(play("r", [calls])).await.unwrap();
        stage.gate.reached_by(2).await;
        assert_eq!(runtime.cancel("r").await.unwrap().exit, Exit::Cancelled);
    }
}

#[tokio::test]
async fn calls_that_touch_the_parents_sandbox_keep_their_order() {
    let (_stage, _, runtime) = start().await;
    let calls = [mark("a"), ask("Sharer", [mark("b")]), ask("Copier", [mark("c")]), mark("d")];
    runtime.run::<Lead>(play("r", [together(calls)])).await.unwrap();
    assert_eq!(sights_of_children(&runtime, "r").await, ["[a]", "[a b]"]);
    assert_eq!(sights(&runtime, "r").await, "[] [a b]");
}

#[tokio::test]
async fn a_thread_whose_sandbox_was_removed_gets_a_new_one_and_is_told() {
    for name in ["Paused", "Forked", "Saved", "PausedOnce", "ForkedOnce", "SavedOnce"] {
        let (_stage, fake, runtime) = start().await;
        runtime.run::<Lead>(play("r", [ask(name, [mark("a")])])).await.unwrap();
        let next = play("s", [ask_on(name, 0, [mark("b")])]).continue_thread("r");
        let outcome = runtime.run::<Lead>(next).await.unwrap();

        assert_eq!(sights_of_children(&runtime, "r").await, ["[]", "new []"], "{name}");
        assert_eq!(Alive::listed(&fake, &outcome), Alive::NOTHING);
    }
}

#[tokio::test]
async fn a_kept_sandbox_serves_its_thread_in_the_parents_next_run() {
    let (_stage, fake, runtime) = start().await;
    runtime.run::<Lead>(play("r", [ask("Kept", [mark("a")])])).await.unwrap();
    let next = play("s", [ask_on("Kept", 0, [mark("b")])]).continue_thread("r");
    let outcome = runtime.run::<Lead>(next).await.unwrap();

    assert_eq!(sights_of_children(&runtime, "r").await, ["[]", "[a]"]);
    assert_eq!(Alive::listed(&fake, &outcome), Alive::running(1));
}

#[tokio::test]
async fn a_forked_thread_gets_a_copy_of_its_sources_sandbox() {
    let (_stage, fake, runtime) = start().await;
    let branch = |name| ask_on("Brancher", 0, [mark(name)]);
    let acts = [ask("Brancher", [mark("a")]), branch("b"), branch("c")];
    let outcome = runtime.run::<Lead>(play("r", acts)).await.unwrap();

    assert_eq!(sights_of_children(&runtime, "r").await, ["[]", "[a]", "[a]"]);
    assert_eq!(Alive::listed(&fake, &outcome), Alive::NOTHING);
}

#[tokio::test]
async fn a_sandbox_that_a_grandchild_keeps_twice_is_listed_once() {
    let (_stage, fake, runtime) = start().await;
    let first = ask("Middle", [ask("Kept", [mark("a")]), ask("Paused", [])]);
    let acts = [first, ask_on("Middle", 0, [ask_on("Kept", 0, [mark("b")])])];
    let outcome = runtime.run::<Lead>(play("r", acts)).await.unwrap();

    assert_eq!(Alive::listed(&fake, &outcome), Alive::running(1));
    assert_eq!(names(&fake.files(&fake.sandboxes()[0]).unwrap()).await, "a b");
}

#[tokio::test]
async fn a_kept_sandbox_that_a_call_finds_gone_is_no_longer_listed() {
    let (stage, fake, runtime) = start().await;
    let acts = [ask("Kept", [mark("a")]), wait(), ask_on("Kept", 0, [mark("b")])];
    let run = runtime.start::<Lead>(play("r", acts)).await.unwrap();
    stage.gate.reached_by(1).await;
    fake.lose(runtime.run_info("r").await.unwrap().kept[0].sandbox_id().unwrap());
    stage.gate.open();
    let outcome = run.outcome().await.unwrap();

    assert_eq!(sights_of_children(&runtime, "r").await, ["[]", "new []"]);
    assert_eq!(Alive::listed(&fake, &outcome), Alive::running(1));
}

#[tokio::test]
async fn a_sandbox_that_several_calls_used_is_destroyed_once_and_before_the_snapshots() {
    let (_stage, fake, runtime) = start().await;
    let acts = [ask("Saved", []), ask("Paused", []), ask_on("Paused", 1, [])];
    runtime.run::<Lead>(play("r", acts)).await.unwrap();

    assert_eq!(count(&fake, Operation::Destroy), count(&fake, Operation::Create));
    assert_eq!(fake.calls().last(), Some(&Operation::DeleteSnapshot));
}
