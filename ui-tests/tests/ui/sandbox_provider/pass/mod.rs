//! What `#[sandbox_provider]` accepts, and what it declares.

use zeitlich::prelude::*;
use zeitlich::sandbox::{Features, SandboxManager};
use zeitlich_ui_tests::{Basic, Complete, ForkOnly, Pausing, SnapshotOnly, implement, methods};

#[sandbox_provider(id = "the-lab", features = [exec], caps = [],)]
struct Named;
implement!(Named: SandboxProvider);

#[sandbox_provider(caps = [fork])]
struct Generic<C: Send + Sync + 'static, const N: usize = 1>(C)
where
    C: Clone;

impl<C: Clone + Send + Sync + 'static, const N: usize> SandboxProvider for Generic<C, N> {
    methods!(SandboxProvider);
}

impl<C: Clone + Send + Sync + 'static, const N: usize> Fork for Generic<C, N> {
    methods!(Fork);
}

#[sandbox_provider(caps = [pause])]
#[cfg(false)]
struct Absent;

fn operations<P: ProviderOrSlot>() -> Vec<&'static str> {
    P::activities().iter().skip(2).map(|activity| activity.operation()).collect()
}

#[test]
fn the_id_is_the_name_in_lower_camel_case_unless_given() {
    assert_eq!([ForkOnly::ID, Generic::<u8>::ID, Named::ID], ["forkOnly", "generic", "the-lab"]);
}

#[test]
fn the_sets_are_what_is_listed() {
    assert!(Basic::CAPABILITIES.is_empty());
    assert_eq!(Pausing::CAPABILITIES.to_string(), "pause, resume");
    assert_eq!(Complete::CAPABILITIES.to_string(), "pause, resume, snapshot, restore, fork");
    assert_eq!(Basic::FEATURES.to_string(), "files, exec, persistent");
    assert_eq!(Named::FEATURES, Features::EXEC);
}

#[test]
fn the_activity_table_holds_only_what_is_declared() {
    let names: Vec<_> = Basic::activities().iter().map(|it| it.name("codingAgent")).collect();
    assert_eq!(names, ["basicCodingAgentCreateSandbox", "basicCodingAgentDestroySandbox"]);
    assert_eq!(operations::<Pausing>(), ["PauseSandbox", "ResumeSandbox"]);
    assert_eq!(operations::<SnapshotOnly>(), ["SnapshotSandbox", "DeleteSandboxSnapshot"]);
    assert_eq!(operations::<ForkOnly>(), ["ForkSandbox"]);
}

#[tokio::test]
async fn a_manager_reaches_a_declared_operation() {
    let manager = SandboxManager::new(Generic::<u8>(0));
    let refusal = manager.fork(&"source".into(), Default::default()).await.unwrap_err();
    assert_eq!(refusal.to_string(), SandboxError::unsupported("fork").to_string());
}
