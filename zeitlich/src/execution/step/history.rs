//! Recording what tools and hooks change in a sandbox, where its provider keeps a history.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::{Fault, Scope};
use crate::sandbox::history::{Record, Recording};
use crate::session::SandboxRef;
use crate::store::{KeptRecord, RunRecord, Write};
use crate::types::{Failure, FailureKind, RunId};

/// How long a cancelled run waits for the end of a recording.
const GRACE: Duration = Duration::from_millis(500);

/// A call whose changes are being recorded, if they are.
#[derive(Default)]
pub(super) struct Call(Option<(Box<dyn Recording>, Write)>);

impl Call {
    /// A call that could not be taken back is not made: the run stalls.
    pub(super) async fn begin(scope: &Scope, sandbox: Option<&SandboxRef>) -> Result<Self, Fault> {
        let Some(sandbox) = sandbox else { return Ok(Self::default()) };
        let Some(Owner { record, turn, listing }) = Owner::of(scope, sandbox).await? else {
            return Ok(Self::default());
        };
        // What a hook does before the first turn counts for that one.
        match record.begin(turn.max(1)).await {
            Ok(recording) => Ok(Self(Some((recording, listing)))),
            Err(error) => Err(unrecorded(&error)),
        }
    }

    /// Gives the write that lists the history.
    pub(super) async fn end(self, cancel: &CancellationToken) -> Option<Write> {
        let (recording, listing) = self.0?;
        let given_up = async {
            cancel.cancelled().await;
            tokio::time::sleep(GRACE).await;
        };
        // The call has had its effect, and a recording that is left open is ended later.
        tokio::select! {
            ended = recording.end() => if let Err(error) = ended {
                tracing::warn!(%error, "cannot yet record what a call changed");
            },
            () = given_up => {}
        }
        Some(listing)
    }
}

/// The write that lists the history of a sandbox that the run has just got, before there is any.
/// It cannot fail, or the sandbox would be lost with the step.
pub(super) async fn list(scope: &Scope, sandbox: &SandboxRef) -> Option<Write> {
    let Owner { record, turn, listing } = Owner::of(scope, sandbox).await.ok()??;
    if let Err(error) = record.enter(turn).await {
        tracing::warn!(%error, "cannot yet record the run's sandbox");
    }
    Some(listing)
}

/// The topmost run that works in a sandbox. Its subagents' changes there are its own.
struct Owner {
    record: Arc<dyn Record>,
    turn: u32,
    listing: Write,
}

impl Owner {
    async fn of(scope: &Scope, sandbox: &SandboxRef) -> Result<Option<Self>, Fault> {
        let manager = &scope.registry.provider(&sandbox.provider)?.manager;
        let history = |key: &str| manager.history(&sandbox.id, key).filter(|it| it.is_on);
        if history("").is_none() {
            return Ok(None);
        }
        let mut run = stored(scope, &scope.key.id).await?;
        while let Some(parent) = &run.parent {
            let parent = stored(scope, parent).await?;
            if parent.session.sandbox_id().as_ref() != Some(&sandbox.id) {
                break;
            }
            run = parent;
        }
        let thread = match run.parent {
            Some(_) => stored(scope, &run.root).await?.thread().id,
            None => run.thread().id,
        };
        let listing = Write::Keep(
            KeptRecord::of_history(&run, sandbox, thread, &scope.registry.setting_labels).into(),
        );
        let turn = run.session.turns();
        Ok(history(&run.input.nonce).map(|it| Self { record: it.record, turn, listing }))
    }
}

async fn stored(scope: &Scope, run: &RunId) -> Result<Box<RunRecord>, Fault> {
    let run = scope.key.sibling(run.clone());
    let found = scope.with_store(|store| store.run(&run)).await;
    let found = found.map_err(|error| unrecorded(&error))?;
    found.map(Box::new).ok_or_else(|| unrecorded(&"the run is no longer stored"))
}

fn unrecorded(cause: &dyn std::fmt::Display) -> Fault {
    let message = format!("cannot save the files before a call changes them: {cause}");
    Failure::new(FailureKind::Sandbox, message).into()
}
