//! Printing how a run ended.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Problem, problem, terminal};
use crate::sandbox::{Local, ProviderOrSlot};
use crate::server::view;
use crate::{Exit, Kept, Outcome, Usage};

pub(super) const CANCELLED: u8 = 130;

/// Returns the exit status.
pub(super) fn print(
    outcome: &Outcome,
    files: Option<PathBuf>,
    answer_is_shown: bool,
    as_json: bool,
) -> Result<u8, Problem> {
    if as_json {
        terminal::print_json(&json(outcome))?;
    } else if !answer_is_shown && !outcome.text.is_empty() {
        let end = if outcome.text.ends_with('\n') { "" } else { "\n" };
        terminal::print_answer(&format!("{}{end}", outcome.text))?;
    }
    summary(outcome, files);
    Ok(match outcome.exit {
        Exit::Completed => 0,
        Exit::Failed(_) => problem::FAILED,
        Exit::WaitingForInput => 3,
        Exit::MaxTurns | Exit::Budget => 4,
        Exit::Stalled(_) => 5,
        Exit::Cancelled => CANCELLED,
    })
}

pub(super) fn json(outcome: &Outcome) -> Value {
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
    })
}

pub(super) fn summary(outcome: &Outcome, files: Option<PathBuf>) {
    let Outcome { run_id, thread_id, exit, turns, usage, .. } = outcome;
    terminal::note(format_args!(
        "run {run_id} {exit}\nturns: {turns}; tokens: {}\n",
        tokens(usage)
    ));
    for failure in &outcome.later_failures {
        terminal::note(format_args!("also: {failure}\n"));
    }
    if let Some(files) = files {
        terminal::note(format_args!("files: {}\n", files.display()));
    }
    for kept in &outcome.kept {
        if let Kept::Sandbox { provider, id, paused, .. } = kept
            && provider != Local::ID
        {
            let state = if *paused { "paused" } else { "running" };
            terminal::note(format_args!("sandbox: {id} at {provider}, left {state}\n"));
        }
    }
    terminal::note(super::decide::list(run_id, &outcome.pending));
    match exit {
        Exit::Stalled(_) => terminal::note(format_args!("mend that, then `resume {run_id}`\n")),
        Exit::MaxTurns => {
            terminal::note(format_args!("go on with `run PROMPT --thread {thread_id}`\n"))
        }
        _ => {}
    }
}

pub(super) fn tokens(usage: &Usage) -> String {
    let Usage { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, .. } = *usage;
    let cached = cache_read_tokens.saturating_add(cache_write_tokens);
    let cached = if cached > 0 { format!(", {cached} cached") } else { String::new() };
    format!("{input_tokens} in{cached}, {output_tokens} out")
}
