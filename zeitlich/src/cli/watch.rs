//! Following a run at the terminal.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;

use super::places::Places;
use super::progress::Progress;
use super::report::Answer;
use super::settings::Settings;
use super::{CliError, Program, decide, keyboard, report, terminal, worker};
use crate::{
    Error, Exit, Outcome, PendingItem, PendingKind, RequestErrorKind, RunHandle, Runtime, ThreadId,
};

/// A command stays for a sleep up to this long.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Whether this process has had a Ctrl-C.
pub(super) fn was_interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

/// Lets the next Ctrl-C be a first one again.
pub(super) fn forget_interrupt() {
    INTERRUPTED.store(false, Ordering::Relaxed);
}

/// How a run stopped.
pub(super) struct Watched {
    /// The exit status that stands for it.
    pub(super) status: u8,
    pub(super) thread: ThreadId,
    pub(super) has_ended: bool,
}

/// Shows a run until it stops. Ctrl-C cancels it, and a second one stops waiting for that.
pub(super) async fn watch(
    program: &Program,
    runtime: &Runtime,
    start: impl Future<Output = Result<RunHandle, Error>>,
    json: bool,
) -> Result<Watched, CliError> {
    let mut interrupt = pin!(tokio::signal::ctrl_c().fuse());
    // The first poll installs the handler, which has to be there before the run is.
    let _ = interrupt.as_mut().now_or_never();
    let mut handle = start.await?;
    let run = handle.run_id().clone();
    terminal::note(format_args!("run {run} on thread {}\n", handle.thread_id()));
    let info = runtime.run_info(&run).await.ok();
    let is_over = info.as_ref().is_some_and(|run| run.status.has_ended());
    let settings = info.map(|run| Settings::of(&run.metadata)).unwrap_or_default();
    if !(settings.access.is_empty() || is_over) {
        terminal::note(format_args!("commands have {}\n", settings.access.flags()));
    }
    let places = async || {
        runtime.run_info(&run).await.map(|run| Places::of(program, &run)).unwrap_or_default()
    };
    let follow = async {
        let (outcome, answer) = loop {
            let mut progress = Progress::default();
            loop {
                tokio::select! {
                    biased;
                    Ok(()) = &mut interrupt => {
                        if INTERRUPTED.swap(true, Ordering::Relaxed) {
                            progress.line(format_args!("the clean-up is left for `resume {run}`"));
                            worker::exit_at_once();
                        }
                        interrupt.set(tokio::signal::ctrl_c().fuse());
                        progress.line("cancelling; press Ctrl-C again to stop waiting");
                        let not_cancelled = format!("the run may not be cancelled; try `cancel {run}`");
                        // A locked store holds the request up.
                        tokio::select! {
                            biased;
                            cancelled = handle.cancel() => if let Err(error) = cancelled {
                                progress.line(not_cancelled);
                                return Err(error.into());
                            },
                            Ok(()) = &mut interrupt => {
                                progress.line(not_cancelled);
                                worker::exit_at_once();
                            }
                        }
                    }
                    event = handle.next_event() => match event {
                        Some(event) => progress.show(event),
                        None => break,
                    },
                }
            }
            let answer = progress.finish();
            let outcome = handle.outcome().await?;
            if let Some(wait) = short_sleep(&outcome) {
                handle = tokio::select! {
                    () = tokio::time::sleep(wait) => match runtime.resume(&run).await {
                        Err(Error::RunActive(_)) => runtime.follow(&run).await?,
                        resumed => resumed?,
                    },
                    Ok(()) = &mut interrupt => {
                        INTERRUPTED.store(true, Ordering::Relaxed);
                        interrupt.set(tokio::signal::ctrl_c().fuse());
                        runtime.begin_cancel(&run).await?
                    }
                };
                continue;
            }
            let asks = outcome.exit == Exit::WaitingForInput && !json && keyboard::is_there();
            let is_for_person =
                |it: &&PendingItem| !matches!(it.kind, PendingKind::Signal | PendingKind::Sleep);
            let Some(item) = outcome.pending.iter().find(is_for_person).filter(|_| asks) else {
                break (outcome, answer);
            };
            let places = places().await;
            let decision = tokio::select! {
                decision = decide::in_place(&outcome, item, places.files.as_deref(), &program.setup, &settings) => decision,
                Ok(()) = &mut interrupt => {
                    terminal::note("\n");
                    // The read of the terminal cannot be stopped, and would hold up an orderly exit.
                    std::process::exit(report::print(&outcome, &places, Answer::Shown, json)?.into());
                }
            };
            match decision {
                None => break (outcome, answer),
                Some(decision) => {
                    handle = match runtime.decide(&run, &item.id, decide::by_user(decision)).await {
                        // A form with a mistake is asked again.
                        Err(Error::Request(why))
                            if why.kind() == RequestErrorKind::WrongDecision =>
                        {
                            terminal::note(format_args!("{why}\n"));
                            runtime.follow(&run).await?
                        }
                        sent => sent?,
                    };
                }
            }
        };
        let status = report::print(&outcome, &places().await, answer, json)?;
        if outcome.exit.has_ended() && !json {
            report::note_how_to_review(&settings, &run);
        }
        Ok(Watched { status, has_ended: outcome.exit.has_ended(), thread: outcome.thread_id })
    };
    if is_over {
        follow.await
    } else {
        worker::work_during(&program.working_for(&run), follow).await
    }
}

fn short_sleep(outcome: &Outcome) -> Option<Duration> {
    let end = outcome.pending.iter().filter_map(|item| item.deadline).min()?;
    let wait = end.duration_since(SystemTime::now()).unwrap_or_default();
    (outcome.exit == Exit::Sleeping && wait <= LONGEST_SLEEP).then_some(wait)
}
