//! A thread as a request's list of entries, of which the old ones are written only once.

use std::sync::Arc;

use serde::ser::SerializeSeq;
use serde::{Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};

use super::{Client, Settings};
use crate::model::Request;
use crate::types::message::Message;
use crate::types::message::repairs::Repairs;
use crate::util::sync::lock;

/// Writing a shorter thread anew costs less than a second copy in memory is worth.
const LONG_THREAD: usize = 64;

pub(crate) struct Entries<T> {
    first: Option<T>,
    written: Arc<Vec<Box<RawValue>>>,
    /// The rest, from the last reply but one at the latest.
    pub(crate) recent: Vec<T>,
}

/// The entries of a thread's first `messages`, as the client with `settings` writes them.
struct Written {
    settings: Arc<Settings>,
    repairs: Repairs,
    messages: usize,
    entries: Arc<Vec<Box<RawValue>>>,
}

impl<T: Serialize> Entries<T> {
    /// `convert` must give the same entries if a thread is cut before a reply, and converted in
    /// two parts.
    pub(crate) fn new<'a>(
        client: &Client,
        request: Request<'a>,
        convert: impl Fn(&'a [Message]) -> Vec<T>,
    ) -> Self {
        let messages = request.messages;
        let memo = request.memo().filter(|_| messages.len() >= LONG_THREAD);
        let resumed = memo.and_then(|memo| {
            let kept = lock(&memo.0).take().and_then(|kept| kept.downcast::<Written>().ok());
            let settings = client.shared_settings();
            let repairs = request.repairs;
            let kept =
                kept.filter(|it| Arc::ptr_eq(&it.settings, &settings) && it.repairs == *repairs);
            let mut written = kept.unwrap_or_else(|| {
                Box::new(Written {
                    settings,
                    repairs: repairs.clone(),
                    messages: 0,
                    entries: Arc::default(),
                })
            });
            let cut = last_reply_but_one(messages)?;
            for entry in convert(messages.get(written.messages..cut)?) {
                Arc::make_mut(&mut written.entries).push(to_raw_value(&entry).ok()?);
            }
            written.messages = cut;
            let entries = Arc::clone(&written.entries);
            *lock(&memo.0) = Some(written);
            Some(Self { first: None, written: entries, recent: convert(&messages[cut..]) })
        });
        resumed.unwrap_or_else(|| Self {
            first: None,
            written: Arc::default(),
            recent: convert(messages),
        })
    }

    /// Adds an entry that is not of the thread, and so may change.
    pub(crate) fn led_by(self, first: Option<T>) -> Self {
        Self { first, ..self }
    }
}

fn last_reply_but_one(messages: &[Message]) -> Option<usize> {
    let replies = messages.iter().enumerate().filter(|(_, it)| matches!(it, Message::Assistant(_)));
    replies.map(|(position, _)| position).nth_back(1)
}

impl<T: Serialize> Serialize for Entries<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(None)?;
        self.first.iter().try_for_each(|entry| list.serialize_element(entry))?;
        self.written.iter().try_for_each(|entry| list.serialize_element(entry))?;
        self.recent.iter().try_for_each(|entry| list.serialize_element(entry))?;
        list.end()
    }
}

#[cfg(test)]
#[cfg(feature = "anthropic")]
mod tests {
    use super::*;
    use crate::model::{Anthropic, Memo};
    use crate::types::message::{AssistantMessage, Part};

    fn message(dice: &mut fastrand::Rng) -> Message {
        let text = dice.u64(..).to_string();
        if dice.bool() {
            Message::user(text)
        } else {
            Message::Assistant(AssistantMessage::new("m", vec![Part::Text(text)]))
        }
    }

    /// The list, and how many messages were converted for it.
    fn list(client: &Client, request: Request<'_>) -> (String, usize) {
        let converted = std::cell::Cell::new(0);
        let entries = Entries::new(client, request, |part| {
            converted.set(converted.get() + part.len());
            part.iter().map(|it| (client.name(), it.text())).collect()
        });
        (serde_json::to_string(&entries).unwrap(), converted.get())
    }

    #[test]
    fn a_memo_changes_no_request_and_saves_most_of_the_work() {
        let clients = ["a", "b"].map(|name| Anthropic::new(name, "key").client);
        for seed in 0..10 {
            let mut dice = fastrand::Rng::with_seed(seed);
            let memo = Memo::default();
            let mut thread = Vec::new();
            let mut work = (0, 0);
            for _ in 0..400 {
                thread.push(message(&mut dice));
                let client = &clients[usize::from(dice.u8(..50) == 0)];
                let mut request = Request::new("", &thread, &[]).with_memo(&memo, &thread);
                // As a model does that wraps another.
                request.messages = &thread[usize::from(dice.u8(..50) == 0)..];

                let kept = list(client, request);
                let fresh = list(client, Request::new("", request.messages, &[]));
                assert_eq!(kept.0, fresh.0, "seed {seed}");
                work = (work.0 + kept.1, work.1 + fresh.1);
            }
            assert!(work.0 < work.1 / 4, "{work:?}");
        }
    }
}
