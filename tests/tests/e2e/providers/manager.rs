use std::time::Duration;

use zeitlich::sandbox::{
    OnTimeout, SandboxError, SandboxErrorKind, SandboxManager, SandboxOptions, Setup,
};
use zeitlich::testing::Operation;

use super::fake::{Bare, Full};
use super::{local, stdout};

fn variables(names: &str, value: &str) -> SandboxOptions {
    names.split(' ').fold(SandboxOptions::new(), |options, name| options.env(name, value))
}

#[tokio::test]
async fn the_caller_overrides_the_hook_and_the_hook_the_defaults() {
    let manager = SandboxManager::new(Bare::new())
        .defaults(variables("A B C", "default"))
        .before_create(async |run| Ok(Setup::Create(variables("B C", run.run_id().as_str()))));
    let sandbox = manager.create(variables("C", "caller")).await.unwrap().unwrap();
    assert_eq!(stdout(&sandbox, "echo $A $B $C").await, "default detached caller\n");
}

#[tokio::test]
async fn a_hook_that_skips_or_fails_makes_no_sandbox() {
    let fake = Bare::new();
    let skips = SandboxManager::new(fake.clone()).before_create(async |_| Ok(Setup::Skip));
    assert!(skips.create(SandboxOptions::new()).await.unwrap().is_none());
    let fails = skips.before_create(async |_| Err(SandboxError::other("no quota")));
    assert_eq!(fails.create(SandboxOptions::new()).await.unwrap_err().to_string(), "no quota");
    assert_eq!(fake.calls(), []);
}

#[tokio::test]
async fn copies_get_the_defaults_but_neither_hooks_nor_initial_files() {
    let (_root, local) = local();
    let manager = SandboxManager::new(local)
        .defaults(variables("B C", "default").file("log", "initial\n").file("bytes", [0, 255]))
        .after_create(async |sandbox, _| sandbox.shell()?.exec("echo hook >> log").await.map(drop));
    let source = manager.create(variables("A", "source")).await.unwrap().unwrap();
    stdout(&source, "echo work >> log").await;
    let snapshot = manager.snapshot(source.id(), SandboxOptions::new()).await.unwrap();
    let restored = manager.restore(&snapshot, variables("C", "caller")).await.unwrap();
    for copy in [restored, manager.fork(source.id(), variables("C", "caller")).await.unwrap()] {
        let output = stdout(&copy, "cat log; echo $A $B $C").await;
        assert_eq!(output, "initial\nhook\nwork\nsource default caller\n");
        assert_eq!(copy.files().unwrap().read("bytes").await.unwrap(), [0, 255]);
    }
}

#[tokio::test]
async fn a_failed_setup_destroys_the_sandbox_or_says_that_it_is_left() {
    let fake = Bare::new();
    let manager = SandboxManager::new(fake.clone())
        .after_create(async |_, _| Err(SandboxError::transient("the set-up failed")));
    for (options, message) in [
        (SandboxOptions::new(), "the set-up failed"),
        (SandboxOptions::new().file("../out", ""), "cannot write the initial file `../out`"),
    ] {
        assert!(manager.create(options).await.unwrap_err().to_string().starts_with(message));
        assert_eq!(fake.sandboxes(), []);
    }

    fake.fail(Operation::Destroy, 1, SandboxError::other("it is busy"));
    let error = manager.create(SandboxOptions::new()).await.unwrap_err();
    let message = format!("the set-up failed; `{}` is left, since it is busy", fake.sandboxes()[0]);
    assert_eq!((error.kind(), error.to_string()), (SandboxErrorKind::Transient, message));
}

#[tokio::test]
async fn an_option_that_would_be_ignored_is_refused_before_any_call() {
    let (fake, none) = (Full::new(), SandboxOptions::new);
    let manager = SandboxManager::new(fake.clone());
    let sandbox = manager.create(none()).await.unwrap().unwrap();
    let snapshot = manager.snapshot(sandbox.id(), none()).await.unwrap();
    for (name, options) in [
        ("lifetime", none().lifetime(Duration::from_secs(1))),
        ("internet", none().internet(false)),
        ("allowed_hosts", none().allow_host("a.example")),
        ("denied_hosts", none().deny_host("a.example")),
        ("public_traffic", none().public_traffic(false)),
        ("on_timeout", none().on_timeout(OnTimeout::Pause)),
        ("auto_resume", none().auto_resume(true)),
        ("template", none().custom("template", "base")),
    ] {
        for error in [
            manager.create(options.clone()).await.unwrap_err(),
            manager.snapshot(sandbox.id(), options.clone()).await.unwrap_err(),
            manager.restore(&snapshot, options.clone()).await.unwrap_err(),
            manager.fork(sandbox.id(), options.clone()).await.unwrap_err(),
            SandboxManager::new(fake.clone()).defaults(options).create(none()).await.unwrap_err(),
        ] {
            assert_eq!(error.kind(), SandboxErrorKind::Unsupported);
            assert!(error.to_string().contains(&format!("the option `{name}`")), "{error}");
        }
    }
    assert_eq!(fake.calls(), [Operation::Create, Operation::Snapshot]);

    let error = SandboxManager::new(local().1).restore(&snapshot, none()).await.unwrap_err();
    assert!(error.to_string().contains("taken by the provider `full`"), "{error}");
}

#[test]
fn debug_output_shows_no_values() {
    let options = variables("KEY", "secret").file("key", "secret").custom("token", "secret");
    let printed = format!("{:?}", SandboxManager::new(Bare::new()).defaults(options));
    assert!(printed.contains("token") && !printed.contains("secret"), "{printed}");
}
