//! Working for others: as the `worker` command, and on Temporal while another command waits.

use std::pin::pin;
use std::time::Duration;

use futures_util::{FutureExt, Stream, StreamExt, stream};

use super::models::ModelChoice;
use super::{CliError, Program, report, terminal};

/// How long finishing may take before it is worth a word.
pub(super) const QUIET: Duration = Duration::from_secs(2);

pub(super) async fn serve(program: &Program, model: Option<ModelChoice>) -> Result<u8, CliError> {
    let model = if model.is_some() { model } else { program.model_in_variable()? };
    let mut signals = pin!(stop_signals());
    let program = &program.defaulting_to(model);
    program.check_default_model()?;
    let runtime = program.open().await?;
    // Settings that differ from the namespace's show now, and not at the first step.
    runtime.runs(crate::RunFilter::new().limit(0)).await?;
    let worker = program.start_worker().await?.unwrap_or(runtime);
    let recovery = (!program.is_on_temporal()).then(|| worker.recover());
    terminal::note("the worker is taking steps\n");
    tokio::select! {
        _ = signals.next() => {}
        error = worker.worker_failure() => return Err(error.into()),
    }
    drop(recovery);
    finish(worker.drain(), signals, Duration::ZERO).await;
    terminal::note("the worker has stopped\n");
    Ok(0)
}

/// Is a worker until `wait` is over, so that a run needs no other. The embedded engine needs none.
pub(super) async fn work_during<T>(
    program: &Program,
    wait: impl Future<Output = Result<T, CliError>>,
) -> Result<T, CliError> {
    let Some(worker) = program.start_worker().await? else { return wait.await };
    let result = wait.await;
    // A signal stays caught for good, and SIGTERM must still end a command that goes on after this.
    finish(worker.shut_down(), interrupts(), QUIET).await;
    result
}

/// Waits for no step and no thread. What was under way is left as after a crash.
pub(super) fn exit_at_once() -> ! {
    std::process::exit(report::CANCELLED.into())
}

pub(super) async fn finish(
    finished: impl Future<Output = ()>,
    signals: impl Stream<Item = ()>,
    quiet: Duration,
) {
    let explain = async {
        tokio::time::sleep(quiet).await;
        terminal::note("finishing the steps under way; press Ctrl-C to interrupt them\n");
    };
    let (mut explain, mut signals) = (pin!(explain.fuse()), pin!(signals));
    let mut finished = pin!(finished);
    loop {
        tokio::select! {
            biased;
            () = &mut finished => return,
            () = &mut explain => {}
            Some(()) = signals.next() => exit_at_once(),
        }
    }
}

/// SIGINT and SIGTERM from now on. One that cannot be caught keeps ending the process.
#[cfg(unix)]
pub(super) fn stop_signals() -> impl Stream<Item = ()> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut caught = [SignalKind::interrupt(), SignalKind::terminate()].map(|it| signal(it).ok());
    stream::poll_fn(move |task| {
        let mut polls = caught.iter_mut().flatten().map(|signal| signal.poll_recv(task));
        polls.find(|poll| poll.is_ready()).unwrap_or(std::task::Poll::Pending)
    })
}

#[cfg(not(unix))]
pub(super) fn stop_signals() -> impl Stream<Item = ()> {
    interrupts()
}

fn interrupts() -> impl Stream<Item = ()> {
    stream::repeat(()).then(|()| async {
        if tokio::signal::ctrl_c().await.is_err() {
            std::future::pending().await
        }
    })
}
