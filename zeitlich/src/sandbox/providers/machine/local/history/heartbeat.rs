//! Knowing when a call ended, even if its process was killed.

use std::fs::File;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, SystemTime};
use std::{io, thread};

/// How far a call's time may lie after the death of its process.
const BEAT: Duration = Duration::from_millis(40);

/// Keeps a call's file locked and its time fresh. After a crash, that time tells the call's changes
/// from those that a person has made since.
pub(super) struct Heartbeat {
    /// The call's.
    pub(super) number: usize,
    file: File,
    _stop: mpsc::Sender<()>,
}

impl Heartbeat {
    pub(super) fn start(number: usize, path: &Path) -> io::Result<Self> {
        let file = File::options().append(true).open(path)?;
        let (_stop, stopped) = mpsc::channel();
        // Elsewhere a lock would also keep readers out.
        if cfg!(unix) {
            file.lock()?;
        }
        let beating = file.try_clone()?;
        file.set_modified(SystemTime::now() + BEAT)?;
        thread::Builder::new().spawn(move || {
            while stopped.recv_timeout(BEAT / 2) == Err(RecvTimeoutError::Timeout) {
                // Ahead of the clock, to cover the time until the next beat.
                _ = beating.set_modified(SystemTime::now() + BEAT);
            }
        })?;
        Ok(Self { number, file, _stop })
    }

    /// When the call of this file ended. None while it is under way.
    pub(super) fn stopped_at(path: &Path) -> io::Result<Option<SystemTime>> {
        let file = File::open(path)?;
        let time = file.metadata()?.modified()?;
        let has_stopped =
            if cfg!(unix) { file.try_lock_shared().is_ok() } else { time < SystemTime::now() };
        Ok(has_stopped.then_some(time))
    }
}

impl Drop for Heartbeat {
    fn drop(&mut self) {
        _ = self.file.set_modified(SystemTime::now());
        _ = self.file.unlock();
    }
}
