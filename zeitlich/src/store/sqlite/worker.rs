//! The thread that owns the connection, and lets concurrent writers share one commit.
//!
//! A request that meets another process's lock is put aside and tried again, so reads go on.

use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rusqlite::Connection;
use tokio::sync::oneshot;

use super::file::{self, LOCK_WAIT};
use super::log::Log;
use super::{SqliteSettings, errors};
use crate::store::Result;
use crate::types::{StoreError, StoreErrorKind};

/// How long one try at a request waits for a lock.
pub(super) const LOCK_POLL: Duration = Duration::from_millis(20);
/// How long a lock goes unreported to a caller that tries again by itself.
const SHORT_LOCK_WAIT: Duration = Duration::from_secs(1);

pub(super) struct Worker {
    requests: Option<mpsc::Sender<Box<dyn AnyRequest>>>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Transaction {
    Read,
    Write,
    /// A write whose caller goes on before it is synced.
    WriteAhead,
    None,
}

trait AnyRequest: Send {
    fn transaction(&self) -> Transaction;
    /// Whether its caller still waits for a lock to go.
    fn is_patient(&self) -> bool;
    fn run(&mut self, db: &Connection) -> rusqlite::Result<()>;
    /// Answers the caller, once the transaction has ended.
    fn finish(self: Box<Self>, committed: Result<()>);
}

struct Request<F, T> {
    work: F,
    transaction: Transaction,
    deadline: Instant,
    value: Option<T>,
    answer: oneshot::Sender<Result<T>>,
}

impl<F: FnMut(&Connection) -> rusqlite::Result<T> + Send, T: Send> AnyRequest for Request<F, T> {
    fn transaction(&self) -> Transaction {
        self.transaction
    }

    fn is_patient(&self) -> bool {
        Instant::now() < self.deadline && !self.answer.is_closed()
    }

    fn run(&mut self, db: &Connection) -> rusqlite::Result<()> {
        self.value = Some((self.work)(db)?);
        Ok(())
    }

    fn finish(self: Box<Self>, committed: Result<()>) {
        // The caller may have stopped waiting.
        let Self { value, answer, .. } = *self;
        let _ = answer.send(committed.and_then(|()| value.ok_or_else(stopped)));
    }
}

impl Worker {
    pub(super) async fn start(path: Arc<Path>, settings: SqliteSettings) -> Result<Self> {
        let (requests, queue) = mpsc::channel();
        let (opened, is_open) = oneshot::channel();
        let file = Arc::clone(&path);
        let thread = thread::Builder::new().name("zeitlich-sqlite".to_owned()).spawn(move || {
            match Database::open(&file, settings) {
                Ok(database) => {
                    if opened.send(Ok(())).is_ok() {
                        database.serve(&queue);
                    }
                }
                Err(error) => _ = opened.send(Err(error)),
            }
        });
        let thread = thread.map_err(|error| errors::explain_io(&path, error))?;
        is_open.await.map_err(|_| stopped())??;
        Ok(Self { requests: Some(requests), thread: Some(thread) })
    }

    pub(super) async fn read<T: Send + 'static>(
        &self,
        work: impl FnMut(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.submit(work, Transaction::Read, LOCK_WAIT).await
    }

    /// Returns once the work is committed. It may be rolled back and run again before that.
    pub(super) async fn write<T: Send + 'static>(
        &self,
        work: impl FnMut(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.submit(work, Transaction::Write, LOCK_WAIT).await
    }

    /// Like [`write`](Self::write), but soon gives up on a lock, so that its caller can report it.
    pub(super) async fn try_write<T: Send + 'static>(
        &self,
        work: impl FnMut(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.submit(work, Transaction::Write, SHORT_LOCK_WAIT).await
    }

    /// Like [`try_write`](Self::try_write), but may return before the work is safe from a power
    /// cut. It is safe before any other request is answered, or in a few milliseconds.
    pub(super) async fn write_ahead<T: Send + 'static>(
        &self,
        work: impl FnMut(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.submit(work, Transaction::WriteAhead, SHORT_LOCK_WAIT).await
    }

    /// For the statements that SQLite refuses inside a transaction.
    pub(super) async fn maintain(
        &self,
        work: fn(&Connection) -> rusqlite::Result<()>,
    ) -> Result<()> {
        self.submit(work, Transaction::None, LOCK_WAIT).await
    }

    async fn submit<T: Send + 'static>(
        &self,
        work: impl FnMut(&Connection) -> rusqlite::Result<T> + Send + 'static,
        transaction: Transaction,
        lock_wait: Duration,
    ) -> Result<T> {
        let deadline = Instant::now() + lock_wait;
        let (answer, answered) = oneshot::channel();
        let request = Box::new(Request { work, transaction, deadline, value: None, answer });
        self.requests
            .as_ref()
            .and_then(|requests| requests.send(request).ok())
            .ok_or_else(stopped)?;
        answered.await.map_err(|_| stopped())?
    }
}

