//! Reading a stream of events into a reply.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use reqwest::Response;
use sse_stream::SseByteStream;
use tokio::time::{Instant, timeout, timeout_at};

use super::{AttemptError, Framing, ServiceError, Settings, non_blank};
use crate::model::{Reply, Request};

const EVENT_LIMIT: usize = 8 << 20;
const REPLY_LIMIT: usize = 16 << 20;
/// Far above the reply's limit, because each token comes in an envelope of some 300 bytes.
const STREAM_LIMIT: usize = 256 << 20;

/// What a part of a reply counts for besides its text, so that empty ones are bounded too.
pub(crate) const PART_SIZE: usize = 256;

/// How much of a stream's end is kept, to look for an error in it.
const TAIL_SIZE: usize = 8 << 10;

/// How long the end of the body is awaited once the reply is whole.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(250);

/// A model may think for long behind keep-alives, so they stretch the time-out by this factor.
pub(super) const KEEP_ALIVE_FACTOR: u32 = 3;
/// The same while the service says that the model thinks. By default that is 50 minutes: enough
/// for 128,000 tokens of hidden thinking at 45 a second, and within a step's hour on Temporal.
const THINKING_FACTOR: u32 = 5;

/// Puts a reply together from the events of one service.
pub(crate) trait Assembler: Send {
    /// If not, the end of the body may close the reply too.
    const HAS_CLOSING_EVENT: bool = true;

    /// Takes the data of the next event, and streams any text in it.
    fn add(&mut self, data: &str, request: &Request<'_>) -> Result<Progress, AttemptError>;

    /// Whether the service has opened a block of thinking, whose text it may keep to itself.
    fn is_thinking(&self) -> bool {
        false
    }

    /// Called once the reply is closed.
    fn finish(self) -> Result<Reply, AttemptError>;
}

pub(crate) enum Progress {
    /// The reply has grown by about this many bytes.
    Grew(usize),
    /// That was the closing event.
    Closed,
}

/// Why no more bytes are passed to the decoder.
#[derive(Debug, thiserror::Error)]
enum ReadError {
    #[error(transparent)]
    Transport(reqwest::Error),
    #[error("{what} is too large")]
    TooLarge { what: &'static str, limit: usize },
}

pub(super) async fn read<A: Assembler>(
    response: Response,
    sent: Instant,
    settings: &Settings,
    assembler: impl FnOnce() -> A,
    request: Request<'_>,
) -> Result<Reply, AttemptError> {
    // The decoder buffers without limit, so bytes are counted on their way in.
    let buffered = AtomicUsize::new(0);
    let (mut received, mut first_event) = (0, None);
    let mut tail = VecDeque::<u8>::new();
    let chunks = response.bytes_stream().map(|chunk| {
        let chunk = chunk.map_err(ReadError::Transport)?;
        first_event.get_or_insert_with(|| sent.elapsed());
        received += chunk.len();
        within("a stream", received, STREAM_LIMIT)?;
        within("an event", buffered.fetch_add(chunk.len(), Relaxed), EVENT_LIMIT)?;
        tail.extend(&chunk[chunk.len().saturating_sub(TAIL_SIZE)..]);
        tail.drain(..tail.len().saturating_sub(TAIL_SIZE));
        Ok::<_, ReadError>(chunk)
    });
    let silence = settings.longest_silence();
    let reply = match settings.service.framing {
        Framing::ServerSentEvents => {
            let events = SseByteStream::new(chunks).map(|event| Ok(event?.data));
            assemble(assembler, events, &buffered, silence, request).await
        }
        #[cfg(feature = "bedrock")]
        Framing::Aws => {
            assemble(assembler, super::frames::events(chunks), &buffered, silence, request).await
        }
    };
    match reply {
        Err(AttemptError::Cut) => {
            Err(bare_error(tail.make_contiguous())
                .map_or(AttemptError::Cut, AttemptError::Reported))
        }
        reply => {
            let mut reply = of_bounded_parts(reply?)?;
            reply.exchange.first_event = first_event;
            Ok(reply)
        }
    }
}

/// Gemini ends a stream with an error that is plain JSON, and no event.
fn bare_error(tail: &[u8]) -> Option<ServiceError> {
    let tail = String::from_utf8_lossy(tail);
    ServiceError::in_body(&tail[tail.rfind("\n{").unwrap_or(0)..])
}

/// The last event may add any number of parts.
fn of_bounded_parts(reply: Reply) -> Result<Reply, AttemptError> {
    within(
        "a reply",
        (reply.parts.len() + reply.citations.len()).saturating_mul(PART_SIZE),
        REPLY_LIMIT,
    )?;
    Ok(reply)
}

async fn assemble<A: Assembler>(
    assembler: impl FnOnce() -> A,
    events: impl Stream<Item = Result<Option<String>, AttemptError>>,
    buffered: &AtomicUsize,
    silence: Duration,
    request: Request<'_>,
) -> Result<Reply, AttemptError> {
    let mut events = pin!(events);
    let mut assembler = assembler();
    let mut size = 0;
    let mut grew = Instant::now();
    loop {
        let factor = if assembler.is_thinking() { THINKING_FACTOR } else { KEEP_ALIVE_FACTOR };
        let event = timeout_at(grew + silence * factor, events.next()).await;
        let data = match event.map_err(|_| AttemptError::Stalled(factor))? {
            Some(data) => data?,
            None if A::HAS_CLOSING_EVENT => return Err(AttemptError::Cut),
            None => return assembler.finish(),
        };
        buffered.store(0, Relaxed);
        let Some(data) = data.as_deref().and_then(non_blank) else { continue };
        within("an event", data.len(), EVENT_LIMIT)?;
        let mut progress = assembler.add(data, &request);
        if let Err(AttemptError::Reported(reported)) = &mut progress {
            reported.is_late = size > 0;
        }
        match progress? {
            Progress::Grew(0) => {}
            Progress::Grew(bytes) => {
                size += bytes;
                grew = Instant::now();
            }
            Progress::Closed => break,
        }
        within("a reply", size, REPLY_LIMIT)?;
    }

    // A connection is reused only if its body was read to the end. The reply stands either way.
    let rest = events.take_while(|event| std::future::ready(event.is_ok()));
    let _ = timeout(DRAIN_TIMEOUT, rest.count()).await;
    assembler.finish()
}

fn within(what: &'static str, size: usize, limit: usize) -> Result<(), ReadError> {
    if size > limit { Err(ReadError::TooLarge { what, limit }) } else { Ok(()) }
}

impl From<ReadError> for AttemptError {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::Transport(error) => error.into(),
            ReadError::TooLarge { what, limit } => Self::TooLarge { what, limit },
        }
    }
}

impl From<sse_stream::Error> for AttemptError {
    fn from(error: sse_stream::Error) -> Self {
        match error {
            sse_stream::Error::Body(error) => match error.downcast::<ReadError>() {
                Ok(error) => (*error).into(),
                Err(other) => Self::Garbled(other.to_string()),
            },
            other => Self::Garbled(other.to_string()),
        }
    }
}
