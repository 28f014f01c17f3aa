//! Tells live drivers from dead and frozen ones, without a write to the database.
//!
//! Each driver locks a file of its own beside the database. The system drops the lock the moment
//! the process dies. The file's time is the end of the lease, which a thread keeps pushing ahead;
//! it is not a task, so that a tool that blocks the async runtime is not taken for dead.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, SystemTime};
use std::{io, thread};

use crate::store::sqlite::file::{IN_MEMORY, explain_io};
use crate::types::StoreError;
use crate::util::reserved::Reservation;

/// How long past its lease a file that nobody holds is kept. A new one is not locked yet either.
const KEEP_UNLOCKED: Duration = Duration::from_secs(60);

const DRIVERS: &str = "-drivers";

pub(super) struct Presence {
    id: String,
    /// None for a database in memory, which has no other driver.
    beacon: Option<Beacon>,
}

struct Beacon {
    directory: PathBuf,
    _reserved: Reservation,
    /// Dropping this ends the heartbeat.
    _beating: mpsc::Sender<()>,
}

impl Presence {
    pub(super) fn announce(database: &Path, lease: Duration) -> Result<Self, StoreError> {
        let id = crate::util::random::random();
        let beacon =
            (database != Path::new(IN_MEMORY)).then(|| Beacon::light(database, &id, lease));
        let beacon = beacon.transpose().map_err(|error| explain_io(database, &error))?;
        Ok(Self { id, beacon })
    }

    pub(super) fn id(&self) -> &str {
        &self.id
    }

    pub(super) fn is_another_alive(&self, driver: &str) -> bool {
        let Some(beacon) = self.beacon.as_ref().filter(|_| driver != self.id) else { return false };
        match look_at(&beacon.directory.join(driver)) {
            Ok((locked, lease_end)) => locked && lease_end > SystemTime::now(),
            // If the file cannot be read, its owner may well be working.
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        }
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        if let Some(Beacon { directory, .. }) = &self.beacon {
            // The second fails while there are other drivers. What stays, a later one clears away.
            let _ =
                fs::remove_file(directory.join(&self.id)).and_then(|()| fs::remove_dir(directory));
        }
    }
}

impl Beacon {
    fn light(database: &Path, id: &str, lease: Duration) -> io::Result<Self> {
        let database = database.canonicalize()?;
        let beside = |suffix| {
            let mut path = database.clone().into_os_string();
            path.push(suffix);
            PathBuf::from(path)
        };
        let directory = beside(DRIVERS);
        let file = create(&directory, id)?;
        file.lock()?;
        let renew = move || file.set_modified(SystemTime::now() + lease);
        renew()?;
        let (beating, stop) = mpsc::channel();
        thread::Builder::new().name("zeitlich-lease".to_owned()).spawn(move || {
            while stop.recv_timeout(lease / 4) == Err(RecvTimeoutError::Timeout) {
                // A lease that lapses is safe: the fence refuses this driver's writes.
                let _ = renew();
            }
        })?;
        for entry in fs::read_dir(&directory)?.flatten() {
            let long_ago = |end: SystemTime| end.elapsed().is_ok_and(|since| since > KEEP_UNLOCKED);
            if matches!(look_at(&entry.path()), Ok((false, end)) if long_ago(end)) {
                let _ = fs::remove_file(entry.path());
            }
        }
        let reserved = Reservation::of(["", "-wal", "-shm", DRIVERS].map(beside));
        Ok(Self { directory, _reserved: reserved, _beating: beating })
    }
}

/// A driver that is leaving may remove the directory between the two calls.
fn create(directory: &Path, id: &str) -> io::Result<File> {
    let attempt = || fs::create_dir_all(directory).and_then(|()| File::create(directory.join(id)));
    (0..8).find_map(|_| attempt().ok()).map_or_else(attempt, Ok)
}

/// Whether a driver's file is locked, and when its lease ends.
fn look_at(path: &Path) -> io::Result<(bool, SystemTime)> {
    let file = File::open(path)?;
    let locked = match file.try_lock_shared() {
        Ok(()) => false,
        Err(TryLockError::WouldBlock) => true,
        Err(TryLockError::Error(error)) => return Err(error),
    };
    Ok((locked, file.metadata()?.modified()?))
}
