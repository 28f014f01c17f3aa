//! Making, finding, copying and removing sandboxes.

use super::trial::{Trial, expect_gone, expect_mark, mark, request};
use super::{Verdict, ensure, same};
use crate::sandbox::{Features, Sandbox};

pub(super) async fn handles_offer_the_declared_features(trial: &Trial) -> Verdict {
    let (created, declared) = (trial.sandbox().await?, trial.manager.info().features);
    let found = trial.manager.get(created.id()).await?;
    same("the id from `get`", found.id(), created.id())?;
    for handle in [created, found] {
        same("having files", handle.files().is_ok(), declared.contains(Features::FILES))?;
        same("having a shell", handle.shell().is_ok(), declared.contains(Features::EXEC))?;
        // A provider that wraps another may leave the other's jobs undeclared.
        ensure(handle.jobs().is_ok() || !declared.contains(Features::JOBS), "it has no jobs")?;
    }
    Ok(())
}

/// Sends one request twice, as a step does that crashed before it could record the answer.
async fn expect_one<F>(make: impl Fn() -> F) -> Verdict
where
    F: Future<Output = Verdict<Sandbox>>,
{
    let first = make().await?;
    mark(&first, "changed").await?;
    let second = make().await?;
    same("the id from a second call with the same key", second.id(), first.id())?;
    expect_mark("the sandbox that was asked for twice", &second, "changed").await
}

pub(super) async fn create_is_idempotent_by_its_key(trial: &Trial) -> Verdict {
    let request = request();
    expect_one(|| trial.create(request.clone())).await
}

pub(super) async fn sandboxes_are_separate(trial: &Trial) -> Verdict {
    let (first, second) = (trial.marked("first").await?, trial.marked("second").await?);
    ensure(first.id() != second.id(), "two keys gave one sandbox")?;
    trial.manager.destroy(second.id()).await?;
    expect_mark("the first sandbox", &trial.manager.get(first.id()).await?, "first").await
}

pub(super) async fn a_destroyed_sandbox_is_gone(trial: &Trial) -> Verdict {
    let sandbox = trial.sandbox().await?;
    trial.manager.destroy(sandbox.id()).await?;
    expect_gone("`get` after `destroy`", trial.manager.get(sandbox.id()).await)?;
    let again = trial.manager.destroy(sandbox.id()).await;
    Ok(again.map_err(|error| format!("a second `destroy` failed: {error}"))?)
}

pub(super) async fn a_lent_sandbox_outlives_destroy(trial: &Trial) -> Verdict {
    let sandbox = trial.marked("kept").await?;
    trial.manager.destroy(sandbox.id()).await?;
    expect_mark("the lent sandbox", &trial.manager.get(sandbox.id()).await?, "kept").await
}

pub(super) async fn another_process_finds_the_sandbox(trial: &Trial) -> Verdict {
    let sandbox = trial.marked("kept").await?;
    expect_mark("the sandbox", &trial.other.get(sandbox.id()).await?, "kept").await
}

async fn paused(trial: &Trial) -> Verdict<Sandbox> {
    let sandbox = trial.marked("kept").await?;
    trial.manager.pause(sandbox.id()).await?;
    Ok(sandbox)
}

pub(super) async fn a_paused_sandbox_keeps_its_files(trial: &Trial) -> Verdict {
    let sandbox = paused(trial).await?;
    let again = trial.manager.pause(sandbox.id()).await;
    again.map_err(|error| format!("a second `pause` failed: {error}"))?;
    expect_mark("the woken sandbox", &trial.wake(sandbox.id()).await?, "kept").await
}

pub(super) async fn a_paused_sandbox_can_be_destroyed(trial: &Trial) -> Verdict {
    let sandbox = paused(trial).await?;
    trial.manager.destroy(sandbox.id()).await?;
    expect_gone("`pause` after `destroy`", trial.manager.pause(sandbox.id()).await)?;
    expect_gone("waking after `destroy`", trial.wake(sandbox.id()).await)
}

