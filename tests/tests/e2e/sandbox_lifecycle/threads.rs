//! Which files an agent finds when it continues or forks a thread.

use zeitlich::prelude::*;
use zeitlich::{Error, FailureKind, RuntimeBuilder};

use super::*;
use crate::stage::*;

/// Declares the agent `Chat`, and opens a runtime for it.
macro_rules! chat {
    ($provider:ident $settings:tt) => {{
        agent! { Chat { system: "", tools: [leave_mark], sandbox: $provider $settings } }
        let fake = $provider::new();
        Chats::open(Fake::clone(&fake), |builder| builder.agent::<Chat>().provider(fake)).await
    }};
}

struct Chats {
    _stage: Stage,
    fake: Fake,
    runtime: Runtime,
}

impl Chats {
    /// Begins with the run and thread `a`, which marks `a`.
    async fn open(fake: Fake, register: impl FnOnce(RuntimeBuilder) -> RuntimeBuilder) -> Self {
        let stage = Stage::new();
        let runtime = stage.world.open(register(stage.builder())).await;
        let chats = Self { _stage: stage, fake, runtime };
        chats.run(marking("a")).await.unwrap();
        chats
    }

    async fn run(&self, request: RunRequest) -> Result<zeitlich::Outcome, Error> {
        self.runtime.start_named("Chat", request).await?.outcome().await
    }

    async fn sights(&self, request: RunRequest) -> String {
        let outcome = self.run(request).await.unwrap();
        assert_eq!(outcome.exit, Exit::Completed);
        sights(&self.runtime, outcome.run_id).await
    }
}

fn marking(name: &str) -> RunRequest {
    play(name, [mark(name)])
}

#[tokio::test]
async fn files_outlive_each_message_and_a_fork_has_its_own() {
    for (chats, alive) in [
        (chat!(Full { mode: continue, shutdown: pause }), Alive::paused(2)),
        (chat!(ForksPauses { mode: continue, shutdown: pause }), Alive::paused(2)),
        (chat!(SnapsRestores { mode: continue, shutdown: keep }), Alive::running(2)),
        (chat!(Forks { mode: fork, shutdown: keep }), Alive::running(5)),
        (chat!(SnapsRestores { mode: from_snapshot, shutdown: snapshot }), Alive::snapshots(5)),
    ] {
        assert_eq!(chats.sights(marking("b").continue_thread("a")).await, "[a]");
        assert_eq!(chats.sights(marking("c").fork_thread("a")).await, "[a b]");
        assert_eq!(chats.sights(marking("d").continue_thread("a")).await, "[a b]");
        assert_eq!(chats.sights(marking("e").continue_thread("c")).await, "[a b c]");
        assert_eq!(Alive::at(&chats.fake), alive);
    }
}

#[tokio::test]
async fn a_fork_is_refused_where_the_provider_cannot_copy() {
    for chats in [
        chat!(Resumes { mode: continue, shutdown: pause }),
        chat!(Snaps { mode: continue, shutdown: snapshot }),
    ] {
        let calls = chats.fake.calls();
        let refusal = chats.run(marking("b").fork_thread("a")).await.unwrap_err();

        assert!(
            matches!(&refusal, Error::Request(why) if why.message().contains("a forked thread"))
        );
        assert!(matches!(chats.runtime.thread("b").await, Err(Error::UnknownThread(_))));
        assert_eq!(chats.fake.calls(), calls);
    }
}

#[tokio::test]
async fn a_temporary_snapshot_that_cannot_be_deleted_is_listed() {
    let chats = chat!(SnapsRestores { mode: continue, shutdown: keep });
    let source = chats.fake.sandboxes().remove(0);
    chats.fake.fail(Operation::DeleteSnapshot, usize::MAX, SandboxError::other("stuck"));
    let outcome = chats.run(marking("b").fork_thread("a")).await.unwrap();

    assert_eq!(sights(&chats.runtime, "b").await, "[a]");
    chats.fake.lose(&source);
    assert_eq!(Alive::listed(&chats.fake, &outcome), Alive { running: 1, paused: 0, snapshots: 1 });
}

#[tokio::test]
async fn a_fork_from_where_a_checkpoint_failed_is_told_that_it_has_no_files() {
    let chats = chat!(SnapsRestores { mode: continue, shutdown: destroy, checkpoint: every_turn });
    chats.fake.pass(Operation::Snapshot, 1);
    chats.fake.fail(Operation::Snapshot, 1, SandboxError::other("no room"));
    chats.run(marking("b")).await.unwrap();
    assert_eq!(chats.sights(marking("c").fork_thread("b")).await, "new []");
}

#[tokio::test]
async fn a_failed_copy_leaves_nothing_temporary() {
    let chats = chat!(SnapsRestores { mode: continue, shutdown: keep });
    chats.fake.fail(Operation::Restore, 1, SandboxError::other("broken"));
    let outcome = chats.run(marking("b").fork_thread("a")).await.unwrap();

    assert_eq!(outcome.exit.reason(), "failed");
    assert_eq!(Alive::at(&chats.fake), Alive::running(1));
}

#[tokio::test]
async fn a_threads_lost_sandbox_fails_one_run_and_the_next_is_told() {
    let chats = chat!(Resumes { mode: continue, shutdown: pause });
    chats.fake.lose(&chats.fake.sandboxes()[0]);
    let outcome = chats.run(marking("b").continue_thread("a")).await.unwrap();

    assert_eq!(outcome.exit.failure().unwrap().kind(), FailureKind::SandboxLost);
    assert_eq!(chats.sights(marking("c").continue_thread("a")).await, "new []");
}

#[tokio::test]
async fn a_mistyped_sandbox_id_does_not_cost_the_thread_its_own() {
    let chats = chat!(Resumes { mode: continue, shutdown: pause });
    let outcome = chats.run(marking("b").continue_thread("a").sandbox("typo")).await.unwrap();

    assert_eq!(outcome.exit.failure().unwrap().kind(), FailureKind::SandboxLost);
    assert_eq!(chats.sights(marking("c").continue_thread("a")).await, "[a]");
}

#[tokio::test]
async fn a_sandbox_that_was_woken_and_cannot_be_reached_is_paused_again() {
    let chats = chat!(Resumes { mode: continue, shutdown: pause });
    chats.fake.fail(Operation::Get, 1, SandboxError::other("broken"));
    let outcome = chats.run(marking("b").continue_thread("a")).await.unwrap();

    assert_eq!(outcome.exit.reason(), "failed");
    assert_eq!(Alive::listed(&chats.fake, &outcome), Alive::paused(1));
}

#[tokio::test]
async fn inherit_refuses_to_start_without_a_sandbox() {
    agent! { Guest { system: "", sandbox: Bare { mode: inherit } } }
    let (stage, fake) = (Stage::new(), Bare::new());
    let runtime = stage.world.open(stage.builder().agent::<Guest>().provider(fake.clone())).await;
    assert!(matches!(runtime.run::<Guest>(play("r", [])).await, Err(Error::Request(_))));
    assert_eq!(fake.calls(), []);
}
