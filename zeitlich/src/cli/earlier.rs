//! `--thread` and `--continue`: finding the thread that a run goes on in.

use std::path::PathBuf;

use super::settings::{STARTED_IN, Settings};
use super::{CliError, Program};
use crate::{Error, RunFilter, RunInfo, Runtime, ThreadId};

pub(super) struct Earlier {
    pub(super) thread: ThreadId,
    /// An imported thread has none.
    pub(super) last_run: Option<RunInfo>,
}

/// The thread with this id, or else that of the run with this id.
pub(super) async fn named(program: &Program, id: &str) -> Result<Earlier, CliError> {
    let runtime = program.open().await?;
    match thread(&runtime, id.into()).await {
        Err(unknown @ Error::UnknownThread(_)) => match runtime.run_info(id).await {
            Err(Error::UnknownRun(_)) => Err(unknown.into()),
            run => Ok(thread(&runtime, run?.thread_id).await?),
        },
        found => Ok(found?),
    }
}

/// The thread of the newest run in the workspace or on the copy that `given` names. If it names
/// neither, that of the newest run that was started in the current directory or worked on it.
pub(super) async fn latest(program: &Program, given: &Settings) -> Result<Earlier, CliError> {
    let here = current_directory();
    let fits = |run: &RunInfo| {
        let stored = Settings::of(&run.metadata);
        match (&given.workspace, &given.copy_of) {
            (Some(_), _) => stored.workspace == given.workspace,
            (_, Some(_)) => stored.copy_of == given.copy_of,
            _ => [stored.workspace, stored.copy_of, run.metadata.get(STARTED_IN).cloned()]
                .iter()
                .any(|directory| directory.is_some() && *directory == here),
        }
    };
    let runtime = program.open().await?;
    let mut filter = RunFilter::new();
    loop {
        let page = runtime.runs(filter.clone()).await?;
        if let Some(run) = page.iter().find(|run| fits(run)) {
            let earlier = thread(&runtime, run.thread_id.clone()).await?;
            return check_was_granted(program, given, &earlier).map(|()| earlier);
        }
        let Some(oldest) = page.last() else {
            let directory = given.workspace.as_ref().or(given.copy_of.as_ref()).or(here.as_ref());
            return Err(CliError::Usage(format!(
                "there is no thread to continue in {}; leave out --continue, or give --thread one \
                 that `runs` lists",
                directory.map_or("this directory", String::as_str)
            )));
        };
        filter = filter.before(&oldest.run_id);
    }
}

/// On Temporal, anyone who can reach the queue can leave a run that claims to be this directory's.
/// If it has had no reply, no process may ever have granted what it asks for.
fn check_was_granted(
    program: &Program,
    given: &Settings,
    earlier: &Earlier,
) -> Result<(), CliError> {
    let unproven =
        earlier.last_run.as_ref().filter(|run| program.is_on_temporal() && run.turns == 0);
    let Some(run) = unproven else { return Ok(()) };
    match program.trusting(given)?.setup.lacking(&Settings::of(&run.metadata)) {
        Some(flags) => Err(CliError::Usage(format!(
            "the last run here asks for {flags}; to allow that, name it: `--thread {}`",
            run.run_id
        ))),
        None => Ok(()),
    }
}

pub(super) fn current_directory() -> Option<String> {
    let directory = std::env::current_dir().and_then(|it| it.canonicalize());
    directory.ok().map(PathBuf::into_os_string)?.into_string().ok()
}

async fn thread(runtime: &Runtime, thread: ThreadId) -> Result<Earlier, Error> {
    let last_run = runtime.runs(RunFilter::new().on_thread(&thread).limit(1)).await?.pop();
    if last_run.is_none() {
        runtime.thread(&thread).await?;
    }
    Ok(Earlier { thread, last_run })
}
