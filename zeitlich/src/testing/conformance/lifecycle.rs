//! Making, finding, copying and removing sandboxes.

use super::fixture::{Fixture, expect_gone, expect_mark, mark, request};
use super::{CheckResult, ensure, same};
use crate::sandbox::{Features, Sandbox};

pub(super) async fn handles_offer_the_declared_features(fixture: &Fixture) -> CheckResult {
    let created = fixture.sandbox().await?;
    let declared = fixture.manager.info().features;
    let found = fixture.manager.get(created.id()).await?;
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
async fn expect_one<F>(make: impl Fn() -> F) -> CheckResult
where
    F: Future<Output = CheckResult<Sandbox>>,
{
    let first = make().await?;
    mark(&first, "changed").await?;
    let second = make().await?;
    same("the id from a second call with the same key", second.id(), first.id())?;
    expect_mark("the sandbox that was asked for twice", &second, "changed").await
}

pub(super) async fn create_is_idempotent_by_its_key(fixture: &Fixture) -> CheckResult {
    let request = request();
    expect_one(|| fixture.create(request.clone())).await
}

pub(super) async fn sandboxes_are_separate(fixture: &Fixture) -> CheckResult {
    let first = fixture.marked("first").await?;
    let second = fixture.marked("second").await?;
    ensure(first.id() != second.id(), "two keys gave one sandbox")?;
    fixture.manager.destroy(second.id()).await?;
    expect_mark("the first sandbox", &fixture.manager.get(first.id()).await?, "first").await
}

pub(super) async fn a_destroyed_sandbox_is_gone(fixture: &Fixture) -> CheckResult {
    let sandbox = fixture.sandbox().await?;
    fixture.manager.destroy(sandbox.id()).await?;
    expect_gone("`get` after `destroy`", fixture.manager.get(sandbox.id()).await)?;
    let again = fixture.manager.destroy(sandbox.id()).await;
    Ok(again.map_err(|error| format!("a second `destroy` failed: {error}"))?)
}

pub(super) async fn a_lent_sandbox_outlives_destroy(fixture: &Fixture) -> CheckResult {
    let sandbox = fixture.marked("kept").await?;
    fixture.manager.destroy(sandbox.id()).await?;
    expect_mark("the lent sandbox", &fixture.manager.get(sandbox.id()).await?, "kept").await
}

pub(super) async fn another_process_finds_the_sandbox(fixture: &Fixture) -> CheckResult {
    let sandbox = fixture.marked("kept").await?;
    expect_mark("the sandbox", &fixture.other.get(sandbox.id()).await?, "kept").await
}

async fn paused(fixture: &Fixture) -> CheckResult<Sandbox> {
    let sandbox = fixture.marked("kept").await?;
    fixture.manager.pause(sandbox.id()).await?;
    Ok(sandbox)
}

pub(super) async fn a_paused_sandbox_keeps_its_files(fixture: &Fixture) -> CheckResult {
    let sandbox = paused(fixture).await?;
    let again = fixture.manager.pause(sandbox.id()).await;
    again.map_err(|error| format!("a second `pause` failed: {error}"))?;
    expect_mark("the woken sandbox", &fixture.wake(sandbox.id()).await?, "kept").await
}

pub(super) async fn a_paused_sandbox_can_be_destroyed(fixture: &Fixture) -> CheckResult {
    let sandbox = paused(fixture).await?;
    fixture.manager.destroy(sandbox.id()).await?;
    expect_gone("`pause` after `destroy`", fixture.manager.pause(sandbox.id()).await)?;
    expect_gone("waking after `destroy`", fixture.wake(sandbox.id()).await)
}

pub(super) async fn resume_leaves_a_running_sandbox_alone(fixture: &Fixture) -> CheckResult {
    let sandbox = fixture.marked("kept").await?;
    fixture.manager.resume(sandbox.id()).await?;
    expect_mark("the sandbox", &sandbox, "kept").await
}

pub(super) async fn snapshot_is_idempotent_by_its_key(fixture: &Fixture) -> CheckResult {
    let sandbox = fixture.marked("kept").await?;
    let request = request();
    let first = fixture.snapshot(sandbox.id(), request.clone()).await?;
    same("the snapshot's provider", &first.provider, fixture.manager.info().id)?;
    same("the snapshot's sandbox", &first.sandbox_id, sandbox.id())?;
    let second = fixture.snapshot(sandbox.id(), request).await?;
    same("the data from a second call with the same key", second.data, first.data)?;
    expect_mark("the source", &fixture.manager.get(sandbox.id()).await?, "kept").await
}

pub(super) async fn a_snapshot_outlives_its_sandbox(fixture: &Fixture) -> CheckResult {
    let source = fixture.marked("before").await?;
    let snapshot = fixture.snapshot(source.id(), request()).await?;
    mark(&fixture.manager.get(source.id()).await?, "after").await?;
    fixture.manager.destroy(source.id()).await?;
    for _ in 0..2 {
        let restored = fixture.restore(&snapshot, request()).await?;
        expect_mark("a restored sandbox", &restored, "before").await?;
        mark(&restored, "restored").await?;
    }
    Ok(())
}

pub(super) async fn restore_is_idempotent_by_its_key(fixture: &Fixture) -> CheckResult {
    let snapshot = fixture.snapshot(fixture.sandbox().await?.id(), request()).await?;
    let request = request();
    expect_one(|| async { Ok(fixture.restore(&snapshot, request.clone()).await?) }).await
}

pub(super) async fn a_deleted_snapshot_is_gone(fixture: &Fixture) -> CheckResult {
    let source = fixture.marked("kept").await?;
    let deleted = fixture.snapshot(source.id(), request()).await?;
    let twin = fixture.snapshot(source.id(), request()).await?;
    let restored = fixture.restore(&deleted, request()).await?;
    if fixture.pins_snapshots {
        fixture.manager.destroy(restored.id()).await?;
    }
    fixture.manager.delete_snapshot(&deleted).await?;
    expect_gone("restoring a deleted snapshot", fixture.restore(&deleted, request()).await)?;
    if !fixture.pins_snapshots {
        expect_mark("a sandbox whose snapshot was deleted", &restored, "kept").await?;
    }
    expect_mark("another snapshot", &fixture.restore(&twin, request()).await?, "kept").await
}

pub(super) async fn a_paused_sandbox_can_be_snapshotted(fixture: &Fixture) -> CheckResult {
    let snapshot = fixture.snapshot(paused(fixture).await?.id(), request()).await?;
    let restored = fixture.restore(&snapshot, request()).await?;
    expect_mark("the restored sandbox", &fixture.manager.get(restored.id()).await?, "kept").await
}

pub(super) async fn a_fork_is_an_independent_copy(fixture: &Fixture) -> CheckResult {
    let source = fixture.marked("source").await?;
    let fork = fixture.fork(source.id(), request()).await?;
    expect_mark("a new fork", &fork, "source").await?;
    mark(&fork, "fork").await?;
    expect_mark("the source", &fixture.manager.get(source.id()).await?, "source").await?;
    fixture.manager.destroy(source.id()).await?;
    expect_mark("the fork", &fixture.manager.get(fork.id()).await?, "fork").await?;
    expect_gone("forking a destroyed sandbox", fixture.fork(source.id(), request()).await)
}

pub(super) async fn fork_is_idempotent_by_its_key(fixture: &Fixture) -> CheckResult {
    let source = fixture.sandbox().await?;
    let request = request();
    expect_one(|| async { Ok(fixture.fork(source.id(), request.clone()).await?) }).await
}

pub(super) async fn a_paused_sandbox_can_be_forked(fixture: &Fixture) -> CheckResult {
    let source = paused(fixture).await?;
    let fork = fixture.fork(source.id(), request()).await?;
    expect_mark("the fork", &fixture.manager.get(fork.id()).await?, "kept").await?;
    expect_mark("the source", &fixture.wake(source.id()).await?, "kept").await
}
