//! A service's stream as a list of events, for tests that take one apart.

use serde_json::Value;
use zeitlich::message::Message;
use zeitlich::model::Request;
use zeitlich::testing::conformance::{Dialect, Script};

use super::Api;

#[derive(Clone, Debug)]
pub struct Event {
    /// Only AWS has this outside the data.
    #[cfg_attr(not(feature = "bedrock"), expect(dead_code))]
    kind: String,
    /// A string stands for data that is not JSON.
    pub data: Value,
}

impl Event {
    pub fn new(kind: &str, data: Value) -> Self {
        Self { kind: kind.to_owned(), data }
    }
}

impl Api {
    /// The events with which the service says what `script` says.
    pub async fn events(self, script: &Script) -> Vec<Event> {
        let thread = [Message::user("Go.")];
        let request = self.accepted(|url| self.client(url), Request::new("", &thread, &[])).await;
        let stream = self.stream(&request, script).unwrap();
        #[cfg(feature = "bedrock")]
        if self == Self::Bedrock {
            return frames(&stream);
        }
        let lines = str::from_utf8(&stream).unwrap().lines();
        let event = |data: &str| Event::new("", serde_json::from_str(data).unwrap_or(data.into()));
        lines.filter_map(|line| line.strip_prefix("data: ")).map(event).collect()
    }

    pub fn join(self, events: &[Event]) -> Vec<u8> {
        let write = |event: &Event| match (self, &event.data) {
            #[cfg(feature = "bedrock")]
            (Self::Bedrock, data) => super::frame(&event.kind, data),
            (_, Value::String(data)) => format!("data: {data}\n\n").into_bytes(),
            (_, data) => format!("data: {data}\n\n").into_bytes(),
        };
        events.iter().map(write).collect::<Vec<_>>().concat()
    }
}

/// Reads back what [`frame`](super::frame) wrote, whose first header is the kind.
#[cfg(feature = "bedrock")]
fn frames(mut stream: &[u8]) -> Vec<Event> {
    let mut events = Vec::new();
    while !stream.is_empty() {
        let length =
            |at: usize| u32::from_be_bytes(stream[at..at + 4].try_into().unwrap()) as usize;
        let (headers, payload) = stream[12..length(0) - 4].split_at(length(4));
        let (size, value) = headers[usize::from(headers[0]) + 3..].split_first().unwrap();
        let kind = str::from_utf8(&value[..usize::from(*size)]).unwrap();
        events.push(Event::new(kind, serde_json::from_slice(payload).unwrap()));
        stream = &stream[length(0)..];
    }
    events
}
