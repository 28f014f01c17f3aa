//! Telling that a process has run out of descriptors, which mends itself.

use std::error::Error;
use std::io;

pub(crate) fn are_used_up(error: &(dyn Error + 'static)) -> bool {
    let mut causes = std::iter::successors(Some(error), |&error| error.source());
    // Both numbers mean "too many open files", for which there is no kind.
    causes.any(|it| {
        it.downcast_ref()
            .and_then(io::Error::raw_os_error)
            .is_some_and(|it| cfg!(unix) && matches!(it, 23 | 24))
    })
}

/// `error` in other words, unless that would hide that the descriptors are used up.
pub(crate) fn reworded(error: &io::Error, message: String) -> io::Error {
    match error.raw_os_error().filter(|_| are_used_up(error)) {
        Some(number) => io::Error::from_raw_os_error(number),
        None => io::Error::new(error.kind(), message),
    }
}
