//! The conformance suite finds what is wrong with a provider, and blames the right check.

use std::sync::Arc;
use std::time::Duration;

use zeitlich::sandbox::{
    Command, CommandOutput, Exec, Fork, InMemory, Sandbox, SandboxError, SandboxProvider,
    SandboxRequest, Shell,
};
use zeitlich::testing::conformance::ProviderSuite;
use zeitlich::testing::fake_provider;
use zeitlich::{SandboxId, sandbox_provider};

use super::request;

type Result<T> = std::result::Result<T, SandboxError>;

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    IgnoresTheKey,
    NeverDestroys,
    ForksByAlias,
    PanicsInFork,
    FailsOnExitStatus,
    IgnoresCancel,
}

#[sandbox_provider(caps = [fork], features = [exec])]
struct Broken(InMemory, Flaw);

struct BrokenShell(Arc<Shell>, Flaw);

impl Broken {
    fn handle(&self, sandbox: Sandbox) -> Result<Sandbox> {
        Ok(Sandbox::new(sandbox.id()).with_exec(BrokenShell(Arc::new(sandbox.shell()?), self.1)))
    }
}

impl SandboxProvider for Broken {
    async fn create(&self, given: &SandboxRequest) -> Result<Sandbox> {
        let request = if self.1 == Flaw::IgnoresTheKey { request() } else { given.clone() };
        self.handle(self.0.create(&request).await?)
    }

    async fn get(&self, id: &SandboxId) -> Result<Sandbox> {
        self.handle(self.0.get(id).await?)
    }

    async fn destroy(&self, id: &SandboxId) -> Result<()> {
        if self.1 == Flaw::NeverDestroys { Ok(()) } else { self.0.destroy(id).await }
    }
}

impl Fork for Broken {
    async fn fork(&self, source: &SandboxId, request: &SandboxRequest) -> Result<Sandbox> {
        match self.1 {
            Flaw::ForksByAlias => self.get(source).await,
            Flaw::PanicsInFork => panic!("on purpose"),
            _ => self.handle(self.0.fork(source, request).await?),
        }
    }
}

impl Exec for BrokenShell {
    async fn exec(&self, command: &Command) -> Result<CommandOutput> {
        let (shell, command) = (Arc::clone(&self.0), command.clone());
        let run = async move { shell.exec(command).await };
        match self.1 {
            Flaw::IgnoresCancel => tokio::spawn(run).await.unwrap(),
            Flaw::FailsOnExitStatus => match run.await? {
                output if output.exit_code > 1 && !output.timed_out => Err(SandboxError::other("")),
                output => Ok(output),
            },
            _ => run.await,
        }
    }
}

#[tokio::test]
async fn each_flaw_fails_its_own_checks() {
    let cases: [(_, &[_]); 6] = [
        (Flaw::IgnoresTheKey, &["create_is_idempotent_by_its_key"]),
        (Flaw::NeverDestroys, &["a_destroyed_sandbox_is_gone", "a_fork_is_an_independent_copy"]),
        (Flaw::ForksByAlias, &["a_fork_is_an_independent_copy"]),
        (Flaw::PanicsInFork, &["a_fork_is_an_independent_copy", "fork_is_idempotent_by_its_key"]),
        (Flaw::FailsOnExitStatus, &["any_exit_status_is_a_result"]),
        (Flaw::IgnoresCancel, &["a_cancel_ends_the_whole_tree"]),
    ];
    let checks = cases.map(async |(flaw, expected)| {
        let failures =
            ProviderSuite::new(|| Broken(InMemory::new(), flaw)).run().await.unwrap_err();
        assert_eq!(failures.checks().collect::<Vec<_>>(), expected, "{failures}");
    });
    futures_util::future::join_all(checks).await;
}

#[tokio::test]
async fn a_declaration_that_is_not_true_fails() {
    fake_provider!(Boaster, caps = [], features = [persistent]);
    let failures = ProviderSuite::new(Boaster::new).run().await.unwrap_err();
    let expected = ["handles_offer_the_declared_features", "another_process_finds_the_sandbox"];
    assert_eq!(failures.checks().collect::<Vec<_>>(), expected, "{failures}");
}

#[tokio::test]
async fn a_provider_that_hangs_fails() {
    fake_provider!(Stuck, caps = [], features = []);
    let connect = || {
        let stuck = Stuck::new();
        stuck.hang_after(zeitlich::testing::Operation::Create);
        stuck
    };
    let failures = ProviderSuite::new(connect).timeout(Duration::from_millis(10)).run().await;
    assert!(failures.unwrap_err().to_string().contains("did not end within 10ms"));
}
