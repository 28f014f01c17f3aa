//! `run` without a prompt: one run for each message that is typed, all on one thread.

use super::new_runs::NewRuns;
use super::{CliError, keyboard, terminal, watch};

pub(super) async fn hold(mut runs: NewRuns) -> Result<u8, CliError> {
    if let Some(place) = runs.place() {
        terminal::note(format_args!("working {place}\n"));
    }
    terminal::note("Ctrl-C stops the agent, and Ctrl-D ends the conversation.\n");
    loop {
        let message = tokio::select! {
            message = keyboard::message("\nyou: ") => message,
            Ok(()) = tokio::signal::ctrl_c() => {
                terminal::note("\n");
                say_goodbye(&runs);
                // The read of the terminal cannot be stopped, and would hold up an orderly exit.
                super::worker::exit_at_once()
            }
        };
        let Some(prompt) = message else {
            say_goodbye(&runs);
            return Ok(0);
        };
        let watched = runs.start(prompt, false).await?;
        // A run that has stalled or waits still holds the thread.
        if !watched.has_ended {
            return Ok(watched.status);
        }
        watch::forget_interrupt();
    }
}

fn say_goodbye(runs: &NewRuns) {
    if let Some(thread) = &runs.thread {
        terminal::note(format_args!("go on with `run --continue`, or `run --thread {thread}`\n"));
    }
}
