//! The commands that delete threads, old runs, and what runs have kept.

use std::time::Duration;

use serde_json::{Value, json};

use super::error::FAILED;
use super::{CliError, Program, terminal};
use crate::sandbox::{Local, ProviderOrSlot};
use crate::{Error, Kept, KeptInfo, Prune, Pruned, RunFilter, Runtime, server};

#[derive(Debug, clap::Subcommand)]
pub(super) enum Housekeeping {
    /// Deletes a thread with its runs
    Delete {
        /// The thread's id
        thread: String,
        #[command(flatten)]
        extent: Extent,
    },
    /// Deletes the runs that ended long ago, and the threads that have had no run since
    Prune {
        /// How long ago, such as 30d
        #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
        older_than: Duration,
        #[command(flatten)]
        extent: Extent,
    },
    /// Lists the sandboxes and snapshots that runs have kept
    Kept {
        /// Also lists each checkpoint
        #[arg(long)]
        checkpoints: bool,
    },
    /// Removes a sandbox or a snapshot that `kept` lists
    Remove {
        /// Its id in that list
        id: String,
        /// Removes it even if a thread goes on from it
        #[arg(long)]
        force: bool,
        /// Only takes it off the list, and asks no provider
        #[arg(long, conflicts_with = "force")]
        forget: bool,
    },
}

#[derive(Debug, clap::Args)]
pub(super) struct Extent {
    /// Also removes what the runs were asked to keep, and the coding agent's changed copies
    #[arg(long)]
    kept: bool,
    /// Only says what would go
    #[arg(long)]
    dry_run: bool,
}

pub(super) async fn run(
    program: &Program,
    command: Housekeeping,
    json: bool,
) -> Result<u8, CliError> {
    let runtime = program.open().await?;
    let is_by_age = matches!(command, Housekeeping::Prune { .. });
    let (prune, Extent { kept, dry_run }) = match command {
        Housekeeping::Delete { thread, extent } => (Prune::thread(thread), extent),
        Housekeeping::Prune { older_than, extent } => (Prune::older_than(older_than), extent),
        Housekeeping::Kept { checkpoints } => {
            return list(runtime.kept().await?, checkpoints, json);
        }
        Housekeeping::Remove { id, forget: true, .. } => {
            let forgotten = runtime.forget_kept(&id).await?;
            if json {
                terminal::print_json(&json!({"forgotten": to_json(&forgotten)}))?;
            } else {
                let (kind, id) = (describe(&forgotten.kept).0, &forgotten.id);
                terminal::print(&format!("forgot {kind} {id}\n"))?;
            }
            return Ok(0);
        }
        Housekeeping::Remove { id, force, .. } => {
            let removed = if force {
                runtime.force_remove_kept(&id).await?
            } else {
                runtime.remove_kept(&id).await?
            };
            let mut pruned = Pruned::default();
            pruned.kept.push(removed);
            return report(&pruned, false, json);
        }
    };
    let mut prune = prune.with_kept(kept || program.is_built_in());
    if is_by_age && !kept && program.is_built_in() {
        for it in runtime.prune(prune.clone().dry_run(true)).await?.kept {
            if may_be_changed_copy(&runtime, &it).await? {
                terminal::note(format_args!(
                    "the sandbox {} stays with the thread {}, since the agent changed files in it; \
                     --kept removes both\n",
                    it.id, it.thread_id
                ));
                prune = prune.spare(it.id);
            }
        }
    }
    report(&runtime.prune(prune.dry_run(dry_run)).await?, dry_run, json)
}

/// Only the histories of all its thread's runs can show that a local sandbox holds no work.
async fn may_be_changed_copy(runtime: &Runtime, it: &KeptInfo) -> Result<bool, Error> {
    if !matches!(&it.kept, Kept::Sandbox { provider, .. } if provider == Local::ID) {
        return Ok(false);
    }
    let runs = runtime.runs(RunFilter::new().on_thread(&it.thread_id).limit(u32::MAX)).await?;
    for run in &runs {
        if !runtime.diff(&run.run_id).await.is_ok_and(|diff| diff.files.is_empty()) {
            return Ok(true);
        }
    }
    Ok(runs.last().is_none_or(|first| first.messages.start > 0))
}