pub(super) async fn resume_leaves_a_running_sandbox_alone(trial: &Trial) -> Verdict {
    let sandbox = trial.marked("kept").await?;
    trial.manager.resume(sandbox.id()).await?;
    expect_mark("the sandbox", &sandbox, "kept").await
}

pub(super) async fn snapshot_is_idempotent_by_its_key(trial: &Trial) -> Verdict {
    let (sandbox, request) = (trial.marked("kept").await?, request());
    let first = trial.snapshot(sandbox.id(), request.clone()).await?;
    same("the snapshot's provider", &first.provider, trial.manager.info().id)?;
    same("the snapshot's sandbox", &first.sandbox_id, sandbox.id())?;
    let second = trial.snapshot(sandbox.id(), request).await?;
    same("the data from a second call with the same key", second.data, first.data)?;
    expect_mark("the source", &trial.manager.get(sandbox.id()).await?, "kept").await
}

pub(super) async fn a_snapshot_outlives_its_sandbox(trial: &Trial) -> Verdict {
    let source = trial.marked("before").await?;
    let snapshot = trial.snapshot(source.id(), request()).await?;
    mark(&trial.manager.get(source.id()).await?, "after").await?;
    trial.manager.destroy(source.id()).await?;
    for _ in 0..2 {
        let restored = trial.restore(&snapshot, request()).await?;
        expect_mark("a restored sandbox", &restored, "before").await?;
        mark(&restored, "restored").await?;
    }
    Ok(())
}

pub(super) async fn restore_is_idempotent_by_its_key(trial: &Trial) -> Verdict {
    let snapshot = trial.snapshot(trial.sandbox().await?.id(), request()).await?;
    let request = request();
    expect_one(|| async { Ok(trial.restore(&snapshot, request.clone()).await?) }).await
}

pub(super) async fn a_deleted_snapshot_is_gone(trial: &Trial) -> Verdict {
    let source = trial.marked("kept").await?;
    let deleted = trial.snapshot(source.id(), request()).await?;
    let twin = trial.snapshot(source.id(), request()).await?;
    let restored = trial.restore(&deleted, request()).await?;
    if trial.pins_snapshots {
        trial.manager.destroy(restored.id()).await?;
    }
    trial.manager.delete_snapshot(&deleted).await?;
    expect_gone("restoring a deleted snapshot", trial.restore(&deleted, request()).await)?;
    if !trial.pins_snapshots {
        expect_mark("a sandbox whose snapshot was deleted", &restored, "kept").await?;
    }
    expect_mark("another snapshot", &trial.restore(&twin, request()).await?, "kept").await
}

pub(super) async fn a_paused_sandbox_can_be_snapshotted(trial: &Trial) -> Verdict {
    let snapshot = trial.snapshot(paused(trial).await?.id(), request()).await?;
    let restored = trial.restore(&snapshot, request()).await?;
    expect_mark("the restored sandbox", &trial.manager.get(restored.id()).await?, "kept").await
}

pub(super) async fn a_fork_is_an_independent_copy(trial: &Trial) -> Verdict {
    let source = trial.marked("source").await?;
    let fork = trial.fork(source.id(), request()).await?;
    expect_mark("a new fork", &fork, "source").await?;
    mark(&fork, "fork").await?;
    expect_mark("the source", &trial.manager.get(source.id()).await?, "source").await?;
    trial.manager.destroy(source.id()).await?;
    expect_mark("the fork", &trial.manager.get(fork.id()).await?, "fork").await?;
    expect_gone("forking a destroyed sandbox", trial.fork(source.id(), request()).await)
}

pub(super) async fn fork_is_idempotent_by_its_key(trial: &Trial) -> Verdict {
    let (source, request) = (trial.sandbox().await?, request());
    expect_one(|| async { Ok(trial.fork(source.id(), request.clone()).await?) }).await
}

pub(super) async fn a_paused_sandbox_can_be_forked(trial: &Trial) -> Verdict {
    let source = paused(trial).await?;
    let fork = trial.fork(source.id(), request()).await?;
    expect_mark("the fork", &trial.manager.get(fork.id()).await?, "kept").await?;
    expect_mark("the source", &trial.wake(source.id()).await?, "kept").await
}
