//! Tells live drivers from dead and frozen ones, without a write to the database.
//!
//! Each driver locks a file of its own beside the database. The system drops the lock the moment
//! the process dies. The file's time is the end of the lease, which a thread keeps pushing ahead;
//! it is not a task, so that a tool that blocks the async runtime is not taken for dead.
//!
//! The file holds the error of the database that its driver waits on, or spaces.

use std::fs::{self, File, TryLockError};
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};
use std::{io, thread};

use super::errors::explain_io;
use super::names::{DRIVERS, IN_MEMORY, beside};
use crate::store::DriverState;
use crate::types::StoreError;
use crate::util::reserved::Reservation;
use crate::util::sync::lock;
use crate::util::text::excerpt;

/// How long past its lease a file that nobody holds is kept. A new one is not locked yet either.
const KEEP_UNLOCKED: Duration = Duration::from_secs(60);

/// Written at the start, so that an error can be reported on a full disk.
const REPORT_BYTES: usize = 2048;

const REPORT_GRACE: Duration = Duration::from_millis(250);

pub(super) struct Liveness {
    id: String,
    /// None for a database in memory, which has no other driver.
    directory: Option<PathBuf>,
    /// A process that only reads has none either.
    lock_file: Option<LockFile>,
}

struct LockFile {
    directory: PathBuf,
    lease: Arc<Lease>,
    _reserved: Reservation,
    /// Dropping this ends the heartbeat.
    _heartbeat: mpsc::Sender<()>,
}

struct Lease {
    file: File,
    length: Duration,
    /// When it ends, and how often it has ended before it was renewed.
    state: Mutex<(SystemTime, u64)>,
}

impl Lease {
    fn renew(&self) -> io::Result<()> {
        let (end, lapses) = &mut *lock(&self.state);
        let next = SystemTime::now() + self.length;
        let renewed = self.file.set_modified(next);
        // Afterwards, since the process may be frozen at any point.
        *lapses += u64::from(*end <= SystemTime::now());
        *end = next;
        renewed
    }

    /// After a freeze, the caller may be running before the heartbeat is.
    fn lapses(&self) -> u64 {
        let (end, lapses) = *lock(&self.state);
        if end > SystemTime::now() {
            return lapses;
        }
        let _ = self.renew();
        lock(&self.state).1
    }
}

impl Liveness {
    /// Without a lease, it only watches the others.
    pub(super) fn new(database: &Path, lease: Option<Duration>) -> Result<Self, StoreError> {
        let (id, failed) = (crate::util::random::random(), |error| explain_io(database, error));
        let file = (database != Path::new(IN_MEMORY)).then(|| database.canonicalize());
        let file = file.transpose().map_err(failed)?;
        let lock_file =
            file.as_ref().zip(lease).map(|(file, lease)| LockFile::create(file, &id, lease));
        let lock_file = lock_file.transpose().map_err(failed)?;
        Ok(Self { id, directory: file.map(|file| beside(&file, DRIVERS)), lock_file })
    }

    pub(super) fn id(&self) -> &str {
        &self.id
    }

    pub(super) fn lapses(&self) -> u64 {
        self.lock_file.as_ref().map_or(0, |it| it.lease.lapses())
    }

    pub(super) fn is_alive(&self, driver: &str) -> bool {
        driver == self.id || self.state_of(driver) != DriverState::Gone
    }

    pub(super) fn state_of(&self, driver: &str) -> DriverState {
        let Some(directory) = &self.directory else { return DriverState::Gone };
        match inspect(&directory.join(driver)) {
            Ok(seen) if !seen.is_locked || seen.lease_end <= SystemTime::now() => DriverState::Gone,
            Ok(seen) => StoreError::from_report(&seen.report)
                .map_or(DriverState::Working, DriverState::WaitingForStore),
            Err(error) if error.kind() == io::ErrorKind::NotFound => DriverState::Gone,
            // If the file cannot be read, its owner may well be working.
            Err(_) => DriverState::Working,
        }
    }

    pub(super) fn report(&self, error: Option<&StoreError>) {
        let Some(LockFile { lease, .. }) = &self.lock_file else { return };
        // The report is for show. Writing it resets the file's time, which is put ahead again.
        let _ = write_report(&lease.file, &error.map(StoreError::to_report).unwrap_or_default());
        let _ = lease.renew();
    }
}

impl Drop for Liveness {
    fn drop(&mut self) {
        if let Some(LockFile { directory, .. }) = &self.lock_file {
            // The second fails while there are other drivers. What stays, a later one clears away.
            let _ =
                fs::remove_file(directory.join(&self.id)).and_then(|()| fs::remove_dir(directory));
        }
    }
}

impl LockFile {
    fn create(database: &Path, id: &str, length: Duration) -> io::Result<Self> {
        let beside = |suffix| beside(database, suffix);
        let directory = beside(DRIVERS);
        let file = create_in(&directory, id)?;
        file.lock()?;
        // Without room for a report, runs can still be read and cancelled.
        let _ = write_report(&file, "");
        let lease = Arc::new(Lease { file, length, state: Mutex::new((SystemTime::now(), 0)) });
        lease.renew()?;
        let renewed = Arc::clone(&lease);
        let (heartbeat, stop) = mpsc::channel();
        thread::Builder::new().name("zeitlich-lease".to_owned()).spawn(move || {
            while stop.recv_timeout(length / 4) == Err(RecvTimeoutError::Timeout) {
                // A lease that lapses is safe: the fence refuses this driver's writes.
                let _ = renewed.renew();
            }
        })?;
        for entry in fs::read_dir(&directory)?.flatten() {
            let long_ago = |end: SystemTime| end.elapsed().is_ok_and(|since| since > KEEP_UNLOCKED);
            if inspect(&entry.path()).is_ok_and(|seen| !seen.is_locked && long_ago(seen.lease_end))
            {
                let _ = fs::remove_file(entry.path());
            }
        }
        let reserved = Reservation::of(["", "-wal", "-shm", DRIVERS].map(beside));
        Ok(Self { directory, lease, _reserved: reserved, _heartbeat: heartbeat })
    }
}

/// A driver that is leaving may remove the directory between the two calls.
fn create_in(directory: &Path, id: &str) -> io::Result<File> {
    let attempt = || fs::create_dir_all(directory).and_then(|()| File::create(directory.join(id)));
    (0..8).find_map(|_| attempt().ok()).map_or_else(attempt, Ok)
}

fn write_report(mut file: &File, report: &str) -> io::Result<()> {
    let mut bytes = excerpt(report, REPORT_BYTES / 4).into_owned().into_bytes();
    bytes.resize(REPORT_BYTES, b' ');
    file.rewind()?;
    file.write_all(&bytes)
}

/// A driver's file as another sees it.
struct Seen {
    is_locked: bool,
    lease_end: SystemTime,
    report: String,
}

fn inspect(path: &Path) -> io::Result<Seen> {
    let mut file = File::open(path)?;
    let is_locked = match file.try_lock_shared() {
        Ok(()) => false,
        Err(TryLockError::WouldBlock) => true,
        Err(TryLockError::Error(error)) => return Err(error),
    };
    let mut report = String::new();
    // Windows lets nobody else read a locked file.
    let _ = file.read_to_string(&mut report);
    // Writing a report sets the time to the present, until its driver puts it ahead again.
    let lease_end = file.metadata()?.modified()? + REPORT_GRACE;
    Ok(Seen { is_locked, lease_end, report })
}
