//! Locking, and work that blocks.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No user code runs under the library's locks, so a poisoned one still guards whole data.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Does blocking work off the async threads. It fails only if the work panics.
///
/// An async runtime that is being dropped refuses such work. That must not become a call's stored
/// result, so this then waits to be dropped too, and the call counts as interrupted.
#[cfg(any(feature = "local", feature = "s3", feature = "sqlite", feature = "tools"))]
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, tokio::task::JoinError> {
    let (answer, answered) = tokio::sync::oneshot::channel();
    // Boxed, so that the compiler makes one kind of task and not one for each caller.
    let work: Box<dyn FnOnce() + Send> = Box::new(move || drop(answer.send(work())));
    match (tokio::task::spawn_blocking(work).await, answered.await) {
        (_, Ok(value)) => Ok(value),
        (Err(error), _) if error.is_panic() => Err(error),
        _ => std::future::pending().await,
    }
}
