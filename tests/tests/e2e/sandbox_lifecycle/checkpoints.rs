//! `checkpoint`, lost sandboxes, and forking a run with its files.

use zeitlich::prelude::*;
use zeitlich::{FailureKind, Kept, Outcome};
use zeitlich_tests::result_texts;

use super::*;
use crate::stage::*;

subagent! {
    /// Works in its parent's sandbox.
    Sharer { system: "", tools: [leave_mark], sandbox: inherit }
}

subagent! {
    /// Keeps checkpoints of its own.
    Diarist { system: "", tools: [leave_mark], sandbox: SnapsRestores { checkpoint: every_turn } }
}

agent! { Plain { system: "", tools: [leave_mark, wait_at_gate], sandbox: SnapsRestores { shutdown: keep } } }
agent! { Latest { system: "", tools: [leave_mark, wait_at_gate], sandbox: SnapsRestores { checkpoint: latest } } }

agent! {
    Every {
        system: "",
        tools: [leave_mark, wait_at_gate, Bash],
        subagents: [Sharer, Diarist],
        sandbox: SnapsRestores { checkpoint: every_turn },
    }
}

async fn start() -> (Stage, SnapsRestores, Runtime) {
    let (stage, fake) = (Stage::new(), SnapsRestores::new());
    let builder = stage.builder().agent::<Plain>().agent::<Latest>().agent::<Every>();
    let runtime = stage.world.open(builder.provider(fake.clone())).await;
    (stage, fake, runtime)
}

fn checkpoint_turns(outcome: &Outcome) -> Vec<u32> {
    let turn =
        |kept: &Kept| if let Kept::Checkpoint { turn, .. } = kept { Some(*turn) } else { None };
    outcome.kept.iter().filter_map(turn).collect()
}

/// What a fork of a run sees first. Its thread is named `{run}@{turn}`.
async fn fork(runtime: &Runtime, run: &str, turn: u32) -> String {
    let id = format!("{run}@{turn}");
    runtime.run::<Every>(play(&id, [mark("fork")]).fork_run(run, turn)).await.unwrap();
    sights(runtime, id).await
}

#[tokio::test]
async fn latest_holds_one_snapshot_until_the_run_ends() {
    let (stage, fake, runtime) = start().await;
    let run = runtime.start::<Latest>(play("r", [mark("a"), mark("b"), wait()])).await.unwrap();
    stage.gate.reached_by(1).await;
    assert_eq!(Alive::at(&fake), Alive { running: 1, paused: 0, snapshots: 1 });
    stage.gate.open();

    assert_eq!(Alive::listed(&fake, &run.outcome().await.unwrap()), Alive::NOTHING);
    assert_eq!(count(&fake, Operation::Snapshot), 3, "one at the start, and one for each change");
}

#[tokio::test]
async fn a_lost_sandbox_is_restored_or_fails_the_run() {
    for (agent, expected) in
        [("Latest", "[] restored [a]"), ("Every", "[] restored [a]"), ("Plain", "[]")]
    {
        let (stage, fake, runtime) = start().await;
        let request = play("r", [mark("a"), wait(), mark("b"), mark("c")]);
        let run = runtime.start_named(agent, request).await.unwrap();
        stage.gate.reached_by(1).await;
        fake.lose(&fake.sandboxes()[0]);
        stage.gate.open();
        let outcome = run.outcome().await.unwrap();

        let failure = outcome.exit.failure().map(|failure| failure.kind());
        assert_eq!(failure, (agent == "Plain").then_some(FailureKind::SandboxLost));
        assert_eq!(sights(&runtime, "r").await, expected);
        assert!(result_texts(&runtime, "r").await[2].starts_with("!the sandbox no longer exists"));
        assert_eq!(Alive::listed(&fake, &outcome).running, 0);
        assert_eq!(count(&fake, Operation::Create), 1);
    }
}

#[tokio::test]
async fn a_run_forks_at_any_turn_with_its_files_whatever_changed_them() {
    let (stage, fake, runtime) = start().await;
    stage.gate.open();
    let acts = [mark("a"), bash("echo > b"), wait(), bash("rm a"), ask("Sharer", [mark("c")])];
    let request = play("r", acts).sandbox_options(SandboxOptions::new().file("0", ""));
    let outcome = runtime.run::<Every>(request).await.unwrap();
    assert_eq!(checkpoint_turns(&outcome), [0, 1, 2, 4, 5]);
    assert_eq!(Alive::listed(&fake, &outcome), Alive::snapshots(5));

    let expected = ["[0]", "[0 a]", "[0 a b]", "[0 a b]", "[0 b]", "[0 b c]", "[0 b c]"];
    for (turn, files) in (0..).zip(expected) {
        assert_eq!(fork(&runtime, "r", turn).await, files, "turn {turn}");
    }
    assert_eq!(fork(&runtime, "r@1", 0).await, "[0 a]");
    assert_eq!(fork(&runtime, "r@1", 1).await, "[0 a fork]");
    assert!(runtime.run::<Every>(play("late", []).fork_run("r", 7)).await.is_err());
}

