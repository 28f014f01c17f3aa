//! Commits as zeitlich makes them, with nothing in them but a message.

use std::fs::File;
use std::path::Path;
use std::sync::mpsc;

use harness::Result;
use rusqlite::Connection;
use tokio::sync::oneshot;

/// A thread that waits for the disk, so that no async task does. Concurrent writers share a commit.
pub struct Writer(mpsc::Sender<Request>);

struct Request {
    message: String,
    needs_sync: bool,
    answer: oneshot::Sender<String>,
}

impl Writer {
    pub fn start(mut db: Connection, path: &Path) -> Result<Self> {
        db.pragma_update(None, "synchronous", "NORMAL")?;
        db.pragma_update(None, "wal_autocheckpoint", 256)?;
        let log = File::options().write(true).open(format!("{}-wal", path.display()))?;
        let (requests, queue) = mpsc::channel();
        std::thread::spawn(move || {
            while let Ok(first) = queue.recv() {
                let batch = [first].into_iter().chain(queue.try_iter()).collect();
                commit(&mut db, &log, batch).unwrap();
            }
        });
        Ok(Self(requests))
    }

    pub async fn add(&self, message: String, needs_sync: bool) -> Result<String> {
        let (answer, answered) = oneshot::channel();
        self.0.send(Request { message, needs_sync, answer })?;
        Ok(answered.await?)
    }
}

fn commit(db: &mut Connection, log: &File, batch: Vec<Request>) -> Result<()> {
    let transaction = db.transaction()?;
    for request in &batch {
        transaction.prepare_cached(crate::INSERT)?.execute([&request.message])?;
    }
    transaction.commit()?;
    if batch.iter().any(|request| request.needs_sync) {
        log.sync_data()?;
    }
    batch.into_iter().try_for_each(|request| Ok(request.answer.send(request.message)?))
}