fn list(mut all: Vec<KeptInfo>, with_checkpoints: bool, json: bool) -> Result<u8, CliError> {
    let before = all.len();
    all.retain(|it| with_checkpoints || !matches!(it.kept, Kept::Checkpoint { .. }));
    if json {
        return terminal::print_json(&all.iter().map(to_json).collect()).map(|()| 0);
    }
    let row = |it: &KeptInfo| {
        let runs = it.needed_by_runs.iter().map(|run| format!("run {run}"));
        let threads = it.needed_by_threads.iter().map(|thread| format!("thread {thread}"));
        let needed = terminal::one_line(&runs.chain(threads).collect::<Vec<_>>().join(", "), 80);
        let (kind, provider) = describe(&it.kept);
        [
            it.id.clone(),
            kind.to_owned(),
            provider.to_owned(),
            name_at_provider(&it.kept),
            kept_at(it),
            it.run_id.to_string(),
            needed,
        ]
    };
    if before == 0 {
        terminal::note("nothing is kept\n");
    } else if !all.is_empty() {
        let head = ["ID", "KIND", "PROVIDER", "NAME", "KEPT", "RUN", "NEEDED BY"];
        terminal::print(&terminal::table(head, all.iter().map(row)))?;
    }
    if before > all.len() {
        terminal::note(format_args!(
            "checkpoints: {}; --checkpoints lists them\n",
            before - all.len()
        ));
    }
    Ok(0)
}

fn report(pruned: &Pruned, dry_run: bool, json: bool) -> Result<u8, CliError> {
    let Pruned { threads, runs, kept, failures, .. } = pruned;
    for (it, error) in failures {
        terminal::note(format_args!(
            "error: the {} {} stays: {error}\n",
            describe(&it.kept).0,
            it.id
        ));
    }
    if json {
        let failure = |(it, error): &(KeptInfo, Error)| {
            let mut shown = server::json::error(error);
            shown["kept"] = to_json(it);
            shown
        };
        terminal::print_json(&json!({
            "dry_run": dry_run,
            "threads": threads,
            "runs": runs,
            "kept": kept.iter().map(to_json).collect::<Value>(),
            "failures": failures.iter().map(failure).collect::<Value>(),
        }))?;
    } else {
        let threads = threads.iter().map(|id| ("thread", id.as_str()));
        let kept = kept.iter().map(|it| (describe(&it.kept).0, it.id.as_str()));
        let all = threads.chain(runs.iter().map(|id| ("run", id.as_str()))).chain(kept);
        let verb = if dry_run { "would delete" } else { "deleted" };
        let lines: String = all.map(|(kind, id)| format!("{verb} {kind} {id}\n")).collect();
        if lines.is_empty() && failures.is_empty() {
            terminal::note("there is nothing to delete\n");
        }
        terminal::print(&lines)?;
    }
    Ok(if failures.is_empty() { 0 } else { FAILED })
}

/// Its kind and its provider.
fn describe(kept: &Kept) -> (&'static str, &str) {
    match kept {
        Kept::Sandbox { provider, .. } => ("sandbox", provider),
        Kept::Request { provider, .. } => ("request", provider),
        Kept::Checkpoint { snapshot, .. } => ("checkpoint", &snapshot.provider),
        Kept::Snapshot { snapshot, .. } | Kept::BaseSnapshot { snapshot, .. } => {
            ("snapshot", &snapshot.provider)
        }
        #[expect(unreachable_patterns)]
        _ => ("item", "unknown"),
    }
}

/// What a person looks for at the provider: a sandbox's id, or a request's key.
fn name_at_provider(kept: &Kept) -> String {
    match kept {
        Kept::Sandbox { id, .. } => terminal::one_line(id.as_str(), 100),
        Kept::Request { request, .. } => request.key.clone(),
        _ => String::new(),
    }
}

/// Removes what lost answers have left at providers, and says so.
pub(super) async fn close_requests(runtime: &Runtime) -> Result<(), CliError> {
    let Pruned { kept, failures, .. } = runtime.close_requests().await?;
    for it in kept {
        terminal::note(format_args!("removed what the request {} had made\n", it.id));
    }
    for (it, error) in failures {
        terminal::note(format_args!("the request {} stays: {error}\n", it.id));
    }
    Ok(())
}

fn kept_at(it: &KeptInfo) -> String {
    humantime::format_rfc3339_seconds(it.kept_at).to_string()
}

fn to_json(it: &KeptInfo) -> Value {
    json!({
        "id": it.id,
        "kept": server::json::kept(&it.kept),
        "run_id": it.run_id,
        "thread_id": it.thread_id,
        "kept_at": kept_at(it),
        "goes_with_thread": it.goes_with_thread,
        "needed_by_threads": it.needed_by_threads,
        "needed_by_runs": it.needed_by_runs,
    })
}
