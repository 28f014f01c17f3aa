use zeitlich::sandbox::{
    Capabilities, Features, Pause, ProviderOrSlot, Resume, SandboxError, SandboxManager,
    SandboxOptions, SandboxProvider,
};
use zeitlich::testing::{Operation, fake_provider};

use super::{create, request, stdout};

fake_provider!(pub(super) Bare, caps = []);
fake_provider!(pub(super) Sleepy, caps = [pause]);
fake_provider! {
    /// Can do everything.
    pub(super) Full,
    caps = [pause, resume, snapshot, restore, fork],
    features = [files, exec, persistent],
}

#[test]
fn a_fake_declares_what_it_lists() {
    assert_eq!((Bare::ID, Bare::CAPABILITIES), ("bare", Capabilities::NONE));
    assert_eq!(Sleepy::CAPABILITIES, Capabilities::PAUSE);
    assert_eq!(Sleepy::FEATURES, Features::FILES.and(Features::EXEC));
    assert!(Full::FEATURES.contains(Features::PERSISTENT));
}

#[tokio::test]
async fn calls_and_what_is_alive_are_listed() {
    use Operation::{Create, Destroy, Pause, Restore, Snapshot};
    let fake = Full::default();
    let manager = SandboxManager::new(fake.clone());
    let options = SandboxOptions::new().env("WHO", "Ada").metadata("team", "a");
    let first = manager.create(options.clone()).await.unwrap().unwrap();
    stdout(&first, "echo $WHO > who").await;
    let snapshot = manager.snapshot(first.id(), SandboxOptions::new()).await.unwrap();
    let second = manager.restore(&snapshot, SandboxOptions::new()).await.unwrap();
    manager.pause(second.id(), None).await.unwrap();
    manager.destroy(first.id()).await.unwrap();

    assert_eq!(fake.files(second.id()).unwrap().read("who").await.unwrap(), b"Ada\n");
    assert_eq!(fake.options(first.id()), Some(options));
    assert_eq!(fake.calls(), [Create, Snapshot, Restore, Pause, Destroy]);
    assert_eq!(fake.sandboxes(), [second.id().clone()]);
    assert_eq!(fake.paused(), fake.sandboxes());
    assert_eq!(fake.snapshots(), [snapshot]);
}

#[tokio::test]
async fn faults_strike_before_or_after_the_effect_in_the_order_planned() {
    let (fake, request) = (Bare::new(), request());
    fake.fail(Operation::Create, 0, SandboxError::other("never"));
    fake.fail(Operation::Create, 2, SandboxError::transient("before"));
    fake.fail_after(Operation::Create, 1, SandboxError::transient("after"));
    for (message, alive) in [("before", 0), ("before", 0), ("after", 1)] {
        assert_eq!(fake.create(&request).await.unwrap_err().to_string(), message);
        assert_eq!(fake.sandboxes().len(), alive);
    }
    let sandbox = fake.create(&request).await.unwrap();
    assert_eq!(fake.sandboxes(), [sandbox.id().clone()]);

    fake.hang_after(Operation::Destroy);
    let wait = std::time::Duration::from_millis(10);
    tokio::time::timeout(wait, fake.destroy(sandbox.id())).await.unwrap_err();
    assert_eq!(fake.sandboxes(), []);
    fake.destroy(sandbox.id()).await.unwrap();
}

#[tokio::test]
async fn get_wakes_a_paused_sandbox_only_without_resume() {
    let (strict, sleepy) = (Full::new(), Sleepy::new());
    let id = create(&strict).await.id().clone();
    strict.pause(&id, None).await.unwrap();
    assert!(strict.get(&id).await.unwrap_err().to_string().contains("is paused"));
    strict.resume(&id).await.unwrap();
    strict.get(&id).await.unwrap();

    let id = create(&sleepy).await.id().clone();
    sleepy.pause(&id, None).await.unwrap();
    sleepy.get(&id).await.unwrap();
    assert_eq!(sleepy.paused(), []);
}

#[tokio::test]
async fn a_lost_sandbox_is_gone_for_old_handles_too() {
    let fake = Bare::new();
    let sandbox = create(&fake).await;
    fake.lose(sandbox.id());
    assert_eq!(fake.calls(), [Operation::Create]);
    assert!(fake.get(sandbox.id()).await.unwrap_err().is_gone());
    assert!(sandbox.shell().unwrap().exec("true").await.unwrap_err().is_gone());
    assert!(sandbox.files().unwrap().write("a", "").await.is_err());
}
