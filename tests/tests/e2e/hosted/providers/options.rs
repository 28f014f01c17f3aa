//! What the options become at each service.

use std::time::Duration;

use serde_json::json;
use zeitlich::sandbox::SandboxErrorKind::Unsupported;
use zeitlich::sandbox::{Daytona, E2b, OnTimeout, SandboxManager, SandboxOptions};

use super::{assert_says, stdout};
use crate::hosted::Hosted;
use crate::hosted::fakes::Status;

fn strict() -> SandboxOptions {
    let options = SandboxOptions::new().allow_host("pypi.org").allow_host("10.0.0.0/8");
    options
        .lifetime(Duration::from_millis(59_500))
        .on_timeout(OnTimeout::Kill)
        .env("TOKEN", "secret")
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn e2b_gets_its_options_and_copies_keep_them() {
    let (cloud, e2b) = E2b::start();
    let manager = SandboxManager::new(e2b.template("missing"));
    let options = strict().public_traffic(false).metadata("team", "a");
    let options = options.custom("template", "python").custom("cpu_count", 2);
    let source = manager.create(options).await.unwrap().unwrap();
    let spec = cloud.spec(source.id());
    let network = json!({"allowOut": ["pypi.org", "10.0.0.0/8"], "denyOut": ["0.0.0.0/0"], "allowPublicTraffic": false});
    let found = json!([spec["templateID"], spec["cpuCount"], spec["metadata"]["team"]]);
    assert_eq!(found, json!(["python", 2, "a"]));

    let snapshot = manager.snapshot(source.id(), SandboxOptions::new()).await.unwrap();
    assert!(!format!("{snapshot:?} {spec}").contains("secret"));
    let more = || SandboxOptions::new().env("MORE", "+");
    let restored = manager.restore(&snapshot, more()).await.unwrap();
    let fork = manager.fork(source.id(), more().on_timeout(OnTimeout::Kill)).await.unwrap();
    for copy in [&restored, &fork] {
        let spec = cloud.spec(copy.id());
        assert_eq!(
            json!([spec["network"], spec["timeout"], spec["autoPause"]]),
            json!([network, 60, false])
        );
        assert_eq!(stdout(copy, "echo $TOKEN$MORE").await, "secret+\n");
    }
    assert_eq!(cloud.time_left(), 60);
    let error = manager.fork(source.id(), SandboxOptions::new().internet(true)).await.unwrap_err();
    assert_says(&error, &["has its source's `internet`"]);
    assert_says(
        &manager.delete_snapshot(&snapshot).await.unwrap_err(),
        &["in use", "first destroy"],
    );
    cloud.advance(60);
    assert_eq!(cloud.statuses(), [Status::Gone; 3]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn e2bs_ports_are_private_unless_asked() {
    let ((cloud, e2b), none) = (E2b::start(), SandboxOptions::new);
    let manager = SandboxManager::new(e2b);
    for (options, is_public) in [(none(), false), (none().public_traffic(true), true)] {
        let source = manager.create(options).await.unwrap().unwrap();
        let snapshot = manager.snapshot(source.id(), none()).await.unwrap();
        let fork = manager.fork(source.id(), none().public_traffic(is_public)).await.unwrap();
        for sandbox in [source, fork, manager.restore(&snapshot, none()).await.unwrap()] {
            assert_eq!(cloud.spec(sandbox.id())["network"]["allowPublicTraffic"], is_public);
        }
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_time_to_live_holds_for_one_pause() {
    let (cloud, e2b, sandbox) = E2b::with_sandbox().await;
    let (manager, id) = (SandboxManager::new(e2b), sandbox.id());
    let error = manager.pause(id, Some(Duration::from_secs(60))).await.unwrap_err();
    assert_eq!(error.kind(), Unsupported);
    manager.pause(id, Some(Duration::from_secs(7200))).await.unwrap();
    assert_eq!(cloud.spec(id)["pausedRetentionSeconds"], 7200);
    manager.keep_alive(id).await.unwrap();
    manager.snapshot(id, SandboxOptions::new()).await.unwrap();
    assert_eq!(cloud.statuses(), [Status::Paused]);
    manager.resume(id).await.unwrap();
    assert!(cloud.spec(id)["pausedRetentionSeconds"].is_null());
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn daytona_gets_its_options() {
    let (cloud, daytona) = Daytona::start();
    let manager = SandboxManager::new(daytona.image("python").workspace("a b"));
    let sandbox = manager.create(strict().custom("cpu", 2)).await.unwrap().unwrap();
    assert_eq!(stdout(&sandbox, "pwd").await, "/home/user/a b\n");
    let mut spec = cloud.spec(sandbox.id());
    spec["labels"].take();
    let expected = json!({
        "image": "python", "cpu": 2, "persistent": false, "labels": null,
        "lifecycle_policy": {"timeout_seconds": 60, "on_timeout": "delete", "idle_expiry_seconds": -1},
        "network_policy": {"block_all": true, "allow_cidrs": ["10.0.0.0/8"], "allow_domains": ["pypi.org"]},
    });
    assert_eq!(spec, expected);
    let closed = manager.create(SandboxOptions::new().internet(false)).await.unwrap().unwrap();
    assert_eq!(cloud.spec(closed.id())["network_policy"], json!({"block_all": true}));
    assert_eq!(cloud.last_grant(), json!({"operations": ["toolbox"], "ports": []}));
    let unpulled = manager.create(SandboxOptions::new().custom("image", "python:3.13")).await;
    assert_says(&unpulled.unwrap_err(), &["IMAGE_NOT_FOUND", "pulled into Daytona"]);
}

async fn refuses<P: Hosted>(all: impl IntoIterator<Item = SandboxOptions>) {
    let (cloud, provider) = P::start();
    let manager = SandboxManager::new(provider);
    for options in all.into_iter().chain([SandboxOptions::new().custom("colour", "red")]) {
        assert_eq!(manager.create(options).await.unwrap_err().kind(), Unsupported);
    }
    let error = manager.create(SandboxOptions::new().env("A;B", "")).await.unwrap_err();
    assert_says(&error, &["cannot name a variable"]);
    assert!(!cloud.statuses().contains(&Status::Running));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn what_a_service_would_ignore_is_refused() {
    let none = SandboxOptions::new;
    refuses::<E2b>([none().deny_host("example.com"), strict().deny_host("10.0.0.1")]).await;
    refuses::<Daytona>([none().deny_host("10.0.0.1"), none().public_traffic(true)]).await;
    #[cfg(feature = "bedrock")]
    {
        use zeitlich::sandbox::{BedrockCodeInterpreter, BedrockRuntime};
        let long = || none().lifetime(Duration::from_hours(9));
        refuses::<BedrockCodeInterpreter>([long(), none().internet(false)]).await;
        refuses::<BedrockRuntime>([long(), none().internet(false)]).await;
    }
}
