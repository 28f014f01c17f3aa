//! An error with its causes, as text.

use std::error::Error;
use std::iter::successors;

/// The messages of an error and all its causes, with colons between them.
pub(crate) fn causes(error: &dyn Error) -> String {
    let chain = successors(Some(error), |&error| error.source());
    Vec::from_iter(chain.map(ToString::to_string)).join(": ")
}
