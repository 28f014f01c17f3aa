//! AWS's binary event stream.

use std::collections::VecDeque;

use aws_smithy_eventstream::frame::{DecodedFrame, MessageFrameDecoder};
use aws_smithy_eventstream::smithy::parse_response_headers;
use futures_util::{Stream, StreamExt, stream};

use super::{AttemptError, ServiceError};

/// Each event as `{"TYPE": PAYLOAD}`, which is how the API describes it.
pub(super) fn events(
    chunks: impl Stream<Item = Result<impl AsRef<[u8]>, impl Into<AttemptError>>>,
) -> impl Stream<Item = Result<Option<String>, AttemptError>> {
    let mut decoder = MessageFrameDecoder::new();
    let mut buffer = VecDeque::<u8>::new();
    chunks.flat_map(move |chunk| {
        let mut events = Vec::new();
        let decoded = chunk.map_err(Into::into).and_then(|chunk| {
            buffer.extend(chunk.as_ref());
            while let Some(event) = next(&mut decoder, &mut buffer)? {
                events.push(Ok(Some(event)));
            }
            Ok(())
        });
        stream::iter(events.into_iter().chain(decoded.err().map(Err)))
    })
}

fn next(
    decoder: &mut MessageFrameDecoder,
    buffer: &mut VecDeque<u8>,
) -> Result<Option<String>, AttemptError> {
    let garbled = |why: &dyn std::error::Error| AttemptError::Garbled(why.to_string());
    let frame = decoder.decode_frame(buffer).map_err(|why| garbled(&why))?;
    let DecodedFrame::Complete(message) = frame else { return Ok(None) };
    let headers = parse_response_headers(&message).map_err(|why| garbled(&why))?;
    let payload = str::from_utf8(message.payload()).map_err(|why| garbled(&why))?;
    let kind = headers.smithy_type.as_str();
    if headers.message_type.as_str() == "exception" {
        return Err(AttemptError::Reported(
            ServiceError::in_text(payload.to_owned()).labelled(kind),
        ));
    }
    Ok(Some(format!("{{{}:{payload}}}", serde_json::Value::from(kind))))
}
