use std::fmt::Debug;

use tokio::sync::Mutex;

use super::{CheckResult, ensure, same};
use crate::sandbox::{
    AnyManager, Capabilities, Command, Sandbox, SandboxError, SandboxOptions, SandboxRequest,
};
use crate::types::{RunContext, SandboxId, SandboxSnapshot};

/// One check's access to the provider. It notes what is made, to remove it afterwards.
pub(super) struct Fixture {
    pub(super) manager: Box<dyn AnyManager>,
    /// Stands for another process.
    pub(super) other: Box<dyn AnyManager>,
    pub(super) lent: bool,
    pub(super) pins_snapshots: bool,
    sandboxes: Mutex<Vec<Sandbox>>,
    snapshots: Mutex<Vec<SandboxSnapshot>>,
}

impl Fixture {
    pub(super) fn new(
        manager: Box<dyn AnyManager>,
        other: Box<dyn AnyManager>,
        lent: bool,
    ) -> Self {
        Self {
            manager,
            other,
            lent,
            pins_snapshots: false,
            sandboxes: Mutex::default(),
            snapshots: Mutex::default(),
        }
    }

    pub(super) async fn sandbox(&self) -> CheckResult<Sandbox> {
        self.create(request()).await
    }

    /// A new sandbox with a [`mark`].
    pub(super) async fn marked(&self, text: &str) -> CheckResult<Sandbox> {
        let sandbox = self.sandbox().await?;
        mark(&sandbox, text).await?;
        Ok(sandbox)
    }

    pub(super) async fn create(&self, request: SandboxRequest) -> CheckResult<Sandbox> {
        let run = RunContext::detached();
        let request = self.manager.plan_creation(request, &run).await?;
        let request = request.ok_or("the manager's hook skips the sandbox")?;
        let sandbox = self.manager.create(&request).await?;
        // Cleaning up empties a lent workspace, so nothing in it may be somebody's.
        if let Some(files) = sandbox.files().ok().filter(|_| self.lent)
            && self.sandboxes.lock().await.is_empty()
        {
            ensure(files.list(".").await?.is_empty(), "a lent workspace must be empty at first")?;
        }
        let sandbox = self.note(sandbox).await;
        self.manager.prepare(&sandbox, &request, &run).await?;
        Ok(sandbox)
    }

    pub(super) async fn fork(&self, id: &SandboxId, request: SandboxRequest) -> Made<Sandbox> {
        Ok(self.note(self.manager.fork(id, request).await?).await)
    }

    pub(super) async fn restore(
        &self,
        from: &SandboxSnapshot,
        request: SandboxRequest,
    ) -> Made<Sandbox> {
        Ok(self.note(self.manager.restore(from, request).await?).await)
    }

    pub(super) async fn snapshot(
        &self,
        id: &SandboxId,
        request: SandboxRequest,
    ) -> Made<SandboxSnapshot> {
        let snapshot = self.manager.snapshot(id, request).await?;
        self.snapshots.lock().await.push(snapshot.clone());
        Ok(snapshot)
    }

    /// Continues a paused sandbox, as a run would.
    pub(super) async fn wake(&self, id: &SandboxId) -> Made<Sandbox> {
        if self.manager.info().capabilities.contains(Capabilities::RESUME) {
            self.manager.resume(id).await?;
        }
        self.manager.get(id).await
    }

    async fn note(&self, sandbox: Sandbox) -> Sandbox {
        self.sandboxes.lock().await.push(sandbox.clone());
        sandbox
    }

    /// Tries everything, and reports the first failure.
    pub(super) async fn clean_up(&self) -> CheckResult {
        let mut result = Ok(());
        for sandbox in self.sandboxes.lock().await.iter() {
            if self.lent {
                result = result.and(empty(sandbox).await);
            }
            result = result.and(self.manager.destroy(sandbox.id()).await);
        }
        for snapshot in self.snapshots.lock().await.iter() {
            result = result.and(self.manager.delete_snapshot(snapshot).await);
        }
        Ok(result.map_err(|error| format!("cleaning up failed: {error}"))?)
    }
}

type Made<T> = Result<T, SandboxError>;

async fn empty(sandbox: &Sandbox) -> Made<()> {
    let Ok(mut files) = sandbox.files() else { return Ok(()) };
    for entry in files.list(".").await? {
        files.remove(&entry.name).await?;
    }
    Ok(())
}

pub(super) fn request() -> SandboxRequest {
    SandboxRequest::new(SandboxOptions::new())
}

/// The output of a command that must succeed.
pub(super) async fn stdout(sandbox: &Sandbox, command: impl Into<Command>) -> CheckResult<String> {
    let command = command.into();
    let output = sandbox.shell()?.exec(command.clone()).await?;
    ensure(output.exit_code == 0, format_args!("`{}` gave {output:?}", command.script))?;
    Ok(output.stdout)
}

/// Leaves a word in a sandbox, by whichever feature it has.
pub(super) async fn mark(sandbox: &Sandbox, word: &str) -> CheckResult {
    if let Ok(mut files) = sandbox.files() {
        files.write("mark", word).await?;
    } else if sandbox.shell().is_ok() {
        stdout(sandbox, format!("printf {word} > mark")).await?;
    }
    Ok(())
}

pub(super) async fn expect_mark(what: &str, sandbox: &Sandbox, word: &str) -> CheckResult {
    let found = match (sandbox.files(), sandbox.shell()) {
        (Ok(files), _) => files.read_to_string("mark").await.map_err(Into::into),
        (_, Ok(_)) => stdout(sandbox, "cat mark").await,
        _ => return Ok(()),
    };
    let what = format!("the file in {what}");
    same(&what, found.map_err(|error| format!("cannot read {what}: {error}"))?, word)
}

pub(super) fn expect_gone(what: &str, result: Made<impl Debug>) -> CheckResult {
    let gone = result.as_ref().is_err_and(SandboxError::is_gone);
    ensure(gone, format_args!("{what} gave {result:?}, not `SandboxError::gone`"))
}