#[tokio::test]
async fn forks_of_forks_see_their_files_and_checkpoints_go_with_the_last_thread() {
    let mut random = fastrand::Rng::with_seed(26);
    let (_stage, fake, runtime) = start().await;
    // Each run, with its files after each turn.
    let mut runs: Vec<(String, Vec<Vec<String>>)> = Vec::new();
    for number in 10..30 {
        let id = number.to_string();
        let marks = Vec::from_iter((0..random.usize(1..4)).map(|turn| format!("{id}-{turn}")));
        let (mut request, mut files) = (play(&id, marks.iter().map(|it| mark(it))), Vec::new());
        if let Some((source, turns)) = random.choice(&runs) {
            let turn = random.usize(..turns.len());
            (request, files) = (request.fork_run(source, turn as u32), turns[turn].clone());
        }
        runtime.run::<Every>(request).await.unwrap();
        assert!(sights(&runtime, &id).await.starts_with(&format!("[{}]", files.join(" "))), "{id}");

        runs.push((id, (0..=marks.len()).map(|turn| [&files, &marks[..turn]].concat()).collect()));
        if runs.len() > 3 {
            runtime.delete_thread(runs.remove(random.usize(..runs.len())).0).await.unwrap();
        }
    }
    for (thread, _) in runs {
        assert_ne!(Alive::at(&fake), Alive::NOTHING);
        runtime.delete_thread(thread).await.unwrap();
    }
    assert_eq!(Alive::at(&fake), Alive::NOTHING);
}

#[tokio::test]
async fn a_cancelled_turn_has_its_checkpoint_too() {
    let (stage, fake, runtime) = start().await;
    runtime.start::<Every>(play("r", [together([mark("a"), wait()])])).await.unwrap();
    zeitlich_tests::until(async || result_texts(&runtime, "r").await.len() == 1).await;
    stage.gate.reached_by(1).await;
    let outcome = runtime.cancel("r").await.unwrap();

    assert_eq!(Alive::listed(&fake, &outcome), Alive::snapshots(2));
    assert_eq!(fork(&runtime, "r", 1).await, "[a]");
}

#[tokio::test]
async fn an_older_checkpoint_never_passes_for_one_that_failed() {
    let (_stage, fake, runtime) = start().await;
    fake.pass(Operation::Snapshot, 2);
    fake.fail(Operation::Snapshot, 1, SandboxError::other("no room"));
    let outcome = runtime.run::<Every>(play("r", [mark("a"), mark("b")])).await.unwrap();

    assert_eq!((outcome.exit.reason(), checkpoint_turns(&outcome)), ("failed", vec![0, 1]));
    assert_eq!(fork(&runtime, "r", 1).await, "[a]");
    assert_eq!(fork(&runtime, "r", 2).await, "new []");
}

#[tokio::test]
async fn truncating_a_thread_deletes_the_checkpoints_past_its_end() {
    let (_stage, fake, runtime) = start().await;
    runtime.run::<Every>(play("r", [mark("a"), mark("b"), mark("c")])).await.unwrap();
    runtime.truncate_thread("r", 3).await.unwrap();

    assert_eq!(Alive::at(&fake), Alive::snapshots(2));
    runtime.run::<Every>(play("fork", [mark("d")]).fork_thread("r")).await.unwrap();
    assert_eq!(sights(&runtime, "fork").await, "[a]");
}

#[tokio::test]
async fn a_subagents_checkpoints_are_listed_by_the_root_and_go_with_its_thread() {
    let (_stage, fake, runtime) = start().await;
    let outcome = runtime.run::<Every>(play("r", [ask("Diarist", [mark("a")])])).await.unwrap();
    assert_eq!(Alive::listed(&fake, &outcome), Alive::snapshots(3));

    runtime.delete_thread("r").await.unwrap();
    assert_eq!(Alive::at(&fake), Alive::NOTHING);
}

agent! {
    Lasting {
        system: "",
        tools: [leave_mark],
        subagents: [Sharer],
        sandbox: SnapsRestores { mode: continue, shutdown: keep, checkpoint: every_turn },
    }
}

#[tokio::test]
async fn a_thread_whose_kept_sandbox_vanished_goes_on_from_its_checkpoint() {
    let (stage, fake) = (Stage::new(), SnapsRestores::new());
    let runtime = stage.world.open(stage.builder().agent::<Lasting>().provider(fake.clone())).await;
    let first = runtime.run::<Lasting>(play("r", [mark("a"), ask("Sharer", [])])).await.unwrap();
    fake.lose(&first.sandbox_id.unwrap());
    runtime.run::<Lasting>(play("next", [mark("b")]).continue_thread("r")).await.unwrap();
    assert_eq!(sights(&runtime, "next").await, "[a]");

    // It goes with its owner, so no run may depend on it.
    let child = children(&runtime, "r").await.remove(0).thread_id;
    let error = runtime.run::<Lasting>(play("x", []).continue_thread(child)).await.unwrap_err();
    assert!(error.to_string().contains("is a subagent's"), "{error}");
}

#[tokio::test]
async fn an_interrupted_create_stalls_rather_than_leak_while_the_provider_is_down() {
    use zeitlich::testing::Operation::Create;

    let (stage, fake) = (Stage::new(), SnapsRestores::new());
    let builder = stage.builder().agent::<Latest>().provider(fake.clone());
    fake.hang_after(Create);
    let exists = async || !fake.sandboxes().is_empty();
    stage.world.crash::<Latest>(builder.clone(), play("r", []), exists).await;
    fake.fail(Create, 3, SandboxError::transient("down"));
    let runtime = stage.world.open(builder).await;
    for reason in ["stalled", "completed"] {
        let outcome = runtime.resume("r").await.unwrap().outcome().await.unwrap();
        assert_eq!(outcome.exit.reason(), reason);
    }
    assert_eq!(Alive::at(&fake), Alive::NOTHING);
}
