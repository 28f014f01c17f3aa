//! Moving a workflow into the fork that a child has left.

use crate::execution::step::{Fault, Finished, Scope, result, sandbox};
use crate::session::{CallEffect, CallRef, Fork, Unadoptable};
use crate::tool::{ToolError, ToolOutput};

const NO_FORK: &str = "that step has left no fork of the workflow's sandbox; its child needs \
    `source: inherit`, `continuation: fork` and `shutdown: keep_until_parent_close`";
const NOT_OWN: &str = "the workflow's sandbox is somebody else's, so no fork can take its place";

pub(in crate::execution::step) async fn adopt(
    scope: &Scope,
    at: CallRef,
    fork: &Result<Fork, Unadoptable>,
) -> Result<Finished, Fault> {
    let call = scope.call(at)?;
    let refuse = |why: &str| Ok(result::answer(scope, at, &call, Err(ToolError::new(why)), None));
    let Fork { sandbox, paused } = match fork {
        Ok(fork) => fork,
        Err(Unadoptable::NoFork) => return refuse(NO_FORK),
        Err(Unadoptable::NotOwn) => return refuse(NOT_OWN),
    };
    let reached = match paused {
        true => sandbox::resume(scope, sandbox).await.map(drop),
        false => sandbox::get(scope, sandbox).await.map(drop),
    };
    match reached {
        Err(fault) if fault.is_loss() => return refuse("the fork no longer exists"),
        reached => reached?,
    }
    let (done, then) = (ToolOutput::text("null").of_json(), CallEffect::Adopt(sandbox.id.clone()));
    Ok(result::answer(scope, at, &call, Ok(done), Some(then)))
}
