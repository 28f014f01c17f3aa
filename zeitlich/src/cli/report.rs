//! Printing how a run ended.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::settings::Settings;
use super::{CliError, Program, error, terminal};
use crate::sandbox::{Local, ProviderOrSlot};
use crate::server::view;
use crate::{Exit, Kept, Outcome, RunId, RunInfo, Usage};

pub(super) const CANCELLED: u8 = 130;

/// How many of the files in `/tmp` and `HOME` are named.
const NAMED_SCRATCH_FILES: usize = 5;

/// Where a run's files are on this machine.
#[derive(Default)]
pub(super) struct Places {
    pub(super) files: Option<PathBuf>,
    /// What is left in the commands' `/tmp` and `HOME`.
    scratch_files: Vec<PathBuf>,
}

impl Places {
    pub(super) fn of(program: &Program, run: &RunInfo) -> Self {
        Self { files: program.files(run), scratch_files: program.scratch_files(run) }
    }

    pub(super) fn scratch_json(&self) -> Value {
        self.scratch_files.iter().map(|path| path.display().to_string()).collect()
    }

    pub(super) fn scratch_text(&self) -> String {
        if self.scratch_files.is_empty() {
            return String::new();
        }
        let (named, others) =
            self.scratch_files.split_at(self.scratch_files.len().min(NAMED_SCRATCH_FILES));
        let named: String = named.iter().map(|path| format!("  {}\n", path.display())).collect();
        let folders = BTreeSet::from_iter(others.iter().filter_map(|path| path.parent()));
        let others: String =
            folders.iter().map(|it| format!("  and more in {}\n", it.display())).collect();
        format!("left in the commands' /tmp and HOME:\n{named}{others}")
    }
}

/// Returns the exit status.
pub(super) fn print(
    outcome: &Outcome,
    places: &Places,
    answer_is_shown: bool,
    as_json: bool,
) -> Result<u8, CliError> {
    if as_json {
        terminal::print_json(&json(outcome, places))?;
    } else if !answer_is_shown && !outcome.text.is_empty() {
        let end = if outcome.text.ends_with('\n') { "" } else { "\n" };
        terminal::print_answer(&format!("{}{end}", outcome.text))?;
    }
    summary(outcome, places);
    Ok(match outcome.exit {
        Exit::Completed => 0,
        Exit::Failed(_) => error::FAILED,
        Exit::WaitingForInput => 3,
        Exit::MaxTurns | Exit::Budget => 4,
        Exit::Stalled(_) => 5,
        Exit::Cancelled => CANCELLED,
    })
}

pub(super) fn json(outcome: &Outcome, places: &Places) -> Value {
    json!({
        "run_id": outcome.run_id,
        "thread_id": outcome.thread_id,
        "exit_reason": outcome.exit.reason(),
        "text": outcome.text,
        "turns": outcome.turns,
        "usage": outcome.usage,
        "error": outcome.exit.failure().map(view::failure),
        "pending": view::pending(&outcome.pending),
        "kept": outcome.kept.iter().map(view::kept).collect::<Value>(),
        "scratch_files": places.scratch_json(),
    })
}

pub(super) fn summary(outcome: &Outcome, places: &Places) {
    let Outcome { run_id, thread_id, exit, turns, usage, .. } = outcome;
    terminal::note(format_args!(
        "run {run_id} {exit}\nturns: {turns}; tokens: {}\n",
        tokens(usage)
    ));
    for failure in &outcome.later_failures {
        terminal::note(format_args!("also: {failure}\n"));
    }
    if let Some(files) = &places.files {
        terminal::note(format_args!("files: {}\n", files.display()));
    }
    terminal::note(places.scratch_text());
    for kept in &outcome.kept {
        if let Kept::Sandbox { provider, id, paused, .. } = kept
            && provider != Local::ID
        {
            let state = if *paused { "paused" } else { "running" };
            terminal::note(format_args!("sandbox: {id} at {provider}, left {state}\n"));
        }
    }
    terminal::note_diff(&super::decide::list(run_id, &outcome.pending, places.files.as_deref()));
    match exit {
        Exit::Stalled(_) => terminal::note(format_args!("mend that, then `resume {run_id}`\n")),
        Exit::MaxTurns => {
            terminal::note(format_args!("go on with `run PROMPT --thread {thread_id}`\n"))
        }
        _ => {}
    }
}

/// For a run that had a directory of the user's to work on.
pub(super) fn note_how_to_review(settings: &Settings, run: &RunId) {
    let then = match (&settings.workspace, &settings.copy_of) {
        (Some(_), _) => format!("`undo {run}` takes them back"),
        (_, Some(directory)) => format!("`apply {run}` makes them in {directory}"),
        _ => return,
    };
    terminal::note(format_args!("`diff {run}` shows its changes, and {then}\n"));
}

pub(super) fn tokens(usage: &Usage) -> String {
    let Usage { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, .. } = *usage;
    let cached = cache_read_tokens.saturating_add(cache_write_tokens);
    let cached = if cached > 0 { format!(", {cached} cached") } else { String::new() };
    format!("{input_tokens} in{cached}, {output_tokens} out")
}
