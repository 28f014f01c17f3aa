//! Printing how a run ended.

use serde_json::{Value, json};

use super::places::Places;
use super::settings::Settings;
use super::{CliError, error, terminal};
use crate::sandbox::{Local, ProviderInfo};
use crate::{Exit, FailureKind, Kept, Outcome, RunId, Usage, server};

pub(super) const CANCELLED: u8 = 130;

/// Whether the terminal to which the answer would go already shows it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Answer {
    Shown,
    NotShown,
}

/// Returns the exit status.
pub(super) fn print(
    outcome: &Outcome,
    places: &Places,
    answer: Answer,
    as_json: bool,
) -> Result<u8, CliError> {
    if as_json {
        terminal::print_json(&to_json(outcome, places))?;
    } else if answer == Answer::NotShown && !outcome.text.is_empty() {
        let end = if outcome.text.ends_with('\n') { "" } else { "\n" };
        terminal::print_answer(&format!("{}{end}", outcome.text))?;
    }
    summary(outcome, places);
    Ok(match outcome.exit {
        Exit::Completed => 0,
        Exit::Failed(_) => error::FAILED,
        Exit::WaitingForInput | Exit::Sleeping => 3,
        Exit::MaxTurns | Exit::Budget => 4,
        Exit::Stalled(_) => 5,
        Exit::Cancelled => CANCELLED,
        #[expect(unreachable_patterns)]
        _ => error::FAILED,
    })
}

pub(super) fn to_json(outcome: &Outcome, places: &Places) -> Value {
    json!({
        "run_id": outcome.run_id,
        "thread_id": outcome.thread_id,
        "exit_reason": outcome.exit.reason(),
        "text": outcome.text,
        "turns": outcome.turns,
        "usage": server::json::usage(outcome.usage),
        "cost_usd": outcome.usage.cost_usd(),
        "error": outcome.exit.failure().map(server::json::failure),
        "pending": server::json::pending(&outcome.pending),
        "kept": outcome.kept.iter().map(server::json::kept).collect::<Value>(),
        "scratch_files": places.scratch_json(),
    })
}

pub(super) fn summary(outcome: &Outcome, places: &Places) {
    let Outcome { run_id, thread_id, exit, turns, usage, .. } = outcome;
    terminal::note(format_args!(
        "run {run_id} {exit}\nturns: {turns}; tokens: {}; cost: {}\n",
        tokens(usage),
        super::money::cost(usage)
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
            && provider != ProviderInfo::of::<Local>().id
        {
            let state = if *paused { "paused" } else { "running" };
            terminal::note(format_args!("sandbox: {id} at {provider}, left {state}\n"));
        } else if let Kept::Request { provider, .. } = kept {
            terminal::note(format_args!(
                "an answer of {provider} was lost; `resume` or `prune` removes what it has made\n"
            ));
        }
    }
    terminal::note_diff(&super::decide::list(run_id, &outcome.pending, places.files.as_deref()));
    match exit {
        Exit::Stalled(why) if why.kind() == FailureKind::UnknownOutcome => {}
        Exit::Sleeping => terminal::note(
            "`serve` wakes it in time, as does `worker`, and so does a later `resume`\n",
        ),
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

/// Prints an error, and returns the exit status.
pub(super) fn error(error: &CliError, as_json: bool) -> u8 {
    terminal::note(format_args!("error: {error}\n"));
    if as_json {
        // There is nowhere left to report this.
        let _ = terminal::print_json(&error.json());
    }
    error.exit_status()
}
