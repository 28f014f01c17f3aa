//! What becomes of an agent's files when it names no `shutdown`.

use std::time::Duration;

use zeitlich::agent::Agent;
use zeitlich::prelude::*;
use zeitlich::sandbox::SandboxOptions;
use zeitlich::testing::Clock;
use zeitlich::{Outcome, Prune, RuntimeBuilder};
use zeitlich_tests::{long_wait, outwait, until};

use super::*;
use crate::stage::*;

agent! { Plain { system: "", tools: [leave_mark], sandbox: Full } }
agent! { PlainOnBare { system: "", tools: [leave_mark], sandbox: Bare } }
agent! { Tidy { system: "", tools: [leave_mark], sandbox: Full { shutdown: destroy } } }
agent! { Chat { system: "", tools: [leave_mark], sandbox: Full { mode: continue } } }
agent! { ChatOnBare { system: "", tools: [leave_mark], sandbox: Bare { mode: continue } } }
agent! { Keeper { system: "", tools: [leave_mark], sandbox: Full { mode: continue, shutdown: pause } } }
agent! { Saver { system: "", tools: [leave_mark], sandbox: Full { checkpoint: every_turn } } }

subagent! {
    /// Works in one sandbox for each thread.
    Hand { system: "", thread: continue, tools: [leave_mark], sandbox: Full { continuation: continue } }
}
agent! { Lead { system: "", subagents: [Hand] } }

struct Set {
    stage: Stage,
    full: Full,
    bare: Bare,
}

impl Set {
    fn new() -> Self {
        Self { stage: Stage::new(), full: Full::new(), bare: Bare::new() }
    }

    fn builder<A: Agent>(&self) -> RuntimeBuilder {
        self.stage.builder().agent::<A>().provider(self.full.clone()).provider(self.bare.clone())
    }

    async fn open<A: Agent>(&self) -> Runtime {
        self.stage.world.open(self.builder::<A>()).await
    }
}

fn marking(run: &str) -> RunRequest {
    play(run, [mark(run)]).thread("t")
}

async fn run<A: Agent<Output = String>>(runtime: &Runtime, request: RunRequest) -> Outcome {
    let outcome = runtime.run::<A>(request).await.unwrap();
    assert_eq!(runtime.run_info(&outcome.run_id).await.unwrap().kept, outcome.kept);
    outcome
}

async fn files_last_with_the_thread<A: Agent<Output = String>>(set: &Set, at: &Fake, alive: Alive) {
    let runtime = set.open::<A>().await;
    for (id, seen) in [("a", "[]"), ("b", "[a]")] {
        assert_eq!(Alive::listed(at, &run::<A>(&runtime, marking(id)).await), alive);
        assert_eq!(sights(&runtime, id).await, seen);
    }
    let [kept] = &runtime.kept().await.unwrap()[..] else { panic!("one sandbox is listed") };
    assert!(kept.goes_with_thread && kept.needed_by_threads == ["t".into()]);

    at.lose(kept.kept.sandbox_id().unwrap());
    assert_eq!(run::<A>(&runtime, marking("c")).await.exit, Exit::Completed);
    assert_eq!(sights(&runtime, "c").await, "new []");
    runtime.delete_thread("t").await.unwrap();
    assert_eq!((Alive::at(at), runtime.kept().await.unwrap().len()), (Alive::NOTHING, 0));
}

#[tokio::test]
async fn a_continued_sandbox_lasts_as_long_as_its_thread() {
    let (set, other) = (Set::new(), Set::new());
    files_last_with_the_thread::<Chat>(&set, &set.full, Alive::paused(1)).await;
    files_last_with_the_thread::<ChatOnBare>(&other, &other.bare, Alive::running(1)).await;
}

#[tokio::test]
async fn pruning_takes_what_was_kept_by_default_and_leaves_what_was_asked_for() {
    let set = Set::new();
    let runtime = set.stage.world.open(set.builder::<Chat>().agent::<Keeper>()).await;
    run::<Chat>(&runtime, marking("a")).await;
    let asked_for = run::<Keeper>(&runtime, play("k", [mark("k")])).await.sandbox_id.unwrap();
    let all = Prune::older_than(Duration::ZERO);
    assert_eq!(runtime.prune(all.clone().dry_run(true)).await.unwrap().kept.len(), 1);
    runtime.prune(all).await.unwrap();
    assert_eq!(set.full.sandboxes(), [asked_for]);
}

async fn work_outlasts_a_limit<A: Agent<Output = String>>(set: &Set, at: &Fake, alive: Alive) {
    let runtime = set.open::<A>().await;
    let spent = run::<A>(&runtime, marking("a").max_turns(1)).await;
    assert_eq!((&spent.exit, Alive::listed(at, &spent)), (&Exit::MaxTurns, alive));
    let spent = run::<A>(&runtime, marking("b").budget(Budget::new().tokens(1))).await;
    assert_eq!((&spent.exit, Alive::listed(at, &spent)), (&Exit::Budget, alive));

    let done = run::<A>(&runtime, marking("c")).await;
    assert_eq!(sights(&runtime, "c").await, "[a b]");
    assert_eq!(
        (Alive::listed(at, &done), runtime.kept().await.unwrap().len()),
        (Alive::NOTHING, 0)
    );
    run::<A>(&runtime, marking("d")).await;
    assert_eq!(sights(&runtime, "d").await, "new []");
}

