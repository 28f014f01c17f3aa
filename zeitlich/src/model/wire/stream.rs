//! Reading a stream of server-sent events into a reply.

use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::StreamExt;
use reqwest::Response;
use sse_stream::SseByteStream;

use super::{Failure, non_blank};
use crate::model::{Reply, Request};

const EVENT_LIMIT: usize = 8 << 20;
const REPLY_LIMIT: usize = 16 << 20;
/// Far above the reply's limit, because each token comes in an envelope of some 300 bytes.
const STREAM_LIMIT: usize = 256 << 20;

/// What a part of a reply counts for besides its text, so that empty ones are bounded too.
pub(crate) const PART_SIZE: usize = 256;

/// How long the end of the body is awaited once the reply is whole.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(250);

/// Puts a reply together from the events of one service.
pub(crate) trait Assembler: Default + Send {
    /// Takes the data of the next event, and streams any text in it.
    fn add(&mut self, data: &str, request: &Request<'_>) -> Result<Progress, Failure>;

    /// Called once [`Progress::Closed`] was reported.
    fn finish(self) -> Result<Reply, Failure>;
}

pub(crate) enum Progress {
    /// The reply has grown by about this many bytes.
    Grew(usize),
    /// That was the closing event.
    Closed,
}

/// Why no more bytes are passed to the decoder.
#[derive(Debug, thiserror::Error)]
enum Halt {
    #[error(transparent)]
    Transport(reqwest::Error),
    #[error("{what} is too large")]
    TooLarge { what: &'static str, limit: usize },
}

pub(super) async fn read<A: Assembler>(
    response: Response,
    request: Request<'_>,
) -> Result<Reply, Failure> {
    // The decoder buffers without limit, so bytes are counted on their way in.
    let buffered = AtomicUsize::new(0);
    let mut received = 0;
    let chunks = response.bytes_stream().map(|chunk| {
        let chunk = chunk.map_err(Halt::Transport)?;
        received += chunk.len();
        within("a stream", received, STREAM_LIMIT)?;
        within("an event", buffered.fetch_add(chunk.len(), Relaxed), EVENT_LIMIT)?;
        Ok::<_, Halt>(chunk)
    });
    let mut events = pin!(SseByteStream::new(chunks));

    let (mut assembler, mut size) = (A::default(), 0);
    loop {
        let event = events.next().await.ok_or(Failure::Cut)??;
        buffered.store(0, Relaxed);
        let Some(data) = event.data.as_deref().and_then(non_blank) else { continue };
        within("an event", data.len(), EVENT_LIMIT)?;
        match assembler.add(data, &request)? {
            Progress::Grew(bytes) => size += bytes,
            Progress::Closed => break,
        }
        within("a reply", size, REPLY_LIMIT)?;
    }

    // A connection is reused only if its body was read to the end. The reply stands either way.
    let _ = tokio::time::timeout(DRAIN_TIMEOUT, events.count()).await;
    assembler.finish()
}

fn within(what: &'static str, size: usize, limit: usize) -> Result<(), Halt> {
    if size > limit { Err(Halt::TooLarge { what, limit }) } else { Ok(()) }
}

impl From<Halt> for Failure {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Transport(error) => error.into(),
            Halt::TooLarge { what, limit } => Self::TooLarge { what, limit },
        }
    }
}

impl From<sse_stream::Error> for Failure {
    fn from(error: sse_stream::Error) -> Self {
        match error {
            sse_stream::Error::Body(error) => match error.downcast::<Halt>() {
                Ok(halt) => (*halt).into(),
                Err(other) => Self::Garbled(other.to_string()),
            },
            other => Self::Garbled(other.to_string()),
        }
    }
}
