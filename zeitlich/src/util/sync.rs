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
    match tokio::task::spawn_blocking(work).await {
        Err(error) if error.is_cancelled() => std::future::pending().await,
        done => done,
    }
}
