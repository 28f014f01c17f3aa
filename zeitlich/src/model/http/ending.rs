//! What a service's reason for stopping makes of a reply.

use super::AttemptError;
use crate::model::{Reply, StopReason};

pub(crate) enum Ending {
    Finished,
    TokenLimit,
    /// With the service's reason.
    Refused(String),
    /// The service goes on when it is sent the reply so far, or this token.
    Paused(serde_json::Value),
    /// The context had no room for the rest.
    ContextFull,
    /// The reason is a fault, or one that is not known to be none.
    Abandoned(String),
}

impl Ending {
    /// Gives `reply` its reason, or voids it.
    pub(crate) fn of(self, mut reply: Reply) -> Result<Reply, AttemptError> {
        reply.stop = match self {
            Self::Finished => StopReason::Finished,
            Self::TokenLimit => StopReason::TokenLimit,
            Self::Refused(reason) => {
                reply.refusal = Some(reason);
                StopReason::Refused
            }
            Self::Paused(token) => {
                reply.exchange.pause = Some(token);
                StopReason::TokenLimit
            }
            Self::ContextFull => return Err(AttemptError::ContextFull(reply.usage)),
            Self::Abandoned(reason) => return Err(AttemptError::Abandoned(reason, reply.usage)),
        };
        Ok(reply)
    }
}
