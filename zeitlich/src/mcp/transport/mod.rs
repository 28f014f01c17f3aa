//! The ways in which messages get to a server and back.

pub(super) mod child;
pub(super) mod http;
mod mend;
pub(super) mod sse;
pub(super) mod streamable;

/// Of one message from a server.
const MAX_MESSAGE_BYTES: usize = 16 << 20;
