//! One stream of what a run has stored and of what passes between, open across its waits.

mod reader;

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::pin::Pin;
use std::sync::{Mutex, PoisonError};
use std::task::{Context, Poll};

use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt};
use reader::Reader;

use super::journal::{Entry, Fact};
use super::{RunHandle, Runtime};
use crate::error::Error;
use crate::types::message::Message;
use crate::types::{Event, EventKind, RunId};

/// All that happens in a run and its subagents. [`Runtime::feed`] gives one. It is also a `Stream`.
pub struct Feed(
    /// Never locked: the mutex only makes the feed `Sync`.
    Mutex<BoxStream<'static, Result<Update, Error>>>,
);

/// One item of a [`Feed`].
#[derive(Clone, Debug)]
pub enum Update {
    /// An entry of the [journal](crate::journal). It has the message that it tells of, unless that has
    /// been cut from its thread since.
    Stored(Entry, Option<Message>),
    /// A piece of text or of thinking, a `DiscardText`, a retry, or a call's start or progress. It is not
    /// stored, and reaches only those who read at the time.
    Passing(Event),
}

impl Runtime {
    /// Follows a run from after the journal's entry with the number `after`, or with 0 from its start.
    ///
    /// The feed stays open while the run waits or is stalled, and ends with the run. A reader that
    /// remembers the last number misses nothing that is stored, in whichever process, even after a crash.
    ///
    /// ```
    /// # async fn show(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// let mut feed = runtime.feed("order-17", 0).await?;
    /// while let Some(update) = feed.next_update().await? {
    ///     if let zeitlich::Update::Stored(entry, Some(message)) = update {
    ///         println!("{}: {}", entry.number, message.text());
    ///     }
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Request`] for a subagent's run, which its root's feed tells of.
    pub async fn feed(&self, run: impl Into<RunId>, after: u32) -> Result<Feed, Error> {
        let root = run.into();
        let mut journal = self.journal(&root).await?;
        journal.seek_after(after);
        let follower = Follower {
            runtime: self.clone(),
            reader: Reader::new(self.clone(), root.clone(), journal),
            root,
            ready: VecDeque::new(),
            held: None,
            live: None,
            must_read: true,
            has_changed: true,
            is_behind: false,
            turns: HashMap::new(),
        };
        let updates = stream::try_unfold(follower, async |mut follower| {
            Ok(follower.next().await?.map(|update| (update, follower)))
        });
        Ok(Feed(Mutex::new(updates.boxed())))
    }
}

impl Feed {
    /// The next update; none after the run's end. This is safe to use in `select!`.
    ///
    /// # Errors
    ///
    /// If the store fails, which ends the feed. Open another after the last entry that this one gave.
    pub async fn next_update(&mut self) -> Result<Option<Update>, Error> {
        self.next().await.transpose()
    }
}

impl Stream for Feed {
    type Item = Result<Update, Error>;

    fn poll_next(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner).poll_next_unpin(task)
    }
}

impl fmt::Debug for Feed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Feed").finish_non_exhaustive()
    }
}

struct Follower {
    runtime: Runtime,
    root: RunId,
    reader: Reader,
    ready: VecDeque<Update>,
    /// What a step shows comes after what the steps before it stored.
    held: Option<Event>,
    /// None while the run stands still.
    live: Option<RunHandle>,
    must_read: bool,
    /// Whether the run may have gone on since `live` was made.
    has_changed: bool,
    /// Whether a step may have been stored since the last passing event.
    is_behind: bool,
    turns: HashMap<RunId, Turns>,
}

/// A run's last reply by each account. Passing events may come later than the journal's, and the
/// pieces of a reply must not follow the whole.
#[derive(Default)]
struct Turns {
    stored: u32,
    passed: u32,
}

impl Follower {
    async fn next(&mut self) -> Result<Option<Update>, Error> {
        loop {
            if let Some(update) = self.ready.pop_front() {
                return Ok(Some(update));
            } else if self.reader.has_ended() {
                return Ok(None);
            } else if self.must_read {
                self.read().await?;
            } else if let Some(event) = self.held.take() {
                self.pass_on(event);
            } else {
                self.wait().await?;
            }
        }
    }

    async fn read(&mut self) -> Result<(), Error> {
        let entries = self.reader.next().await?;
        self.must_read = !entries.is_empty();
        for (entry, message) in entries {
            if let Fact::Reply { turn, .. } = entry.fact {
                self.turns.entry(entry.run_id.clone()).or_default().stored = turn;
            }
            self.ready.push_back(Update::Stored(entry, message));
        }
        Ok(())
    }

    async fn wait(&mut self) -> Result<(), Error> {
        let Some(live) = &mut self.live else {
            if std::mem::take(&mut self.has_changed) {
                self.live = Some(self.runtime.follow(&self.root).await?);
                self.turns.clear();
                self.is_behind = true;
            } else {
                self.reader.changed().await;
                (self.must_read, self.has_changed) = (true, true);
            }
            return Ok(());
        };
        tokio::select! {
            event = live.next_event() => match event {
                Some(event) => {
                    self.must_read = self.is_behind && is_passing(&event);
                    self.is_behind = !is_passing(&event);
                    self.held = Some(event);
                }
                None => (self.live, self.must_read) = (None, true),
            },
            () = self.reader.changed() => (self.must_read, self.has_changed) = (true, true),
        }
        Ok(())
    }

    fn pass_on(&mut self, event: Event) {
        let turns = self.turns.entry(event.run_id.clone()).or_default();
        match event.kind {
            EventKind::Replied { turn, .. } => turns.passed = turn,
            EventKind::Text(_) | EventKind::Thinking(_) | EventKind::DiscardText
                if turns.passed < turns.stored => {}
            _ if is_passing(&event) => self.ready.push_back(Update::Passing(event)),
            _ => {}
        }
    }
}

fn is_passing(event: &Event) -> bool {
    use EventKind::{DiscardText, Retrying, Text, Thinking, ToolProgress, ToolStarted};
    matches!(
        event.kind,
        Text(_)
            | Thinking(_)
            | DiscardText
            | Retrying { .. }
            | ToolStarted { .. }
            | ToolProgress { .. }
    )
}
