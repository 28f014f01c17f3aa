//! The events that one follower has yet to read. A run never waits for it, so there is a limit.

use std::collections::{HashMap, VecDeque};
use std::mem;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::mpsc;

use crate::types::EventKind::{Text, Thinking, ToolProgress};
use crate::types::message::{Content, ToolCall};
use crate::types::{Event, EventKind};
use crate::util::sync::lock;

const MAX_BYTES: usize = 64 << 20;
/// What an event counts for besides its content.
const EVENT_BYTES: usize = 256;

pub(crate) fn event_queue() -> (EventSender, EventReceiver) {
    queue_of(MAX_BYTES)
}

fn queue_of(limit: usize) -> (EventSender, EventReceiver) {
    let unread = Unread { events: VecDeque::new(), bytes: 0, limit, missed: None };
    let (unread, (wake, woken)) = (Arc::new(Mutex::new(unread)), mpsc::channel(1));
    (EventSender { unread: Arc::downgrade(&unread), wake }, EventReceiver { unread, woken })
}

#[derive(Clone)]
pub(crate) struct EventSender {
    unread: Weak<Mutex<Unread>>,
    wake: mpsc::Sender<()>,
}

impl EventSender {
    pub(crate) fn send(&self, event: Event) {
        let Some(unread) = self.unread.upgrade() else { return };
        lock(&unread).push(event);
        // If this is full, the reader wakes anyway.
        let _ = self.wake.try_send(());
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.wake.is_closed()
    }
}

pub(crate) struct EventReceiver {
    unread: Arc<Mutex<Unread>>,
    woken: mpsc::Receiver<()>,
}

impl EventReceiver {
    /// None once all is read and every sender is gone. Safe to use in `select!`.
    pub(crate) async fn recv(&mut self) -> Option<Event> {
        loop {
            if let Some(event) = self.try_recv() {
                return Some(event);
            }
            self.woken.recv().await?;
        }
    }

    pub(crate) fn try_recv(&mut self) -> Option<Event> {
        lock(&self.unread).pop()
    }
}

struct Unread {
    events: VecDeque<Event>,
    bytes: usize,
    limit: usize,
    /// An [`EventKind::Missed`], which is read before all others.
    missed: Option<Event>,
}

impl Unread {
    fn push(&mut self, event: Event) {
        self.bytes += size(&event);
        self.events.push_back(event);
        if self.bytes > self.limit {
            self.join_texts();
            self.drop_oldest(|event| {
                matches!(event.kind, Text(_) | Thinking(_) | ToolProgress { .. })
            });
            self.drop_oldest(|it| !(it.depth == 0 && matches!(it.kind, EventKind::Ended(_))));
        }
    }

    fn pop(&mut self) -> Option<Event> {
        self.missed.take().or_else(|| self.events.pop_front().inspect(|it| self.bytes -= size(it)))
    }

    /// Joins the pieces of text that follow one another in their run, which loses nothing.
    fn join_texts(&mut self) {
        let mut last_of_run = HashMap::new();
        for event in mem::take(&mut self.events) {
            let last = last_of_run.get(&event.run_id).and_then(|at| self.events.get_mut(*at));
            if let (Some(Text(text)), Text(more)) | (Some(Thinking(text)), Thinking(more)) =
                (last.map(|last| &mut last.kind), &event.kind)
            {
                text.push_str(more);
                self.bytes -= EVENT_BYTES;
            } else {
                last_of_run.insert(event.run_id.clone(), self.events.len());
                self.events.push_back(event);
            }
        }
    }

    /// Frees a quarter of the room, so that the next events do not each cost a pass.
    fn drop_oldest(&mut self, may_go: impl Fn(&Event) -> bool) {
        for event in mem::take(&mut self.events) {
            if self.bytes > self.limit / 4 * 3 && may_go(&event) {
                self.bytes -= size(&event);
                self.miss(event);
            } else {
                self.events.push_back(event);
            }
        }
    }

