//! Locking.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No user code runs under the library's locks, so a poisoned one still guards whole data.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
