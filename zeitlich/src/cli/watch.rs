//! Following a run at the terminal.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::FutureExt;

use super::progress::Progress;
use super::{Problem, Program, decide, report, terminal, worker};
use crate::{Error, Exit, RunHandle, Runtime};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Whether this process has had a Ctrl-C.
pub(super) fn was_interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

/// Shows a run until it rests. Ctrl-C cancels it, and a second one stops waiting for that.
pub(super) async fn watch(
    program: &Program,
    runtime: &Runtime,
    start: impl Future<Output = Result<RunHandle, Error>>,
    json: bool,
) -> Result<u8, Problem> {
    let mut interrupt = pin!(tokio::signal::ctrl_c().fuse());
    // The first poll installs the handler, which has to be there before the run is.
    let _ = interrupt.as_mut().now_or_never();
    let mut handle = start.await?;
    let run = handle.run_id().clone();
    terminal::note(format_args!("run {run} on thread {}\n", handle.thread_id()));
    let is_over = runtime.run_info(&run).await.is_ok_and(|run| run.status.has_ended());
    let follow = async {
        let (outcome, answer_is_shown) = loop {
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
                        handle.cancel().await?;
                    }
                    event = handle.next_event() => match event {
                        Some(event) => progress.show(event),
                        None => break,
                    },
                }
            }
            let answer_is_shown = progress.finish();
            let outcome = handle.outcome().await?;
            let asks = outcome.exit == Exit::WaitingForInput && !json && decide::can_ask();
            let Some(item) = outcome.pending.first().filter(|_| asks) else {
                break (outcome, answer_is_shown);
            };
            let next = tokio::select! {
                next = decide::in_place(runtime, &run, item) => next?,
                Ok(()) = &mut interrupt => {
                    terminal::note("\n");
                    // The read of the terminal cannot be stopped, and would hold up an orderly exit.
                    std::process::exit(report::print(&outcome, None, true, json)?.into());
                }
            };
            match next {
                Some(next) => handle = next,
                None => break (outcome, answer_is_shown),
            }
        };
        let files = runtime.run_info(&run).await.ok().and_then(|run| program.files(&run));
        report::print(&outcome, files, answer_is_shown, json)
    };
    if is_over { follow.await } else { worker::work_during(program, follow).await }
}