    fn miss(&mut self, event: Event) {
        let count = |event: &Event| match event.kind {
            EventKind::Missed { events } => events,
            _ => 1,
        };
        let events = count(&event) + self.missed.as_ref().map_or(0, count);
        let topmost = self.missed.take().filter(|it| it.depth <= event.depth).unwrap_or(event);
        self.missed = Some(Event { kind: EventKind::Missed { events }, ..topmost });
    }
}

/// About how much memory it takes.
fn size(event: &Event) -> usize {
    let of_call = |call: &ToolCall| call.arguments().len();
    let content = match &event.kind {
        Text(text)
        | Thinking(text)
        | EventKind::Retrying { cause: text, .. }
        | ToolProgress { message: text, .. } => text.len(),
        EventKind::ToolStarted { call } => of_call(call),
        EventKind::ToolEnded { call, result } => {
            of_call(call) + result.content.iter().map(Content::size).sum::<usize>()
        }
        _ => 0,
    };
    EVENT_BYTES + content
}

#[cfg(test)]
mod tests {
    use std::iter::from_fn;

    use super::*;
    use crate::types::Exit;

    const LIMIT: usize = 40 * EVENT_BYTES;

    fn event(depth: u32, kind: EventKind) -> Event {
        Event { run_id: depth.to_string().into(), agent: String::new(), depth, kind }
    }

    fn text(depth: u32, text: &str) -> Event {
        event(depth, EventKind::Text(text.to_owned()))
    }

    /// What a reader gets that starts once all was sent.
    fn read_late(events: impl IntoIterator<Item = Event>) -> Vec<Event> {
        let (sender, mut receiver) = queue_of(LIMIT);
        for event in events {
            sender.send(event);
            let unread = lock(&receiver.unread);
            assert_eq!(unread.bytes, unread.events.iter().map(size).sum::<usize>());
            assert!(unread.bytes <= LIMIT);
        }
        from_fn(|| receiver.try_recv()).collect()
    }

    #[test]
    fn the_texts_of_runs_side_by_side_are_joined_and_stay_whole() {
        let pieces = Vec::from_iter((0..1000).map(|n| (n % 3, format!("{n} "))));
        let read = read_late(pieces.iter().map(|(depth, piece)| text(*depth, piece)));
        for depth in 0..3 {
            let got = read.iter().filter(|it| it.depth == depth).map(|it| match &it.kind {
                EventKind::Text(text) => text.as_str(),
                other => panic!("{other:?}"),
            });
            let sent = pieces.iter().filter(|it| it.0 == depth).map(|it| it.1.as_str());
            assert_eq!(String::from_iter(got), String::from_iter(sent));
        }
    }

    #[test]
    fn text_goes_before_anything_else() {
        let turn = |_| [text(0, &"a".repeat(1000)), event(0, EventKind::Rewound {})];
        let read = read_late((0..25).flat_map(turn));
        assert!(matches!(read[0].kind, EventKind::Missed { .. }));
        assert_eq!(read.iter().filter(|it| matches!(it.kind, EventKind::Rewound {})).count(), 25);
    }

    #[test]
    fn every_event_is_read_in_order_or_counted_and_the_end_is_read() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let count = random.usize(1..300);
            let end = random.usize(..count);
            let read = read_late((0..count).map(|messages| match messages == end {
                true => event(0, EventKind::Ended(Exit::Completed)),
                false => event(random.u32(..3), EventKind::Compacted { messages }),
            }));
            let (mut missed, mut numbers) = (0, Vec::new());
            for event in read {
                match event.kind {
                    EventKind::Missed { events } => missed += events,
                    EventKind::Compacted { messages } => numbers.push(messages),
                    _ => numbers.push(end),
                }
            }
            assert!(numbers.is_sorted() && numbers.contains(&end));
            assert_eq!(missed + numbers.len(), count);
        }
    }

    #[tokio::test]
    async fn the_last_events_are_read_after_their_sender_is_gone() {
        let (sender, mut receiver) = event_queue();
        tokio::spawn(async move { ["a", "b"].map(|piece| sender.send(text(0, piece))) });
        assert!(receiver.recv().await.is_some() && receiver.recv().await.is_some());
        assert!(receiver.recv().await.is_none());
    }
}
