//! The numbered record of what happened in a run and in its subagents.
//!
//! An entry is stored with the step that it tells of, so a reader misses none, even after a crash.
//! Entries hold positions in threads, and [`Runtime::messages`] reads what is there.
//!
//! ```
//! use zeitlich::journal::Fact;
//! use zeitlich::{Error, Runtime};
//!
//! async fn print_replies(runtime: &Runtime, run: &str) -> Result<(), Error> {
//!     let mut journal = runtime.journal(run).await?;
//!     loop {
//!         for entry in journal.read(u32::MAX).await? {
//!             if let Fact::Reply { turn, .. } = entry.fact {
//!                 println!("{}: turn {turn} of {}", entry.number, entry.run_id);
//!             }
//!         }
//!         if journal.has_ended() {
//!             return Ok(());
//!         }
//!         journal.changed().await;
//!     }
//! }
//! ```

use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, SystemTime};

use super::Runtime;
use crate::error::Error;
use crate::store::Watch;
pub use crate::types::journal::{Change, Fact};
use crate::types::{RunId, journal};
use crate::util::time::time;

/// Reads the journal of a run that is no subagent's. [`Runtime::journal`] gives one.
pub struct Journal {
    runtime: Runtime,
    root: RunId,
    /// The number of the last entry that was read.
    read: u32,
    has_ended: bool,
    /// Whether the entry before the next is yet to be looked at. It may be the end.
    has_jumped: bool,
    /// None until somebody waits.
    watch: Option<Watch>,
}

/// One thing that happened.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Entry {
    /// Entries are numbered from 1, without gaps.
    pub number: u32,
    /// The run in which it happened: the journal's own, or a subagent's below it.
    pub run_id: RunId,
    /// When it happened.
    pub at: SystemTime,
    /// How long the last attempt at its step took.
    pub took: Duration,
    /// What happened.
    pub fact: Fact,
}

impl Runtime {
    /// Opens a run's [journal](crate::journal) at its first entry.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// let mut journal = runtime.journal("order-17").await?;
    /// for entry in journal.read(100).await? {
    ///     println!("{} took {:?}: {:?}", entry.number, entry.took, entry.fact);
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Request`] for a subagent's run, whose entries are in its root's journal.
    pub async fn journal(&self, run: impl Into<RunId>) -> Result<Journal, Error> {
        let root = self.root(&run.into()).await?.key.id;
        Ok(Journal {
            runtime: self.clone(),
            root,
            read: 0,
            has_ended: false,
            has_jumped: false,
            watch: None,
        })
    }
}

impl Journal {
    /// Has the next read start after the entry with this number. With 0 it starts at the first.
    pub fn seek_after(&mut self, number: u32) {
        self.read = number;
        self.has_ended = false;
        self.has_jumped = number > 0;
    }

    /// The next entries, at most `limit` of them. There are none once the reader has caught up.
    ///
    /// This is safe to use in `select!`.
    pub async fn read(&mut self, limit: u32) -> Result<Vec<Entry>, Error> {
        if self.has_jumped {
            self.has_ended = self.stored(self.read - 1, 1).await?.iter().any(is_the_end);
            self.has_jumped = false;
        }
        let mut entries = Vec::new();
        for stored in self.stored(self.read, limit).await? {
            self.read += 1;
            self.has_ended = is_the_end(&stored);
            entries.push(Entry {
                number: self.read,
                run_id: stored.run.unwrap_or_else(|| self.root.clone()),
                at: time(stored.at),
                took: Duration::from_millis(stored.took.try_into().unwrap_or_default()),
                fact: stored.fact,
            });
        }
        Ok(entries)
    }

    /// Whether a read has reached the run's end, after which no entry follows.
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Waits until the run may have changed since the last read, in whichever process it works. It
    /// can return although there is no new entry.
    ///
    /// This is safe to use in `select!`.
    pub async fn changed(&mut self) {
        match &mut self.watch {
            Some(watch) => watch.changed().await,
            // A change may have come before the watch began.
            None => self.watch = Some(self.runtime.watch(&self.root)),
        }
    }

    /// The turn of each reply that `run` has left in its thread, by the reply's position. `run` is
    /// the journal's own run or a subagent's below it.
    pub async fn turns(&self, run: &RunId) -> Result<BTreeMap<u32, u32>, Error> {
        let child = (*run != self.root).then_some(run);
        Ok(journal::turns(&self.stored(0, u32::MAX).await?, child))
    }

    async fn stored(&self, after: u32, limit: u32) -> Result<Vec<journal::Entry>, Error> {
        let root = self.runtime.key(self.root.clone());
        Ok(self.runtime.store.journal(&root, after, limit).await?)
    }
}

fn is_the_end(entry: &journal::Entry) -> bool {
    entry.run.is_none() && matches!(&entry.fact, Fact::Stopped { exit } if exit.has_ended())
}

impl fmt::Debug for Journal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Journal");
        fields.field("root", &self.root).field("read", &self.read).finish_non_exhaustive()
    }
}