/// Waits for the connection to close, which folds the write-ahead log into the one file.
impl Drop for Worker {
    fn drop(&mut self) {
        self.requests = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

struct Database<'a> {
    /// First, so that it is closed before SQLite deletes its file.
    log: Log,
    db: Connection,
    path: &'a Path,
    locked_out: Vec<Box<dyn AnyRequest>>,
}

impl<'a> Database<'a> {
    fn open(path: &'a Path, settings: SqliteSettings) -> Result<Self> {
        let db = if settings.read_only {
            file::open_to_read(path)?
        } else {
            file::open(path, settings.survive_power_cuts)?
        };
        db.busy_timeout(LOCK_POLL).map_err(|error| errors::explain(path, error))?;
        let log = Log::open(&db, path, settings)?;
        Ok(Self { log, db, path, locked_out: Vec::new() })
    }

    fn serve(mut self, queue: &mpsc::Receiver<Box<dyn AnyRequest>>) {
        loop {
            let mut waiting = std::mem::take(&mut self.locked_out);
            if waiting.is_empty() {
                let Some(first) = self.next_request(queue) else { return };
                waiting.push(first);
            }
            waiting.extend(queue.try_iter());
            let mut writes = Vec::new();
            for mut request in waiting {
                match request.transaction() {
                    Transaction::Write | Transaction::WriteAhead => writes.push(request),
                    Transaction::Read => self.transact("BEGIN", vec![request]),
                    Transaction::None => {
                        let result = request.run(&self.db);
                        request.finish(result.map_err(|error| errors::explain(self.path, error)));
                    }
                }
            }
            if !writes.is_empty() {
                self.transact("BEGIN IMMEDIATE", writes);
            }
            if !self.locked_out.is_empty() || self.log.time_to_sync() == Some(Duration::ZERO) {
                self.log.sync(self.path);
            }
        }
    }

    fn next_request(
        &mut self,
        queue: &mpsc::Receiver<Box<dyn AnyRequest>>,
    ) -> Option<Box<dyn AnyRequest>> {
        if let Some(left) = self.log.time_to_sync()
            && let Ok(request) = queue.recv_timeout(left)
        {
            return Some(request);
        }
        self.log.sync(self.path);
        queue.recv().ok()
    }

    fn transact(&mut self, begin: &str, mut requests: Vec<Box<dyn AnyRequest>>) {
        let explain = |error| errors::explain(self.path, error);
        let execute = |sql| {
            self.db.prepare_cached(sql).and_then(|mut it| it.execute([])).map(drop).map_err(explain)
        };
        let mut result = self.log.check().and_then(|()| execute(begin));
        if result.is_ok() {
            result = file::check_format(&self.db, self.path)
                .and_then(|()| {
                    requests
                        .iter_mut()
                        .try_for_each(|request| request.run(&self.db))
                        .and_then(|()| self.log.note_changes(&self.db))
                        .map_err(explain)
                })
                .and_then(|()| execute("COMMIT"));
            if result.is_err() {
                // After some errors SQLite has rolled back by itself.
                let _ = execute("ROLLBACK");
                // One request's fault must not fail the others.
                if requests.len() > 1 {
                    for request in requests {
                        self.transact(begin, vec![request]);
                    }
                    return;
                }
            }
        }
        let is_locked = result.as_ref().is_err_and(errors::is_locked);
        // Those that may go on do so while the disk works for the others.
        let mut unanswered = Vec::new();
        for request in requests {
            if is_locked && request.is_patient() {
                self.locked_out.push(request);
            } else if result.is_err() || request.transaction() == Transaction::WriteAhead {
                request.finish(result.clone());
            } else {
                unanswered.push(request);
            }
        }
        if !unanswered.is_empty() {
            self.log.sync(self.path);
        }
        for request in unanswered {
            request.finish(self.log.check());
        }
    }
}

fn stopped() -> StoreError {
    StoreError::new(StoreErrorKind::Closed, "the database thread has stopped; restart the program")
}

#[cfg(test)]
mod tests {
    use super::*;

    const SETTINGS: SqliteSettings = SqliteSettings {
        survive_power_cuts: false,
        lease: std::time::Duration::from_secs(30),
        read_only: false,
    };

    #[tokio::test]
    async fn a_write_that_waits_for_a_lock_holds_up_no_read_and_no_report() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("db");
        let worker = Worker::start(path.as_path().into(), SETTINGS).await.unwrap();
        let other_program = Connection::open(&path).unwrap();
        other_program.execute_batch("BEGIN IMMEDIATE").unwrap();

        let write = |db: &Connection| db.execute("DELETE FROM kept", []);
        let meanwhile = async {
            assert!(errors::is_locked(&worker.try_write(write).await.unwrap_err()));
            worker.read(|_| Ok(())).await.unwrap();
            drop(other_program);
        };
        tokio::join!(worker.write(write), meanwhile).0.unwrap();
    }

    #[tokio::test]
    async fn a_file_that_was_migrated_meanwhile_is_neither_read_nor_written() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("db");
        let worker = Worker::start(path.as_path().into(), SETTINGS).await.unwrap();
        let write = || worker.write(|db| db.execute("DELETE FROM kept", []));
        write().await.unwrap();

        Connection::open(&path).unwrap().pragma_update(None, "user_version", 1000).unwrap();
        for refused in [write().await, worker.read(|_| Ok(0)).await] {
            assert_eq!(refused.unwrap_err().kind(), StoreErrorKind::TooNew);
        }
    }
}
