//! Why a command could not do its work.

use super::terminal;
use crate::Error;
use crate::server::Refusal;

pub(super) const FAILED: u8 = 1;
pub(super) const USAGE: u8 = 2;

#[derive(Debug, thiserror::Error)]
pub(super) enum Problem {
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    NotPending(String),
    #[error(transparent)]
    Library(#[from] Error),
    #[error("cannot write the output: {0}")]
    Output(std::io::Error),
}

impl Problem {
    /// Prints it, and returns the exit status.
    pub(super) fn report(&self, json: bool) -> u8 {
        terminal::note(format_args!("error: {self}\n"));
        if json {
            let refusal = match self {
                Self::Usage(_) | Self::Output(_) => Refusal::invalid(self),
                Self::NotPending(_) => Refusal::not_pending(self),
                Self::Library(error) => error.into(),
            };
            let _ = terminal::print_json(&refusal.json());
        }
        if matches!(self, Self::Usage(_) | Self::NotPending(_) | Self::Library(Error::Request(_))) {
            USAGE
        } else {
            FAILED
        }
    }
}
