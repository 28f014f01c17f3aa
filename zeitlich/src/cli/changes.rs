//! The commands that show, take back and apply what a run did to files.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use serde_json::{Value, json};

use super::error::FAILED;
use super::{CliError, Program, terminal};
use crate::{Applied, Conflict, Diff, FileChange};

#[derive(Debug, clap::Subcommand)]
pub(super) enum Changes {
    /// Shows what a run changed in its files, as a patch
    Diff {
        /// The run's id
        run: String,
        /// Shows what `undo` has taken back instead
        #[arg(long)]
        undone: bool,
    },
    /// Takes back what a run changed in its files
    Undo {
        /// The run's id
        run: String,
        /// The last turn whose changes stay, as `show` numbers it; 0 keeps none
        #[arg(long, value_name = "N", default_value_t = 0)]
        turn: u32,
    },
    /// Makes the changes of a run with --copy in the directory that was copied
    Apply {
        /// The run's id
        run: String,
    },
}

pub(super) async fn run(program: &Program, command: Changes, json: bool) -> Result<u8, CliError> {
    let runtime = program.open().await?;
    match command {
        Changes::Diff { run, undone } => show(&runtime.diff(run).await?, undone, json),
        Changes::Undo { run, turn } => {
            report(&runtime.undo_after_turn(run, turn).await?, "took back", json)
        }
        Changes::Apply { run } => {
            let applied = runtime.apply(run).await?;
            let status = report(&applied, "applied", json)?;
            if !json && applied.directory.join(".git").exists() {
                terminal::note("only files are applied, not commits that were made in the copy\n");
            }
            Ok(status)
        }
    }
}

fn show(diff: &Diff, undone: bool, json: bool) -> Result<u8, CliError> {
    let files = if undone { &diff.undone } else { &diff.files };
    if json {
        let file = |it: &FileChange| {
            let (path, patch) = (it.path.display().to_string(), String::from_utf8_lossy(&it.patch));
            json!({"path": path, "kind": it.kind.name(), "turns": it.turns, "patch": patch})
        };
        let files: Value = files.iter().map(file).collect();
        terminal::print_json(&json!({"files": files, "others": names(&diff.others)}))?;
        return Ok(0);
    }
    files.iter().try_for_each(|file| terminal::print_patch(readable(&file.patch)))?;
    if files.is_empty() {
        terminal::note("there are no changes\n");
    }
    if !(undone || diff.undone.is_empty()) {
        terminal::note("--undone shows the changes that were taken back\n");
    }
    note_others(&diff.others);
    Ok(0)
}

/// A patch, without a binary file's data if a person is to read it.
fn readable(patch: &[u8]) -> &[u8] {
    const MARK: &[u8] = b"\nGIT binary patch\n";
    match patch.windows(MARK.len()).position(|it| it == MARK) {
        Some(at) if io::stdout().is_terminal() => &patch[..at + MARK.len()],
        _ => patch,
    }
}

fn report(applied: &Applied, verb: &str, json: bool) -> Result<u8, CliError> {
    let Applied { directory, changed, removed, saved, conflicts, others, .. } = applied;
    for conflict in conflicts {
        terminal::note(format_args!("conflict: {conflict}\n"));
    }
    if json {
        let conflict =
            |it: &Conflict| json!({"path": it.path.display().to_string(), "reason": it.reason});
        terminal::print_json(&json!({
            "directory": directory.display().to_string(),
            "changed": names(changed),
            "removed": names(removed),
            "saved": saved.as_ref().map(|it| it.display().to_string()),
            "conflicts": conflicts.iter().map(conflict).collect::<Value>(),
            "others": names(others),
        }))?;
    } else {
        let line = |path: &PathBuf| {
            let verb = if removed.binary_search(path).is_ok() { "deleted" } else { verb };
            format!("{verb} {}\n", directory.join(path).display())
        };
        terminal::print(&changed.iter().map(line).collect::<String>())?;
        if changed.is_empty() && conflicts.is_empty() {
            terminal::note(format_args!("there is nothing to change in {}\n", directory.display()));
        }
        if let Some(saved) = saved {
            terminal::note(format_args!(
                "what was deleted or replaced is saved in {}\n",
                saved.display()
            ));
        }
        note_others(others);
    }
    Ok(if conflicts.is_empty() { 0 } else { FAILED })
}

fn note_others(others: &[PathBuf]) {
    if !others.is_empty() {
        terminal::note(format_args!(
            "left out, since a person or a background job made them: changes to {}\n",
            terminal::one_line(&names(others).join(", "), 1000)
        ));
    }
}

fn names(paths: &[PathBuf]) -> Vec<String> {
    paths.iter().map(|path| path.display().to_string()).collect()
}