#[tokio::test]
async fn spent_turns_and_a_spent_budget_leave_the_work_to_the_next_run() {
    let (set, other) = (Set::new(), Set::new());
    work_outlasts_a_limit::<Plain>(&set, &set.full, Alive::paused(1)).await;
    work_outlasts_a_limit::<PlainOnBare>(&other, &other.bare, Alive::running(1)).await;
}

#[tokio::test]
async fn a_parent_s_spent_turns_leave_its_subagent_s_work() {
    let set = Set::new();
    let runtime = set.open::<Lead>().await;
    let spent = run::<Lead>(&runtime, play("a", [ask("Hand", [mark("a")])]).max_turns(1)).await;
    assert_eq!(Alive::listed(&set.full, &spent), Alive::paused(1));
    run::<Lead>(&runtime, play("b", [ask_on("Hand", 0, [mark("b")])]).thread("a")).await;
    assert_eq!(sights_of_children(&runtime, "a").await, ["[]", "[a]"]);
    assert_eq!((Alive::at(&set.full), runtime.kept().await.unwrap().len()), (Alive::NOTHING, 0));

    run::<Lead>(&runtime, play("c", [ask("Hand", [mark("c")])]).max_turns(1)).await;
    runtime.delete_thread("c").await.unwrap();
    assert_eq!(Alive::at(&set.full), Alive::NOTHING);
}

#[tokio::test]
async fn a_stall_s_deadline_leaves_the_work_to_the_next_run() {
    let (set, clock) = (Set::new(), Clock::new());
    let builder = set.builder::<Plain>().stall_deadline(long_wait()).clock(&clock);
    let runtime = set.stage.world.open(builder).await;
    let stalled = runtime.run::<Plain>(play("a", [mark("a"), Act::Outage]).thread("t")).await;
    assert_eq!(stalled.unwrap().exit.reason(), "stalled");
    outwait(&clock);
    until(async || runtime.run_info("a").await.unwrap().status.name() == "failed").await;
    assert_eq!((Alive::at(&set.full), runtime.kept().await.unwrap().len()), (Alive::paused(1), 1));
    run::<Plain>(&runtime, marking("b")).await;
    assert_eq!(sights(&runtime, "b").await, "[a]");
}

#[tokio::test]
async fn a_run_with_initial_files_starts_afresh_and_the_work_goes_with_the_thread() {
    let set = Set::new();
    let runtime = set.open::<Plain>().await;
    run::<Plain>(&runtime, marking("a").max_turns(1)).await;
    run::<Plain>(&runtime, marking("b").sandbox_options(SandboxOptions::new().file("f", ""))).await;
    assert_eq!(sights(&runtime, "b").await, "new [f]");
    runtime.prune(Prune::older_than(Duration::from_secs(3600))).await.unwrap();
    assert_eq!(Alive::at(&set.full), Alive::paused(1));
    runtime.delete_thread("t").await.unwrap();
    assert_eq!(Alive::at(&set.full), Alive::NOTHING);
}

#[tokio::test]
async fn spared_work_stays_until_a_run_completes_it() {
    let set = Set::new();
    let runtime = set.open::<Plain>().await;
    let same = |request: RunRequest| request.sandbox_options(SandboxOptions::new().file("f", ""));
    run::<Plain>(&runtime, same(marking("a")).max_turns(1)).await;
    let failed = run::<Plain>(&runtime, play("b", [Act::Fail]).thread("t")).await;
    assert_eq!(
        (failed.exit.reason(), Alive::listed(&set.full, &failed)),
        ("failed", Alive::paused(1))
    );
    run::<Plain>(&runtime, same(marking("c"))).await;
    assert_eq!(
        (sights(&runtime, "c").await.as_str(), Alive::at(&set.full)),
        ("[a f]", Alive::NOTHING)
    );
}

#[tokio::test]
async fn options_that_a_continued_sandbox_cannot_get_are_refused() {
    let set = Set::new();
    let runtime = set.open::<Chat>().await;
    let with = |run, file| marking(run).sandbox_options(SandboxOptions::new().file(file, ""));
    for request in [with("a", "f"), marking("b"), with("c", "f")] {
        run::<Chat>(&runtime, request).await;
    }
    let refusal = runtime.run::<Chat>(with("d", "g")).await.unwrap_err();
    assert!(refusal.to_string().contains("other `sandbox_options`"), "{refusal}");
}

#[tokio::test]
async fn nothing_is_spared_without_work_or_against_the_agent_s_word() {
    let set = Set::new();
    let runtime = set.stage.world.open(set.builder::<Plain>().agent::<Tidy>()).await;
    let idle = play("idle", [call("missing", serde_json::json!({}))]).max_turns(1);
    assert_eq!(run::<Plain>(&runtime, idle).await.exit, Exit::MaxTurns);
    assert_eq!(run::<Tidy>(&runtime, marking("a").max_turns(1)).await.exit, Exit::MaxTurns);
    assert_eq!(Alive::at(&set.full), Alive::NOTHING);
    run::<Tidy>(&runtime, marking("b")).await;
    assert_eq!(sights(&runtime, "b").await, "new []");
}

#[tokio::test]
async fn a_stored_run_lists_its_checkpoints_as_its_outcome_does() {
    let set = Set::new();
    assert_eq!(run::<Saver>(&set.open::<Saver>().await, marking("a")).await.kept.len(), 2);
}
